"""From 14 days of a thermostat's log through `fit` and `transfer`, scored on the true home.

Beside it, MPC on the same fitted model, with a Kalman filter and the same imperfect inputs.
A finished run under runs/benchmarks is used again. Delete the folder to measure anew.
"""

import json
from argparse import ArgumentParser
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.commands import RUNS, SEEDS
from benchmarks.fit_commands import timed
from benchmarks.fit_logs import UNLOGGED_DAYS, thermostat_log
from benchmarks.paper import HOMES, paper_season, paper_split, real_home
from benchmarks.tables import mean_and_range, print_table
from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.trainer.controllers.kalman_mpc import KalmanMpc
from heatpilot.trainer.evaluation.metrics import cost_gap_percent, deviation_k, metrics
from heatpilot.trainer.evaluation.runs import run_actor, run_mpc, run_thermostat, tune_thermostat
from heatpilot.trainer.sim.conditions import Conditions, Trajectory
from heatpilot.trainer.sim.faults import READING_LATE_STEPS, typical_gateway
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import read_house
from heatpilot.trainer.sim.linear import LinearPlant
from heatpilot.trainer.sim.rollout import simulate
from heatpilot.trainer.sim.wrappers import Faulty, Limited, OnNumpy, PumpTensors
from tests.support.logs import write_history

LOG_DAYS = 14
# For each seed, the week in which its log begins, and the thermostat. No log has a test week.
LOGS = {0: (4, "setback"), 1: (10, "on/off setback"), 2: (16, "setback")}
MARGINS_K = (0.0, 0.1, 0.2, 0.4, 0.8, 1.2)


class Outcome(NamedTuple):
    gap_percent: float
    out_percent: float
    largest_miss_k: float


def fitted_and_transferred(home: str, seed: int) -> Path:
    folder = RUNS / f"fit-{home}-{seed}"
    if not (folder / "efforts.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        week, control = LOGS[seed]
        days = paper_season().cut(week * STEPS_PER_WEEK, (UNLOGGED_DAYS + LOG_DAYS) * STEPS_PER_DAY)
        log = write_history(folder / "history.csv", thermostat_log(real_home(home), days, control))
        house = folder / "house.toml"
        efforts = (
            timed("fit", log, "--out", house, "--overwrite"),
            timed("transfer", "--building", house, "--seed", seed, "--out", folder, "--overwrite"),
        )
        (folder / "efforts.json").write_text(json.dumps(efforts))
    return folder


@torch.inference_mode()
def run_rival(model: House, house: House, conditions: Conditions, margin_k: float) -> Trajectory:
    plant = Limited(Faulty(LinearPlant.of([house])), PumpTensors.of([model.heat_pump]))
    rival = KalmanMpc(model, margin_k, READING_LATE_STEPS)
    return simulate(OnNumpy(plant), rival, *typical_gateway(conditions))


def measure(home: str, seeds: list[int], part: str) -> list[dict[str, Outcome]]:
    house, split = real_home(home), paper_split()
    conditions = Conditions.of(house, getattr(split, part))
    mpc = run_mpc(house, conditions)

    def outcome(run: Trajectory) -> Outcome:
        scores = metrics(run, deviation_k(mpc))
        gap_percent = cost_gap_percent(run, mpc)
        return Outcome(gap_percent, scores.out_of_band_percent, scores.max_deviation_k)

    @cache
    def rival_with(model: House, margin_k: float) -> Outcome:
        return outcome(run_rival(model, house, conditions, margin_k))

    def rival_at(out_percent: float, model: House) -> Outcome:
        """Its margin is widened until it is as seldom out of band, and interpolated in between."""
        before = None
        for margin_k in MARGINS_K:
            rival = rival_with(model, margin_k)
            if rival.out_percent <= out_percent:
                before = before or rival._replace(out_percent=np.inf)
                # The share falls about exponentially with the margin, which favours the rival.
                logs = np.log(np.array([rival.out_percent, out_percent, before.out_percent]) + 0.02)
                share = (logs[1] - logs[0]) / (logs[2] - logs[0])
                between = Outcome(*(np.array(rival) * (1 - share) + share * np.nan_to_num(before)))
                return between._replace(out_percent=out_percent if share else rival.out_percent)
            before = rival
        return rival

    thermostat = run_thermostat(house, conditions, tune_thermostat(house, split.validation))
    measured = []
    for seed in seeds:
        folder = fitted_and_transferred(home, seed)
        actor, model = ActorFile.load(folder / ACTOR_NAME), read_house(folder / "house.toml")
        gateway = outcome(run_actor(actor, house, conditions, on_gateway=True))
        measured.append(
            {
                "actor": outcome(run_actor(actor, house, conditions)),
                "actor, imperfect inputs": gateway,
                "Kalman MPC, as often out": rival_at(gateway.out_percent, model),
                "Kalman MPC, 0.1 K margin": rival_with(model, 0.1),
                "thermostat": outcome(thermostat),
            }
        )
    return measured


def cell(outcomes: list[Outcome]) -> str:
    gaps, outs, misses = zip(*outcomes, strict=True)
    return f"{mean_and_range(gaps)} / {fmean(outs):.2f} / {max(misses):.2f}"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--homes", nargs="+", default=HOMES)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--weeks", choices=("test", "validation"), default="test")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    by_home = {home: measure(home, arguments.seeds, arguments.weeks) for home in arguments.homes}
    by_home["all"] = [one for measured in by_home.values() for one in measured]
    names = list(by_home["all"][0])
    print("Each cell is the gap in % / steps out of band in % / the largest miss in K.\n")
    print_table(
        ("home", *names),
        [
            (home, *(cell([one[name] for one in measured]) for name in names))
            for home, measured in by_home.items()
        ],
    )
    efforts = [
        json.loads((fitted_and_transferred(home, seed) / "efforts.json").read_text())
        for home in arguments.homes
        for seed in arguments.seeds
    ]
    seconds, cpu_seconds, _ = np.sum(efforts, axis=1).max(axis=0)
    print(f"Both commands took at most {seconds:.0f} s, and {cpu_seconds:.0f} s of CPU.")


if __name__ == "__main__":
    main()
