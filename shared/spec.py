"""Named signals, and the `Spec` that says which of them an actor reads and drives."""

from collections.abc import Callable
from typing import Literal, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from heatpilot.shared.arrays import Floats
from heatpilot.shared.levers import Lever
from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.shared.validation import Frozen

Array = TypeVar("Array")
Other = TypeVar("Other")


class Signals(dict[str, Array]):
    """Arrays or tensors by name. `signals.price` is `signals["price"]`."""

    def __getattr__(self, name: str) -> Array:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def replace(self, **changes: Array) -> Self:
        """A copy, with these signals changed or added."""
        return type(self)(self, **changes)

    def map(self, function: Callable[[Array], Other]) -> "Signals[Other]":
        return Signals({name: function(values) for name, values in self.items()})


class Signal(Frozen):
    """One tensor of an actor file: float32, with a batch axis before `shape`."""

    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    unit: str = ""
    shape: tuple[int, ...] = Field((), max_length=2)
    optional: bool = False  # an input that may be NaN, where no sensor gives it
    typical: float = 0.0  # on a winter's day, for the trial decision as a file is loaded

    @model_validator(mode="after")
    def _require_small(self) -> Self:
        if not all(0 < size <= 1000 for size in self.shape):
            raise ValueError("each axis of a shape has 1 to 1,000 entries")
        return self


class Spec(Frozen):
    """What an actor reads and drives, apart from its `memory` and `next_memory`."""

    inputs: tuple[Signal, ...] = Field(max_length=200)
    outputs: tuple[Signal, ...] = Field(min_length=1, max_length=200)
    levers: dict[str, Lever]  # by the output that drives each
    # What it was trained on, and so is scored on. "boptest" covers the twin.
    plant: Literal["house", "boptest"] = "house"
    # The version of its network. Whatever changes the meaning of a weight needs a new one.
    network: str = "v1"

    @model_validator(mode="after")
    def _require_driven_levers(self) -> Self:
        if not self.levers.keys() <= {signal.name for signal in self.outputs}:
            raise ValueError("each lever needs an output of its name")
        return self

    def typical_inputs(self, batch: int = 1) -> Signals[Floats]:
        return Signals({s.name: np.full((batch, *s.shape), s.typical) for s in self.inputs})


def format_1_spec(actuators: int = 1) -> Spec:
    """The fixed tensors of actor format 1. Three actuators are compressor, fan and pump.

    The actor fills the slots past `known_slots` (price, outdoor, solar) itself, so any finite
    number may stand there. Only slot 0 of `outdoor_c` is always read.
    """
    slots = (HORIZON_SLOTS,)
    inputs = (
        Signal(name="indoor_c", unit="degC", typical=20),
        Signal(name="applied", shape=(actuators,)),
        Signal(name="outdoor_c", unit="degC", shape=slots, typical=2),
        Signal(name="solar_w_m2", unit="W/m2", shape=slots),
        Signal(name="price", unit="per kWh", shape=slots, typical=0.3),
        Signal(name="lower_c", unit="degC", shape=slots, typical=20),
        Signal(name="upper_c", unit="degC", shape=slots, typical=23),
        Signal(name="known_slots", unit="slots", shape=(3,), typical=HORIZON_SLOTS),
        Signal(name="hour_of_week", unit="h", typical=7),
    )
    modulation = Signal(name="modulation", shape=(actuators,))
    return Spec(inputs=inputs, outputs=(modulation,), levers={"modulation": Lever()})
