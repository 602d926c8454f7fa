"""The time and memory of the whole `heatpilot fit` command, on short and long logs."""

from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.fit_commands import timed
from benchmarks.fit_logs import UNLOGGED_DAYS, thermostat_log
from benchmarks.tables import print_table
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from tests.support.logs import write_history, write_wide

CASES = (
    (14, "15min", write_history),
    (56, "1min", write_history),
    (365, "1min", write_wide),
    (365, "1min", write_history),
)


def row(days: int, spacing: str, write, folder: Path) -> tuple[str, ...]:
    season = generated_season(1, datetime.fromisoformat("2025-11-03"), UNLOGGED_DAYS + days, "UTC")
    log = thermostat_log(read_house(EXAMPLE_HOUSE), season, occupants_k=1).resample(spacing).ffill()
    # Every value changes in every row, so that a history holds them all.
    log = (log + np.arange(len(log))[:, None] % 2 * np.where(log == 1, -0.001, 0.001)).round(3)
    path = write(folder / "log.csv", log)
    effort = timed("fit", path, "--out", folder / "house.toml", "--overwrite")
    form = "Home Assistant's history" if write is write_history else "a wide table"
    size_mb = path.stat().st_size / 1e6
    return f"{days} days, rows {spacing} apart, {form}", *(f"{x:.1f}" for x in (size_mb, *effort))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        rows = (row(*case, Path(folder)) for case in CASES)
        print_table(("log", "file, MB", "seconds", "CPU seconds", "peak MB"), rows)
