"""Twin critics, as one batched network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from heatpilot.trainer.policy.home_axis import by_home, by_run

_TWINS, _WIDTH = 2, 64
_VALUE_SCALE = 3.0


class Critics(nn.Module):
    """Perceptrons of so many inputs. Fewer may be given, and the last are then zero."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        shapes = (inputs, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, 1)
        self.weights = nn.ParameterList(
            (2 * torch.rand(_TWINS, rows, columns) - 1) * rows**-0.5 for rows, columns in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(_TWINS, 1, columns) for _, columns in shapes)
        # The reward's shaping is a good first guess at the value, so critics start near nothing.
        with torch.no_grad():
            self.weights[-1] *= 0.01

    def forward(self, inputs: Tensor) -> Tensor:
        """Each twin's value (2, ...) of inputs (..., n)."""
        return self._values(inputs.expand(_TWINS, *inputs.shape))

    def slopes(self, inputs: Tensor) -> Tensor:
        """Each twin's derivative (2, ..., n) by its inputs, which can itself be trained."""
        each = inputs.expand(_TWINS, *inputs.shape).requires_grad_()
        return torch.autograd.grad(self._values(each).sum(), each, create_graph=True)[0]

    def _values(self, inputs: Tensor) -> Tensor:
        homes, width = self.weights[0].shape[:-3].numel(), self.weights[0].shape[-2]
        layer = functional.pad(inputs, (0, width - inputs.shape[-1])).flatten(1, -2)
        layer = by_home(layer, homes).transpose(0, 1).flatten(0, 1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            layer = functional.silu(layer) if depth else layer
            layer = torch.baddbmm(bias.flatten(0, -3), layer, weight.flatten(0, -3))
        values = by_run(torch.unflatten(layer, 0, (homes, _TWINS)).transpose(0, 1))
        return _VALUE_SCALE * values.reshape(inputs.shape[:-1])
