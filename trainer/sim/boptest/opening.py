"""Opens the test case, as the twin or on a BOPTEST server."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from heatpilot.shared.files import write_atomically
from heatpilot.shared.steps import STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.sim.boptest.boundary import WEATHER_POINTS, YEAR_STEPS, load_boundary
from heatpilot.trainer.sim.boptest.case import Case
from heatpilot.trainer.sim.boptest.facts import PRICE_POINTS, TariffName
from heatpilot.trainer.sim.boptest.points import PRESET, Points
from heatpilot.trainer.sim.boptest.remote import Remote
from heatpilot.trainer.sim.boptest.rest import RestClient, Timeouts
from heatpilot.trainer.sim.boptest.twin import Twin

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


def download_boundary(url: str, path: Path | str) -> None:
    """Writes a BOPTEST server's year of weather and prices as the twin's boundary file."""
    server = RestClient(url, Timeouts())
    with server.holding(PRESET.case):
        server.call("PUT", "initialize", {"start_time": 0, "warmup_period": 0})
        names = [*WEATHER_POINTS, *PRICE_POINTS.values()]
        span = {"horizon": (YEAR_STEPS - 1) * STEP_S, "interval": STEP_S}
        year = server.call("PUT", "forecast", {"point_names": names, **span})
    write_atomically(Path(path), pd.DataFrame(year).to_csv(index=False).encode())
