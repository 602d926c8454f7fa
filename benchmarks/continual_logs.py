"""A log as a task for the world model, beside an RC fit of it. Both actors run the true home.

python -m benchmarks.continual_logs [--homes 18 63] [--seeds 0]
"""

from argparse import ArgumentParser

import torch

from benchmarks.fit_commands import timed
from benchmarks.fit_transfer import fitted_and_transferred
from benchmarks.paper import HOMES, paper_split, real_home
from benchmarks.tables import print_table
from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.trainer.evaluation.metrics import cost_gap_percent, deviation_k, metrics
from heatpilot.trainer.evaluation.runs import run_actor, run_mpc
from heatpilot.trainer.sim.conditions import Conditions


def row_of(home: str, seed: int) -> list[str]:
    house, fitted = real_home(home), fitted_and_transferred(home, seed)
    learned = fitted / "world-model"
    if not (learned / "task-1" / ACTOR_NAME).exists():
        timed("continual", "--task", fitted / "history.csv", "--seed", seed, "--out", learned)
    conditions = Conditions.of(house, paper_split().test)
    mpc = run_mpc(house, conditions)
    cells = [f"{home}, seed {seed}"]
    for folder in fitted, learned / "task-1":
        run = run_actor(ActorFile.load(folder / ACTOR_NAME), house, conditions)
        scores = metrics(run, deviation_k(mpc))
        gap_percent = cost_gap_percent(run, mpc)
        cells.append(
            f"{gap_percent:.1f} / {scores.out_of_band_percent:.2f} / {scores.max_deviation_k:.2f}"
        )
    return cells


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--homes", nargs="+", default=HOMES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    given = parser.parse_args()
    torch.set_num_threads(1)
    print("Each cell is the gap in % / steps out of band in % / the largest miss in K.\n")
    rows = (row_of(home, seed) for home in given.homes for seed in given.seeds)
    print_table(("home", "RC fit and transfer", "world model"), rows)


if __name__ == "__main__":
    main()
