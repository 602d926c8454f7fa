"""The instants that a table's rows stand for."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heatpilot.shared.arrays import Bools
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import HOUR, winter_offset
from heatpilot.trainer.data.tables.csv_file import TIME_WORDS, is_like_a_date, is_like_a_time
from heatpilot.trainer.data.tables.notation import DateOrder
from heatpilot.trainer.data.tables.table import Table, Texts, words_of

# What follows the date. Of a span, "10:00 - 11:00", only the start counts.
_AFTER_DATE = re.compile(
    r"(?:[T\s,]+([0-9]{1,2}:[0-9]+(?::[0-9]+)?)(?:[.,][0-9]+)?\s*([AP]M)?\s*"
    r"\(?(Z|(?:UTC|GMT)?[+-][0-9:]+|UTC|GMT|[CEMW]ES?[TZ])?\)?(?:\s+[-\u2013]\s.*)?"
    r"|\s*(Z|(?:UTC|GMT)(?:[+-][0-9:]+)?|CES?T)?)$"
)
_CLOCK = re.compile(r"([01]?[0-9]|2[0-4]):([0-5][0-9])(?::([0-5][0-9])(?:\.[0-9]+)?)?\s*([AP]M)?")
_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([+-])(0?[0-9]|1[0-4]):?([0-5][0-9])?)?")
_EPOCH = re.compile(r"[0-9]{10}([0-9]{3}){0,3}(\.[0-9]*)?")
_NAMED_OFFSETS = {"CET": "+1", "CEST": "+2", "MEZ": "+1", "MESZ": "+2"}
_NAMED_OFFSETS |= {"WET": "+0", "WEST": "+1", "EET": "+2", "EEST": "+3"}
_DATE_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "ymd": ("%Y %m %d", "%Y%m%d"),
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
}
_NAMED_MONTH_FORMATS = ("%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_OFFSET_IN_HEADER = re.compile(r"(UTC|GMT)([+-][0-9:]+)?")
_ZONE_OF_WORD = dict.fromkeys(("cet", "cest", "mez", "mesz"), "Europe/Berlin")
_ZONE_OF_WORD |= {"eet": "Europe/Helsinki", "wet": "Europe/Lisbon"}
_NOT_A_START = {"end", "ending", "to", "bis", "zone", "offset", "run", "update"}
_LOCAL = {"local", "lokal", "ortszeit"}
_ISO_CURE = "write times like 2025-01-31T18:00+01:00"


class WallTimes(NamedTuple):
    """Times as they are written, one for each row, in the file's order."""

    column: int
    wall: pd.DatetimeIndex
    offset: pd.TimedeltaIndex | None  # from UTC, where the file states it
    zone: str | None  # where the header names one
    is_called_local: bool


class KnownClock(NamedTuple):
    """What a service's exports keep to without saying so."""

    zone: str | None = None  # with its summer time
    date_order: DateOrder | None = None


class Stamps(NamedTuple):
    utc: pd.DatetimeIndex  # one for each row that has a value, in the file's order
    local_offset: pd.TimedeltaIndex | None  # None where the file is in UTC
    assumptions: tuple[str, ...] = ()


class _Part(NamedTuple):
    """A year of rows has few different dates, times of day and offsets. Each is read once."""

    codes: NDArray[np.int32]
    texts: list[str]

    def read(self, seconds_in: Callable[[str], float]) -> pd.TimedeltaIndex:
        return pd.to_timedelta([seconds_in(text) for text in self.texts], unit="s")[self.codes]


def read_stamps(table: Table, timezone: str, has_value: Bools, known: KnownClock) -> Stamps:
    """`timezone` is the clock of times that the header calls local, or that change as it does."""
    times = read_wall_times(table, date_order=known.date_order)
    if times.offset is None:
        return _localise(table, times, times.zone or known.zone or timezone, has_value, known)
    is_utc = (times.offset == timedelta()).all()
    utc = (times.wall - times.offset).tz_localize("UTC")
    return Stamps(utc[has_value], None if is_utc else times.offset[has_value])


def read_wall_times(
    table: Table,
    column: int | None = None,
    date_order: DateOrder | None = None,
    order_cure: str = _ISO_CURE,
) -> WallTimes:
    if not len(table):
        raise UserError(f"{table.path}: has no rows of values")
    column, heading, texts = _stamp_texts(table, column)
    if _EPOCH.fullmatch(texts[0]):
        return _read_epochs(table, column)
    dates, clocks, offsets = _parts_of(texts)
    clock = clocks.read(_clock_s)
    table.refuse(clock.isna(), column, f"which has no valid time of day; {_ISO_CURE}")
    wall = _read_dates(table, column, dates, date_order, order_cure) + clock

    words = words_of(heading)
    zone = next((zone for word, zone in _ZONE_OF_WORD.items() if word in words), None)
    squeezed = heading.upper().replace(" ", "").replace("\N{MINUS SIGN}", "-")
    in_header = stated[0] if (stated := _OFFSET_IN_HEADER.search(squeezed)) else ""
    # ENTSO-E marks only the rows around a clock change, and its header names the zone.
    if not (in_header or any(offsets.texts)) or (zone and not all(offsets.texts)):
        return WallTimes(column, wall, None, zone, bool(words & _LOCAL))
    offset = offsets.read(lambda text: _offset_s(text or in_header))
    table.refuse(offset.isna(), column, f"which lacks a valid offset from UTC; {_ISO_CURE}")
    return WallTimes(column, wall, offset, zone, False)


