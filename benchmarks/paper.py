"""The paper benchmark: five real homes on the Trans-SAC paper's season."""

import os
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from statistics import fmean

import pandas as pd

from benchmarks.tables import mean_and_range, print_table
from heatpilot.shared.schedule import Schedule
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_WEEK
from heatpilot.trainer.controllers.mpc import Mpc
from heatpilot.trainer.data.season import Season, Split
from heatpilot.trainer.evaluation.results import Comparison, Contender
from heatpilot.trainer.evaluation.runs import run_mpc
from heatpilot.trainer.sim.conditions import Conditions, Trajectory
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import read_house
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.rollout import Simulation, rollout
from heatpilot.trainer.tasks.homes import Homes
from heatpilot.trainer.tasks.linear import Validation

HOMES = ("18", "63", "228", "1404", "1448")
TEST_WEEKS = (3, 9, 15, 21)
_A_MONDAY = datetime(2023, 10, 2, tzinfo=UTC)


def reference_data() -> Path:
    if "HEATPILOT_REFERENCE_DATA" not in os.environ:
        sys.exit("Set HEATPILOT_REFERENCE_DATA to the folder of real homes, weather and prices.")
    return Path(os.environ["HEATPILOT_REFERENCE_DATA"])


def home_file(home: str) -> Path:
    return reference_data() / "buildings" / f"home_{home}.json"


def real_home(home: str) -> House:
    return read_house(home_file(home))


@cache
def paper_season() -> Season:
    table = pd.read_csv(reference_data() / "paper" / "weather_price_15min.csv")
    outdoor_c, solar_w_m2, per_mwh = table[["t_ambient_C", "solar_W_m2", "price_eur_mwh"]].values.T
    return Season(_A_MONDAY, "UTC", outdoor_c, solar_w_m2, per_mwh / 1000)


def authors_run() -> Trajectory:
    """Our MPC where the authors ran theirs: home 18 in a fixed band, with all states at 21 degC."""
    house = real_home("18").model_copy(update={"schedule": Schedule(lower_c=20, upper_c=22)})
    conditions = Conditions.of(house, [paper_season().cut(0, 24 * STEPS_PER_WEEK + HORIZON_SLOTS)])
    simulation, mpc = Simulation.of(house_plant(house), conditions), Mpc(house, conditions)
    simulation.state["x"] = simulation.state.x * 0 + 21
    rollout(simulation, mpc, mpc.reset(1))
    return Trajectory.of(simulation.outcomes(), conditions)


def paper_weeks(numbers: tuple[int, ...] = TEST_WEEKS) -> tuple[Season, ...]:
    steps = STEPS_PER_WEEK + HORIZON_SLOTS
    return tuple(paper_season().cut(number * STEPS_PER_WEEK, steps) for number in numbers)


def paper_split() -> Split:
    """Week 0 and the weeks that lie midway between test weeks validate. The rest train."""
    train = (
        paper_season().cut(
            week * STEPS_PER_WEEK + HORIZON_SLOTS, 2 * STEPS_PER_WEEK - HORIZON_SLOTS
        )
        for week in (1, 4, 7, 10, 13, 16, 19, 22)
    )
    return Split(tuple(train), paper_weeks((0, 6, 12, 18)), paper_weeks(), "the paper", "the paper")


@cache
def judge(house: House) -> Validation:
    """Scores a learner on the test weeks, for curves that nothing is selected by."""
    conditions = Conditions.of(house, paper_weeks())
    return Validation(Homes.of([house]), conditions, run_mpc(house, conditions))


def print_scores(comparisons: Mapping[str, Sequence[Comparison]]) -> None:
    """A row for each home, over its seeds, and one for all of them."""

    def row(name: str, runs: Sequence[Comparison]) -> list[str]:
        def mean(contender: Contender, score: str) -> float:
            return fmean(getattr(run.scores[contender], score) for run in runs)

        return [
            name,
            mean_and_range([run.cost_gap_percent() for run in runs]),
            f"{mean('actor', 'out_of_band_percent'):.2f}",
            f"{max(run.scores['actor'].max_deviation_k for run in runs):.2f}",
            f"{mean('actor', 'roughness'):.3f} / {mean('mpc', 'roughness'):.3f}",
            *(
                f"{fmean(run.cost_gap_percent(other) for run in runs):.1f} / "
                f"{mean(other, 'out_of_band_percent'):.2f}"
                for other in ("gateway", "thermostat")
            ),
        ]

    header = "home", "gap, %", "out of band, %", "largest miss, K", "roughness / MPC's"
    everything = [run for runs in comparisons.values() for run in runs]
    print_table(
        (*header, "imperfect inputs: gap / out", "thermostat: gap / out"),
        [*(row(*item) for item in comparisons.items()), row("all", everything)],
    )
