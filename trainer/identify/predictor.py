"""A network's forecasts along a log, through a steady-state Kalman filter, and their error.

A network's modes are real and independent, so the whole log takes a few first-order filters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.signal import lfilter

from heatpilot.shared.arrays import Bools, Floats, Ints
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.identify.history import History
from heatpilot.trainer.sim.house import HEAT
from heatpilot.trainer.sim.rc_network import Network

HORIZONS_H = (1, 6, 24)

# For a number of steps: the room at each step of the log, as it was foreseen so many steps before,
# from the readings until then and the heat and weather that followed.
Forecaster = Callable[[int], Floats]


class GreyBoxModel(NamedTuple):
    """A grey-box model: an RC network with its Kalman filter."""

    network: Network
    filter_gains: Floats  # the share of an innovation by which each node is moved
    start_offsets_k: Floats  # of each node from the steady state, as the log begins


@dataclass(frozen=True)
class Prediction:
    """A model's filtered state along a log, from which any forecast follows."""

    decays: Floats  # of each mode in a step
    unfiltered_c: Floats  # the room from the inputs alone
    corrections_k: Floats  # (modes, steps): what the readings so far add to it

    @classmethod
    def of(cls, model: GreyBoxModel, history: History) -> Self:
        order, inputs = len(model.network.nodes), history.inputs
        flows_kw, root = model.network.flows_kw(), np.sqrt(model.network.capacities_kwh_per_k)
        rates, shapes = np.linalg.eigh(flows_kw[:, :order] / np.outer(root, root))
        decays = np.exp(rates * STEP_H)
        # Each mode is scaled to what it adds to the room.
        to_modes = (shapes[0] / root[0])[:, None] * shapes.T * root
        settled = to_modes @ np.linalg.solve(-flows_kw[:, :order], flows_kw[:, order:])

        read = np.flatnonzero(np.isfinite(history.indoor_c))
        start = settled @ inputs[:, :STEPS_PER_DAY].mean(axis=1)
        lacking_k = history.indoor_c[read[:STEPS_PER_DAY]].mean() - start.sum()
        start += settled[:, HEAT] / settled[:, HEAT].sum() * lacking_k
        start += to_modes @ model.start_offsets_k
        drives = np.column_stack([start, (settled * (1 - decays)[:, None]) @ inputs[:, :-1]])
        unfiltered_c = _decay(decays, drives).sum(axis=0)

        unexplained_k = history.indoor_c - unfiltered_c
        if len(read) < len(unexplained_k):
            # Through a hole the last value holds, so that no forecast sees a later reading.
            unexplained_k = np.repeat(
                unexplained_k[read], np.diff(np.r_[0, read[1:], len(unfiltered_c)])
            )
        gains = to_modes @ model.filter_gains
        filtered = np.diag(decays) - (decays * gains)[:, None]
        innovations_k = lfilter(np.poly(decays), np.poly(filtered).real, unexplained_k)
        return cls(decays, unfiltered_c, _decay(decays, np.outer(gains, innovations_k)))

    def at(self, ends: Ints, steps_ahead: int | Ints) -> Floats:
        """The room at the steps `ends`, as foreseen `steps_ahead` before each."""
        fading = self.decays[:, None] ** steps_ahead
        corrections_k = fading * self.corrections_k.take(ends - steps_ahead, axis=1)
        return np.asarray(self.unfiltered_c[ends] + corrections_k.sum(axis=0))

    def ahead(self, steps_ahead: int) -> Floats:
        """The room at every step, as foreseen `steps_ahead` before it. This is a `Forecaster`."""
        return self.at(np.arange(len(self.unfiltered_c)), steps_ahead)


def persistence(history: History) -> Forecaster:
    """The forecast that the room stays as it is."""
    return lambda steps_ahead: np.roll(history.indoor_c, steps_ahead)


def rmse_k(forecaster: Forecaster, history: History, among: Bools) -> dict[int, float]:
    """The error by the hours ahead, over the forecasts that end in the marked steps."""
    errors_k = {}
    for hours in HORIZONS_H:
        steps = hours * STEPS_PER_HOUR
        misses_k = (forecaster(steps) - history.indoor_c)[among & history.can_score(steps)]
        errors_k[hours] = float(np.sqrt(np.mean(misses_k**2)))
    return errors_k


def _decay(decays: Floats, drives: Floats) -> Floats:
    return np.array([lfilter([1.0], [1.0, -a], row) for a, row in zip(decays, drives, strict=True)])
