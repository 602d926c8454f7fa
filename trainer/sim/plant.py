"""The two interfaces that every simulation joins: a plant, and a controller.

Everything that passes between them is `Signals`: NumPy arrays, or tensors where a gradient is
wanted. T counts steps and B the runs of a batch. A series over time is (T + 1, B, ...), since a
run is observed once more after its last step.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Array, Signals


class Plant(Protocol[Array]):
    """What is controlled. `now` is one instant of what `prepare` returned."""

    def prepare(self, disturbances: Signals[Array]) -> Signals[Any]:
        """All that can be worked out from the series of weather and the like, whatever is done."""

    def reset(self, disturbances: Signals[Array]) -> Signals[Any]:
        """The state at which a scored run starts. Each of its signals is (B, ...)."""

    def observe(self, state: Signals[Any], now: Signals[Any]) -> Signals[Array]:
        """What its sensors read, by the names of an actor's inputs."""

    def step(self, state: Signals[Any], action: Signals[Array], now: Signals[Any]) -> Signals[Any]:
        """The next state. `action` names its levers, and may hold more."""

    def measure(self, state: Signals[Any], now: Signals[Any]) -> Signals[Array]:
        """The true outcome of the step that met `now` and ended in `state`.

        That is `indoor_c`, `modulation`, `electricity_kwh` and whatever else is scored. Both
        arguments may have a time axis, so that a whole run is measured at once.
        """


class Controller(Protocol[Array]):
    """What decides. Its `carry` is whatever it must remember from one step to the next."""

    def reset(self, batch: int) -> Any:
        """The carry at a cold start."""

    def act(self, obs: Signals[Array], carry: Any) -> tuple[Signals[Array], Any]:
        """The action and the next carry. `obs` is the forecasts and the plant's readings."""


class Stateless(NamedTuple):
    """A function from observations to the modulation (B,) or (B, A), as a `Controller`."""

    function: Callable[[Signals[Floats]], Floats]

    def reset(self, batch: int) -> None:
        return None

    def act(self, obs: Signals[Floats], carry: None) -> tuple[Signals[Floats], None]:
        return Signals(modulation=np.reshape(self.function(obs), (len(obs.indoor_c), -1))), None
