"""A log's tables as channels: wide or long, sampled or written on change, one or several."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.steps import DAY_S, HOUR_S, STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.channels import Channel
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.logs.times import LogTimes, read_log_times
from heatpilot.trainer.data.tables.table import Table, listed
from heatpilot.trainer.data.tables.timestamps import time_columns

MAX_ENTITIES = 2000

_LEAST_STATISTICS_ROWS = 12
_LONGEST_SILENCE_H = 6
_MOST_REPEATED_SHARE = 0.02
_VALUE_NAMES = ("_value", "value", "state")
_UNIT_NAMES = ("unit", "unit_of_measurement", "_measurement")
_INFLUX_BOOKKEEPING = {"result", "table", "_start", "_stop"}


@dataclass(frozen=True)
class Channels:
    """All channels of a log, and how they were read."""

    found: list[Channel]
    is_anchored: bool  # False where only the time between rows is certain
    understood: list[str]
    silences_s: Sequence[tuple[float, float]]  # in which nothing was recorded

    def is_silent(self, edges_s: Floats) -> Bools:
        is_silent = np.zeros(len(edges_s) - 1, dtype=bool)
        for start_s, end_s in self.silences_s:
            is_silent[slice(*np.searchsorted(edges_s, (start_s + 1, end_s)))] = True
        return is_silent


class _Read(NamedTuple):
    found: list[Channel]
    times: LogTimes
    understood: list[str]


def read_channels(tables: Sequence[Table], choices: LogChoices) -> Channels:
    reads = [_read(table, choices) for table in tables]
    is_anchored = [read.times.is_anchored for read in reads]
    if not all(is_anchored) and (any(is_anchored) or choices.weather):
        raise UserError(
            f"{tables[is_anchored.index(False)].path}: its times state no zone, so no other file "
            "can be laid beside them; give `timezone=`, such as Europe/Berlin or UTC"
        )
    found = [channel for read in reads for channel in read.found if not channel.is_empty]
    understood = [
        f"{table.path.name}: {sentence}" if len(tables) > 1 else sentence
        for table, read in zip(tables, reads, strict=True)
        for sentence in (*read.understood, read.times.sentence)
    ]
    found = _named_by_file(found) if len(tables) > 1 else found
    silences_s = []
    # A logger marks no outage of its own, and values must not be held through one.
    if any(channel.held_until_s for channel in found):
        all_s = np.unique(np.concatenate([read.times.epoch_s for read in reads]))
        before = np.flatnonzero(np.diff(all_s) > _LONGEST_SILENCE_H * HOUR_S)
        silences_s = list(zip(all_s[before], all_s[before + 1], strict=True))
    if silences_s:
        understood.append(f"Where nothing changes for over {_LONGEST_SILENCE_H} h, it has a gap.")
    return Channels(found, all(is_anchored), understood, silences_s)


def _named_by_file(channels: list[Channel]) -> list[Channel]:
    """Those that are called just value, or like another file's, take their file's name."""
    uses = Counter(channel.name.lower() for channel in channels)

    def name_of(channel: Channel) -> str:
        stem, (name, *unit) = channel.table.path.stem, channel.name.partition(" (")
        if name.lower() in _VALUE_NAMES:
            return "".join((stem, *unit))
        return f"{stem}.{channel.name}" if uses[channel.name.lower()] > 1 else channel.name

    return [replace(channel, name=name_of(channel)) for channel in channels]


def _read(table: Table, choices: LogChoices) -> _Read:
    if not len(table):
        raise UserError(f"{table.path}: has no rows of values")
    names = ["_".join(name.lower().split()) for name in table.header]
    if "_time" in names:
        kept = [column for column, name in enumerate(names) if name not in _INFLUX_BOOKKEEPING]
        table, names = table.keep(kept), [names[column] for column in kept]
    stamps = time_columns(table)
    others = {name: column for column, name in enumerate(names) if name and column not in stamps}
    value = next((others.pop(name) for name in _VALUE_NAMES if name in others), None)
    if value is not None and "entity_id" in others:
        keys = [name for name in ("domain", "entity_id", "_field", *_UNIT_NAMES) if name in others]
        return _long(table, choices, value, {key: others.pop(key) for key in keys}, others)
    # Beside a long table's one column of values, all others say whose value it is.
    are_keys = all(
        name.endswith("_id") or not re.match("[-+.0-9]", table.columns[column][0])
        for name, column in others.items()
    )
    if value is not None and others and (are_keys or "_value" in names):
        return _long(table, choices, value, others, {})
    return _wide(table, choices, stamps)


def _wide(table: Table, choices: LogChoices, stamps: list[int]) -> _Read:
    """A table with a column for each sensor."""
    columns = [c for c, name in enumerate(table.header) if name and c not in stamps]
    # ecobee writes an empty row for each time without data, even one that the clocks skipped.
    if columns:
        table = table.rows(np.any([table.columns[column] != "" for column in columns], axis=0))
    times = read_log_times(table, choices, np.zeros(len(table), dtype=np.intp))
    rows = np.argsort(times.epoch_s, kind="stable")
    times_s = times.epoch_s[rows]
    intervals_s = np.diff(times_s)
    usual_s = np.median(intervals_s[intervals_s > 0]) if intervals_s.any() else STEP_S
    understood = [f"A table of {len(table):,} rows, usually {usual_s / 60:.4g} min apart."]
    if repeats := np.count_nonzero(intervals_s == 0):
        understood.append(f"{repeats:,} of them repeat a time; the last one counts.")
    found = [Channel(table.header[column], table, column, rows, times_s) for column in columns]
    # Among several columns, a row that is absent is a gap, and only an empty cell can be a wait.
    may_wait = [len(found) == 1 or (table.columns[c.column] == "").any() for c in found]
    return _held_if_on_change(_Read(found, times, understood), may_wait)


def _long(
    table: Table, choices: LogChoices, value: int, keys: dict[str, int], attributes: dict[str, int]
) -> _Read:
    """A table with a row for each reading, whose `keys` name the sensor."""
    series, names = _series_of(table, keys)
    times = read_log_times(table, choices, series)
    order = np.lexsort((times.epoch_s, series))
    rows_of = dict(zip(names, np.split(order, np.cumsum(np.bincount(series))), strict=False))
    if "entity_id" not in keys:
        found = [Channel(n, table, value, rows, times.epoch_s[rows]) for n, rows in rows_of.items()]
        read = _Read(found, times, [f"A long table of {len(names)} series."])
        return _held_if_on_change(read, [True] * len(found))

    is_all_hourly = not (times.epoch_s % HOUR_S).any()
    found, until_s = [], _end_s(times)
    for name, all_rows in rows_of.items():
        rows = all_rows[~_is_repeated_statistic(times.epoch_s[all_rows])]
        times_s = times.epoch_s[rows]
        hourly = _statistics_rows(times_s, is_all_hourly)
        # A thermostat's state is its setting. What it measures and does is in its attributes.
        if not name.startswith("climate.") or "_field" in keys:
            found.append(Channel(name, table, value, rows, times_s, until_s, hourly))
        if name.startswith(("climate.", "water_heater.")):
            for attribute, column in attributes.items():
                found.append(Channel(f"{name}.{attribute}", table, column, rows, times_s, until_s))
    understood = [
        f"Home Assistant's history of {len(names)} entities. Each value holds until it changes."
    ]
    if hours := max((channel.statistics_rows for channel in found), default=0):
        understood.append(f"Its first {hours / 24:.1f} days are hourly statistics.")
    return _Read(found, times, understood)


def _series_of(table: Table, keys: dict[str, int]) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's series, and their names, such as sensor.hall or "pump.power (kw)"."""
    series = np.zeros(len(table), dtype=np.intp)
    for column in keys.values():
        codes, texts = table.distinct(column)
        series, distinct = pd.factorize(series * len(texts) + codes)
        if len(distinct) > MAX_ENTITIES:
            raise UserError(f"{table.path}: more than {MAX_ENTITIES:,} entities; export fewer")
    names = []
    for row in pd.Series(series).drop_duplicates().index:
        parts = {key: table.columns[column][row].lower() for key, column in keys.items()}
        # Home Assistant names InfluxDB's measurement after the unit, or else after the entity.
        unit_names = _UNIT_NAMES if "entity_id" in keys else _UNIT_NAMES[:2]
        unit = "".join(parts.pop(key, "") for key in unit_names)
        if "." in parts.get("entity_id", ""):
            parts.pop("domain", None)
        name = ".".join(part for part in parts.values() if part not in ("", "value")) or "value"
        names.append(f"{name} ({unit})" if unit not in ("", "state") and "." not in unit else name)
    merged, distinct_names = pd.factorize(np.array(names, dtype=object))
    return merged[series], list(distinct_names)


