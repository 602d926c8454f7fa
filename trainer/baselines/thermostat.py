"""The thermostat baseline: setback and pre-heating, tuned for each house."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import torch

from heatpilot.shared.actor_file import ActorInfo, Observation
from heatpilot.shared.arrays import Floats
from heatpilot.shared.thermostat import Thermostat
from heatpilot.trainer.baselines.mpc import QUICK_REPLAN_STEPS, run_mpc
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.evaluation.closed_loop import behind_guard, run_closed_loop
from heatpilot.trainer.evaluation.scores import selection_score
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import (
    Conditions,
    Simulation,
    Trajectory,
    stack_rows,
    take_rows,
)

_CANDIDATES = 48
_ROUNDS = 4
_ELITE = 6
# Gain (for a house that warms 1 K in an hour of full heat), reset, margin and pre-heating.
_LOWEST = np.array([0.2, 0.25, 0.02, 0.05])
_HIGHEST = np.array([8.0, 24.0, 1.5, 8.0])


@torch.inference_mode()
def run_thermostat(
    house: House, conditions: Conditions, thermostat: Thermostat, plant: LinearPlant | None = None
) -> Trajectory:
    """It runs as the guard's fallback, so that the baseline is what the agent really does."""

    def propose_nothing(seen: Observation) -> Floats:
        return np.full_like(seen.indoor_c, np.nan)

    info = ActorInfo(limits=house.heat_pump.guard_limits())
    info = info.model_copy(update={"thermostat": thermostat})
    controller = behind_guard(propose_nothing, info, len(conditions.price))
    return run_closed_loop(Simulation(plant or LinearPlant.of([house]), conditions), controller)


def tune_thermostat(
    house: House, weeks: Sequence[Season], mpc: Trajectory | None = None
) -> Thermostat:
    """A cross-entropy search for the score by which actors are selected too.

    `mpc` is the quick MPC's run on these weeks, where it is at hand.
    """
    conditions = Conditions.of(house, weeks)
    mpc = mpc or run_mpc(house, conditions, QUICK_REPLAN_STEPS)
    capacity_kw = house.heat_pump.freezing_capacity_kw
    hour_rise_k = max(house.dynamics.step_response_k_per_kw(4)[-1] * capacity_kw, 0.1)
    for_house = np.array([1 / hour_rise_k, 1, 1, 1])
    lowest, highest = np.log(_LOWEST * for_house), np.log(_HIGHEST * for_house)

    rng = np.random.default_rng(0)
    elite = np.log([astuple(Thermostat())])
    drawn = rng.uniform(lowest, highest, (_CANDIDATES, len(lowest)))
    for _ in range(_ROUNDS):
        candidates = np.vstack([elite, drawn])
        elite = candidates[np.argsort(_scores(house, conditions, mpc, np.exp(candidates)))[:_ELITE]]
        near = elite[rng.integers(_ELITE // 2, size=_CANDIDATES)]
        drawn = np.clip(rng.normal(near, 0.7 * elite.std(axis=0) + 0.05), lowest, highest)
    return Thermostat(*map(float, np.exp(elite[0])))


def _scores(house: House, conditions: Conditions, mpc: Trajectory, settings: Floats) -> Floats:
    """Runs every row of `settings` on every week in one batch."""
    count, weeks = len(settings), len(conditions.price)
    columns: Any = settings.repeat(weeks, axis=0).T
    runs = run_thermostat(house, stack_rows([conditions] * count), Thermostat(*columns))
    each = np.arange(count * weeks).reshape(count, weeks)
    return np.array([selection_score(take_rows(runs, rows), mpc) for rows in each])
