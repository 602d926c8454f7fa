"""Scores an actor in training, on weeks that it does not practise on."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch

from heatpilot.trainer.baselines.mpc import QUICK_REPLAN_STEPS, run_mpc
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.learning.actor import Actor
from heatpilot.trainer.learning.course import Course
from heatpilot.trainer.learning.devices import moved
from heatpilot.trainer.learning.episodes import Episodes
from heatpilot.trainer.learning.homes import Homes
from heatpilot.trainer.learning.rollout import roll_out
from heatpilot.trainer.learning.tapes import Tapes
from heatpilot.trainer.plants.generated_homes import generate_homes, winter_weeks
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.simulation import Conditions, Trajectory, stack_rows

_GENERATED_HOMES, _GENERATED_SEED = 48, 2**31 + 1


class Validation:
    """`conditions` and `mpc` have a row for each week of one house, or for each of many houses.

    Along a home axis, row r belongs to home r % homes.
    """

    def __init__(self, homes: Homes, conditions: Conditions, mpc: Trajectory) -> None:
        self.conditions, self.mpc = conditions, mpc
        self._homes = homes
        self._tapes = Tapes.of(conditions, len(conditions.price), np.random.default_rng(0))

    @classmethod
    def of_house(cls, house: House, weeks: Sequence[Season]) -> Self:
        conditions = Conditions.of(house, weeks)
        return cls(Homes.of([house]), conditions, run_mpc(house, conditions, QUICK_REPLAN_STEPS))

    @classmethod
    def of_generated_homes(cls) -> Self:
        homes = generate_homes(_GENERATED_SEED, _GENERATED_HOMES)
        each = [cls.of_house(h.house, winter_weeks(h, seed, 1)) for seed, h in enumerate(homes)]
        mpc = stack_rows([one.mpc for one in each])
        # Large and small homes count alike.
        bill = np.abs(mpc.price * mpc.electricity_kwh).sum(axis=1, keepdims=True)
        mpc = mpc._replace(price=mpc.price / (bill + 0.1 * np.median(bill)))
        conditions = stack_rows([one.conditions for one in each])
        return cls(Homes.of([home.house for home in homes]), conditions, mpc)

    @torch.no_grad()
    def run(self, actor: Actor) -> Trajectory:
        """As its file would run: without noise, and knowing only what it holds of the house."""
        device = actor.told.device
        homes, tapes = moved((self._homes, self._tapes), device)
        episodes = Episodes.in_order(homes, tapes, actor.empty_memory(len(self.mpc.price)))
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            steps = self.conditions.steps
            course = Course.ahead(homes, tapes, episodes, steps, explored_actuators=0)
        run, _ = roll_out(actor, course, episodes)
        return self.mpc._replace(
            indoor_c=run.state[1:, :, 0].T.cpu().numpy(),
            modulation=run.modulation.T.cpu().numpy(),
            electricity_kwh=run.electricity_kwh.T.cpu().numpy(),
        )
