"""A job and its stages: prepare, train, export and score. `run_job` takes one through them all.

A fleet takes many through the same stages, and trains a batch of them at once.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.torch import save

from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile, ActorInfo
from heatpilot.shared.thermostat import Thermostat
from heatpilot.shared.validation import UserError
from heatpilot.shared.wet_spec import is_wet
from heatpilot.trainer.algorithms.devices import TorchScope, require_device
from heatpilot.trainer.algorithms.settings import FINE_TUNING, TrainingSettings
from heatpilot.trainer.algorithms.trainer import Trainer
from heatpilot.trainer.controllers.mpc import QUICK_REPLAN_STEPS
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.compare import compare, metrics_record
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.evaluation.report import render_report
from heatpilot.trainer.evaluation.results import Comparison
from heatpilot.trainer.evaluation.runs import run_mpc, tune_thermostat
from heatpilot.trainer.evaluation.wet.compare import WetComparison, compare_wet
from heatpilot.trainer.evaluation.wet.report import render_wet_report
from heatpilot.trainer.pipeline.checkpoint import (
    CHECKPOINT_NAME,
    NEXT_CHECKPOINT_NAME,
    Checkpoint,
    RunRecord,
)
from heatpilot.trainer.pipeline.run_folder import METRICS_NAME, REPORT_NAME, RunFolder, metrics_json
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.policy.export import export_actor, with_info
from heatpilot.trainer.sim.conditions import Conditions, Trajectory
from heatpilot.trainer.sim.house import HEAT, House
from heatpilot.trainer.tasks.linear import LinearTask
from heatpilot.trainer.tasks.transfer import Transfer, start_training
from heatpilot.trainer.tasks.wet.training import WET_FINE_TUNING, WET_TRAINING, start_wet_training

_RUN_FILES = ACTOR_NAME, METRICS_NAME, REPORT_NAME, CHECKPOINT_NAME, NEXT_CHECKPOINT_NAME

AnyComparison = Comparison | WetComparison


@dataclass(frozen=True)
class Job:
    """An actor to be made for one house."""

    house: House
    split: Split
    settings: TrainingSettings
    transfer: Transfer | None = None

    @property
    def regime(self) -> str | None:
        return self.transfer.regime.name if self.transfer else None

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.house.model_dump_json().encode())
        for season in (*self.split.train, *self.split.validation):
            series = season.outdoor_c, season.solar_w_m2, season.spot_per_kwh
            digest.update(np.stack(series).tobytes())
        if self.transfer:
            digest.update(save(self.transfer.source.actor.state_dict()))
        return digest.hexdigest()


class Baselines(NamedTuple):
    """What a policy is judged against while it trains."""

    mpc: Trajectory  # on the validation weeks
    thermostat: Thermostat


class Scored(NamedTuple):
    """An exported actor, with its scores on the test weeks in its metadata."""

    content: bytes
    info: ActorInfo
    comparison: AnyComparison
    metrics: dict[str, Any]


def default_settings(house: House, *, fine_tunes: bool) -> dict[str, Any]:
    """The preset that a config file outranks."""
    if house.wet:
        return WET_FINE_TUNING if fine_tunes else WET_TRAINING
    return FINE_TUNING if fine_tunes else {}


def prepare_baselines(house: House, split: Split) -> Baselines:
    mpc = run_mpc(house, Conditions.of(house, split.validation), QUICK_REPLAN_STEPS)
    return Baselines(mpc, tune_thermostat(house, split.validation, mpc))


def start_jobs(
    jobs: Sequence[Job], baselines: Sequence[Baselines]
) -> tuple[Trainer, list[ActorInfo]]:
    """One trainer for jobs that share their settings and source, and each one's metadata."""
    first, settings = jobs[0], jobs[0].settings
    with TorchScope(settings.seed):
        if settings.generated_homes:
            task = LinearTask.of_generated_homes(first.house, first.split, settings)
        else:
            houses, splits = [job.house for job in jobs], [job.split for job in jobs]
            task = LinearTask.of_houses(houses, splits, [one.mpc for one in baselines], settings)
    info = ActorInfo(
        origin=origin_of(settings, first.transfer, first.split.description),
        trained_on={
            name: (round(float(series.min()), 1), round(float(series.max()), 1))
            for name, series in task.conditions.items()
            if name not in ("price", "hour_of_week")
        },
    )
    infos = [
        info if settings.generated_homes else with_house(info, job.house, own.thermostat)
        for job, own in zip(jobs, baselines, strict=True)
    ]
    return start_training(task, settings, first.transfer), infos


def start_job(job: Job) -> tuple[Trainer, ActorInfo]:
    """The trainer of one job, and its actor's metadata."""
    if not job.house.wet:
        trainer, (info,) = start_jobs([job], [prepare_baselines(job.house, job.split)])
        return trainer, info
    info = ActorInfo(format=2, origin=origin_of(job.settings, job.transfer, job.split.description))
    if not job.settings.generated_homes:
        info = with_house(info, job.house, Thermostat())
    return start_wet_training(job.house.wet_home(), job.split, job.settings, job.transfer), info


def trainer_for(job: Job) -> Trainer:
    """For callers that drive the training themselves, with no run folder."""
    return start_job(job)[0]


def compare_actor(
    file: ActorFile,
    house: House,
    split: Split,
    tuned: Thermostat | None = None,
    *,
    with_season: bool = True,
) -> AnyComparison:
    """The actor beside the rivals that suit its house."""
    if house.wet:
        return compare_wet(file, house, split)
    if is_wet(file.spec):
        raise UserError(
            f"{house.name} has no [output], and this actor is for a wet home; add the table, as "
            "docs/house.md shows, or take the actor `starter`"
        )
    return compare(file, house, split, tuned, with_season=with_season)


