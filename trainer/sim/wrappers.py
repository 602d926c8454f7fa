"""Plants around a torch plant: the pump's limits, a gateway's faults, and a face for NumPy."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import PumpLimits, PumpState, limit_pump
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.sim.plant import Plant

Tensors = Signals[Tensor]


def straight_through(stepped: Tensor, smooth: Tensor) -> Tensor:
    """The first's value with the second's gradient, as rounding and switching have none."""
    return stepped + (smooth - smooth.detach()) if smooth.requires_grad else stepped


class Wrapper:
    """Passes everything on to the plant inside."""

    def __init__(self, plant: Plant[Tensor]) -> None:
        self.plant = plant

    def prepare(self, disturbances: Tensors) -> Tensors:
        return self.plant.prepare(disturbances)

    def reset(self, disturbances: Tensors) -> Tensors:
        return self.plant.reset(disturbances)

    def step(self, state: Tensors, action: Tensors, now: Tensors) -> Tensors:
        return self.plant.step(state, action, now)

    def observe(self, state: Tensors, now: Tensors) -> Tensors:
        return self.plant.observe(state, now)

    def measure(self, state: Tensors, now: Tensors) -> Tensors:
        return self.plant.measure(state, now)


class PumpTensors(NamedTuple):
    """`PumpLimits`, with a column (B, 1) for each."""

    min_modulation: Tensor
    max_ramp_per_step: Tensor
    min_on_minutes: Tensor
    min_off_minutes: Tensor

    @classmethod
    def of(cls, pumps: Sequence[PumpLimits], dtype: torch.dtype = torch.float64) -> Self | None:
        """None if they limit nothing."""
        rows = [[getattr(pump, name) for name in cls._fields] for pump in (PumpLimits(), *pumps)]
        table = torch.tensor(rows, dtype=dtype)
        return None if (table == table[0]).all() else cls(*table[1:].T[..., None])


class Limited(Wrapper):
    """The pump holds its least modulation, ramp and dwell times, and obeys an action's `cap`."""

    def __init__(self, plant: Plant[Tensor], limits: PumpTensors | None) -> None:
        self.plant, self.limits = plant, limits

    def reset(self, disturbances: Tensors) -> Tensors:
        state = self.plant.reset(disturbances)
        rested = torch.full_like(state.applied, STEPS_PER_DAY, dtype=torch.long)
        return state.replace(limited=state.applied, steps_since_switch=rested)

    def step(self, state: Tensors, action: Tensors, now: Tensors) -> Tensors:
        pump: Any = PumpState(state["limited"], state["steps_since_switch"])  # type: ignore[arg-type]
        wanted, limits = action["modulation"], self.limits
        if limits:
            pump = limit_pump(limits, pump, wanted.detach(), action.get("cap", 1.0), torch)  # type: ignore[arg-type]
            action = action.replace(modulation=straight_through(pump.modulation, wanted))
        elif "cap" in action:
            action = action.replace(modulation=wanted.minimum(action.cap))
        reached = self.plant.step(state, action, now)
        return reached.replace(limited=pump.modulation, steps_since_switch=pump.steps_since_switch)


class Faulty(Wrapper):
    """The room's sensor is late, noisy and coarse, and some commands are lost.

    It takes the disturbances in `FAULTS`, each (T + 1, B).
    """

    FAULTS = ("sensor_late_steps", "sensor_error_k", "sensor_resolution_k", "command_arrives")

    def prepare(self, disturbances: Tensors) -> Tensors:
        faults = {name: disturbances[name] for name in self.FAULTS}
        faults["command_arrives"] = faults["command_arrives"][..., None]
        return self.plant.prepare(disturbances).replace(**faults)

    def reset(self, disturbances: Tensors) -> Tensors:
        state = self.plant.reset(disturbances)
        return state.replace(step_ago_c=state.x[:, 0])

    def observe(self, state: Tensors, now: Tensors) -> Tensors:
        exact, resolution_k = self.plant.observe(state, now), now["sensor_resolution_k"]
        true_c = exact["indoor_c"]
        late_c = torch.lerp(true_c.detach(), state["step_ago_c"], now["sensor_late_steps"])
        noisy_c = late_c + now["sensor_error_k"]
        rounded_c = (noisy_c / resolution_k).round() * resolution_k
        read_c = torch.where(resolution_k > 0, rounded_c, noisy_c)
        return exact.replace(indoor_c=straight_through(read_c, true_c))

    def step(self, state: Tensors, action: Tensors, now: Tensors) -> Tensors:
        arrived = action.replace(modulation=action["modulation"] * now["command_arrives"])
        return self.plant.step(state, arrived, now).replace(step_ago_c=state["x"].detach()[:, 0])


class OnNumpy:
    """A torch plant in float64, for controllers that take and give NumPy arrays."""

    def __init__(self, plant: Plant[Tensor]) -> None:
        self.plant = plant

    def prepare(self, disturbances: Signals[Floats]) -> Tensors:
        return self.plant.prepare(disturbances.map(_as_tensor))

    def reset(self, disturbances: Signals[Floats]) -> Tensors:
        return self.plant.reset(disturbances.map(_as_tensor))

    def observe(self, state: Tensors, now: Tensors) -> Signals[Floats]:
        return self.plant.observe(state, now).map(Tensor.numpy)

    def step(self, state: Tensors, action: Signals[Floats], now: Tensors) -> Tensors:
        return self.plant.step(state, action.map(_as_tensor), now)

    def measure(self, state: Tensors, now: Tensors) -> Signals[Floats]:
        return self.plant.measure(state, now).map(Tensor.numpy)


def _as_tensor(values: Floats) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=float))
