"""What a real gateway gets wrong or does not know. Training and evaluation share it."""

from typing import NamedTuple

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_HOUR
from heatpilot.trainer.data.generators.noise import red_noise
from heatpilot.trainer.sim.conditions import Conditions, slots_ahead

PRICES_PUBLISHED_H = 13
READING_LATE_STEPS = 1 / 3
_READING_RESOLUTION_K, _READING_NOISE_K = 0.1, 0.02
_LOST_COMMAND_SHARE = 0.01
# Standard deviations, now and a day ahead.
_OUTDOOR_ERROR_K = np.linspace(0.3, 1.5, HORIZON_SLOTS, dtype=np.float32)
_SOLAR_ERROR_SHARE = np.linspace(0.15, 0.4, HORIZON_SLOTS, dtype=np.float32)
_ERROR_PERSISTENCE_STEPS = 40


class Gateway(NamedTuple):
    """What a run meets behind a gateway, in place of exact sensors and perfect forecasts."""

    conditions: Conditions  # with the series that `Faulty` takes
    forecasts: Signals[Floats]


def typical_gateway(conditions: Conditions) -> Gateway:
    """Readings to 0.1 K and five minutes late, published prices, no sun, and some lost commands."""
    rng, batch, exact = np.random.default_rng(0), conditions.batch, conditions.forecasts()
    outdoor_c, _ = forecast_weather(rng, conditions.outdoor_c, conditions.solar_w_m2)
    draws = [(rng.standard_normal(batch), rng.random(batch)) for _ in conditions.price.T]
    noise, luck = np.transpose(draws, (1, 2, 0))
    faulty = conditions.replace(
        sensor_late_steps=np.full_like(noise, READING_LATE_STEPS),
        sensor_error_k=_READING_NOISE_K * noise,
        sensor_resolution_k=np.full_like(noise, _READING_RESOLUTION_K),
        command_arrives=(luck >= _LOST_COMMAND_SHARE).astype(float),
    )
    price_slots = published_price_slots(exact.hour_of_week)[..., None]
    forecasts = exact.replace(
        outdoor_c=outdoor_c.swapaxes(0, 1),
        solar_w_m2=np.broadcast_to(0.0, exact.solar_w_m2.shape),
        price=exact.price * (np.arange(HORIZON_SLOTS) < price_slots),
        known_slots=price_slots * [1, 0, 0] + [0, HORIZON_SLOTS, 0],
    )
    return Gateway(faulty, forecasts)


def slots_to_midnight(hour_of_week: Floats) -> Floats:
    return (24 - hour_of_week % 24) * STEPS_PER_HOUR


def published_price_slots(hour_of_week: Floats) -> Floats:
    """How many prices are known: to midnight, and past the last slot once the auction is out."""
    is_out = hour_of_week % 24 >= PRICES_PUBLISHED_H
    return np.where(is_out, HORIZON_SLOTS, slots_to_midnight(hour_of_week))


def forecast_weather(
    rng: np.random.Generator, outdoor_c: Floats, solar_w_m2: Floats
) -> tuple[Floats, Floats]:
    """Like `slots_ahead` of each, with errors that persist and grow with the lead time."""
    outdoor_error, solar_error = (
        slots_ahead(red_noise(rng, outdoor_c.shape, _ERROR_PERSISTENCE_STEPS).astype(np.float32))
        for _ in range(2)
    )
    return (
        slots_ahead(outdoor_c) + _OUTDOOR_ERROR_K * outdoor_error,
        slots_ahead(solar_w_m2) * np.maximum(1 + _SOLAR_ERROR_SHARE * solar_error, 0),
    )
