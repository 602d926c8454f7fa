"""A simulated house as a black box."""

from datetime import UTC, datetime

import numpy as np

from heatpilot.shared.actor_file import Observation
from heatpilot.shared.actuators import ALL_ACTUATORS, RUNNING_MODULATION
from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import PumpState, limit_pump
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_DAY
from heatpilot.trainer.continual.settings import EPISODE_STEPS
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import Conditions, Simulation

_YEAR_SEED = 7002


class HouseBox:
    """It lives through a generated year of temperate weather."""

    def __init__(self, house: House) -> None:
        self._house, self._plant = house, LinearPlant.of([house])
        self._year = generated_season(_YEAR_SEED, datetime(2025, 1, 1, tzinfo=UTC), 366, "UTC")
        self.begin(0)

    def season_from(self, day: int) -> Season:
        return self._year.cut(day * STEPS_PER_DAY, EPISODE_STEPS + HORIZON_SLOTS)

    def begin(self, day: int) -> None:
        conditions = Conditions.of(self._house, [self.season_from(day)])
        self._simulation, self._pump = Simulation(self._plant, conditions), PumpState.at_rest(1)

    def observe(self) -> Observation:
        seen = self._simulation.observe()
        running = np.repeat(seen.applied > RUNNING_MODULATION, ALL_ACTUATORS - 1, axis=1)
        return seen._replace(applied=np.hstack([seen.applied, running]))

    def advance(self, command: Floats) -> float:
        self._pump = limit_pump(self._house.heat_pump, self._pump, command[:1])
        self._simulation.advance(self._pump.modulation)
        last = self._simulation.trajectory(self._simulation.step_index - 1)
        return float(last.electricity_kwh.item())
