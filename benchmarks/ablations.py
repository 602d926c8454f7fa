"""What each part of the default update is worth: short trainings from scratch, each without one.

python -m benchmarks.ablations [--updates 150] [--seeds 0 1] [--homes 18] [--only "no shaping"]

The home "any" is one policy for 500 generated homes, scored as it ends on 48 others.
"""

import argparse
import math
import time
from contextlib import ExitStack
from dataclasses import replace
from statistics import fmean
from unittest.mock import patch

import torch

from benchmarks.paper import judge, paper_split, real_home
from benchmarks.tables import mean_and_range, print_table
from heatpilot.trainer.algorithms import experience, learner, shac
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.pipeline.job import Job, trainer_for
from heatpilot.trainer.tasks.homes import HomesWindow

HOMES = ("18", "1404", "1448")  # a usual home, one of high gain, and a heavy one
SMALL = {"episodes": 64, "validations": 4, "practice_weeks": 128}


class Adam(torch.nn.Module):
    """In SOAP's place, on the same normalised gradients and at 0.5 times its learning rate."""

    def __init__(self, weights, homes=1):
        super().__init__()
        self.weights = [weight for weight in weights if weight.requires_grad]
        self._adam = torch.optim.Adam(self.weights, betas=(0.8, 0.95))

    def step(self, gradients, learning_rate):
        size = torch.stack([gradient.norm() for gradient in gradients]).norm() + 1e-12
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = (gradient / size).nan_to_num(0, 0, 0)
        self._adam.param_groups[0]["lr"] = 0.5 * learning_rate
        self._adam.step()


# Each is changed settings, and attributes to replace.
ABLATIONS = {
    "the default": ({}, []),
    "no slope loss": ({}, [(shac, "slope_loss", lambda *_: 0.0), (shac, "LEVEL_WEIGHT", 1.0)]),
    "Adam for SOAP": ({}, [(learner, "Soap", Adam)]),
    "6 hours for a day": ({"steps": 24, "episodes": 256}, []),
    "no clipping": ({}, [(experience, "MAX_GRADIENT", math.inf)]),
    "no shaping": ({}, [(HomesWindow, "potential", lambda _, state, at: 0 * state.x[..., 0])]),
}


def trained(name: str, home: str, seed: int, updates: int) -> CurvePoint:
    """The policy that validation kept, on the test weeks. Its seconds are the processor's."""
    changes, replaced = ABLATIONS[name]
    settings = TrainingSettings(**SMALL | changes, seed=seed, updates=updates)
    if home == "any":
        settings = settings.model_copy(update={"generated_homes": 500, "validations": 1})
    house = real_home(HOMES[0] if home == "any" else home)
    with ExitStack() as stack:
        for target, attribute, value in replaced:
            stack.enter_context(patch.object(target, attribute, value))
        trainer = trainer_for(Job(house, paper_split(), settings))
        started = time.process_time()
        trainer.run_to_end()
    seconds, weeks = time.process_time() - started, judge(house)
    point = (
        trainer.curve[-1] if home == "any" else CurvePoint.of(weeks.run(trainer.best), weeks.mpc)
    )
    return replace(point, seconds=seconds)


def row(name: str, homes: list[str], seeds: list[int], updates: int) -> list[str]:
    by_seed = [[trained(name, home, seed, updates) for home in homes] for seed in seeds]
    points = [point for runs in by_seed for point in runs]
    return [
        name,
        *(f"{fmean(p.cost_gap_percent for p in home):.1f}" for home in zip(*by_seed, strict=True)),
        f"{fmean(point.out_of_band_percent for point in points):.2f}",
        mean_and_range([fmean(point.score for point in runs) for runs in by_seed]),
        f"{fmean(point.seconds for point in points):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=150)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--homes", nargs="+", default=HOMES)
    parser.add_argument("--only", nargs="+", choices=ABLATIONS, default=ABLATIONS)
    given = parser.parse_args()
    torch.set_num_threads(1)
    gaps = (f"home {home}: gap, %" for home in given.homes)
    print_table(
        ("update", *gaps, "out of band, %", "selection score", "CPU s"),
        (row(name, given.homes, given.seeds, given.updates) for name in given.only),
    )


if __name__ == "__main__":
    main()
