"""A network that emits another's weights, for a task, a layer and a draw of noise."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

NOISE = 8
MEMBERS = 100
_ANCHORED_MEMBERS = 8


class Hypernetwork(nn.Module):
    """Emits a target network whose layers have these `shapes`: one for each draw of noise."""

    members: Tensor  # (MEMBERS, NOISE): the ensemble's draws
    anchors: Tensor  # (finished tasks, anchored members, weights): as each task left them

    def __init__(self, shapes: Sequence[tuple[int, ...]], width: int, noise_std: float) -> None:
        super().__init__()
        self.shapes, self.noise_std = shapes, noise_std
        self.sizes = [math.prod(shape) for shape in shapes]
        # A one-hot id picks a row of the first layer, so a new task only adds a row.
        self.from_task = nn.Parameter(torch.zeros(0, width))
        self.from_layer = nn.Parameter(torch.randn(len(shapes), width))
        self.from_noise = nn.Parameter(torch.randn(NOISE, width) * NOISE**-0.5)
        self.hidden = nn.Linear(width, width)
        self.heads = nn.ModuleList(nn.Linear(width, size) for size in self.sizes)
        self.register_buffer("members", torch.randn(MEMBERS, NOISE))
        self.register_buffer("anchors", torch.zeros(0, _ANCHORED_MEMBERS, sum(self.sizes)))

    def add_task(self) -> None:
        self.from_task = nn.Parameter(
            torch.cat([self.from_task.data, torch.randn(1, self.hidden.in_features)])
        )

    def forward(self, tasks: Tensor, noise: Tensor) -> Tensor:
        """Task ids (...) and noise (..., NOISE) -> the weights of all layers in a row."""
        ids = self.from_task[tasks] + self.noise_std * noise @ self.from_noise
        first = functional.silu(ids[..., None, :] + self.from_layer)
        layers = functional.silu(self.hidden.forward(first)).unbind(-2)
        return torch.cat([head(row) for head, row in zip(self.heads, layers, strict=True)], dim=-1)

    def ensemble(self, task: int) -> Tensor:
        return self.forward(torch.tensor(task), self.members)

    def layers(self, weights: Tensor) -> list[Tensor]:
        parts = zip(weights.split_with_sizes(self.sizes, -1), self.shapes, strict=True)
        return [torch.unflatten(part, -1, shape) for part, shape in parts]

    def regulariser(self, task: int, beta: float, own_beta: float = 0.0) -> Tensor:
        """The mean square by which each finished task's weights have moved, times its beta."""
        if not len(self.anchors):
            return torch.zeros(())
        finished = torch.arange(len(self.anchors))
        now = self.forward(finished[:, None], self.members[:_ANCHORED_MEMBERS])
        drifts = (now - self.anchors).square().mean((1, 2))
        return (drifts * torch.where(finished == task, own_beta, beta)).sum()

    @torch.no_grad()
    def anchor(self, task: int) -> None:
        weights = self.ensemble(task)[None, :_ANCHORED_MEMBERS]
        self.anchors = torch.cat([self.anchors[:task], weights, self.anchors[task + 1 :]])


def dense_shapes(*widths: int) -> list[tuple[int, ...]]:
    """The shapes of a perceptron's layers, each with its bias as a last row."""
    return [(inputs + 1, outputs) for inputs, outputs in pairwise(widths)]


def dense(layers: Sequence[Tensor], inputs: Tensor) -> Tensor:
    """Runs a perceptron for each member: (M, inputs + 1, outputs) layers on (M, N, inputs)."""
    for depth, layer in enumerate(layers):
        inputs = functional.silu(inputs) if depth else inputs
        inputs = torch.baddbmm(layer[:, -1:], inputs, layer[:, :-1], alpha=layer.shape[1] ** -0.5)
    return inputs
