"""What the harness plays to the agent: a simulated house, or the test case."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo

import numpy as np

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.guard import PumpLimits
from heatpilot.shared.steps import DAY_S, HORIZON_SLOTS, STEP_S, STEPS_PER_HOUR, STEPS_PER_WEEK
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.evaluation.kpis import case_settings
from heatpilot.trainer.hil.pump import SimulatedPump
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.plants.boptest.case import Case
from heatpilot.trainer.plants.boptest.facts import (
    PERIOD_DAYS,
    PeriodName,
    hour_of_week,
)
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import Conditions, Simulation, Trajectory

# A Tuesday, as the case's time 0 is.
_CASE_EPOCH = datetime(2019, 1, 1, tzinfo=UTC)


class PumpInputs(NamedTuple):
    """What acts on the pump in one step."""

    setting: float | None  # of the scenario's output; None leaves plain modulation to the pump
    switches: Sequence[float] = ()  # fan and pump, if they are driven
    cap: float = 1.0  # on the pump itself; 0 while it is broken, or busy with hot water


class Heated(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def heat_pump(self) -> PumpLimits: ...


class Home(Heated, Protocol):
    actuators: int
    start: datetime
    conditions: Conditions  # of one row

    def measure(self) -> tuple[float, float]:
        """The room's temperature, and the modulation over the last step."""

    def advance(self, given: PumpInputs) -> None: ...

    def trajectory(self) -> Trajectory: ...

    def twin(self) -> "Home | None":
        """The same home at its start, to be run without the agent. A server has none."""


class HouseHome:
    actuators = 1

    def __init__(self, house: House, season: Season, scenario: Scenario, real_time: bool) -> None:
        season = _starting_now(season) if real_time else season
        self._given = house, season, scenario
        season = season.cut(0, scenario.steps + HORIZON_SLOTS)
        self.name, self.heat_pump, self.start = house.name, house.heat_pump, season.start
        self.conditions = Conditions.of(house, [season])
        self._simulation = Simulation(LinearPlant.of([house]), self.conditions)
        self._pump = SimulatedPump(scenario, house)

    def measure(self) -> tuple[float, float]:
        return float(self._simulation.indoor_c[0]), float(self._simulation.applied[0])

    def advance(self, given: PumpInputs) -> None:
        simulation = self._simulation
        outdoor_c = self.conditions.outdoor_c[0, simulation.step_index]
        modulation = self._pump.run(given.setting, simulation.indoor_c[0], outdoor_c, given.cap)
        simulation.advance(np.array([modulation]))

    def twin(self) -> "HouseHome":
        return HouseHome(*self._given, real_time=False)

    def trajectory(self) -> Trajectory:
        return self._simulation.trajectory()


class CaseHome:
    def __init__(
        self, case: Case, actor: ActorFile, period: PeriodName, scenario: Scenario, real_time: bool
    ) -> None:
        self.name, self._case = case.name[0].upper() + case.name[1:], case
        self.heat_pump, self.actuators = case_settings(actor).limits, actor.actuators
        case.begin_period(period)
        if real_time or scenario.days > PERIOD_DAYS:
            # A server ends a period after its days, but a run that begins on a day never.
            case.begin(int(case.time_s // DAY_S))
        self.start = _CASE_EPOCH + timedelta(seconds=case.time_s)
        if real_time:
            # The agent reads the band off its own clock, so the case must reach this time of week.
            began, self.start = self.start, _this_step()
            for _ in range((self.start - began) // timedelta(seconds=STEP_S) % STEPS_PER_WEEK):
                case.advance(None)
        steps = scenario.steps + HORIZON_SLOTS
        hours = hour_of_week(case.time_s + STEP_S * np.arange(float(steps)))
        self.conditions = Conditions(*case.forecast(steps), hours[None])
        self._history: list[tuple[float, float, float]] = []

    def measure(self) -> tuple[float, float]:
        seen = self._case.observe()
        return float(seen.indoor_c[0]), float(seen.applied[0, 0])

    def twin(self) -> None:
        return None

    def advance(self, given: PumpInputs) -> None:
        command = np.array([min(given.setting or 0.0, given.cap), *given.switches])
        electricity_kwh = self._case.advance(None if given.setting is None else command)
        self._history.append((*self.measure(), electricity_kwh))

    def trajectory(self) -> Trajectory:
        given, done = self.conditions, slice(len(self._history))
        met = (
            series[:, done]
            for series in (given.price, given.lower_c, given.upper_c, given.outdoor_c)
        )
        return Trajectory._make((*np.reshape(self._history, (-1, 3)).T[:, None], *met))


def require_case_playable(scenario: Scenario) -> None:
    if scenario.output != "modulation":
        raise UserError(
            f"the test case's pump has no {scenario.output}; leave output out of the scenario"
        )


def _this_step() -> datetime:
    return datetime.fromtimestamp(time.time() // STEP_S * STEP_S, UTC)


def _starting_now(season: Season) -> Season:
    """The season's first day becomes today."""
    start = _this_step()
    local = start.astimezone(ZoneInfo(season.timezone))
    into_day = local.hour * STEPS_PER_HOUR + local.minute * 60 // STEP_S
    return replace(season.cut(into_day, len(season)), start=start)
