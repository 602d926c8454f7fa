"""Runs a controller against a simulation."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from heatpilot.shared.actor_file import ActorFile, ActorInfo, Observation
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
    """One house's commands (A,), as the edge agent gives them.

    Fan and pump follow the compressor whenever it is the guard that runs it.
    """
    wishes_for, guarded = _wishes_of(actor, 1), _guard_of(actor.info, 1)

    def command(seen: Observation) -> Floats:
        wishes = wishes_for(seen._replace(applied=seen.applied[:, : actor.actuators]))[0]
        is_sound = np.isfinite(wishes).all()
        (speed,), (rule,) = guarded(seen, np.where(is_sound, wishes[:1], np.nan))
        is_actors = rule == Rule.PROPOSAL and (wishes[0] > 0 or speed == 0)
        return np.array([speed, *np.where(is_actors, wishes[1:].clip(0, 1), speed > 0)])

    return command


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
        modulation, memory = actor.act(seen, memory)
        return modulation.astype(float)

    return wishes_for
