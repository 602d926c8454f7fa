"""Runs the exported file in a house, behind the guard."""

import torch

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.validation import UserError
from heatpilot.trainer.evaluation.closed_loop import behind_guard, proposals_of, run_closed_loop
from heatpilot.trainer.evaluation.house_choice import guard_settings
from heatpilot.trainer.evaluation.imperfect import on_typical_gateway
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import (
    Conditions,
    Simulation,
    Trajectory,
)


@torch.inference_mode()
def run_actor(
    actor: ActorFile,
    house: House,
    conditions: Conditions,
    plant: LinearPlant | None = None,
    *,
    on_gateway: bool = False,
) -> Trajectory:
    """`plant` has the house that each row really is, where that is not `house`."""
    if actor.actuators != 1:
        raise UserError(f"the actor drives {actor.actuators} actuators, but the house has 1")
    batch = len(conditions.price)
    controller = behind_guard(proposals_of(actor, batch), guard_settings(actor, house), batch)
    if on_gateway:
        controller = on_typical_gateway(controller, conditions)
    return run_closed_loop(Simulation(plant or LinearPlant.of([house]), conditions), controller)
