"""What the algorithms ask of the thing that they train on."""

from typing import Protocol, Self

import torch
from torch import Tensor

from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.sim.plant import Plant
from heatpilot.trainer.sim.wrappers import Tensors


class Window(Protocol):
    """The next T steps of a batch of B episodes: all that they will meet, and what it is worth.

    Series are (T + 1, B, ...). `state` is the plant's, (N, B, ...), at the instants `at` picks.
    """

    @property
    def plant(self) -> Plant[Tensor]: ...

    @property
    def disturbances(self) -> Tensors: ...

    @property
    def forecasts(self) -> Tensors:
        """For `Policy.prepare`. The critics see the features named `forecast`, too."""

    @property
    def pulses(self) -> Tensors:
        """K small changes (K, B, ...) of some parts of the state, such as a step's heat makes.

        The critics learn their slope along these.
        """

    def reward(self, outcomes: Tensors, progress: float) -> Tensor:
        """(T, B), without shaping, from what the plant measured. `progress` runs from 0 to 1."""

    def potential(self, state: Tensors, at: slice) -> Tensor:
        """(N, B): a first guess at a state's value, such as what its stored heat is worth."""

    def privileged_obs(self, state: Tensors, at: slice) -> Tensor:
        """(N, B, P): truths that the critics see. The last is the price of acting now."""


class Task(Protocol):
    """Episodes to train on, and weeks to validate on. An episode is a row of some tensors.

    Of those, the trainer reads only `step`, which it advances, and stores the rest as they are.
    """

    @property
    def episode_steps(self) -> int: ...

    def to(self, device: torch.device) -> Self: ...

    def sample(
        self, count: int, latest_start: int, settings: TrainingSettings
    ) -> tuple[Tensors, Tensors]:
        """New episodes, each at a step up to `latest_start`, and the plant's state in them."""

    def window(self, episodes: Tensors, steps: int, settings: TrainingSettings) -> Window: ...

    def validate(self, policy: Policy) -> list[CurvePoint]:
        """Each home's scores, on weeks that are not trained on."""
