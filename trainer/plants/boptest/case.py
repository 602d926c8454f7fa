"""Opens the test case, as the twin or on a BOPTEST server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from heatpilot.shared.arrays import Floats
from heatpilot.shared.validation import UserError
from heatpilot.trainer.plants.black_box import BlackBox
from heatpilot.trainer.plants.boptest.boundary import load_boundary
from heatpilot.trainer.plants.boptest.facts import (
    Forecast,
    PeriodName,
    TariffName,
    Totals,
)
from heatpilot.trainer.plants.boptest.points import PRESET, Points
from heatpilot.trainer.plants.boptest.remote import Remote
from heatpilot.trainer.plants.boptest.rest import Connection, Patience
from heatpilot.trainer.plants.boptest.twin import Twin

TWIN = "twin"


class Case(BlackBox, Protocol):
    @property
    def name(self) -> str: ...

    @property
    def test_days(self) -> tuple[range, ...]:
        """The days of the year that are scored, and so must not be learned from."""

    @property
    def time_s(self) -> float:
        """Since Tuesday 1 January, 00:00."""

    def forecast(self, steps: int) -> Forecast: ...

    def begin_period(self, period: PeriodName) -> None: ...

    def advance(self, command: Floats | None) -> float:
        """As a black box's. None leaves the step to the built-in PI."""

    def totals(self) -> Totals:
        """Since the last beginning."""


@contextmanager
def open_case(
    target: str,
    boundary: Path | str | None = None,
    tariff: TariffName = "highly_dynamic",
    *,
    points: Points = PRESET,
    patience: Patience | None = None,
) -> Iterator[Case]:
    """`target` is "twin" or a server's URL. A server's test is freed however the block ends."""
    if target.strip().lower() == TWIN:
        if points != PRESET:
            raise UserError("points are those of a BOPTEST server; the twin takes none")
        yield Twin(load_boundary(boundary, tariff))
        return
    connection = Connection(target, patience or Patience())
    if boundary:
        raise UserError(f"{boundary}: BOPTEST has its own weather and prices; leave out the file")
    with connection.holding(points.case):
        yield Remote(connection, points, tariff)
