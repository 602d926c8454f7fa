"""What a forecast of the sun on the ground means for windows, from that forecast alone."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from heatpilot.shared.steps import STEPS_PER_DAY

SUN_PARTS = 3

# The day's length gives the season, and this the sun's height. Learned weights mend the rest.
_LATITUDE = math.radians(50)
_DAYLIGHT_W_M2 = 3.0
_SPACE_W_M2 = 1367.0


def sun_parts_w_m2(solar_w_m2: Tensor) -> Tensor:
    """(..., N) -> (..., N, 3): diffuse light, the beam on the ground, and on a wall facing noon.

    N must be at least a day. Windows take up to three times more of a winter sun than of April's.
    """
    steps = torch.arange(solar_w_m2.shape[-1], device=solar_w_m2.device)
    clock = steps * (2 * math.pi / STEPS_PER_DAY)
    first = (steps - STEPS_PER_DAY // 2).clamp(0, len(steps) - STEPS_PER_DAY)

    def day_mean(series: Tensor) -> Tensor:
        sums = functional.pad(series.cumsum(-1), (1, 0))
        return (sums[..., first + STEPS_PER_DAY] - sums[..., first]) / STEPS_PER_DAY

    is_day = (solar_w_m2 > _DAYLIGHT_W_M2).float()
    noon = torch.atan2(day_mean(is_day * clock.sin()), day_mean(is_day * clock.cos()))
    hour_cosine, sunset_cosine = torch.cos(clock - noon), torch.cos(math.pi * day_mean(is_day))
    declination = torch.atan(-sunset_cosine / math.tan(_LATITUDE)).clamp(-0.41, 0.41)
    across, along = declination.cos() * hour_cosine, declination.sin()
    height_sine = (math.cos(_LATITUDE) * across + math.sin(_LATITUDE) * along).clamp(min=0.12)
    wall_cosine = (math.sin(_LATITUDE) * across - math.cos(_LATITUDE) * along).relu()

    clearness = solar_w_m2 / (_SPACE_W_M2 * height_sine)
    beam = solar_w_m2 * (2 * (clearness - 0.25)).clamp(0, 0.85)
    on_wall = (beam / height_sine).clamp(max=900) * wall_cosine
    return torch.stack([solar_w_m2 - beam, beam, on_wall], dim=-1)
