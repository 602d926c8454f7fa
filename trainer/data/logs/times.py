"""The instants of a log's rows. Unlike a price series, a log may have gaps and uneven steps."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import zone_named
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import shows_clock_change, to_utc, winter_offset
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.tables.table import Table, listed
from heatpilot.trainer.data.tables.timestamps import read_wall_times, time_columns

# One zone for each rule by which clocks change.
_CLOCK_RULES = (
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki"),
    *("America/New_York", "Australia/Sydney", "Pacific/Auckland"),
)
_ORDER_CURE = "give `date_order=` as dmy or mdy"


class LogTimes(NamedTuple):
    epoch_s: Floats  # one for each row, in the file's order
    is_anchored: bool  # False where only the time between rows is certain
    sentence: str


def known_zone(name: str) -> str:
    try:
        return zone_named(name)
    except ValueError as error:
        raise UserError(f"`timezone=`: {error}") from None


def read_log_times(table: Table, choices: LogChoices, series: NDArray[np.intp]) -> LogTimes:
    """Each row's instant. `series` numbers the entities, whose rows follow one another."""
    column = _chosen_column(table, choices)
    times = read_wall_times(table, column, choices.date_order, _ORDER_CURE, "give `time=` one")
    wall = times.wall
    if times.offset is not None:
        return LogTimes(_seconds(wall - times.offset), True, "Times state their offset from UTC.")
    if zone := (known_zone(choices.timezone) if choices.timezone else times.zone):
        if (utc := to_utc(wall, zone, series)).hasnans:
            clock = f"the winter time of {zone}, as they ignore its clock changes"
            return LogTimes(_seconds(wall - winter_offset(zone)), True, f"Times are in {clock}.")
        return LogTimes(_seconds(utc), True, f"Times are local time in {zone}.")
    intervals_s = np.diff(np.unique(_seconds(wall)))
    two_rows = timedelta(seconds=2 * float(np.median(intervals_s)) if intervals_s.size else 0)
    for zone in _CLOCK_RULES:
        utc = to_utc(wall, zone, series)
        if not utc.hasnans and shows_clock_change(wall, utc, two_rows):
            sentence = f"Times state no zone. Their clock changes are those of {zone}."
            return LogTimes(_seconds(utc), False, sentence)
    sentence = "Times state no zone and show no clock change, so they are taken as they stand."
    return LogTimes(_seconds(wall), False, sentence)


def _chosen_column(table: Table, choices: LogChoices) -> int | None:
    if choices.time is None:
        return None
    names = [name.lower() for name in table.header]
    if choices.time.strip().lower() not in names:
        candidates = [table.header[column] for column in time_columns(table)] or table.header
        raise UserError(
            f"{table.path}: has no column {choices.time!r}; "
            f"give `time=` one of {listed(candidates)}"
        )
    return names.index(choices.time.strip().lower())


def _seconds(times: pd.DatetimeIndex) -> Floats:
    return times.tz_localize(None).as_unit("s").to_numpy(dtype="datetime64[s]").astype(float)
