"""Runs an actor beside the tuned thermostat and MPC, on the test weeks."""

from dataclasses import asdict
from typing import Any

import torch

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.thermostat import Thermostat
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.metrics import (
    NOTICEABLE_KELVIN_HOURS,
    cold_kelvin_hours,
    deviation_k,
    metrics,
)
from heatpilot.trainer.evaluation.results import Baseline, Comparison, Contender
from heatpilot.trainer.evaluation.runs import (
    run_actor,
    run_lowest_curve,
    run_mpc,
    run_thermostat,
    tune_thermostat,
)
from heatpilot.trainer.evaluation.season_saving import season_saving
from heatpilot.trainer.sim.conditions import Conditions, Trajectory
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.linear import LinearPlant
from heatpilot.trainer.sim.uncertainty import plausible_houses


def compare(
    actor: ActorFile,
    house: House,
    split: Split,
    tuned: Thermostat | None = None,
    *,
    with_season: bool = True,
) -> Comparison:
    """Scores each controller. Unless given, a thermostat is tuned on the validation weeks."""
    thermostat = tuned or tune_thermostat(house, split.validation)
    conditions = Conditions.of(house, split.test)
    runs: dict[Contender, Trajectory] = {
        "actor": run_actor(actor, house, conditions),
        "gateway": run_actor(actor, house, conditions, on_gateway=True),
        "thermostat": run_thermostat(house, conditions, thermostat),
        "mpc": run_mpc(house, conditions),
    }
    scores = {name: metrics(run, deviation_k(runs["mpc"])) for name, run in runs.items()}
    season = None
    if with_season:
        # The curve is given the benefit of any discomfort that an owner would not notice.
        cold_hours = max(cold_kelvin_hours(runs["gateway"]).mean(), NOTICEABLE_KELVIN_HOURS)
        rivals: dict[Baseline, Trajectory] = {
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
    repeated = conditions.repeated(len(others))
    ours = run_actor(actor, house, repeated, plant, on_gateway=True)
    theirs = run_thermostat(house, repeated, thermostat, plant)
    each = torch.arange(len(others) * weeks).view(-1, weeks).numpy()
    return [
        (other, ours.rows(rows), theirs.rows(rows))
        for other, rows in zip(others, each, strict=True)
    ]


def metrics_record(comparison: Comparison) -> dict[str, Any]:
    """The comparison as metrics.json holds it."""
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
