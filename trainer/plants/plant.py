"""The one batched, differentiable interface of house models and learned world models.

T is the steps, B the runs and n the states, of which the first is the room. A command is (B, 1),
the compressor's modulation, or (B, 5): that, then fan and pump if it rests, and both if it runs.
"""

from typing import NamedTuple, Protocol, Self

from torch import Tensor


class Surroundings(NamedTuple):
    """Each is (T, B), or (B,) where it lasts."""

    outdoor_c: Tensor
    solar_w_m2: Tensor
    lower_c: Tensor  # which says whether anyone is at home
    unknown_gains: Tensor  # in shares of the pump's full heat
    power: Tensor  # the pump's true heat over its stated heat


class Drive(NamedTuple):
    """All that the surroundings do to a step, worked out for many steps at once."""

    drift: Tensor  # (..., B, n): the change of state with the pump off
    full_heat: Tensor  # (..., B, ...): what the pump can add to it
    full_kwh: Tensor  # (..., B, ...): the electricity that this takes


class Plant(Protocol):
    def select(self, rows: Tensor) -> Self: ...

    def at_full_load(self, outdoor_c: Tensor) -> tuple[Tensor, Tensor]:
        """The heat in kW, and the electricity of a step in kWh. All are (..., B)."""

    def steady_state(self, indoor_c: Tensor, outdoor_c: Tensor) -> Tensor:
        """The state in which constant heat, without sun, holds the room there. Both (..., B)."""

    def meet(self, surroundings: Surroundings) -> Drive: ...

    def step(self, state: Tensor, command: Tensor, drift: Tensor, full_heat: Tensor) -> Tensor:
        """`drift` and `full_heat` are one step of a `Drive`."""

    def metered_kwh(self, states: Tensor, commands: Tensor, full_kwh: Tensor) -> Tensor:
        """(T, B), for the state and the command at the start of each step."""
