"""Runs a controller against a simulation."""

from collections.abc import Callable

from heatpilot.shared.actor_file import ActorFile, ActorInfo, Observation
from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import GuardState, guard
from heatpilot.trainer.plants.simulation import Simulation, Trajectory

# A controller keeps its own state, so each run needs a new one. It returns the modulation (B,).
Controller = Callable[[Observation], Floats]


def run_closed_loop(simulation: Simulation, controller: Controller) -> Trajectory:
    while not simulation.finished:
        simulation.advance(controller(simulation.observe()))
    return simulation.trajectory()


def behind_guard(propose: Controller, info: ActorInfo, batch: int) -> Controller:
    state = GuardState.at_rest(batch)

    def control(seen: Observation) -> Floats:
        nonlocal state
        state, _ = guard(
            info.limits,
            info.thermostat,
            state,
            propose(seen),
            indoor_c=seen.indoor_c,
            lower_c=seen.lower_c,
            upper_c=seen.upper_c,
        )
        return state.pump.modulation

    return control


def proposals_of(actor: ActorFile, batch: int) -> Controller:
    memory = actor.empty_memory(batch)

    def propose(seen: Observation) -> Floats:
        nonlocal memory
        modulation, memory = actor.act(seen, memory)
        return modulation[:, 0].astype(float)

    return propose
