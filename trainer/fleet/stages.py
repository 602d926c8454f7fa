"""What workers do: prepare a home, train a batch, and judge a home's actor. None opens a file."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from torch import Tensor

from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile, ActorInfo
from heatpilot.shared.thermostat import Thermostat
from heatpilot.trainer.baselines.thermostat import run_thermostat, tune_thermostat
from heatpilot.trainer.comparison.compare import compare, metrics_of
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.actor_run import run_actor
from heatpilot.trainer.evaluation.learning_curve import CurvePoint
from heatpilot.trainer.evaluation.scores import selection_score
from heatpilot.trainer.fleet.ground import ground_of
from heatpilot.trainer.fleet.load import load_of
from heatpilot.trainer.fleet.outcome import Outcome, Verdict
from heatpilot.trainer.learning.actor import Actor
from heatpilot.trainer.learning.actor_info import info_of_training, with_house
from heatpilot.trainer.learning.export import export_actor, with_info
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.training import Training, start_torch
from heatpilot.trainer.learning.transfer import Source, Transfer
from heatpilot.trainer.learning.validation import Validation
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.simulation import Conditions, Trajectory


class Prepared(NamedTuple):
    mpc: Trajectory  # on the validation weeks
    thermostat: Thermostat
    source: int  # its place among the job's


class Home(NamedTuple):
    house: House
    split: Split
    prepared: Prepared


class Trained(NamedTuple):
    weights: dict[str, Tensor]
    info: ActorInfo
    curve: list[CurvePoint]


def prepare(house: House, split: Split, sources: Sequence[Source]) -> Prepared:
    """`sources` are those to choose among, if there are several."""
    start_torch(0)
    weeks = Validation.of_house(house, split.validation)

    def score(place: int) -> float:
        return selection_score(weeks.run(sources[place].actor), weeks.mpc)

    source = min(range(len(sources)), key=score, default=0)
    return Prepared(weeks.mpc, tune_thermostat(house, split.validation, weeks.mpc), source)


def train(homes: Sequence[Home], settings: Settings, source: Source) -> list[Trained]:
    start_torch(settings.seed)
    houses, splits, prepared = zip(*homes, strict=True)
    ground = ground_of(houses, [one.mpc for one in prepared], splits, settings)
    training = Training(ground, settings, transfer := Transfer(source, "full"))
    training.run_to_end()
    info = info_of_training(settings, transfer, splits[0], ground.conditions)
    return [
        Trained(best.state_dict(), with_house(info, home.house, home.prepared.thermostat), curve)
        for home, best, curve in zip(homes, training.bests, training.curves, strict=True)
    ]


def judge(home: Home, trained: Trained, settings: Settings) -> Outcome:
    """The validation weeks decide on the release, and the test weeks give the scores."""
    start_torch(0)
    house, split, (mpc, thermostat, _) = home
    content = export_actor(Actor.from_weights(trained.weights), trained.info)
    file, weeks = ActorFile(content, ACTOR_NAME), Conditions.of(house, split.validation)
    runs = run_actor(file, house, weeks), run_thermostat(house, weeks, thermostat)
    verdict = Verdict.of(*runs, mpc)

    comparison = compare(file, house, split, thermostat, with_season=False)
    metrics = metrics_of(comparison)
    metrics["validation"] = verdict._asdict()
    metrics["training"] = {
        "settings": settings.model_dump(),
        "origin": trained.info.origin,
        "curve": [asdict(point) for point in trained.curve],
    }
    return Outcome(
        "withheld" if verdict.objection else "released",
        verdict.objection,
        metrics,
        with_info(content, trained.info.model_copy(update={"scores": metrics["actor"]})),
        load_of(comparison),
    )