def record_of(comparison: AnyComparison) -> dict[str, Any]:
    """What `evaluate --json` prints, and metrics.json begins with."""
    if isinstance(comparison, WetComparison):
        return comparison.record()
    return metrics_record(comparison)


def export_and_score(
    job: Job, policy: Policy, info: ActorInfo, *, with_season: bool = True
) -> Scored:
    """Exports the policy, and runs the file beside its baselines."""
    content = export_actor(policy, info)
    file, tuned = ActorFile(content, ACTOR_NAME), info.thermostat if info.house else None
    comparison = compare_actor(file, job.house, job.split, tuned, with_season=with_season)
    record = record_of(comparison)
    scores = {name: float(score) for name, score in record["actor"].items()}
    info = file.info.model_copy(update={"scores": scores})
    return Scored(with_info(content, info), info, comparison, record)


def run_job(
    job: Job,
    out: Path | str,
    *,
    resume: bool = False,
    overwrite: bool = False,
    go_on: Callable[[Trainer], bool] = lambda trainer: True,
) -> AnyComparison | None:
    """`go_on` is asked after each update. If it says no, the run is saved, and returns None."""
    require_device(job.settings.device)
    with RunFolder.claim(out) as folder, TorchScope(job.settings.seed):
        earlier = folder.earlier_run(*_RUN_FILES, may_replace=resume or overwrite, can_resume=True)
        # A run that was killed before its first checkpoint resumes from its start.
        saved = _checkpoint_to_resume(job, folder.path) if resume and earlier else None
        trainer, info = start_job(job)
        record = RunRecord(
            settings=job.settings, regime=job.regime, fingerprint=job.fingerprint(), info=info
        )
        if saved:
            record = saved.record
            trainer.restore(
                saved.tensors, saved.best, record.update, record.seconds, [*record.curve]
            )

        is_replacing = NEXT_CHECKPOINT_NAME in earlier if saved else bool(earlier)
        name = NEXT_CHECKPOINT_NAME if is_replacing else CHECKPOINT_NAME
        folder.write({name: _checkpoint(trainer, record)})
        for point in trainer.run():
            stops = not go_on(trainer)
            if point or stops:
                folder.write({name: _checkpoint(trainer, record)})
            if stops:
                return None

        scored = export_and_score(job, trainer.best, record.info)
        scored.metrics["training"] = {
            "settings": job.settings.model_dump(),
            "regime": record.regime,
            "seconds": trainer.seconds,
            "curve": [asdict(point) for point in trainer.curve],
        }
        files = {
            CHECKPOINT_NAME: _checkpoint(trainer, record.model_copy(update={"info": scored.info})),
            ACTOR_NAME: scored.content,
            METRICS_NAME: metrics_json(scored.metrics),
            REPORT_NAME: _report(scored.comparison, trainer.curve).encode(),
        }
        folder.write(files, obsolete=_RUN_FILES)
        return scored.comparison


def export_run(run: Path) -> Path:
    """Writes the best actor so far. A stopped run that was to replace another now does so."""
    checkpoint = Checkpoint.load_latest(run)
    files = {ACTOR_NAME: export_actor(checkpoint.best, checkpoint.record.info)}
    if (run / NEXT_CHECKPOINT_NAME).exists():
        with RunFolder.claim(run) as folder:
            folder.write(files | {CHECKPOINT_NAME: checkpoint.content()}, obsolete=_RUN_FILES)
    else:
        RunFolder(run).write(files)
    return run / ACTOR_NAME


def origin_of(
    settings: TrainingSettings, transfer: Transfer | None, data: str, *details: str
) -> str:
    how = f"{transfer.regime.name} transfer from {transfer.source.name}" if transfer else "training"
    facts = how, *details, f"{settings.mode} mode", f"seed {settings.seed}", f"on {data}"
    return f"heatpilot {version('heatpilot')}: {', '.join(facts)}"


def with_house(info: ActorInfo, house: House, thermostat: Thermostat) -> ActorInfo:
    """The metadata with the house, and with what the agent takes from it by default."""
    full_lift_k = house.dynamics.steady_gains()[HEAT] * house.heat_pump.freezing_capacity_kw
    of_house = {
        "house": house.model_dump(mode="json"),
        "limits": house.heat_pump.guard_limits(),
        "schedule": house.schedule,
        "timezone": house.timezone,
        "thermostat": thermostat,
        "modulation_per_k": float(1 / full_lift_k),
    }
    return info.model_copy(update=of_house)


def _report(comparison: AnyComparison, curve: Sequence[CurvePoint]) -> str:
    if isinstance(comparison, WetComparison):
        return render_wet_report(comparison, curve)
    return render_report(comparison, curve)


def _checkpoint_to_resume(job: Job, out: Path) -> Checkpoint:
    saved = Checkpoint.load_latest(out)
    began = saved.record
    machine = began.settings.model_dump(include={"device", "compile"})
    settings = job.settings.model_copy(update=machine)
    changed = [name for name, value in settings if getattr(began.settings, name) != value]
    if began.regime != job.regime:
        changed = ["command or regime"]
    elif began.fingerprint != job.fingerprint():
        changed = ["house, weather, prices or source"]
    if changed:
        raise UserError(
            f"{out}: this run began with another {', '.join(changed)}; repeat its first command, "
            "with `resume=`"
        )
    return saved


def _checkpoint(trainer: Trainer, record: RunRecord) -> bytes:
    progress = {"update": trainer.update, "seconds": trainer.seconds, "curve": (*trainer.curve,)}
    return Checkpoint(record.model_copy(update=progress), trainer.state(), trainer.best).content()
