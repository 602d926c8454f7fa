"""The comfort band through the week, in local time."""

import re
from functools import lru_cache
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR, STEPS_PER_WEEK
from heatpilot.shared.validation import Frozen

_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_NUMBERS = {short: day for day, name in enumerate(_DAY_NAMES) for short in (name, name[:3])}
_GROUPS = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}


def _days_in(name: str) -> list[int]:
    ends = [_DAY_NUMBERS.get(end.strip(), -1) for end in _GROUPS.get(name, name).split("-", 1)]
    if -1 in ends:
        raise ValueError(f"{name!r} is not a day; use daily, weekdays, weekends, sat or mon-thu")
    return [(ends[0] + later) % 7 for later in range((ends[-1] - ends[0]) % 7 + 1)]


def _day_names(given: object) -> list[str]:
    listed = given if isinstance(given, list | tuple) else str(given).split(",")
    names = [str(name).strip().lower() for name in listed]
    if not 0 < len(list(map(_days_in, names))) <= 7:
        raise ValueError("name between one and seven days")
    return names


def _quarter_hour(given: object) -> str:
    text = str(given).strip()
    if not (clock := re.fullmatch(r"((?:[01]?[0-9]|2[0-3]):(?:00|15|30|45)|24:00)(:00)?", text)):
        raise ValueError(f'{text!r} is not a time on a quarter-hour, such as "06:30"')
    return clock[1].zfill(5)


def _step_of_day(clock: str) -> int:
    return int(clock[:2]) * STEPS_PER_HOUR + int(clock[3:]) // 15


class Band(Frozen):
    lower_c: float = Field(ge=5, le=30)
    upper_c: float = Field(ge=5, le=35)

    @model_validator(mode="after")
    def _require_width(self) -> Self:
        if self.upper_c - self.lower_c < 0.5:
            raise ValueError("upper_c must be at least 0.5 K above lower_c")
        return self


class WeeklyTimes(Frozen):
    """From `start` on each of `days` until `end`, which may be on the next day."""

    days: Annotated[tuple[str, ...], BeforeValidator(_day_names)] = ("daily",)
    start: Annotated[str, BeforeValidator(_quarter_hour)]
    end: Annotated[str, BeforeValidator(_quarter_hour)]

    def steps_of_week(self) -> Ints:
        """The steps that it covers, counted from Monday 00:00."""
        first = _step_of_day(self.start)
        length = (_step_of_day(self.end) - first) % STEPS_PER_DAY or STEPS_PER_DAY
        days = np.array([day for name in self.days for day in _days_in(name)])
        steps: Ints = days[:, None] * STEPS_PER_DAY + first + np.arange(length)
        return steps.ravel() % STEPS_PER_WEEK


class Period(WeeklyTimes, Band):
    """A band that holds at certain times of the week."""


class Schedule(Band):
    """A base band, and periods that replace it. Where periods overlap, the later one holds."""

    periods: tuple[Period, ...] = Field((), max_length=700)

    def band_at(self, hour_of_week: Floats) -> tuple[Floats, Floats]:
        """The lower and upper limits in force at each instant."""
        step = (hour_of_week * STEPS_PER_HOUR).astype(int) % STEPS_PER_WEEK
        lower_c, upper_c = _week_of(self)
        return lower_c[step], upper_c[step]


@lru_cache(maxsize=16)
def _week_of(schedule: Schedule) -> Floats:
    band_c = np.tile([[schedule.lower_c], [schedule.upper_c]], STEPS_PER_WEEK)
    for period in schedule.periods:
        band_c[:, period.steps_of_week()] = [[period.lower_c], [period.upper_c]]
    return band_c


DEFAULT_SCHEDULE = Schedule(
    lower_c=20,
    upper_c=23,
    periods=(
        Period(days=("daily",), start="23:00", end="06:00", lower_c=18, upper_c=23),
        Period(days=("weekdays",), start="08:00", end="18:00", lower_c=17, upper_c=25),
    ),
)
