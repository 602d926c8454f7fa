"""A CSV as people save it, with each row's line number kept for error messages."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.validation import UserError

MAX_CELL_CHARACTERS = 80
MAX_LINE_CHARACTERS = 100_000
TIME_WORDS = {"time", "timestamp", "datetime", "date", "start", "from", "utc", "mtu", "changed"}
TIME_WORDS |= {"datum", "zeit", "zeitpunkt", "zeitstempel", "von", "unix", "epoch", "ts"}
MISSING = {"", "-", "--", "nan", "na", "n/a", "#n/a", "n/e", "null", "none"}
MISSING |= {"unavailable", "unknown"}

_SEPARATORS = ";\t|,"
_MAX_TITLE_LINES = 100
_MAX_COLUMNS = 500
_CELLS_AT_ONCE = 100_000
_TEXT = np.dtypes.StringDType()
_LIKE_A_DATE = re.compile(r"[0-9]{1,4}([-./])\w{1,3}\1[0-9]{2,4}\b|[0-9]{4}-[0-9]{2}-[0-9]{2}T")
_DIGIT_GROUPING = re.compile("(?<=[0-9])[ '\u2019\xa0\u202f](?=[0-9]{3})")
_NUMBERS = {
    (decimal, thousands): re.compile(
        rf"[+-]?(?=[{decimal}]?[0-9])([0-9]*|[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+)"
        rf"([{decimal}][0-9]*)?([eE][+-]?[0-9]+)?"
    )
    for decimal, thousands in (".,", ",.")
}

Row = tuple[int, list[str]]
Texts = NDArray[Any]  # of numpy's StringDType, which keeps a short cell in 16 bytes


class SizeLimits(NamedTuple):
    characters: int
    cells: int


SERIES_LIMITS = SizeLimits(characters=60_000_000, cells=8_000_000)


@dataclass(frozen=True)
class Table:
    """Text cells, by column."""

    path: Path
    header: list[str]
    columns: list[Texts]
    lines: NDArray[np.int64]  # each row's place in the file
    separator: str = ","
    titles: Sequence[list[str]] = ()  # the rows above the header

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, chosen: NDArray[Any]) -> "Table":
        columns = [cells[chosen] for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[chosen])

    def refuse(self, is_bad: ArrayLike, column: int, problem: str) -> None:
        """Raises for the first bad row, if there is one."""
        if (bad_rows := np.flatnonzero(is_bad)).size:
            row = int(bad_rows[0])
            raise UserError(
                f"{self.path}, line {self.lines[row]}: {self.header[column][:80] or 'the time'} "
                f"is {self.columns[column][row][:40]!r}, {problem}"
            )

    def only(self, columns: list[int], what: str, example: str) -> int:
        if len(columns) > 1:
            names = listed([self.header[column] for column in columns], most=5)
            raise UserError(f"{self.path}: {names} could each be {what}; keep one of them")
        if not columns:
            names = listed(self.header)
            raise UserError(f"{self.path}: none of {names} names {what}; name it like {example}")
        return columns[0]

    def texts(self, column: int) -> Texts:
        is_long = np.strings.str_len(self.columns[column]) > MAX_CELL_CHARACTERS
        self.refuse(is_long, column, "which is too long for a value; check the row's quotes")
        return self.columns[column]

    def distinct(self, column: int) -> tuple[NDArray[np.intp], list[str]]:
        """Each row's place among the column's different texts, and those in lower case."""
        codes, texts = pd.factorize(self.texts(column).astype(object))
        return codes, [text.lower() for text in texts]

    def is_missing(self, column: int) -> Bools:
        codes, texts = self.distinct(column)
        return np.array([text in MISSING for text in texts], dtype=bool)[codes]

    def numbers(self, column: int, *, may_be_missing: bool = False) -> Floats:
        """The whole column must agree on a decimal point or a decimal comma."""
        codes, texts = self.distinct(column)
        is_due = np.array([not (may_be_missing and text in MISSING) for text in texts], dtype=bool)
        texts = [_DIGIT_GROUPING.sub("", text).replace("\N{MINUS SIGN}", "-") for text in texts]
        is_plain = self.separator == "," and not any("," in text for text in texts)
        by_point = _read_numbers(texts, ".", ",")
        by_comma = by_point if is_plain else _read_numbers(texts, ",", ".")
        point_misses, comma_misses = (np.isnan(one)[codes].sum() for one in (by_point, by_comma))
        numbers = by_comma if comma_misses < point_misses else by_point
        is_bad = is_due & ~np.isfinite(numbers)
        self.refuse(is_bad[codes], column, "which is not a number; fill in the value")
        if comma_misses == point_misses:
            problem = "whose mark may set off decimals or thousands; save it with four decimals"
            self.refuse((is_due & (by_point != by_comma))[codes], column, problem)
        return numbers[codes]


def _read_numbers(texts: list[str], decimal: str, thousands: str) -> Floats:
    is_number = _NUMBERS[decimal, thousands].fullmatch
    plain = (
        t.replace(thousands, "").replace(decimal, ".") if is_number(t) else "nan" for t in texts
    )
    return np.fromiter(map(float, plain), dtype=float, count=len(texts))


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:80]) for name in names[:most]) + more


def words_of(name: str) -> set[str]:
    """The words and signs in a column's name: "startTime (UTC)" has start, time and utc."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return set(re.findall(r"[^\W\d_]+|[€$£¢%]", spaced.lower()))