def time_columns(table: Table) -> list[int]:
    """Those that are named for a start, or else those that hold dates."""
    first_cells = [str(cells[0]) for cells in table.columns]
    named = [
        column
        for column in _named_for_a_start(table)
        if is_like_a_time(first_cells[column])
        and not re.fullmatch(r"[0-9]{1,4}([.,][0-9]+)?", first_cells[column])
    ]
    dated = [column for column, text in enumerate(first_cells) if is_like_a_date(text)]
    # A column of ends must not stand in for one of starts whose first cell is spoilt.
    starts = [column for column in dated if not words_of(table.header[column]) & _NOT_A_START]
    return named or starts or _named_for_a_start(table)[:1] or dated


def _named_for_a_start(table: Table) -> list[int]:
    words, starts = map(words_of, table.header), TIME_WORDS | {"uhrzeit", "anfang"}
    return [at for at, named in enumerate(words) if named & starts and not named & _NOT_A_START]


def _stamp_texts(table: Table, chosen: int | None) -> tuple[int, str, Texts]:
    """The column of start times, its heading and its texts. Times of day apart are joined in."""
    columns = time_columns(table)
    clocks = [c for c in columns if _CLOCK.fullmatch(table.columns[c][0].upper())]
    dates = [column for column in columns if column not in clocks]
    if chosen is not None and chosen not in clocks:
        dates = [chosen]
    dates = [c for c in dates if not _EPOCH.fullmatch(table.columns[c][0])] or dates
    in_utc = [column for column in dates if "utc" in words_of(table.header[column])]
    column = table.only(in_utc or dates, "the time at which a row starts", "time_utc")
    heading, texts = table.header[column], table.texts(column)
    if clocks and ":" not in texts[0] and not _EPOCH.fullmatch(texts[0]):
        clock = chosen if chosen in clocks else table.only(clocks, "the time of day", "time")
        assert clock is not None
        heading, texts = f"{heading}, {table.header[clock]}", texts + " " + table.texts(clock)
    return column, heading, texts


def _read_epochs(table: Table, column: int) -> WallTimes:
    counts = table.numbers(column)
    seconds = counts / 1000 ** np.floor(np.log10(counts[0] / 1e8) / 3)
    problem = "which is not a count of seconds since 1970 like the others; correct it"
    table.refuse((seconds < 1e9) | (seconds > 4e9), column, problem)
    wall = pd.to_datetime(seconds.astype(np.int64), unit="s")
    return WallTimes(column, wall, wall - wall, None, False)


def _parts_of(texts: Texts) -> list[_Part]:
    """The dates, the times of day and the offsets."""
    if parts := _parts_of_like_texts(texts):
        return parts
    dates, clocks, offsets = known = [defaultdict[str, int](count().__next__) for _ in range(3)]

    def codes_of(text: str) -> tuple[int, int, int]:
        date, clock, offset = _split(text)
        return dates[date], clocks[clock], offsets[offset]

    codes = np.fromiter(map(codes_of, texts), dtype=(np.int32, 3), count=len(texts))
    return [_Part(column, list(part)) for column, part in zip(codes.T, known, strict=True)]


def _parts_of_like_texts(texts: Texts) -> list[_Part] | None:
    """Ten times quicker, for texts that differ only in their digits and so split alike."""
    first = str(texts[0])
    rest = _after_date(first)
    if len(rest[1] or "") > 8 or rest.start() > 18 or len(rest[3] or rest[4] or "") > 18:
        return None  # more digits than a key holds
    try:
        # One more place than the first text needs shows whether another is longer.
        letters = texts.astype(f"S{len(first) + 1}").view(np.uint8).reshape(len(texts), -1)
    except UnicodeEncodeError:
        return None
    is_digit = letters[0] - ord("0") < 10
    shape = np.where(is_digit, ord("0"), letters[0]).astype(np.uint8)
    letters -= shape
    if (letters.max(axis=0) > 9 * is_digit).any():
        return None
    parts = []
    spans = (0, rest.start()), rest.span(1), max(rest.span(3), rest.span(4))
    for part, (start, end) in enumerate(spans):
        keys = np.zeros(len(texts), dtype=np.int64)
        for place in range(start, end):
            keys = 10 * keys + letters[:, place]
        codes, distinct = pd.factorize(keys)
        examples = np.empty(len(distinct), dtype=np.intp)
        examples[codes] = np.arange(len(texts))
        parts.append(_Part(codes.astype(np.int32), [_split(t)[part] for t in texts[examples]]))
    return parts


