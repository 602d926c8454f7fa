"""A house: linear thermal dynamics, its heat pump, and how its owners live and pay."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from heatpilot.shared.arrays import Floats
from heatpilot.shared.schedule import DEFAULT_SCHEDULE, Schedule
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, TimezoneName
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import Frozen
from heatpilot.trainer.sim.heat_pump import HeatPump

MAX_STATES = 200
MAX_NAME_LETTERS = 200
HEAT, OUTDOOR, SOLAR, CONSTANT = range(4)
# A house's usual demand is the heat that holds its room so far over outdoors.
USUAL_LIFT_K = 15.0

Matrix = tuple[tuple[float, ...], ...]


class Dynamics(Frozen):
    """One step: x' = a x + b [heat_kw, outdoor_c, solar_w_m2, 1], and indoor_c = c x."""

    a: Matrix = Field(min_length=1, max_length=MAX_STATES)
    b: Matrix
    c: tuple[float, ...]

    @model_validator(mode="after")
    def _require_a_house(self) -> Self:
        order = len(self.a)
        if any(len(row) != order for row in self.a):
            raise ValueError(f"A has {order} rows, so each needs {order} numbers")
        if len(self.b) != order or any(len(row) != 4 for row in self.b):
            raise ValueError(f"B needs {order} rows, one for each state, with one number an input")
        if len(self.c) != order:
            raise ValueError(f"C needs {order} numbers, one for each state")
        radius = np.abs(np.linalg.eigvals(self.a)).max()
        if radius >= 1 - 1e-9:
            raise ValueError(
                f"the house is unstable: A has an eigenvalue of size {radius:.6g}, and all must "
                "be below 1; give the discrete matrices for a step of 900 s"
            )
        gains = self.steady_gains()
        if gains[HEAT] <= 0 or self.step_response_k_per_kw(STEPS_PER_DAY)[-1] <= 0:
            raise ValueError("heat does not warm the room; check the first column of B, and C")
        if not 0.2 < gains[OUTDOOR] < 2:
            raise ValueError(
                f"1 K outdoors moves the room by {gains[OUTDOOR]:.3g} K in the long run, not by "
                "about 1 K; the columns of B must be heat, outdoor_c and solar_w_m2"
            )
        return self

    def steady_gains(self) -> Floats:
        """The room's long-run change for one unit of each input."""
        gains: Floats = self.c @ np.linalg.solve(np.eye(len(self.a)) - self.a, self.b)
        return gains

    def step_responses(self, steps: int) -> Floats:
        """(steps, 4): the room's change at the end of each step, after one unit of an input."""
        a, pulses = np.array(self.a), [np.array(self.b)]
        for _ in range(steps - 1):
            pulses.append(a @ pulses[-1])
        return np.cumsum(self.c @ np.array(pulses), axis=0)

    def step_response_k_per_kw(self, steps: int) -> Floats:
        return self.step_responses(steps)[:, HEAT]

    def time_constants_h(self) -> Floats:
        """Slowest first."""
        sizes = np.sort(np.abs(np.linalg.eigvals(self.a)))[::-1]
        return np.asarray(-STEP_H / np.log(np.maximum(sizes, 1e-12)))


class House(Frozen):
    name: str = Field(max_length=MAX_NAME_LETTERS)
    dynamics: Dynamics
    heat_pump: HeatPump
    tariff: Tariff = Tariff()
    schedule: Schedule = DEFAULT_SCHEDULE
    timezone: TimezoneName | None = None
    # These two are stored only where they are set, so that other houses keep their fingerprints.
    costs_are_relative: bool = Field(False, exclude_if=lambda is_set: not is_set)
    # What else the house might be.
    other_dynamics: tuple[Dynamics, ...] = Field((), exclude_if=lambda others: not others)

    def holding_modulation(self, indoor_c: Floats | float, outdoor_c: Floats) -> Floats:
        """What keeps the room at `indoor_c` for good, without sun. Above 1, the pump cannot."""
        gains = self.dynamics.steady_gains()
        heat_kw = (indoor_c - gains[OUTDOOR] * outdoor_c - gains[CONSTANT]) / gains[HEAT]
        return np.asarray(heat_kw / self.heat_pump.capacity_kw_at(outdoor_c))
