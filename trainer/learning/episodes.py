"""A batch of episodes: where each stands, and how a new one is drawn."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from heatpilot.shared.guard import PumpState
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.learning.homes import Homes
from heatpilot.trainer.learning.memory import Memory
from heatpilot.trainer.learning.tapes import Tapes
from heatpilot.trainer.plants.house import USUAL_LIFT_K
from heatpilot.trainer.plants.simulation import START_INDOOR_C

_PERFECT_SHARE = 0.5
_RESOLUTIONS_K = torch.tensor([0.0, 0.0, 0.0625, 0.1, 0.1, 0.1, 0.1, 0.2, 0.5])
_TOLD_SHARE = 0.4
_COLD_HOUSE_SHARE = 0.05
_NO_MISHAPS = torch.tensor([1.0, 0, 0])


class Episodes(NamedTuple):
    """Each first axis is the batch."""

    home: Tensor
    rows: Tensor  # (B, 3), on the tapes of price, weather and band
    step: Tensor
    is_told: Tensor  # (B, 1): whether an actor for any house is given this one's traits
    sensor: Tensor  # (B, 3), the fields of `Sensor`
    mishaps: Tensor  # (B, 3): the pump's true power, unknown gains, the share of lost commands
    state: Tensor
    step_ago_c: Tensor
    applied: Tensor
    steps_since_switch: Tensor
    means: Tensor
    age_steps: Tensor
    evidence: Tensor
    owed: Tensor

    @classmethod
    def in_order(cls, homes: Homes, tapes: Tapes, memory: Memory) -> Self:
        """One for each row of the tapes, which starts as a `Simulation` does and is as exact."""
        count = len(tapes.price)
        row = torch.arange(count)
        state = homes.plant.steady_state(
            torch.full((count,), START_INDOOR_C), tapes.weather[:, 0, 2]
        )
        return cls(
            row % len(homes.traits),
            row[:, None].expand(-1, 3),
            torch.zeros_like(row),
            torch.zeros(count, 1),
            torch.zeros(count, 3),
            _NO_MISHAPS.expand(count, -1),
            *_at_rest(state),
            *memory,
        )

    @classmethod
    def random(cls, homes: Homes, tapes: Tapes, memory: Memory, latest_start: int) -> Self:
        count, all_rows = len(memory.means), len(tapes.price)
        home = torch.randint(len(homes.traits), (count,))
        own = homes.select(home)
        is_faulty = torch.rand(count, 1) > _PERFECT_SHARE
        rows = (torch.rand(count, 3) * torch.where(is_faulty, all_rows, tapes.perfect_rows)).long()
        rows[:, 2] = torch.randint(all_rows, (count,))
        # Weather that a house cannot be kept warm in teaches nothing.
        coldest_c = tapes.weather[:, :: STEPS_PER_DAY // 2, 2].amin(1)
        bearable = (20 - coldest_c) / USUAL_LIFT_K * own.usual_modulation[:, None] < 0.95
        allowed = is_faulty | (torch.arange(all_rows) < tapes.perfect_rows)
        rows[:, 1:2] = torch.multinomial(allowed * (bearable + 1e-3 * coldest_c.softmax(0)), 1)
        step = torch.randint(latest_start + 1, (count,))

        sensor, mishaps = _random_faults(count)
        lower_c = tapes.band[rows[:, 2], step, 0]
        indoor_c = lower_c + 3 * torch.rand(count) - 0.3
        indoor_c -= 4 * torch.rand(count) * (torch.rand(count) < _COLD_HOUSE_SHARE)
        state = own.plant.steady_state(indoor_c, tapes.weather[rows[:, 1], step, 2])
        return cls(
            home,
            rows,
            step,
            (torch.rand(count, 1) < _TOLD_SHARE).float(),
            sensor * is_faulty,
            mishaps * is_faulty + _NO_MISHAPS,
            *_at_rest(state),
            *memory,
        )

    @property
    def memory(self) -> Memory:
        return Memory(self.means, self.age_steps, self.evidence, self.owed)

    def replace_where(self, chosen: Tensor, **fields: Tensor) -> Self:
        return self._replace(
            **{
                name: torch.where(chosen.view(-1, *[1] * (new.dim() - 1)), new, getattr(self, name))
                for name, new in fields.items()
            }
        )


def _random_faults(count: int) -> tuple[Tensor, Tensor]:
    """A sensor, and how far the mishaps lie from none."""
    resolution_k = _RESOLUTIONS_K[torch.randint(len(_RESOLUTIONS_K), (count, 1))]
    noise_k = torch.rand(count, 1) * 0.3 * resolution_k
    sensor = torch.cat([resolution_k, noise_k, torch.rand(count, 1) ** 2], dim=1)
    mishaps = torch.rand(count, 3) * torch.tensor([0.3, 0.2, 0.02]) - torch.tensor([0.15, 0, 0])
    # Only the sensor tells the actor that it is in a real home. Large mishaps behind an exact one
    # would make it keep a wide margin everywhere.
    mishaps *= torch.where(resolution_k > 0, 1.0, torch.tensor([0.7, 0.3, 0]))
    return sensor * (resolution_k > 0), mishaps


def _at_rest(state: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    steps_since_switch = torch.from_numpy(PumpState.at_rest(len(state)).steps_since_switch)
    return state, state[:, :1], torch.zeros(len(state), 1), steps_since_switch
