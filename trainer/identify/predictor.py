"""A network's forecasts along a log, through a Kalman filter in its steady state.

A network's modes are real and independent, so the whole log takes a few first-order filters.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.signal import lfilter

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.trainer.identify.history import History
from heatpilot.trainer.sim.house import HEAT
from heatpilot.trainer.sim.rc_network import Network


class Model(NamedTuple):
    network: Network
    filter_gains: Floats  # the share of a surprise in the reading by which each node is moved
    start_offsets_k: Floats  # of each node from the steady state, as the log begins


@dataclass(frozen=True)
class Prediction:
    decays: Floats  # of each mode in a step
    unfiltered_c: Floats  # the room from the inputs alone
    corrections_k: Floats  # (modes, steps): what the readings so far add to it

    @classmethod
    def of(cls, model: Model, history: History) -> Self:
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
        surprises_k = lfilter(np.poly(decays), np.poly(filtered).real, unexplained_k)
        return cls(decays, unfiltered_c, _decay(decays, np.outer(gains, surprises_k)))

    def at(self, ends: Ints, steps_ahead: int | Ints) -> Floats:
        """The room at the steps `ends`, as foreseen `steps_ahead` before each."""
        fading = self.decays[:, None] ** steps_ahead
        corrections_k = fading * self.corrections_k.take(ends - steps_ahead, axis=1)
        return np.asarray(self.unfiltered_c[ends] + corrections_k.sum(axis=0))

    def ahead(self, steps_ahead: int) -> Floats:
        """A `Forecaster`."""
        return self.at(np.arange(len(self.unfiltered_c)), steps_ahead)


def _decay(decays: Floats, drives: Floats) -> Floats:
    return np.array([lfilter([1.0], [1.0, -a], row) for a, row in zip(decays, drives, strict=True)])
