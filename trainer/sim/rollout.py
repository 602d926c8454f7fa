"""The loop that runs a controller against a plant, in training, evaluation and the harness."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Array, Signals
from heatpilot.trainer.sim.conditions import Conditions, Trajectory
from heatpilot.trainer.sim.plant import Controller, Plant


class Simulation(Generic[Array]):
    """A plant on its way through given series, for callers that take each step themselves.

    The plant meets the `disturbances`, and the controller is told the `forecasts`. Both are
    (T + 1, B, ...). Without a `state`, it starts from the plant's own.
    """

    def __init__(
        self,
        plant: Plant[Array],
        disturbances: Signals[Array],
        forecasts: Signals[Array],
        state: Signals[Any] | None = None,
    ) -> None:
        self.plant, self.inputs = plant, plant.prepare(disturbances)
        self.state = plant.reset(disturbances) if state is None else state
        self.states = [self.state]  # as each step left it, after the first
        self.steps = len(next(iter(self.inputs.values()))) - 1
        self._instants = zip(instants(self.inputs), instants(forecasts), strict=True)
        self._now, self._forecasts = next(self._instants)

    @staticmethod
    def of(plant: Plant[Floats], conditions: Conditions) -> "Simulation[Floats]":
        """With perfect forecasts."""
        return Simulation(plant, conditions.disturbances(), conditions.forecasts())

    @property
    def step_index(self) -> int:
        return len(self.states) - 1

    @property
    def finished(self) -> bool:
        return self.step_index == self.steps

    def observe(self) -> Signals[Array]:
        return self._forecasts.replace(**self.plant.observe(self.state, self._now))

    def step(self, action: Signals[Array]) -> None:
        if self.finished:
            raise RuntimeError("the episode is over; call reset")
        self.state = self.plant.step(self.state, action, self._now)
        self.states.append(self.state)
        self._before, (self._now, self._forecasts) = self._now, next(self._instants)

    def last_outcome(self) -> Signals[Array]:
        """What the plant measures of the last step. Each is (B,)."""
        return self.plant.measure(self.state, self._before)

    def outcomes(self, stacked_states: Signals[Any] | None = None) -> Signals[Array]:
        """The same for all steps so far. Each is (steps, B)."""
        reached = (stacked_states or stack(self.states)).map(lambda series: series[1:])
        return self.plant.measure(reached, self.inputs.map(lambda x: x[: self.step_index]))


class Rollout(NamedTuple):
    actions: list[Signals[Any]]  # one for each step
    carry: Any  # the controller's, after the last


def rollout(
    simulation: Simulation[Array],
    controller: Controller[Array],
    carry: Any,
    *,
    steps: int | None = None,
    before_step: Callable[[Simulation[Array]], None] | None = None,
) -> Rollout:
    """Runs so many steps, or to the end. Gradients flow through tensors all the way."""
    actions = []
    for _ in range(simulation.steps - simulation.step_index if steps is None else steps):
        if before_step:
            before_step(simulation)
        action, carry = controller.act(simulation.observe(), carry)
        simulation.step(action)
        actions.append(action)
    return Rollout(actions, carry)


def simulate(
    plant: Plant[Floats],
    controller: Controller[Floats],
    conditions: Conditions,
    forecasts: Signals[Floats] | None = None,
) -> Trajectory:
    """A rollout from a cold start, ready to be scored. By default, forecasts are perfect."""
    simulation = Simulation(plant, conditions.disturbances(), forecasts or conditions.forecasts())
    rollout(simulation, controller, controller.reset(conditions.batch))
    return Trajectory.of(simulation.outcomes(), conditions)


def instants(series: Signals[Any]) -> Iterator[Signals[Any]]:
    """Each instant in turn. Iterating a tensor gives one backward pass, and indexing it many."""
    for values in zip(*series.values(), strict=True):
        yield Signals(zip(series, values, strict=True))


def stack(steps: Sequence[Signals[Any]]) -> Signals[Any]:
    """Undoes `instants`."""
    if isinstance(next(iter(steps[0].values())), np.ndarray):
        join: Any = np.stack
    else:
        from torch import stack as join  # late, as scoring on BOPTEST does without torch
    return Signals({name: join([step[name] for step in steps]) for name in steps[0]})
