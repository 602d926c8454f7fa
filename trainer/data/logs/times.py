"""The instants of a log's rows. Unlike a price series, a log may have gaps and uneven steps."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.steps import DAY_S, HOUR_S, zone_named
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import winter_offset
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.tables.table import Table, listed
from heatpilot.trainer.data.tables.timestamps import read_wall_times, time_columns

# One zone for each rule by which clocks change.
_CLOCK_RULES = (
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki"),
    *("America/New_York", "Australia/Sydney", "Pacific/Auckland"),
)
_ORDER_CURE = "give --date-order dmy or --date-order mdy"


class LogTimes(NamedTuple):
    epoch_s: Floats  # one for each row, in the file's order
    is_anchored: bool  # False where only the time between rows is certain
    sentence: str


def known_zone(name: str) -> str:
    try:
        return zone_named(name)
    except ValueError as error:
        raise UserError(f"--timezone: {error}") from None


def read_log_times(table: Table, choices: LogChoices, series: NDArray[np.intp]) -> LogTimes:
    """Rows with the same number in `series` follow one another, as one entity's do."""
    times = read_wall_times(table, _chosen_column(table, choices), choices.date_order, _ORDER_CURE)
    wall = times.wall
    if times.offset is not None:
        return LogTimes(_seconds(wall - times.offset), True, "Times state their offset from UTC.")
    if zone := (known_zone(choices.timezone) if choices.timezone else times.zone):
        if _skipped(wall, zone).any():
            clock = f"the winter time of {zone}, as they ignore its clock changes"
            return LogTimes(_seconds(wall - winter_offset(zone)), True, f"Times are in {clock}.")
        return LogTimes(_in_zone(wall, zone, series), True, f"Times are local time in {zone}.")
    for zone in _CLOCK_RULES:
        if _changes_like(wall, zone, series):
            sentence = f"Times state no zone. Their clock changes are those of {zone}."
            return LogTimes(_in_zone(wall, zone, series), False, sentence)
    sentence = "Times state no zone and show no clock change, so they are taken as they stand."
    return LogTimes(_seconds(wall), False, sentence)


def _chosen_column(table: Table, choices: LogChoices) -> int | None:
    if choices.time is None:
        return None
    names = [name.lower() for name in table.header]
    if choices.time.strip().lower() not in names:
        candidates = [table.header[column] for column in time_columns(table)] or table.header
        raise UserError(
            f"{table.path}: has no column {choices.time!r}; give --time one of {listed(candidates)}"
        )
    return names.index(choices.time.strip().lower())


def _seconds(times: pd.DatetimeIndex) -> Floats:
    return times.as_unit("s").to_numpy(dtype="datetime64[s]").astype(float)


def _skipped(wall: pd.DatetimeIndex, zone: str) -> Bools:
    summer = np.ones(len(wall), dtype=bool)
    return np.asarray(wall.tz_localize(zone, ambiguous=summer, nonexistent="NaT").isna())


def _second_time_round(wall: pd.DatetimeIndex, zone: str, series: NDArray[np.intp]) -> Bools:
    """In the hour that occurs twice, the rows after the clock has stepped back."""
    is_twice = wall.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    wall_s, is_second = _seconds(wall), np.zeros(len(wall), dtype=bool)
    forwards = 1 if np.sign(np.diff(wall_s)).sum() >= 0 else -1
    rows = pd.Series(np.flatnonzero(is_twice)[::forwards])
    for _, group in rows.groupby([series[rows], wall_s[rows] // DAY_S]):
        steps_s = np.diff(wall_s[group])
        # Hourly rows repeat a time, where finer ones go back.
        if steps_s.size and (steps_s.min() < 0 or not steps_s.any()):
            is_second[group.iloc[np.argmin(steps_s) + 1 :]] = True
    return is_second


def _in_zone(wall: pd.DatetimeIndex, zone: str, series: NDArray[np.intp]) -> Floats:
    local = wall.tz_localize(zone, ambiguous=~_second_time_round(wall, zone, series))
    return _seconds(local.tz_convert(None))


def _changes_like(wall: pd.DatetimeIndex, zone: str, series: NDArray[np.intp]) -> bool:
    """Whether the rows repeat the zone's hour in autumn, or skip just its hour in spring."""
    if _skipped(wall, zone).any():
        return False
    if _second_time_round(wall, zone, series).any():
        return True
    wall_s = np.unique(_seconds(wall))
    intervals_s = np.diff(wall_s)
    if not intervals_s.size:
        return False
    longest_s = HOUR_S + 2 * np.median(intervals_s)
    is_an_hour_more = (intervals_s > HOUR_S) & (intervals_s <= longest_s)
    middles_s = (wall_s[:-1] + intervals_s / 2)[is_an_hour_more]
    return bool(_skipped(pd.to_datetime(middles_s.astype(int), unit="s"), zone).any())
