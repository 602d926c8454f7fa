"""Guesses the traits of an unknown house from how its room has answered heat and weather."""

import torch
from torch import Tensor, nn

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.learning.memory import (
    APPLIED,
    INDOOR,
    OUTDOOR,
    RATES,
    REPEATED,
    SIGNALS,
    SOLAR,
)
from heatpilot.trainer.learning.traits import TRAITS

_SPAN_STEPS = 4 * STEPS_PER_DAY
_TINY_VARIANCE = 1e-7


def _bands() -> tuple[Tensor, Tensor]:
    """Filters that part the room's movement and its causes by time scale, one to a row."""
    picks = torch.eye(SIGNALS * (len(RATES) + 1)).reshape(SIGNALS, len(RATES) + 1, -1)
    history, now = picks[:, :-1], picks[:, -1]
    slopes = history[INDOOR] * RATES[:, None]
    effects = torch.cat([slopes[:1], slopes.diff(dim=0)])
    causes = torch.cat(
        [
            history[APPLIED, :1],
            history[APPLIED].diff(dim=0),
            now[APPLIED][None],
            history[OUTDOOR, 4:5],
            history[SOLAR, 3:4],
            # The lift over outdoors, whose feature is (outdoor_c - 5) / 7.
            (now[INDOOR] * 0.75 - 7 * now[OUTDOOR])[None],
        ]
    )
    return effects, causes


_EFFECTS, _CAUSES = _bands()
_BANDS = torch.cat([_EFFECTS, _CAUSES])
_HEAT, _LIFT = len(_EFFECTS) + len(RATES), len(_BANDS) - 1
# Each band with itself, then each effect with each cause, then heat with lift and its own past.
_PAIRS = torch.tensor(
    [(band, band) for band in range(len(_BANDS))]
    + [(e, c) for e in range(len(_EFFECTS)) for c in range(len(_EFFECTS), len(_BANDS) - 1)]
    + [(_HEAT, _LIFT), *((band, band + 1) for band in range(len(_EFFECTS), _HEAT))]
)
_LEFT, _RIGHT = (_BANDS[side].T.contiguous() for side in _PAIRS.T)
_HALF_LOG_VARIANCES = nn.functional.one_hot(_PAIRS[len(_BANDS) :]).sum(1).T / 2

EVIDENCE = len(_PAIRS) + 2


class Estimator(nn.Module):
    """Its evidence is running means of products of bands: an empirical frequency response."""

    left: Tensor
    right: Tensor
    half_log_variances: Tensor

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(EVIDENCE, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, TRAITS - 1),
        )
        self.register_buffer("left", _LEFT, persistent=False)
        self.register_buffer("right", _RIGHT, persistent=False)
        self.register_buffer("half_log_variances", _HALF_LOG_VARIANCES, persistent=False)

    def gather(self, evidence: Tensor, history: Tensor, signals: Tensor) -> Tensor:
        """Evidence stands still while the heating is off, so that a summer does not erase it."""
        sensed = torch.cat([history, signals[..., None]], dim=-1).flatten(1)
        recent_heat = history[:, APPLIED, 4:5] + signals[:, APPLIED, None]
        is_heating = (recent_heat + signals[:, APPLIED, None] > 1e-3).float()
        steps = (evidence[:, -1:] + is_heating).clamp(max=_SPAN_STEPS)
        products = (sensed @ self.left) * (sensed @ self.right)
        products = torch.cat([products, signals[:, REPEATED, None]], dim=1)
        means = torch.lerp(evidence[:, :-1], products, is_heating / steps.clamp(min=1))
        return torch.cat([means, steps], dim=1)

    def forward(self, evidence: Tensor) -> Tensor:
        """(..., EVIDENCE) -> (..., TRAITS)."""
        log_variances = torch.log(evidence[..., : len(_BANDS)] + _TINY_VARIANCE)
        scales = torch.exp(-log_variances @ self.half_log_variances)
        correlations = evidence[..., len(_BANDS) : -2] * scales
        youth = 3 * torch.rsqrt(evidence[..., -1:] + 1)
        features = [log_variances / 3 + 1.5, 2 * correlations, youth, 3 * evidence[..., -2:-1]]
        return nn.functional.pad(self.layers(torch.cat(features, dim=-1)), (0, 1))

    def loss(self, evidence: Tensor, true_traits: Tensor) -> Tensor:
        """For a rollout's evidence (T, B, EVIDENCE), which is too slow to need every step."""
        guesses = self.forward(evidence[3::11])
        return nn.functional.smooth_l1_loss(guesses, true_traits.expand_as(guesses), beta=0.3)
