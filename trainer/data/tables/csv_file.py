"""Finds the table in a CSV as people save it: under titles, above totals, with any separator."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Bools
from heatpilot.shared.validation import UserError, read_bytes
from heatpilot.trainer.data.tables.table import Table, Texts, words_of

MAX_LINE_CHARACTERS = 100_000
MAX_COLUMNS = 500
TIME_WORDS = {"time", "timestamp", "datetime", "date", "start", "from", "utc", "mtu", "changed"}
TIME_WORDS |= {"datum", "zeit", "zeitpunkt", "zeitstempel", "von", "unix", "epoch", "ts"}

SEPARATORS = ";\t|,"
OVERLONG = (
    "more values than the header has names; with decimal commas, separate the columns with "
    "semicolons"
)

_MAX_TITLE_LINES = 1000
_MAX_TITLE_ROWS = 60  # of those lines, the ones that are neither empty nor comments
_MAX_FOOTER_ROWS = 30
_LIKE_A_DATE = re.compile(r"[0-9]{1,4}([-./])\w{1,3}\1[0-9]{2,4}\b|[0-9]{4}-[0-9]{2}-[0-9]{2}T")
_LIKE_A_TIME = re.compile(r"([^\W\d]+\W+){0,2}[0-9]")


class SizeLimits(NamedTuple):
    bytes: int
    cells: int


SERIES_LIMITS = SizeLimits(bytes=60_000_000, cells=8_000_000)


@dataclass(frozen=True)
class Lines:
    """A text file's lines, which can be read more than once. An overlong one comes in pieces."""

    path: Path
    content: bytes
    errors: str = "strict"  # as `open` takes it

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8-sig", self.errors)

    def __iter__(self) -> Iterator[str]:
        try:
            with self.open() as file:
                while line := file.readline(MAX_LINE_CHARACTERS):
                    yield line
        except UnicodeDecodeError:
            raise UserError(f"{self.path}: not UTF-8 text; save it as CSV in UTF-8") from None


class Header(NamedTuple):
    """A table's column names, and where in the file they stand."""

    names: list[str]
    separator: str
    last_line: int  # counted from 1


def lines_of(
    path: Path, limits: SizeLimits, content: bytes | None = None, errors: str = "strict"
) -> Lines:
    """The lines of a file. With `content`, nothing is opened and `path` only names it."""
    content = read_bytes(path, limits.bytes) if content is None else content
    # pandas would silently cut a cell short at a zero byte, as a power cut leaves them.
    return Lines(path, content.replace(b"\0", "\N{REPLACEMENT CHARACTER}".encode()), errors)


def top_rows(lines: Lines, separator: str) -> dict[int, list[str]]:
    """The first rows that are neither empty nor comments, by their line. A header is among them."""
    top = _whole(lines.path, islice(lines, _MAX_TITLE_LINES))
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    rows = (row for row in reader if "".join(row).strip() and not row[0].startswith("#"))
    try:
        numbered = ((reader.line_num, [cell.strip() for cell in row]) for row in rows)
        return dict(islice(numbered, _MAX_TITLE_ROWS))
    except csv.Error as error:
        place = f"{lines.path}, near line {reader.line_num}"
        raise UserError(f"{place}: not valid CSV ({error})") from None


def table_under(header: Header, lines: Lines, limits: SizeLimits) -> tuple[Table, Bools]:
    """The rows under a header, and which of them have more values than it has names.

    Short rows are padded with empty cells. Empty rows and comments are left out.
    """
    path, (names, separator, last_line) = lines.path, header
    body = _whole(path, islice(lines, last_line, None))
    separators = np.fromiter((line.count(separator) for line in body), np.int32)
    width = max(int(separators.max(initial=0)) + 1, len(names))
    require_cells(path, len(separators) * width, limits)
    with lines.open() as file:
        for _ in range(last_line):
            file.readline()
        try:
            frame = pd.read_csv(
                file,
                sep=separator,
                names=range(width),
                index_col=False,
                dtype=object,
                na_filter=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )
        except pd.errors.ParserError as error:
            row = re.search(r"row ([0-9]+)", str(error))
            place = f"{path}, near line {last_line + 1 + int(row[1])}" if row else path
            raise UserError(
                f"{place}: not valid CSV; close the quotation mark of its cell"
            ) from None
    row_lines = last_line + 1 + np.arange(len(frame))
    if len(frame) < len(separators):  # some quoted cells span lines
        row_lines += np.cumsum([sum(cell.count("\n") for cell in row) for row in frame.to_numpy()])
    columns = [_stripped(frame.pop(label).to_numpy()) for label in list(frame.columns)]
    is_filled = np.array([cells != "" for cells in columns])
    is_row = is_filled.any(axis=0) & (columns[0].astype("U1") != "#")
    table = Table(path, names, columns[: len(names)], row_lines, separator)
    return table.rows(is_row), np.asarray(is_filled[len(names) :, is_row].any(axis=0))


