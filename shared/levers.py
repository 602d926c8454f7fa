"""Levers: the settings through which a heat pump is controlled, and the rules for writing them.

`move` is the only place that applies a lever's range, steps, write budget and hand-back. It is a
pure function on NumPy arrays or torch tensors, so an actor trains through what the agent does.
"""

import math
from types import ModuleType
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.validation import Frozen

LeverKind = Literal[
    "modulation",
    "fan",
    "pump",
    "flow_temperature",
    "curve_shift",
    "power_cap",
    "sg_ready",
    "tank_c",
    "tank_charge",
]
SG_BLOCK, SG_NORMAL, SG_RECOMMEND = -1.0, 0.0, 1.0
# Grid operators may block a pump for two hours, and tanks are sized for that.
LONGEST_PAUSE_STEPS = 2 * STEPS_PER_HOUR

# What an owner need not state of a lever. A flow has no highest value that suits every emitter.
USUAL_RANGES: dict[str, dict[str, float]] = {
    "curve_shift": {"lowest": -5, "highest": 5, "neutral": 0},
    "flow_temperature": {"lowest": 20},
    "power_cap": {"lowest": 0, "highest": 100},
    "sg_ready": {"lowest": SG_BLOCK, "highest": SG_RECOMMEND, "neutral": SG_NORMAL},
    "tank_c": {"lowest": 40, "highest": 55},
    "tank_charge": {"lowest": 0, "highest": 1, "neutral": 0},
}

# A flow that lags far behind its target starts the pump's backup heater, at a third of the COP.
MOST_BOOST: dict[str, float] = {"curve_shift": 3, "flow_temperature": 5}
_PREHEAT_SLOTS = 4 * STEPS_PER_HOUR

_HYSTERESIS_STEPS = 0.8
_SCARCE_SHARE_OF_RANGE = 0.1
_TOLERANCE = 1e-4
# What a pump near its own curve can be trusted to recover, even through a heavy floor.
_RECOVERY_K = np.maximum(0.1 * STEP_H * np.arange(HORIZON_SLOTS), 0.4)
_WARM_MARGIN_K = 0.5

Array = Any  # a NumPy array or a torch tensor


class Lever(Frozen):
    """One setting of a pump. The defaults describe continuous modulation, which limits nothing."""

    kind: LeverKind = "modulation"
    lowest: float = 0.0
    highest: float = 1.0
    step: float = Field(0.0, ge=0)  # 0 is continuous
    # The value that gives the pump its own control back. It may lie outside the range.
    neutral: float | None = None
    max_drop: float | None = Field(None, gt=0)
    writes_per_day: int | None = Field(None, ge=6, le=10_000)

    @model_validator(mode="after")
    def _require_room_to_move(self) -> Self:
        if self.highest <= self.lowest or self.highest - self.lowest < self.step:
            raise ValueError("highest must be at least a step above lowest")
        if self.max_drop is not None and self.max_drop < self.step:
            raise ValueError("max_drop must be at least a step")
        return self

    def limits(self) -> "LeverLimits":
        """The budget is a token bucket. Its burst, its reserve and a day's refill add up to it."""
        budget = self.writes_per_day or 100 * STEPS_PER_DAY
        burst, reserve = max(budget / 4, 2), min(max(budget / 8, 2), 4)
        return LeverLimits(
            lowest=self.lowest,
            highest=self.highest,
            step=self.step,
            neutral=self.lowest if self.neutral is None else self.neutral,
            max_drop=self.max_drop or self.highest - self.lowest,
            burst_writes=burst,
            reserve_writes=reserve,
            refill_per_step=(budget - burst - reserve) / STEPS_PER_DAY,
            pauses=float(self.kind == "sg_ready"),
        )


class LeverLimits(NamedTuple):
    """A `Lever` as plain numbers. For torch, or for a batch of levers, make each an array."""

    lowest: Array
    highest: Array
    step: Array
    neutral: Array
    max_drop: Array
    burst_writes: Array  # how many ordinary writes may come in a row
    reserve_writes: Array  # kept beyond those for caps, wills and repeated hand-backs
    refill_per_step: Array
    pauses: Array  # 1 if it may stay under neutral for only two hours, and must then rest as long


class LeverState(NamedTuple):
    value: Array
    spent_writes: Array
    pause_steps: Array  # counts up through the longest pause, and on through the rest after it

    @classmethod
    def handed_back(cls, limits: LeverLimits, zeros: Array) -> Self:
        return cls(limits.neutral + zeros, zeros, zeros)


def a_step_later(limits: LeverLimits, state: LeverState, xp: ModuleType = np) -> LeverState:
    """Call once a step, before `move`: the budget refills, and a pause runs on."""
    is_paused = (limits.pauses > 0) & (state.value < limits.neutral)
    counts_up = is_paused | (state.pause_steps >= LONGEST_PAUSE_STEPS)
    counted_up = (state.pause_steps + 1) % (2 * LONGEST_PAUSE_STEPS)
    return LeverState(
        state.value,
        (state.spent_writes - limits.refill_per_step).clip(min=0),
        xp.where(counts_up, counted_up, (state.pause_steps - 1).clip(min=0)),
    )


