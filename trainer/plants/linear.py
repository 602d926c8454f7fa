"""Linear houses with their heat pumps, batched and differentiable."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H
from heatpilot.trainer.plants.house import CONSTANT, HEAT, OUTDOOR, SOLAR, Dynamics, House
from heatpilot.trainer.plants.plant import Drive, Surroundings

_CURVE_GRID_C = np.arange(-60.0, 60.5, 0.5)
# Below its minimum a pump cycles, so its fixed draw fades out. This is the least such minimum.
_LEAST_CYCLING_MODULATION = 0.05


class LinearPlant(NamedTuple):
    """A `Plant` for the compressor alone. Houses of lower order are padded.

    Each tensor's first axis has one entry for each of B runs, or one for all of them.
    """

    a: Tensor
    b: Tensor
    settled: Tensor  # the long-run state for one unit of each input
    capacity_kw: Tensor  # on _CURVE_GRID_C, as is the COP
    cop: Tensor
    part_load_loss: Tensor
    low_flow_saving: Tensor
    cycling_modulation: Tensor

    @classmethod
    def of(cls, houses: Sequence[House], dtype: torch.dtype = torch.float64) -> "LinearPlant":
        order = max(len(house.dynamics.a) for house in houses)
        matrices = [_room_first(house.dynamics, order) for house in houses]
        a, b = np.stack([a for a, _ in matrices]), np.stack([b for _, b in matrices])
        pumps = [house.heat_pump for house in houses]
        fields = (
            a,
            b,
            np.linalg.solve(np.eye(order) - a, b),
            [pump.capacity_kw_at(_CURVE_GRID_C) for pump in pumps],
            [pump.cop_at(_CURVE_GRID_C) for pump in pumps],
            [pump.part_load_loss for pump in pumps],
            [pump.low_flow_saving for pump in pumps],
            [max(pump.min_modulation, _LEAST_CYCLING_MODULATION) for pump in pumps],
        )
        return cls(*(torch.tensor(np.array(field), dtype=dtype) for field in fields))

    def select(self, rows: Tensor) -> "LinearPlant":
        return self if len(self.a) == 1 else LinearPlant(*(field[rows] for field in self))

    def at_full_load(self, outdoor_c: Tensor) -> tuple[Tensor, Tensor]:
        capacity_kw = _look_up(self.capacity_kw, outdoor_c)
        return capacity_kw, capacity_kw / _look_up(self.cop, outdoor_c) * STEP_H

    def drive(self, outdoor_c: Tensor, solar_w_m2: Tensor) -> Drive:
        """Both are (..., B)."""
        capacity_kw, full_kwh = self.at_full_load(outdoor_c)
        drift = torch.addcmul(self.b[..., CONSTANT], self.b[..., OUTDOOR], outdoor_c[..., None])
        drift = torch.addcmul(drift, self.b[..., SOLAR], solar_w_m2[..., None])
        return Drive(drift, self.b[..., HEAT] * capacity_kw[..., None], full_kwh)

    def meet(self, surroundings: Surroundings) -> Drive:
        drift, full_heat, full_kwh = self.drive(surroundings.outdoor_c, surroundings.solar_w_m2)
        drift = torch.addcmul(drift, full_heat, surroundings.unknown_gains[..., None])
        return Drive(drift, full_heat * surroundings.power[:, None], full_kwh)

    def step(self, state: Tensor, command: Tensor, drift: Tensor, full_heat: Tensor) -> Tensor:
        forced = torch.addcmul(drift, full_heat, command)
        if len(self.a) == 1:
            return torch.addmm(forced, state, self.a[0].T)
        return torch.baddbmm(forced[..., None], self.a, state[..., None]).squeeze(-1)

    def metered_kwh(self, states: Tensor, commands: Tensor, full_kwh: Tensor) -> Tensor:
        return self.electricity_kwh(commands[..., 0], full_kwh)

    def electricity_kwh(self, modulation: Tensor, full_kwh: Tensor) -> Tensor:
        """Both are (..., B)."""
        running = (modulation / self.cycling_modulation).clamp(max=1)
        compressor = modulation * (1 - self.low_flow_saving * (1 - modulation))
        return full_kwh * torch.lerp(compressor, running, self.part_load_loss)

    def steady_state(self, indoor_c: Tensor, outdoor_c: Tensor) -> Tensor:
        unheated = self.settled[..., OUTDOOR] * outdoor_c[..., None] + self.settled[..., CONSTANT]
        heat_kw = (indoor_c - unheated[..., 0]) / self.settled[:, 0, HEAT]
        return unheated + self.settled[..., HEAT] * heat_kw[..., None]


def _room_first(dynamics: Dynamics, order: int) -> tuple[Floats, Floats]:
    """The same house with the room as its first state, padded to `order` states."""
    c = np.array(dynamics.c)
    basis = np.vstack([c, np.delete(np.eye(len(c)), np.abs(c).argmax(), axis=0)])
    padding = (0, order - len(c))
    a = np.pad(basis @ dynamics.a @ np.linalg.inv(basis), (padding, padding))
    return a, np.pad(basis @ dynamics.b, (padding, (0, 0)))


def _look_up(curves: Tensor, outdoor_c: Tensor) -> Tensor:
    spacing_k = _CURVE_GRID_C[1] - _CURVE_GRID_C[0]
    position = ((outdoor_c - _CURVE_GRID_C[0]) / spacing_k).clamp(0, len(_CURVE_GRID_C) - 2)
    rows = torch.arange(len(curves), device=curves.device)
    below = position.long() + rows * len(_CURVE_GRID_C)
    return torch.lerp(curves.take(below), curves.take(below + 1), position.frac())
