"""The MPC that an owner could run: a fitted model, a Kalman filter and a gateway's inputs."""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.linalg import block_diag, solve_discrete_are

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.trainer.controllers.mpc import LinearProgramme, rounded_up
from heatpilot.trainer.sim.house import CONSTANT, HEAT, OUTDOOR, SOLAR, House
from heatpilot.trainer.sim.linear import LinearPlant

_READING_ERROR_K = 0.035
# What the forecasts miss, above all the sun, is a state of the filter, and fades over hours.
# Its sizes are the kelvin by which it would lift the room for good.
_UNSEEN_FADING = 0.95
_UNSEEN_SUN_K, _UNSEEN_HEAT_K = 0.5, 0.1
_SLOTS = np.arange(HORIZON_SLOTS)


class KalmanMpc(NamedTuple):
    """A `Controller` that plans anew at each step, `margin_k` inside the band."""

    model: House
    margin_k: float
    reading_late_steps: float = 0.0

    def reset(self, batch: int) -> list["_OneHouse"]:
        return [_OneHouse(*self) for _ in range(batch)]

    def act(self, obs: Signals[Floats], carry: list["_OneHouse"]) -> tuple[Signals[Floats], Any]:
        wanted = [one(obs.map(itemgetter([row]))) for row, one in enumerate(carry)]
        return Signals(modulation=np.clip(wanted, 0, 1)), carry


class _OneHouse:
    """The filter and the planner of one row."""

    def __init__(self, model: House, margin_k: float, reading_late_steps: float) -> None:
        self._pump, self._margin_k = model.heat_pump, margin_k
        self._plant = LinearPlant.of([model])
        self._planner = LinearProgramme(model, self._plant)
        a, b = self._plant.a[0].numpy(), self._plant.b[0].numpy()
        order, gains = len(a), model.dynamics.steady_gains()
        unseen = b[:, [SOLAR, HEAT]] / np.maximum(gains[[SOLAR, HEAT]], 1e-9)

        # The filter's state is the house's, the unseen sun and heat, and the room a step ago.
        self._a = block_diag(a, _UNSEEN_FADING * np.eye(2), np.zeros(1))
        self._a[:order, order:-1], self._a[-1, 0] = unseen, 1
        self._b = np.pad(b, ((0, 3), (0, 0)))
        self._c = np.zeros(order + 3)
        self._c[[0, -1]] = 1 - reading_late_steps, reading_late_steps
        noise = np.diag(np.r_[np.zeros(order), _UNSEEN_SUN_K, _UNSEEN_HEAT_K, 0] ** 2)
        spread = solve_discrete_are(self._a.T, self._c[:, None], noise, [[_READING_ERROR_K**2]])
        self._gain = spread @ self._c / (self._c @ spread @ self._c + _READING_ERROR_K**2)

        self._state: Floats = np.zeros(0)
        self._inputs: Floats = np.zeros(4)
        # For each slot, the last day's price that is known.
        self._prices: Floats = np.full(HORIZON_SLOTS, np.nan)

    def __call__(self, obs: Signals[Floats]) -> Floats:
        outdoor_c = obs.outdoor_c[0].astype(float)
        capacity_kw = self._pump.capacity_kw_at(outdoor_c)
        inputs = np.zeros((HORIZON_SLOTS, 4))
        inputs[:, OUTDOOR], inputs[:, SOLAR], inputs[:, CONSTANT] = outdoor_c, obs.solar_w_m2[0], 1
        state = self._estimate(obs, capacity_kw[0])
        self._inputs = inputs[0]

        unheated_c = np.empty(HORIZON_SLOTS)
        for slot, drift in enumerate(inputs @ self._b.T):
            state = self._a @ state + drift
            unheated_c[slot] = state[0]
        lower_k = obs.lower_c[0] + self._margin_k - unheated_c
        upper_k = obs.upper_c[0] - self._margin_k - unheated_c
        price = self._prices_ahead(obs) / self._pump.cop_at(outdoor_c)
        most_heat = capacity_kw / self._planner.unit_kw
        heat = self._planner.plan(price / (np.abs(price).mean() or 1), most_heat, lower_k, upper_k)
        return rounded_up(self._pump, heat[:1] / most_heat[0], lower_k)

    def _estimate(self, obs: Signals[Floats], capacity_kw: float) -> Floats:
        if len(self._state):
            self._inputs[HEAT] = obs.applied[0, 0] * capacity_kw
            expected = self._a @ self._state + self._b @ self._inputs
            self._state = expected + self._gain * (obs.indoor_c[0] - self._c @ expected)
        else:
            start = torch.tensor(obs.indoor_c), torch.tensor(obs.outdoor_c.mean(axis=1))
            self._state = np.r_[self._plant.steady_state(*start)[0].numpy(), 0, 0, obs.indoor_c]
        return np.asarray(self._state)

    def _prices_ahead(self, obs: Signals[Floats]) -> Floats:
        """The coming prices. Until they are published, tomorrow's are taken to be today's."""
        self._prices = np.where(
            obs.known_slots[0, 0] > _SLOTS, obs.price[0], np.roll(self._prices, -1)
        )
        return np.nan_to_num(self._prices, nan=float(np.nanmean(self._prices)))