def require_cells(path: Path, count: int, limits: SizeLimits) -> None:
    if count > limits.cells:
        raise UserError(f"{path}: more than {limits.cells:,} cells; keep fewer rows or columns")


def repeats_of(heading: list[str], table: Table) -> Bools:
    """The rows that repeat a row of the header, as where files were joined."""
    rows = np.arange(len(table))
    for cells, name in zip_longest(table.columns, heading[: len(table.columns)], fillvalue=""):
        rows = rows[(cells[rows] == name) | (cells[rows] == f"\ufeff{name}")]
    return np.isin(np.arange(len(table)), rows)


def read_table(path: Path, lines: Lines, limits: SizeLimits) -> Table:
    """A table of times and values. Its header is the first row of names that stands above times."""
    for heads_times, separator in product((_names_times, _tops_dates), SEPARATORS):
        by_line = top_rows(lines, separator)
        rows = list(by_line.values())
        for place in range(len(rows) - 1):
            names, height = _with_units(*rows[place : place + 2])
            column = _time_column(names, rows[place + height :][:2], heads_times)
            if column is not None:
                while not names[-1] and len(names) > column + 1:
                    names.pop()
                header = Header(names, separator, list(by_line)[place + height - 1])
                table, is_overlong = table_under(header, lines, limits)
                table = _one_table(table, is_overlong, rows[place : place + height], column)
                return replace(_without_footer(table, column), titles=rows[:place])
    if len(rows) < 2:
        raise UserError(f"{path}: has no rows of values; export or download it again")
    raise UserError(
        f"{path}: found no header directly above rows of times and values; "
        "begin with one line of names and units, like time_utc,price_eur_mwh or time_utc,outdoor_c"
    )


def _whole(path: Path, lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if len(line) == MAX_LINE_CHARACTERS:
            cause = f"a line is longer than {MAX_LINE_CHARACTERS:,} characters"
            raise UserError(f"{path}: not valid CSV ({cause})")
        yield line


def _stripped(cells: Texts) -> Texts:
    return np.fromiter(map(str.strip, cells), object, len(cells))


def is_like_a_date(text: str) -> bool:
    return _LIKE_A_DATE.match(text) is not None


def is_like_a_time(text: str) -> bool:
    """Whether it starts with a digit, after a weekday's or a month's name at most."""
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
    """The column of times, or None if `names` is no header."""
    if not (below and len(below[0]) > 1 and 1 < sum(map(bool, names)) <= len(names) <= MAX_COLUMNS):
        return None
    if any(map(is_like_a_date, names)):
        return None
    columns = enumerate(islice(zip_longest(names, *below, fillvalue=""), len(names)))
    return next((at for at, (name, *cells) in columns if heads_times(name, cells)), None)


def _one_table(
    table: Table, is_overlong: Bools, headings: list[list[str]], time_column: int
) -> Table:
    """The table without repeats of its headings. Another header or an overlong row is refused."""
    is_repeat = np.any([repeats_of(heading, table) for heading in headings], axis=0)
    is_header = repeats_of([table.header[time_column]], table.keep([time_column]))
    is_another = is_header & ~is_repeat & bool(table.header[time_column])
    if (bad_rows := np.flatnonzero(is_another | (is_overlong & ~is_repeat))).size:
        problem = "another table begins; keep only one" if is_another[bad_rows[0]] else OVERLONG
        raise UserError(f"{table.path}, {table.at(bad_rows[0])}: {problem}")
    return table.rows(~is_repeat)


def _without_footer(table: Table, time_column: int) -> Table:
    """The table without the totals, legends and credits under its last time."""
    last_cells = table.columns[time_column][: -_MAX_FOOTER_ROWS - 1 : -1]
    footer = next((at for at, text in enumerate(last_cells) if is_like_a_time(text)), 0)
    return table.rows(slice(-footer)) if footer else table
