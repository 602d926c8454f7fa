"""Linear houses as tensors, and a window of episodes in them with its reward.

Money is counted in steps of a house's usual demand at the usual price.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from heatpilot.shared.spec import Signals
from heatpilot.trainer.algorithms.devices import constant_on
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.policy.v1.context import CONTEXT_SIZE, context_of
from heatpilot.trainer.sim.house import HEAT, USUAL_LIFT_K, House
from heatpilot.trainer.sim.linear import LinearPlant
from heatpilot.trainer.sim.plant import Plant
from heatpilot.trainer.sim.wrappers import Faulty, Limited, PumpTensors, Tensors
from heatpilot.trainer.tasks.scenarios import PRICE_RANKS

_READOUT_SCALES = torch.tensor([1 / 30, 1, 1, 1])
PRIVILEGED_SIZE = len(_READOUT_SCALES) + CONTEXT_SIZE + 2
_REFERENCE_C = 20.0
_COMFORT_RISES_UNTIL = 0.8  # of the training's progress
# With faulty inputs small misses cannot be foreseen. At the full price, the margin kept against
# them would cost more than they do.
_FAULTY_COMFORT_SHARE = 0.4


class HomePlant(Plant[Tensor], Protocol):
    """A plant whose state `x` is that of a linear house, with a row for each of many homes."""

    def select(self, rows: Tensor) -> Self: ...

    def at_full_load(self, outdoor_c: Tensor) -> tuple[Tensor, Tensor]: ...

    def steady_state(self, indoor_c: Tensor, outdoor_c: Tensor) -> Tensor: ...


class Homes(NamedTuple):
    """As in the plant, each first axis has an entry for each home, or one for all runs."""

    plant: HomePlant
    limits: PumpTensors | None
    context: Tensor
    # (states, 4): a state's stored heat in steps of usual demand, and what it leaves in the room.
    readouts: Tensor
    pulses: Tensor  # (states, 3): what a step of usual demand has become, soon and later
    usual_modulation: Tensor  # that meets the usual demand

    @classmethod
    def of(cls, houses: Sequence[House]) -> Self:
        plant = LinearPlant.of(houses)
        # A state's worth is all the warmth that it will still bring to the room.
        lasting = torch.linalg.inv(torch.eye(plant.a.shape[1]) - plant.a)[:, 0]
        later = [plant.a.matrix_power(steps)[:, 0] for steps in (1, 4, 24)]
        capacity_kw = np.array([house.heat_pump.freezing_capacity_kw for house in houses])
        lift_k = plant.settled[:, 0, HEAT] * torch.from_numpy(capacity_kw)
        pulse = (plant.b[..., HEAT] * USUAL_LIFT_K / plant.settled[:, :1, HEAT])[..., None]
        return cls(
            LinearPlant(*(field.float() for field in plant)),
            PumpTensors.of([house.heat_pump for house in houses], torch.float32),
            torch.stack([context_of(house) for house in houses]),
            torch.stack([lasting / USUAL_LIFT_K, *later], dim=-1).float(),
            torch.cat([plant.a.matrix_power(age) @ pulse for age in (1, 6, 32)], dim=-1).float(),
            (USUAL_LIFT_K / lift_k).float(),
        )

    def select(self, rows: Tensor) -> "Homes":
        if len(self.context) == 1:
            return self
        limits = self.limits and PumpTensors(*(column[rows] for column in self.limits))
        return Homes(self.plant.select(rows), limits, *(field[rows] for field in self[2:]))

    def real_plant(self) -> Plant[Tensor]:
        """With the pump's limits, and a gateway's faults."""
        return Limited(Faulty(self.plant), self.limits)


class HomesWindow:
    """A `Window`. Its reward is minus cost, discomfort and roughness.

    Heat bought now and the heat that it saves later almost cancel. So the potential is the heat
    that the house stores, at the marginal price of heat, which takes that part out.
    """

    def __init__(
        self, homes: Homes, series: Tensors, forecasts: Tensors, settings: TrainingSettings
    ) -> None:
        self.plant, self.disturbances, self.forecasts = homes.real_plant(), series, forecasts
        self.pulses = Signals(x=homes.pulses.movedim(-1, 0))
        self._homes, self._settings, day_mean_c = homes, settings, series.day_mean_c
        freezing_kw, freezing_kwh = homes.plant.at_full_load(
            torch.zeros_like(homes.usual_modulation)
        )
        self._usual_kwh = freezing_kwh * homes.usual_modulation
        self._demand = demand = ((_REFERENCE_C - day_mean_c) / USUAL_LIFT_K).clamp(min=0)
        today_kw, today_kwh = homes.plant.at_full_load(day_mean_c)
        heat_price = _marginal_price(series.ranked_prices, demand * homes.usual_modulation)
        # Heat is cheaper at a better COP, and worth nothing when none is needed.
        heat_price *= today_kwh / today_kw * freezing_kw / freezing_kwh * (4 * demand).clamp(max=1)
        self._heat_price = heat_price
        self._settled = homes.plant.steady_state(
            torch.full_like(day_mean_c, _REFERENCE_C), day_mean_c
        )

    def reward(self, outcomes: Tensors, progress: float) -> Tensor:
        settings, modulation = self._settings, outcomes.modulation
        cost = self.disturbances.price[:-1] * outcomes.electricity_kwh / self._usual_kwh
        changes = modulation.diff(dim=0, prepend=modulation[:1]) / self._homes.usual_modulation
        first, last = settings.first_comfort_price, settings.last_comfort_price
        comfort_price = first * (last / first) ** min(progress / _COMFORT_RISES_UNTIL, 1)
        discomfort = self._discomfort(outcomes.indoor_c, comfort_price)
        # This does not depend on the policy. It keeps the critics' values small.
        expected_cost = (self._heat_price * self._demand)[:-1]
        return expected_cost - cost - discomfort - settings.roughness_price * changes.abs()

    def potential(self, state: Tensors, at: slice) -> Tensor:
        stored = ((state.x - self._settled[at]) * self._homes.readouts[..., 0]).sum(-1)
        return self._heat_price[at] * stored

    def privileged_obs(self, state: Tensors, at: slice) -> Tensor:
        """Stored heat, what it leaves in the room, the context, and the prices of heat."""
        readouts = ((state.x - self._settled[at])[..., None] * self._homes.readouts).sum(-2)
        above_band_k = readouts[..., 1:] + _REFERENCE_C - self.disturbances.band_c[at, :, :1]
        heat_price, price = self._heat_price[at], self.disturbances.price[at]
        parts = [
            torch.cat([readouts[..., :1], above_band_k], dim=-1)
            * constant_on(price.device, _READOUT_SCALES),
            self._homes.context.expand(*price.shape, -1),
            torch.stack([heat_price, price - heat_price], dim=-1),
        ]
        return torch.cat(parts, dim=-1)

    def _discomfort(self, indoor_c: Tensor, price_per_k: float) -> Tensor:
        """Linear from just inside the band, where a square is too soft, and steeper further out."""
        series = self.disturbances
        lower_c, upper_c = series.band_c[:-1].unbind(-1)
        miss_k = torch.maximum(lower_c - indoor_c, indoor_c - upper_c)
        # No policy can hold the room closer than its sensor reads.
        width_k = (
            self._settings.comfort_softness / price_per_k + 0.15 * series.sensor_resolution_k[0]
        )
        near = width_k * functional.softplus(miss_k / width_k + 1)
        far = functional.smooth_l1_loss(
            miss_k.relu(), torch.zeros_like(miss_k), reduction="none", beta=0.5
        )
        share = torch.where(series.is_faulty[0], _FAULTY_COMFORT_SHARE, 1.0)
        return price_per_k * (share * near + 2 * far)


def _marginal_price(ranked: Tensor, duty: Tensor) -> Tensor:
    """What the dearest slot costs, if the pump runs flat out in the cheapest `duty` of a day."""
    position = duty.clamp(0, 0.999).sqrt()[..., None] * (len(PRICE_RANKS) - 1)
    below = position.long()
    cheaper, dearer = ranked.gather(-1, below), ranked.gather(-1, below + 1)
    return torch.lerp(cheaper, dearer, position.frac())[..., 0]
