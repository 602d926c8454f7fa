"""The instants that a table's rows stand for."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import winter_offset
from heatpilot.trainer.data.table import TIME_WORDS, Table, words_of

_STAMP = re.compile(
    r"^(?P<date>.*?)(?:[T\s,]+(?P<clock>[0-9]{1,2}:[0-9:.]+\s*(?:[AP]M)?))?"
    r"(?:\s*(?P<offset>Z|(?:UTC|GMT)(?:[+-][0-9:]+)?|CES?T|(?(clock)[+-][0-9:]+|(?!))))?$",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"([01]?[0-9]|2[0-4]):([0-5][0-9])(?::([0-5][0-9])(?:\.[0-9]+)?)?\s*([AP]M)?")
_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([+-])(0?[0-9]|1[0-4]):?([0-5][0-9])?)?")
_NAMED_OFFSETS = {"CET": "+1", "CEST": "+2"}
_DATE_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)
_OFFSET_IN_HEADER = re.compile(r"(UTC|GMT)([+-][0-9:]+)?")
_CENTRAL_EUROPEAN = {"cet", "cest", "mez", "mesz"}
_NOT_A_START = {"end", "ending", "to", "bis", "zone", "offset"}
_LOCAL = {"local", "lokal", "ortszeit"}
_ISO_CURE = "write times like 2025-01-31T18:00+01:00"


class Stamps(NamedTuple):
    utc: pd.DatetimeIndex  # one for each row, in the file's order
    local_offset: pd.TimedeltaIndex | None  # None where the file is in UTC
    assumptions: tuple[str, ...] = ()


def read_stamps(table: Table, timezone: str) -> Stamps:
    """`timezone` is the clock of times that the header calls local, or that change as it does."""
    column, heading, texts = _stamp_texts(table)
    parts = texts.str.upper().str.extract(_STAMP).fillna("")
    clock = _read_each(parts["clock"], _clock_s)
    table.refuse(clock.isna(), column, f"which has no valid time of day; {_ISO_CURE}")
    wall = _read_dates(table, column, parts["date"]) + clock

    in_header = _OFFSET_IN_HEADER.search(
        heading.upper().replace(" ", "").replace("\N{MINUS SIGN}", "-")
    )
    offset_texts = parts["offset"].replace("", in_header[0] if in_header else "")
    if (offset_texts == "").all():
        words = words_of(heading)
        stamps = _localise(
            table, column, wall, "Europe/Berlin" if words & _CENTRAL_EUROPEAN else timezone
        )
        follows_clock_changes = (wall - stamps.utc.tz_localize(None)).nunique() > 1
        if not (follows_clock_changes or words & (_LOCAL | _CENTRAL_EUROPEAN)):
            raise UserError(
                f"{table.path}: the times under {table.header[column]!r} could be UTC or local; "
                "name the column time_utc, time_utc+1 or time_local"
            )
        return stamps
    offset = _read_each(offset_texts, _offset_s)
    table.refuse(offset.isna(), column, f"which lacks a valid offset from UTC; {_ISO_CURE}")
    is_utc = (offset == timedelta()).all()
    return Stamps((wall - offset).tz_localize("UTC"), None if is_utc else offset)


def _stamp_texts(table: Table) -> tuple[int, str, "pd.Series[str]"]:
    """The column of start times, its heading and its texts. Times of day apart are joined in."""
    words = [words_of(name) for name in table.header]
    columns = [
        column
        for column, named in enumerate(words)
        if named & (TIME_WORDS | {"uhrzeit"}) and not named & _NOT_A_START
    ]
    clocks = [c for c in columns if _CLOCK.fullmatch(table.cells[c].iloc[0].upper())]
    dates = [column for column in columns if column not in clocks]
    in_utc = [column for column in dates if "utc" in words[column]]
    column = table.only(in_utc or dates, "the time at which a row starts", "time_utc")
    heading, texts = table.header[column], table.texts(column)
    if clocks and ":" not in texts.iloc[0]:
        clock = table.only(clocks, "the time of day", "time")
        heading, texts = f"{heading}, {table.header[clock]}", texts + " " + table.texts(clock)
    return column, heading, texts


def _read_each(texts: "pd.Series[str]", seconds_in: Callable[[str], float]) -> pd.TimedeltaIndex:
    codes, distinct = pd.factorize(texts)
    return pd.to_timedelta([seconds_in(text) for text in distinct], unit="s")[codes]


def _clock_s(text: str) -> float:
    # Spreadsheets leave the time out at midnight.
    if not (clock := _CLOCK.fullmatch(text.strip() or "0:00")):
        return np.nan
    hour = int(clock[1]) % 12 + 12 * (clock[4] == "PM") if clock[4] else int(clock[1])
    return 3600 * hour + 60 * int(clock[2]) + int(clock[3] or 0)


def _offset_s(text: str) -> float:
    if not text or not (offset := _OFFSET.fullmatch(_NAMED_OFFSETS.get(text, text))):
        return np.nan
    return (-1 if offset[1] == "-" else 1) * (3600 * int(offset[2] or 0) + 60 * int(offset[3] or 0))


def _read_dates(table: Table, column: int, texts: "pd.Series[str]") -> pd.DatetimeIndex:
    """One format must fit every row, and no other may fit them differently."""
    codes, distinct = pd.factorize(texts)
    spaced = distinct.str.replace(r"[-./,\s]+", " ", regex=True).str.strip()
    readings = [pd.to_datetime(spaced, format=form, errors="coerce") for form in _DATE_FORMATS]
    best, *others = sorted(readings, key=lambda dates: np.count_nonzero(dates.isna()))
    is_valid = (best.year >= 1900) & (best.year <= 2100)
    table.refuse(~is_valid[codes], column, f"which is not a date like the others; {_ISO_CURE}")
    for other in others:
        if other.notna().all():
            problem = f"whose day and month could be either way round; {_ISO_CURE}"
            table.refuse((other != best)[codes], column, problem)
    return best[codes]


def _localise(table: Table, column: int, wall: pd.DatetimeIndex, timezone: str) -> Stamps:
    is_plain = np.asarray(wall.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT").notna())
    if (~is_plain & ~wall.duplicated(keep=False)).any():
        # A clock with summer time has no such hour in spring, and has it twice in autumn.
        offset = pd.TimedeltaIndex([winter_offset(timezone)]).repeat(len(wall))
        utc = (wall - offset).tz_localize("UTC")
        clock = f"the winter time of {timezone}, as they ignore its clock changes"
    else:
        newest_first = wall[is_plain].is_monotonic_decreasing
        if not (newest_first or wall[is_plain].is_monotonic_increasing):
            problem = "an hour that occurs twice, so the rows must be in order; sort them"
            table.refuse(~is_plain, column, problem)
        is_summer_time = ~wall.duplicated(keep="last" if newest_first else "first")
        local = wall.tz_localize(timezone, ambiguous=is_summer_time, nonexistent="shift_forward")
        utc = local.tz_convert("UTC")
        offset, clock = wall - utc.tz_localize(None), f"local time in {timezone}"
    assumption = f"The times in {table.path.name} state no offset and were read as {clock}."
    return Stamps(utc, offset, (assumption,))
