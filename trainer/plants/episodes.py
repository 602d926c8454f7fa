"""A batch of episodes in one house, with the Trans-SAC paper's reward."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field

from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import PumpState, limit_pump
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEPS_PER_WEEK
from heatpilot.shared.validation import Frozen, UserError, validate
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.plants.gym_spaces import (
    Actions,
    action_space,
    flat_observation,
    modulation_of,
    observation_space,
    shaped,
)
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import START_INDOOR_C, Conditions, Simulation

_LEAST_USUAL_MODULATION = 0.01


class EpisodeSettings(Frozen):
    weather: Path | None = None
    prices: Path | None = None
    episode_steps: int = Field(STEPS_PER_WEEK, ge=1)
    discrete: bool = False
    comfort_weight: float = Field(3.0, ge=0)  # for a squared kelvin outside the band
    cost_weight: float = Field(0.15, ge=0)  # for the cost of a usual step in this house
    # The pump stops while the room is this far above the band. Otherwise an untrained policy
    # overheats it by tens of kelvins, and the squares of those drown all else that a critic sees.
    cutout_k: float = Field(0.5, ge=0)


class Episodes:
    """They start together, each at a random step of the seasons, and end together."""

    def __init__(
        self,
        count: int,
        building: House | Path | str = EXAMPLE_HOUSE,
        seasons: Sequence[Season] | None = None,
        **settings: object,
    ) -> None:
        self.count = count
        self.settings = given = validate(EpisodeSettings, settings, "the environment")
        self.house = house = building if isinstance(building, House) else read_house(building)
        if seasons is None:
            seasons = load_split(given.weather, given.prices, house.timezone).train
        elif given.weather or given.prices:
            raise UserError("the environment takes either seasons, or weather and prices")

        self._span = given.episode_steps + HORIZON_SLOTS
        seasons = [season for season in seasons if len(season) >= self._span]
        if not seasons:
            raise UserError(
                f"no season has the {self._span} steps that an episode and its last forecast "
                "need; give longer series or lower episode_steps"
            )
        each = [Conditions.of(house, [season]) for season in seasons]
        self._series = Conditions(*np.concatenate(each, axis=-1)[:, 0])
        self._first_steps = np.flatnonzero(
            np.concatenate([np.arange(len(s)) <= len(s) - self._span for s in seasons])
        )
        self._plant = LinearPlant.of([house])
        self._usual_cost = _usual_cost(house, self._series)
        self.observation_space = observation_space()
        self.action_space = action_space(given.discrete)

    def close(self) -> None:
        """A house holds nothing that must be freed."""

    @property
    def finished(self) -> bool:
        return self._simulation.finished

    def start(self, rng: np.random.Generator) -> None:
        steps = rng.choice(self._first_steps, (self.count, 1)) + np.arange(self._span)
        conditions = Conditions(*(series[steps] for series in self._series))
        self._simulation = Simulation(self._plant, conditions)
        self._pump = PumpState.at_rest(self.count)

    def observe(self) -> NDArray[np.float32]:
        return flat_observation(self._simulation.observe())

    def advance(self, actions: Actions) -> tuple[Floats, dict[str, Floats]]:
        """The reward, and its terms with what lies behind them. Each is (B,)."""
        simulation, settings = self._simulation, self.settings
        wanted = shaped(modulation_of(actions, settings.discrete), self.count)
        now, conditions = simulation.step_index, simulation.conditions
        cap = np.where(
            simulation.indoor_c > conditions.upper_c[:, now] + settings.cutout_k, 0.0, 1.0
        )
        self._pump = limit_pump(self.house.heat_pump, self._pump, wanted, cap)
        simulation.advance(self._pump.modulation)

        indoor_c, held = simulation.indoor_c.copy(), torch.from_numpy(self._pump.modulation)
        electricity_kwh = self._plant.electricity_kwh(held, simulation.drive.full_kwh[now]).numpy()
        cost = electricity_kwh * conditions.price[:, now]
        deviation_k = indoor_c - indoor_c.clip(
            conditions.lower_c[:, now], conditions.upper_c[:, now]
        )
        comfort_reward = -settings.comfort_weight * deviation_k**2
        cost_reward = -settings.cost_weight * cost / self._usual_cost
        return comfort_reward + cost_reward, {
            "comfort_reward": comfort_reward,
            "cost_reward": cost_reward,
            "indoor_c": indoor_c,
            "modulation": self._pump.modulation.copy(),
            "electricity_kwh": electricity_kwh,
            "cost": cost,
        }


def _usual_cost(house: House, series: Conditions) -> float:
    """Of a step that keeps the house warm. It frees the weights from currency and pump size."""
    pump, outdoor_c = house.heat_pump, series.outdoor_c
    modulation = house.holding_modulation(START_INDOOR_C, outdoor_c).clip(
        _LEAST_USUAL_MODULATION, 1
    )
    kwh = modulation * pump.capacity_kw_at(outdoor_c) / pump.cop_at(outdoor_c) * STEP_H
    return float(kwh.mean() * np.abs(series.price).mean()) or 1.0
