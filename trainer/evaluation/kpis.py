"""Scores a controller on a test period of BOPTEST's heat pump case, by BOPTEST's own KPIs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heatpilot.shared.actor_file import ActorFile, ActorInfo, Observation
from heatpilot.shared.actuators import ALL_ACTUATORS, is_start
from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import Limits
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.trainer.evaluation.closed_loop import batch_commands_of
from heatpilot.trainer.plants.boptest.case import TWIN, Case
from heatpilot.trainer.plants.boptest.facts import PERIOD_DAYS, SCHEDULE, PeriodName
from heatpilot.trainer.plants.boptest.twin import Twins

# None leaves the step to the built-in PI.
Control = Callable[[Observation], Floats | None]


@dataclass(frozen=True)
class Kpis:
    cost_tot: float  # EUR/m2
    tdis_tot: float  # K h
    ener_tot: float  # kWh/m2
    emis_tot: float  # kg CO2/m2
    pele_tot: float  # kW/m2
    starts_per_day: float


def is_for_the_case(info: ActorInfo) -> bool:
    return info.house is None and re.search(r"\b(BOPTEST|twin)\b", info.origin) is not None


def target_for(actor: ActorFile, boptest: str | None, building: Path | None) -> str | None:
    """Where no plant is named, an actor that was made for the case is run on the twin."""
    is_default = boptest is None and building is None and is_for_the_case(actor.info)
    return TWIN if is_default else boptest


def case_settings(actor: ActorFile) -> ActorInfo:
    """What the case's owner would configure. The limits of another house's pump do not apply."""
    if actor.actuators not in (1, ALL_ACTUATORS):
        raise UserError(f"the actor has {actor.actuators} actuators, but the case takes 1 or 3")
    limits = Limits() if actor.info.house else actor.info.limits
    return actor.info.model_copy(update={"limits": limits, "schedule": SCHEDULE, "timezone": "UTC"})


def run_period(case: Case, actor: ActorFile | None, period: PeriodName) -> Kpis:
    """An actor behind the guard, or the built-in PI."""
    return score_period(case, _controller(actor, 1), period)


def score_period(case: Case, command_for: Control, period: PeriodName) -> Kpis:
    case.begin_period(period)
    starts = _run_counting_starts(case, command_for)
    return Kpis(*case.totals(), starts_per_day=starts.item())


def run_variants(twins: Twins, actor: ActorFile | None, first_day: int) -> list[Kpis]:
    """Like `run_period`, for all variants at once, over the 14 days from `first_day`."""
    twins.begin(np.array([first_day]))
    starts = _run_counting_starts(twins, _controller(actor, len(twins.variants))).tolist()
    return [Kpis(*totals, each) for totals, each in zip(twins.totals(), starts, strict=True)]


def _controller(actor: ActorFile | None, batch: int) -> Control:
    return batch_commands_of(actor, case_settings(actor), batch) if actor else lambda _: None


def _run_counting_starts(plant: Case | Twins, command_for: Control) -> Floats:
    """Runs a period, and returns each row's starts a day."""
    seen = plant.observe()
    speeds = [seen.applied[:, 0]]
    for _ in range(PERIOD_DAYS * STEPS_PER_DAY):
        plant.advance(command_for(seen))
        seen = plant.observe()
        speeds.append(seen.applied[:, 0])
    starts = is_start(np.array(speeds[:-1]), np.array(speeds[1:]))
    return np.asarray(starts.sum(axis=0) / PERIOD_DAYS)
