"""What a real gateway gets wrong or does not know. Training and evaluation share it."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_HOUR
from heatpilot.trainer.data.generators.noise import red_noise

PRICES_PUBLISHED_H = 13
# Standard deviations, now and a day ahead.
_OUTDOOR_ERROR_K = np.linspace(0.3, 1.5, HORIZON_SLOTS, dtype=np.float32)
_SOLAR_ERROR_SHARE = np.linspace(0.15, 0.4, HORIZON_SLOTS, dtype=np.float32)
_ERROR_PERSISTENCE_STEPS = 40


class Sensor(NamedTuple):
    """Each is (B, 1). All zeros is an exact sensor."""

    resolution_k: Tensor
    noise_k: Tensor
    lateness_steps: Tensor  # up to 1

    def read(self, indoor_c: Tensor, step_ago_c: Tensor, standard_noise: Tensor) -> Tensor:
        late_c = torch.lerp(indoor_c, step_ago_c, self.lateness_steps)
        noisy_c = torch.addcmul(late_c, self.noise_k, standard_noise)
        rounded_c = (noisy_c / self.resolution_k).round() * self.resolution_k
        return torch.where(self.resolution_k > 0, rounded_c, noisy_c)


def slots_ahead(series: Floats) -> Floats:
    """A view of each step's 96 slots: (B, steps + 96) -> (B, steps + 1, 96)."""
    return sliding_window_view(series, HORIZON_SLOTS, axis=-1)


def slots_to_midnight(hour_of_week: Floats) -> Floats:
    return (24 - hour_of_week % 24) * STEPS_PER_HOUR


def published_price_slots(hour_of_week: Floats) -> Floats:
    """Prices reach to midnight, and past the last slot once the auction is out."""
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
