"""A house as a problem for gymnasium, with the Trans-SAC paper's reward."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEPS_PER_WEEK
from heatpilot.shared.validation import Frozen, UserError, validate
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.sim.conditions import START_INDOOR_C, Conditions
from heatpilot.trainer.sim.gym_spaces import (
    Actions,
    action_space,
    flat_observation,
    modulation_of,
    observation_space,
    shaped,
)
from heatpilot.trainer.sim.gym_wet import WetProblem
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.rollout import Simulation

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


def house_problem(
    count: int,
    building: House | Path | str = EXAMPLE_HOUSE,
    seasons: Sequence[Season] | None = None,
    **settings: object,
) -> "HouseProblem | WetProblem":
    given = validate(EpisodeSettings, settings, "the environment")
    house = building if isinstance(building, House) else read_house(building)
    if seasons is None:
        seasons = load_split(given.weather, given.prices, house.timezone).train
    elif given.weather or given.prices:
        raise UserError("the environment takes either seasons, or weather and prices")

    span = given.episode_steps + HORIZON_SLOTS
    seasons = [season for season in seasons if len(season) >= span]
    if not seasons:
        raise UserError(
            f"no season has the {span} steps that an episode and its last forecast need; give "
            "longer series or lower episode_steps"
        )
    if not house.wet:
        return HouseProblem(count, house, seasons, given)
    if given.discrete:
        raise UserError("a wet home's levers have steps of their own; leave out `discrete=`")
    return WetProblem(
        count, house.wet_home(), seasons, span, given.comfort_weight, given.cost_weight
    )


class HouseProblem:
    """A `Problem` whose episodes start at a random step of the seasons."""

    def __init__(
        self, count: int, house: House, seasons: Sequence[Season], given: EpisodeSettings
    ) -> None:
        self._count, self.house, self.settings = count, house, given
        self._span = given.episode_steps + HORIZON_SLOTS
        each = [Conditions.of(house, [season]) for season in seasons]
        self._series = Signals({n: np.concatenate([one[n][0] for one in each]) for n in each[0]})
        self._first_steps = np.flatnonzero(
            np.concatenate([np.arange(len(s)) <= len(s) - self._span for s in seasons])
        )
        self._plant = house_plant(house, limited=True)
        self._usual_cost = _usual_cost(house, self._series)
        self.observation_space = observation_space()
        self.action_space = action_space(given.discrete)

    def close(self) -> None:
        """A house holds nothing that must be freed."""

    def start(self, rng: np.random.Generator) -> Simulation[Floats]:
        steps = rng.choice(self._first_steps, (self._count, 1)) + np.arange(self._span)
        return Simulation.of(
            self._plant, Conditions(self._series.map(lambda series: series[steps]))
        )

    def encode(self, obs: Signals[Floats]) -> NDArray[np.float32]:
        return flat_observation(obs)

    def decode(self, actions: Actions, obs: Signals[Floats]) -> Signals[Floats]:
        wanted = shaped(modulation_of(actions, self.settings.discrete), self._count, 1)
        is_hot = obs.indoor_c[:, None] > obs.upper_c[:, :1] + self.settings.cutout_k
        return Signals(modulation=wanted, cap=np.where(is_hot, 0.0, 1.0))

    def reward(self, deviation_k: Floats, cost: Floats) -> tuple[Floats, Floats]:
        settings = self.settings
        return (
            -settings.comfort_weight * deviation_k**2,
            -settings.cost_weight * cost / self._usual_cost,
        )

    def final_info(self, simulation: Simulation[Floats]) -> dict[str, Floats]:
        return {}


def _usual_cost(house: House, series: Signals[Floats]) -> float:
    """The cost of a step that keeps the house warm. It frees the weights from the currency."""
    pump, outdoor_c = house.heat_pump, series.outdoor_c
    modulation = house.holding_modulation(START_INDOOR_C, outdoor_c).clip(
        _LEAST_USUAL_MODULATION, 1
    )
    kwh = modulation * pump.capacity_kw_at(outdoor_c) / pump.cop_at(outdoor_c) * STEP_H
    return float(kwh.mean() * np.abs(series.price).mean()) or 1.0
