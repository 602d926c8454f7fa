"""Seeded weather: the seasons, passing fronts, cold spells, clouds and the daily swing."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, logit

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.data.generators.noise import red_noise, smooth_noise
from heatpilot.trainer.data.generators.sun import sun_height, yearly_wave

_COLDEST_DAY = 20
_NOON_H = 12.3
_OVERCAST_SHARE_OF_SUN = 0.23
_AIR_LAG_H = 2.0


@dataclass(frozen=True)
class Climate:
    """A place in the northern hemisphere. The defaults are central Europe."""

    mean_c: float = 10.3
    seasonal_swing_k: float = 9.0  # from the year's mean to midsummer
    latitude_deg: float = 50.0
    cloudiness: float = 0.6  # 0 is always clear, 1 always overcast
    variability_k: float = 3.3  # the standard deviation of fronts and cold spells
    daily_swing_k: float = 11.0  # from dawn to afternoon, on a clear day in spring


MILD_MARITIME = Climate(11.3, 6.8, 47.5, 0.52, 2.3, 11.0)
TEMPERATE = Climate()
COLD_CONTINENTAL = Climate(9.5, 14.0, 42.0, 0.4, 4.9, 10.0)


def random_climate(rng: np.random.Generator) -> Climate:
    """January's mean lies between about -12 and +9 degC."""
    inland = rng.uniform()
    seasonal_swing_k = 6 + 9 * inland + rng.uniform(-1, 1)
    january_c = 5.5 - 14 * inland**1.5 + rng.uniform(-3.5, 3.5)
    return Climate(
        mean_c=january_c + seasonal_swing_k,
        seasonal_swing_k=seasonal_swing_k,
        latitude_deg=rng.uniform(39, 61),
        cloudiness=rng.uniform(0.45, 0.75) - 0.15 * inland,
        variability_k=(2.4 + 2.4 * inland) * rng.uniform(0.85, 1.15),
        daily_swing_k=rng.uniform(7, 14),
    )


def generate_weather(
    rng: np.random.Generator, climates: Sequence[Climate], first_day_of_year: Ints, days: int
) -> tuple[Floats, Floats]:
    """Outdoor degC and horizontal W/m2, each (len(climates), days * 96), from local midnight."""
    mean_c, seasonal_swing_k, latitude_deg, cloudiness, variability_k, daily_swing_k = np.array(
        [astuple(climate) for climate in climates]
    ).T[..., None]
    # The day before the first is dropped at the end: it lets the air's lag settle.
    dates = np.reshape(first_day_of_year, (-1, 1)) + np.arange(-1.0, days)
    hours = (len(climates), (days + 1) * 24 + 1)
    day_of_year = dates[:, :1] + np.arange(hours[1]) / 24
    winter = yearly_wave(day_of_year, _COLDEST_DAY)

    fronts = 0.82 * smooth_noise(rng, hours, 25) + 0.55 * smooth_noise(rng, hours, 170)
    # Cold spells reach further from the mean than warm ones.
    fronts -= 0.07 * (fronts**2 - 1) * np.maximum(winter, 0)
    gusts_k = 0.22 * variability_k * red_noise(rng, hours, 5)
    air_c = mean_c - seasonal_swing_k * winter + variability_k * (1 + 0.2 * winter) * fronts

    # In winter the mild air is the cloudy air.
    clouds = smooth_noise(rng, hours, 22) + 0.35 * red_noise(rng, hours, 2) + 0.3 * winter * fronts
    clear = _to_steps(expit(-1.5 * logit(cloudiness) - 0.3 * winter - 1.8 * clouds))
    past_noon_h = (np.arange(STEPS_PER_DAY) + 0.5) * STEP_H - _NOON_H
    height = sun_height(latitude_deg[..., None], dates[..., None], past_noon_h)
    clear_sky_w_m2 = 1100 * height * np.exp(-0.057 / np.maximum(height, 1e-3))
    share = _OVERCAST_SHARE_OF_SUN + (1 - _OVERCAST_SHARE_OF_SUN) * clear
    solar_w_m2 = clear_sky_w_m2.reshape(len(climates), -1) * share

    warming = np.sqrt(height / 0.65) * height**0.2
    warming = (warming - warming.mean(-1, keepdims=True)).reshape(len(climates), -1)
    kept = np.exp(-STEP_H / _AIR_LAG_H)
    daily = lfilter([1 - kept], [1.0, -kept], warming * share)
    outdoor_c = _to_steps(air_c + gusts_k) + 1.2 * daily_swing_k * daily
    return outdoor_c[:, STEPS_PER_DAY:], solar_w_m2[:, STEPS_PER_DAY:]


def _to_steps(hourly: Floats) -> Floats:
    """Straight lines between the hours: (B, hours + 1) -> (B, hours * 4)."""
    shares = np.arange(STEPS_PER_HOUR) / STEPS_PER_HOUR
    steps: Floats = hourly[:, :-1, None] + np.diff(hourly)[..., None] * shares
    return steps.reshape(len(hourly), -1)
