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


class Homes(NamedTuple):
    """As in the plant, each first axis has an entry for each home, or one for all runs."""

    plant: Plant
    traits: Tensor
    pump_limits: Tensor  # in the order of PumpLimits' fields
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
            torch.tensor(
                [[getattr(h.heat_pump, name) for name in PumpLimits.model_fields] for h in houses],
                dtype=torch.float64,
            ),
            torch.stack([lasting / USUAL_LIFT_K, *later], dim=-1).float(),
            torch.cat([plant.a.matrix_power(age) @ pulse for age in (1, 6, 32)], dim=-1).float(),
            (USUAL_LIFT_K / lift_k).float(),
        )

    def select(self, rows: Tensor) -> "Homes":
        if len(self.traits) == 1:
            return self
        return Homes(self.plant.select(rows), *(field[rows] for field in self[1:]))

    def limits(self) -> PumpLimits | None:
        """With an array for each limit, or None if no pump has any."""
        columns = dict(zip(PumpLimits.model_fields, self.pump_limits.numpy().T, strict=True))
        if all((columns[name] == free).all() for name, free in PumpLimits()):
            return None
        return PumpLimits.model_construct(None, **columns)
