"""A wet home as a problem for gymnasium. Its action is the two levers, each from -1 to 1."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H
from heatpilot.shared.wet_spec import LEVER_COLUMNS
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.sim.gym_spaces import (
    OBSERVATION_LIMIT,
    Actions,
    flat_observation,
    modulation_of,
    observation_space,
    shaped,
)
from heatpilot.trainer.sim.rollout import Simulation
from heatpilot.trainer.sim.wet.by_minute import MinuteWetPlant
from heatpilot.trainer.sim.wet.interface import sensor_errors
from heatpilot.trainer.sim.wet.scenarios import Outside, WetBatch
from heatpilot.trainer.sim.wet.tables import WetHome

# Each reading's zero and unit. One that the home lacks is 0.
_READINGS = {"flow_c": (30, 10), "tank_c": (47, 6), "power_w": (0, 1500), "grid_w": (0, 3000)}
_VALUE, _SPENT = LEVER_COLUMNS.index("value"), LEVER_COLUMNS.index("spent")
_USUAL_LIFT_K, _USUAL_COP = 15, 3.4


class WetProblem:
    """The plant steps by the minute. Forecasts are perfect, and each episode has new taps."""

    def __init__(
        self,
        count: int,
        home: WetHome,
        seasons: Sequence[Season],
        span: int,
        comfort_weight: float,
        cost_weight: float,
    ) -> None:
        """`span` is the steps of an episode and its last forecast."""
        self._count, self._home, self._span = count, home, span
        self._weights = comfort_weight, cost_weight
        self._starts = [(s, k) for s in seasons for k in range(len(s) - self._span + 1)]
        price = np.mean([abs(home.tariff.all_in(season.spot_per_kwh)).mean() for season in seasons])
        usual_kw = home.wet.heat_loss_w_per_k / 1000 * _USUAL_LIFT_K / _USUAL_COP
        self._usual_cost = float(price) * usual_kw * STEP_H or 1.0
        self.observation_space = observation_space(extra=len(_READINGS) + 3)
        self.action_space: spaces.Space[Actions] = spaces.Box(-1.0, 1.0, (2,), np.float32)

    def close(self) -> None:
        """A home holds nothing that must be freed."""

    def start(self, rng: np.random.Generator) -> Simulation[Floats]:
        chosen = (self._starts[k] for k in rng.integers(len(self._starts), size=self._count))
        outside = Outside.of([season.cut(first, self._span) for season, first in chosen])
        batch = WetBatch.of([self._home] * self._count, outside, rng)
        self._limits, truths = batch.levers.limits, batch.conditions.disturbances()
        is_read = np.broadcast_to(batch.has_sensors, (len(truths.price), *batch.has_sensors.shape))
        disturbances = truths.replace(
            sensor_errors=sensor_errors(rng, is_read),
            is_overridden=np.zeros((*truths.price.shape, 2)),
        )
        plant = MinuteWetPlant(batch.home, batch.levers)
        return Simulation(plant, disturbances, batch.conditions.forecasts())

    def encode(self, obs: Signals[Floats]) -> NDArray[np.float32]:
        """A house's 29 numbers, then four readings, the tank's lever, and both spent budgets."""
        levers, limits = np.stack([obs.heating_lever, obs.tank_lever], axis=1), self._limits
        span = np.maximum(limits.highest - limits.lowest, 1e-9)
        shares = np.nan_to_num((levers[..., _VALUE] - limits.lowest) / span)
        readings = [(obs[name] - zero) / unit for name, (zero, unit) in _READINGS.items()]
        more = np.column_stack([*readings, 2 * shares[:, 1] - 1, levers[..., _SPENT]])
        more = np.nan_to_num(more).clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT)
        return np.hstack([flat_observation(obs.replace(applied=shares)), more], dtype=np.float32)

    def decode(self, actions: Actions, obs: Signals[Floats]) -> Signals[Floats]:
        shares, limits = shaped(modulation_of(actions, False), self._count, 2), self._limits
        heating, tank = (limits.lowest + shares * (limits.highest - limits.lowest)).T
        return Signals(heating=heating, tank=tank)

    def reward(self, deviation_k: Floats, cost: Floats) -> tuple[Floats, Floats]:
        comfort_weight, cost_weight = self._weights
        return -comfort_weight * deviation_k**2, -cost_weight * cost / self._usual_cost

    def final_info(self, simulation: Simulation[Floats]) -> dict[str, Floats]:
        return {}
