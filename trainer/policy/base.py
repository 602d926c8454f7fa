"""What training and export ask of a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from heatpilot.shared.spec import Signals, Spec
from heatpilot.trainer.policy.home_axis import for_each_run
from heatpilot.trainer.sim.wrappers import Tensors


class PolicyOutput(NamedTuple):
    mean: Tensor  # (B, A), of the Gaussian, before the squash
    features: Tensors  # each (B, n): what the methods below need of this step, later on
    memory: Tensors


class Policy(nn.Module, ABC):
    """A squashed Gaussian policy with a memory, from only what a gateway can measure.

    Training calls `prepare` once for a rollout, and then `decide` and `action` at each step. The
    actor file is `forward`, which must do the same from raw inputs, and without noise.
    """

    log_std: nn.Parameter  # (A,), or along a home axis (homes, A)

    @property
    @abstractmethod
    def spec(self) -> Spec:
        """The file's tensors, and the network's version."""

    @classmethod
    @abstractmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> Self:
        """Its sizes are read from the weights. Misfits raise a KeyError or RuntimeError."""

    @abstractmethod
    def reset(self, batch: int) -> Tensors:
        """The memory at a cold start: zeros, each (B, ...)."""

    def prepare(self, forecasts: Tensors) -> Tensors:
        """What `obs` will hold beside the readings, worked out for all steps at once."""
        return forecasts

    @abstractmethod
    def decide(self, obs: Tensors, memory: Tensors) -> PolicyOutput: ...

    @abstractmethod
    def action(
        self, sample: Tensor, decision: PolicyOutput, obs: Tensors
    ) -> tuple[Tensors, Tensors]:
        """The plant's action for a sample (B, A) of the Gaussian, and the next memory."""

    @abstractmethod
    def log_prob(self, sample: Tensor, noise: Tensor, features: Tensors) -> Tensor:
        """The squashed action's log density (..., B). `sample` is `noise` deviations off."""

    @abstractmethod
    def forward(self, inputs: Tensors, memory: Tensor) -> tuple[Tensors, Tensor]:
        """The spec's outputs and the next memory, from its inputs and the flat memory (B, M)."""

    def auxiliary_loss(self, features: Tensors, forecasts: Tensors) -> Tensor | float:
        """The loss of any supervised part, such as an observer, over a rollout's series."""
        return 0.0

    def mean_of(self, features: Tensors) -> Tensor:
        """For model-free SAC alone: the mean, from replayed features and their `forecast`."""
        raise NotImplementedError

    def critic_action(self, sample: Tensor, features: Tensors) -> Tensor:
        """For model-free SAC alone: the squashed action, of a size near 1."""
        raise NotImplementedError

    @property
    def homes(self) -> int:
        return self.log_std.shape[:-1].numel()

    def of_home(self, home: int) -> Self:
        """A copy of one home's policy, on the CPU."""
        return deepcopy(self).cpu()

    def log_std_of(self, runs: int) -> Tensor:
        return self.log_std if self.homes == 1 else for_each_run(self.log_std, runs)

    def memory_size(self) -> int:
        return sum(part.numel() for part in self.reset(1).values())

    def unpack(self, flat: Tensor) -> Tensors:
        """The file's memory (B, M), in the parts that `reset` gives."""
        parts, first = Signals[Tensor](), 0
        for name, empty in self.reset(1).items():
            part = flat[:, first : (first := first + empty.numel())]
            parts[name] = part.reshape(-1, *empty.shape[1:]) if empty.dim() > 2 else part
        return parts

    @staticmethod
    def pack(memory: Tensors) -> Tensor:
        return torch.cat([part.flatten(1) for part in memory.values()], dim=1)


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, without it."""
    return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}


def flattened(parts: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Undoes `under`, for several prefixes."""
    return {f"{part}.{name}": t for part, named in parts.items() for name, t in named.items()}
