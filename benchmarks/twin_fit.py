"""Fits the twin to the excitation runs, and writes its parameters.json.

    python -m benchmarks.twin_fit DATA/boptest

Only excitation/hp_*.csv is read, so both test windows stay unseen. The network is fitted first,
open loop over whole runs and given the true heat; then the heat pump's map; then its trips.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from benchmarks.twin_runs import BOUNDARY_NAME, Run, read_run
from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.steps import STEP_S, STEPS_PER_DAY
from heatpilot.trainer.sim.boptest.boundary import TwinWeather, read_boundary, step_means
from heatpilot.trainer.sim.boptest.compressor import TERMS, Compressor, Protection, terms
from heatpilot.trainer.sim.boptest.facts import LOWEST_SPEED, SWITCH_ON, WARM_UP_DAYS
from heatpilot.trainer.sim.boptest.network import (
    NODES,
    PARAMETERS_FILE,
    SLAB,
    ZONE,
    NetworkParameters,
    drives,
    transitions,
)
from heatpilot.trainer.sim.boptest.physics import START_C, built_in_pi, built_in_setpoint_c

# Rough values from the building's description. The fit moves each by a factor.
GUESS = NetworkParameters(
    credit="Fitted by benchmarks/twin_fit.py to runs of the Modelica model of BOPTEST's "
    "bestest_hydronic_heat_pump (IBPSA Project 1, github.com/ibpsa/project1-boptest, "
    "revised BSD licence).",
    capacity_kj_k={
        **{"zone": 3000, "supply": 200, "return": 100, "slab": 6000, "screed": 8000},
        **{"subfloor": 20000, "lining": 4000, "walls": 20000, "shell": 2000},
    },
    conductance_w_k={
        **{"supply-return": 2090, "return-slab": 4000, "slab-screed": 5000, "screed-zone": 2000},
        **{"slab-subfloor": 100, "subfloor-ground": 50, "zone-lining": 2000, "zone-walls": 1000},
        **{"lining-shell": 100, "walls-shell": 70, "shell-outdoor": 4000, "zone-outdoor": 150},
    },
    gain={
        **{"zone-window_sun": 3, "screed-window_sun": 8, "lining-window_sun": 2},
        **{"walls-window_sun": 2, "shell-roof_sun": 100, "shell-sky": 1000, "zone-sky": 10},
        **{"zone-draught": 20, "zone-occupants": 250, "lining-occupants": 110},
    },
    climate={
        **{"halo": 0.1, "clear_halo": 0.7, "glancing_exponent": 3, "diffuse": 0.35},
        **{"reflected": 0.1, "film_halving_m_s": 4, "wall_beam": 0.3},
        **{"ground_c": 11, "ground_swing_k": 3, "ground_cold_day": 45},
    },
    trips={
        **{"evaporator_kj_k": 150, "coldest_c": -18, "coldest_speed_k": 3},
        **{"hottest_c": 60, "hottest_speed_k": 5, "supply_speed_k": 8},
    },
    heat_w=(0,) * len(TERMS),
    power_w=(0,) * len(TERMS),
    fan_w=510.2,
    pump_w=20.5,
)
NETWORK_GROUPS = ("capacity_kj_k", "conductance_w_k", "gain", "climate")
WARM_UP_FULL_HEAT_W = 11_000
# A controller lives on the next hours' changes, so these count for more than a slow offset.
CHANGE_WEIGHTS = {1: 8.0, 8: 2.0}
WATER_WEIGHT = 0.2
PULL_TO_GUESS = 0.3
ROUNDS = 25


def scaled(
    base: NetworkParameters, groups: tuple[str, ...], log_factors: Floats
) -> NetworkParameters:
    factors = iter(np.exp(log_factors))
    changed = {
        group: {name: value * next(factors) for name, value in getattr(base, group).items()}
        for group in groups
    }
    return base.model_copy(update=changed)


def heated_as_recorded(
    batch: list[NetworkParameters], weather: TwinWeather, runs: list[Run]
) -> list[Floats]:
    """For each run, the nodes at its start and after each step: (steps + 1, B, nodes)."""
    matrices = np.stack([transitions(each, STEP_S) for each in batch], axis=1)
    climates = {tuple(each.climate.values()): each for each in batch}
    known = {climate: drives(each, weather) for climate, each in climates.items()}
    year = np.stack([known[tuple(each.climate.values())] for each in batch], axis=1)

    def step(nodes_c: Floats, drive: Floats, heat_w: Floats, pump: int) -> Floats:
        causes = np.concatenate((nodes_c, drive, heat_w[:, None]), axis=1)
        return (causes[:, None] @ matrices[pump])[:, 0]

    histories = []
    for run in runs:
        first = run.day * STEPS_PER_DAY
        nodes_c, integral = np.full((len(batch), len(NODES)), START_C), np.zeros(len(batch))
        for drive in year[first - WARM_UP_DAYS * STEPS_PER_DAY : first]:
            error_k = built_in_setpoint_c(drive[:, -1]) - nodes_c[:, ZONE]
            speed, integral = built_in_pi(integral, error_k, STEP_S)
            nodes_c = step(nodes_c, drive, WARM_UP_FULL_HEAT_W * speed, 1)
        history, ones = [nodes_c], np.ones(len(batch))
        for drive, heat_w, pump in zip(year[first:], run.heat_w, run.pump_on, strict=False):
            history.append(step(history[-1], drive, heat_w * ones, round(pump)))
        histories.append(np.array(history))
    return histories


def fit_network(weather: TwinWeather, runs: list[Run]) -> NetworkParameters:
    def misses(log_factors: Floats) -> Floats:
        """(residuals, B) for a batch of candidates."""
        batch = [scaled(GUESS, NETWORK_GROUPS, row) for row in log_factors]
        parts = [PULL_TO_GUESS * log_factors.T]
        for run, nodes_c in zip(runs, heated_as_recorded(batch, weather, runs), strict=True):
            error_k = nodes_c[1:, :, :3] - run.measured_c[:, None]
            zone_k = error_k[..., ZONE]
            # The water's sensors read true only while it flows.
            flows = (run.pump_on > 0) & ~is_starved(run)
            parts += [zone_k, *(WATER_WEIGHT * error_k[flows, :, at] for at in (1, 2))]
            parts += [by * (zone_k[lag:] - zone_k[:-lag]) for lag, by in CHANGE_WEIGHTS.items()]
        return np.concatenate(parts)

    def slopes(at: Floats) -> Floats:
        nudge = 1e-6
        around = misses(at + nudge * np.eye(len(at) + 1, len(at), -1))
        return (around[:, 1:] - around[:, :1]) / nudge

    start = np.zeros(sum(len(getattr(GUESS, group)) for group in NETWORK_GROUPS))
    best = least_squares(lambda at: misses(at[None])[:, 0], start, slopes, max_nfev=ROUNDS)
    return scaled(GUESS, NETWORK_GROUPS, best.x)


def switches_of(run: Run) -> Bools:
    """(steps, 2): whether fan and pump ran. Left alone, they run together."""
    forced = run.command[:, 1:]
    return np.where(np.isnan(forced), run.pump_on[:, None], forced) >= SWITCH_ON


def is_starved(run: Run) -> Bools:
    """The steps in which the compressor was asked to run without fan or pump."""
    return (run.command[:, 0] > LOWEST_SPEED) & ~switches_of(run).all(axis=1)


def fit_heat_pump(
    network: NetworkParameters, weather: TwinWeather, runs: list[Run]
) -> NetworkParameters:
    nodes_c = np.concatenate(
        [past[:-1, 0] for past in heated_as_recorded([network], weather, runs)]
    )
    year_c = step_means(weather.outdoor_c)
    outdoor_c = np.concatenate([year_c[r.day * STEPS_PER_DAY :][: len(r.heat_w)] for r in runs])
    command = np.concatenate([run.command for run in runs])
    measured_w = np.hstack([(run.heat_w, run.compressor_w) for run in runs])
    starved = np.concatenate([is_starved(run) for run in runs])

    speed = command[:, 0]
    sound = ~starved & ~np.roll(starved, 1) & (speed > LOWEST_SPEED)
    design = terms(speed, outdoor_c, nodes_c[:, SLAB]).T
    heat_w, power_w = np.linalg.lstsq(design[sound], measured_w.T[sound])[0].T
    mapped = network.model_copy(update={"heat_w": tuple(heat_w), "power_w": tuple(power_w)})
    fan, pump = np.concatenate([switches_of(run) for run in runs]).T

    def misses(log_factors: Floats) -> Floats:
        compressor = Compressor(scaled(mapped, ("trips",), log_factors))
        protection, errors_w = Protection.at_rest(outdoor_c[:1]), []
        # The steps around trips are enough to follow the evaporator.
        for at in np.flatnonzero(np.convolve(starved, np.ones(9), "same")):
            now = slice(at, at + 1)
            *mean_w, protection = compressor.run(
                protection,
                speed[now],
                fan[now],
                pump[now],
                nodes_c=nodes_c[now],
                outdoor_c=outdoor_c[now],
                duration_s=STEP_S,
            )
            errors_w.append(np.ravel(mean_w) - measured_w[:, at])
        return np.concatenate((np.ravel(errors_w) / 1000, PULL_TO_GUESS * log_factors))

    best = least_squares(misses, np.zeros(len(GUESS.trips)), max_nfev=12)
    return scaled(mapped, ("trips",), best.x)


def main(folder: Path) -> None:
    weather = read_boundary(folder / BOUNDARY_NAME, "constant").weather
    runs = [read_run(path) for path in sorted(folder.glob("excitation/hp_*.csv"))]
    fitted = fit_heat_pump(fit_network(weather, runs), weather, runs)
    short = json.loads(
        fitted.model_dump_json(), parse_float=lambda text: float(f"{float(text):.6g}")
    )
    PARAMETERS_FILE.write_text(json.dumps(short, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
