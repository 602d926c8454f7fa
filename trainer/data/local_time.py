"""What pairing and reading need to know about time zones."""

from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import pandas as pd

from heatpilot.shared.steps import STEP_S

STEP = timedelta(seconds=STEP_S)
HOUR = timedelta(hours=1)
HALF_YEAR = timedelta(weeks=26)
DEFAULT_TIMEZONE = "Europe/Berlin"
# Clocks this close may belong to one place: a market or a weather service spans several zones.
NEARBY = timedelta(hours=2)


def wall_clock(instants: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
    return instants.tz_convert(timezone).tz_localize(None)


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
