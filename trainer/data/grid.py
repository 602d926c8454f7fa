"""Brings a file's rows onto the quarter-hour grid, once they are known to be complete."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.table import Table

MAX_YEARS = 30

_HOUR_S = 3600


class Grid:
    """The steps that a table's rows cover. Each row lasts from its start until the next one's."""

    def __init__(self, table: Table, starts: pd.DatetimeIndex) -> None:
        starts_s = starts.as_unit("s").to_numpy(dtype="datetime64[s]").astype(float)
        self._order = np.argsort(starts_s, kind="stable")
        starts_s = starts_s[self._order]
        _require_complete(table, table.lines[self._order], np.diff(starts_s))
        self._edges_s = np.append(starts_s, 2 * starts_s[-1] - starts_s[-2])
        first, last = np.ceil(starts_s[0] / STEP_S), self._edges_s[-1] // STEP_S
        if not 0 < (last - first) * STEP_S <= MAX_YEARS * 366 * 24 * _HOUR_S:
            raise UserError(f"{table.path}: must span between a step and {MAX_YEARS} years")
        self._steps_s = np.arange(first, last + 1) * STEP_S
        self.index = pd.to_datetime(self._steps_s[:-1].astype(int), unit="s", utc=True)

    def mean(self, values: Floats) -> Floats:
        """For values that hold over their rows, as prices do."""
        integral = np.append(0, np.cumsum(values[self._order] * np.diff(self._edges_s)))
        means = np.diff(np.interp(self._steps_s, self._edges_s, integral)) / STEP_S
        return np.asarray(means.round(8))  # sheds the sum's rounding errors

    def interpolate(self, values: Floats, at_share_of_row: float = 0.0) -> Floats:
        """For readings taken at each row's start (0), middle (0.5) or end (1)."""
        taken_s = self._edges_s[:-1] + at_share_of_row * np.diff(self._edges_s)
        return np.asarray(np.interp(self._steps_s[:-1] + STEP_S / 2, taken_s, values[self._order]))


def _require_complete(table: Table, lines: NDArray[np.int64], intervals_s: Floats) -> None:
    if len(intervals_s) == 0:
        raise UserError(f"{table.path}: too short, with fewer than two rows; give several weeks")
    if (repeats := np.flatnonzero(intervals_s == 0)).size:
        raise UserError(
            f"{table.path}, line {lines[repeats[0] + 1]}: the same time as line "
            f"{lines[repeats[0]]}; remove one, or add offsets from UTC if the clocks went back"
        )
    # The usual interval is a local one, as markets have moved from hours to quarter-hours.
    usual_s = pd.Series(intervals_s).rolling(25, center=True, min_periods=1).median().to_numpy()
    if np.median(usual_s) > 1.1 * _HOUR_S:
        raise UserError(
            f"{table.path}: its rows are {np.median(usual_s) / _HOUR_S:g} h apart; "
            "give one for each hour, or finer"
        )
    longest_s = np.clip(1.5 * usual_s, STEP_S, 1.5 * _HOUR_S)
    if (gaps := np.flatnonzero(intervals_s > longest_s)).size:
        raise UserError(
            f"{table.path}, line {lines[gaps[0] + 1]}: a gap, as this row comes "
            f"{intervals_s[gaps[0]] / _HOUR_S:g} h after line {lines[gaps[0]]}; "
            "add the missing rows, or cut the file there"
        )
