"""The readers' time and memory, each in a fresh process: python -m benchmarks.readers

pandas.read_csv with parsed times stands beside them. It checks nothing and resamples nothing.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.tables import print_table
from heatpilot.trainer.data.logs.log_file import read_log
from heatpilot.trainer.data.series.price_file import read_prices
from tests.support.logs import simulated_log, write_history, write_wide


def _write_log(path: Path, days: int, row_s: int, is_history: bool) -> None:
    log = simulated_log(days, row_s=row_s)
    if is_history:
        write_history(path, log, only_changes=False)
    else:
        write_wide(path, log)


def _write_prices(path: Path, years: int) -> None:
    times = pd.date_range("2015-01-01", periods=years * 365 * 96, freq="15min", tz="UTC")
    per_mwh = np.random.default_rng(0).normal(90, 50, len(times)).round(2)
    write_wide(path, pd.DataFrame({"price_eur_mwh": per_mwh}, times))


def _read(path: Path, reader: str) -> tuple[float, float]:
    """CPU seconds, and the process's peak in MB."""
    started_s = time.process_time()
    if reader == "log":
        read_log(path)
    elif reader == "prices":
        read_prices(path, "Europe/Berlin")
    else:
        table = pd.read_csv(path)
        pd.to_datetime(table["time" if "time" in table else "last_changed"])
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.process_time() - started_s, peak_mb


CASES = {
    "8 weeks of 5 minutes, wide": ("log", _write_log, 56, 300, False),
    "8 weeks of 1 minute, Home Assistant": ("log", _write_log, 56, 60, True),
    "a year of 1 minute, wide": ("log", _write_log, 365, 60, False),
    "a year of 1 minute, Home Assistant": ("log", _write_log, 365, 60, True),
    "3 years of quarter-hourly prices": ("prices", _write_prices, 3),
}


def main() -> None:
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with pool, TemporaryDirectory() as folder:
        path, rows = Path(folder, "file.csv"), []
        for name, (reader, write, *size) in CASES.items():
            pool.submit(write, path, *size).result()
            runs = (pool.submit(_read, path, one).result() for one in (reader, "pandas"))
            cells = [f"{seconds:.2f} / {peak_mb:.0f}" for seconds, peak_mb in runs]
            rows.append((name, f"{path.stat().st_size / 1e6:.1f}", *cells))
    print_table(("file", "MB", "heatpilot: s / MB", "pandas.read_csv: s / MB"), rows)


if __name__ == "__main__":
    main()
