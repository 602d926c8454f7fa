"""A log's columns, or Home Assistant's entities, each as values over time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.steps import HOUR_S, STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.logs.spans import LONGEST_ROW_S, Spans, sampled
from heatpilot.trainer.data.logs.times import LogTimes, read_log_times
from heatpilot.trainer.data.tables.table import MISSING, Table, words_of
from heatpilot.trainer.data.tables.timestamps import time_columns

MAX_ENTITIES = 2000

_LEAST_STATISTICS_ROWS = 12
_MOST_CONFLICTING_SHARE = 0.2
_SAMPLE_ROWS = 200
_LONGEST_SILENCE_H = 6


@dataclass(frozen=True)
class Channel:
    """One column or entity of a log. It is parsed only if used, so faults in others do no harm."""

    name: str
    table: Table
    column: int
    rows: NDArray[np.intp]  # in order of time
    times_s: Floats
    # Home Assistant writes only changes, so its values hold until the next, or until this.
    held_until_s: float | None = None
    statistics_rows: int = 0  # the first rows, which sum up an hour each

    @cached_property
    def words(self) -> set[str]:
        return words_of(self.name)

    @cached_property
    def cells(self) -> Table:
        columns, lines = [self.table.columns[self.column][self.rows]], self.table.lines[self.rows]
        return replace(self.table, header=[self.name], columns=columns, lines=lines)

    @cached_property
    def is_empty(self) -> bool:
        return not self._sample

    @cached_property
    def is_numeric(self) -> bool:
        numbers = sum(text[0] in "0123456789+-.,\N{MINUS SIGN}" for text in self._sample)
        return numbers > len(self._sample) / 2

    @cached_property
    def _sample(self) -> list[str]:
        cells = self.table.columns[self.column]
        filled = self.rows[(cells != "")[self.rows]] if self.held_until_s is None else self.rows
        texts = (text.lower() for text in cells[filled[:: len(filled) // _SAMPLE_ROWS + 1]])
        return [text for text in texts if text not in MISSING]

    @cached_property
    def numbers(self) -> Floats:
        return self.cells.numbers(0, may_be_missing=True)

    def spans(self, values: Floats) -> Spans:
        """The channel's `values`, one a row, over time. Of rows at one time, the last counts."""
        if self.held_until_s is not None:
            return self._held(values, self.held_until_s)
        is_known = np.isfinite(values)
        times_s, values = self.times_s[is_known], values[is_known]
        is_last = np.diff(times_s, append=np.inf) > 0
        conflicts = ~is_last & (np.diff(values, append=0) != 0)
        if conflicts.sum() > _MOST_CONFLICTING_SHARE * len(values):
            first, second = self.cells.lines[is_known][np.argmax(conflicts) :][:2]
            raise UserError(
                f"{self.table.path}, lines {first} and {second}: two values of {self.name!r} at "
                "one time, as in many rows; keep one home's rows, and times with their seconds"
            )
        return sampled(times_s[is_last], values[is_last])

    def _held(self, values: Floats, until_s: float) -> Spans:
        starts_s, ends_s = self.times_s.copy(), np.append(self.times_s[1:], until_s)
        read_at = np.full_like(values, np.nan)
        # A statistic is stamped with the end of its hour, and an hour without one is a gap.
        hours = slice(self.statistics_rows)
        starts_s[hours], ends_s[hours] = self.times_s[hours] - HOUR_S, self.times_s[hours]
        read_at[hours] = 0.5
        return Spans(starts_s, ends_s, values, read_at)


@dataclass(frozen=True)
class Channels:
    """All channels of a log, with its times and how they were read."""

    found: list[Channel]
    times: LogTimes
    understood: list[str]
    silences_s: Sequence[tuple[float, float]] = ()  # in which nothing was recorded

    def is_silent(self, edges_s: Floats) -> Bools:
        is_silent = np.zeros(len(edges_s) - 1, dtype=bool)
        for start_s, end_s in self.silences_s:
            is_silent[slice(*np.searchsorted(edges_s, (start_s + 1, end_s)))] = True
        return is_silent


def read_channels(table: Table, choices: LogChoices) -> Channels:
    names = ["_".join(name.lower().split()) for name in table.header]
    if {"entity_id", "state"} <= set(names):
        return _entities(table, choices, names.index("entity_id"), names.index("state"))
    return _columns(table, choices)


