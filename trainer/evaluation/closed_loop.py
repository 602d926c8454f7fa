"""Runs a controller against a simulation."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from heatpilot.shared.actor_file import ActorFile, ActorInfo, Observation
from heatpilot.shared.actuators import all_commands, is_cold
from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.guard import GuardState, Rule, guard

if TYPE_CHECKING:  # it loads torch, which scoring on BOPTEST does without
    from heatpilot.trainer.plants.simulation import Simulation, Trajectory

# A controller keeps its own state, so each run needs a new one. It returns the modulation (B,).
Controller = Callable[[Observation], Floats]


def run_closed_loop(simulation: Simulation, controller: Controller) -> Trajectory:
    while not simulation.finished:
        simulation.advance(controller(simulation.observe()))
    return simulation.trajectory()


def behind_guard(propose: Controller, info: ActorInfo, batch: int) -> Controller:
    guarded = _guard_of(info, batch)
    return lambda seen: guarded(seen, propose(seen))[0]


def proposals_of(actor: ActorFile, batch: int) -> Controller:
    wishes_for = _wishes_of(actor, batch)
    return lambda seen: wishes_for(seen)[:, 0]


def commands_of(actor: ActorFile) -> Callable[[Observation], Floats]:
    """One house's commands (A,)."""
    commands_for = batch_commands_of(actor, actor.info, 1)
    return lambda seen: commands_for(seen)[0]


def batch_commands_of(
    actor: ActorFile, info: ActorInfo, batch: int
) -> Callable[[Observation], Floats]:
    """The commands (B, A), as the edge agent gives them."""
    wishes_for, guarded = _wishes_of(actor, batch), _guard_of(info, batch)

    def commands_for(seen: Observation) -> Floats:
        wishes = wishes_for(seen)
        is_sound = np.isfinite(wishes).all(axis=1)
        speed, rule = guarded(seen, np.where(is_sound, wishes[:, 0], np.nan))
        cold = is_cold(seen.indoor_c, seen.lower_c)
        return all_commands(speed, wishes, rule == Rule.PROPOSAL, cold)

    return commands_for


def _guard_of(info: ActorInfo, batch: int) -> Callable[[Observation, Floats], tuple[Floats, Ints]]:
    state = GuardState.at_rest(batch)

    def guarded(seen: Observation, proposal: Floats) -> tuple[Floats, Ints]:
        nonlocal state
        state, rule = guard(
            info.limits,
            info.thermostat,
            state,
            proposal,
            indoor_c=seen.indoor_c,
            lower_c=seen.lower_c,
            upper_c=seen.upper_c,
        )
        return state.pump.modulation, rule

    return guarded


def _wishes_of(actor: ActorFile, batch: int) -> Callable[[Observation], Floats]:
    memory = actor.empty_memory(batch)

    def wishes_for(seen: Observation) -> Floats:
        nonlocal memory
        applied = seen.applied[:, : actor.actuators]
        if lacking := actor.actuators - applied.shape[1]:
            # In a house, fan and pump run with the compressor.
            applied = np.hstack((applied, np.repeat(applied[:, :1] > 0, lacking, axis=1)))
        modulation, memory = actor.act(seen._replace(applied=applied), memory)
        return modulation.astype(float)

    return wishes_for
