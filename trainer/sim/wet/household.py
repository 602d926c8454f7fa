"""What a household does to its home: taps, appliances, its own heat and draughts; and its PV.

Each function gives (homes, steps) from the local hour of the week, also (homes, steps).
"""

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.data.generators.noise import red_noise, smooth_noise
from heatpilot.trainer.data.generators.sun import sun_height

_LATITUDE_DEG = 50.0
_NOON_H = 12.3
_PV_PERFORMANCE = 0.85
_SHOWER_SHARE_OF_TAPS = 0.7


def _bump(hour: Floats, at_h: Floats | float, width_h: Floats | float) -> Floats:
    """With a mean of 1 over the day."""
    away_h = (hour - at_h + 12) % 24 - 12
    return np.asarray(np.exp(-0.5 * (away_h / width_h) ** 2) * 24 / (width_h * np.sqrt(2 * np.pi)))


def taps_kwh(rng: np.random.Generator, hour_of_week: Floats, kwh_per_day: Floats) -> Floats:
    """Showers and small draws at random, around each household's own morning and evening."""
    each = len(hour_of_week), 1
    hour = hour_of_week - 1.5 * (hour_of_week >= 120)  # weekends are later
    morning = rng.uniform(0.2, 0.6, each)
    showers = morning * _bump(hour, rng.uniform(6, 8.5, each), rng.uniform(0.5, 1.2, each))
    showers += (0.85 - morning) * _bump(hour, rng.uniform(18.5, 21.5, each), 1.4)
    by_day = _bump(hour, 14.5, 4.0)
    step_kwh, shower_kwh = kwh_per_day[:, None] / STEPS_PER_DAY, rng.uniform(0.8, 1.5, each)
    # Each person showers about once a day, so showers are counted off, not drawn one by one.
    due = np.cumsum(_SHOWER_SHARE_OF_TAPS * step_kwh * (showers + 0.15 * by_day) / shower_kwh, 1)
    due += 0.6 * smooth_noise(rng, (each[0], due.shape[1]), 60)
    counted = np.maximum.accumulate(np.floor(due + rng.random(each)), axis=1)
    taken = np.diff(counted, prepend=counted[:, :1]) * (showers + 0.15 * by_day > 0.02)
    small = rng.poisson((1 - _SHOWER_SHARE_OF_TAPS) * step_kwh * by_day / 0.2) * 0.2
    showers_kwh = taken * shower_kwh * rng.lognormal(-0.05, 0.32, taken.shape)
    return np.asarray(showers_kwh * (step_kwh > 0) + small)


def base_load_kw(rng: np.random.Generator, hour_of_week: Floats, kwh_per_year: Floats) -> Floats:
    """The household's electricity without the pump."""
    shape = 0.55 + 0.05 * _bump(hour_of_week, 7.5, 1.2) + 0.15 * _bump(hour_of_week, 13, 2.8)
    shape += 0.25 * _bump(hour_of_week, 19, 2.2)
    scatter = np.exp(0.5 * red_noise(rng, (len(shape), shape.shape[1]), 3) - 0.125)
    return np.asarray(kwh_per_year[:, None] / 8760 * shape * scatter)


def internal_gains_kw(rng: np.random.Generator, hour_of_week: Floats, mean_kw: Floats) -> Floats:
    shape = 0.75 + 0.07 * _bump(hour_of_week, 7.5, 1.3) + 0.18 * _bump(hour_of_week, 19.5, 2.3)
    scatter = np.exp(0.3 * red_noise(rng, (len(shape), shape.shape[1]), 8) - 0.045)
    return np.asarray(mean_kw[:, None] * shape * scatter)


def draught(rng: np.random.Generator, homes: int, steps: int) -> Floats:
    """The share by which wind and airing change the room's direct loss. No forecast has it."""
    wind = np.exp(0.5 * smooth_noise(rng, (homes, steps), 12 * STEPS_PER_HOUR) - 0.125) - 1
    return np.asarray(rng.uniform(0.05, 0.3, (homes, 1)) * wind)


def pv_kw_per_kw_peak(
    solar_w_m2: Floats, day_of_year: Floats, sun_hour: Floats, tilt_deg: Floats, west_deg: Floats
) -> Floats:
    """From horizontal irradiance, whose direct share follows from how clear the sky is.

    The days are those of the northern hemisphere, and the latitude central Europe's.
    """
    past_noon_h = sun_hour % 24 - _NOON_H
    height = np.maximum(sun_height(_LATITUDE_DEG, day_of_year, past_noon_h), 0.08)
    direct_share = np.clip(1.7 * (solar_w_m2 / (1360 * height) - 0.27), 0, 0.82)
    # A tilted roof lies as level ground does nearer the equator, and further west or east.
    tilt, west = tilt_deg[:, None], np.radians(west_deg[:, None])
    facing = sun_height(
        _LATITUDE_DEG - tilt * np.cos(west), day_of_year, past_noon_h - tilt * np.sin(west) / 12
    )
    sky_share = (1 + np.cos(np.radians(tilt))) / 2
    gain = direct_share * np.minimum(facing / height, 3.5) + (1 - direct_share) * sky_share
    return np.asarray(_PV_PERFORMANCE * gain * solar_w_m2 / 1000)
