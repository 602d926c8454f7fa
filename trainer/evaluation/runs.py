"""Each controller's run in a linear house, and the tuning of the baselines among them."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import torch

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.arrays import Floats
from heatpilot.shared.thermostat import Thermostat
from heatpilot.shared.validation import UserError
from heatpilot.trainer.controllers.actor import Guarded
from heatpilot.trainer.controllers.heating_curve import HeatingCurve
from heatpilot.trainer.controllers.mpc import QUICK_REPLAN_STEPS, Mpc
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.evaluation.metrics import cold_kelvin_hours, selection_score
from heatpilot.trainer.sim.conditions import Conditions, Trajectory
from heatpilot.trainer.sim.faults import typical_gateway
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.linear import LinearPlant, house_plant
from heatpilot.trainer.sim.rollout import simulate
from heatpilot.trainer.sim.wrappers import Faulty, OnNumpy

_CANDIDATES, _ROUNDS, _ELITE = 48, 4, 6
# Gain (for a house that warms 1 K in an hour of full heat), reset, margin and pre-heating.
_LOWEST = np.array([0.2, 0.25, 0.02, 0.05])
_HIGHEST = np.array([8.0, 24.0, 1.5, 8.0])
_CURVE_LEVELS_K = np.arange(-3, 3, 0.1)  # over the band's highest lower limit


@torch.inference_mode()
def run_actor(
    actor: ActorFile,
    house: House,
    conditions: Conditions,
    plant: LinearPlant | None = None,
    *,
    on_gateway: bool = False,
) -> Trajectory:
    """The file behind the guard. `plant` has each row's true house, where that is not `house`."""
    if actor.actuators != 1:
        raise UserError(f"the actor drives {actor.actuators} actuators, but the house has 1")
    plant = plant or LinearPlant.of([house])
    controller = Guarded.actor(actor, house.heat_pump.guard_limits())
    if on_gateway:
        return simulate(OnNumpy(Faulty(plant)), controller, *typical_gateway(conditions))
    return simulate(OnNumpy(plant), controller, conditions)


@torch.inference_mode()
def run_thermostat(
    house: House, conditions: Conditions, thermostat: Thermostat, plant: LinearPlant | None = None
) -> Trajectory:
    """The thermostat as the guard's fallback, so that the baseline is what the agent does."""
    controller = Guarded.fallback(thermostat, house.heat_pump.guard_limits())
    return simulate(OnNumpy(plant or LinearPlant.of([house])), controller, conditions)


@torch.inference_mode()
def run_mpc(house: House, conditions: Conditions, replan_steps: int = 1) -> Trajectory:
    controller = Mpc(house, conditions, replan_steps)
    return simulate(house_plant(house, limited=True), controller, conditions)


@torch.inference_mode()
def run_lowest_curve(house: House, conditions: Conditions, cold_hours: float) -> Trajectory:
    """The lowest heating curve that leaves at most so many kelvin-hours a week under the band."""
    weeks, levels_c = conditions.batch, conditions.lower_c.max() + _CURVE_LEVELS_K
    curves = HeatingCurve(house, levels_c.repeat(weeks))
    runs = simulate(house_plant(house, limited=True), curves, conditions.repeated(len(levels_c)))
    cold = cold_kelvin_hours(runs).reshape(-1, weeks).mean(axis=1)
    first = weeks * int(np.argmax(cold <= max(cold_hours, cold.min())))
    return runs.rows(slice(first, first + weeks))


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
    runs = run_thermostat(house, conditions.repeated(count), Thermostat(*columns))
    each = np.arange(count * weeks).reshape(count, weeks)
    return np.array([selection_score(runs.rows(rows), mpc) for rows in each])
