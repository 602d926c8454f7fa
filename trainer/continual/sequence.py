"""A run on black boxes from start to end: learn each task, then export, score and report."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.shared.files import write_atomically
from heatpilot.shared.validation import UserError
from heatpilot.trainer.continual.dyna import learn_from_steps
from heatpilot.trainer.continual.real_steps import Snapshot
from heatpilot.trainer.continual.report import render_report
from heatpilot.trainer.continual.results import Curves, Point, Stage, metrics_of
from heatpilot.trainer.continual.settings import PlantSettings, model_free_rival
from heatpilot.trainer.continual.tasks import Task, Trial
from heatpilot.trainer.continual.world_model import WORLD_MODEL_NAME, WorldModel
from heatpilot.trainer.learning.actor_info import origin_of
from heatpilot.trainer.learning.checkpoint import CHECKPOINT_NAME, Checkpoint, Record
from heatpilot.trainer.learning.devices import require_device
from heatpilot.trainer.learning.export import export_actor
from heatpilot.trainer.learning.tensor_file import flattened
from heatpilot.trainer.learning.training import start_torch
from heatpilot.trainer.learning.transfer import Transfer
from heatpilot.trainer.out_folder import METRICS_NAME, REPORT_NAME, claim_folder, write_metrics

MODEL_BASED, MODEL_FREE = "model-based", "model-free"
MAX_TASKS = 1000
_TASK_FILES = ACTOR_NAME, CHECKPOINT_NAME
_RUN_FILES = *_TASK_FILES, METRICS_NAME, REPORT_NAME, WORLD_MODEL_NAME


class TaskSequence:
    """One world model meets the tasks in turn. `tell` is given a sentence as each part ends."""

    def __init__(
        self,
        tasks: Sequence[Task],
        settings: PlantSettings,
        model: WorldModel | None = None,
        transfer: Transfer | None = None,
        tell: Callable[[str], None] = lambda sentence: None,
    ) -> None:
        if len(tasks) > MAX_TASKS:
            raise UserError(f"{len(tasks):,} tasks, but a run takes at most {MAX_TASKS:,}")
        needs_steps = settings.preset == "paper" or settings.is_model_free
        for task in tasks:
            if needs_steps and not isinstance(task.source, Trial):
                raise UserError(f"{task.name}: only the default preset can learn from a log")
        require_device(settings.device)
        start_torch(settings.seed)
        self.model = model or WorldModel(settings.preset, settings.hypernetwork_width)
        self.stages: list[Stage] = []
        self._tasks, self._settings, self._transfer, self._tell = tasks, settings, transfer, tell
        self._rivals: dict[str, list[Point]] = {}

    def run(self, out: Path, *, in_folders: bool = True, overwrite: bool = False) -> list[Stage]:
        """The folder is whole after each task, so a stopped run keeps the finished ones."""
        with claim_folder(out):
            earlier = [out / name for name in _RUN_FILES if (out / name).exists()]
            earlier += [path for name in _TASK_FILES for path in out.glob(f"task-*/{name}")]
            if earlier and not overwrite:
                raise UserError(
                    f"{out}: already holds a run; choose another --out, or replace it with "
                    "--overwrite"
                )
            for number, task in enumerate(self._tasks, 1):
                last = self.learn(task)
                while earlier:
                    earlier.pop().unlink()
                self._write_actor(task, last, out / f"task-{number}" if in_folders else out)
                self._write_results(out)
        return self.stages

    def learn(self, task: Task) -> Snapshot:
        """Adds the task's stage, and returns its last learner."""
        started, snapshots = time.perf_counter(), []
        for snapshot in self._snapshots(task, self._settings, self._transfer):
            self._tell(f"{task.name}: learned from {snapshot.real_steps:,} real steps")
            snapshots.append(snapshot)
        seconds = time.perf_counter() - started
        known = {each.name: each for each in self._tasks if self.model.knows(each)}
        errors_k = {name: self.model.error_k(each) for name, each in known.items()}
        curves = self._curves(task, snapshots)
        self.stages.append(Stage(task.name, snapshots[-1].real_steps, seconds, curves, errors_k))
        return snapshots[-1]

    def _snapshots(
        self, task: Task, settings: PlantSettings, transfer: Transfer | None
    ) -> Iterator[Snapshot]:
        if transfer:
            yield Snapshot(0, transfer.source)
            if transfer.regime == "zero-shot":
                return
        start_torch(settings.seed)
        if settings.is_model_free:
            yield from learn_from_steps(task, settings, transfer)
        else:
            yield from self.model.learn(task, settings, transfer)

    def _curves(self, task: Task, snapshots: list[Snapshot]) -> Curves | None:
        """Scored only now, as a test period would end the episode that the plant is in."""
        trial, settings = task.source, self._settings
        if not isinstance(trial, Trial):
            return None

        def point(snapshot: Snapshot) -> Point:
            actor = ActorFile(export_actor(snapshot.learner.actor, task.info), task.name)
            return Point(snapshot.real_steps, trial.judge(actor))

        learners = {MODEL_FREE if settings.is_model_free else MODEL_BASED: [*map(point, snapshots)]}
        if settings.model_free_episodes and not settings.is_model_free:
            if task.key not in self._rivals:
                self._tell(f"{task.name}: training model-free SAC, to compare")
                rival = list(self._snapshots(task, model_free_rival(settings), None))
                self._rivals[task.key] = [*map(point, rival)]
            learners[MODEL_FREE] = self._rivals[task.key]
        return Curves(trial.baseline_name, trial.baseline(), trial.cost_unit, learners)

    def _write_actor(self, task: Task, last: Snapshot, folder: Path) -> None:
        settings, transfer, curves = self._settings, self._transfer, self.stages[-1].curves
        data = f"{last.real_steps:,} steps of {task.info.origin}"
        origin = origin_of(settings, transfer, data, f"{settings.preset} preset")
        scores = {
            f"{month.lower()}_{name}": value
            for month, mark in (curves.kept.marks if curves else {}).items()
            for name, value in asdict(mark).items()
        }
        info = task.info.model_copy(update={"origin": origin, "scores": scores})
        folder.mkdir(exist_ok=True)
        write_atomically(folder / ACTOR_NAME, export_actor(last.learner.actor, info))
        if last.learner.critics:
            parts = {"best": last.learner.actor.state_dict(), "sac.critics": last.learner.critics}
            regime = transfer.regime if transfer else None
            record = Record(settings=settings, regime=regime, fingerprint=task.key, info=info)
            Checkpoint(record, flattened(parts)).save(folder)

    def _write_results(self, out: Path) -> None:
        if self.model.tasks:
            self.model.save(out)
        write_metrics(out, metrics_of(self.stages, self._settings.model_dump()))
        plants = dict.fromkeys(task.info.origin for task in self._tasks)
        page = render_report(self.stages, self._settings, list(plants))
        write_atomically(out / REPORT_NAME, page.encode())
