"""Prices, weather and comfort bands with their features worked out, ready to be mixed.

Each tape is (rows, steps, columns): the truth that drives the house, then what the actor sees.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.trainer.learning.forecast_features import (
    band_features,
    price_features,
    weather_features,
)
from heatpilot.trainer.plants.gateway import (
    forecast_weather,
    published_price_slots,
    slots_ahead,
    slots_to_midnight,
)
from heatpilot.trainer.plants.simulation import Conditions, take_rows

# Ranks among the next 96 prices, closest where the duty of an oversized heater lies.
PRICE_RANKS = (np.linspace(0, 1, 9) ** 2 * (HORIZON_SLOTS - 1)).round().astype(int)
PRICE_TRUTHS, WEATHER_TRUTHS, BAND_TRUTHS = 1 + len(PRICE_RANKS), 3, 2
_ROWS_AT_ONCE = 4  # about what fits the processor's cache


class Tapes(NamedTuple):
    price: Tensor  # truths: the price over its row's mean size, and the coming prices by rank
    weather: Tensor  # truths: outdoor_c, solar_w_m2, and the coming day's mean outdoor_c
    band: Tensor  # truths: lower_c and upper_c
    perfect_rows: int  # the first rows, whose forecasts are complete and right

    @classmethod
    def of(cls, conditions: Conditions, perfect_rows: int, rng: np.random.Generator) -> Self:
        conditions = Conditions(*(series.astype(np.float32) for series in conditions))
        rows = len(conditions.price)
        parts = [
            (take_rows(conditions, slice(first, min(first + _ROWS_AT_ONCE, end))), faults)
            for start, end, faults in ((0, perfect_rows, None), (perfect_rows, rows, rng))
            for first in range(start, end, _ROWS_AT_ONCE)
        ]
        price, weather, band = (
            torch.cat([record(*part) for part in parts]) for record in _RECORDERS
        )
        return cls(price, weather, band, perfect_rows)


def _price_tape(conditions: Conditions, faults: np.random.Generator | None) -> Tensor:
    level = np.abs(conditions.price).mean(axis=1, keepdims=True)
    price = slots_ahead(
        np.divide(conditions.price, level, np.ones_like(conditions.price), where=level > 0)
    )
    hour = _now(conditions.hour_of_week)
    known = np.full_like(hour, HORIZON_SLOTS)
    if faults:
        known = published_price_slots(hour)
        # Some feeds never bring tomorrow, and some bring nothing.
        fate = faults.random((len(hour), 1, 1))
        known = np.where(fate < 0.1, slots_to_midnight(hour), known)
        known = np.where(fate < 0.04, 0, known)
    features = price_features(*_tensors(price, known, hour))
    return torch.cat([*_tensors(price[..., :1], np.sort(price)[..., PRICE_RANKS]), features], -1)


def _weather_tape(conditions: Conditions, faults: np.random.Generator | None) -> Tensor:
    outdoor_c, solar_w_m2 = slots_ahead(conditions.outdoor_c), slots_ahead(conditions.solar_w_m2)
    truths = outdoor_c[..., :1], solar_w_m2[..., :1], outdoor_c.mean(-1, keepdims=True)
    hour = _now(conditions.hour_of_week)
    outdoor_slots = solar_slots = np.full_like(hour, HORIZON_SLOTS)
    if faults:
        outdoor_c, solar_w_m2 = forecast_weather(
            faults, conditions.outdoor_c, conditions.solar_w_m2
        )
        fate = faults.random((len(hour), 1, 1))
        # A short forecast shrinks until the next one comes.
        outdoor_slots = np.where(fate > 0.85, slots_to_midnight(hour), outdoor_slots)
        outdoor_slots = np.where(fate < 0.2, 1, outdoor_slots)
        solar_slots = outdoor_slots * (fate > 0.65)
    features = weather_features(*_tensors(outdoor_c, solar_w_m2, outdoor_slots, solar_slots, hour))
    return torch.cat([*_tensors(*truths), features], -1)


def _band_tape(conditions: Conditions, faults: np.random.Generator | None) -> Tensor:
    lower_c, upper_c = _tensors(slots_ahead(conditions.lower_c), slots_ahead(conditions.upper_c))
    return torch.cat([lower_c[..., :1], upper_c[..., :1], band_features(lower_c, upper_c)], -1)


_RECORDERS: tuple[Callable[[Conditions, np.random.Generator | None], Tensor], ...] = (
    _price_tape,
    _weather_tape,
    _band_tape,
)


def _now(series: Floats) -> Floats:
    return slots_ahead(series)[..., :1]


def _tensors(*arrays: Floats) -> list[Tensor]:
    return [torch.from_numpy(np.array(array, dtype=np.float32)) for array in arrays]
