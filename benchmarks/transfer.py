"""`heatpilot transfer` with its defaults on the paper benchmark, beside training from scratch."""

from itertools import product
from typing import NamedTuple

from benchmarks.commands import SEEDS, Run, in_parallel, run_command
from benchmarks.convergence import converged_at, mean_curve, steps_of
from benchmarks.paper import HOMES, home_file, judge, paper_split, print_scores, real_home
from benchmarks.tables import print_table
from benchmarks.training import trained
from heatpilot.trainer.evaluation.compare import compare
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.evaluation.results import Comparison

# A third of the default's steps, with a narrower margin. It was chosen on the validation weeks.
SHORT = "episodes = 32\nsteps = 96\ncomfort_softness = 0.1\nexact_share = 0.65\nown_share = 0.8"


class Measured(NamedTuple):
    comparison: Comparison
    curve: list[CurvePoint]
    from_scratch: list[CurvePoint]


def transferred(home: str, seed: int) -> Run:
    arguments = "transfer", "--building", home_file(home), "--seed", seed
    return run_command(f"transfer-{home}-{seed}", *arguments)


def measure(case: tuple[str, int]) -> Measured:
    run, home = transferred(*case), case[0]
    comparison = compare(run.actor(), real_home(home), paper_split())
    return Measured(
        comparison, run.curve(judge(real_home(home))), trained(*case).curve(judge(real_home(home)))
    )


def measure_short(case: tuple[str, int]) -> Comparison:
    home, seed = case
    arguments = "transfer", "--building", home_file(home), "--seed", seed
    run = run_command(f"transfer-short-{home}-{seed}", *arguments, config=SHORT)
    return compare(run.actor(), real_home(home), paper_split())


def convergence_row(name: str, runs: list[Measured]) -> tuple[str, ...]:
    scratch, tuned = mean_curve([m.from_scratch for m in runs]), mean_curve([m.curve for m in runs])
    goal = scratch[-1].cost_gap_percent + 1
    return name, f"{goal:.1f}", *(steps_of(converged_at(curve, goal)) for curve in (scratch, tuned))


def main() -> None:
    cases = list(product(HOMES, SEEDS))
    measured = in_parallel(measure, cases)
    by_home = {home: measured[k * len(SEEDS) :][: len(SEEDS)] for k, home in enumerate(HOMES)}
    print_scores({home: [m.comparison for m in runs] for home, runs in by_home.items()})
    print(f"The slowest command took {max(transferred(*case).seconds for case in cases):.0f} s.\n")
    print_table(
        ("home", "goal: gap, %", "steps from scratch", "steps with transfer"),
        [convergence_row(*item) for item in (by_home | {"all": measured}).items()],
    )
    print_scores({"a short schedule": in_parallel(measure_short, cases)})


if __name__ == "__main__":
    main()
