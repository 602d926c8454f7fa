"""The report's saving a season, from four test weeks, beside that of the whole winter played."""

from datetime import datetime

import numpy as np
import torch

from benchmarks.commands import run_command
from benchmarks.tables import mean_and_range, print_table
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_WEEK
from heatpilot.trainer.data.holdout import TEST_WEEKS
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.data.sources import generated_season, load_split
from heatpilot.trainer.evaluation.metrics import costs
from heatpilot.trainer.evaluation.runs import run_actor, run_thermostat, tune_thermostat
from heatpilot.trainer.evaluation.season_saving import season_saving
from heatpilot.trainer.sim.conditions import Conditions, Trajectory
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house

WINTERS = 20
_FIRST_MONDAY = datetime.fromisoformat("2025-09-29")


def main() -> None:
    torch.set_num_threads(1)
    house = read_house(EXAMPLE_HOUSE)
    actor = run_command("transfer-example-0", "transfer", "--building", EXAMPLE_HOUSE).actor()
    thermostat = tune_thermostat(house, load_split(None, None, house.timezone).validation)

    def play(conditions: Conditions) -> tuple[Trajectory, Trajectory]:
        ours = run_actor(actor, house, conditions, on_gateway=True)
        return ours, run_thermostat(house, conditions, thermostat)

    winters = [
        generated_season(seed, _FIRST_MONDAY, 213, "UTC") for seed in range(100, 100 + WINTERS)
    ]
    tests = [
        tuple(
            winter.cut(week * STEPS_PER_WEEK, STEPS_PER_WEEK + HORIZON_SLOTS) for week in TEST_WEEKS
        )
        for winter in winters
    ]
    weekly = play(Conditions.of(house, sum(tests, ())))
    estimates, plain_percent = [], []
    for winter, test, rows in zip(
        winters, tests, np.arange(WINTERS * 4).reshape(-1, 4), strict=True
    ):
        ours, theirs = (run.rows(rows) for run in weekly)
        split = Split((winter,), (), test, None, None)
        estimates.append(
            season_saving(house, split, ours, {"thermostat": theirs}).against["thermostat"]
        )
        plain_percent.append(100 * (1 - _bills(ours).sum() / _bills(theirs).sum()))

    our_bills, bills = map(_bills, play(Conditions.of(house, winters)))
    true_percent = 100 * (1 - our_bills / bills)
    inside = [
        e.low_percent <= true <= e.high_percent
        for e, true in zip(estimates, true_percent, strict=True)
    ]
    print_table(
        ("", "saving, %", "thermostat's bill"),
        [
            ("the whole winter", mean_and_range(true_percent), mean_and_range(bills, 0)),
            (
                "the report",
                mean_and_range([e.percent for e in estimates]),
                mean_and_range([e.bill for e in estimates], 0),
            ),
            ("the test weeks' bills alone", mean_and_range(plain_percent), ""),
        ],
    )
    print(f"The report's range held the winter's saving in {sum(inside)} of {WINTERS} winters.")


def _bills(run: Trajectory) -> np.ndarray:
    return costs(run).sum(axis=1)


if __name__ == "__main__":
    main()
