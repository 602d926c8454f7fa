"""All that a batch of episodes will meet in its next steps, whatever the actor does."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from heatpilot.trainer.learning.episodes import Episodes
from heatpilot.trainer.learning.homes import Homes
from heatpilot.trainer.learning.tapes import BAND_TRUTHS, PRICE_TRUTHS, WEATHER_TRUTHS, Tapes
from heatpilot.trainer.plants.gateway import Sensor
from heatpilot.trainer.plants.plant import Drive, Surroundings

_UNKNOWN_GAINS_LAST_STEPS = 8


class Course(NamedTuple):
    """T steps of B episodes. Series are (T + 1, B, ...), as the last instant is needed too."""

    homes: Homes
    sensor: Sensor
    is_faulty: Tensor  # (B,)
    price_truths: Tensor
    day_mean_c: Tensor
    band_c: Tensor
    forecast: Tensor
    drive: Drive
    action_noise: Tensor
    sensor_noise: Tensor
    command_arrives: Tensor

    @classmethod
    def ahead(
        cls, homes: Homes, tapes: Tapes, episodes: Episodes, steps: int, explored_actuators: int
    ) -> Self:
        """With no actuator explored, the actions have no noise."""
        homes, shape = homes.select(episodes.home), (steps + 1, len(episodes.home))
        ahead = torch.arange(steps + 1, device=(device := episodes.step.device))
        instants = episodes.step + ahead[:, None]

        def play(tape: Tensor, rows: Tensor) -> Tensor:
            places = (rows * tape.shape[1] + instants).flatten()
            return tape.flatten(0, 1).index_select(0, places).view(*shape, -1)

        price, weather, band = map(play, tapes[:3], episodes.rows.T)
        seen = price[..., PRICE_TRUTHS:], weather[..., WEATHER_TRUTHS:], band[..., BAND_TRUTHS:]
        outdoor_c, solar_w_m2, day_mean_c = weather[..., :WEATHER_TRUTHS].unbind(-1)

        power, unknown_gains, lost_share = episodes.mishaps.T[..., None]
        noises = torch.randn(max(explored_actuators, 1) + 2, *shape, 1, device=device)
        action_noise, sensor_noise, gains = torch.cat([*noises[:-2]], dim=-1), *noises[-2:]
        held = ahead // _UNKNOWN_GAINS_LAST_STEPS * _UNKNOWN_GAINS_LAST_STEPS
        gains = gains[held] * unknown_gains * homes.usual_modulation[:, None]
        around = Surroundings(outdoor_c, solar_w_m2, band[..., 0], gains[..., 0], power[:, 0])
        return cls(
            homes,
            Sensor(*episodes.sensor.T[..., None]),
            unknown_gains[:, 0] > 0,
            price[..., :PRICE_TRUTHS],
            day_mean_c,
            band[..., :BAND_TRUTHS],
            torch.cat(seen, dim=-1),
            homes.plant.meet(around),
            action_noise * (explored_actuators > 0),
            sensor_noise,
            (torch.rand(*shape, 1, device=device) >= lost_share).float(),
        )