def lines_of(
    path: Path,
    limits: SizeLimits,
    errors: str = "strict",
    longest_line: int = MAX_LINE_CHARACTERS,
) -> Iterator[str]:
    """Streamed, as a year's log is too large to hold twice."""
    try:
        with path.open(encoding="utf-8-sig", errors=errors) as file:
            characters = 0
            while line := file.readline(longest_line):
                if (characters := characters + len(line)) > limits.characters:
                    raise UserError(f"{path}: larger than the limit of {limits.characters:,} bytes")
                if len(line) == longest_line:
                    raise UserError(f"{path}: has a line longer than {longest_line:,} characters")
                yield line
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as CSV in UTF-8") from None


def rows_of(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that are neither empty nor comments, each with its line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if "".join(row).strip() and not row[0].startswith("#"):
                yield reader.line_num, row
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: not valid CSV ({error})") from None


def table_of(path: Path, header: list[str], rows: Iterator[Row], limits: SizeLimits) -> Table:
    """Short rows are padded with empty cells, and long ones cut."""
    lines = [np.array([], dtype=int)]
    parts = [[np.array([], dtype=_TEXT)] for _ in header]
    while batch := list(islice(rows, _CELLS_AT_ONCE // len(header))):
        lines.append(np.array([line for line, _ in batch]))
        if sum(map(len, lines)) * len(header) > limits.cells:
            raise UserError(f"{path}: more than {limits.cells:,} cells; keep fewer rows or columns")
        by_column = zip_longest(header, *(row for _, row in batch), fillvalue="")
        for part, (_, *cells) in zip(parts, by_column, strict=False):
            part.append(np.strings.strip(np.array(cells, dtype=_TEXT)))
    columns = [np.concatenate(parts.pop(0)) for _ in header]
    return Table(path, header, columns, np.concatenate(lines))


def read_table(path: Path, lines: Iterator[str], limits: SizeLimits) -> Table:
    """The header is the first row that stands above times, and is not itself a row of values."""
    top = list(islice(lines, _MAX_TITLE_LINES))
    for separator in _SEPARATORS:
        rows = [(line, [c.strip() for c in row]) for line, row in rows_of(path, top, separator)]
        for place, (header_line, header) in enumerate(rows):
            if _is_header(header, [row for _, row in rows[place + 1 : place + 3]]):
                while not header[-1]:
                    header.pop()
                below = islice(rows_of(path, chain(top, lines), separator), place + 1, None)
                table = table_of(path, header, _within_header(path, header, below), limits)
                titles = [row for line, row in rows if line < header_line]
                return replace(table, separator=separator, titles=titles)
    raise UserError(
        f"{path}: found no header directly above rows of times and values; "
        "begin with one line of names and units, like time_utc,price_eur_mwh or time_utc,outdoor_c"
    )


def is_like_a_date(text: str) -> bool:
    return _LIKE_A_DATE.match(text) is not None


def _is_header(names: list[str], below: list[list[str]]) -> bool:
    if not (below and 1 < sum(map(bool, names)) <= len(names) <= _MAX_COLUMNS):
        return False
    if any(map(is_like_a_date, names)):
        return False
    for name, *cells in zip(names, *below, strict=False):
        is_named = bool(words_of(name) & TIME_WORDS) and not re.search("[0-9]{4}", name)
        if is_named and re.match(r"([^\W\d]+\W+){0,2}[0-9]", cells[0]):
            return True
        if all(map(is_like_a_date, cells)) and not re.search("[0-9]", name):
            return True
    return False


def _within_header(path: Path, header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    """A header that is repeated, where files were joined, is dropped."""
    width = len(header)
    for line, row in rows:
        if len(row) > width and "".join(row[width:]).strip():
            raise UserError(
                f"{path}, line {line}: more values than the header has names; "
                "with decimal commas, separate the columns with semicolons"
            )
        if row[:width] != header:
            yield line, row
