"""Text cells under a header, with each row's place in its file kept for error messages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.validation import UserError

MAX_CELL_CHARACTERS = 80
MISSING = {"", "-", "--", "nan", "na", "n/a", "#n/a", "n/e", "null", "none"}
MISSING |= {"unavailable", "unknown"}

_LARGEST_NUMBER = 1e100  # so that no sum overflows
_DIGIT_GROUPING = re.compile("(?<=[0-9])[ '\u2019\xa0\u202f](?=[0-9]{3})")
_NUMBERS = {
    (decimal, thousands): re.compile(
        rf"[+-]?(?=[{decimal}]?[0-9])([0-9]*|[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+)"
        rf"([{decimal}][0-9]*)?([eE][+-]?[0-9]+)?"
    )
    for decimal, thousands in (".,", ",.")
}
_CELL_UNITS = {"c": "c", "f": "f", "k": "k", "w": "w", "wh": "wh", "%": "percent", "hz": "relative"}
_CELL_UNITS |= {"w/m2": "w/m2", "w/m²": "w/m2"}
_PREFIXES = {"": 1, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6}
_WITH_UNIT = re.compile(rf"(.*[0-9])\s*[°º]?([mkKM](?=[wW])|)((?ai:{'|'.join(_CELL_UNITS)}))")

Texts = NDArray[Any]  # of str


@dataclass(frozen=True)
class Table:
    """Text cells, by column."""

    path: Path
    header: list[str]
    columns: list[Texts]
    lines: NDArray[np.int64]  # each row's place in the file
    separator: str = ","
    titles: Sequence[list[str]] = ()  # the rows above the header
    place: str = "line"  # what `lines` counts
    service: str | None = None  # whose export it is

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def origin(self) -> str:
        return f"{self.path.name} ({self.service})" if self.service else self.path.name

    def rows(self, chosen: NDArray[Any] | slice) -> "Table":
        if not isinstance(chosen, slice) and chosen.dtype == bool and chosen.all():
            return self
        columns = [cells[chosen] for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[chosen])

    def keep(self, columns: list[int]) -> "Table":
        header = [self.header[column] for column in columns]
        return replace(self, header=header, columns=[self.columns[column] for column in columns])

    def at(self, row: int) -> str:
        return f"{self.place} {self.lines[row]}"

    def refuse(self, is_bad: ArrayLike, column: int, problem: str) -> None:
        """Raises a UserError that quotes the first bad row's cell, if any row is bad."""
        if (bad_rows := np.flatnonzero(is_bad)).size:
            row = int(bad_rows[0])
            raise UserError(
                f"{self.path}, {self.at(row)}: {self.header[column][:80] or 'the time'} "
                f"is {self.columns[column][row][:40]!r}, {problem}"
            )

    def only(
        self, columns: list[int], what: str, example: str, cure: str = "keep one of them"
    ) -> int:
        """The one column among `columns`. Raises a UserError if there are none or several."""
        if len(columns) > 1:
            names = listed([self.header[column] for column in columns], most=5)
            raise UserError(f"{self.path}: {names} could each be {what}; {cure}")
        if not columns:
            names = listed(self.header)
            raise UserError(f"{self.path}: none of {names} names {what}; name it like {example}")
        return columns[0]

    def texts(self, column: int) -> Texts:
        is_long = np.fromiter(map(len, self.columns[column]), int, len(self)) > MAX_CELL_CHARACTERS
        self.refuse(is_long, column, "which is too long for a value; check the row's quotes")
        return self.columns[column]

    def distinct(self, column: int) -> tuple[NDArray[np.intp], list[str]]:
        """The column factorized: each row's code, and the distinct texts in lower case."""
        codes, texts = pd.factorize(self.texts(column))
        return codes, [text.lower() for text in texts]

    def is_missing(self, column: int) -> Bools:
        codes, texts = self.distinct(column)
        return np.array([text in MISSING for text in texts], dtype=bool)[codes]

    def numbers(self, column: int, *, may_be_missing: bool = False) -> Floats:
        """The column as numbers. All of it must agree on a decimal point or a decimal comma."""
        codes, texts = self.distinct(column)
        is_due = np.array([not (may_be_missing and text in MISSING) for text in texts], dtype=bool)
        texts = [_DIGIT_GROUPING.sub("", text).replace("\N{MINUS SIGN}", "-") for text in texts]
        is_plain = self.separator == "," and not any("," in text for text in texts)
        by_point = _read_numbers(texts, ".", ",")
        by_comma = by_point if is_plain else _read_numbers(texts, ",", ".")
        point_misses, comma_misses = (np.isnan(one)[codes].sum() for one in (by_point, by_comma))
        numbers = by_comma if comma_misses < point_misses else by_point
        is_bad = is_due & ~(abs(numbers) < _LARGEST_NUMBER)
        self.refuse(is_bad[codes], column, "which is not a number; fill in the value")
        if comma_misses == point_misses:
            problem = "whose mark may set off decimals or thousands; save it with four decimals"
            self.refuse((is_due & (by_point != by_comma))[codes], column, problem)
        return numbers[codes]

    def measures(self, column: int) -> tuple[Floats, str | None]:
        """The column as numbers, and their one unit if cells state it: 850 W and 1.2 kW give W."""
        codes, texts = pd.factorize(self.texts(column))
        found = [_WITH_UNIT.fullmatch(text) for text in texts]
        if not any(found):
            return self.numbers(column, may_be_missing=True), None
        bare = np.array([one[1] if one else t for one, t in zip(found, texts, strict=True)], object)
        cells = replace(self.keep([column]), columns=[bare[codes]])
        numbers = cells.numbers(0, may_be_missing=True)
        stated = [_CELL_UNITS[one[3].lower()] if one else None for one in found]
        unit = next(filter(None, stated))
        differs = np.array([one != unit for one in stated])[codes] & (abs(numbers) > 0)
        self.refuse(differs, column, "whose unit is not that of the others; give all the same")
        scales = np.array([_PREFIXES[one[2]] if one else 1 for one in found])
        return numbers * scales[codes], unit

    def known_numbers(self, column: int) -> Floats:
        """The column as numbers, with NaN where one is missing. Not all may be missing."""
        return self.numbers(column, may_be_missing=not self.is_missing(column).all())


def _read_numbers(texts: list[str], decimal: str, thousands: str) -> Floats:
    is_number = _NUMBERS[decimal, thousands].fullmatch
    plain = (
        t.replace(thousands, "").replace(decimal, ".") if is_number(t) else "nan" for t in texts
    )
    return np.fromiter(map(float, plain), dtype=float, count=len(texts))


def listed(names: Sequence[str], most: int = 12) -> str:
    """The first names in quotes, for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:80]) for name in names[:most]) + more


def counted(count: float, noun: str, style: str = ",") -> str:
    """A number with its noun: "1 gap", "1,200 gaps"."""
    return f"{count:{style}} {noun}" if count == 1 else f"{count:{style}} {noun}s"


def words_of(name: str) -> set[str]:
    """The words and signs in a column's name: "startTime (UTC)" has start, time and utc."""
    spaced = re.sub(r"(?<=[a-z]{2})(?!(?<=k)Wh?\b)(?=[A-Z])", " ", name)
    return set(re.findall(r"[^\W\d_]+|[€$£¢%]", spaced.lower()))
