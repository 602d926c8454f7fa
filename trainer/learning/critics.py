"""Twin soft critics, as one batched network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from heatpilot.trainer.learning.forecast_features import FORECAST_FEATURES
from heatpilot.trainer.learning.home_axis import by_home, by_run
from heatpilot.trainer.learning.replay import Experience
from heatpilot.trainer.learning.reward import EXCESS_PRICE_HINT, HINTS

_TWINS, _WIDTH = 2, 64
_VALUE_SCALE = 3.0


class Critics(nn.Module):
    """They see the forecast and the house's true state, but not the actor's memory."""

    def __init__(self, actuators: int = 1) -> None:
        super().__init__()
        inputs = FORECAST_FEATURES + HINTS + 2 * actuators
        shapes = (inputs, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, 1)
        self.weights = nn.ParameterList(
            (2 * torch.rand(_TWINS, rows, columns) - 1) * rows**-0.5 for rows, columns in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(_TWINS, 1, columns) for _, columns in shapes)
        # The reward's shaping is a good first guess at the value, so critics start near nothing.
        with torch.no_grad():
            self.weights[-1] *= 0.01

    def forward(self, seen: Experience) -> Tensor:
        """(2, ...): each twin's value of each instant."""
        return self._values(seen, seen.hints.expand(_TWINS, *seen.hints.shape))

    def slopes(self, seen: Experience) -> Tensor:
        """(2, ..., HINTS): each twin's derivative by the hints, which can itself be trained."""
        hints = seen.hints.expand(_TWINS, *seen.hints.shape).requires_grad_()
        return torch.autograd.grad(self._values(seen, hints).sum(), hints, create_graph=True)[0]

    def _values(self, seen: Experience, hints: Tensor) -> Tensor:
        heat = seen.modulation / seen.unit
        # Its product with the price's excess over the worth of heat is most of what an action does.
        common = [seen.forecast, heat / 2, heat * seen.hints[..., EXCESS_PRICE_HINT, None]]
        parts = [hints, *(part.expand(_TWINS, *part.shape) for part in common)]
        homes = self.weights[0].shape[:-3].numel()
        layer = torch.cat(parts, dim=-1).flatten(1, -2)
        layer = by_home(layer, homes).transpose(0, 1).flatten(0, 1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            layer = functional.silu(layer) if depth else layer
            layer = torch.baddbmm(bias.flatten(0, -3), layer, weight.flatten(0, -3))
        values = by_run(torch.unflatten(layer, 0, (homes, _TWINS)).transpose(0, 1))
        return _VALUE_SCALE * values.reshape(hints.shape[:-1])
