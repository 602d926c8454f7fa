"""`heatpilot train` with its defaults on the paper benchmark. It trains on generated data."""

from itertools import product

import numpy as np

from benchmarks.commands import SEEDS, Run, in_parallel, run_command
from benchmarks.paper import (
    HOMES,
    authors_run,
    home_file,
    paper_split,
    paper_weeks,
    print_scores,
    real_home,
)
from benchmarks.tables import print_table
from heatpilot.shared.schedule import Period, Schedule
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.evaluation.compare import compare
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.evaluation.results import Comparison
from heatpilot.trainer.evaluation.runs import run_actor, run_mpc
from heatpilot.trainer.sim.conditions import Conditions


def trained(home: str, seed: int, mode: str = "model") -> Run:
    arguments = "train", "--building", home_file(home), "--seed", seed
    return run_command(f"train-{mode}-{home}-{seed}", *arguments, config=f'mode = "{mode}"')


def measure(case: tuple[str, int, str]) -> tuple[Run, Comparison]:
    run = trained(*case)
    return run, compare(run.actor(), real_home(case[0]), paper_split())


def report(homes: tuple[str, ...], mode: str) -> None:
    print(f"{mode} mode\n")
    cases = list(product(homes, SEEDS, [mode]))
    runs, comparisons = zip(*in_parallel(measure, cases), strict=True)
    print_scores(
        {home: comparisons[k * len(SEEDS) :][: len(SEEDS)] for k, home in enumerate(homes)}
    )
    slowest_s, peak_mb = max(run.seconds for run in runs), max(run.peak_mb for run in runs)
    print(f"The slowest command took {slowest_s:.0f} s, and the largest {peak_mb:.0f} MB.\n")


def unusual_conditions() -> dict[str, Conditions]:
    house = real_home("18")
    usual = Conditions.of(house, paper_weeks())
    on_wednesday = np.arange(usual.price.shape[1]) // STEPS_PER_DAY == 2
    asleep = Period(start="09:15", end="16:45", lower_c=16.5, upper_c=22)
    night_shift = Schedule(lower_c=21.5, upper_c=24, periods=(asleep,))
    return {
        "as they are": usual,
        "prices x 11": usual.replace(price=11 * usual.price),
        "a flat tariff": usual.replace(price=np.full_like(usual.price, 0.3)),
        "a day at -0.02 a kWh": usual.replace(price=np.where(on_wednesday, -0.02, usual.price)),
        "a night worker's schedule": Conditions.of(
            house.model_copy(update={"schedule": night_shift}), paper_weeks()
        ),
    }


def main() -> None:
    report(HOMES, "model")
    report(("18",), "model-free")
    rows, house = [], real_home("18")
    for name, conditions in unusual_conditions().items():
        run = run_actor(trained("18", 0).actor(), house, conditions)
        point = CurvePoint.of(run, run_mpc(house, conditions))
        rows.append(
            (
                name,
                f"{point.cost_gap_percent:.1f}",
                f"{point.out_of_band_percent:.2f}",
                f"{point.max_deviation_k:.2f}",
            )
        )
    print_table(("home 18, seed 0", "gap, %", "out of band, %", "largest miss, K"), rows)
    ours = authors_run()
    print(f"MPC on the authors' run costs {1000 * (ours.price * ours.modulation).sum():,.1f}.")


if __name__ == "__main__":
    main()
