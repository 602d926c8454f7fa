"""The test case as a `Plant`: what the twin and a BOPTEST server have in common."""

from abc import ABC, abstractmethod

import numpy as np

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_S
from heatpilot.trainer.sim.boptest.facts import Kpis, PeriodName, hour_of_week
from heatpilot.trainer.sim.conditions import Conditions


class Case(ABC):
    """BOPTEST's heat pump case, on the twin or on a server.

    It keeps its real state itself, as a server does, so it serves one run at a time.

    Call `begin`, and then simulate it through its own `conditions`. The action is `modulation`,
    (B, 1) or with fan and pump (B, 3). An action without one leaves the step to the built-in PI.
    """

    name: str
    test_days: tuple[range, ...]  # of the year; they are scored, and so must not be learned from
    steps_taken = 0  # since it was opened, for whatever purpose
    time_s: float  # since Tuesday 1 January, 00:00

    @abstractmethod
    def begin(self, day: int | Ints) -> None:
        """Starts at 00:00 of this day of the year, from 0, after a week under the PI."""

    @abstractmethod
    def begin_period(self, period: PeriodName) -> None: ...

    @abstractmethod
    def conditions(self, steps: int) -> Conditions:
        """Those of the coming steps."""

    @abstractmethod
    def readings(self) -> Signals[Floats]:
        """`indoor_c` (B,), and all three actuators as they were last `applied` (B, 3)."""

    @abstractmethod
    def advance(self, commands: Floats | None) -> Floats:
        """Runs a step, and returns its electricity in kWh (B,)."""

    @abstractmethod
    def kpis(self) -> list[Kpis]:
        """Each row's, since the last beginning."""

    def prepare(self, disturbances: Signals[Floats]) -> Signals[Floats]:
        return Signals(price=disturbances.price)

    def reset(self, disturbances: Signals[Floats]) -> Signals[Floats]:
        return self.readings().replace(electricity_kwh=np.zeros_like(disturbances.price[0]))

    def observe(self, state: Signals[Floats], now: Signals[Floats]) -> Signals[Floats]:
        return state

    def step(
        self, state: Signals[Floats], action: Signals[Floats], now: Signals[Floats]
    ) -> Signals[Floats]:
        electricity_kwh = self.advance(action.get("modulation"))
        self.steps_taken += 1
        return self.readings().replace(electricity_kwh=electricity_kwh)

    def measure(self, state: Signals[Floats], now: Signals[Floats]) -> Signals[Floats]:
        return state.replace(modulation=state.applied[..., 0])


def case_conditions(series: Floats, time_s: Floats) -> Conditions:
    """From outdoor air, sun, price and band as (5, B, steps), and each row's first instant."""
    names = "outdoor_c", "solar_w_m2", "price", "lower_c", "upper_c"
    hours = hour_of_week(time_s[:, None] + STEP_S * np.arange(series.shape[-1]))
    return Conditions(zip(names, series, strict=True), hour_of_week=hours)
