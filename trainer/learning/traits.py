"""A house in a few numbers, whatever its order: how its room answers heat, sun and cold."""

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.plants.house import CONSTANT, HEAT, OUTDOOR, SOLAR, USUAL_LIFT_K, House

_HEAT_AFTER_STEPS = np.array([1, 2, 4, 12, 32, 96])
_USUAL_RISES_K = np.array([0.6, 1.4, 3.0, 8.0, 16.0, 30.0, 70.0])  # the last is the long run
_LOG_SPREAD = 1.3
_FIRST_HOUR, _LONG_RUN = 2, 6

TRAITS = 16
IS_TOLD = slice(-1, None)  # 1 where the traits come from a house model, 0 where estimated

# Modulation is counted in units between what holds the room, and what warms it 2 K in an hour.
_USUAL_UNIT = (2 * USUAL_LIFT_K / _USUAL_RISES_K[_FIRST_HOUR] / _USUAL_RISES_K[_LONG_RUN]) ** 0.5


def traits_of(house: House) -> Tensor:
    """(TRAITS,), each of a size near 1."""
    pump, at_c = house.heat_pump, np.array([0.0, 10.0])
    capacity_kw, cop = pump.capacity_kw_at(at_c), pump.cop_at(at_c)
    steps, steady = house.dynamics.step_responses(STEPS_PER_DAY), house.dynamics.steady_gains()
    rises_k = capacity_kw[0] * np.append(steps[_HEAT_AFTER_STEPS - 1, HEAT], steady[HEAT])
    traits = [
        *np.log(np.maximum(rises_k, 0.01) / _USUAL_RISES_K) / _LOG_SPREAD,
        *np.log1p(np.maximum([steps[1, SOLAR] * 3000, steps[23, SOLAR] * 1000], 0)) - 1,
        steady[SOLAR] * 100 - 1.7,
        np.log(np.maximum(steps[7, OUTDOOR], 1e-3) / 0.06),
        steady[CONSTANT] / 1.5,
        np.log(cop[1] / cop[0]) * 5,
        pump.min_modulation * 6,
        pump.part_load_loss * 30,
        1.0,
    ]
    return torch.tensor(traits, dtype=torch.float32)


def modulation_unit(traits: Tensor) -> Tensor:
    """(B, TRAITS) -> (B, 1). In this unit, small and oversized heaters act much alike."""
    both = traits[:, _FIRST_HOUR, None] + traits[:, _LONG_RUN, None]
    return (torch.exp(both * (-_LOG_SPREAD / 2)) * float(_USUAL_UNIT)).clamp(0.01, 1.0)
