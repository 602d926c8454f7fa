"""A PI thermostat that pre-heats for the schedule: the baseline, and the agent's fallback."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H

_HOURS_AHEAD = np.arange(HORIZON_SLOTS) * STEP_H

Positive = Annotated[float, Field(gt=0)]


@dataclass(frozen=True)
class Thermostat:
    """The defaults suit an unknown house: they pre-heat early and keep a margin."""

    gain_per_k: Positive = 0.4
    reset_h: Annotated[float, Field(ge=STEP_H)] = 3.0
    margin_k: float = 0.5
    preheat_k_per_h: Positive = 0.25

    def setpoint_c(self, lower_c: Floats, upper_c: Floats) -> Floats:
        """A ramp that meets each coming rise of the band. Shapes: (..., 96) -> (...)."""
        ramp_c = lower_c - np.multiply.outer(self.preheat_k_per_h, _HOURS_AHEAD)
        setpoint_c: Floats = np.minimum(ramp_c.max(axis=-1) + self.margin_k, upper_c[..., 0] - 0.25)
        return setpoint_c

    def track(self, integral: Floats, applied: Floats) -> Floats:
        """The integral follows what was applied, so it neither winds up nor jolts at a takeover."""
        return integral + (applied - integral) * STEP_H / self.reset_h

    def modulation(self, integral: Floats, indoor_c: Floats, setpoint_c: Floats) -> Floats:
        return np.minimum(np.maximum(integral + self.gain_per_k * (setpoint_c - indoor_c), 0), 1)
