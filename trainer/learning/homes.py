"""The houses that an actor trains on, as tensors."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.guard import PumpLimits
from heatpilot.trainer.learning.traits import traits_of
from heatpilot.trainer.plants.house import HEAT, USUAL_LIFT_K, House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.plant import Plant


class PumpTensors(NamedTuple):
    """`PumpLimits`, with a column (B, 1) for each."""

    min_modulation: Tensor
    max_ramp_per_step: Tensor
    min_on_minutes: Tensor
    min_off_minutes: Tensor


class Homes(NamedTuple):
    """As in the plant, each first axis has an entry for each home, or one for all runs."""

    plant: Plant
    traits: Tensor
    pump_limits: Tensor  # the columns of `PumpTensors`, or none if no pump has a limit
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
            torch.stack([traits_of(house) for house in houses]),
            _pump_limits(houses),
            torch.stack([lasting / USUAL_LIFT_K, *later], dim=-1).float(),
            torch.cat([plant.a.matrix_power(age) @ pulse for age in (1, 6, 32)], dim=-1).float(),
            (USUAL_LIFT_K / lift_k).float(),
        )

    def select(self, rows: Tensor) -> "Homes":
        if len(self.traits) == 1:
            return self
        return Homes(self.plant.select(rows), *(field[rows] for field in self[1:]))

    def limits(self) -> PumpTensors | None:
        return PumpTensors(*self.pump_limits.T[..., None]) if self.pump_limits.shape[1] else None


def _pump_limits(houses: Sequence[House]) -> Tensor:
    pumps = [PumpLimits(), *(house.heat_pump for house in houses)]
    rows = torch.tensor([[getattr(pump, name) for name in PumpTensors._fields] for pump in pumps])
    return rows[1:, :0] if (rows == rows[0]).all() else rows[1:]