def _columns(table: Table, choices: LogChoices) -> Channels:
    stamps = time_columns(table) if len(table) else []
    columns = [c for c, name in enumerate(table.header) if name and c not in stamps]
    # ecobee writes an empty row for each time without data, even one that the clocks skipped.
    has_values = np.any([table.columns[column] != "" for column in columns], axis=0)
    if columns and not has_values.all():
        table = table.rows(has_values)
    times = read_log_times(table, choices, np.zeros(len(table), dtype=np.intp))
    rows = np.argsort(times.epoch_s, kind="stable")
    times_s = times.epoch_s[rows]
    intervals_s = np.diff(times_s)
    repeats = np.count_nonzero(intervals_s == 0)
    usual_s = np.median(intervals_s[intervals_s > 0]) if intervals_s.any() else STEP_S
    if usual_s > LONGEST_ROW_S:
        raise UserError(
            f"{table.path}: its rows are {usual_s / HOUR_S:.3g} h apart; "
            "give one for each hour, or finer"
        )
    understood = [f"A table of {len(table):,} rows, usually {usual_s / 60:.3g} min apart."]
    if repeats:
        understood.append(f"{repeats:,} of them repeat a time; the last one counts.")
    found = [Channel(table.header[column], table, column, rows, times_s) for column in columns]
    return Channels([channel for channel in found if not channel.is_empty], times, understood)


def _entities(table: Table, choices: LogChoices, entity: int, state: int) -> Channels:
    codes, spellings = table.distinct(entity)
    merged, entities = pd.factorize(np.array(spellings, dtype=object))
    if len(entities) > MAX_ENTITIES:
        raise UserError(f"{table.path}: more than {MAX_ENTITIES:,} entities; export fewer")
    series = merged[codes].astype(np.intp)
    times = read_log_times(table, choices, series)
    order = np.lexsort((times.epoch_s, series))
    rows_of = np.split(order, np.flatnonzero(np.diff(series[order])) + 1)
    attributes = [c for c in range(len(table.header)) if c not in (entity, state)]
    attributes = [c for c in attributes if c not in time_columns(table)]
    is_all_hourly = not (times.epoch_s % HOUR_S).any()
    # The export's end is not in the file. The step of its last change is the last that is known.
    until_s = (times.epoch_s.max() // STEP_S + 1) * STEP_S

    found = []
    for name, rows in zip(entities, rows_of, strict=True):
        rows = rows[~_is_repeated_statistic(times.epoch_s[rows])]
        times_s = times.epoch_s[rows]
        hourly = _statistics_rows(times_s, is_all_hourly)
        # A thermostat's state is its setting. What it measures and does is in its attributes.
        if not name.startswith("climate."):
            found.append(Channel(name, table, state, rows, times_s, until_s, hourly))
        if name.startswith(("climate.", "water_heater.")):
            for column in attributes:
                attribute = f"{name}.{table.header[column].lower()}"
                found.append(Channel(attribute, table, column, rows, times_s, until_s))
    understood = [
        f"Home Assistant's history of {len(entities)} entities. Each value holds until it changes."
    ]
    if hours := max((channel.statistics_rows for channel in found), default=0):
        understood.append(f"Its first {hours / 24:.1f} days are hourly statistics.")
    # Home Assistant marks no outage of its own, and values must not be held through one.
    all_s = np.unique(times.epoch_s)
    before = np.flatnonzero(np.diff(all_s) > _LONGEST_SILENCE_H * HOUR_S)
    if silences_s := list(zip(all_s[before], all_s[before + 1], strict=True)):
        understood.append(f"Where nothing changes for over {_LONGEST_SILENCE_H} h, it has a gap.")
    found = [channel for channel in found if not channel.is_empty]
    return Channels(found, times, understood, silences_s)


def _is_repeated_statistic(times_s: Floats) -> Bools:
    """The hourly rows that a later one repeats, as where joined exports overlap."""
    is_leading = np.logical_and.accumulate(times_s % HOUR_S == 0)
    is_before_last = times_s < times_s[is_leading].max(initial=-np.inf)
    return np.asarray(is_before_last & (np.diff(times_s, append=np.inf) == 0))


def _statistics_rows(times_s: Floats, is_all_hourly: bool) -> int:
    """How many leading rows are hourly statistics, as beyond the recorder's ten days."""
    is_hourly = (times_s % HOUR_S == 0) & (np.diff(times_s, prepend=0) > 0)
    if is_hourly.all() and not is_all_hourly:
        return 0
    rows = len(times_s) if is_hourly.all() else int(np.argmin(is_hourly))
    if rows < _LEAST_STATISTICS_ROWS or np.mean(np.diff(times_s[:rows]) == HOUR_S) < 0.9:
        return 0
    return rows
