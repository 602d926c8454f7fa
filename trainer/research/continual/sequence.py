"""A run on black boxes from start to end: learn each task, then export, score and report."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.devices import TorchScope, require_device
from heatpilot.trainer.pipeline.checkpoint import (
    CHECKPOINT_NAME,
    NEXT_CHECKPOINT_NAME,
    Checkpoint,
    RunRecord,
)
from heatpilot.trainer.pipeline.job import origin_of
from heatpilot.trainer.pipeline.run_folder import METRICS_NAME, REPORT_NAME, RunFolder, metrics_json
from heatpilot.trainer.policy.base import flattened
from heatpilot.trainer.policy.export import export_actor
from heatpilot.trainer.research.continual.dyna import learn_from_steps
from heatpilot.trainer.research.continual.real_steps import Snapshot
from heatpilot.trainer.research.continual.report import render_report
from heatpilot.trainer.research.continual.results import (
    Curves,
    ScoredSnapshot,
    TaskResult,
    results_record,
)
from heatpilot.trainer.research.continual.settings import BlackBoxSettings, model_free_rival
from heatpilot.trainer.research.continual.tasks import EvalProtocol, PlantTask
from heatpilot.trainer.research.continual.world_model import WORLD_MODEL_NAME, WorldModel
from heatpilot.trainer.tasks.transfer import Transfer

MODEL_BASED, MODEL_FREE = "model-based", "model-free"
MAX_TASKS = 1000
_RUN_FILES = (
    ACTOR_NAME,
    CHECKPOINT_NAME,
    NEXT_CHECKPOINT_NAME,
    METRICS_NAME,
    REPORT_NAME,
    WORLD_MODEL_NAME,
    f"task-*/{ACTOR_NAME}",
    f"task-*/{CHECKPOINT_NAME}",
)


class TaskSequence:
    """One world model meets the tasks in turn. `tell` is given a sentence as each part ends."""

    def __init__(
        self,
        tasks: Sequence[PlantTask],
        settings: BlackBoxSettings,
        model: WorldModel | None = None,
        transfer: Transfer | None = None,
        tell: Callable[[str], None] = lambda sentence: None,
    ) -> None:
        if len(tasks) > MAX_TASKS:
            raise UserError(f"{len(tasks):,} tasks, but a run takes at most {MAX_TASKS:,}")
        needs_steps = settings.preset == "paper" or settings.is_model_free
        for task in tasks:
            if needs_steps and not isinstance(task.source, EvalProtocol):
                raise UserError(f"{task.name}: only the default preset can learn from a log")
        require_device(settings.device)
        with TorchScope(settings.seed):
            self.model = model or WorldModel(settings.preset, settings.hypernetwork_width)
        self.stages: list[TaskResult] = []
        self._tasks, self._settings, self._transfer, self._tell = tasks, settings, transfer, tell
        self._rivals: dict[str, list[ScoredSnapshot]] = {}

    def run(
        self, out: Path, *, in_folders: bool = True, overwrite: bool = False
    ) -> list[TaskResult]:
        """The folder is whole after each task, so a stopped run keeps the finished ones."""
        with RunFolder.claim(out) as folder:
            earlier = folder.earlier_run(*_RUN_FILES, may_replace=overwrite)
            for number, task in enumerate(self._tasks, 1):
                last, place = self.learn(task), f"task-{number}/" if in_folders else ""
                files = {place + name: own for name, own in self._actor_files(task, last).items()}
                folder.write(files | self._result_files(), obsolete=earlier if number == 1 else ())
        return self.stages

    def learn(self, task: PlantTask) -> Snapshot:
        """Adds the task's result, and returns its last learner."""
        taken = task.source.steps_taken if isinstance(task.source, EvalProtocol) else lambda: 0
        started, snapshots = time.perf_counter(), []
        with TorchScope(self._settings.seed):
            for snapshot in self._snapshots(task, self._settings, self._transfer):
                self._tell(f"{task.name}: learned from {snapshot.real_steps:,} real steps")
                snapshots.append(snapshot)
            seconds, before_scoring = time.perf_counter() - started, taken()
            known = {each.name: each for each in self._tasks if self.model.knows(each)}
            errors_k = {name: self.model.error_k(each) for name, each in known.items()}
            curves = self._curves(task, snapshots)
        learned, scoring = snapshots[-1].real_steps, taken() - before_scoring
        self.stages.append(TaskResult(task.name, learned, seconds, curves, errors_k, scoring))
        return snapshots[-1]

    def _snapshots(
        self, task: PlantTask, settings: BlackBoxSettings, transfer: Transfer | None
    ) -> Iterator[Snapshot]:
        if transfer:
            yield Snapshot(0, transfer.source)
            if not transfer.regime.trains:
                return
        if settings.is_model_free:
            yield from learn_from_steps(task, settings, transfer)
        else:
            yield from self.model.learn(task, settings, transfer)

    def _curves(self, task: PlantTask, snapshots: list[Snapshot]) -> Curves | None:
        """Scores the snapshots: only now, as a test period would end the plant's episode."""
        protocol, settings = task.source, self._settings
        if not isinstance(protocol, EvalProtocol):
            return None

        def point(snapshot: Snapshot) -> ScoredSnapshot:
            self._tell(f"{task.name}: scoring the actor from {snapshot.real_steps:,} real steps")
            actor = ActorFile(export_actor(snapshot.learner.actor, task.info), task.name)
            return ScoredSnapshot(snapshot.real_steps, protocol.judge(actor))

        learners = {MODEL_FREE if settings.is_model_free else MODEL_BASED: [*map(point, snapshots)]}
        if settings.model_free_episodes and not settings.is_model_free:
            if task.key not in self._rivals:
                self._tell(f"{task.name}: training model-free SAC, to compare")
                with TorchScope(settings.seed):
                    rival = list(self._snapshots(task, model_free_rival(settings), None))
                self._rivals[task.key] = [*map(point, rival)]
            learners[MODEL_FREE] = self._rivals[task.key]
        return Curves(protocol.baseline_name, protocol.baseline(), protocol.cost_unit, learners)

    def _actor_files(self, task: PlantTask, last: Snapshot) -> dict[str, bytes]:
        settings, transfer, curves = self._settings, self._transfer, self.stages[-1].curves
        data = f"{last.real_steps:,} steps of {task.info.origin}"
        origin = origin_of(settings, transfer, data, f"{settings.preset} preset")
        scores = {
            f"{month.lower()}_{name}": value
            for month, mark in (curves.kept.marks if curves else {}).items()
            for name, value in asdict(mark).items()
        }
        info = task.info.model_copy(update={"origin": origin, "scores": scores})
        actor, critics = last.learner.actor, last.learner.critics
        files = {ACTOR_NAME: export_actor(actor, info)}
        if critics:
            tensors = flattened({"best": actor.state_dict(), "sac.critics": critics})
            regime = transfer.regime.name if transfer else None
            record = RunRecord(settings=settings, regime=regime, fingerprint=task.key, info=info)
            files[CHECKPOINT_NAME] = Checkpoint(record, tensors, actor).content()
        return files

    def _result_files(self) -> dict[str, bytes]:
        plants = dict.fromkeys(task.info.origin for task in self._tasks)
        files = {
            METRICS_NAME: metrics_json(results_record(self.stages, self._settings.model_dump())),
            REPORT_NAME: render_report(self.stages, self._settings, list(plants)).encode(),
        }
        return files | ({WORLD_MODEL_NAME: self.model.content()} if self.model.tasks else {})
