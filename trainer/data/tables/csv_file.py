"""Finds the table in a CSV as people save it: under titles, above totals, with any separator."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, product, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.tables.table import Table, words_of

MAX_LINE_CHARACTERS = 100_000
MAX_COLUMNS = 500
TIME_WORDS = {"time", "timestamp", "datetime", "date", "start", "from", "utc", "mtu", "changed"}
TIME_WORDS |= {"datum", "zeit", "zeitpunkt", "zeitstempel", "von", "unix", "epoch", "ts"}

_SEPARATORS = ";\t|,"
_MAX_TITLE_LINES = 1000
_MAX_TITLE_ROWS = 60  # of those lines, the ones that are neither empty nor comments
_MAX_FOOTER_ROWS = 30
_ROWS_AT_ONCE = 300  # few enough to be gone before the garbage collector looks at them
_TEXT = np.dtypes.StringDType()
_LIKE_A_DATE = re.compile(r"[0-9]{1,4}([-./])\w{1,3}\1[0-9]{2,4}\b|[0-9]{4}-[0-9]{2}-[0-9]{2}T")
_LIKE_A_TIME = re.compile(r"([^\W\d]+\W+){0,2}[0-9]")

Row = tuple[int, list[str]]


class SizeLimits(NamedTuple):
    characters: int
    cells: int


SERIES_LIMITS = SizeLimits(characters=60_000_000, cells=8_000_000)


def lines_of(path: Path, limits: SizeLimits, errors: str = "strict") -> Iterator[str]:
    """Streamed, as a year's log is too large to hold twice. An overlong line comes in pieces."""
    try:
        with path.open(encoding="utf-8-sig", errors=errors) as file:
            characters = 0
            while line := file.readline(MAX_LINE_CHARACTERS):
                if (characters := characters + len(line)) > limits.characters:
                    raise UserError(f"{path}: larger than the limit of {limits.characters:,} bytes")
                yield line
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as CSV in UTF-8") from None


def rows_of(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that are neither empty nor comments, each with its line."""

    def whole(line: str) -> str:
        if len(line) == MAX_LINE_CHARACTERS:
            raise csv.Error(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters")
        return line

    reader = csv.reader(map(whole, lines), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if "".join(row).strip() and not row[0].startswith("#"):
                yield reader.line_num, row
    except csv.Error as error:
        raise UserError(f"{path}, near line {reader.line_num}: not valid CSV ({error})") from None


def table_of(path: Path, header: list[str], rows: Iterator[Row], limits: SizeLimits) -> Table:
    """Short rows are padded with empty cells, and long ones cut."""
    lines = [np.array([], dtype=int)]
    parts = [[np.array([], dtype=_TEXT)] for _ in header]
    cell_count = 0
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        lines.append(np.array([line for line, _ in batch]))
        if (cell_count := cell_count + len(batch) * len(header)) > limits.cells:
            raise UserError(f"{path}: more than {limits.cells:,} cells; keep fewer rows or columns")
        by_column = zip_longest(header, *(row for _, row in batch), fillvalue="")
        for part, (_, *cells) in zip(parts, by_column, strict=False):
            part.append(np.strings.strip(np.array(cells, dtype=_TEXT)))
    columns = [np.concatenate(parts.pop(0)) for _ in header]
    return Table(path, header, columns, np.concatenate(lines))


def read_table(path: Path, lines: Iterator[str], limits: SizeLimits) -> Table:
    """The header is the first row that stands above times, and is not itself a row of values."""
    top = list(islice(lines, _MAX_TITLE_LINES))
    for heads_times, separator in product((_names_times, _tops_dates), _SEPARATORS):
        found = islice(rows_of(path, top, separator), _MAX_TITLE_ROWS)
        rows = [[cell.strip() for cell in row] for _, row in found]
        for place in range(len(rows) - 1):
            header, height = _with_units(*rows[place : place + 2])
            column = _time_column(header, rows[place + height :][:2], heads_times)
            if column is not None:
                while not header[-1] and len(header) > column + 1:
                    header.pop()
                below = islice(rows_of(path, chain(top, lines), separator), place + height, None)
                within = _within_header(path, rows[place : place + height], header, column, below)
                table = _without_footer(table_of(path, header, within, limits), column)
                return replace(table, separator=separator, titles=rows[:place])
    if len(rows) < 2:
        raise UserError(f"{path}: has no rows of values; export or download it again")
    raise UserError(
        f"{path}: found no header directly above rows of times and values; "
        "begin with one line of names and units, like time_utc,price_eur_mwh or time_utc,outdoor_c"
    )


def is_like_a_date(text: str) -> bool:
    return _LIKE_A_DATE.match(text) is not None


def is_like_a_time(text: str) -> bool:
    """It starts with a digit, after a weekday's or a month's name at most."""
    return _LIKE_A_TIME.match(text) is not None


def _with_units(names: list[str], below: list[str]) -> tuple[list[str], int]:
    """The header and how many rows it takes. Energy-Charts puts the units in a second one."""
    is_blank_under_time = any(
        words_of(name) & TIME_WORDS and not cell for name, cell in zip(names, below, strict=False)
    )
    if not is_blank_under_time or sum(map(bool, names)) < 2 or any(map(is_like_a_time, below)):
        return names, 1
    return [" ".join(parts).strip() for parts in zip_longest(names, below, fillvalue="")], 2


def _names_times(name: str, cells: list[str]) -> bool:
    words = words_of(name)
    is_named = words & TIME_WORDS and "offset" not in words and not re.search("[0-9]{4}", name)
    return bool(is_named) and is_like_a_time(cells[0])


def _tops_dates(name: str, cells: list[str]) -> bool:
    return all(map(is_like_a_date, cells)) and not re.search("[0-9]", name)


def _time_column(
    names: list[str], below: list[list[str]], heads_times: Callable[[str, list[str]], bool]
) -> int | None:
    """None if `names` is no header."""
    if not (below and len(below[0]) > 1 and 1 < sum(map(bool, names)) <= len(names) <= MAX_COLUMNS):
        return None
    if any(map(is_like_a_date, names)):
        return None
    columns = enumerate(islice(zip_longest(names, *below, fillvalue=""), len(names)))
    return next((at for at, (name, *cells) in columns if heads_times(name, cells)), None)


def _within_header(
    path: Path, headings: list[list[str]], header: list[str], time_column: int, rows: Iterable[Row]
) -> Iterator[Row]:
    """Headings that are repeated, where files were joined, are dropped."""
    width, repeats = len(header), [heading[: len(header)] for heading in headings]
    for line, row in rows:
        if len(row) > time_column and row[time_column].lstrip("\ufeff") == header[time_column]:
            if [cell.strip("\ufeff ") for cell in row[:width]] in repeats:
                continue
            if header[time_column]:
                raise UserError(f"{path}, line {line}: another table begins; keep only one")
        if len(row) > width and "".join(row[width:]).strip():
            raise UserError(
                f"{path}, line {line}: more values than the header has names; "
                "with decimal commas, separate the columns with semicolons"
            )
        if row[:width] not in repeats:
            yield line, row


def _without_footer(table: Table, time_column: int) -> Table:
    """Totals, legends and credits under the last time."""
    last_cells = table.columns[time_column][: -_MAX_FOOTER_ROWS - 1 : -1]
    footer = next((at for at, text in enumerate(last_cells) if is_like_a_time(text)), 0)
    return table.rows(slice(-footer)) if footer else table