def _after_date(text: str) -> re.Match[str]:
    rest = _AFTER_DATE.search(text.upper(), min(len(text), 6))
    assert rest
    return rest


def _split(text: str) -> tuple[str, str, str]:
    rest = _after_date(text)
    clock, half, offset, lone_offset = rest.groups("")
    return rest.string[: rest.start()], clock + half, offset + lone_offset


def _clock_s(text: str) -> float:
    # Spreadsheets leave the time out at midnight.
    if not (clock := _CLOCK.fullmatch(text or "0:00")):
        return np.nan
    hour = int(clock[1]) % 12 + 12 * (clock[4] == "PM") if clock[4] else int(clock[1])
    return 3600 * hour + 60 * int(clock[2]) + int(clock[3] or 0)


def _offset_s(text: str) -> float:
    if not text or not (offset := _OFFSET.fullmatch(_NAMED_OFFSETS.get(text, text))):
        return np.nan
    return (-1 if offset[1] == "-" else 1) * (3600 * int(offset[2] or 0) + 60 * int(offset[3] or 0))


def _read_dates(
    table: Table, column: int, dates: _Part, order: DateOrder | None, order_cure: str
) -> pd.DatetimeIndex:
    """One format must fit every row, and no other may fit them differently."""
    spaced = pd.Index([re.sub(r"[-./,\s]+", " ", text).strip() for text in dates.texts])
    orders = dict.fromkeys(("ymd", order)) if order else _DATE_FORMATS
    formats = [*(form for one in orders for form in _DATE_FORMATS[one]), *_NAMED_MONTH_FORMATS]
    formats += ["%y %m %d"] if order == "ymd" else []
    readings = [pd.to_datetime(spaced, format=form, errors="coerce") for form in formats]
    best, *others = sorted(readings, key=lambda days: np.count_nonzero(days.isna()))
    is_valid = (best.year >= 1900) & (best.year <= 2100)
    problem = f"which is not a date like the others; {_ISO_CURE}"
    table.refuse(~is_valid[dates.codes], column, problem)
    for other in others:
        if other.notna().all():
            problem = f"whose day and month could be either way round; {order_cure}"
            table.refuse((other != best)[dates.codes], column, problem)
    return best[dates.codes]


def _localise(
    table: Table, times: WallTimes, timezone: str, has_value: Bools, known: KnownClock
) -> Stamps:
    column, wall = times.column, times.wall
    is_plain = np.asarray(wall.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT").notna())
    newest_first = wall[is_plain].is_monotonic_decreasing
    is_summer_time = ~wall.duplicated(keep="last" if newest_first else "first")
    local = wall.tz_localize(timezone, ambiguous=is_summer_time, nonexistent="NaT")
    utc = local.tz_convert("UTC")
    # A clock with summer time has no such hour in spring, and has it twice in autumn.
    is_skipped = has_value & utc.isna()
    is_lone = has_value & ~is_plain & ~wall.duplicated(keep=False)
    changes = not is_skipped.any() and _changes_between_rows(wall[has_value], utc[has_value])
    if not (changes or known.zone or times.zone or times.is_called_local):
        raise UserError(
            f"{table.path}: the times under {table.header[column]!r} could be UTC or local; "
            "name the column time_utc, time_utc+1 or time_local"
        )
    if (is_lone | is_skipped).any() and not (changes or known.zone):
        utc = (wall - winter_offset(timezone)).tz_localize("UTC")
        clock = f"the winter time of {timezone}, as they ignore its clock changes"
    else:
        table.refuse(is_skipped, column, f"an hour that {timezone} skips; {_ISO_CURE}")
        problem = "an hour that occurs twice, but has one row; add the other, or remove this"
        table.refuse(is_lone, column, problem)
        if not (newest_first or wall[is_plain].is_monotonic_increasing):
            problem = "an hour that occurs twice, so the rows must be in order; sort them"
            table.refuse(~is_plain & has_value, column, problem)
        clock = f"local time in {timezone}"
    assumption = f"The times in {table.path.name} state no offset and were read as {clock}."
    return Stamps(utc[has_value], (wall - utc.tz_localize(None))[has_value], (assumption,))


def _changes_between_rows(wall: pd.DatetimeIndex, utc: pd.DatetimeIndex) -> bool:
    """Whether the clock jumps between two neighbours. A jump within a gap proves nothing."""
    order = utc.argsort()
    passed, shown = np.diff(utc.tz_localize(None)[order]), np.diff(wall[order])
    return bool(((passed != shown) & (passed <= np.timedelta64(HOUR))).any())
