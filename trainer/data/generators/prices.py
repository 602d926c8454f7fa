"""Seeded day-ahead prices.

Each hour's demand, less what wind and sun supply, is priced on a merit order: about zero while
renewables cover it, a steep climb to the price of fuel, a gentle slope, and spikes at scarcity.
"""

import numpy as np
from scipy.special import expit

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import STEPS_PER_HOUR
from heatpilot.trainer.data.generators.noise import red_noise, smooth_noise
from heatpilot.trainer.data.generators.sun import sun_height, yearly_wave

QUARTER_HOURLY_SHARE = 0.35

_HOURS = np.arange(24) + 0.5
# Demand left for fuel-burning plants (1 is a usual hour), and the price as a multiple of fuel's.
_MERIT_ORDER = np.array(
    [
        (-1.0, -1.0),
        (-0.15, -0.1),
        (0.1, -0.01),
        (0.27, 0.04),
        (0.55, 0.64),
        (1.0, 0.98),
        (1.3, 1.3),
        (1.55, 1.8),
        (1.75, 3.0),
        (2.2, 8.0),
    ]
).T


def generate_spot_prices(rng: np.random.Generator, first_day_of_year: Ints, days: int) -> Floats:
    """Prices per kWh, (count, days * 96), from Monday 00:00 local. Each row is its own market."""
    dates = np.reshape(first_day_of_year, (-1, 1)) + np.arange(float(days))
    count, hours = len(dates), (len(dates), days * 24)

    residual = _demand(rng, dates) - _wind(rng, dates) - _solar(rng, dates)
    residual += _each(rng, count, 0.02, 0.06) * red_noise(rng, hours, 2)
    fuel_per_kwh = 0.105 * np.exp(0.25 * rng.standard_normal((count, 1)))
    fuel_per_kwh = fuel_per_kwh * np.exp(0.08 * red_noise(rng, hours, 500))
    # Storage and neighbours damp a market's swings, and their lack sharpens them.
    residual = 0.9 + _each(rng, count, 0.7, 1.25) * (residual - 0.9)
    hourly = fuel_per_kwh * np.interp(residual, *_MERIT_ORDER)

    is_quarter_hourly = rng.random((count, 1, 1)) < QUARTER_HOURLY_SHARE
    steps = hourly[..., None] + is_quarter_hourly * _within_hours(rng, hourly)
    return np.asarray(steps.reshape(count, -1).round(5))


def _each(rng: np.random.Generator, count: int, lowest: float, highest: float) -> Floats:
    """One draw for each market."""
    return rng.uniform(lowest, highest, (count, 1))


def _demand(rng: np.random.Generator, dates: Floats) -> Floats:
    count, days = dates.shape
    winter = yearly_wave(dates, 10)[..., None]
    workday = np.resize([1, 1, 1, 1, 0.95, 0.3, 0.1], days)[:, None]
    shift_h = rng.normal(0, 0.4, (count, 1, 1))

    def peak(size: Floats | float, at_h: Floats | float, width_h: float) -> Floats:
        sizes = _each(rng, count, 0.6, 1.4) * rng.lognormal(0, 0.2, (count, days))
        away_h = (_HOURS - shift_h - at_h + 12) % 24 - 12
        return np.asarray(size * sizes[..., None] * np.exp(-0.5 * (away_h / width_h) ** 2))

    awake = expit((_HOURS - shift_h - 6.5) / 0.7) * expit((22 + shift_h - _HOURS) / 1.2)
    demand = (
        1.27
        + 0.13 * winter
        + awake * (0.05 + 0.2 * workday) * _each(rng, count, 0.6, 1.4)[..., None]
        + peak(0.16 - 0.03 * winter, 7.8 + 0.6 * winter, 1.3) * workday
        + peak(0.2 - 0.06 * winter, 19.3 - 1.6 * winter, 1.5)
        - peak(0.12, 3.5, 2.2)
    )
    # A weekend's lull sets in over the night before it.
    weekend = np.interp(
        np.arange(days * 24) % 168, [0, 6, 116, 128, 160, 168], [1, 0, 0, 1, 1.3, 1]
    )
    return np.asarray(demand.reshape(count, -1) - 0.09 * weekend)


def _wind(rng: np.random.Generator, dates: Floats) -> Floats:
    hours = (len(dates), dates.shape[1] * 24)
    speed = 0.9 * smooth_noise(rng, hours, 26) + 0.45 * smooth_noise(rng, hours, 150)
    winter = yearly_wave(dates, 5).repeat(24, axis=1)
    return np.asarray(_each(rng, len(dates), 0.85, 1.5) * expit(1.25 * speed - 0.9 + 0.45 * winter))


def _solar(rng: np.random.Generator, dates: Floats) -> Floats:
    summer_time_h = 0.5 + 0.5 * np.tanh(5 * (yearly_wave(dates, 193) + 0.25))
    height = sun_height(51.0, dates[..., None], _HOURS - 12.3 - summer_time_h[..., None])
    clear = 0.3 + 0.7 * expit(1.3 * red_noise(rng, (len(dates), dates.shape[1]), 2) + 0.4)
    size = _each(rng, len(dates), 1.0, 2.5) * clear
    return np.asarray(size[..., None] * height**1.7).reshape(len(dates), -1)


def _within_hours(rng: np.random.Generator, hourly: Floats) -> Floats:
    """Each quarter's distance from its hour's mean, (count, hours, 4).

    Plants switch on the hour while demand ramps smoothly, so within an hour the price overshoots
    the ramp and then jumps back: a saw-tooth.
    """
    count, hours = hourly.shape
    slope = np.gradient(hourly, axis=1)
    scatter = 0.15 * np.abs(slope) + 0.015 * np.abs(hourly)
    tooth = slope * _each(rng, count, 1.0, 2.6) * rng.lognormal(0, 0.35, (count, hours))
    quarters = tooth[..., None] * (np.arange(STEPS_PER_HOUR) - 1.5) / STEPS_PER_HOUR
    quarters += scatter[..., None] * rng.standard_normal(quarters.shape)
    return np.asarray(quarters - quarters.mean(-1, keepdims=True))
