"""Brings a file's rows onto the quarter-hour grid. Steps that no row covers are NaN."""

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.steps import DAY_S, HOUR_S, STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.tables.table import Table, counted

MAX_YEARS = 30


class StepGrid:
    """The steps that a table's rows cover. Each row lasts from its start until the next one's."""

    def __init__(self, table: Table, starts: pd.DatetimeIndex, bridged_s: float = 0) -> None:
        """Gaps of up to `bridged_s` count as covered."""
        starts_s = starts.as_unit("s").to_numpy(dtype="datetime64[s]").astype(float)
        self._table, self._all_rows = table, np.argsort(starts_s, kind="stable")
        self._is_repeat = np.diff(starts_s[self._all_rows], prepend=-np.inf) == 0
        self._order = self._all_rows[~self._is_repeat]
        starts_s = starts_s[self._order]
        self._lengths_s = _lengths_s(table, np.diff(starts_s))
        ends_s = starts_s + self._lengths_s
        self._edges_s = np.append(starts_s, ends_s[-1])
        first, last = np.ceil(starts_s[0] / STEP_S), ends_s[-1] // STEP_S
        if not 0 < (last - first) * STEP_S <= MAX_YEARS * 366 * DAY_S:
            raise UserError(f"{table.path}: must span between a step and {MAX_YEARS} years")
        self._steps_s = np.arange(first, last + 1) * STEP_S
        self.index = pd.to_datetime(self._steps_s[:-1].astype(int), unit="s", utc=True)

        self._missing_s = self._edges_s[1:] - ends_s  # after each row
        self._is_lost = self._missing_s > bridged_s
        begun = np.searchsorted(ends_s[self._is_lost], self._steps_s[1:], side="left")
        over = np.searchsorted(self._edges_s[1:][self._is_lost], self._steps_s[:-1], side="right")
        self._is_unknown = begun > over
        if self._is_unknown.all():
            self.require_no_gaps()

    def mean(self, values: Floats) -> Floats:
        """The mean over each step, of values that hold over their rows as prices do."""
        integral = np.append(0, np.cumsum(self._in_order(values) * np.diff(self._edges_s)))
        means = np.diff(np.interp(self._steps_s, self._edges_s, integral)) / STEP_S
        # Rounding sheds the sum's errors.
        return np.where(self._is_unknown, np.nan, means.round(8))

    def interpolate(self, values: Floats, at_share_of_row: float = 0.0) -> Floats:
        """Each step's middle, from readings at each row's start (0), middle (0.5) or end (1)."""
        taken_s = self._edges_s[:-1] + at_share_of_row * self._lengths_s
        on_line = np.interp(self._steps_s[:-1] + STEP_S / 2, taken_s, self._in_order(values))
        return np.where(self._is_unknown, np.nan, on_line)

    def require_no_gaps(self) -> None:
        if (gaps := np.flatnonzero(self._missing_s)).size:
            before, after = map(self._table.at, self._order[gaps[0] :][:2])
            raise UserError(
                f"{self._table.path}, {after}: a gap, as this row comes "
                f"{np.diff(self._edges_s)[gaps[0]] / HOUR_S:g} h after {before}; "
                "add the missing rows, or cut the file there"
            )

    def extent(self) -> str:
        minutes = np.median(self._lengths_s) / 60
        days = len(self.index) * STEP_S / DAY_S
        return f"every {minutes:.3g} min for {counted(days, 'day', '.4g')}"

    def flaws(self) -> tuple[str, ...]:
        """What was done about gaps and repeated rows, in sentences."""
        name, is_bridged = self._table.path.name, (self._missing_s > 0) & ~self._is_lost
        flaws = []
        if self._is_lost.any():
            flaws.append(f"{name} has {self._gaps(self._is_lost)}. Days with a gap are left out.")
        if is_bridged.any():
            flaws.append(f"{name} has {self._gaps(is_bridged)}, bridged by a straight line.")
        if repeats := self._is_repeat.sum():
            flaws.append(f"{name} repeats {repeats:,} of its rows, which count once.")
        return tuple(flaws)

    def _gaps(self, is_before_gap: Bools) -> str:
        count, hours = is_before_gap.sum(), self._missing_s[is_before_gap].sum() / HOUR_S
        first = self._table.at(self._order[is_before_gap][0])
        if count == 1:
            return f"a gap of {hours:g} h after {first}"
        return f"{count:,} gaps of {hours:g} h in all, the first after {first}"

    def _in_order(self, values: Floats) -> Floats:
        differs = np.diff(values[self._all_rows], prepend=0) != 0
        if (conflicts := np.flatnonzero(self._is_repeat & differs)).size:
            first, second = map(self._table.at, self._all_rows[conflicts[0] - 1 :][:2])
            raise UserError(
                f"{self._table.path}, {second}: the same time as {first}, with another value; "
                "remove one, or add offsets from UTC if the clocks went back"
            )
        return np.asarray(values[self._order])


def _lengths_s(table: Table, intervals_s: Floats) -> Floats:
    """How long each row lasts: until the next, or as long as usual where a gap follows."""
    if len(intervals_s) == 0:
        raise UserError(f"{table.path}: too short, with fewer than two rows; give several weeks")
    # The usual interval is a local one, as markets have moved from hours to quarter-hours.
    usual_s = pd.Series(intervals_s).rolling(25, center=True, min_periods=1).median().to_numpy()
    if np.median(usual_s) > 1.1 * HOUR_S:
        raise UserError(
            f"{table.path}: its rows are {np.median(usual_s) / HOUR_S:g} h apart; "
            "give one for each hour, or finer"
        )
    is_gap = intervals_s > np.clip(1.5 * usual_s, STEP_S, 1.5 * HOUR_S)
    lengths_s = np.where(is_gap, np.minimum(usual_s, HOUR_S), intervals_s)
    return np.append(lengths_s, lengths_s[-1])
