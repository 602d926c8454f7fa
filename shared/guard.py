"""The guard: limits on an actor's modulation, as pure functions for evaluation and the agent.

Every array has the batch shape, except the band, which adds an axis of 96 slots.
"""

from enum import IntEnum
from types import ModuleType
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import STEP_S, STEPS_PER_DAY
from heatpilot.shared.thermostat import Thermostat
from heatpilot.shared.validation import Frozen

MISS_K = 0.5
# Three, because a fast house rightly sits under a rising band until the last step.
MISS_STEPS = 3
TAKEOVER_STEPS = 16
_CLEAR_DISAGREEMENT = 0.05
# A network's output never quite reaches 0.
NEGLIGIBLE_MODULATION = 0.005


class PumpLimits(Frozen):
    """What the heat pump can do. The defaults limit nothing."""

    min_modulation: float = Field(0.0, ge=0, le=1)
    max_ramp_per_step: float = Field(1.0, gt=0, le=1)
    min_on_minutes: float = Field(0.0, ge=0, le=240)
    min_off_minutes: float = Field(0.0, ge=0, le=240)


class Limits(PumpLimits):
    frost_c: float = Field(10.0, ge=3, le=20)
    overheat_c: float = Field(28.0, ge=20, le=40)

    @model_validator(mode="after")
    def _require_room_between(self) -> Self:
        if self.overheat_c - self.frost_c < 2:
            raise ValueError("overheat_c must be at least 2 K above frost_c")
        return self


class Rule(IntEnum):
    """The rule that chose the modulation, before the pump's own limits shaped it."""

    PROPOSAL = 0
    NO_PROPOSAL = 1
    TAKEOVER = 2
    FROST = 3
    OVERHEAT = 4


class PumpState(NamedTuple):
    modulation: Floats
    steps_since_switch: Ints

    @classmethod
    def at_rest(cls, *batch: int) -> Self:
        return cls(np.zeros(batch), np.full(batch, STEPS_PER_DAY))


class GuardState(NamedTuple):
    pump: PumpState
    thermostat_integral: Floats
    missed_steps: Ints
    takeover_steps_left: Ints

    @classmethod
    def at_rest(cls, *batch: int) -> Self:
        no_steps = np.zeros(batch, dtype=int)
        return cls(PumpState.at_rest(*batch), np.zeros(batch), no_steps, no_steps)


def limit_pump(
    limits: PumpLimits,
    pump: PumpState,
    wanted: Floats,
    cap: Floats | float = 1.0,
    xp: ModuleType = np,
) -> PumpState:
    """The nearest modulation that the pump can run at. A cap outranks ramp and on time.

    Training passes torch as `xp`, and tensors for the arrays and for each limit.
    """
    was_on = pump.modulation > 0
    dwell_minutes = xp.where(was_on, limits.min_on_minutes, limits.min_off_minutes)
    may_switch = pump.steps_since_switch * (STEP_S / 60) >= dwell_minutes
    too_high_to_stop = pump.modulation > xp.maximum(limits.min_modulation, limits.max_ramp_per_step)
    runs = xp.where(may_switch, wanted > limits.min_modulation / 2, was_on) | too_high_to_stop

    # A pump that must stay on needs some modulation, even if it has no minimum of its own.
    lowest = xp.maximum(limits.min_modulation, 0.01 * (was_on & ~may_switch))
    ramped = xp.minimum(wanted, pump.modulation + limits.max_ramp_per_step)
    ramped = xp.maximum(ramped, pump.modulation - limits.max_ramp_per_step)
    capped = xp.maximum(ramped, lowest).clip(max=1.0).clip(max=cap)
    modulation = xp.where(runs & (capped >= limits.min_modulation), capped, 0.0)

    steps = pump.steps_since_switch + (pump.steps_since_switch < STEPS_PER_DAY)
    return PumpState(modulation, xp.where((modulation > 0) == was_on, steps, 1))


def guard(
    limits: Limits,
    thermostat: Thermostat,
    state: GuardState,
    proposal: Floats,
    *,
    indoor_c: Floats,
    lower_c: Floats,
    upper_c: Floats,
    cap: Floats | float = 1.0,
) -> tuple[GuardState, Ints]:
    """The next state, whose `pump.modulation` is the command, and the `Rule` behind it.

    A proposal that is not finite hands the step to the thermostat. A room temperature that is
    NaN is unknown: the proposal, which must then be finite, meets only the pump's limits.
    """
    integral = thermostat.track(state.thermostat_integral, state.pump.modulation)
    fallback = thermostat.modulation(integral, indoor_c, thermostat.setpoint_c(lower_c, upper_c))
    has_proposal = np.isfinite(proposal)
    wanted = np.where(has_proposal, np.minimum(np.maximum(proposal, 0), 1), fallback)

    # A miss counts only if the thermostat would do better: it cannot mend a small pump or the sun.
    too_cold = (indoor_c < lower_c[..., 0] - MISS_K) & (wanted < fallback - _CLEAR_DISAGREEMENT)
    too_hot = (indoor_c > upper_c[..., 0] + MISS_K) & (wanted > fallback + _CLEAR_DISAGREEMENT)
    missed_steps = (state.missed_steps + 1) * (too_cold | too_hot)
    steps_left = np.where(
        missed_steps >= MISS_STEPS, TAKEOVER_STEPS, np.maximum(state.takeover_steps_left - 1, 0)
    )

    taken_over = (steps_left > 0) & np.isfinite(indoor_c)
    frost = indoor_c <= limits.frost_c
    overheat = indoor_c >= limits.overheat_c
    wanted = np.where(frost, 1.0, np.where(taken_over, fallback, wanted))
    wanted = np.where(wanted < NEGLIGIBLE_MODULATION, 0.0, wanted)
    pump = limit_pump(limits, state.pump, wanted, np.where(overheat, 0.0, cap))

    rule = np.where(has_proposal, Rule.TAKEOVER * taken_over, Rule.NO_PROPOSAL)
    rule = np.where(frost, Rule.FROST, np.where(overheat, Rule.OVERHEAT, rule))
    return GuardState(pump, integral, missed_steps, steps_left), rule
