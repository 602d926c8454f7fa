"""A controller on a typical gateway, in place of exact sensors and perfect forecasts."""

import numpy as np
import torch

from heatpilot.shared.actor_file import Observation
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.trainer.evaluation.closed_loop import Controller
from heatpilot.trainer.plants.gateway import Sensor, forecast_weather, published_price_slots
from heatpilot.trainer.plants.simulation import Conditions

READING_LATE_STEPS = 1 / 3
_SENSOR = Sensor(*torch.tensor([0.1, 0.02, READING_LATE_STEPS], dtype=torch.float64))
_LOST_COMMAND_SHARE = 0.01


def on_typical_gateway(controller: Controller, conditions: Conditions) -> Controller:
    """Readings to 0.1 K and five minutes late, published prices, no sun, and some lost commands."""
    rng = np.random.default_rng(0)
    outdoor_c, _ = forecast_weather(rng, conditions.outdoor_c, conditions.solar_w_m2)
    rooms_c: list[torch.Tensor] = []

    def control(true: Observation) -> Floats:
        step, batch = len(rooms_c), len(true.indoor_c)
        rooms_c.append(torch.tensor(true.indoor_c))
        noise = torch.from_numpy(rng.standard_normal(batch))
        price_slots = published_price_slots(true.hour_of_week)
        seen = true._replace(
            indoor_c=_SENSOR.read(rooms_c[step], rooms_c[max(step - 1, 0)], noise).numpy(),
            outdoor_c=outdoor_c[:, step],
            solar_w_m2=np.zeros_like(true.solar_w_m2),
            price=true.price * (np.arange(HORIZON_SLOTS) < price_slots[:, None]),
            known_slots=np.c_[price_slots, np.full(batch, HORIZON_SLOTS), np.zeros(batch)],
        )
        return controller(seen) * (rng.random(batch) >= _LOST_COMMAND_SHARE)

    return control
