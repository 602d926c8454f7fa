"""Linear houses with their heat pumps, batched and differentiable."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H
from heatpilot.trainer.sim.conditions import START_INDOOR_C
from heatpilot.trainer.sim.house import CONSTANT, HEAT, OUTDOOR, SOLAR, Dynamics, House
from heatpilot.trainer.sim.wrappers import Limited, OnNumpy, PumpTensors, Tensors

_CURVE_GRID_C = np.arange(-60.0, 60.5, 0.5)
# Below its minimum a pump cycles, so its fixed draw fades out. This is the least such minimum.
_LEAST_CYCLING_MODULATION = 0.05


class LinearPlant(NamedTuple):
    """A `Plant` whose one lever is the compressor's `modulation` (B, 1).

    Its state is `x` (B, n), with the room first and houses of lower order padded, and what was last
    `applied`. Each field's first axis has one entry for each of B runs, or one for all of them.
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
        """The heat in kW, and the electricity of a step in kWh. All are (..., B)."""
        capacity_kw = _look_up(self.capacity_kw, outdoor_c)
        return capacity_kw, capacity_kw / _look_up(self.cop, outdoor_c) * STEP_H

    def drift(self, outdoor_c: Tensor, solar_w_m2: Tensor) -> Tensor:
        """(..., B, n): what a step adds to `x` with the pump off."""
        drift = torch.addcmul(self.b[..., CONSTANT], self.b[..., OUTDOOR], outdoor_c[..., None])
        return torch.addcmul(drift, self.b[..., SOLAR], solar_w_m2[..., None])

    def advance(self, x: Tensor, forced: Tensor) -> Tensor:
        """A x + `forced`."""
        if len(self.a) == 1:
            return torch.addmm(forced, x, self.a[0].T)
        return torch.baddbmm(forced[..., None], self.a, x[..., None]).squeeze(-1)

    def prepare(self, disturbances: Tensors) -> Tensors:
        """Training adds `unknown_gains`, in shares of full heat, and a `heat_factor` on it."""
        capacity_kw, full_kwh = self.at_full_load(disturbances.outdoor_c)
        drift = self.drift(disturbances.outdoor_c, disturbances.solar_w_m2)
        full_heat = self.b[..., HEAT] * capacity_kw[..., None]
        if "heat_factor" in disturbances:
            drift = torch.addcmul(drift, full_heat, disturbances.unknown_gains[..., None])
            full_heat = full_heat * disturbances.heat_factor[..., None]
        return Signals(drift=drift, full_heat=full_heat, full_kwh=full_kwh)

    def reset(self, disturbances: Tensors) -> Tensors:
        """Steady for the first day's mean, at a room of `start_c` or else 20.5 degC."""
        outdoor_c = disturbances.day_mean_c[0]
        start_c = disturbances.get("start_c", torch.full_like(outdoor_c, START_INDOOR_C))
        x = self.steady_state(start_c, outdoor_c)
        return Signals(x=x, applied=x.new_zeros(len(x), 1))

    def observe(self, state: Tensors, now: Tensors) -> Tensors:
        """`x` is for an oracle such as MPC. No actor reads it."""
        return state.replace(indoor_c=state["x"][:, 0])

    def step(self, state: Tensors, action: Tensors, now: Tensors) -> Tensors:
        applied = action["modulation"]
        forced = torch.addcmul(now["drift"], now["full_heat"], applied)
        return Signals(x=self.advance(state["x"], forced), applied=applied)

    def measure(self, state: Tensors, now: Tensors) -> Tensors:
        modulation = state.applied[..., 0]
        kwh = self.electricity_kwh(modulation, now.full_kwh)
        return Signals(indoor_c=state.x[..., 0], modulation=modulation, electricity_kwh=kwh)

    def electricity_kwh(self, modulation: Tensor, full_kwh: Tensor) -> Tensor:
        """A step's electricity at this modulation. Both are (..., B)."""
        running = (modulation / self.cycling_modulation).clamp(max=1)
        compressor = modulation * (1 - self.low_flow_saving * (1 - modulation))
        return full_kwh * torch.lerp(compressor, running, self.part_load_loss)

    def steady_state(self, indoor_c: Tensor, outdoor_c: Tensor) -> Tensor:
        """The `x` in which constant heat, without sun, holds the room there. Both are (..., B)."""
        unheated = self.settled[..., OUTDOOR] * outdoor_c[..., None] + self.settled[..., CONSTANT]
        heat_kw = (indoor_c - unheated[..., 0]) / self.settled[:, 0, HEAT]
        return unheated + self.settled[..., HEAT] * heat_kw[..., None]


def house_plant(house: House, *, limited: bool = False) -> OnNumpy:
    """The house for a NumPy controller. One that is behind the guard needs no further limits."""
    plant = LinearPlant.of([house])
    return OnNumpy(Limited(plant, PumpTensors.of([house.heat_pump])) if limited else plant)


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
