"""The Trans-SAC paper's tables and figures from our runs, on ten homes with home 18 as the source.

Every learner trains on the season's other weeks, and is scored on the test weeks as it goes.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from statistics import fmean, median
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from benchmarks.commands import RUNS, in_parallel
from benchmarks.convergence import converged_at, mean_curve, point_at
from benchmarks.paper import HOMES, judge, paper_split, real_home
from benchmarks.tables import print_table
from heatpilot.shared.tariff import Tariff
from heatpilot.trainer.algorithms.settings import FINE_TUNING, choose_settings
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.evaluation.runs import run_thermostat, tune_thermostat
from heatpilot.trainer.pages import charts
from heatpilot.trainer.pipeline.job import Job, trainer_for
from heatpilot.trainer.research.regimes import REGIMES, distance
from heatpilot.trainer.research.sb3 import Span, train_baseline
from heatpilot.trainer.sim.generated_homes import generate_homes
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.plant import Controller
from heatpilot.trainer.sim.rollout import simulate
from heatpilot.trainer.tasks.linear import Validation
from heatpilot.trainer.tasks.transfer import Source, Transfer

Curves = dict[str, list[list[CurvePoint]]]  # for each learner, a curve for each home

POINTS = 10
SOURCE_BUDGETS = 4
CONVERGED_GAP_PERCENT, CONVERGED_OUT_OF_BAND_PERCENT = 10.0, 2.0
UPDATES = {"model": 200, "model-free": 1000}
STEPS: dict[str, int] = {"dqn": 20_000, "ppo": 33_600}
FIGURES = RUNS / "figures"


def ten_homes() -> list[House]:
    """As in the paper, every heater is ideal and prices are bare."""
    generated = [
        home.house.model_copy(
            update={
                "heat_pump": HeatPump(capacity_kw=pump.capacity_kw[:1], cop=((0, 1),)),
                "tariff": Tariff(),
            }
        )
        for home in generate_homes(2026, 5)
        for pump in [home.house.heat_pump]
    ]
    return [*map(real_home, HOMES), *generated]


def run_sac(
    house: House, weeks: Validation, mode: str, scale: float, transfer: Transfer | None
) -> tuple[Source, list[CurvePoint]]:
    updates = round(UPDATES[mode] * scale)
    given = {"mode": mode, "updates": updates, "validations": 1, "practice_weeks": 192}
    copies = transfer and transfer.regime.copies_weights
    training = trainer_for(
        Job(
            house,
            paper_split(),
            choose_settings(given, mode, FINE_TUNING if copies else {}),
            transfer,
        )
    )

    def point() -> CurvePoint:
        run = weeks.run(training.learner.actor if training.updates else training.best)
        return point_at(run, weeks.mpc, training.update, training.simulated_steps, training.seconds)

    curve = [point()]
    curve += [point() for _ in training.run() if training.update * POINTS % updates < POINTS]
    return Source(
        house.name, training.learner.actor, training.learner.critics.state_dict(), house
    ), curve


def run_baseline(
    house: House, weeks: Validation, algorithm: str, scale: float, source: Any
) -> tuple[Any, list[CurvePoint]]:
    curve, budget = [], STEPS[algorithm] * scale

    def watch(steps: int, seconds: float, controller: Controller) -> None:
        run = simulate(house_plant(house), controller, weeks.conditions)
        curve.append(point_at(run, weeks.mpc, steps, steps, seconds))

    spans: dict[str, Any] = {"budget": Span(steps=budget), "every": Span(steps=budget / POINTS)}
    return train_baseline(
        algorithm, house, paper_split().train, source=source, watcher=watch, **spans
    ), curve


def run_family(scale: float, family: str) -> Curves:
    """One kind of learner on every home. The source's own home has no transfer."""
    homes = ten_homes()
    judges = [judge(house) for house in homes]
    pairs = list(zip(homes, judges, strict=True))
    if family == "thermostat":
        runs = (
            run_thermostat(h, j.conditions, tune_thermostat(h, paper_split().validation))
            for h, j in pairs
        )
        return {
            "MPC": [[CurvePoint.of(j.mpc, j.mpc)] for j in judges],
            "tuned thermostat": [
                [CurvePoint.of(run, j.mpc)] for run, j in zip(runs, judges, strict=True)
            ],
        }
    if family in STEPS:
        learner, _ = run_baseline(*pairs[0], family, SOURCE_BUDGETS * scale, None)
        return {
            f"{family.upper()}, no transfer": [
                run_baseline(*pair, family, scale, None)[1] for pair in pairs
            ],
            f"{family.upper()}, full": [
                run_baseline(*pair, family, scale, learner)[1] for pair in pairs[1:]
            ],
        }
    source, _ = run_sac(*pairs[0], family, SOURCE_BUDGETS * scale, None)
    curves = {
        f"SAC {family}, no transfer": [run_sac(*pair, family, scale, None)[1] for pair in pairs]
    }
    for regime in REGIMES if family == "model" else ("zero-shot", "full"):
        transfer = Transfer(source, REGIMES[regime])
        curves[f"SAC {family}, {regime}"] = [
            run_sac(*pair, family, scale, transfer)[1] for pair in pairs[1:]
        ]
    return curves


