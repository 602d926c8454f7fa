"""Reads a table with a row for each home. docs/fleet.md lists its columns."""

import os.path
import re
from dataclasses import fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from heatpilot.shared.arrays import Bools
from heatpilot.shared.schedule import Band
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.tables.csv_file import (
    MAX_COLUMNS,
    OVERLONG,
    SEPARATORS,
    SERIES_LIMITS,
    Header,
    lines_of,
    repeats_of,
    table_under,
    top_rows,
)
from heatpilot.trainer.data.tables.table import Table, listed
from heatpilot.trainer.pipeline.fleet.entry import LOG_SUFFIXES, Entry, Part
from heatpilot.trainer.pipeline.fleet.sum_rows import ListedRow, without_sums_and_notes
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house_file import HOUSE_SUFFIXES
from heatpilot.trainer.sim.rc_network import Building

# Where a table has several of either, the first counts.
_NAME_COLUMNS = ("site", "name", "home", "id", "site_id", "home_id")
_FILE_COLUMNS = ("file", "building", "log", "path", "house")
_SETTINGS: dict[Part, list[str]] = {
    "building": list(Building.model_fields),
    "heat_pump": list(HeatPump.model_fields),
    "tariff": [name for name in Tariff.model_fields if name != "periods"],
    "schedule": list(Band.model_fields),
    "clock": ["timezone"],
    "log": [field.name for field in fields(LogChoices) if field.name != "timezone"],
}
_PARTS = {name: part for part, names in _SETTINGS.items() for name in names}
_WORDS = {"emitter", "currency", "timezone", *_SETTINGS["log"]}
_KNOWN = {*_NAME_COLUMNS, *_FILE_COLUMNS, *_PARTS}
_LIKE_A_TYPO = 0.8


class Listing(NamedTuple):
    entries: list[Entry]
    notes: list[str]


def read_home_table(path: Path) -> Listing:
    """The homes in a table, and notes on what was left out."""
    table, is_overlong = _read(path)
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
    rows = []
    for row, line in enumerate(table.lines.tolist()):
        cells = {key: column[row] for key, column in columns.items() if column[row] is not None}
        name, file = cells.pop(name_key, None), cells.pop(file_key, None)
        entry = _entry(path, line, name, file, cells)
        if is_overlong[row]:
            entry = replace(entry, problem=f"{entry.place}: {OVERLONG}")
        first_cell = next(filter(None, (column[row] for column in table.columns)), "")
        has_figures = any(isinstance(cell, float) for cell in cells.values())
        rows.append(ListedRow(entry, name, first_cell, _is_file(path.parent, file), has_figures))
    homes, others = without_sums_and_notes(rows)
    unused = [
        name for name, key in zip(table.header, keys, strict=True) if name and key not in used
    ]
    notes = [f"Ignoring the columns {listed(unused)}."] if unused else []
    if others:
        notes.append(f"Left out as sums or notes: the rows {listed(others)}.")
    return Listing(homes, notes)


def _is_file(folder: Path, name: str | None) -> bool:
    """Whether a cell names a house file or a log, as a note in that column does not."""
    if not name:
        return False
    is_named = Path(name).suffix.lower() in HOUSE_SUFFIXES + LOG_SUFFIXES
    return is_named or os.path.isfile(folder / name)  # noqa: PTH113 (a long note raises no error)


def _entry(path: Path, line: int, name: Any, file: Any, given: dict[str, Any]) -> Entry:
    cells: dict[Part, dict[str, Any]] = {}
    problems = [str(cell) for cell in given.values() if isinstance(cell, UserError)]
    for key, cell in {} if problems else given.items():
        cells.setdefault(_PARTS[key], {})[key] = path.parent / cell if key == "weather" else cell
    name = name or (Path(file).stem if file else f"line-{line}")
    file = path.parent / file if file and not problems else None
    return Entry(name, f"{path}, line {line}", file, cells, "; ".join(problems))


def _read(path: Path) -> tuple[Table, Bools]:
    """The table under the row that names the most known columns, and its overlong rows."""
    lines = lines_of(path, SERIES_LIMITS)
    headers = [
        Header(row, separator, line)
        for separator in SEPARATORS
        for line, row in top_rows(lines, separator).items()
        if len(row) <= MAX_COLUMNS
        and set(map(_key, row)) & {*_FILE_COLUMNS, *_SETTINGS["building"]}
    ]
    if not headers:
        raise UserError(
            f"{path}: not a table of homes; begin it with a line like name,file or "
            "name,heat_loss_w_per_k,thermal_mass_kwh_per_k,capacity_kw"
        )
    header = max(headers, key=lambda one: (len(set(map(_key, one.names)) & _KNOWN), -one.last_line))
    table, is_overlong = table_under(header, lines, SERIES_LIMITS)
    is_home = ~repeats_of(header.names, table)
    return table.rows(is_home), is_overlong[is_home]


def _key(heading: str) -> str:
    """A heading as a setting's name: "Heat loss (W/K)" is heat_loss_w_per_k."""
    spelt = heading.lower().replace("/", " per ").replace("%", " percent ").replace("²", "2")
    key = "_".join(re.findall("[a-z0-9]+", spelt))
    return "timezone" if key == "time_zone" else key


def _likely_meant(key: str, absent: set[str]) -> str | None:
    """The setting that an unknown column may be a slip for. Ignored, it would spoil an actor."""
    settings = sorted(absent - {*_SETTINGS["log"]})
    without_unit = [name for name in settings if key and name.startswith(f"{key}_")]
    return next(iter(without_unit or get_close_matches(key, settings, 1, _LIKE_A_TYPO)), None)


def _numbers(table: Table, column: int) -> list[Any]:
    """A column's numbers, with None for an empty cell and the error for a bad one."""
    try:
        numbers = table.numbers(column, may_be_missing=True)
    except UserError as error:
        if len(table) == 1:
            return [error]
        halves = np.array_split(np.arange(len(table)), 2)
        return [cell for half in halves for cell in _numbers(table.rows(half), column)]
    return [None if np.isnan(number) else number for number in numbers.tolist()]
