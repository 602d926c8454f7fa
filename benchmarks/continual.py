"""Learning the twin as a black box: the three tasks, forgetting, transfer, and the shipped actor.

python -m benchmarks.continual DATA/boptest tasks|home|transfer|shipped [--seeds 0 1 2]
"""

import argparse
import time
from copy import deepcopy
from pathlib import Path

from benchmarks.tables import mean_and_range, print_table
from benchmarks.twin_runs import BOUNDARY_NAME
from heatpilot.models import BOPTEST_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.spec import Signals
from heatpilot.trainer.evaluation.kpis import on_case, run_case
from heatpilot.trainer.pipeline.checkpoint import choose_source
from heatpilot.trainer.research.continual.results import (
    Curves,
    PeriodScores,
    TaskResult,
    error_growth_percent,
)
from heatpilot.trainer.research.continual.sequence import MODEL_BASED, TaskSequence
from heatpilot.trainer.research.continual.settings import (
    BlackBoxSettings,
    plant_settings,
    read_plant_settings,
)
from heatpilot.trainer.research.continual.tasks import MONTHS, PlantTask, case_task, house_task
from heatpilot.trainer.research.regimes import REGIMES
from heatpilot.trainer.sim.boptest.boundary import Boundary, read_boundary
from heatpilot.trainer.sim.boptest.facts import TEST_DAYS
from heatpilot.trainer.sim.boptest.physics import random_variants
from heatpilot.trainer.sim.boptest.twin import Twin
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.tasks.transfer import Transfer

MARK_HEADINGS = [f"{month} {what}" for month in MONTHS for what in ("cost", "K h", "starts")]


def mark_cells(runs: list[PeriodScores]) -> list[str]:
    return [
        mean_and_range([getattr(marks[month], score) for marks in runs], digits)
        for month in MONTHS
        for score, digits in (("cost", 3), ("discomfort_k_h", 2), ("starts_per_day", 0))
    ]


def learner_row(name: str, learner: str, runs: list[Curves]) -> list[str]:
    last = [curves.learners[learner][-1] for curves in runs]
    steps = (curves.steps_to_beat(learner) for curves in runs)
    beaten = ", ".join("never" if each is None else f"{each:,}" for each in steps)
    return [name, beaten, f"{last[0].real_steps:,}", *mark_cells([each.marks for each in last])]


def print_learners(rows: list[list[str]]) -> None:
    print_table(["", "steps to beat the PI", "scored after", *MARK_HEADINGS], rows)


def three_tasks(first: PlantTask, second: PlantTask, seeds: list[BlackBoxSettings]) -> None:
    runs: list[list[TaskResult]] = []
    growths: dict[float, list[float]] = {}
    for settings in seeds:
        started, sequence = time.process_time(), TaskSequence([first, second], settings)
        sequence.learn(first)
        # Beta has nothing to hold in the first task, so the run without it can branch off here.
        after_first = deepcopy(sequence.model)
        sequence.learn(second)
        sequence.learn(first)
        runs.append(sequence.stages)
        print(f"Seed {settings.seed}: {time.process_time() - started:.0f} s of CPU", flush=True)

        unheld = settings.model_copy(update={"beta": 0.0, "model_free_episodes": 0})
        branch = TaskSequence([first, second], unheld, after_first)
        branch.learn(second)
        for beta, stage in (settings.beta, sequence.stages[1]), (0.0, branch.stages[0]):
            growth = error_growth_percent([sequence.stages[0], stage], first.name)
            growths.setdefault(beta, []).append(growth)

    print_learners(
        [
            learner_row(f"task {number}, {learner}", learner, [stage.curves for stage in stages])
            for number, stages in enumerate(zip(*runs, strict=True), 1)
            for learner in stages[0].curves.learners
        ]
    )
    errors_k = mean_and_range([stages[0].errors_k[first.name] for stages in runs], 2)
    print_table(
        ["beta", f"growth of task 1's error of {errors_k} K over task 2, %"],
        [(f"{beta:g}", mean_and_range(percents)) for beta, percents in growths.items()],
    )
    worst = [
        max(point.marks[month].discomfort_k_h for point in stages[1].curves.learners[MODEL_BASED])
        for stages in runs
        for month in MONTHS
    ]
    print(f"Task 2's most discomfort at any point of its curves: {max(worst):.1f} K h")


