"""A CSV as people save it, with each row's line number kept for error messages."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from heatpilot.shared.arrays import Floats
from heatpilot.shared.validation import UserError, read_text

MAX_SERIES_BYTES = 30_000_000
MAX_CELLS = 4_000_000
MAX_CELL_CHARACTERS = 80
TIME_WORDS = {"time", "timestamp", "datetime", "date", "start", "from", "utc"}
TIME_WORDS |= {"datum", "zeit", "zeitpunkt", "zeitstempel", "von"}

_SEPARATORS = ";\t|,"
_MAX_TITLE_ROWS = 30
_MAX_COLUMNS = 500
# These resemble a plain table, but each has rules of its own for time.
_EXPORTS = {
    r"\A\s*[\[{]": "JSON",
    r"Datum von;Datum bis|Start date;End date;.*resolutions": "a SMARD export",
    r"\bMTU \(": "an ENTSO-E export",
    r"utc_offset_seconds": "an Open-Meteo export",
    r"Latitude \(decimal degrees\)": "a PVGIS export",
}

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """Text cells. The index holds each row's line in the file."""

    path: Path
    header: list[str]
    cells: pd.DataFrame
    separator: str = ","

    def refuse(self, is_bad: ArrayLike, column: int, problem: str) -> None:
        """Raises for the first bad row, if there is one."""
        if (bad_rows := np.flatnonzero(is_bad)).size:
            row = int(bad_rows[0])
            text = str(self.cells.iat[row, column])[:40]
            raise UserError(
                f"{self.path}, line {self.cells.index[row]}: {self.header[column]} is {text!r}, "
                f"{problem}"
            )

    def only(self, columns: list[int], what: str, example: str) -> int:
        if len(columns) > 1:
            names = ", ".join(repr(self.header[column]) for column in columns[:5])
            raise UserError(f"{self.path}: {names} could each be {what}; keep one of them")
        if not columns:
            names = ", ".join(map(repr, self.header[:10]))
            raise UserError(f"{self.path}: none of {names} names {what}; name it like {example}")
        return columns[0]

    def texts(self, column: int) -> "pd.Series[str]":
        is_long = self.cells[column].str.len().to_numpy() > MAX_CELL_CHARACTERS
        self.refuse(is_long, column, "which is too long for a value; check the row's quotes")
        return self.cells[column]

    def numbers(self, column: int) -> Floats:
        """The whole column must agree on a decimal point or a decimal comma."""
        texts = self.texts(column).str.replace("\N{MINUS SIGN}", "-")
        texts = texts.str.replace("(?<=[0-9])[ '\xa0\u202f](?=[0-9]{3})", "", regex=True)
        by_point, by_comma = _read_numbers(texts, ".", ","), _read_numbers(texts, ",", ".")
        point_misses, comma_misses = (~np.isfinite(by_point)).sum(), (~np.isfinite(by_comma)).sum()
        numbers = by_comma if comma_misses < point_misses else by_point
        self.refuse(~np.isfinite(numbers), column, "which is not a number; fill in the value")
        is_plain = self.separator == "," and not texts.str.contains(",").any()
        if comma_misses == point_misses and not is_plain:
            problem = "whose mark may set off decimals or thousands; save it with four decimals"
            self.refuse(by_point != by_comma, column, problem)
        return numbers


def _read_numbers(texts: "pd.Series[str]", decimal: str, thousands: str) -> Floats:
    whole = rf"([1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+|[0-9]*)"
    is_number = texts.str.fullmatch(rf"[+-]?{whole}([{decimal}][0-9]*)?([eE][+-]?[0-9]+)?")
    plain = texts.str.replace(thousands, "").str.replace(decimal, ".")
    return pd.to_numeric(plain.where(is_number), errors="coerce").to_numpy(dtype=float)


def words_of(name: str) -> set[str]:
    """The words and signs in a column's name: "startTime (UTC)" has start, time and utc."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return set(re.findall(r"[^\W\d_]+|[€$£¢]", spaced.lower()))


def rows_of(path: Path, text: str, separator: str) -> Iterator[Row]:
    """The rows that are neither empty nor comments, each with its line."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("#"):
                yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: not valid CSV ({error})") from None


def table_of(path: Path, header: list[str], rows: Iterable[Row], separator: str = ",") -> Table:
    """Short rows are padded with empty cells, and long ones cut."""
    padding, max_rows = [""] * len(header), MAX_CELLS // len(header)
    cells = {line: (row + padding)[: len(header)] for line, row in islice(rows, max_rows + 1)}
    if len(cells) > max_rows:
        raise UserError(f"{path}: more than {MAX_CELLS:,} cells; keep fewer years or columns")
    frame = pd.DataFrame(list(cells.values()), list(cells), range(len(header)), dtype=str)
    return Table(path, header, frame, separator)


def read_table(path: Path) -> Table:
    """The header is the first row that names a time above something like a date."""
    text = read_text(path, MAX_SERIES_BYTES)
    for signature, export in _EXPORTS.items():
        if re.search(signature, text[:2000]):
            raise UserError(
                f"{path}: this is {export}, which heatpilot does not read; "
                "save a CSV with one column of times and one for each quantity"
            )
    for separator in _SEPARATORS:
        top = islice(rows_of(path, text, separator), _MAX_TITLE_ROWS)
        for (header_line, header), (_, below) in pairwise(top):
            if 1 < len(header) <= _MAX_COLUMNS and any(map(_heads_times, header, below)):
                rows = (row for row in rows_of(path, text, separator) if row[0] > header_line)
                return table_of(path, header, _within_header(path, header, rows), separator)
    raise UserError(
        f"{path}: found no header directly above rows of times and values; "
        "begin with one line of names and units, like time_utc,price_eur_mwh or time_utc,outdoor_c"
    )


def _heads_times(name: str, below: str) -> bool:
    is_like_date = re.match(r"([^\W\d]+\W+){0,2}[0-9]", below) is not None
    return is_like_date and bool(words_of(name) & TIME_WORDS) and not re.search("[0-9]{4}", name)


def _within_header(path: Path, header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    width = max(column for column, name in enumerate(header) if name) + 1
    for line, row in rows:
        if any(row[width:]):
            raise UserError(
                f"{path}, line {line}: more values than the header has names; "
                "with decimal commas, separate the columns with semicolons"
            )
        yield line, row
