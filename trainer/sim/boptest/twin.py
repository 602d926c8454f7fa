"""The twin as a test case: houses that can be run, observed and scored as BOPTEST's can."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEP_S, STEPS_PER_WEEK
from heatpilot.trainer.sim.boptest.boundary import YEAR_STEPS, Boundary, step_means
from heatpilot.trainer.sim.boptest.case import Case, case_conditions
from heatpilot.trainer.sim.boptest.facts import (
    AREA_M2,
    SCHEDULE,
    TEST_DAYS,
    YEAR_DAYS,
    Kpis,
    PeriodName,
    checked_commands,
    hour_of_week,
)
from heatpilot.trainer.sim.boptest.network import NetworkParameters
from heatpilot.trainer.sim.boptest.physics import Flows, TwinPhysics, TwinState, Variant
from heatpilot.trainer.sim.conditions import Conditions

_EMISSIONS_KG_KWH = 0.167
_SAMPLES_A_STEP = 30


class Twin(Case):
    """A batch of houses that step together. With several variants, each row is one of them."""

    name = "the twin"
    test_days = tuple(TEST_DAYS.values())

    def __init__(self, boundary: Boundary, variants: Sequence[Variant] = (Variant(),)) -> None:
        self.boundary, self.variants = boundary, variants
        self.physics = TwinPhysics(NetworkParameters.fitted(), boundary.weather, variants)
        weather = boundary.weather
        series = step_means(weather.outdoor_c), step_means(weather.global_w_m2), boundary.price
        self._year = np.array(series)
        self._week = np.array(
            SCHEDULE.band_at(hour_of_week(STEP_S * np.arange(1.0 * STEPS_PER_WEEK)))
        )

    def begin_period(self, period: PeriodName) -> None:
        self.begin(TEST_DAYS[period].start)

    def begin(self, day: int | Ints) -> None:
        """Several days make a row for each."""
        days = np.atleast_1d(day) % YEAR_DAYS
        if len(self.variants) == 1:
            self.state, self._applied = self._mornings[0].take(days), self._mornings[1][days]
        else:
            self.state, flows = self.physics.warmed_up(np.broadcast_to(days, len(self.variants)))
            self._applied = _applied(flows)
        self._first_step, self.time_s = self.state.step, float(self.state.step[0] * STEP_S)
        self._zone_c, self._electricity_kwh = [self.state.zone_c.copy()], list[Floats]()

    @cached_property
    def _mornings(self) -> tuple[TwinState, Floats]:
        # All at once costs little more than one.
        state, flows = self.physics.warmed_up(np.arange(YEAR_DAYS))
        return state, _applied(flows)

    def conditions(self, steps: int) -> Conditions:
        ahead = self.state.step[:, None] + np.arange(steps + HORIZON_SLOTS)
        band_c = self._week.take((ahead + 1) % STEPS_PER_WEEK, axis=1)
        series = np.concatenate((self._year.take(ahead, axis=1, mode="wrap"), band_c))
        return case_conditions(series, self.state.step * float(STEP_S))

    def readings(self) -> Signals[Floats]:
        return Signals(indoor_c=self.state.zone_c.copy(), applied=self._applied)

    def advance(self, commands: Floats | None) -> Floats:
        if commands is None:
            return self.record(*self.physics.step_under_pi(self.state))
        return self.record(*self.physics.step(self.state, checked_commands(commands)))

    def record(self, state: TwinState, flows: Flows) -> Floats:
        """Takes on a step that `physics` made from `self.state`."""
        self.state, self._applied = state, _applied(flows)
        self.time_s += STEP_S
        self._zone_c.append(state.zone_c.copy())
        self._electricity_kwh.append(flows.electricity_w * (STEP_H / 1000))
        return self._electricity_kwh[-1].copy()

    def kpis(self) -> list[Kpis]:
        zone_c = np.transpose(self._zone_c)
        kwh_m2 = np.reshape(self._electricity_kwh, (-1, len(zone_c))).T / AREA_M2
        return list(map(self._kpis_of, self._first_step, zone_c, kwh_m2))

    def _kpis_of(self, first_step: int, readings_c: Floats, kwh_m2: Floats) -> Kpis:
        steps = first_step + np.arange(len(kwh_m2))
        # The band holds through a step, while the room moves from one reading to the next.
        lower_c, upper_c = self._week[:, steps % STEPS_PER_WEEK]
        shares = (np.arange(_SAMPLES_A_STEP)[:, None] + 0.5) / _SAMPLES_A_STEP
        zone_c = readings_c[:-1] + shares * np.diff(readings_c)
        miss_k = np.abs(zone_c - zone_c.clip(lower_c, upper_c))
        return Kpis(
            cost_tot=float(kwh_m2 @ self.boundary.price[steps % YEAR_STEPS]),
            tdis_tot=float(miss_k.mean(axis=0).sum() * STEP_H),
            ener_tot=float(kwh_m2.sum()),
            emis_tot=float(kwh_m2.sum() * _EMISSIONS_KG_KWH),
            pele_tot=float(kwh_m2.max(initial=0) / STEP_H),
        )


def _applied(flows: Flows) -> Floats:
    return np.array(flows[:ALL_ACTUATORS]).T
