"""Reads weather from an EPW file, an export of Open-Meteo or PVGIS, or a plain CSV."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.units import celsius
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import HOUR, zone_at
from heatpilot.trainer.data.series.grid import StepGrid
from heatpilot.trainer.data.series.replies import read_series_table
from heatpilot.trainer.data.series.weather_exports import recognise
from heatpilot.trainer.data.tables.csv_file import (
    SERIES_LIMITS,
    Header,
    lines_of,
    table_under,
    top_rows,
)
from heatpilot.trainer.data.tables.table import Table, words_of
from heatpilot.trainer.data.tables.timestamps import KnownClock, read_stamps, read_wall_times
from heatpilot.trainer.data.tables.units import (
    MOST_SOLAR_W_M2,
    OUTDOOR_RANGE_C,
    OUTDOOR_SYMBOLS,
    TEMPERATURE_SIGNS,
    symbol_of,
    temperature_unit_in,
)

# A typical year is laid on this one. Neither it nor the next has a leap day.
TYPICAL_YEAR = 2025

_EPW_COLUMNS = ["year", "month", "day", "hour", *[""] * 2, "temperature", *[""] * 6, "irradiance"]
_TEMPERATURE_WORDS = {"outdoor", "outside", "temperature", "temp", "temperatur"}
_RARER_TEMPERATURE_WORDS = {"ambient", "außentemperatur", "aussentemperatur", "lufttemperatur"}
_OTHER_TEMPERATURES = {"indoor", "inside", "room", "dew", "apparent", "soil", "humidity"}
_SOLAR_WORDS = {"solar", "irradiance", "ghi", "radiation", "globalstrahlung"}
_OTHER_SOLAR = {"direct", "diffuse", "dni", "dhi", "longwave"}
_OTHER_SOLAR_UNITS = {"kw", "kwh", "j", "kj", "mj", "btu", "lux"}
# Hotter than this, a column that names no unit is likelier to be in Fahrenheit.
_HOTTEST_UNNAMED_C = 42
_WARMEST_YEAR_C = 30
_STRAY_K = 8
_LONGEST_BRIDGED_GAP_S = 3 * 3600


@dataclass(frozen=True)
class WeatherSeries:
    steps: pd.DataFrame  # outdoor_c and solar_w_m2, on an unbroken grid in UTC; NaN in a gap
    timezone: str | None = None  # where the file states one
    is_typical: bool = False  # its months come from different years
    assumptions: tuple[str, ...] = ()
    understood: tuple[str, ...] = ()  # how the file was read, in sentences for the user


def read_weather(path: Path, timezone: str, content: bytes | None = None) -> WeatherSeries:
    """Weather on the quarter-hour grid. With `content`, `path` only names the file.

    `timezone` is the house's, and the clock of a CSV in local time.
    """
    if path.suffix.lower() == ".epw":
        return _read_epw(path, content)
    return _read_table(path, content, timezone)


def _read_table(path: Path, content: bytes | None, timezone: str) -> WeatherSeries:
    table, sun_at_share_of_row = recognise(read_series_table(path, content))
    outdoor_c, used, assumptions = _read_outdoor_c(table)
    columns = _columns_naming(table, _SOLAR_WORDS, _OTHER_SOLAR)
    if columns := [column for column in columns if not table.is_missing(column).all()]:
        column = table.only(columns, "the irradiance", "solar_w_m2")
        if words_of(table.header[column]) & _OTHER_SOLAR_UNITS:
            raise UserError(f"{path}: give {table.header[column]!r} in W/m2, as solar_w_m2")
        solar_w_m2 = _checked_solar_w_m2(table, column, table.measures(column)[0])
        used += f" and {table.header[column][:80]!r}"
    else:
        solar_w_m2 = np.zeros_like(outdoor_c)
        assumptions += (f"{path.name} has no column like solar_w_m2, so the house gets no sun.",)

    has_values = np.isfinite(outdoor_c + solar_w_m2)
    stamps = read_stamps(table, timezone, has_values, KnownClock())
    rows, starts = np.flatnonzero(has_values), stamps.utc
    is_typical = table.service == "PVGIS"
    if is_typical:
        kept = np.argsort(starts.month, kind="stable")
        kept = kept[~_is_leap_day(starts)[kept]]
        rows, starts = rows[kept], _in_typical_year(starts[kept]).tz_localize("UTC")
    grid = StepGrid(table.rows(rows), starts, _LONGEST_BRIDGED_GAP_S)
    steps = {
        "outdoor_c": grid.interpolate(outdoor_c[rows]),
        "solar_w_m2": grid.interpolate(solar_w_m2[rows], sun_at_share_of_row),
    }
    frame = pd.DataFrame(steps, grid.index)
    understood = _understood(f"{used} in {table.origin}", grid, frame, is_typical)
    return WeatherSeries(frame, None, is_typical, (*stamps.assumptions, *assumptions), understood)


def _understood(
    source: str, grid: StepGrid, steps: pd.DataFrame, is_typical: bool
) -> tuple[str, ...]:
    start = "of a typical year" if is_typical else f"from {grid.index[0]:%Y-%m-%d %H:%M} UTC"
    extremes = f"between {steps['outdoor_c'].min():.1f} and {steps['outdoor_c'].max():.1f} °C"
    return (f"Weather: {source}, {grid.extent()} {start}, {extremes}.", *grid.flaws())


def _columns_naming(table: Table, wanted: set[str], unwanted: set[str]) -> list[int]:
    words = map(words_of, table.header)
    return [at for at, named in enumerate(words) if named & wanted and not named & unwanted]


def _read_outdoor_c(table: Table) -> tuple[Floats, str, tuple[str, ...]]:
    """The temperatures, how they were read, and what was assumed."""
    columns = _columns_naming(table, _TEMPERATURE_WORDS, _OTHER_TEMPERATURES)
    columns = columns or _columns_naming(table, _RARER_TEMPERATURE_WORDS, _OTHER_TEMPERATURES)
    columns = columns or [c for c, n in enumerate(table.header) if symbol_of(n) in OUTDOOR_SYMBOLS]
    column = table.only(columns, "the outdoor temperature", "outdoor_c or outdoor_f")
    numbers, in_cells = table.measures(column)
    if np.isnan(numbers).all():
        table.refuse(np.isnan(numbers), column, "which is not a number; fill in the value")
    unit = temperature_unit_in({in_cells} if in_cells else words_of(table.header[column]))
    outdoor_c = celsius(numbers, unit or "c")
    if not unit and _may_be_fahrenheit(table, outdoor_c):
        problem = "so its unit is in doubt; name the column outdoor_c, outdoor_f or outdoor_k"
        table.refuse(outdoor_c > _HOTTEST_UNNAMED_C, column, problem)
    _require_outdoor_c(table, column, outdoor_c)
    unnamed = f"The temperatures in {table.path.name} name no unit and were read as °C."
    used = f"{table.header[column][:80]!r} as {TEMPERATURE_SIGNS[unit or 'c']}"
    return outdoor_c, used, () if unit else (unnamed,)


def _may_be_fahrenheit(table: Table, readings: Floats) -> bool:
    """Whether they are too hot for °C. A stray one is not, nor the hot days of a whole year."""
    readings = readings[np.isfinite(readings)]
    is_hot = readings > _HOTTEST_UNNAMED_C
    # A stray reading stands far above both of its neighbours.
    around = np.pad(readings, 1, mode="reflect")
    if not (is_hot & (readings - np.maximum(around[:-2], around[2:]) < _STRAY_K)).any():
        return False
    if np.median(readings) > _WARMEST_YEAR_C:
        return True
    times = read_wall_times(table).wall
    return times.max() - times.min() < timedelta(days=360)


def _read_epw(path: Path, content: bytes | None) -> WeatherSeries:
    # Only numbers are read, so the encoding of the station's name does not matter.
    lines = lines_of(path, SERIES_LIMITS, content, errors="replace")
    headers, last_line = {}, 0
    for line, row in top_rows(lines, ",").items():
        headers[row[0].upper()], last_line = row, line
        if "DATA PERIODS" in headers:
            break
    try:
        offset = timedelta(hours=float(headers["LOCATION"][8]))
        rows_per_hour = int(headers["DATA PERIODS"][2])
        if not (timedelta(hours=-12) <= offset <= timedelta(hours=14) and 0 < rows_per_hour <= 60):
            raise ValueError
    except (KeyError, IndexError, ValueError, OverflowError):
        raise UserError(
            f"{path}: not an EPW file: it needs commas between its fields, a LOCATION line with a "
            "time zone, and a DATA PERIODS line with the rows an hour"
        ) from None
    table, _ = table_under(Header(_EPW_COLUMNS, ",", last_line), lines, SERIES_LIMITS)
    starts = _epw_starts(table, rows_per_hour)
    is_typical = starts.diff().dropna().nunique() > 1
    if is_typical:
        is_leap_day = _is_leap_day(starts)
        table = table.rows(~is_leap_day)
        starts = _in_typical_year(starts[~is_leap_day])

    temperature, irradiance = _EPW_COLUMNS.index("temperature"), _EPW_COLUMNS.index("irradiance")
    outdoor_c = table.numbers(temperature)
    _require_outdoor_c(table, temperature, outdoor_c)
    solar_w_m2 = _checked_solar_w_m2(table, irradiance, table.numbers(irradiance))
    # PVGIS, known by this comment, names the place's time zone but keeps UTC.
    is_pvgis = "irradiance time offset" in "".join(headers.get("COMMENTS 2", [])).lower()
    kept = timedelta() if is_pvgis else offset
    grid = StepGrid(table, (starts - kept).tz_localize("UTC"))
    grid.require_no_gaps()
    # A row's temperature is read as it ends, and its irradiance is the mean over it.
    steps = {
        "outdoor_c": grid.interpolate(outdoor_c, at_share_of_row=1),
        "solar_w_m2": grid.interpolate(solar_w_m2, at_share_of_row=0.5),
    }
    frame = pd.DataFrame(steps, grid.index)
    understood = _understood(f"{path.name} (EPW at UTC{kept / HOUR:+g})", grid, frame, is_typical)
    return WeatherSeries(frame, zone_at(offset), is_typical, (), understood)


def _epw_starts(table: Table, rows_per_hour: int) -> pd.DatetimeIndex:
    """Each row's start in local standard time. Hour 1 is the one that starts at midnight."""
    year, month, day, hour = (table.numbers(column) for column in range(4))
    table.refuse((hour < 1) | (hour > 24), 3, "but EPW counts hours from 1 to 24; correct it")
    # Some tools write a placeholder for the year. Any leap year has room for all dates.
    year = np.where((year >= 1900) & (year <= 2100), year, 2000)
    fields = {"year": year, "month": month.clip(0, 13), "day": day.clip(0, 32)}
    dates = pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(fields), errors="coerce"))
    table.refuse(dates.isna(), 2, "which makes no date with its month; correct it")
    within_hour = np.arange(len(hour)) % rows_per_hour / rows_per_hour
    return dates + pd.to_timedelta(np.round(3600 * (hour - 1 + within_hour)), unit="s")


def _is_leap_day(starts: pd.DatetimeIndex) -> Bools:
    return np.asarray((starts.month == 2) & (starts.day == 29))


def _in_typical_year(starts: pd.DatetimeIndex) -> pd.DatetimeIndex:
    new_years = np.cumsum(np.diff(starts.month, prepend=starts.month[:1]) == -11)
    fields = {"year": TYPICAL_YEAR + new_years, "month": starts.month, "day": starts.day}
    return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(fields))) + (starts - starts.normalize())


def _require_outdoor_c(table: Table, column: int, outdoor_c: Floats) -> None:
    problem = "which marks a missing value or is in another unit; fill in the temperature"
    lowest_c, highest_c = OUTDOOR_RANGE_C
    table.refuse((outdoor_c < lowest_c) | (outdoor_c > highest_c), column, problem)


def _checked_solar_w_m2(table: Table, column: int, solar_w_m2: Floats) -> Floats:
    problem = "which marks a missing value or is not in W/m2; fill in the irradiance"
    table.refuse((solar_w_m2 < -50) | (solar_w_m2 > MOST_SOLAR_W_M2), column, problem)
    # Pyranometers read a little below zero at night.
    return np.maximum(solar_w_m2, 0)
