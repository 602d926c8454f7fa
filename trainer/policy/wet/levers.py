"""One scale for all levers, on which 0 is a usual setting and 1 a firm push for more heat."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from heatpilot.shared.wet_spec import HEATING_KINDS, LEVER_COLUMNS, TANK_KINDS
from heatpilot.trainer.policy.wet.forecast import zero_for_nan

HEADS = len(HEATING_KINDS) + len(TANK_KINDS)
LEVER_FEATURES = HEADS + 2 * 7

_HEAD_NUMBERS = torch.cat([torch.arange(len(HEATING_KINDS)), torch.arange(len(TANK_KINDS))])
_HEAD_LEVERS = torch.tensor([0] * len(HEATING_KINDS) + [1] * len(TANK_KINDS))
_OWNS_HEAD = (torch.arange(2)[:, None] == _HEAD_LEVERS).float()


class LeverScale(NamedTuple):
    """value = zero + unit x push. Most are (B, 2), for heating and tank."""

    heads: Tensor  # (B, 2, HEADS): picks the network's output for each lever's kind
    zero: Tensor
    unit: Tensor
    lowest: Tensor
    highest: Tensor
    push: Tensor  # of the present value; NaN where there is none
    features: Tensor  # (B, LEVER_FEATURES)

    @classmethod
    def of(cls, heating: Tensor, tank: Tensor, day_mean_c: Tensor) -> Self:
        """From the two levers' inputs, and the coming day's mean outdoor temperature."""
        both = torch.stack([heating, tank], dim=1)
        value = both[..., LEVER_COLUMNS.index("value")]
        kind, _, lowest, highest, neutral, step, spent, paused = both.detach().unbind(-1)
        heads = (kind[..., None] == _HEAD_NUMBERS) * _OWNS_HEAD
        load = ((19 - day_mean_c) / 29).clamp(0.1, 1.1)
        top, one = highest[:, 0], torch.ones_like(load)
        zeros_and_units = {
            "curve_shift": (neutral[:, 0], 4 * one),
            "flow_temperature": (20 + (top - 23) * load**0.85, 4 * one),
            "modulation": (0.5 * load, 0.3 * one),
            "power_cap": (0.6 * load * top, 0.35 * top),
            "sg_ready": (0 * one, 1.2 * one),
            "none": (0 * one, one),
            "tank_c": (48 * one, 6 * one),
            "tank_charge": (0.3 * one, one),
        }
        zeros, units = zip(*map(zeros_and_units.get, HEATING_KINDS + TANK_KINDS), strict=True)
        zero, unit = ((heads * torch.stack(by, -1)[:, None]).sum(-1) for by in (zeros, units))
        unit = unit.clamp(min=1e-3)
        ranges = [((end - zero) / unit).clamp(-3, 3) for end in (lowest, highest, neutral)]
        size = torch.stack([(zero[:, 0] - 30).clamp(-10, 30) / 10, 0 * one], -1)
        features = [heads.sum(1), *ranges, 3 * step / unit, 2 * spent.clamp(max=1.5), paused, size]
        push = (value - zero) / unit
        return cls(heads, zero, unit, lowest, highest, push, zero_for_nan(torch.cat(features, -1)))
