"""The paper's world model: two hypernetworks, for the next room temperature and for the reward."""

import numpy as np
import torch
from torch import Tensor, nn

from heatpilot.shared.arrays import Floats
from heatpilot.trainer.research.continual.hypernetwork import (
    NOISE,
    Hypernetwork,
    dense,
    dense_shapes,
)
from heatpilot.trainer.research.continual.record import Recording

_SHAPES = dense_shapes(7, 32, 32, 1)
_NOISE_STD = 0.1
_LEARNING_RATE = 1e-4
_USUAL_CHANGE_K = 0.2


def step_inputs(indoor_c: Tensor, outdoor_c: Tensor, band_c: Tensor, applied: Tensor) -> Tensor:
    """The model's inputs (N, 7), from shapes (N, 1), (N, 1), (N, 2) and (N, 3)."""
    band = (band_c - torch.tensor([18.0, 27.0])) / 3
    return torch.cat([(indoor_c - 21) / 2, (outdoor_c - 5) / 7, band, 2 * applied - 1], dim=1)


class StepModel(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.temperature = Hypernetwork(_SHAPES, width, _NOISE_STD)
        self.reward = Hypernetwork(_SHAPES, width, _NOISE_STD)

    @property
    def hypernetworks(self) -> tuple[Hypernetwork, ...]:
        return self.temperature, self.reward

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), _LEARNING_RATE, fused=True)

    def loss(
        self, task: int, inputs: Tensor, change_k: Tensor, reward: Tensor, beta: float
    ) -> Tensor:
        """The loss for one draw of noise. The regulariser holds the other tasks' weights."""
        loss = torch.zeros(())
        for network, wanted in (
            (self.temperature, change_k / _USUAL_CHANGE_K),
            (self.reward, reward),
        ):
            weights = network.forward(torch.tensor(task), torch.randn(1, NOISE))
            predicted = dense(network.layers(weights), inputs[None])[0]
            loss = loss + (predicted - wanted).square().mean() + network.regulariser(task, beta)
        return loss

    @torch.no_grad()
    def predict(self, task: int, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The ensemble's mean change of the room, and its mean reward: both (N, 1)."""
        change, reward = (_mean_of(network, task, inputs) for network in self.hypernetworks)
        return change * _USUAL_CHANGE_K, reward

    @torch.no_grad()
    def forecast_errors_k(self, task: int, record: Recording, steps: int) -> Floats:
        """(N,): the ensemble's miss `steps` after each step, from that step's reading."""
        room_c = record.indoor_c[:-steps, None]
        layers = self.temperature.layers(self.temperature.ensemble(task))
        for ahead in range(1, steps + 1):
            then = record.cut(ahead, ahead + len(room_c))
            band_c = torch.stack([then.lower_c, then.upper_c], dim=1)
            inputs = step_inputs(room_c, then.outdoor_c[:, None], band_c, then.applied)
            room_c = room_c + _USUAL_CHANGE_K * _run(layers, inputs)
        missed_k = (record.indoor_c[steps:] - room_c[:, 0]).numpy()
        return np.pad(missed_k, (0, steps), constant_values=np.nan)


def _mean_of(network: Hypernetwork, task: int, inputs: Tensor) -> Tensor:
    return _run(network.layers(network.ensemble(task)), inputs)


def _run(layers: list[Tensor], inputs: Tensor) -> Tensor:
    return dense(layers, inputs.expand(len(layers[0]), -1, -1)).mean(0)
