"""Several homes learn at once, each with weights of its own along a first axis.

Run r of a batch belongs to home r % homes. A single home's weights have no such axis.
"""

from copy import deepcopy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

Module = TypeVar("Module", bound=nn.Module)


def stacked(network: Module, homes: int) -> Module:
    """A copy, in which each weight that is trained is there once for each home."""
    network = deepcopy(network)
    for part in network.modules():
        for name, weight in list(part.named_parameters(recurse=False)):
            if weight.requires_grad:
                setattr(part, name, nn.Parameter(torch.stack([weight.detach()] * homes)))
    return network


def for_each_run(of_homes: Tensor, runs: int) -> Tensor:
    """Repeats each home's value for its runs: (homes, ...) -> (runs, ...)."""
    return of_homes.expand(runs // len(of_homes), *of_homes.shape).flatten(0, 1)


def by_home(of_runs: Tensor, homes: int) -> Tensor:
    """Groups the runs by home: (..., runs, n) -> (..., homes, runs of a home, n)."""
    return torch.unflatten(of_runs, -2, (-1, homes)).transpose(-2, -3)


def by_run(of_homes: Tensor) -> Tensor:
    """Undoes `by_home`."""
    return of_homes.transpose(-2, -3).flatten(-3, -2)


def affine(inputs: Tensor, weight: Tensor, offset: Tensor) -> Tensor:
    """A layer's output. With a home axis, `inputs` are (homes, rows, n) and `offset` has it too."""
    if weight.dim() == 2:
        return functional.linear(inputs, weight, offset)
    return torch.baddbmm(offset if offset.dim() == 3 else offset[:, None], inputs, weight.mT)
