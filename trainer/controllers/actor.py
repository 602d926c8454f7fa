"""An actor file as a `Controller`, and the guard that any controller's proposals pass."""

from typing import Any, NamedTuple, Self

import numpy as np

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.actuators import all_commands, is_cold, with_switches
from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import GuardState, Limits, Rule, guard
from heatpilot.shared.spec import Signals
from heatpilot.shared.thermostat import Thermostat
from heatpilot.trainer.sim.plant import Controller, Stateless


class FileActor(NamedTuple):
    """Its actions are the file's outputs, and its carry is the file's memory."""

    file: ActorFile

    def reset(self, batch: int) -> Floats:
        return self.file.empty_memory(batch)

    def act(self, obs: Signals[Floats], carry: Floats) -> tuple[Signals[Floats], Floats]:
        if "applied" in obs and obs.applied.shape[1] != self.file.actuators:
            obs = obs.replace(applied=with_switches(obs.applied)[:, : self.file.actuators])
        return self.file.act(obs, carry)


class Guarded(NamedTuple):
    """A controller whose modulation passes the guard, as it would in the edge agent."""

    proposer: Controller[Floats]
    limits: Limits
    thermostat: Thermostat = Thermostat()

    @classmethod
    def actor(cls, file: ActorFile, limits: Limits) -> Self:
        return cls(FileActor(file), limits, file.info.thermostat)

    @classmethod
    def fallback(cls, thermostat: Thermostat, limits: Limits) -> Self:
        """The thermostat alone: what the guard does when nothing is proposed."""
        return cls(Stateless(lambda obs: np.full_like(obs.indoor_c, np.nan)), limits, thermostat)

    def reset(self, batch: int) -> tuple[Any, GuardState]:
        return self.proposer.reset(batch), GuardState.at_rest(batch)

    def act(self, obs: Signals[Floats], carry: Any) -> tuple[Signals[Floats], Any]:
        action, own = self.proposer.act(obs, carry[0])
        proposal = action["modulation"].astype(float)
        state, rule = guard(
            self.limits,
            self.thermostat,
            carry[1],
            np.where(np.isfinite(proposal).all(axis=1), proposal[:, 0], np.nan),
            indoor_c=obs["indoor_c"],
            lower_c=obs["lower_c"],
            upper_c=obs["upper_c"],
        )
        commands = state.pump.modulation[:, None]
        if proposal.shape[1] > 1:
            cold = is_cold(obs.indoor_c, obs.lower_c)
            commands = all_commands(state.pump.modulation, proposal, rule == Rule.PROPOSAL, cold)
        return action.replace(modulation=commands), (own, state)
