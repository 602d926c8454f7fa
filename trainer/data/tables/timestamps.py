"""The instants that a table's rows stand for."""

import re
from collections.abc import Callable
from datetime import timedelta
from sys import intern
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heatpilot.shared.arrays import Bools
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import HOUR, shows_clock_change, to_utc, winter_offset
from heatpilot.trainer.data.tables.csv_file import TIME_WORDS, is_like_a_date, is_like_a_time
from heatpilot.trainer.data.tables.table import Table, Texts, words_of
from heatpilot.trainer.data.tables.units import DateOrder

# What follows the date. Of a span, "10:00 - 11:00", only the start counts.
_AFTER_DATE = re.compile(
    r"(?:[T\s,]+([0-9]{1,2}:[0-9]+(?::[0-9]+)?)(?:[.,][0-9]+)?\s*([AP]M)?\s*"
    r"\(?(Z|(?:UTC|GMT)?[+-][0-9:]+|UTC|GMT|[CEMW]ES?[TZ])?\)?(?:\s+[-\u2013]\s.*)?"
    r"|\s*(Z|(?:UTC|GMT)(?:[+-][0-9:]+)?|CES?T)?)$"
)
_CLOCK = re.compile(r"([01]?[0-9]|2[0-4]):([0-5][0-9])(?::([0-5][0-9])(?:\.[0-9]+)?)?\s*([AP]M)?")
_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([+-])(0?[0-9]|1[0-4]):?([0-5][0-9])?)?")
_ISO = re.compile(r"([0-9-]{10}[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)(\.[0-9]+)?(Z|[+-][0-9:]{4,5})?")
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
_BATCH_ROWS = 50_000
_FIRST_YEAR, _LAST_YEAR = 1900, 2100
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
    """The dates, times of day or offsets of all rows, factorized so that each is read once."""

    codes: NDArray[np.intp]
    texts: Texts

    def read(self, seconds_in: Callable[[str], float]) -> pd.TimedeltaIndex:
        return pd.to_timedelta([seconds_in(text) for text in self.texts], unit="s")[self.codes]


def read_stamps(table: Table, timezone: str, has_value: Bools, known: KnownClock) -> Stamps:
    """Each row's instant.

    `timezone` is the clock of times that the header calls local, or that change as it does.
    """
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
    column_cure: str = "keep one of them",
) -> WallTimes:
    if not len(table):
        raise UserError(f"{table.path}: has no rows of values")
    column, heading, texts = _stamp_texts(table, column, column_cure)
    if _EPOCH.fullmatch(texts[0]):
        return _read_epochs(table, column)
    wall, offsets = _read_iso(texts) or _read_any_format(
        table, column, texts, date_order, order_cure
    )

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
    """The columns of times: those that are named for a start, or else those that hold dates."""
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


def _stamp_texts(table: Table, chosen: int | None, cure: str) -> tuple[int, str, Texts]:
    """The column of start times, its heading and its texts. Times of day apart are joined in."""
    columns = time_columns(table)
    clocks = [c for c in columns if _CLOCK.fullmatch(table.columns[c][0].upper())]
    dates = [column for column in columns if column not in clocks]
    if chosen is not None and chosen not in clocks:
        dates = [chosen]
    dates = [c for c in dates if not _EPOCH.fullmatch(table.columns[c][0])] or dates
    in_utc = [column for column in dates if "utc" in words_of(table.header[column])]
    dates = _without_twins(table, in_utc or dates)
    column = table.only(dates, "the time at which a row starts", "time_utc", cure)
    heading, texts = table.header[column], table.texts(column)
    if clocks and ":" not in texts[0] and not _EPOCH.fullmatch(texts[0]):
        clock = chosen if chosen in clocks else table.only(clocks, "the time of day", "time", cure)
        assert clock is not None
        heading, texts = f"{heading}, {table.header[clock]}", texts + " " + table.texts(clock)
    return column, heading, texts


def _without_twins(table: Table, columns: list[int]) -> list[int]:
    """The columns of times, less those that give an earlier one's instants at another offset."""
    distinct: dict[object, int] = {}
    for column in columns:
        ends = table.columns[column][[0, -1]].tolist()
        if all((iso := _ISO.fullmatch(text)) and iso[3] for text in ends):
            instants = pd.to_datetime(ends, format="ISO8601", utc=True, errors="coerce")
            distinct.setdefault(tuple(instants), column)
        else:
            distinct[column] = column
    return list(distinct.values())


