"""Runs an actor beside the tuned thermostat and MPC, on the test weeks."""

from dataclasses import asdict
from typing import Any

import torch

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.thermostat import Thermostat
from heatpilot.trainer.baselines.heating_curve import run_lowest_curve
from heatpilot.trainer.baselines.mpc import run_mpc
from heatpilot.trainer.baselines.thermostat import run_thermostat, tune_thermostat
from heatpilot.trainer.comparison.results import Comparison, Contender, Rival
from heatpilot.trainer.comparison.season_saving import season_saving
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.actor_run import run_actor
from heatpilot.trainer.evaluation.scores import (
    NOTICEABLE_KELVIN_HOURS,
    cold_kelvin_hours,
    deviation_k,
    score,
)
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import (
    Conditions,
    Trajectory,
    stack_rows,
    take_rows,
)
from heatpilot.trainer.plants.uncertainty import plausible_houses


def compare(
    actor: ActorFile,
    house: House,
    split: Split,
    tuned: Thermostat | None = None,
    *,
    with_season: bool = True,
) -> Comparison:
    """On the test weeks. Unless it is given, the thermostat is tuned on the validation weeks."""
    thermostat = tuned or tune_thermostat(house, split.validation)
    conditions = Conditions.of(house, split.test)
    runs: dict[Contender, Trajectory] = {
        "actor": run_actor(actor, house, conditions),
        "gateway": run_actor(actor, house, conditions, on_gateway=True),
        "thermostat": run_thermostat(house, conditions, thermostat),
        "mpc": run_mpc(house, conditions),
    }
    scores = {name: score(run, deviation_k(runs["mpc"])) for name, run in runs.items()}
    season = None
    if with_season:
        # The curve is given the benefit of any discomfort that an owner would not notice.
        cold_hours = max(cold_kelvin_hours(runs["gateway"]).mean(), NOTICEABLE_KELVIN_HOURS)
        rivals: dict[Rival, Trajectory] = {
            "thermostat": runs["thermostat"],
            "curve": run_lowest_curve(house, conditions, cold_hours),
        }
        elsewhere = _in_other_houses(actor, thermostat, house, conditions)
        season = season_saving(house, split, runs["gateway"], rivals, elsewhere)
    return Comparison(house, split.test, split.description, runs, scores, season)


def _in_other_houses(
    actor: ActorFile, thermostat: Thermostat, house: House, conditions: Conditions
) -> list[tuple[House, Trajectory, Trajectory]]:
    others, weeks = plausible_houses(house)[1:], len(conditions.price)
    if not others:
        return []
    plant = LinearPlant.of(others).select(torch.arange(len(others)).repeat_interleave(weeks))
    repeated = stack_rows([conditions] * len(others))
    ours = run_actor(actor, house, repeated, plant, on_gateway=True)
    theirs = run_thermostat(house, repeated, thermostat, plant)
    each = torch.arange(len(others) * weeks).view(-1, weeks).numpy()
    return [
        (other, take_rows(ours, rows), take_rows(theirs, rows))
        for other, rows in zip(others, each, strict=True)
    ]


def metrics_of(comparison: Comparison) -> dict[str, Any]:
    """What `evaluate --json` prints, and metrics.json begins with."""
    return {
        "format": 1,
        "house": comparison.house.name,
        "data": comparison.data_source,
        "test_weeks": [week.start.isoformat() for week in comparison.weeks],
        **{
            name: {
                "cost_gap_percent": comparison.cost_gap_percent(name),
                "saving_percent": comparison.saving_percent(name),
                **asdict(scores),
            }
            for name, scores in comparison.scores.items()
        },
        **({"season": asdict(comparison.season)} if comparison.season else {}),
    }
