"""Time zones: wall clocks, summer time and hemispheres."""

from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Ints
from heatpilot.shared.steps import STEP_S

STEP = timedelta(seconds=STEP_S)
HOUR = timedelta(hours=1)
HALF_YEAR = timedelta(weeks=26)
DEFAULT_TIMEZONE = "Europe/Berlin"
# Clocks this close may belong to one place: a market or a weather service spans several zones.
NEARBY = timedelta(hours=2)


def wall_clock(instants: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
    return instants.tz_convert(timezone).tz_localize(None)


def to_utc(wall: pd.DatetimeIndex, timezone: str, series: Ints | None = None) -> pd.DatetimeIndex:
    """The instants of wall-clock times, with NaT in the hour that the clocks skip in spring.

    In the hour that they repeat in autumn, the order of the rows tells summer from winter. Rows
    with the same number in `series` follow one another, as one sensor's do.
    """
    is_twice = np.asarray(wall.tz_localize(timezone, "NaT", "shift_forward").isna())
    ticks, is_winter = wall.to_numpy().astype(np.int64), np.zeros(len(wall), dtype=bool)
    forwards = 1 if np.sign(np.diff(ticks)).sum() >= 0 else -1
    rows = np.flatnonzero(is_twice)[::forwards]
    series = np.zeros(len(wall), dtype=int) if series is None else series
    for _, group in pd.Series(rows).groupby([series[rows], wall[rows].year.to_numpy()]):
        steps = np.diff(ticks[group])
        # Hourly rows repeat a time, where finer ones go back.
        if steps.size and (steps.min() < 0 or not steps.any()):
            is_winter[group.iloc[np.argmin(steps) + 1 :]] = True
        elif not wall[~is_twice].has_duplicates:
            # Sorted by the wall clock, the two hours are interleaved.
            is_winter[group.iloc[1:]] = steps == 0
    return wall.tz_localize(timezone, ambiguous=~is_winter, nonexistent="NaT").tz_convert("UTC")


def shows_clock_change(wall: pd.DatetimeIndex, utc: pd.DatetimeIndex, within: timedelta) -> bool:
    """Whether the wall clock steps back, or jumps ahead between rows at most `within` apart.

    A jump inside a longer gap proves nothing.
    """
    order = utc.argsort()
    passed, shown = np.diff(utc.tz_localize(None)[order]), np.diff(wall[order])
    steps_back = (shown < passed) & (shown <= np.timedelta64(0))
    return bool((steps_back | ((shown > passed) & (passed <= np.timedelta64(within)))).any())


def winter_offset(timezone: str) -> timedelta:
    solstices = (datetime(2025, month, 21, tzinfo=ZoneInfo(timezone)) for month in (6, 12))
    return min(moment.utcoffset() or timedelta() for moment in solstices)


def zone_at(offset: timedelta) -> str:
    """The nearest zone without summer time. These names have their signs reversed."""
    return f"Etc/GMT{-round(offset / HOUR):+d}"


@cache
def is_southern(timezone: str) -> bool:
    lines = (files("tzdata.zoneinfo") / "zone.tab").read_text(encoding="utf-8").splitlines()
    zones = (line.split("\t") for line in lines if not line.startswith("#"))
    return any(name == timezone and place.startswith("-") for _, place, name, *_ in zones)
