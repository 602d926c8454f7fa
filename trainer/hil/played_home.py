"""What the harness needs of a home, whatever its plant."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import PumpLimits
from heatpilot.shared.levers import Lever
from heatpilot.shared.spec import Signals
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.plant import Plant
from heatpilot.trainer.sim.rollout import Simulation


class PumpInputs(NamedTuple):
    """What acts on the pump in one step."""

    setting: float | None  # of the scenario's output; None leaves plain modulation to the pump
    switches: Sequence[float] = ()  # fan and pump, if they are driven
    cap: float = 1.0  # on the pump itself; 0 while it is broken, or busy with hot water
    tank: float | None = None


# From those and the plant's readings to the plant's action.
Pump = Callable[[PumpInputs, Signals[Floats]], Signals[Floats]]


class PlayedHome(NamedTuple):
    """A plant, what it meets, and the pump between it and the agent."""

    name: str
    limits: PumpLimits
    start: datetime
    conditions: Conditions  # of one row
    plant: Plant[Floats]
    new_pump: Callable[[], Pump]
    actuators: int = 1
    can_rerun: bool = True  # without the agent; a server cannot
    unseen: Mapping[str, Floats] = {}  # further disturbances
    tank: Lever | None = None

    def simulation(self) -> Simulation[Floats]:
        disturbances = self.conditions.disturbances().replace(**self.unseen)
        return Simulation(self.plant, disturbances, self.conditions.forecasts())
