"""Values that hold over stretches of time, with gaps between them, onto the quarter-hour grid."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_S

LONGEST_ROW_S = 3 * 3600
_LEAST_KNOWN_SHARE = 0.6


@dataclass(frozen=True)
class Spans:
    """Values over stretches of time, in order and never overlapping.

    Times are seconds since 1970, and NaN is unknown.
    """

    starts_s: Floats
    ends_s: Floats
    values: Floats
    # Where in its span each value was true, from 0 to 1. NaN: throughout, until it changed.
    read_at: Floats

    def holding(self, values: Floats) -> "Spans":
        return replace(self, values=values)

    def mean(self, edges_s: Floats) -> Floats:
        """The mean over each step between `edges_s`, or NaN unless most of the step is known."""
        is_known = np.isfinite(self.values)
        known_s = self._integrals(is_known.astype(float), edges_s)
        sums = self._integrals(np.where(is_known, self.values, 0), edges_s)
        is_enough = known_s >= _LEAST_KNOWN_SHARE * STEP_S
        # Rounding sheds the running sum's errors, so that off is exactly 0.
        return np.where(is_enough, sums / np.maximum(known_s, 1), np.nan).round(6)

    def at(self, instants_s: Floats) -> Floats:
        """The value at each instant: on a line between readings, but level where one is held."""
        is_known = np.isfinite(self.values)
        if not is_known.any():
            return np.full_like(instants_s, np.nan)
        span = np.maximum(np.searchsorted(self.starts_s, instants_s, side="right") - 1, 0)
        read_s = self.starts_s + np.nan_to_num(self.read_at) * (self.ends_s - self.starts_s)
        on_line = np.interp(instants_s, read_s[is_known], self.values[is_known])
        joins_next = np.append(self.ends_s[:-1] == self.starts_s[1:], False)
        is_sloped = np.isfinite(self.read_at) & joins_next & np.append(is_known[1:], False)
        values = np.where(is_sloped[span] & is_known[span], on_line, self.values[span])
        is_covered = (self.starts_s[span] <= instants_s) & (instants_s < self.ends_s[span])
        return np.where(is_covered, values, np.nan)

    def smooth_mean(self, edges_s: Floats) -> Floats:
        """Like `mean`, but without the stairs that hourly rows would leave."""
        middles_s = edges_s[:-1] + STEP_S / 2
        means = self.mean(edges_s)
        if not len(self.values):
            return means
        span = np.searchsorted(self.starts_s, middles_s, side="right") - 1
        is_coarse = (self.ends_s - self.starts_s)[span] > 1.5 * STEP_S
        return np.where(is_coarse & np.isfinite(self.read_at[span]), self.at(middles_s), means)

    def _integrals(self, values: Floats, edges_s: Floats) -> Floats:
        if not len(values):
            return np.zeros(len(edges_s) - 1)
        lengths_s = self.ends_s - self.starts_s
        before = np.append(0, np.cumsum(values * lengths_s))
        span = np.maximum(np.searchsorted(self.starts_s, edges_s, side="right") - 1, 0)
        into_s = np.clip(edges_s - self.starts_s[span], 0, lengths_s[span])
        return np.asarray(np.diff(before[span] + values[span] * into_s))


def sampled(times_s: Floats, values: Floats) -> Spans:
    """A logger's rows as spans. Each lasts until the next, unless that is unusually late."""
    if len(times_s) < 2:
        return Spans(times_s, times_s + STEP_S, values, np.zeros_like(values))
    intervals_s = np.diff(times_s)
    lengths_s = intervals_s
    if intervals_s.max() > STEP_S:
        # What is usual is judged nearby, as loggers change their rate.
        nearby = pd.Series(intervals_s).rolling(49, center=True, min_periods=1)
        usual_s = np.minimum(nearby.median().to_numpy(), LONGEST_ROW_S)
        long_s = nearby.quantile(0.85, interpolation="lower").to_numpy()
        is_gap = intervals_s > np.clip(1.9 * long_s, STEP_S, LONGEST_ROW_S)
        lengths_s = np.where(is_gap, np.minimum(usual_s, intervals_s), intervals_s)
    ends_s = times_s + np.append(lengths_s, lengths_s[-1])
    return Spans(times_s, ends_s, values, np.zeros_like(values))
