"""The weather, prices and schedules that a policy trains on: the house's own, and others."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.tariff import LocalTimes
from heatpilot.trainer.data.generators.prices import generate_spot_prices
from heatpilot.trainer.data.generators.schedules import random_schedule
from heatpilot.trainer.data.generators.weather import generate_weather, random_climate
from heatpilot.trainer.data.season import Season, Split
from heatpilot.trainer.policy.export import tensors_of
from heatpilot.trainer.policy.v1.features import band_features, price_features, weather_features
from heatpilot.trainer.sim.conditions import Conditions, slots_ahead
from heatpilot.trainer.sim.faults import forecast_weather, published_price_slots, slots_to_midnight
from heatpilot.trainer.sim.generated_homes import random_tariff
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.wrappers import Tensors

_DAYS = 9
_STEPS = _DAYS * STEPS_PER_DAY
EPISODE_STEPS = _STEPS - HORIZON_SLOTS
# Ranks among the next 96 prices, closest where the duty of an oversized heater lies.
PRICE_RANKS = (np.linspace(0, 1, 9) ** 2 * (HORIZON_SLOTS - 1)).round().astype(int)
_ROWS_AT_ONCE = 4  # about what fits the processor's cache


def sample_scenarios(
    rng: np.random.Generator, rows: int, house: House, split: Split, own_share: float
) -> Conditions:
    """Nine days from a midnight in each row. About `own_share` are of the house and its files."""
    first_days = rng.integers(-95, 115, rows) % 365
    # A few are summer, when the best control is to stay off.
    first_days[rng.random(rows) < 0.02] = 180
    climates = [random_climate(rng) for _ in range(rows)]
    outdoor_c, solar_w_m2 = generate_weather(rng, climates, first_days, _DAYS)
    spot = generate_spot_prices(rng, rng.permutation(first_days), _DAYS)
    hours = np.arange(_STEPS + 1) * STEP_H + 24 * rng.integers(7, size=(rows, 1))
    price, band_c = np.empty_like(spot), np.empty((2, rows, _STEPS))

    for row in range(rows):
        own_weather, own_prices, own_tariff, own_schedule = rng.random(4) < own_share
        if own_weather and split.weather_source:
            outdoor_c[row], solar_w_m2[row], _ = _days_from(rng, split.train)
        elif rng.random() < 0.25:
            # The actor must go by the sun's forecast, and not by its usual hours and strength.
            shifted_w_m2 = np.roll(solar_w_m2[row], rng.integers(STEPS_PER_DAY))
            solar_w_m2[row] = shifted_w_m2 * rng.uniform(1, 2)
        if own_prices and split.price_source:
            spot[row] = _days_from(rng, split.train)[2]
        elif not own_prices:
            spot[row] = _other_market(rng, spot[row])
        times = LocalTimes(np.full(_STEPS, first_days[row] * 12 // 365 + 1), hours[row, :-1])
        price[row] = (house.tariff if own_tariff else random_tariff(rng)).all_in(spot[row], times)
        schedule = house.schedule if own_schedule else random_schedule(rng)
        band_c[:, row] = schedule.band_at(hours[row, 1:])
    return Conditions(
        outdoor_c=outdoor_c,
        solar_w_m2=solar_w_m2,
        price=price,
        lower_c=band_c[0],
        upper_c=band_c[1],
        hour_of_week=hours[:, :-1],
    )


def _days_from(rng: np.random.Generator, seasons: Sequence[Season]) -> list[Floats]:
    """Days in a row from a random one. A season that ends too soon starts over."""
    lengths = np.array([len(season) for season in seasons])
    season = seasons[rng.choice(len(seasons), p=lengths / lengths.sum())]
    steps = rng.integers(len(season) // STEPS_PER_DAY) * STEPS_PER_DAY + np.arange(_STEPS)
    series = season.outdoor_c, season.solar_w_m2, season.spot_per_kwh
    return [values.take(steps, mode="wrap") for values in series]


def _other_market(rng: np.random.Generator, spot: Floats) -> Floats:
    """Flat, by time of use, often negative, with its peaks at other hours, or as it is."""
    kind = rng.choice(5, p=[0.07, 0.13, 0.08, 0.3, 0.42])
    if kind == 0:
        return np.full_like(spot, 0.1)
    if kind == 1:
        changes = np.isin(np.arange(24), rng.choice(24, rng.integers(2, 6), replace=False))
        hourly = rng.uniform(0.03, 0.25, 6)[changes.cumsum() % changes.sum()]
        return np.resize(hourly.repeat(STEPS_PER_HOUR), len(spot))
    if kind == 2:
        return np.asarray(spot - np.quantile(spot, rng.uniform(0.05, 0.35)))
    return np.roll(spot, STEPS_PER_HOUR * rng.integers(24)) if kind == 3 else spot


class ScenarioBank(NamedTuple):
    """Scenarios with their forecast features worked out, in groups whose rows can be mixed.

    Each group has the true series (rows, steps, ...), and the `features` that the policy sees.
    """

    groups: dict[str, Tensors]
    perfect_rows: int  # the first rows, whose forecasts are complete and right

    @classmethod
    def of(cls, conditions: Conditions, rng: np.random.Generator | None) -> Self:
        """With `rng`, a third of the rows have a gateway's forecasts."""
        conditions, rows = (
            Conditions(conditions.map(lambda s: s.astype(np.float32))),
            conditions.batch,
        )
        perfect_rows = rows * 2 // 3 if rng else rows
        parts = [
            (conditions.rows(slice(first, min(first + _ROWS_AT_ONCE, end))), faults)
            for start, end, faults in ((0, perfect_rows, None), (perfect_rows, rows, rng))
            for first in range(start, end, _ROWS_AT_ONCE)
        ]
        groups = {}
        for name, group in ("price", _prices), ("weather", _weather), ("band", _band):
            each = [group(*part) for part in parts]
            groups[name] = Signals({n: torch.cat([one[n] for one in each]) for n in each[0]})
        return cls(groups, perfect_rows)

    def play(self, rows: Tensor, steps: Tensor) -> Tensors:
        """The series at `steps` (T, B) of each group's `rows` (B, groups), and the `forecast`."""
        series, features = Signals[Tensor](), []
        for group, own_rows in zip(self.groups.values(), rows.T, strict=True):
            places = (own_rows * group.features.shape[1] + steps).flatten()
            for name, stored in group.items():
                series[name] = torch.unflatten(
                    stored.flatten(0, 1).index_select(0, places), 0, steps.shape
                )
            features.append(series.pop("features"))
        return series.replace(forecast=torch.cat(features, dim=-1))


