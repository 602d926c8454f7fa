"""The weather, prices and schedules that an actor practises on: the house's own, and others."""

from collections.abc import Sequence

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.data.generators.prices import generate_spot_prices
from heatpilot.trainer.data.generators.schedules import random_schedule
from heatpilot.trainer.data.generators.weather import generate_weather, random_climate
from heatpilot.trainer.data.season import Season, Split
from heatpilot.trainer.learning.tapes import Tapes
from heatpilot.trainer.plants.generated_homes import random_tariff
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.simulation import Conditions

_DAYS = 9
_STEPS = _DAYS * STEPS_PER_DAY
EPISODE_STEPS = _STEPS - HORIZON_SLOTS


def practice_conditions(
    rng: np.random.Generator, rows: int, house: House, split: Split, own_share: float
) -> Conditions:
    """Rows start at midnight. About `own_share` of them have what the house and the files give."""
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
        price[row] = (house.tariff if own_tariff else random_tariff(rng)).all_in(spot[row])
        schedule = house.schedule if own_schedule else random_schedule(rng)
        band_c[:, row] = schedule.band_at(hours[row, 1:])
    return Conditions(outdoor_c, solar_w_m2, price, band_c[0], band_c[1], hours[:, :-1])


def practice_tapes(conditions: Conditions, rng: np.random.Generator) -> Tapes:
    """A third of the rows have a gateway's forecasts."""
    return Tapes.of(conditions, len(conditions.price) * 2 // 3, rng)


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
