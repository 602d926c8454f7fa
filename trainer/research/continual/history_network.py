"""The default target network, which predicts from the history of heat, weather and presence.

A table and a small perceptron turn the three actions into heat and electricity. Heat passes a chain
of lags, which stands for water and floor. Then it, the outdoor air, the sun and people are each
spread over running means from minutes to ten days, which add up to the room. So every member is a
stable house, and a whole record is simulated by one convolution.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor
from torch.nn import functional

from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.trainer.research.continual.hypernetwork import dense, dense_shapes
from heatpilot.trainer.research.continual.record import NEUTRAL_LOWER_C, Recording
from heatpilot.trainer.research.continual.sunlight import SUN_PARTS, sun_parts_w_m2

# What each mean keeps of itself over a step, from its time constant in hours.
LAGS_KEPT = np.exp(-STEP_H / np.array([0.3, 0.9, 3.0]))
MODES_KEPT = np.exp(-STEP_H / np.array([0.15, 0.8, 3.0, 9.0, 27.0, 80.0, 240.0]))
LAGS, MODES = len(LAGS_KEPT), len(MODES_KEPT)
HEAT, OUTDOOR, SUN, PRESENCE = range(4)

_LEVELS = torch.tensor([0.0, 0.05, 0.4, 1.0])
CORNERS = 4 * len(_LEVELS)  # each level of the compressor, with fan and pump off or on
_CORNER_LEVELS = _LEVELS.repeat_interleave(4)
# Where the way to each next level starts, and its length. Pulses go straight from off to full.
STEADY = torch.stack([_LEVELS[:-1], _LEVELS.diff()])
PULSED = torch.tensor([[0.0], [1.0]]).expand_as(STEADY)
_USUAL_SUN = torch.tensor([0.7, 0.1, 1.0])
_USUAL_SPREAD = torch.tensor([-3.0, -2.0, -1.5, -1.0, 0.0, 0.5, 0.0])

SHAPES: list[tuple[int, ...]] = [
    (4, MODES),  # how each cause spreads over the modes
    (LAGS + 1,),  # how much heat leaves the chain at each link
    (6 + SUN_PARTS,),  # sizes
    (2, CORNERS),  # heat and electricity
    *dense_shapes(1 + LAGS, 8, 1),  # electricity by the outdoor air and the water's warmth
]


class HistoryNetwork(NamedTuple):
    """M members, in physical terms. Their raw weights are all of a size near 1."""

    spread: Tensor  # (M, 4, MODES): each cause's long-run kelvins in each mode
    exits: Tensor  # (M, LAGS + 1)
    offset_k: Tensor  # (M,): the room over outdoors without heat or sun
    heat_per_k: Tensor  # (M,): the relative rise of the pump's heat with the outdoor air
    sun_weights: Tensor  # (M, SUN_PARTS)
    heat: Tensor  # (M, CORNERS), near 1 at full speed
    kwh: Tensor  # (M, CORNERS)
    effort_in: Tensor
    effort_out: Tensor

    @classmethod
    def of(cls, layers: Sequence[Tensor]) -> Self:
        spread, exits, sizes, corners, effort_in, effort_out = layers
        lift, sun, people, offset, heat_per_k, size = sizes[:, :-SUN_PARTS].T
        gains = 50 * lift.exp(), torch.ones_like(lift), 0.02 * sun.exp(), people
        heat, kwh = (_CORNER_LEVELS + corners * 0.5 * (_CORNER_LEVELS + 0.1).sqrt()).unbind(1)
        return cls(
            torch.stack(gains, dim=1)[..., None] * (2 * spread + _USUAL_SPREAD).softmax(-1),
            (2 * exits).softmax(-1),
            2 * offset,
            0.02 * heat_per_k,
            _USUAL_SUN * (0.5 * sizes[:, -SUN_PARTS:]).exp(),
            heat * (_CORNER_LEVELS > 0),
            kwh * 0.7 * size[:, None].exp(),
            effort_in,
            effort_out,
        )

    def heat_factor(self, outdoor_c: Tensor) -> Tensor:
        """The weather's factor on heat. Series are (M, N), or (N,) where members share them."""
        return torch.exp(self.heat_per_k[:, None] * outdoor_c.clamp(-20, 20))

    def felt_sun_w_m2(self, solar_w_m2: Tensor) -> Tensor:
        return (sun_parts_w_m2(solar_w_m2) @ self.sun_weights[..., None])[..., 0]

    def effort(self, outdoor_c: Tensor, lagged_heat: Tensor) -> Tensor:
        """The factor on electricity. `lagged_heat` is (M, N, LAGS)."""
        air = (outdoor_c.clamp(-15, 20) / 8 - 0.5).expand(lagged_heat.shape[:-1])
        inputs = torch.cat([air[..., None], 3 * lagged_heat - 1.5], dim=-1)
        return torch.exp(0.3 * dense([self.effort_in, self.effort_out], inputs)[..., 0])

    def simulate(self, record: Recording) -> tuple[Tensor, Tensor]:
        """The room and the electricity, (M, N), from a steady start and no later reading."""
        shares = corner_shares(record.applied[:, 0], record.applied[:, 1:].repeat(1, 2))
        heat = self.heat @ shares.T * self.heat_factor(record.outdoor_c)
        others = record.outdoor_c, self.felt_sun_w_m2(record.solar_w_m2), presence(record.lower_c)
        weather = torch.stack([series.expand_as(heat) for series in others], dim=1)

        start_c, gains = record.indoor_c[:STEPS_PER_DAY].nanmean(), self.spread.sum(-1)
        weather_before = weather[..., :STEPS_PER_DAY].mean(-1)
        unheated_c = self.offset_k + (gains[:, OUTDOOR:] * weather_before).sum(-1)
        heat_before = ((start_c - unheated_c) / gains[:, HEAT])[:, None]
        changes = torch.cat([(heat - heat_before)[:, None], weather - weather_before[..., None]], 1)

        links, paths = _pulse_spectra(record.steps)
        spectra = torch.fft.rfft(changes, 2 * record.steps)
        by_path = self.exits[..., None] * self.spread[:, None, HEAT]
        room = spectra[:, HEAT] * _mix(by_path.flatten(1), paths.flatten(0, 1))
        room += (spectra[:, OUTDOOR:] * _mix(self.spread[:, OUTDOOR:], paths[0])).sum(1)
        responses = torch.cat([room[:, None], spectra[:, None, HEAT] * links], dim=1)
        room_k, *lagged = torch.fft.irfft(responses)[..., : record.steps].unbind(1)
        at_start = functional.pad(torch.stack(lagged, dim=-1), (0, 0, 1, -1))
        effort = self.effort(record.outdoor_c, at_start + heat_before.clamp(0, 1)[..., None])
        return start_c + room_k, self.kwh @ shares.T * effort


