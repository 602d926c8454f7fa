"""Reads a house's log: Home Assistant's history, a table such as ecobee's, or the agent's own."""

import os.path
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import DEFAULT_TIMEZONE, STEP
from heatpilot.trainer.data.logs.agent_log import read_agent_log
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.data.logs.layouts import read_channels
from heatpilot.trainer.data.logs.signals import log_of
from heatpilot.trainer.data.logs.times import known_zone
from heatpilot.trainer.data.series.weather_file import read_weather
from heatpilot.trainer.data.tables.csv_file import SizeLimits, lines_of, read_table
from heatpilot.trainer.data.tables.table import Table, counted

__all__ = ["LogChoices", "read_log"]

LOG_LIMITS = SizeLimits(bytes=400_000_000, cells=30_000_000)
MAX_FILES = 100

_NO_CHOICES = LogChoices()


def read_log(
    log: Path | str | Sequence[Path | str],
    choices: LogChoices = _NO_CHOICES,
    contents: Mapping[Path, bytes] | None = None,
    *,
    needs_heat: bool = True,
) -> HouseLog:
    """A house's history on the quarter-hour grid, from a file, several, or a folder of CSVs.

    `contents` stands in for the log and its weather, where the files are on another machine.
    Unless it `needs_heat`, a room and an outdoor temperature are enough.
    """
    paths = [Path(log)] if isinstance(log, Path | str) else list(map(Path, log))
    path, contents = paths[0], contents or {}
    read = _read_files(_files_in(paths, choices), contents, needs_heat)
    house_log = (
        read
        if isinstance(read, HouseLog)
        else log_of(path, read_channels(read, choices), choices, needs_heat)
    )
    if choices.weather:
        weather = Path(choices.weather)
        house_log = _with_weather(house_log, weather, contents.get(weather), choices.timezone)
    return replace(
        house_log, understood=(*house_log.understood, *_coverage(path, house_log, needs_heat))
    )


def _files_in(paths: list[Path], choices: LogChoices) -> list[Path]:
    files = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (an overlong name raises no error)
            files.append(path)
        elif inside := sorted(path.glob("[!.]*.[cCtT][sS][vV]")):
            weather = Path(choices.weather or "").resolve()
            files += [file for file in inside if file.resolve() != weather] or inside
        else:
            raise UserError(f"{path}: is a folder without CSV files; give the log's file")
    if len(files) > MAX_FILES:
        raise UserError(f"{paths[0]}: more than {MAX_FILES} files; keep the sensors that matter")
    return list(dict.fromkeys(files))


def _read_files(
    files: list[Path], contents: Mapping[Path, bytes], needs_heat: bool
) -> list[Table] | HouseLog:
    """The files' tables, which share the limits, or else the agent's log."""
    tables, left = [], LOG_LIMITS
    for file in files:
        lines = lines_of(file, left, contents.get(file))
        if any(line.lstrip().startswith("{") for line in islice(lines, 3)):
            if len(files) > 1:
                raise UserError(f"{file}: is JSON; give the agent's log alone, joined with cat")
            return read_agent_log(file, lines, needs_heat=needs_heat)
        tables.append(table := read_table(file, lines, left))
        cells = len(table) * len(table.header)
        left = SizeLimits(left.bytes - len(lines.content), left.cells - cells)
    return tables


def _with_weather(
    log: HouseLog, path: Path, content: bytes | None, timezone: str | None
) -> HouseLog:
    """The log with its gaps in outdoor temperature and sun filled from a weather file."""
    weather = read_weather(path, known_zone(timezone) if timezone else DEFAULT_TIMEZONE, content)
    steps = weather.steps.reindex(pd.date_range(log.start, periods=len(log.heat), freq=STEP))
    if weather.is_typical or steps["outdoor_c"].isna().mean() > 0.5:
        first, last = steps.index[0].date(), steps.index[-1].date()
        raise UserError(
            f"{path}: does not hold the measured weather from {first} to {last}; get it with: "
            f"heatpilot data `place=LATITUDE,LONGITUDE` `start={first}` `end={last}`"
        )
    understood = [*log.understood, *weather.understood, *weather.assumptions]

    def filled(own: Floats | None, column: str, role: str) -> Floats:
        given = steps[column].to_numpy()
        own = np.full_like(given, np.nan) if own is None else own
        if count := np.count_nonzero(np.isnan(own) & np.isfinite(given)):
            understood.append(f"{role}: from {path.name}, in {count:,} steps.")
        return np.where(np.isnan(own), given, own)

    outdoor_c = filled(log.outdoor_c, "outdoor_c", "Outdoor")
    has_sun = weather.steps["solar_w_m2"].any()
    solar_w_m2 = filled(log.solar_w_m2, "solar_w_m2", "Sun") if has_sun else log.solar_w_m2
    return replace(log, outdoor_c=outdoor_c, solar_w_m2=solar_w_m2, understood=tuple(understood))


def _coverage(path: Path, log: HouseLog, needs_heat: bool) -> list[str]:
    """Sentences on the log's span and gaps. A log that lacks a whole series is refused."""
    needed = {"indoor temperature": log.indoor_c, "outdoor temperature": log.outdoor_c}
    if needs_heat:
        needed["heat"] = log.heat
    for what, values in needed.items():
        if np.isnan(values).all():
            cure = "give `weather=`" if values is log.outdoor_c else "record it for some weeks"
            raise UserError(f"{path}: no quarter-hour has a known {what}; {cure}")
    is_gap = np.isnan(np.sum(list(needed.values()), axis=0))
    gaps = int(np.count_nonzero(np.diff(is_gap.astype(int), prepend=0) == 1))
    lost = f"{counted(gaps, 'gap')} of {is_gap.sum() * STEP_H:g} h in all"
    days = f"{len(is_gap) / STEPS_PER_DAY:.1f} days from {log.start:%Y-%m-%d %H:%M} UTC"
    no_sun = ["Sun: not in the log; `weather=` can supply it."] if log.solar_w_m2 is None else []
    return [*no_sun, f"{days}, with {lost if gaps else 'no gaps'}."]
