"""The learner's only way to a plant, which counts and records every step."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from heatpilot.shared.actor_file import Observation
from heatpilot.shared.arrays import Floats
from heatpilot.trainer.continual.record import Record
from heatpilot.trainer.continual.settings import EPISODE_STEPS
from heatpilot.trainer.learning.transfer import Source
from heatpilot.trainer.plants.black_box import BlackBox

Driver = Callable[[Observation], Floats]

_LONGEST_HOLD_STEPS = 6


class Snapshot(NamedTuple):
    """A learner after so many real steps of its task."""

    real_steps: int
    learner: Source


class RealSteps:
    def __init__(self, plant: BlackBox, start_days: Sequence[int]) -> None:
        self._plant, self._start_days = plant, start_days
        self._episodes: list[list[Floats]] = []
        self._seen: Observation | None = None
        self.count = 0

    @property
    def starts_episode(self) -> bool:
        return self.count % EPISODE_STEPS == 0

    def observe(self) -> Observation:
        if self._seen is None:
            self._plant.begin(self._start_days[len(self._episodes) % len(self._start_days)])
            self._episodes.append([])
            self._seen = self._plant.observe()
        return self._seen

    def take(self, command: Floats) -> tuple[Observation, float]:
        """What the step led to, and its electricity in kWh."""
        before = self.observe()
        electricity_kwh, after = self._plant.advance(command), self._plant.observe()
        self._episodes[-1].append(Record.of_step(before, electricity_kwh, after))
        self.count += 1
        self._seen = None if self.starts_episode else after
        return after, electricity_kwh

    def run_until(self, count: int, driver: Driver) -> None:
        while self.count < count:
            self.take(driver(self.observe()))

    def records(self) -> list[Record]:
        return [Record.of_rows(rows) for rows in self._episodes]


def explorer(rng: np.random.Generator, actuators: int) -> Driver:
    """Knows nothing of the plant. It tries all its settings, while keeping near the band."""
    command, steps_left = np.zeros(actuators), 0

    def drive(seen: Observation) -> Floats:
        nonlocal command, steps_left
        lower_c, upper_c = seen.lower_c.max(), seen.upper_c.min()
        place = (seen.indoor_c[0] - lower_c) / max(upper_c - lower_c, 1)
        is_astray = place > 1 if command[0] else place < -0.2
        if not steps_left or is_astray:
            runs = rng.random() > 0.25 + 0.8 * place
            speed = runs * (1.0 if rng.random() < 0.55 else rng.uniform(0.05, 1))
            others = (rng.random(actuators - 1) < 0.2) ^ runs
            command = np.append(speed, others)
            steps_left = int(rng.integers(_LONGEST_HOLD_STEPS)) + 1
        steps_left -= 1
        return command

    return drive