def presence(lower_c: Tensor) -> Tensor:
    return ((lower_c - NEUTRAL_LOWER_C) / 3).clamp(-1, 1)


def corner_shares(compressor: Tensor, fan_and_pump: Tensor, ramps: Tensor = STEADY) -> Tensor:
    """The weights that interpolate an action between the corners of the learned table.

    (..., CORNERS). `fan_and_pump` is (..., 4): both if the compressor rests, then if it runs.

    It is linear in each action, so between off and on it promises nothing but their mean.
    """
    passed = ((compressor[..., None] - ramps[0]) / ramps[1]).clamp(0, 1)
    levels = functional.pad(passed, (1, 0), value=1.0) - functional.pad(passed, (0, 1))
    resting, running = fan_and_pump.chunk(2, dim=-1)
    fan, pump = torch.stack([resting, *[running] * len(ramps[0])], dim=-1).unbind(-2)
    with_fan = levels * fan
    by_fan = torch.stack([levels - with_fan, with_fan], dim=-1)
    with_pump = by_fan * pump[..., None]
    return torch.stack([by_fan - with_pump, with_pump], dim=-1).flatten(-3)


def _mix(weights: Tensor, spectra: Tensor) -> Tensor:
    return torch.complex(weights @ spectra.real, weights @ spectra.imag)


@lru_cache(maxsize=32)
def _pulse_spectra(steps: int) -> tuple[Tensor, Tensor]:
    """Pulse responses as spectra: of each lag, and of each mode behind each link."""
    links = [np.eye(1, steps)[0]]
    for kept in LAGS_KEPT:
        links.append(lfilter([1 - kept], [1, -kept], links[-1]))
    paths = np.stack([lfilter([1 - kept], [1, -kept], links) for kept in MODES_KEPT], axis=1)
    pulses = (torch.tensor(np.array(each), dtype=torch.float32) for each in (links[1:], paths))
    lag_spectra, path_spectra = (torch.fft.rfft(each, 2 * steps) for each in pulses)
    return lag_spectra, path_spectra
