"""The starter, unchanged and behind the guard, after its first day, on homes that it never saw."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.commands import in_parallel
from benchmarks.paper import HOMES, paper_split, print_scores, real_home
from benchmarks.tables import print_table
from heatpilot.models import STARTER_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.compare import compare
from heatpilot.trainer.evaluation.metrics import deviation_k, metrics
from heatpilot.trainer.evaluation.results import Comparison
from heatpilot.trainer.sim.conditions import Trajectory
from heatpilot.trainer.sim.generated_homes import GeneratedHome, generate_homes, winter_weeks
from heatpilot.trainer.sim.house import House

UNSEEN_SEED = 9001
# Comfort counts as no worse within this, which is 0.003 K on average.
SAME_COMFORT_KELVIN_HOURS = 0.5


def after_first_day(actor: Path, house: House, split: Split) -> Comparison:
    whole = compare(ActorFile.load(actor), house, split)
    runs = {
        name: Trajectory(run.map(lambda series: series[:, STEPS_PER_DAY:]))
        for name, run in whole.runs.items()
    }
    scores = {name: metrics(run, deviation_k(runs["mpc"])) for name, run in runs.items()}
    return replace(whole, runs=runs, scores=scores)


def on_generated(actor: Path, case: tuple[int, GeneratedHome]) -> Comparison:
    weeks = tuple(winter_weeks(case[1], UNSEEN_SEED + case[0], 4))
    return after_first_day(actor, case[1].house, Split((), weeks[:2], weeks[2:], None, None))


def summary(name: str, runs: list[Comparison]) -> tuple[str, ...]:
    cheaper = np.array([run.saving_percent() > 0 for run in runs])
    colder_kh = np.array(
        [run.scores["actor"].kelvin_hours - run.scores["thermostat"].kelvin_hours for run in runs]
    )
    return (
        f"{len(runs)} {name}",
        f"{np.median([run.cost_gap_percent() for run in runs]):.1f}",
        f"{np.median([run.saving_percent() for run in runs]):.1f}",
        f"{cheaper.mean():.1%}",
        f"{(cheaper & (colder_kh <= SAME_COMFORT_KELVIN_HOURS)).mean():.1%}",
        f"{(cheaper & (colder_kh <= 0)).mean():.1%}",
        " / ".join(
            f"{np.mean([run.scores[who].kelvin_hours for run in runs]):.2f}"
            for who in ("actor", "thermostat")
        ),
        f"{max(run.scores['actor'].max_deviation_k for run in runs):.2f}",
    )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--actor", type=Path, default=STARTER_ACTOR)
    options.add_argument("--homes", type=int, default=200)
    arguments = options.parse_args()
    print_scores(
        {home: [after_first_day(arguments.actor, real_home(home), paper_split())] for home in HOMES}
    )

    homes = enumerate(generate_homes(UNSEEN_SEED, arguments.homes))
    runs = in_parallel(partial(on_generated, arguments.actor), homes)
    groups = {
        "generated homes": runs,
        "on bare spot prices": [run for run in runs if not run.house.tariff.fee_per_kwh],
        "with a fee": [run for run in runs if run.house.tariff.fee_per_kwh],
    }
    header = "", "median gap, %", "median saving, %", "cheaper"
    comfort = f"and within {SAME_COMFORT_KELVIN_HOURS} K h a week", "and no K h more"
    print_table(
        (*header, *comfort, "K h a week / thermostat's", "largest miss, K"),
        [summary(*group) for group in groups.items()],
    )


if __name__ == "__main__":
    main()
