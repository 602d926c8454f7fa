"""A run from start to end: train or transfer, then export, evaluate and report, in one folder."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors.torch import save

from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.shared.files import write_atomically
from heatpilot.shared.validation import UserError
from heatpilot.trainer.baselines.thermostat import tune_thermostat
from heatpilot.trainer.comparison.compare import compare, metrics_of
from heatpilot.trainer.comparison.report import render_report
from heatpilot.trainer.comparison.results import Comparison
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.learning.actor_info import info_of_training, with_house
from heatpilot.trainer.learning.checkpoint import CHECKPOINT_NAME, Checkpoint, Record
from heatpilot.trainer.learning.export import export_actor, with_info
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.training import Training
from heatpilot.trainer.learning.transfer import Transfer
from heatpilot.trainer.out_folder import METRICS_NAME, REPORT_NAME, claim_folder, write_metrics
from heatpilot.trainer.plants.house import House

_RUN_FILES = ACTOR_NAME, METRICS_NAME, REPORT_NAME, CHECKPOINT_NAME


@dataclass(frozen=True)
class Job:
    house: House
    split: Split
    settings: Settings
    transfer: Transfer | None = None

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.house.model_dump_json().encode())
        for season in (*self.split.train, *self.split.validation):
            series = season.outdoor_c, season.solar_w_m2, season.spot_per_kwh
            digest.update(np.stack(series).tobytes())
        if self.transfer:
            digest.update(save(self.transfer.source.actor.state_dict()))
        return digest.hexdigest()


def run_job(
    job: Job,
    out: Path | str,
    *,
    resume: bool = False,
    overwrite: bool = False,
    go_on: Callable[[Training], bool] = lambda training: True,
) -> Comparison | None:
    """`go_on` is asked after each update. If it says no, the run is saved, and returns None."""
    with claim_folder(out := Path(out)):
        has_run = any((out / name).exists() for name in _RUN_FILES)
        if has_run and not (resume or overwrite):
            raise UserError(
                f"{out}: already holds a run; choose another --out, go on with --resume, or "
                "replace it with --overwrite"
            )
        # A run that was killed before its first checkpoint resumes from its start.
        saved = _checkpoint_to_resume(job, out) if resume and has_run else None
        training = Training.of_house(job.house, job.split, job.settings, job.transfer)
        if saved:
            record = saved.record
            training.restore(saved.tensors, record.update, record.seconds, list(record.curve))
        else:
            record = _first_record(job, training)
            for name in _RUN_FILES:
                (out / name).unlink(missing_ok=True)

        _save(training, record, out)
        for point in training.run():
            stops = not go_on(training)
            if point or stops:
                _save(training, record, out)
            if stops:
                return None
        return _finish(job, training, record, out)


def export_run(run: Path) -> Path:
    """Writes the best actor so far, from the run's checkpoint."""
    checkpoint = Checkpoint.load(run)
    content = export_actor(checkpoint.best_actor(), checkpoint.record.info)
    write_atomically(run / ACTOR_NAME, content)
    return run / ACTOR_NAME


def _checkpoint_to_resume(job: Job, out: Path) -> Checkpoint:
    saved = Checkpoint.load(out)
    began = saved.record
    machine = began.settings.model_dump(include={"device", "compile"})
    settings = job.settings.model_copy(update=machine)
    changed = [name for name, value in settings if getattr(began.settings, name) != value]
    if began.regime != (job.transfer and job.transfer.regime):
        changed = ["command or regime"]
    elif began.fingerprint != job.fingerprint():
        changed = ["house, weather, prices or source"]
    if changed:
        raise UserError(
            f"{out}: this run began with another {', '.join(changed)}; repeat its first command, "
            "with --resume"
        )
    return saved


def _first_record(job: Job, training: Training) -> Record:
    house, settings, transfer = job.house, job.settings, job.transfer
    info = info_of_training(settings, transfer, job.split, training.conditions)
    if not settings.generated_homes:
        thermostat = tune_thermostat(house, job.split.validation, training.validation.mpc)
        info = with_house(info, house, thermostat)
    regime = transfer.regime if transfer else None
    return Record(settings=settings, regime=regime, fingerprint=job.fingerprint(), info=info)


def _save(training: Training, record: Record, out: Path) -> None:
    progress = {
        "update": training.update,
        "seconds": training.seconds,
        "curve": tuple(training.curve),
    }
    Checkpoint(record.model_copy(update=progress), training.state()).save(out)


def _finish(job: Job, training: Training, record: Record, out: Path) -> Comparison:
    content = export_actor(training.best, record.info)
    tuned = record.info.thermostat if record.info.house else None
    comparison = compare(ActorFile(content, ACTOR_NAME), job.house, job.split, tuned)

    metrics = metrics_of(comparison)
    info = record.info.model_copy(update={"scores": metrics["actor"]})
    metrics["training"] = {
        "settings": job.settings.model_dump(),
        "regime": record.regime,
        "seconds": training.seconds,
        "curve": [asdict(point) for point in training.curve],
    }
    _save(training, record.model_copy(update={"info": info}), out)
    write_atomically(out / ACTOR_NAME, with_info(content, info))
    write_metrics(out, metrics)
    write_atomically(out / REPORT_NAME, render_report(comparison, training.curve).encode())
    return comparison
