"""The quarter-hour grid that every series, schedule and decision lives on."""

from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
from pydantic import AfterValidator

from heatpilot.shared.arrays import Floats

HOUR_S = 3600
DAY_S = 24 * HOUR_S
STEP_S = 900
STEP_H = STEP_S / HOUR_S
STEPS_PER_HOUR = 4
STEPS_PER_DAY = 96
STEPS_PER_WEEK = 7 * STEPS_PER_DAY
HORIZON_SLOTS = 96


def zone_named(name: str) -> str:
    """Its proper spelling. Raises ValueError."""
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.strip().lower():
                return known
        raise ValueError(f"{name!r} is not a time zone; use a name like Europe/Berlin") from None


TimezoneName = Annotated[str, AfterValidator(zone_named)]


def hours_of_week(start_epoch_s: float, count: int, timezone: str) -> Floats:
    """Local hours since Monday 00:00 at `count` instants a step apart, across clock changes."""
    zone = ZoneInfo(timezone)
    moments = (datetime.fromtimestamp(start_epoch_s + k * STEP_S, zone) for k in range(count))
    return np.array([24 * local.weekday() + local.hour + local.minute / 60 for local in moments])
