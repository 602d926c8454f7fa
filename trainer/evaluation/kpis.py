"""Scores a controller on a test period of BOPTEST's heat pump case, by BOPTEST's own KPIs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from heatpilot.shared.actor_file import ActorFile, Observation
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.evaluation.closed_loop import commands_of
from heatpilot.trainer.plants.boptest.case import Case
from heatpilot.trainer.plants.boptest.facts import LOWEST_SPEED, TEST_DAYS, PeriodName


@dataclass(frozen=True)
class Kpis:
    cost_tot: float  # EUR/m2
    tdis_tot: float  # K h
    ener_tot: float  # kWh/m2
    emis_tot: float  # kg CO2/m2
    pele_tot: float  # kW/m2
    starts_per_day: float


def run_period(case: Case, actor: ActorFile | None, period: PeriodName) -> Kpis:
    """An actor behind the guard, or the built-in PI."""
    return score_period(case, commands_of(actor) if actor else lambda _: None, period)


def score_period(
    case: Case, command_for: Callable[[Observation], Floats | None], period: PeriodName
) -> Kpis:
    days = len(TEST_DAYS[period])
    case.begin_period(period)
    seen = case.observe()
    speeds = [seen.applied[0, 0]]
    for _ in range(days * STEPS_PER_DAY):
        case.advance(command_for(seen))
        seen = case.observe()
        speeds.append(seen.applied[0, 0])
    starts = np.count_nonzero(np.diff((np.array(speeds) > LOWEST_SPEED).astype(int)) > 0)
    return Kpis(*case.totals(), starts_per_day=float(starts / days))
