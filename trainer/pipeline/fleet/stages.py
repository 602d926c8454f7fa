"""What workers do: prepare a home, train a batch, and judge a home's actor. None opens a file."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile, ActorInfo
from heatpilot.trainer.algorithms.devices import TorchScope
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.gate import Verdict, WetVerdict
from heatpilot.trainer.evaluation.metrics import CurvePoint, selection_score
from heatpilot.trainer.evaluation.runs import run_actor, run_thermostat
from heatpilot.trainer.evaluation.wet.compare import score_beside_pump
from heatpilot.trainer.pipeline.fleet.folder import HomeResult
from heatpilot.trainer.pipeline.fleet.load import load_of
from heatpilot.trainer.pipeline.job import (
    Baselines,
    Job,
    Scored,
    export_and_score,
    prepare_baselines,
    start_job,
    start_jobs,
)
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.tasks.linear import Validation
from heatpilot.trainer.tasks.transfer import Source


class PreparedJob(NamedTuple):
    """One home, ready to train."""

    job: Job
    baselines: Baselines


class Trained(NamedTuple):
    policy: Policy
    info: ActorInfo
    curve: list[CurvePoint]


def prepare(house: House, split: Split, sources: Sequence[Source]) -> tuple[Baselines, int]:
    """The home's baselines, and the place of its best source, if there are several."""
    with TorchScope(0):
        baselines = prepare_baselines(house, split)
        if not sources:
            return baselines, 0
        weeks = Validation.of_house(house, split.validation, baselines.mpc)
        scores = [selection_score(weeks.run(source.actor), weeks.mpc) for source in sources]
    return baselines, int(np.argmin(scores))


def train(homes: Sequence[PreparedJob]) -> list[Trained]:
    trainer, infos = start_jobs(*zip(*homes, strict=True))
    trainer.run_to_end()
    return list(map(Trained, trainer.bests, infos, trainer.curves))


def judge(home: PreparedJob, trained: Trained) -> HomeResult:
    """The validation weeks decide on the release, and the test weeks give the scores."""
    job, (mpc, thermostat) = home
    with TorchScope(0):
        scored = export_and_score(job, trained.policy, trained.info, with_season=False)
        file, weeks = (
            ActorFile(scored.content, ACTOR_NAME),
            Conditions.of(job.house, job.split.validation),
        )
        runs = run_actor(file, job.house, weeks), run_thermostat(job.house, weeks, thermostat)
    return _result(job, trained, scored, Verdict.of(*runs, mpc))


def train_and_judge_wet(job: Job) -> HomeResult:
    """A wet home trains by itself."""
    with TorchScope(job.settings.seed):
        trainer, info = start_job(job)
        trainer.run_to_end()
        scored = export_and_score(job, trainer.best, info)
        file = ActorFile(scored.content, ACTOR_NAME)
        verdict = WetVerdict.of(*score_beside_pump(file, job.house, job.split.validation))
    return _result(job, Trained(trainer.best, info, trainer.curve), scored, verdict)


def _result(
    job: Job, trained: Trained, scored: Scored, verdict: Verdict | WetVerdict
) -> HomeResult:
    training = {
        "settings": job.settings.model_dump(),
        "origin": trained.info.origin,
        "curve": [asdict(point) for point in trained.curve],
    }
    return HomeResult(
        "withheld" if verdict.objection else "released",
        verdict.objection,
        scored.metrics | {"validation": verdict._asdict(), "training": training},
        scored.content,
        load_of(scored.comparison),
    )
