"""Runs `heatpilot` as a user would, two commands at a time, and keeps what each one made.

A finished run under runs/benchmarks is used again. Delete the folder to measure anew.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch

from benchmarks.convergence import point_at
from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.pipeline.checkpoint import CHECKPOINT_NAME, Checkpoint
from heatpilot.trainer.policy.base import under
from heatpilot.trainer.policy.v1.network import PolicyV1
from heatpilot.trainer.tasks.linear import Validation

RUNS = Path("runs/benchmarks")
SEEDS = (0, 1, 2)
Case, Result = TypeVar("Case"), TypeVar("Result")


class Run(NamedTuple):
    folder: Path
    seconds: float  # from the command's start to its end
    peak_mb: float

    def actor(self) -> ActorFile:
        return ActorFile.load(self.folder / ACTOR_NAME)

    def curve(self, weeks: Validation) -> list[CurvePoint]:
        """The learner at each of its checkpoints, scored on weeks that had no say in the run."""
        points = {}
        for folder in sorted(self.folder.glob("at-*")):
            record, tensors, best = Checkpoint.load(folder)
            learner = under("sac.actor.", tensors)
            run = weeks.run(PolicyV1.from_weights(learner) if learner else best)
            steps = record.update * record.settings.episodes * record.settings.steps
            points[steps] = point_at(run, weeks.mpc, record.update, steps, record.seconds)
        return list(points.values())


def run_command(name: str, *arguments: object, config: str = "") -> Run:
    folder = RUNS / name
    timing, checkpoint = folder / "timing.json", folder / CHECKPOINT_NAME
    if not timing.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        (folder / "config.toml").write_text(config)
        options = *arguments, "--config", folder / "config.toml", "--out", folder
        command = [Path(sys.executable).with_name("heatpilot"), *map(str, options)]
        with (folder / "output.txt").open("w") as output:
            started = time.perf_counter()
            process = subprocess.Popen(command, stdout=output, stderr=output)
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                _keep_if_new(checkpoint)
                time.sleep(0.05)
        if ended[1]:
            raise RuntimeError(f"{name} failed; see {folder / 'output.txt'}")
        _keep_if_new(checkpoint)
        timing.write_text(json.dumps([time.perf_counter() - started, ended[2].ru_maxrss / 1024]))
    return Run(folder, *json.loads(timing.read_text()))


def _keep_if_new(checkpoint: Path) -> None:
    if checkpoint.exists():
        kept = checkpoint.with_name(f"at-{checkpoint.stat().st_mtime_ns}")
        if not kept.exists():
            kept.mkdir()
            shutil.copy(checkpoint, kept)


def in_parallel(work: Callable[[Case], Result], cases: Iterable[Case]) -> list[Result]:
    workers = min(2, len(os.sched_getaffinity(0)))
    with ProcessPoolExecutor(workers, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        return list(pool.map(work, cases))