def can_afford(limits: LeverLimits, state: LeverState) -> Array:
    """Whether an ordinary write is possible. One more must remain, to hand back with."""
    return state.spent_writes + 2 <= limits.burst_writes + _TOLERANCE


def on_steps(
    limits: LeverLimits, value: Array, xp: ModuleType = np, *, down: bool = False
) -> Array:
    """The nearest value within the range that the device takes, or the next one below."""
    step = xp.where(limits.step > 0, limits.step, 1.0)
    within = xp.minimum(xp.maximum(value, limits.lowest), limits.highest)
    steps = xp.floor((within - limits.lowest) / step + (_TOLERANCE if down else 0.5))
    stepped = xp.minimum(limits.lowest + steps * step, limits.highest)
    return xp.where(limits.step > 0, stepped, within)


def move(
    limits: LeverLimits,
    state: LeverState,
    wanted: Array,
    *,
    hand_back: Array = False,
    is_stop: Array = False,
    is_urgent: Array = False,
    ceiling: Array = math.inf,
    xp: ModuleType = np,
) -> LeverState:
    """The state after writing `wanted`, as far as the lever allows. No gradient passes through.

    A hand-back, an urgent write and a fall to the `ceiling` are never refused. They count against
    the budget all the same, and so delay later writes. Only a stop may fall by over `max_drop`.
    """
    current, never = state.value, xp.zeros_like(wanted, dtype=xp.bool)
    is_urgent = never | is_urgent
    wanted = xp.minimum(xp.maximum(wanted, limits.lowest), limits.highest)
    must_rest = (limits.pauses > 0) & (state.pause_steps >= LONGEST_PAUSE_STEPS)
    hand_back = hand_back | (must_rest & (wanted < limits.neutral + _TOLERANCE))

    # The hysteresis widens as the budget runs low.
    scarcity = (state.spent_writes / limits.burst_writes).clip(max=1)
    least_change = _HYSTERESIS_STEPS * limits.step
    least_change = least_change + scarcity * _SCARCE_SHARE_OF_RANGE * (
        limits.highest - limits.lowest
    )
    distance = abs(wanted - current)
    # A grid's cap may have taken it under its range.
    is_worth_it = (distance >= least_change) | (must_rest & (current < limits.neutral))
    is_worth_it = is_worth_it | ((current < limits.lowest) & (current != limits.neutral))
    # A steep fall stops the compressor.
    gentle = xp.maximum(wanted, current - limits.max_drop)
    target = on_steps(limits, xp.where(is_stop | is_urgent, wanted, gentle), xp)

    # With the budget spent, the pump's own setting is still on offer if it is clearly nearer.
    own_is_nearer = abs(wanted - limits.neutral) <= 0.6 * distance
    unaffordable = xp.where(own_is_nearer | must_rest, limits.neutral, current)
    value = xp.where(can_afford(limits, state), target, unaffordable)
    value = xp.where(is_urgent, target, xp.where(is_worth_it, value, current))
    value = xp.where(hand_back, limits.neutral, value)
    value = xp.where(value > ceiling, on_steps(limits, ceiling + 0 * value, xp, down=True), value)
    is_written = abs(value - current) > _TOLERANCE
    return LeverState(value, state.spent_writes + is_written, state.pause_steps)


def keep_in_band(
    limits: LeverLimits, wanted: Floats, indoor_c: Floats, lower_c: Floats, upper_c: Floats
) -> Floats:
    """The guard of a lever that acts on the pump's own curve. The band has an axis of 96 slots.

    A room that is under its band, or could not reach it in time, gets at least what the pump would
    give by itself. One near the top of its band gets no more than that, and at the top the least.
    """
    floor_c, top_c = (lower_c - _RECOVERY_K).max(axis=-1), upper_c.min(axis=-1)
    most = np.where(indoor_c >= top_c, limits.lowest, limits.neutral)
    is_warm = (indoor_c > top_c - _WARM_MARGIN_K) & (indoor_c > floor_c + 1)
    wanted = np.where(is_warm, np.minimum(wanted, most), wanted)
    return np.where(indoor_c < floor_c, np.maximum(wanted, limits.neutral), wanted)


def limit_boost(wanted: Floats, most: Floats, indoor_c: Floats, lower_c: Floats) -> Floats:
    """No more than `most` for a room that is warm enough for the next four hours."""
    is_warm_enough = indoor_c >= lower_c[..., :_PREHEAT_SLOTS].max(axis=-1)
    return np.where(is_warm_enough, np.minimum(wanted, most), wanted)