def _read_epochs(table: Table, column: int) -> WallTimes:
    counts = table.numbers(column)
    seconds = counts / 1000 ** np.floor(np.log10(counts[0] / 1e8) / 3)
    problem = "which is not a count of seconds since 1970 like the others; correct it"
    table.refuse((seconds < 1e9) | (seconds > 4e9), column, problem)
    wall = pd.to_datetime(seconds.astype(np.int64), unit="s")
    return WallTimes(column, wall, wall - wall, None, False)


def _read_iso(texts: Texts) -> tuple[pd.DatetimeIndex, _Part] | None:
    """The wall times and offsets of ISO 8601 texts that are all laid out alike, or else None."""
    if not (first := _ISO.fullmatch(texts[0])) or len(set(map(len, texts))) > 1:
        return None
    wall_end, offset_start = first.end(1), len(first[0]) - len(first[3] or "")
    layout = f"%Y-%m-%d{first[0][10]}%H:%M{':%S' if first[1].count(':') == 2 else ''}"
    # In batches, as a second copy of each text would add a third to the memory.
    batches = (
        pd.Index([text[:wall_end] for text in batch], dtype=object)
        for batch in np.array_split(texts, len(texts) // _BATCH_ROWS + 1)
    )
    walls = [pd.to_datetime(batch, format=layout, errors="coerce") for batch in batches]
    wall = pd.DatetimeIndex(np.concatenate(walls))
    offsets = _Part(
        *pd.factorize(np.array([intern(text[offset_start:]) for text in texts], object))
    )
    is_alike = all(_ISO.fullmatch(first[1] + offset) for offset in offsets.texts)
    is_valid = not wall.hasnans and _FIRST_YEAR <= wall.min().year <= wall.max().year <= _LAST_YEAR
    return (wall, offsets) if is_alike and is_valid else None


def _read_any_format(
    table: Table, column: int, texts: Texts, order: DateOrder | None, order_cure: str
) -> tuple[pd.DatetimeIndex, _Part]:
    """The wall times and offsets of texts as spreadsheets and services write them."""
    parts = np.fromiter(map(_split, texts), (object, 3), len(texts))
    dates, clocks, offsets = (_Part(*pd.factorize(part)) for part in parts.T)
    clock = clocks.read(_clock_s)
    table.refuse(clock.isna(), column, f"which has no valid time of day; {_ISO_CURE}")
    return _read_dates(table, column, dates, order, order_cure) + clock, offsets


def _split(text: str) -> tuple[str, str, str]:
    """The date, the time of day and the offset. They are interned, as most rows repeat them."""
    rest = _AFTER_DATE.search(text.upper(), min(len(text), 6))
    assert rest
    clock, half, offset, lone_offset = rest.groups("")
    return intern(rest.string[: rest.start()]), intern(clock + half), intern(offset + lone_offset)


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
    """Each row's date. One format must fit every row, and no other may fit them differently."""
    spaced = pd.Index([re.sub(r"[-./,\s]+", " ", text).strip() for text in dates.texts])
    orders = dict.fromkeys(("ymd", order)) if order else _DATE_FORMATS
    formats = [*(form for one in orders for form in _DATE_FORMATS[one]), *_NAMED_MONTH_FORMATS]
    formats += ["%y %m %d"] if order == "ymd" else []
    readings = [pd.to_datetime(spaced, format=form, errors="coerce") for form in formats]
    best, *others = sorted(readings, key=lambda days: np.count_nonzero(days.isna()))
    is_valid = (best.year >= _FIRST_YEAR) & (best.year <= _LAST_YEAR)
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
    """The instants of times that state no offset. A clock that is left in doubt is refused."""
    column, wall = times.column, times.wall
    is_plain = np.asarray(wall.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT").notna())
    newest_first = wall[is_plain].is_monotonic_decreasing
    utc = to_utc(wall, timezone)
    # A clock with summer time has no such hour in spring, and has it twice in autumn.
    is_skipped = has_value & utc.isna()
    is_lone = has_value & ~is_plain & ~wall.duplicated(keep=False)
    changes = not is_skipped.any() and shows_clock_change(wall[has_value], utc[has_value], HOUR)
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