def another_home(first: PlantTask, seeds: list[BlackBoxSettings]) -> None:
    """Forgetting where the next task is another plant. Random commands make all the steps."""
    tasks, rows = [first, house_task(read_house(EXAMPLE_HOUSE))], []
    for beta in seeds[0].beta, 0.0:
        only_models = {"beta": beta, "training_days": (14,), "updates": 1, "model_free_episodes": 0}
        growths = []
        for settings in seeds:
            sequence = TaskSequence(tasks, settings.model_copy(update=only_models))
            for task in tasks:
                sequence.learn(task)
            growths.append(error_growth_percent(sequence.stages, first.name))
        rows.append((f"{beta:g}", mean_and_range(growths)))
    print_table(["beta", "growth of task 1's error over another home, %"], rows)


def transfers(task: PlantTask, seeds: list[BlackBoxSettings]) -> None:
    """From the starter, which has seen only linear homes."""
    rows = []
    for regime in None, *REGIMES:
        transfer, runs = regime and Transfer(choose_source(None), REGIMES[regime]), []
        for settings in seeds:
            short = {"training_days": (2,), "real_episodes": 3, "model_free_episodes": 0}
            given = short | settings.model_dump(exclude_unset=True)
            sequence = TaskSequence([task], plant_settings(given), transfer=transfer)
            sequence.learn(task)
            runs.append(sequence.stages[0].curves)
        rows.append(learner_row(regime or "no transfer", next(iter(runs[0].learners)), runs))
    print_learners(rows)


def shipped(task: PlantTask, boundary: Boundary, paths: list[Path]) -> None:
    actors = [ActorFile.load(path) for path in paths]
    scored = {"built-in PI": [task.source.baseline()], "actors": [*map(task.source.judge, actors)]}
    print_table(["", *MARK_HEADINGS], [[name, *mark_cells(runs)] for name, runs in scored.items()])
    twins = Twin(boundary, random_variants(64, spread=0.05, seed=0))

    def on_variants(actor: ActorFile | None, first_day: int) -> list[Signals[float]]:
        twins.begin(first_day)
        return run_case(twins, on_case(actor))

    rows = []
    for month, days in zip(MONTHS, TEST_DAYS.values(), strict=True):
        ours, pi = (on_variants(actor, days.start) for actor in (actors[0], None))
        savings = [100 * (1 - a.cost_tot / b.cost_tot) for a, b in zip(ours, pi, strict=True)]
        misses = ([each.tdis_tot for each in kpis] for kpis in (ours, pi))
        rows.append([month, mean_and_range(savings), *map(mean_and_range, misses)])
    print_table(["64 perturbed twins", "saving over the PI, %", "K h", "the PI's K h"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["tasks", "home", "transfer", "shipped"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--config", type=Path)
    parser.add_argument("--actors", type=Path, nargs="+", default=[BOPTEST_ACTOR])
    given = parser.parse_args()
    boundary = read_boundary(given.data / BOUNDARY_NAME, "highly_dynamic")
    twin = Twin(boundary)
    seeds = [read_plant_settings(given.config, {}, seed=seed) for seed in given.seeds]
    if given.part == "tasks":
        three_tasks(case_task(twin, 1), case_task(twin, 3), seeds)
    elif given.part == "home":
        another_home(case_task(twin, 1), seeds)
    elif given.part == "transfer":
        transfers(case_task(twin, 1), seeds)
    else:
        shipped(case_task(twin, 1), boundary, given.actors)


if __name__ == "__main__":
    main()