def steps_to_converge(curve: list[CurvePoint]) -> float:
    point = converged_at(curve, CONVERGED_GAP_PERCENT, CONVERGED_OUT_OF_BAND_PERCENT)
    return point.simulated_steps if point else np.inf


def row(name: str, curves: list[list[CurvePoint]]) -> tuple[str, ...]:
    ends, steps = [curve[-1] for curve in curves], list(map(steps_to_converge, curves))
    return (
        name,
        f"{ends[0].simulated_steps:,} in {fmean(end.seconds for end in ends):.0f} s",
        f"{fmean(end.cost_gap_percent for end in ends):.1f}",
        f"{fmean(end.out_of_band_percent for end in ends):.2f}",
        f"{fmean(end.max_deviation_k for end in ends):.2f}",
        f"{np.isfinite(steps).sum()} of {len(steps)}",
        f"{median(steps):,.0f}".replace("inf", "never"),
    )


@charts.chart(7, 1.8, 1.8)
def learning_curves(panels: Sequence[Axes], curves: Curves) -> None:
    for name, each in curves.items():
        points = mean_curve(each)
        steps, label = [p.simulated_steps / 1e6 for p in points], name.split(", ")[1]
        panels[0].plot(steps, [p.cost_gap_percent for p in points], ".-", label=label)
        panels[1].plot(steps, [p.out_of_band_percent for p in points], ".-")
    for panel, title in zip(panels, ("Cost gap, %", "Steps out of band, %"), strict=True):
        panel.set_title(title)
        charts.compress_large_values(panel, 3)
    panels[0].legend(ncols=3)
    panels[1].set_xlabel("Million simulated steps")


@charts.chart(7, 2.4)
def convergence_by_distance(panels: Sequence[Axes], distances: list[float], steps: Any) -> None:
    panels[0].plot(distances, steps / 1e6, "o", color=charts.BLUE)
    panels[0].set(title="Million steps to converge with Trans-SAC", xlabel="Distance from home 18")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--scale", type=float, default=1, help="multiplies every budget")
    families = "model", "model-free", "dqn", "ppo", "thermostat"
    results = in_parallel(partial(run_family, options.parse_args().scale), families)
    curves = {name: each for family in results for name, each in family.items()}
    header = "learner", "steps a home", "gap, %", "out of band, %", "largest miss, K"
    print_table(
        (*header, "converged", "median steps to converge"), [row(*item) for item in curves.items()]
    )

    homes = ten_homes()
    distances = [distance(homes[0], house, homes) for house in homes[1:]]
    # A run that never converged stands at its budget.
    full = curves["SAC model, full"]
    steps = np.minimum(list(map(steps_to_converge, full)), full[0][-1].simulated_steps)
    correlation = np.corrcoef(distances, steps)[0, 1]
    print(f"Steps to converge correlate with distance at R = {correlation:.2f}.")
    FIGURES.mkdir(parents=True, exist_ok=True)
    (FIGURES / "learning-curves.svg").write_text(learning_curves(results[0]))
    (FIGURES / "learning-curves-model-free.svg").write_text(learning_curves(results[1]))
    (FIGURES / "distance.svg").write_text(convergence_by_distance(distances, steps))
    print(f"Figures: {FIGURES}")


if __name__ == "__main__":
    main()
