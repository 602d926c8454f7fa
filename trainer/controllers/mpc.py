"""Model predictive control that knows the true house, its state and the next 96 slots."""

from typing import Any, NamedTuple

import highspy
import numpy as np
import torch
from scipy import sparse
from scipy.linalg import toeplitz
from scipy.optimize import isotonic_regression

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.guard import PumpLimits
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_DAY
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.house import HEAT, USUAL_LIFT_K, House
from heatpilot.trainer.sim.linear import LinearPlant

# Planning every two hours costs about 0.1 % more than planning at each step.
QUICK_REPLAN_STEPS = 8
# A kelvin out of band for one step costs as much as 20 days of heating.
_MISS_PRICE = 20.0 * STEPS_PER_DAY
_STAGES = 4
_ROUNDING_SLOTS = 4
_DEVEX = 1
_SLOTS = np.arange(HORIZON_SLOTS, dtype=np.int32)


class LinearProgramme:
    """A condensed linear programme: the heat in each slot, and each slot's miss on either side.

    Only costs and bounds change from plan to plan, so each solve starts from the last one's basis.
    """

    def __init__(self, house: House, plant: LinearPlant) -> None:
        a = plant.a[0].numpy()
        room_rows = [np.eye(len(a))[0]]
        for _ in _SLOTS:
            room_rows.append(room_rows[-1] @ a)
        # Row k: what a state leaves in the room after k steps.
        self.room_after = np.array(room_rows)
        # Heat is counted in units of the usual demand, so that every house is equally well scaled.
        self.unit_kw = USUAL_LIFT_K / house.dynamics.steady_gains()[HEAT]
        pulse_k = self.room_after[:-1] @ plant.b[0, :, HEAT].numpy() * self.unit_kw
        self._stage_costs = stage_costs = _stage_costs(plant)
        self._heats = np.arange(len(stage_costs) * HORIZON_SLOTS, dtype=np.int32)
        self._solver: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, setting in ("output_flag", False), ("presolve", "off"), ("threads", 1):
            self._solver.setOptionValue(option, setting)
        identity = np.eye(HORIZON_SLOTS)
        stages = [np.tril(toeplitz(pulse_k))] * len(stage_costs)
        rows = sparse.csr_array(np.hstack([*stages, identity, -identity]))
        columns = rows.shape[1]
        self._solver.addVars(columns, np.zeros(columns), np.full(columns, np.inf))
        self._solver.changeColsCost(
            columns, np.arange(columns, dtype=np.int32), np.full(columns, _MISS_PRICE)
        )
        free = np.full(HORIZON_SLOTS, np.inf)
        self._solver.addRows(
            HORIZON_SLOTS, -free, free, rows.nnz, rows.indptr[:-1], rows.indices, rows.data
        )

    def move_on(self) -> None:
        """Shifts the last plan's basis by a slot, from where the next takes few iterations."""
        basis = self._solver.getBasis()
        for part in "col_status", "row_status":
            status = getattr(basis, part)
            days = (status[at : at + HORIZON_SLOTS] for at in range(0, len(status), HORIZON_SLOTS))
            setattr(basis, part, [each for day in days for each in (*day[1:], day[0])])
        # This spares HiGHS the exact pricing weights of a new basis.
        self._solver.setOptionValue("simplex_dual_edge_weight_strategy", _DEVEX)
        self._solver.setBasis(basis)

    def plan(self, price: Floats, most_heat: Floats, lower_k: Floats, upper_k: Floats) -> Floats:
        """The heat in each slot that keeps the rise over an unheated house within the bounds."""
        heats, stages = self._heats, len(self._stage_costs)
        self._solver.changeColsCost(len(heats), heats, np.outer(self._stage_costs, price).ravel())
        most = np.tile(most_heat / stages, stages)
        self._solver.changeColsBounds(len(heats), heats, np.zeros(len(heats)), most)
        self._solver.changeRowsBounds(HORIZON_SLOTS, _SLOTS, lower_k, upper_k)
        self._solver.run()
        if self._solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            # A stale basis can be too ill-conditioned to go on from.
            self._solver.clearSolver()
            self._solver.run()
        by_stage = np.reshape(self._solver.getSolution().col_value[: len(heats)], (stages, -1))
        return np.asarray(by_stage.sum(axis=0))


