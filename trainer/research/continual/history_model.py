"""The default world model: a hypernetwork of history networks, fitted to multi-step errors."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.trainer.algorithms.soap import Soap
from heatpilot.trainer.research.continual.history_network import SHAPES, HistoryNetwork
from heatpilot.trainer.research.continual.hypernetwork import NOISE, Hypernetwork
from heatpilot.trainer.research.continual.record import Recording

_WIDTH, _NOISE_STD = 32, 0.2
_DRAWS = 6
_LEARNING_RATE = 0.02
_STRETCH_STEPS = 14 * STEPS_PER_DAY
_HORIZONS_STEPS = (1, 4, 12, 32, 96)
# The floor's warmth at the start is unknown, so errors count only as it fades.
_SETTLING_STEPS = 32
# Errors persist, so the evidence is far less than the count of steps.
_STEPS_PER_SAMPLE = 4
_LEAST_ERROR_K, _LEAST_ERROR_KWH = 0.01, 0.005
# A task that returns is held lightly to its own earlier weights, as their records are gone.
_OWN_BETA = 10.0
_PRIOR_SPREAD = 0.5
_OFFSET_FADES_H = 12.0


class HistoryModel(nn.Module):
    """An ensemble of history networks, emitted by one hypernetwork.

    Each member is pulled to its own draw from the prior, and trusts other days more or less.

    So members agree where the records leave no doubt, and differ elsewhere.
    """

    prior: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.hypernetwork = Hypernetwork(SHAPES, _WIDTH, _NOISE_STD)
        directions = torch.randn(NOISE, sum(self.hypernetwork.sizes)) * NOISE**-0.5
        self.register_buffer("prior", _PRIOR_SPREAD * directions)

    @property
    def hypernetworks(self) -> tuple[Hypernetwork, ...]:
        return (self.hypernetwork,)

    @torch.no_grad()
    def ensemble(self, task: int) -> HistoryNetwork:
        return HistoryNetwork.of(self.hypernetwork.layers(self.hypernetwork.ensemble(task)))

    def fit(self, task: int, records: Sequence[Recording], updates: int, beta: float) -> None:
        stretches = [stretch for record in records for stretch in _stretches(record)]
        lengths = torch.tensor([float(stretch.steps) for stretch in stretches])
        samples = lengths.sum() / _STEPS_PER_SAMPLE
        trust_directions = torch.randn(len(stretches), NOISE, _STRETCH_STEPS // STEPS_PER_DAY)
        optimiser = Soap(self.parameters())
        for update, chosen in enumerate(torch.multinomial(lengths, updates, replacement=True)):
            noise = torch.randn(_DRAWS, NOISE)
            weights = self.hypernetwork.forward(torch.tensor(task), noise)
            trust = torch.sigmoid(noise @ trust_directions[chosen] * NOISE**-0.5)
            misfit = _misfit(
                HistoryNetwork.of(self.hypernetwork.layers(weights)),
                stretches[chosen],
                trust.repeat_interleave(STEPS_PER_DAY, dim=1),
            )
            doubt = (weights - noise @ self.prior).square().sum(-1).mean() / samples
            loss = misfit + doubt + self.hypernetwork.regulariser(task, beta, _OWN_BETA)
            lr_scale = min(1, (update + 1) / 20) * (1 - update / updates)
            optimiser.step(torch.autograd.grad(loss, optimiser.weights), lr_scale * _LEARNING_RATE)

    @torch.no_grad()
    def forecast_errors_k(self, task: int, record: Recording, steps: int) -> Floats:
        """(N,): the ensemble's miss `steps` after each step, from the readings until then."""
        room_c, _ = self.ensemble(task).simulate(record)
        missed_k = pd.Series((record.indoor_c - room_c.mean(0)).numpy())
        usual_k = missed_k.ewm(halflife=STEPS_PER_DAY).mean()
        expected_k = usual_k + (missed_k - usual_k) * np.exp(-steps * STEP_H / _OFFSET_FADES_H)
        return np.asarray(missed_k.shift(-steps) - expected_k)


def _stretches(record: Recording) -> list[Recording]:
    """Overlapping parts of a recording, of one length, each with a reading on its first day."""
    count = ceil(record.steps / _STRETCH_STEPS)
    firsts = np.linspace(0, max(record.steps - _STRETCH_STEPS, 0), 2 * count - 1).astype(int)
    cuts = (record.cut(first, first + _STRETCH_STEPS) for first in firsts)
    return [cut for cut in cuts if cut.indoor_c[:STEPS_PER_DAY].isfinite().any()]


def _misfit(members: HistoryNetwork, record: Recording, trust: Tensor) -> Tensor:
    """The log of each kind of mean square error, so that none needs a weight."""
    room_c, kwh = members.simulate(record)
    settled = 1 - torch.exp(-torch.arange(record.steps) / _SETTLING_STEPS)
    trust = trust[:, : record.steps] * settled**2

    def log_error(errors: Tensor, weights: Tensor, least: float) -> Tensor:
        return torch.log((errors.square() * weights).sum(1) / (weights.sum(1) + 1e-6) + least**2)

    missed_k, is_read = room_c - record.indoor_c.nan_to_num(), record.indoor_c.isfinite()
    by_horizon = [
        log_error(
            missed_k[:, steps:] - missed_k[:, :-steps],
            trust[:, :-steps] * (is_read[steps:] & is_read[:-steps]),
            _LEAST_ERROR_K,
        )
        for steps in _HORIZONS_STEPS
    ]
    room = torch.stack([*by_horizon, log_error(missed_k, trust * is_read, _LEAST_ERROR_K)])
    metered = record.electricity_kwh
    # A trip makes a few steps far off, which as squares would drown what a fan or a pump draws.
    rooted_kwh = ((kwh - metered.nan_to_num()).square() + _LEAST_ERROR_KWH**2) ** 0.25
    power = log_error(rooted_kwh, trust * metered.isfinite(), _LEAST_ERROR_KWH)
    return room.mean() + power.mean()