def _held_if_on_change(read: _Read, may_wait: list[bool]) -> _Read:
    """Holds the values of the channels that are written on change, and says so.

    They never repeat a value, and some of them wait each day, which no outage does.
    """
    held, is_evident, until_s = {}, False, _end_s(read.times)
    for place in np.flatnonzero(may_wait).tolist():
        channel = read.found[place]
        cells = channel.table.columns[channel.column][channel.rows]
        is_filled = cells != ""
        cells, times_s = cells[is_filled], channel.times_s[is_filled]
        intervals_s = np.diff(times_s)
        is_repeat = (cells[1:] == cells[:-1]) & (intervals_s > 0)
        if is_repeat.sum() > _MOST_REPEATED_SHARE * len(cells):
            continue
        if len(cells) > 2:
            usual_s = np.median(intervals_s)
            waits = np.count_nonzero(intervals_s > max(1.9 * usual_s, STEP_S))
            is_waiting = waits >= max(3, np.ptp(times_s) / DAY_S)
            is_paced = np.mean(abs(intervals_s - usual_s) <= 0.1 * usual_s) > 0.8
            fills_most_rows = 0.5 < is_filled.mean() < 1
            if is_paced and not (is_waiting or fills_most_rows):
                continue  # it keeps a pace of its own
            is_evident |= bool(is_waiting)
        rows = channel.rows[is_filled]
        held[place] = replace(channel, rows=rows, times_s=times_s, held_until_s=until_s)
    if not is_evident:
        return read
    names = listed([channel.name for channel in held.values() if not channel.is_empty], most=5)
    found = [held.get(place, channel) for place, channel in enumerate(read.found)]
    sentence = f"Written on change, so each value holds until the next: {names}."
    return _Read(found, read.times, [*read.understood, sentence])


def _end_s(times: LogTimes) -> float:
    """An export's end is not in the file. The step of its last row is the last that is known."""
    return float((times.epoch_s.max() // STEP_S + 1) * STEP_S)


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
