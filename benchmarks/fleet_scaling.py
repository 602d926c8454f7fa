"""Time and memory against the number of homes, with each home's work cut short.

A home gets two updates, and one day each of validation and test. All else is the command's own.
"""

import argparse
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from benchmarks.fleet_common import measure, write_homes
from benchmarks.tables import print_table
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_DAY
from heatpilot.trainer.cli.main import main as heatpilot
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.data.sources import load_split

FOLDER = Path("runs/benchmarks/fleet-scaling")
CONFIG = "updates = 2\nvalidations = 1\npractice_weeks = 8\n"


def one_day_each(weather: Path | None, prices: Path | None, timezone: str | None) -> Split:
    split, steps = load_split(weather, prices, timezone), STEPS_PER_DAY + HORIZON_SLOTS
    return replace(
        split, validation=(split.validation[2].cut(0, steps),), test=(split.test[2].cut(0, steps),)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[100, 300, 1000])
    rows = []
    for count in parser.parse_args().counts:
        shutil.rmtree(FOLDER, ignore_errors=True)
        write_homes(FOLDER / "homes", count)
        (FOLDER / "config.toml").write_text(CONFIG)
        options = "--out", FOLDER / "fleet", "--config", FOLDER / "config.toml", "--workers", 2
        command = sys.executable, "-m", __spec__.name, "fleet", FOLDER / "homes", *options
        usage = measure(command, FOLDER / "fleet.txt")
        trained = len(list(FOLDER.glob("fleet/*/*.onnx")))
        rows.append((count, trained, *(f"{figure:,.0f}" for figure in usage)))
    print_table(("homes", "trained", "seconds", "CPU seconds", "peak memory, MB"), rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["fleet"]:
        with patch("heatpilot.trainer.pipeline.fleet.run.load_split", one_day_each):
            heatpilot()
    else:
        main()
