"""Tells the homes in a fleet's table from the sums and notes that people put among them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.trainer.data.tables.table import words_of
from heatpilot.trainer.pipeline.fleet.entry import Entry

# What spreadsheets and people call a row that sums up others. The second kind, such as Max, are
# also parts of real names, so they count only where they are the whole name.
_SUMMARY_WORDS = {"total", "totals", "subtotal", "sum", "average", "averages", "avg", "median"}
_SUMMARY_WORDS |= {"summe", "gesamt", "gesamtergebnis", "zwischensumme", "mittelwert"}
_SUMMARY_WORDS |= {"durchschnitt", "totaal", "gemiddelde", "moyenne", "totale", "summa", "σ"}  # noqa: RUF001
_SUMMARY_NAMES = {"mean", "min", "max", "minimum", "maximum", "count", "all", "overall", "result"}
_ROUNDING = 0.5
_ADDITIVE = ("heat_loss_w_per_k", "thermal_mass_kwh_per_k")


class ListedRow(NamedTuple):
    """A row of the table, with what tells whether it is a home."""

    entry: Entry
    name: str | None  # as its cell has it
    first_cell: str
    has_file: bool
    has_figures: bool


class _Sums:
    """The running sums of the figures that a spreadsheet would add up under a table."""

    def __init__(self) -> None:
        self._homes, self._sums = 0, np.zeros(len(_ADDITIVE))

    def add(self, entry: Entry) -> None:
        if entry.part("building"):
            self._homes += 1
            self._sums += _additive_figures(entry)

    def equals(self, entry: Entry) -> bool:
        """Whether its figures are these sums of several homes, but for their rounding."""
        return self._homes > 1 and all(abs(_additive_figures(entry) - self._sums) <= _ROUNDING)


def _additive_figures(entry: Entry) -> Floats:
    return np.array([entry.part("building").get(name, 0.0) for name in _ADDITIVE])


def without_sums_and_notes(rows: list[ListedRow]) -> tuple[list[Entry], list[str]]:
    """The homes, and the labels of the rows that plainly are none.

    A row that only may be a sum stays, with a problem, so that it is neither trained nor lost.
    """
    are_named = bool(rows and rows[0].name)
    last_home = max(
        (at for at, row in enumerate(rows) if row.has_file or row.has_figures), default=len(rows)
    )
    homes, others = [], []
    group, whole = _Sums(), _Sums()  # since the last sum, and since the top
    for at, row in enumerate(rows):
        entry, label = row.entry, row.name or row.first_cell
        if at > last_home or (not row.has_file and _is_summary(label)):
            others.append(label)
            group = _Sums()
        elif not row.has_file and (group.equals(entry) or whole.equals(entry)):
            doubt = "its figures are the sum of the rows above; if it is a home, move it to the top"
            homes.append(replace(entry, problem=f"{entry.place}: {doubt}"))
            group = _Sums()
        elif are_named and not (row.name or entry.file or entry.problem):
            doubt = "has no name, unlike the first row; if it is a home, name it"
            homes.append(replace(entry, problem=f"{entry.place}: {doubt}"))
        else:
            homes.append(entry)
            group.add(entry)
            whole.add(entry)
    return homes, others


def _is_summary(label: str) -> bool:
    words = words_of(label)
    return bool(words & _SUMMARY_WORDS) or label.lower().strip(" .:") in _SUMMARY_NAMES
