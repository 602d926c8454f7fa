"""The homes that the harness plays to the agent: a simulated house, or BOPTEST's test case."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from math import ceil
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import (
    DAY_S,
    HORIZON_SLOTS,
    STEP_S,
    STEPS_PER_DAY,
    STEPS_PER_HOUR,
    STEPS_PER_WEEK,
)
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import is_southern
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.data.sources import generated_season, load_split
from heatpilot.trainer.evaluation.kpis import case_settings
from heatpilot.trainer.hil.played_home import PlayedHome, PumpInputs
from heatpilot.trainer.hil.pump import SimulatedPump
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.hil.wet_home import wet_home
from heatpilot.trainer.sim.boptest.case import Case
from heatpilot.trainer.sim.boptest.facts import PERIOD_DAYS, PeriodName
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.linear import house_plant

# A Tuesday, as the case's time 0 is.
_CASE_EPOCH = datetime(2019, 1, 1, tzinfo=UTC)
_SEASON_SEED = 7002


def house_home(house: House, season: Season, scenario: Scenario, real_time: bool) -> PlayedHome:
    season = _starting_now(season) if real_time else season
    season = season.cut(0, scenario.steps + HORIZON_SLOTS)
    if house.wet:
        return wet_home(house, season, scenario)
    conditions = Conditions.of(house, [season])
    new_pump = partial(SimulatedPump, scenario, house)
    plant = house_plant(house)
    return PlayedHome(house.name, house.heat_pump, season.start, conditions, plant, new_pump)


def case_home(
    case: Case, actor: ActorFile, period: PeriodName, scenario: Scenario, real_time: bool
) -> PlayedHome:
    case.begin_period(period)
    if real_time or scenario.days > PERIOD_DAYS:
        # A server ends a period after its days, but a run that begins on a day never.
        case.begin(int(case.time_s // DAY_S))
    start = _CASE_EPOCH + timedelta(seconds=case.time_s)
    if real_time:
        # The agent reads the band off its own clock, so the case must reach this time of week.
        began, start = start, _this_step()
        for _ in range((start - began) // timedelta(seconds=STEP_S) % STEPS_PER_WEEK):
            case.advance(None)
    return PlayedHome(
        case.name[0].upper() + case.name[1:],
        case_settings(actor).limits,
        start,
        case.conditions(scenario.steps),
        case,
        lambda: _case_pump,
        actor.actuators,
        can_rerun=False,
    )


def _case_pump(given: PumpInputs, obs: Signals[Floats]) -> Signals[Floats]:
    """Without a command, the case's own PI runs."""
    if given.setting is None and given.cap > 0:
        return Signals()
    return Signals(modulation=np.array([[min(given.setting or 0.0, given.cap), *given.switches]]))


def require_case_playable(scenario: Scenario) -> None:
    if scenario.output != "modulation":
        raise UserError(
            f"the test case's pump has no {scenario.output}; leave output out of the scenario"
        )


def season_for(
    scenario: Scenario,
    weather: Path | None,
    prices: Path | None,
    timezone: str | None,
    tell: Callable[[str], None] = lambda sentence: None,
) -> Season:
    """The first test week, or for a longer scenario generated weather and prices from autumn on."""
    split = load_split(weather, prices, timezone)
    for sentence in split.assumptions if weather or prices else ():
        tell(sentence)
    week = split.test[0]
    if scenario.steps <= STEPS_PER_WEEK:
        return week
    if weather or prices:
        raise UserError(
            f"a scenario of {scenario.days:g} days is played on generated data; "
            "leave out `weather=` and `prices=`, or shorten it to 7 days"
        )
    start = datetime.fromisoformat("2025-03-31" if is_southern(week.timezone) else "2025-10-06")
    days = ceil((scenario.steps + 2 * HORIZON_SLOTS) / STEPS_PER_DAY)
    return generated_season(_SEASON_SEED, start, days, week.timezone)


def _this_step() -> datetime:
    return datetime.fromtimestamp(time.time() // STEP_S * STEP_S, UTC)


def _starting_now(season: Season) -> Season:
    """The season's first day becomes today."""
    start = _this_step()
    local = start.astimezone(ZoneInfo(season.timezone))
    into_day = local.hour * STEPS_PER_HOUR + local.minute * 60 // STEP_S
    return replace(season.cut(into_day, len(season)), start=start)
