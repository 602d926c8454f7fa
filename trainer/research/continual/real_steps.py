"""The learner's only way to a plant, which counts and records every step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.trainer.research.continual.record import Recording
from heatpilot.trainer.sim.conditions import Conditions, Trajectory
from heatpilot.trainer.sim.plant import Controller, Plant
from heatpilot.trainer.sim.rollout import Simulation, rollout
from heatpilot.trainer.tasks.transfer import Source

# Begins an episode at 00:00 of a day of the year, and gives the plant with its conditions.
Begin = Callable[[int], tuple[Plant[Floats], Conditions]]

_LONGEST_HOLD_STEPS = 6


class Snapshot(NamedTuple):
    """A learner after so many real steps of its task."""

    real_steps: int
    learner: Source


class RealSteps:
    def __init__(self, begin: Begin, start_days: Sequence[int]) -> None:
        self._begin, self._start_days = begin, start_days
        self._episodes: list[tuple[Simulation[Floats], Conditions]] = []

    @property
    def count(self) -> int:
        return sum(simulation.step_index for simulation, _ in self._episodes)

    def episode(self) -> Simulation[Floats]:
        """The one that is running, or else a new one."""
        if not self._episodes or self._episodes[-1][0].finished:
            day = self._start_days[len(self._episodes) % len(self._start_days)]
            plant, conditions = self._begin(day)
            self._episodes.append((Simulation.of(plant, conditions), conditions))
        return self._episodes[-1][0]

    def run_until(self, count: int, controller: Controller[Floats]) -> None:
        carry = controller.reset(1)
        while self.count < count:
            episode = self.episode()
            steps = min(count - self.count, episode.steps - episode.step_index)
            carry = rollout(episode, controller, carry, steps=steps).carry

    def records(self) -> list[Recording]:
        runs = (Trajectory.of(each.outcomes(), conditions) for each, conditions in self._episodes)
        return [Recording.of_run(run) for run in runs]


class Excitation(NamedTuple):
    """A `Controller` that knows nothing of the plant. It tries all settings, near the band."""

    rng: np.random.Generator
    actuators: int

    def reset(self, batch: int) -> tuple[Floats, int]:
        return np.zeros(self.actuators), 0

    def act(self, obs: Signals[Floats], carry: tuple[Floats, int]) -> tuple[Signals[Floats], Any]:
        rng, (command, steps_left) = self.rng, carry
        lower_c, upper_c = obs.lower_c.max(), obs.upper_c.min()
        place = (obs.indoor_c[0] - lower_c) / max(upper_c - lower_c, 1)
        is_astray = place > 1 if command[0] else place < -0.2
        if not steps_left or is_astray:
            runs = rng.random() > 0.25 + 0.8 * place
            speed = runs * (1.0 if rng.random() < 0.55 else rng.uniform(0.05, 1))
            others = (rng.random(self.actuators - 1) < 0.2) ^ runs
            command = np.append(speed, others)
            steps_left = int(rng.integers(_LONGEST_HOLD_STEPS)) + 1
        return Signals(modulation=command[None]), (command, steps_left - 1)