class _Plans(NamedTuple):
    planners: list[LinearProgramme]
    modulation: Floats  # (B, steps + 96), as planned so far
    next_plan_step: Ints
    step: int = 0


class Mpc:
    """A `Controller` that is an oracle: it is built for its conditions, and reads the state `x`.

    The reference plans anew at each step. Planning less often is quicker and nearly as good.
    """

    def __init__(self, house: House, conditions: Conditions, replan_steps: int = 1) -> None:
        self._house, self._replan_steps = house, replan_steps
        self._plant = plant = LinearPlant.of([house])
        planner, outdoor_c = (
            LinearProgramme(house, plant),
            torch.tensor(conditions.outdoor_c.T).double(),
        )
        self._room_after = planner.room_after[1:].T
        drifts = plant.drift(outdoor_c, torch.tensor(conditions.solar_w_m2.T).double()).numpy()
        responses_c = [
            _weather_response_c(planner.room_after[:-1], d) for d in drifts.swapaxes(0, 1)
        ]
        self._weather_c = np.stack(responses_c, axis=1)
        self._most_heat = house.heat_pump.capacity_kw_at(conditions.outdoor_c) / planner.unit_kw
        price = conditions.price * plant.at_full_load(outdoor_c)[1].numpy().T / self._most_heat
        level = np.abs(price).mean(axis=1, keepdims=True)
        self._price = price / np.where(level > 0, level, 1.0)

    def reset(self, batch: int) -> _Plans:
        planners = [LinearProgramme(self._house, self._plant) for _ in range(batch)]
        return _Plans(planners, np.zeros_like(self._price), np.zeros(batch, int))

    def act(self, obs: Signals[Floats], carry: _Plans) -> tuple[Signals[Floats], _Plans]:
        planners, planned, next_plan_step, now = carry
        ahead = slice(now, now + HORIZON_SLOTS)
        unheated_c = obs.x @ self._room_after + self._weather_c[now]
        lower_k, upper_k = obs.lower_c - unheated_c, obs.upper_c - unheated_c
        is_off_plan = np.abs(obs.applied[:, 0] - planned[:, now - 1]) > 1e-6
        for row in np.flatnonzero(is_off_plan | (next_plan_step <= now)):
            if now and self._replan_steps == 1:
                planners[row].move_on()
            most = self._most_heat[row, ahead]
            heat = planners[row].plan(self._price[row, ahead], most, lower_k[row], upper_k[row])
            planned[row, ahead] = heat / most
            next_plan_step[row] = now + min(self._replan_steps, HORIZON_SLOTS)
        wanted = rounded_up(self._house.heat_pump, planned[:, now], lower_k)
        return Signals(modulation=wanted[:, None].clip(0, 1)), carry._replace(step=now + 1)


def rounded_up(limits: PumpLimits, wanted: Floats, lower_k: Floats) -> Floats:
    """A linear plan cannot hold a minimum modulation. Heat that is needed soon is rounded up."""
    needed_soon = (wanted > 1e-4) & (lower_k[..., :_ROUNDING_SLOTS].max(axis=-1) > 0)
    return np.asarray(np.maximum(wanted, needed_soon * limits.min_modulation))


def _stage_costs(plant: LinearPlant) -> Floats:
    """The relative cost of each equal stage of output, on the convex hull of the pump's curve."""
    stages = _STAGES if plant.low_flow_saving.any() else 1
    levels = torch.linspace(0, 1, stages + 1, dtype=plant.a.dtype)[:, None]
    rises = plant.electricity_kwh(levels, torch.ones(1)).diff(dim=0)[:, 0].numpy()
    return np.asarray(isotonic_regression(rises * stages).x)


def _weather_response_c(room_after: Floats, drift: Floats) -> Floats:
    """(steps, 96): the room in each coming slot, from a state of zero and without heat."""
    steps = len(drift) - HORIZON_SLOTS
    response_c = np.zeros((steps, HORIZON_SLOTS))
    for slot in _SLOTS:
        response_c[:, slot:] += drift[slot : slot + steps] @ room_after[: HORIZON_SLOTS - slot].T
    return response_c
