"""Runs the exported file behind the guard, beside the tuned thermostat and MPC."""

from dataclasses import asdict
from typing import Any

import torch

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.thermostat import Thermostat
from heatpilot.shared.validation import UserError
from heatpilot.trainer.baselines.mpc import run_mpc
from heatpilot.trainer.baselines.thermostat import run_thermostat, tune_thermostat
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.closed_loop import behind_guard, proposals_of, run_closed_loop
from heatpilot.trainer.evaluation.house_choice import guard_settings
from heatpilot.trainer.evaluation.imperfect import on_typical_gateway
from heatpilot.trainer.evaluation.results import Comparison, Contender
from heatpilot.trainer.evaluation.scores import deviation_k, score
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import Conditions, Simulation, Trajectory


@torch.inference_mode()
def run_actor(
    actor: ActorFile, house: House, conditions: Conditions, *, on_gateway: bool = False
) -> Trajectory:
    if actor.actuators != 1:
        raise UserError(f"the actor drives {actor.actuators} actuators, but the house has 1")
    batch = len(conditions.price)
    controller = behind_guard(proposals_of(actor, batch), guard_settings(actor, house), batch)
    if on_gateway:
        controller = on_typical_gateway(controller, conditions)
    return run_closed_loop(Simulation(LinearPlant.of([house]), conditions), controller)


def compare(
    actor: ActorFile, house: House, split: Split, tuned: Thermostat | None = None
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
    return Comparison(house, split.test, describe_data(split), runs, scores)


def describe_data(split: Split) -> str:
    weather = (
        f"weather from {split.weather_source}" if split.weather_source else "generated weather"
    )
    prices = f"prices from {split.price_source}" if split.price_source else "generated prices"
    return f"{weather} and {prices}"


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
    }
