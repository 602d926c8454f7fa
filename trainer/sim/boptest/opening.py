"""Opens the test case, as the twin or on a BOPTEST server."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from heatpilot.shared.validation import UserError
from heatpilot.trainer.sim.boptest.boundary import load_boundary
from heatpilot.trainer.sim.boptest.case import Case
from heatpilot.trainer.sim.boptest.facts import TariffName
from heatpilot.trainer.sim.boptest.points import PRESET
from heatpilot.trainer.sim.boptest.remote import Remote
from heatpilot.trainer.sim.boptest.rest import RestClient, Timeouts
from heatpilot.trainer.sim.boptest.twin import Twin
from heatpilot.trainer.sim.heat_pump import Points

TWIN = "twin"


@contextmanager
def open_case(
    target: str,
    boundary: Path | str | None = None,
    tariff: TariffName = "highly_dynamic",
    *,
    points: Points = PRESET,
    timeouts: Timeouts | None = None,
    tell: Callable[[str], None] = lambda sentence: None,
) -> Iterator[Case]:
    """Opens "twin" or a server's URL. A server's test is freed however the block ends.

    `tell` is given a server's progress now and then.
    """
    if target.strip().lower() == TWIN:
        if points != PRESET:
            raise UserError("points are those of a BOPTEST server; the twin takes none")
        yield Twin(load_boundary(boundary, tariff))
        return
    connection = RestClient(target, timeouts or Timeouts())
    if boundary:
        raise UserError(f"{boundary}: BOPTEST has its own weather and prices; leave out the file")
    with connection.holding(points.case):
        try:
            yield Remote(connection, points, tariff, tell)
        except KeyboardInterrupt:
            if connection.is_single_test:
                tell(
                    "This BOPTEST goes on with the call in hand, and a second call would spoil it. "
                    "Wait until its log falls quiet before you start again."
                )
            raise
