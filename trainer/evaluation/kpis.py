"""Scores a controller on a test period of BOPTEST's heat pump case, by BOPTEST's own KPIs."""

from pathlib import Path

from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import Limits
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.trainer.controllers.actor import Guarded
from heatpilot.trainer.evaluation.metrics import metrics
from heatpilot.trainer.sim.boptest.case import Case
from heatpilot.trainer.sim.boptest.facts import PERIOD_DAYS, SCHEDULE, PeriodName
from heatpilot.trainer.sim.boptest.opening import TWIN
from heatpilot.trainer.sim.plant import Controller
from heatpilot.trainer.sim.rollout import simulate


class BuiltInPi:
    """A `Controller` that gives no command, which leaves the case to its own PI."""

    def reset(self, batch: int) -> None:
        return None

    def act(self, obs: Signals[Floats], carry: None) -> tuple[Signals[Floats], None]:
        return Signals(), None


def target_for(actor: ActorFile, boptest: str | None, building: Path | None) -> str | None:
    """The case to run an actor on, if any: the twin by default, if it was made for the case."""
    is_default = boptest is None and building is None and actor.spec.plant == "boptest"
    return TWIN if is_default else boptest


def case_settings(actor: ActorFile) -> ActorInfo:
    """What the case's owner would configure. The limits of another house's pump do not apply."""
    if actor.actuators not in (1, ALL_ACTUATORS):
        raise UserError(f"the actor has {actor.actuators} actuators, but the case takes 1 or 3")
    limits = Limits() if actor.info.house else actor.info.limits
    return actor.info.model_copy(update={"limits": limits, "schedule": SCHEDULE, "timezone": "UTC"})


def on_case(actor: ActorFile | None) -> Controller[Floats]:
    """An actor behind the guard, or without one the built-in PI."""
    return Guarded.actor(actor, case_settings(actor).limits) if actor else BuiltInPi()


def run_period(case: Case, actor: ActorFile | None, period: PeriodName) -> Signals[float]:
    case.begin_period(period)
    return run_case(case, on_case(actor))[0]


def run_case(case: Case, controller: Controller[Floats]) -> list[Signals[float]]:
    """Each row's `Kpis` and `starts_per_day`, over the 14 days from where the case has begun."""
    run = simulate(case, controller, case.conditions(PERIOD_DAYS * STEPS_PER_DAY))
    return [
        Signals(
            kpis._asdict(), starts_per_day=metrics(run.rows(slice(row, row + 1))).starts_per_day
        )
        for row, kpis in enumerate(case.kpis())
    ]
