"""Experience as the learner takes it, and a ring of past steps for model-free learning."""

from typing import NamedTuple

import torch
from torch import Tensor

_CAPACITY = 100_000


class Experience(NamedTuple):
    """(T + 1, B, ...): each instant of B stretches of T steps."""

    forecast: Tensor
    sensed: Tensor
    hints: Tensor
    unit: Tensor
    modulation: Tensor  # as it was proposed
    log_probability: Tensor
    reward: Tensor  # of the step that led here, so the first instant's means nothing

    def at(self, instants: int | slice) -> "Experience":
        return Experience(*(field[instants] for field in self))

    def detach(self) -> "Experience":
        return Experience(*(field.detach() for field in self))


class Replay:
    """It holds single steps, each with the instant after it, so none spans a wrap or a restart."""

    def __init__(self, capacity: int = _CAPACITY) -> None:
        self._capacity, self._added = capacity, 0
        self._steps = torch.empty(0)
        self._widths: list[int] = []

    def add(self, experience: Experience) -> None:
        instants = torch.cat(experience, dim=-1)
        steps = torch.stack([instants[:-1], instants[1:]], dim=2).flatten(0, 1)[-self._capacity :]
        if not self._added:
            self._widths = [field.shape[-1] for field in experience]
            self._steps = steps.new_empty(self._capacity, *steps.shape[1:])
        places = self._added + torch.arange(len(steps), device=steps.device)
        self._steps[places % self._capacity] = steps
        self._added += len(steps)

    def sample(self, count: int) -> Experience:
        rows = torch.randint(min(self._added, self._capacity), (count,), device=self._steps.device)
        return Experience(
            *self._steps.index_select(0, rows).transpose(0, 1).split_with_sizes(self._widths, -1)
        )
