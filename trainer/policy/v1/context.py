"""The context: a house in 16 numbers, which say how its room answers heat, sun and cold.

A policy for one house is given them. One for any house estimates them as it runs.
"""

import numpy as np
import torch
from torch import Tensor, nn

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.policy.v1.memory import (
    APPLIED,
    INDOOR,
    OUTDOOR,
    RATES,
    REPEATED,
    SIGNALS,
    SOLAR,
)
from heatpilot.trainer.sim import house as houses
from heatpilot.trainer.sim.house import CONSTANT, HEAT, USUAL_LIFT_K, House

_HEAT_AFTER_STEPS = np.array([1, 2, 4, 12, 32, 96])
_USUAL_RISES_K = np.array([0.6, 1.4, 3.0, 8.0, 16.0, 30.0, 70.0])  # the last is the long run
_LOG_SPREAD = 1.3
_FIRST_HOUR, _LONG_RUN = 2, 6

CONTEXT_SIZE = 16
IS_GIVEN = slice(-1, None)  # 1 where the numbers come from a house model, 0 where estimated

# Modulation is counted in units between what holds the room, and what warms it 2 K in an hour.
_USUAL_UNIT = (2 * USUAL_LIFT_K / _USUAL_RISES_K[_FIRST_HOUR] / _USUAL_RISES_K[_LONG_RUN]) ** 0.5

_SPAN_STEPS = 4 * STEPS_PER_DAY
_TINY_VARIANCE = 1e-7


def context_of(house: House) -> Tensor:
    """The house's context (CONTEXT_SIZE,), each of a size near 1."""
    pump, at_c = house.heat_pump, np.array([0.0, 10.0])
    capacity_kw, cop = pump.capacity_kw_at(at_c), pump.cop_at(at_c)
    steps, steady = house.dynamics.step_responses(STEPS_PER_DAY), house.dynamics.steady_gains()
    rises_k = capacity_kw[0] * np.append(steps[_HEAT_AFTER_STEPS - 1, HEAT], steady[HEAT])
    context = [
        *np.log(np.maximum(rises_k, 0.01) / _USUAL_RISES_K) / _LOG_SPREAD,
        *np.log1p(np.maximum([steps[1, houses.SOLAR] * 3000, steps[23, houses.SOLAR] * 1000], 0))
        - 1,
        steady[houses.SOLAR] * 100 - 1.7,
        np.log(np.maximum(steps[7, houses.OUTDOOR], 1e-3) / 0.06),
        steady[CONSTANT] / 1.5,
        np.log(cop[1] / cop[0]) * 5,
        pump.min_modulation * 6,
        pump.part_load_loss * 30,
        1.0,
    ]
    return torch.tensor(context, dtype=torch.float32)


def modulation_unit(context: Tensor) -> Tensor:
    """The unit of modulation (B, 1) in which small and oversized heaters act much alike."""
    both = context[:, _FIRST_HOUR, None] + context[:, _LONG_RUN, None]
    return (torch.exp(both * (-_LOG_SPREAD / 2)) * float(_USUAL_UNIT)).clamp(0.01, 1.0)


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


class ContextEstimator(nn.Module):
    """Estimates the context from its evidence, which is an empirical frequency response.

    The evidence is running means of products of the room's movement and its causes, by time scale.
    """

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
            nn.Linear(width, CONTEXT_SIZE - 1),
        )
        self.register_buffer("left", _LEFT, persistent=False)
        self.register_buffer("right", _RIGHT, persistent=False)
        self.register_buffer("half_log_variances", _HALF_LOG_VARIANCES, persistent=False)

    def gather(self, evidence: Tensor, history: Tensor, signals: Tensor) -> Tensor:
        """The next evidence. It stands still while the heating is off, so a summer keeps it."""
        sensed = torch.cat([history, signals[..., None]], dim=-1).flatten(1)
        recent_heat = history[:, APPLIED, 4:5] + signals[:, APPLIED, None]
        is_heating = (recent_heat + signals[:, APPLIED, None] > 1e-3).float()
        steps = (evidence[:, -1:] + is_heating).clamp(max=_SPAN_STEPS)
        products = (sensed @ self.left) * (sensed @ self.right)
        products = torch.cat([products, signals[:, REPEATED, None]], dim=1)
        means = torch.lerp(evidence[:, :-1], products, is_heating / steps.clamp(min=1))
        return torch.cat([means, steps], dim=1)

    def forward(self, evidence: Tensor) -> Tensor:
        """The estimate (..., CONTEXT_SIZE), from evidence (..., EVIDENCE)."""
        log_variances = torch.log(evidence[..., : len(_BANDS)] + _TINY_VARIANCE)
        scales = torch.exp(-log_variances @ self.half_log_variances)
        correlations = evidence[..., len(_BANDS) : -2] * scales
        youth = 3 * torch.rsqrt(evidence[..., -1:] + 1)
        features = [log_variances / 3 + 1.5, 2 * correlations, youth, 3 * evidence[..., -2:-1]]
        return nn.functional.pad(self.layers(torch.cat(features, dim=-1)), (0, 1))

    def loss(self, evidence: Tensor, true_context: Tensor) -> Tensor:
        """The estimates' error over a rollout (T, B, EVIDENCE). It is sampled sparsely."""
        estimates = self.forward(evidence[3::11])
        return nn.functional.smooth_l1_loss(estimates, true_context.expand_as(estimates), beta=0.3)
