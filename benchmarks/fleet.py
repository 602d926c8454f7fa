"""`heatpilot fleet` on generated homes, beside `transfer` on the first few of them."""

import argparse
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.fleet_common import Usage, measure, write_homes
from benchmarks.tables import print_table

FOLDER = Path("runs/benchmarks/fleet")
HEATPILOT = Path(sys.executable).with_name("heatpilot")
SCORES = ("cost_gap_percent", "out_of_band_percent", "saving_percent")
CITY_HOMES = 60_000


def transfer(home: Path) -> Usage:
    out = FOLDER / f"transfer-{home.stem}"
    command = HEATPILOT, "transfer", "--building", home, "--out", out
    return measure(command, out.with_suffix(".txt"))


def score_row(name: str, homes: list[Path]) -> list[object]:
    metrics = [json.loads((home / "metrics.json").read_text()) for home in homes]
    cells: list[object] = [name, len(homes)]
    for contender in "actor", "gateway":
        means = (np.mean([one[contender][score] for one in metrics]) for score in SCORES)
        cells.append("{:.1f} / {:.2f} / {:.1f}".format(*means))
    return [*cells, f"{max(one['actor']['cost_gap_percent'] for one in metrics):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", type=int, default=100)
    parser.add_argument("--transfers", type=int, default=4)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    shutil.rmtree(FOLDER, ignore_errors=True)
    files, out = write_homes(FOLDER / "homes", options.homes), FOLDER / "fleet"

    chosen = "--workers", options.workers, "--device", options.device, "--seed", options.seed
    fleet = measure(
        (HEATPILOT, "fleet", FOLDER / "homes", "--out", out, *chosen), FOLDER / "fleet.txt"
    )
    with ThreadPoolExecutor(options.workers) as pool:
        singles = list(pool.map(transfer, files[: options.transfers]))

    statuses = pd.read_csv(out / "fleet.csv", index_col="home").status
    print(", ".join(f"{count} {status}" for status, count in statuses.value_counts().items()))
    print(f"{fleet.seconds:.0f} s, {fleet.cpu_seconds:.0f} CPU s, {fleet.peak_mb:.0f} MB")
    home_s, home_cpu_s = fleet.seconds / len(files), fleet.cpu_seconds / len(files)
    print(f"A home takes {home_s:.2f} s, and {home_cpu_s:.2f} CPU s.")
    print(f"{CITY_HOMES:,} homes would take {CITY_HOMES * home_cpu_s / 3600:.0f} core hours.")
    if singles:
        single_s, single_cpu_s, _ = np.mean(singles, axis=0)
        print(
            f"transfer takes {single_s:.1f} s, and {single_cpu_s:.1f} CPU s. The fleet has "
            f"{single_s / home_s:.1f} times the throughput of one at a time, and "
            f"{single_s / options.workers / home_s:.1f} times that of {options.workers} at a time."
        )
    print((FOLDER / "fleet.txt").read_text().splitlines()[-3], end="\n\n")

    first = [file.stem for file in files[: options.transfers]]
    rows = {
        "fleet, all trained": [out / home for home in statuses.index[statuses != "failed"]],
        "fleet, released": [out / home for home in statuses.index[statuses == "released"]],
        "fleet, the first": [out / home for home in first],
        "transfer, the same": [FOLDER / f"transfer-{home}" for home in first],
    }
    print_table(
        ("actors", "homes", "gap / out / saving, %", "with imperfect inputs", "largest gap, %"),
        [score_row(name, homes) for name, homes in rows.items() if homes],
    )


if __name__ == "__main__":
    main()
