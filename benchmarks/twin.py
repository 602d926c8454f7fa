"""The twin beside BOPTEST's Modelica model, on runs that it was not fitted to, and its speed.

python -m benchmarks.twin DATA/boptest
"""

import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from benchmarks.twin_runs import BOUNDARY_NAME, read_run, replay
from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.trainer.evaluation.kpis import run_case, run_period
from heatpilot.trainer.sim.boptest.boundary import generated_boundary, read_boundary
from heatpilot.trainer.sim.boptest.case import Case
from heatpilot.trainer.sim.boptest.facts import TEST_DAYS, PeriodName
from heatpilot.trainer.sim.boptest.network import ZONE
from heatpilot.trainer.sim.boptest.opening import open_case
from heatpilot.trainer.sim.boptest.physics import random_variants
from heatpilot.trainer.sim.boptest.twin import Twin
from heatpilot.trainer.sim.plant import Stateless
from heatpilot.trainer.sim.rollout import Simulation, simulate
from tests.support.boptest import Server

# Cost and discomfort under the highly dynamic price. The PI's are BOPTEST's published baseline.
MODELICA = {
    ("PI", "peak"): (0.9088, 8.38),
    ("PI", "typical"): (0.4127, 9.44),
    ("on below 21.2 °C", "peak"): (0.656, 0.0),
    ("on below 21.2 °C", "typical"): (0.269, 5.6),
}


def on_below(obs: Signals[Floats]) -> Floats:
    return (obs.indoor_c < 21.2).astype(float)


def run_on_below(case: Case, period: PeriodName) -> Signals[float]:
    case.begin_period(period)
    return run_case(case, Stateless(on_below))[0]


def open_loop_row(twin: Twin, path: Path) -> list[str]:
    """No measurement corrects the twin, so each day's error includes that of the days before."""
    run = read_run(path)
    nodes_c, flows = replay(twin.physics, run)
    squares = (nodes_c[:, ZONE] - run.measured_c[:, ZONE]).reshape(-1, STEPS_PER_DAY) ** 2
    daily_k = np.sqrt(squares.mean(axis=1))
    energy_percent = 100 * (flows.electricity_w.sum() / run.electricity_w.sum() - 1)
    errors_k = daily_k[0], np.sqrt(squares.mean()), daily_k.max()
    within = f"{np.count_nonzero(daily_k <= 0.2)} of {len(daily_k)}"
    return [
        path.stem,
        *(f"{error:.3f} K" for error in errors_k),
        within,
        f"{energy_percent:+.2f} %",
    ]


def microseconds_a_step(case: Case, commands: Floats) -> str:
    """Of this thread, so that a server's own time is left out."""
    case.begin(40)
    simulation = Simulation.of(case, case.conditions(len(commands)))
    started = time.thread_time()
    for command in commands:
        simulation.observe()
        simulation.step(Signals(modulation=command[None]))
    return f"{1e6 * (time.thread_time() - started) / len(commands):.0f} µs"


def batch_microseconds(twins: Twin) -> str:
    """For each twin, under an on/off thermostat."""
    twins.begin(np.array([40]))
    started = time.thread_time()
    simulate(twins, Stateless(on_below), twins.conditions(STEPS_PER_WEEK))
    return f"{1e6 * (time.thread_time() - started) / STEPS_PER_WEEK / len(twins.variants):.1f} µs"


def main(folder: Path) -> None:
    twin = Twin(read_boundary(folder / BOUNDARY_NAME, "highly_dynamic"))
    generated = Twin(generated_boundary("highly_dynamic"))
    print_table(
        (
            "held-out run",
            "RMSE, first 24 h",
            "all 14 days",
            "worst 24 h",
            "days within 0.2 K",
            "energy",
        ),
        (open_loop_row(twin, folder / f"excitation/holdout_hp_{name}.csv") for name in TEST_DAYS),
    )
    rows = []
    for (name, period), (cost, discomfort) in MODELICA.items():
        on_file, on_generated = (
            run_period(case, None, period) if name == "PI" else run_on_below(case, period)
            for case in (twin, generated)
        )
        scores = [f"{each.cost_tot:.3f} / {each.tdis_tot:.1f}" for each in (on_file, on_generated)]
        error = f"{100 * (on_file.cost_tot / cost - 1):+.1f} %"
        rows.append((name, period, f"{cost:.3f} / {discomfort:.1f}", scores[0], error, scores[1]))
    print_table(("EUR/m² / K h", "period", "Modelica", "twin", "cost", "generated year"), rows)
    commands = np.random.default_rng(0).random((5000, 3))
    with Server() as server, open_case(server.url) as remote:
        over_http = microseconds_a_step(remote, commands[:300])
    variants = Twin(twin.boundary, random_variants(64))
    print_table(
        ("observe and advance", "CPU time"),
        (
            ("compressor", microseconds_a_step(twin, (commands[:, :1] > 0.6) * 1.0)),
            ("three actuators at random", microseconds_a_step(twin, commands)),
            ("each of 64 variants", batch_microseconds(variants)),
            ("the client's share over HTTP", over_http),
        ),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
