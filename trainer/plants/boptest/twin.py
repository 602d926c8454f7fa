"""The twin as a test case: one house that can be run, observed and scored as BOPTEST's can."""

import numpy as np

from heatpilot.shared.actor_file import Observation
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEP_S, STEPS_PER_DAY
from heatpilot.trainer.plants.black_box import ALL_ACTUATORS
from heatpilot.trainer.plants.boptest.boundary import YEAR_STEPS, Boundary, step_means
from heatpilot.trainer.plants.boptest.facts import (
    AREA_M2,
    SCHEDULE,
    TEST_DAYS,
    YEAR_DAYS,
    PeriodName,
    Totals,
    checked_command,
    hour_of_week,
)
from heatpilot.trainer.plants.boptest.network import Parameters
from heatpilot.trainer.plants.boptest.plant import Flows, Plant, State

_EMISSIONS_KG_KWH = 0.167
_SAMPLES_A_STEP = 30


class Twin:
    name = "the twin"
    test_days = tuple(TEST_DAYS.values())

    def __init__(self, boundary: Boundary, parameters: Parameters | None = None) -> None:
        self.boundary = boundary
        self.plant = Plant(parameters or Parameters.fitted(), boundary.weather)
        # All at once costs little more than one.
        self._mornings, last = self.plant.warmed_up(np.arange(YEAR_DAYS))
        self._last_applied = np.array(last[:ALL_ACTUATORS]).T
        weather = boundary.weather
        series = step_means(weather.outdoor_c), step_means(weather.global_w_m2), boundary.price
        self._forecast = _fixed(np.pad(series, ((0, 0), (0, HORIZON_SLOTS)), mode="wrap"))
        self._hours = _fixed(hour_of_week(STEP_S * np.arange(8.0 * STEPS_PER_DAY + 1)))
        self._band = _fixed(np.array(SCHEDULE.band_at(self._hours[1:])))
        self._known_slots = _fixed(np.full((1, 3), float(HORIZON_SLOTS)))
        self.begin(0)

    def begin(self, day: int) -> None:
        row = [day % YEAR_DAYS]
        self.state = self._mornings.take(row)
        self.step = self._first_step = row[0] * STEPS_PER_DAY
        self._applied = self._last_applied[row]
        self._zone_c, self._electricity_kwh = [float(self.state.zone_c[0])], list[float]()

    def begin_period(self, period: PeriodName) -> None:
        self.begin(TEST_DAYS[period].start)

    def observe(self) -> Observation:
        of_year, of_week = self.step % YEAR_STEPS, self.step % (7 * STEPS_PER_DAY)
        forecast = self._forecast[:, of_year : of_year + HORIZON_SLOTS]
        band = self._band[:, of_week : of_week + HORIZON_SLOTS]
        return Observation(
            indoor_c=self.state.zone_c.copy(),
            applied=self._applied,
            outdoor_c=forecast[0:1],
            solar_w_m2=forecast[1:2],
            price=forecast[2:3],
            lower_c=band[0:1],
            upper_c=band[1:2],
            known_slots=self._known_slots,
            hour_of_week=self._hours[of_week : of_week + 1],
        )

    def advance(self, command: Floats | None) -> float:
        if command is None:
            return self.record(*self.plant.step_under_pi(self.state))
        return self.record(*self.plant.step(self.state, np.array([checked_command(command)])))

    def record(self, state: State, flows: Flows) -> float:
        """Takes on a step of `plant` from `state`, and returns its electricity in kWh."""
        self.state, self.step = state, self.step + 1
        self._applied = np.array(flows[:ALL_ACTUATORS]).T
        self._zone_c.append(state.zone_c.item())
        self._electricity_kwh.append(flows.electricity_w.item() * STEP_H / 1000)
        return self._electricity_kwh[-1]

    def totals(self) -> Totals:
        steps = np.arange(self._first_step, self.step)
        kwh_m2 = np.array(self._electricity_kwh) / AREA_M2
        # The band holds through a step, while the room moves from one reading to the next.
        lower_c, upper_c = SCHEDULE.band_at(hour_of_week(steps * float(STEP_S)))
        shares = (np.arange(_SAMPLES_A_STEP)[:, None] + 0.5) / _SAMPLES_A_STEP
        zone_c = self._zone_c[:-1] + shares * np.diff(self._zone_c)
        miss_k = np.abs(zone_c - zone_c.clip(lower_c, upper_c))
        return Totals(
            cost_tot=float(kwh_m2 @ self.boundary.price[steps % YEAR_STEPS]),
            tdis_tot=float(miss_k.mean(axis=0).sum() * STEP_H),
            ener_tot=float(kwh_m2.sum()),
            emis_tot=float(kwh_m2.sum() * _EMISSIONS_KG_KWH),
            pele_tot=float(kwh_m2.max(initial=0) / STEP_H),
        )


def _fixed(values: Floats) -> Floats:
    """Observations are views of these, so no caller may change them."""
    values.flags.writeable = False
    return values
