"""A plant that can only be run and measured, as a real one."""

from typing import Protocol

from heatpilot.shared.actor_file import Observation
from heatpilot.shared.arrays import Floats


class BlackBox(Protocol):
    def begin(self, day: int) -> None:
        """Starts at 00:00 of this day of the year, from 0, as its own control left it."""

    def observe(self) -> Observation:
        """A batch of one. `applied` has all three actuators as they ran, whoever chose them."""

    def advance(self, command: Floats) -> float:
        """Runs a step, and returns its electricity in kWh.

        `command` is (1,) or (3,). With only the compressor's, the plant runs fan and pump itself.
        """
