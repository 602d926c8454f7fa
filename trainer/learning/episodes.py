"""A batch of episodes: where each stands, and how a new one is drawn."""

from functools import partial
from typing import NamedTuple, Self

import torch
from torch import Tensor

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.learning.devices import constant_on
from heatpilot.trainer.learning.home_axis import for_each_run
from heatpilot.trainer.learning.homes import Homes
from heatpilot.trainer.learning.memory import Memory
from heatpilot.trainer.learning.tapes import Tapes
from heatpilot.trainer.plants.house import USUAL_LIFT_K
from heatpilot.trainer.plants.simulation import START_INDOOR_C

_RESOLUTIONS_K = torch.tensor([0.0, 0.0, 0.0625, 0.1, 0.1, 0.1, 0.1, 0.2, 0.5])
_TOLD_SHARE = 0.4
_COLD_HOUSE_SHARE = 0.05
_NO_MISHAPS = torch.tensor([1.0, 0, 0])
_MISHAP_SPANS, _MISHAP_OFFSETS = torch.tensor([[0.3, 0.2, 0.02], [0.15, 0, 0]])
# Only the sensor tells the actor that it is in a real home. Large mishaps behind an exact one
# would make it keep a wide margin everywhere.
_MISHAPS_BEHIND_EXACT_SENSOR = torch.tensor([0.7, 0.3, 0])


class Roster(NamedTuple):
    """What each home along the home axis practises on."""

    first_house: Tensor  # (homes,), among the `Homes`
    houses: Tensor  # (homes,): how many from there on it might be
    price_odds: Tensor  # (homes, rows), for each row of the tape
    band_odds: Tensor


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
        row, day_mean_c = torch.arange(count, device=tapes.price.device), tapes.weather[:, 0, 2]
        home, start_c = row % len(homes.traits), torch.full_like(day_mean_c, START_INDOOR_C)
        state = homes.select(home).plant.steady_state(start_c, day_mean_c)
        return cls(
            home,
            row[:, None].expand(-1, 3),
            torch.zeros_like(row),
            state.new_zeros(count, 1),
            state.new_zeros(count, 3),
            constant_on(row.device, _NO_MISHAPS).expand(count, -1),
            *_at_rest(state),
            *memory,
        )

    @classmethod
    def random(
        cls,
        homes: Homes,
        tapes: Tapes,
        memory: Memory,
        latest_start: int,
        exact_share: float,
        roster: Roster | None = None,
    ) -> Self:
        count, all_rows, device = len(memory.means), len(tapes.price), memory.means.device
        uniform = partial(torch.rand, count, device=device)
        if roster:
            first, houses, price_odds, band_odds = (for_each_run(part, count) for part in roster)
            home = first + (uniform() * houses).long()
        else:
            home = torch.randint(len(homes.traits), (count,), device=device)
            price_odds = band_odds = torch.ones(count, all_rows, device=device)
        own = homes.select(home)
        is_faulty = uniform(1) > exact_share
        allowed = is_faulty | (torch.arange(all_rows, device=device) < tapes.perfect_rows)
        # Weather that a house cannot be kept warm in teaches nothing.
        coldest_c = tapes.weather[:, :: STEPS_PER_DAY // 2, 2].amin(1)
        bearable = (20 - coldest_c) / USUAL_LIFT_K * own.usual_modulation[:, None] < 0.95
        weather_odds = bearable + 1e-3 * coldest_c.softmax(0)
        rows = _draw(torch.stack([allowed * price_odds, allowed * weather_odds, band_odds], dim=1))
        step = torch.randint(latest_start + 1, (count,), device=device)

        sensor, mishaps = _random_faults(count, device)
        lower_c = tapes.band[rows[:, 2], step, 0]
        indoor_c = lower_c + 3 * uniform() - 0.3
        indoor_c -= 4 * uniform() * (uniform() < _COLD_HOUSE_SHARE)
        state = own.plant.steady_state(indoor_c, tapes.weather[rows[:, 1], step, 2])
        return cls(
            home,
            rows,
            step,
            (uniform(1) < _TOLD_SHARE).float(),
            sensor * is_faulty,
            mishaps * is_faulty + constant_on(device, _NO_MISHAPS),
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


def _draw(odds: Tensor) -> Tensor:
    """An index along the last axis. Unlike torch.multinomial, it checks nothing on the host."""
    summed = odds.cumsum(-1)
    return (summed < torch.rand_like(summed[..., -1:]) * summed[..., -1:]).sum(-1)


def _random_faults(count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """A sensor, and how far the mishaps lie from none."""
    uniform, here = partial(torch.rand, count, device=device), partial(constant_on, device)
    kind = torch.randint(len(_RESOLUTIONS_K), (count, 1), device=device)
    resolution_k = here(_RESOLUTIONS_K)[kind]
    sensor = torch.cat([resolution_k, uniform(1) * 0.3 * resolution_k, uniform(1) ** 2], dim=1)
    mishaps = uniform(3) * here(_MISHAP_SPANS) - here(_MISHAP_OFFSETS)
    mishaps *= torch.where(resolution_k > 0, 1.0, here(_MISHAPS_BEHIND_EXACT_SENSOR))
    return sensor * (resolution_k > 0), mishaps


def _at_rest(state: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    steps_since_switch = torch.full((len(state),), STEPS_PER_DAY, device=state.device)
    return state, state[:, :1], state.new_zeros(len(state), 1), steps_since_switch
