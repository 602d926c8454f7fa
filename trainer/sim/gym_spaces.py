"""What an outside learner sees and does, the same in the gymnasium environment and after it."""

from collections.abc import Callable
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.trainer.sim.plant import Stateless

LEVELS = 5
OBSERVATION_LIMIT = 10.0

Actions = NDArray[Any]


def _averaging(*edges: int) -> Floats:
    """(96, bins): a forecast times this is its mean between each pair of edges."""
    slots = np.arange(HORIZON_SLOTS)
    return np.transpose([((slots >= a) & (slots < b)) / (b - a) for a, b in pairwise(edges)])


_PRICE_BINS = _averaging(1, 2, 4, 8, 12, 16, 24, 32, 48, 72, 96)
_BAND_BINS = _averaging(0, 1, 2, 4, 8, 16, 32)
_WEATHER_BINS = _averaging(0, 4, 24, 96)
_SIZE = 7 + _PRICE_BINS.shape[1] + _BAND_BINS.shape[1] + 2 * _WEATHER_BINS.shape[1]


def observation_space(extra: int = 0) -> spaces.Space[Any]:
    return spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (_SIZE + extra,), np.float32)


def action_space(discrete: bool) -> spaces.Space[Any]:
    return spaces.Discrete(LEVELS) if discrete else spaces.Box(-1.0, 1.0, (1,), np.float32)


def flat_observation(obs: Signals[Floats]) -> NDArray[np.float32]:
    """The observation as (B, 29) numbers, mostly within -3..3, and the same in any currency."""
    if obs.known_slots.min() < HORIZON_SLOTS:
        raise ValueError(f"a flat observation needs all {HORIZON_SLOTS} slots of each forecast")
    indoor_c = obs.indoor_c[:, None]
    price = obs.price / (np.abs(obs.price).mean(axis=1, keepdims=True) + 1e-12)
    day = obs.hour_of_week[:, None] * (2 * np.pi / 24)
    # asinh keeps small differences sharp, and overheated rooms and price spikes in range.
    parts = (
        np.arcsinh(indoor_c - obs.lower_c @ _BAND_BINS),
        np.arcsinh(obs.upper_c[:, :1] - indoor_c),
        np.arcsinh((indoor_c - 20) / 2),
        2 * obs.applied[:, :1] - 1,
        np.arcsinh(2 * (price[:, :1] - 1)),
        np.arcsinh(3 * (price @ _PRICE_BINS - price[:, :1])),
        (obs.outdoor_c @ _WEATHER_BINS - 5) / 8,
        obs.solar_w_m2 @ _WEATHER_BINS / 250,
        np.sin(day),
        np.cos(day),
        (obs.hour_of_week[:, None] >= 5 * 24),
    )
    return np.concatenate(parts, 1, dtype=np.float32).clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT)


def modulation_of(actions: Actions, discrete: bool) -> Floats:
    """The modulation (B,) in 0..1, from levels 0..4 or from numbers in -1..1."""
    actions = np.asarray(actions, dtype=float).reshape(-1)
    if not np.isfinite(actions).all():
        raise ValueError("an action is not finite")
    if discrete:
        require_choice(actions, LEVELS)
    return np.asarray((actions / (LEVELS - 1) if discrete else (actions + 1) / 2).clip(0, 1))


def require_choice(actions: Actions, choices: int) -> None:
    """Refuses an action that is no choice. Clipping would hide a learner that counts from 1."""
    if any(action not in range(choices) for action in np.ravel(actions).tolist()):
        raise ValueError(f"a discrete action is a whole number from 0 to {choices - 1}")


def shaped(actions: Actions, *shape: int) -> Actions:
    if np.size(actions) != prod(shape):
        raise ValueError(f"a step takes {prod(shape)} numbers as actions, not {np.size(actions)}")
    return np.reshape(actions, shape)


def flat_policy(
    policy: Callable[[NDArray[np.float32]], Actions], discrete: bool = False
) -> Stateless:
    """A batched policy on flat observations, as a controller. Put it behind the guard."""
    return Stateless(lambda obs: modulation_of(policy(flat_observation(obs)), discrete))
