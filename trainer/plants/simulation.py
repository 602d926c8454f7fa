"""Houses living through given weather and prices, one step at a time."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from heatpilot.shared.actor_file import Observation
from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_DAY, hours_of_week
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant

START_INDOOR_C = 20.5


class Conditions(NamedTuple):
    """What B houses face. Each is (B, steps + 96), so that the last step has a full forecast."""

    outdoor_c: Floats
    solar_w_m2: Floats
    price: Floats  # all-in
    lower_c: Floats  # at the end of the step
    upper_c: Floats
    hour_of_week: Floats  # at its start

    @classmethod
    def of(cls, house: House, seasons: Sequence[Season]) -> "Conditions":
        """One row for each season. They must be equally long."""
        hours = np.stack(
            [hours_of_week(s.start.timestamp(), len(s) + 1, s.timezone) for s in seasons]
        )
        return cls(
            np.stack([season.outdoor_c for season in seasons]),
            np.stack([season.solar_w_m2 for season in seasons]),
            house.tariff.all_in(np.stack([season.spot_per_kwh for season in seasons])),
            *house.schedule.band_at(hours[:, 1:]),
            hours[:, :-1],
        )

    @property
    def steps(self) -> int:
        return int(self.price.shape[1]) - HORIZON_SLOTS


class Trajectory(NamedTuple):
    """What happened. Each is (B, steps)."""

    indoor_c: Floats  # at the end of the step
    modulation: Floats
    electricity_kwh: Floats
    price: Floats
    lower_c: Floats
    upper_c: Floats
    outdoor_c: Floats


RowsT = TypeVar("RowsT", Conditions, Trajectory)


def stack_rows(parts: Sequence[RowsT]) -> RowsT:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def take_rows(whole: RowsT, rows: slice | Ints) -> RowsT:
    return type(whole)(*(series[rows] for series in whole))


class Simulation:
    """Starts in the steady state at `start_c` for the first day's mean outdoor temperature."""

    def __init__(
        self, plant: LinearPlant, conditions: Conditions, start_c: float = START_INDOOR_C
    ) -> None:
        self.plant, self.conditions = plant, conditions
        outdoor_c = torch.tensor(conditions.outdoor_c.T, dtype=plant.a.dtype)
        self.drive = plant.drive(outdoor_c, torch.tensor(conditions.solar_w_m2.T).to(outdoor_c))
        first_day_c = outdoor_c[:STEPS_PER_DAY].mean(0)
        self.state = plant.steady_state(torch.full_like(first_day_c, start_c), first_day_c)
        self.step_index = 0
        self.applied: Floats = np.zeros(len(first_day_c))
        self._history = np.zeros((2, len(first_day_c), conditions.steps))

    @property
    def indoor_c(self) -> Floats:
        return self.state.numpy()[:, 0]

    @property
    def finished(self) -> bool:
        return self.step_index == self.conditions.steps

    def observe(self) -> Observation:
        """With an exact sensor and perfect forecasts."""
        ahead = slice(self.step_index, self.step_index + HORIZON_SLOTS)
        return Observation(
            indoor_c=self.indoor_c,
            applied=self.applied[:, None],
            outdoor_c=self.conditions.outdoor_c[:, ahead],
            solar_w_m2=self.conditions.solar_w_m2[:, ahead],
            price=self.conditions.price[:, ahead],
            lower_c=self.conditions.lower_c[:, ahead],
            upper_c=self.conditions.upper_c[:, ahead],
            known_slots=np.full((len(self.applied), 3), float(HORIZON_SLOTS)),
            hour_of_week=self.conditions.hour_of_week[:, self.step_index],
        )

    def advance(self, modulation: Floats) -> None:
        """Runs each pump at `modulation` (B,) for a step. The pump's limits are the guard's job."""
        now = self.step_index
        self.applied = np.array(modulation, dtype=float)
        held = torch.from_numpy(self.applied[:, None]).to(self.state)
        self.state = self.plant.step(
            self.state, held, self.drive.drift[now], self.drive.full_heat[now]
        )
        self._history[:, :, now] = self.indoor_c, self.applied
        self.step_index += 1

    def trajectory(self, first_step: int = 0) -> Trajectory:
        done = slice(first_step, self.step_index)
        indoor_c, modulation = self._history[:, :, done]
        held = torch.from_numpy(modulation.T).to(self.state)
        return Trajectory(
            indoor_c,
            modulation,
            self.plant.electricity_kwh(held, self.drive.full_kwh[done]).numpy().T,
            self.conditions.price[:, done],
            self.conditions.lower_c[:, done],
            self.conditions.upper_c[:, done],
            self.conditions.outdoor_c[:, done],
        )
