"""The policy's features of its 96 slots of prices, weather and comfort band.

These functions have no weights and do not depend on each other, so training works each out once
and mixes the results. They are traced into the actor file, and that includes filling unknown slots.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor

from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.trainer.sim.wrappers import Tensors

_SLOTS = torch.arange(HORIZON_SLOTS, dtype=torch.float32)


def _means_over(*spans: tuple[int, int]) -> Tensor:
    """(96, len(spans)): multiplied by it, slots become their mean over each span."""
    inside = torch.stack([(first <= _SLOTS) & (end > _SLOTS) for first, end in spans], dim=1)
    return inside / inside.sum(0)


# Bins are a quarter-hour wide at first, and widen.
_PRICE_BINS = _means_over(
    *pairwise((1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96))
)
_PRICE_HORIZONS = (4, 8, 12, 16, 24, 32, 48, 96)
_PRICE_UNTIL = _means_over(*((1, end) for end in _PRICE_HORIZONS))
_OUTDOOR_BINS = _means_over(*pairwise((1, 4, 12, 24, 40, 64, 96)))
_SOLAR_BINS = _means_over(*pairwise((0, 1, 3, 8, 16, 24, 36, 48, 72, 96)))
_LOWER_BINS = _means_over(*pairwise((1, 2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96)))
_UPPER_BINS = _means_over(*pairwise((1, 2, 4, 8, 16, 28, 48)))
_RAMPS_K_PER_STEP = (0.015, 0.04, 0.1, 0.3, 1.0)

PRICE_FEATURES = _PRICE_BINS.shape[1] + 2 * len(_PRICE_HORIZONS) + 6
WEATHER_FEATURES = _OUTDOOR_BINS.shape[1] + _SOLAR_BINS.shape[1] + 5
BAND_FEATURES = _LOWER_BINS.shape[1] + _UPPER_BINS.shape[1] + 2 * len(_RAMPS_K_PER_STEP) + 2
FORECAST_FEATURES = PRICE_FEATURES + WEATHER_FEATURES + BAND_FEATURES


def forecast_features(inputs: Tensors) -> Tensor:
    """(B, FORECAST_FEATURES), from the inputs of an actor file."""
    price_slots, outdoor_slots, solar_slots = (inputs.known_slots[:, k : k + 1] for k in range(3))
    hour = inputs.hour_of_week[:, None]
    features = [
        price_features(inputs.price, price_slots, hour),
        weather_features(inputs.outdoor_c, inputs.solar_w_m2, outdoor_slots, solar_slots, hour),
        band_features(inputs.lower_c, inputs.upper_c),
    ]
    return torch.cat(features, dim=1)


def price_features(price: Tensor, known_slots: Tensor, hour_of_week: Tensor) -> Tensor:
    """Features that ignore the price's unit, from shapes (..., 96), (..., 1) and (..., 1)."""
    is_known, count = known_slots > _SLOTS, known_slots.clamp(1, HORIZON_SLOTS)
    price = torch.where(is_known, price, 0.0)
    level = price.abs().sum(-1, keepdim=True) / count
    filled = torch.where(is_known, price, price.sum(-1, keepdim=True) / count)
    # With no price at all, the tariff counts as flat.
    relative = torch.where(level > 0, filled / level.clamp(min=1e-30), 1.0)
    now = relative[..., :1]
    rise = relative - now
    cheapest = [rise[..., 1:end].amin(-1, keepdim=True) for end in _PRICE_HORIZONS]
    differences = torch.cat([rise @ _PRICE_BINS, *cheapest, now - 1], dim=-1)
    unknown_share = 1 - known_slots.clamp(0, HORIZON_SLOTS) / HORIZON_SLOTS
    return torch.cat(
        [
            _compress(10 * differences) / 1.5,
            1.5 * torch.tanh(25 * rise) @ _PRICE_UNTIL,  # the present price's rank
            now.clamp(-2, 4) - 1,
            torch.tanh(20 * now) - 1,
            3 * unknown_share,
            3 * unknown_share * _time_of_day(hour_of_week),
        ],
        dim=-1,
    )


def weather_features(
    outdoor_c: Tensor,
    solar_w_m2: Tensor,
    outdoor_slots: Tensor,
    solar_slots: Tensor,
    hour_of_week: Tensor,
) -> Tensor:
    """Features of the weather. Columns 0 and 1 are the outdoor temperature and the sun now.

    Unknown temperatures repeat the last known one. Unknown sun is none, and the hour stands in.
    """
    outdoor_slots = outdoor_slots.clamp(1, HORIZON_SLOTS).floor()
    last_known_c = torch.where(outdoor_slots - 1 == _SLOTS, outdoor_c, 0.0).sum(-1, keepdim=True)
    outdoor_c = torch.where(outdoor_slots > _SLOTS, outdoor_c, last_known_c)
    solar_w_m2 = torch.where(solar_slots > _SLOTS, solar_w_m2, 0.0)
    now_c = outdoor_c[..., :1]
    sun_unknown = 1 - solar_slots.clamp(0, HORIZON_SLOTS) / HORIZON_SLOTS
    return torch.cat(
        [
            (now_c - 5) / 7,
            solar_w_m2 @ (_SOLAR_BINS / 200),
            (outdoor_c @ _OUTDOOR_BINS - now_c) / 5,
            1 - outdoor_slots / HORIZON_SLOTS,
            sun_unknown,
            sun_unknown * _time_of_day(hour_of_week),
        ],
        dim=-1,
    )


def band_features(lower_c: Tensor, upper_c: Tensor) -> Tensor:
    """Features of the comfort band, whose limits are (..., 96)."""
    lower_now_c, upper_now_c = lower_c[..., :1], upper_c[..., :1]
    rise_k, fall_k = lower_c - lower_now_c, upper_now_c - upper_c
    # How far inside the band the room must be now, to meet each narrowing at a rate of change.
    ramps_k = [
        (narrowing_k - rate * _SLOTS).amax(-1, keepdim=True)
        for narrowing_k in (rise_k, fall_k)
        for rate in _RAMPS_K_PER_STEP
    ]
    kelvins = [
        lower_now_c - 19.5,
        upper_now_c - lower_now_c - 4,
        rise_k @ _LOWER_BINS,
        fall_k @ _UPPER_BINS,
        *ramps_k,
    ]
    return torch.cat(kelvins, dim=-1) / 2


def _compress(values: Tensor) -> Tensor:
    return values.sign() * torch.log(1 + values.abs())


def _time_of_day(hour_of_week: Tensor) -> Tensor:
    angle = hour_of_week * (2 * math.pi / 24)
    return torch.cat([angle.sin(), angle.cos()], dim=-1)
