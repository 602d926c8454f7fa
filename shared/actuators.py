"""The compressor, and the evaporator fan and emission pump that some actors drive as well."""

import numpy as np

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.guard import MISS_K

ALL_ACTUATORS = 3
RUNNING_MODULATION = 0.01  # above it, the compressor is on


def is_start(before: Floats, after: Floats) -> Bools:
    return (after > RUNNING_MODULATION) & (before <= RUNNING_MODULATION)


def is_cold(indoor_c: Floats, lower_c: Floats) -> Bools:
    """Whether the room is well under the band's first slot. An unknown room, NaN, is not."""
    return indoor_c < lower_c[..., 0] - MISS_K


def all_commands(modulation: Floats, wishes: Floats, by_actor: Bools, cold: Bools) -> Floats:
    """(..., A): the guard's modulation, and then fan and pump, from the actor's wishes (..., A).

    They follow the compressor wherever the actor did not ask it to run, or the room is cold:
    without them it gives no heat, which the guard cannot see.
    """
    runs = modulation > 0
    are_free = by_actor & ~(runs & (cold | (wishes[..., 0] <= 0)))
    others = np.where(are_free[..., None], wishes[..., 1:].clip(0, 1), runs[..., None])
    return np.concatenate((modulation[..., None], others), axis=-1)


def with_switches(applied: Floats) -> Floats:
    """(..., 3) from (..., 1) or (..., 3). In a house, fan and pump run with the compressor."""
    if applied.shape[-1] == ALL_ACTUATORS:
        return applied
    running = applied > RUNNING_MODULATION
    return np.concatenate((applied, running, running), axis=-1)
