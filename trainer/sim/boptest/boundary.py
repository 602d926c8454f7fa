"""The twin's year of weather and prices: read from a boundary file, or generated."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H, STEP_S, STEPS_PER_DAY
from heatpilot.shared.units import ZERO_C_K
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.generators.noise import smooth_noise
from heatpilot.trainer.data.generators.prices import generate_spot_prices
from heatpilot.trainer.data.generators.sun import sun_height, yearly_wave
from heatpilot.trainer.data.generators.weather import Climate, generate_weather
from heatpilot.trainer.data.tables.csv_file import SERIES_LIMITS, lines_of, read_table
from heatpilot.trainer.data.tables.table import Table
from heatpilot.trainer.sim.boptest.facts import PRICE_POINTS, YEAR_DAYS, TariffName

YEAR_STEPS = YEAR_DAYS * STEPS_PER_DAY
LATITUDE_DEG = 50.9

_BRUSSELS = Climate(10.3, 7.3, LATITUDE_DEG, 0.72, 2.8, 10.0)
# A year in which the PI scores about what it does in BOPTEST, in both periods.
_SEED = 246
_FEES_PER_KWH = 0.20
_MEAN_SPOT_PER_KWH = 0.04
# BOPTEST's name for each field of `TwinWeather`, the plausible range, and its unit.
WEATHER_POINTS = {
    "TDryBul": (223, 323, "K"),
    "TBlaSky": (173, 323, "K"),
    "winSpe": (0, 60, "m/s"),
    "HGloHor": (-1, 1500, "W/m2"),
    "HDirNor": (-1, 1500, "W/m2"),
    "HDifHor": (-1, 1500, "W/m2"),
    "solAlt": (-1.6, 1.6, "rad"),
}


class TwinWeather(NamedTuple):
    """The weather at the start of each step of the year. It moves linearly to the next."""

    outdoor_c: Floats
    sky_c: Floats
    wind_m_s: Floats
    global_w_m2: Floats
    direct_normal_w_m2: Floats
    diffuse_w_m2: Floats
    sun_altitude_rad: Floats


class Boundary(NamedTuple):
    """A year that repeats."""

    weather: TwinWeather
    price: Floats  # all-in, held over each step


def step_means(samples: Floats) -> Floats:
    return (samples + np.roll(samples, -1, axis=0)) / 2


def load_boundary(path: Path | str | None, tariff: TariffName) -> Boundary:
    return read_boundary(Path(path), tariff) if path else generated_boundary(tariff)


def read_boundary(path: Path, tariff: TariffName) -> Boundary:
    try:
        table = read_table(path, lines_of(path, SERIES_LIMITS), SERIES_LIMITS)
        columns = {name: _column(table, name) for name in (*WEATHER_POINTS, PRICE_POINTS[tariff])}
    except UserError as error:
        raise UserError(
            f"{error}. The twin takes no plain weather file, but a year of BOPTEST's forecast "
            "points: see docs/boptest.md"
        ) from None
    time_column = _column(table, "time")
    time_s = table.numbers(time_column)
    off_grid = time_s != STEP_S * np.arange(len(time_s))
    table.refuse(off_grid, time_column, f"but times must count seconds from 0, {STEP_S} a row")
    if len(time_s) < YEAR_STEPS:
        raise UserError(f"{path}: {len(time_s):,} rows, but a whole year needs {YEAR_STEPS:,}")

    def read(name: str, lowest: float, highest: float, unit: str) -> Floats:
        values = table.numbers(column := columns[name])
        outside = (values < lowest) | (values > highest)
        table.refuse(outside, column, f"outside {lowest} to {highest}; give it in {unit}")
        return values[:YEAR_STEPS] - (ZERO_C_K if unit == "K" else 0)

    weather = TwinWeather(*(read(name, *limits) for name, limits in WEATHER_POINTS.items()))
    return Boundary(weather, read(PRICE_POINTS[tariff], -10, 10, "EUR/kWh"))


def _column(table: Table, name: str) -> int:
    matches = [at for at, heading in enumerate(table.header) if heading.lower() == name.lower()]
    return table.only(matches, f"BOPTEST's forecast point {name}", name)


@cache
def generated_boundary(tariff: TariffName, seed: int = _SEED) -> Boundary:
    weather_rng, price_rng = np.random.default_rng(seed).spawn(2)
    return Boundary(_generated_weather(weather_rng), _generated_price(price_rng, tariff))


def _generated_weather(rng: np.random.Generator) -> TwinWeather:
    outdoor_c, global_w_m2 = (
        row[0] for row in generate_weather(rng, [_BRUSSELS], np.array([0]), YEAR_DAYS)
    )
    day = (np.arange(YEAR_STEPS) + 0.5) / STEPS_PER_DAY
    height = sun_height(LATITUDE_DEG, day, day % 1 * 24 - 12.3)
    clearness = global_w_m2 / (1367 * np.maximum(height, 0.05))
    direct_share = np.interp(clearness, (0.25, 0.45, 0.7), (0, 0.27, 0.72))
    gusts = smooth_noise(rng, (1, YEAR_STEPS), 24 / STEP_H)[0]
    return TwinWeather(
        outdoor_c,
        outdoor_c - 10.5 - 6 * direct_share,
        (4.3 + 1.2 * yearly_wave(day, 15)) * np.exp(0.5 * gusts - 0.125),
        global_w_m2,
        direct_share * clearness * 1367,
        (1 - direct_share) * global_w_m2,
        np.arcsin(height),
    )


def _generated_price(rng: np.random.Generator, tariff: TariffName) -> Floats:
    if tariff == "constant":
        return np.full(YEAR_STEPS, 0.2535)
    if tariff == "dynamic":
        hour = np.arange(YEAR_STEPS) % STEPS_PER_DAY * STEP_H
        return np.where((hour >= 7) & (hour < 22.25), 0.2666, 0.2383)
    # The generator starts on a Monday, and at today's price of fuel rather than that of 2019.
    spot = generate_spot_prices(rng, np.array([-1]), YEAR_DAYS + 1)[0, STEPS_PER_DAY:]
    return np.asarray(_FEES_PER_KWH + spot * _MEAN_SPOT_PER_KWH / spot.mean())
