"""Stable-Baselines3's SAC for 20 minutes on home 18, and how soon our SAC passes its score."""

import argparse
import time

from benchmarks.commands import SEEDS
from benchmarks.convergence import converged_at, point_at
from benchmarks.paper import judge, paper_split, real_home
from benchmarks.tables import print_table
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.pipeline.job import Job, trainer_for
from heatpilot.trainer.research.sb3 import Span, train_baseline
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.plant import Controller
from heatpilot.trainer.sim.rollout import simulate

HOME = "18"
OUR_UPDATES, OUR_UPDATES_A_POINT = 400, 10


def their_curve(seconds: float) -> list[CurvePoint]:
    house, weeks, curve = real_home(HOME), judge(real_home(HOME)), []

    def watch(steps: int, elapsed_s: float, controller: Controller) -> None:
        run = simulate(house_plant(house), controller, weeks.conditions)
        curve.append(point_at(run, weeks.mpc, steps, steps, elapsed_s))

    budget, every = Span(seconds=seconds), Span(seconds=seconds / 10)
    train_baseline("sac", house, paper_split().train, budget, watcher=watch, every=every)
    return curve


def our_curve(seed: int) -> list[CurvePoint]:
    """The start of a default run, on the same weeks. Its seconds include its preparation."""
    weeks, started, curve = judge(real_home(HOME)), time.perf_counter(), []
    training = trainer_for(Job(real_home(HOME), paper_split(), TrainingSettings(seed=seed)))
    prepared_s = time.perf_counter() - started
    for _ in training.run():
        if training.update % OUR_UPDATES_A_POINT == 0:
            run, seconds = weeks.run(training.learner.actor), prepared_s + training.seconds
            curve.append(
                point_at(run, weeks.mpc, training.update, training.simulated_steps, seconds)
            )
        if training.update == OUR_UPDATES:
            break
    return curve


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--seconds", type=float, default=1200)
    theirs = their_curve(options.parse_args().seconds)
    # Their best point, picked on the test weeks themselves, which can only favour them.
    best = min(theirs, key=lambda point: point.score)
    rows: dict[str, CurvePoint | None] = {
        "Stable-Baselines3, at the end": theirs[-1],
        "Stable-Baselines3, at its best": best,
    }
    for seed in SEEDS:
        ours = our_curve(seed)
        rows[f"ours, seed {seed}, first better on both"] = next(
            filter(
                None,
                (converged_at([p], best.cost_gap_percent, best.out_of_band_percent) for p in ours),
            ),
            None,
        )
    print_table(
        ("learner", "seconds", "simulated steps", "gap, %", "out of band, %"),
        [
            (
                name,
                f"{p.seconds:.1f}",
                f"{p.simulated_steps:,}",
                f"{p.cost_gap_percent:.1f}",
                f"{p.out_of_band_percent:.2f}",
            )
            if p
            else (name, "never", "", "", "")
            for name, p in rows.items()
        ],
    )


if __name__ == "__main__":
    main()
