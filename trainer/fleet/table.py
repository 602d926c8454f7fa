"""Reads a table with a row for each home. docs/fleet.md lists its columns."""

import re
from collections.abc import Iterator
from dataclasses import fields, replace
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from heatpilot.shared.schedule import Band
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.tables.csv_file import (
    MAX_COLUMNS,
    SERIES_LIMITS,
    Row,
    lines_of,
    rows_of,
    table_of,
)
from heatpilot.trainer.data.tables.table import Table, listed
from heatpilot.trainer.fleet.entry import Entry, Part
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.rc_network import Building

# Where a table has several of either, the first counts.
_NAME_COLUMNS = ("site", "name", "home", "id", "site_id", "home_id")
_FILE_COLUMNS = ("file", "building", "log", "path", "house")
_SETTINGS: dict[Part, list[str]] = {
    "building": list(Building.model_fields),
    "heat_pump": list(HeatPump.model_fields),
    "tariff": list(Tariff.model_fields),
    "schedule": list(Band.model_fields),
    "clock": ["timezone"],
    "log": [field.name for field in fields(LogChoices) if field.name != "timezone"],
}
_PARTS = {name: part for part, names in _SETTINGS.items() for name in names}
_WORDS = {"emitter", "timezone", *_SETTINGS["log"]}
_KNOWN = {*_NAME_COLUMNS, *_FILE_COLUMNS, *_PARTS}
_MOST_TITLE_LINES = 100
_LIKE_A_TYPO = 0.8


class Listing(NamedTuple):
    entries: list[Entry]
    notes: list[str]


def read_home_table(path: Path) -> Listing:
    table, overlong_lines = _read(path)
    keys = list(map(_key, table.header))
    name_key, file_key = (
        next((key for key in choices if key in keys), "")
        for choices in (_NAME_COLUMNS, _FILE_COLUMNS)
    )
    used = {key: keys.index(key) for key in keys if key and key in (name_key, file_key, *_PARTS)}
    for key, written in zip(keys, table.header, strict=True):
        if key in used and keys.count(key) > 1:
            raise UserError(f"{path}: has the column {key} twice; remove one")
        if key not in _KNOWN and (meant := _likely_meant(key, {*_PARTS} - {*keys})):
            raise UserError(
                f"{path}: unknown column {written[:80]!r}; call it {meant}, or to have it ignored, "
                "something else"
            )
    columns = {
        key: _numbers(table, column)
        if key in _PARTS and key not in _WORDS
        else [text or None for text in table.columns[column].tolist()]
        for key, column in used.items()
    }
    entries = []
    for line, *values in zip(table.lines.tolist(), *columns.values(), strict=True):
        cells = {key: cell for key, cell in zip(used, values, strict=True) if cell is not None}
        entry = _entry(path, line, cells.pop(name_key, None), cells.pop(file_key, None), cells)
        if line in overlong_lines:
            cure = "with decimal commas, separate the columns with semicolons"
            entry = replace(entry, problem=f"{entry.place}: more values than columns; {cure}")
        entries.append(entry)
    unused = [name for name, key in zip(table.header, keys, strict=True) if key not in used]
    unused = list(filter(None, unused))
    return Listing(entries, [f"Ignoring the columns {listed(unused)}."] if unused else [])


def _entry(path: Path, line: int, name: Any, file: Any, given: dict[str, Any]) -> Entry:
    cells: dict[Part, dict[str, Any]] = {}
    problems = [str(cell) for cell in given.values() if isinstance(cell, UserError)]
    if "\0" in f"{file}{given.get('weather')}":
        problems.append(f"{path}, line {line}: a file's name holds a zero byte")
    for key, cell in {} if problems else given.items():
        cells.setdefault(_PARTS[key], {})[key] = path.parent / cell if key == "weather" else cell
    name = name or (Path(file).stem if file else f"line-{line}")
    file = path.parent / file if file and not problems else None
    return Entry(name, f"{path}, line {line}", file, cells, "; ".join(problems))


def _read(path: Path) -> tuple[Table, set[int]]:
    """With the lines that have more values than the header has names."""
    lines = lines_of(path, SERIES_LIMITS)
    top = list(islice(lines, _MOST_TITLE_LINES))
    headers = [
        (len(keys & _KNOWN), -line, separator, row)
        for separator in ",;\t|"
        for line, row in rows_of(path, top, separator)
        if len(row) <= MAX_COLUMNS
        and (keys := set(map(_key, row))) & {*_FILE_COLUMNS, *_SETTINGS["building"]}
    ]
    if not headers:
        raise UserError(
            f"{path}: not a table of homes; begin it with a line like name,file or "
            "name,heat_loss_w_per_k,thermal_mass_kwh_per_k,capacity_kw"
        )
    _, above, separator, header = max(headers)
    overlong_lines = set()

    def body() -> Iterator[Row]:
        for line, row in rows_of(path, chain(top, lines), separator):
            if "".join(row[len(header) :]).strip():
                overlong_lines.add(line)
            if line > -above and row != header:
                yield line, row

    table = table_of(path, [name.strip() for name in header], body(), SERIES_LIMITS)
    return replace(table, separator=separator), overlong_lines


def _key(heading: str) -> str:
    """Both "Heat loss (W/K)" and "heat_loss_w_per_k" give the latter."""
    spelt = heading.lower().replace("/", " per ").replace("%", " percent ").replace("²", "2")
    key = "_".join(re.findall("[a-z0-9]+", spelt))
    return "timezone" if key == "time_zone" else key


def _likely_meant(key: str, absent: set[str]) -> str | None:
    """A setting that was ignored for a typo or a missing unit would give a wrong actor."""
    settings = sorted(absent - {*_SETTINGS["log"]})
    without_unit = [name for name in settings if key and name.startswith(f"{key}_")]
    return next(iter(without_unit or get_close_matches(key, settings, 1, _LIKE_A_TYPO)), None)


def _numbers(table: Table, column: int) -> list[Any]:
    """None for an empty cell, and the error for a bad one, which must not stop the others."""
    try:
        numbers = table.numbers(column, may_be_missing=True)
    except UserError as error:
        if len(table) == 1:
            return [error]
        halves = np.array_split(np.arange(len(table)), 2)
        return [cell for half in halves for cell in _numbers(table.rows(half), column)]
    return [None if np.isnan(number) else number for number in numbers.tolist()]