def _prices(conditions: Conditions, faults: np.random.Generator | None) -> Tensors:
    """The price is over its row's mean size."""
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
    truths = {"price": price[..., 0], "ranked_prices": np.sort(price)[..., PRICE_RANKS]}
    return tensors_of(truths).replace(features=features)


def _weather(conditions: Conditions, faults: np.random.Generator | None) -> Tensors:
    outdoor_c, solar_w_m2 = slots_ahead(conditions.outdoor_c), slots_ahead(conditions.solar_w_m2)
    truths = {
        "outdoor_c": outdoor_c[..., 0],
        "solar_w_m2": solar_w_m2[..., 0],
        "day_mean_c": outdoor_c.mean(-1),
    }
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
    return tensors_of(truths).replace(features=features)


def _band(conditions: Conditions, faults: np.random.Generator | None) -> Tensors:
    lower_c, upper_c = _tensors(slots_ahead(conditions.lower_c), slots_ahead(conditions.upper_c))
    band_c = torch.stack([lower_c[..., 0], upper_c[..., 0]], dim=-1)
    return Signals(band_c=band_c, features=band_features(lower_c, upper_c))


def _now(series: Floats) -> Floats:
    return slots_ahead(series)[..., :1]


def _tensors(*arrays: Floats) -> list[Tensor]:
    return [torch.from_numpy(np.array(array, dtype=np.float32)) for array in arrays]
