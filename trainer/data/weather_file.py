"""Reads weather from an EPW file or a timestamped CSV."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Floats
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.grid import Grid
from heatpilot.trainer.data.local_time import zone_at
from heatpilot.trainer.data.table import (
    SERIES_LIMITS,
    Table,
    lines_of,
    read_table,
    rows_of,
    table_of,
    words_of,
)
from heatpilot.trainer.data.timestamps import read_stamps

# A typical year is laid on this one. Neither it nor the next has a leap day.
TYPICAL_YEAR = 2025

_EPW_COLUMNS = ["year", "month", "day", "hour", *[""] * 2, "temperature", *[""] * 6, "irradiance"]
_MAX_EPW_HEADER_ROWS = 30
_TEMPERATURE_WORDS = {"outdoor", "outside", "temperature", "temp", "temperatur"}
_OTHER_TEMPERATURES = {"indoor", "inside", "room", "dew", "apparent", "soil", "humidity"}
_SOLAR_WORDS = {"solar", "irradiance", "ghi", "radiation", "globalstrahlung"}
_OTHER_SOLAR = {"direct", "diffuse", "dni", "dhi", "longwave"}
_OTHER_SOLAR_UNITS = {"kw", "kwh", "j", "kj", "mj", "btu", "lux"}
# Hotter than this, a column that names no unit is likelier to be in Fahrenheit.
_HOTTEST_UNNAMED_C = 42


@dataclass(frozen=True)
class Weather:
    steps: pd.DataFrame  # outdoor_c and solar_w_m2, on an unbroken grid in UTC
    timezone: str | None = None  # where the file states one
    is_typical: bool = False  # its months come from different years
    assumptions: tuple[str, ...] = ()


def read_weather(path: Path, timezone: str) -> Weather:
    """`timezone` is the house's, and the clock of a CSV in local time."""
    return _read_epw(path) if path.suffix.lower() == ".epw" else _read_csv(path, timezone)


def _read_csv(path: Path, timezone: str) -> Weather:
    table = read_table(path, lines_of(path, SERIES_LIMITS), SERIES_LIMITS)
    stamps = read_stamps(table, timezone)
    assumptions = stamps.assumptions
    words = [words_of(name) for name in table.header]

    def columns_naming(wanted: set[str], unwanted: set[str]) -> list[int]:
        return [c for c, named in enumerate(words) if named & wanted and not named & unwanted]

    temperatures = columns_naming(_TEMPERATURE_WORDS, _OTHER_TEMPERATURES)
    column = table.only(temperatures, "the outdoor temperature", "outdoor_c or outdoor_f")
    outdoor_c = table.numbers(column)
    if words[column] & {"f", "degf", "fahrenheit"}:
        outdoor_c = (outdoor_c - 32) / 1.8
    elif words[column] & {"k", "kelvin"}:
        outdoor_c = outdoor_c - 273.15
    elif not words[column] & {"c", "degc", "celsius"}:
        problem = "so its unit is in doubt; name the column outdoor_c, outdoor_f or outdoor_k"
        table.refuse(outdoor_c > _HOTTEST_UNNAMED_C, column, problem)
        assumptions += (f"The temperatures in {path.name} name no unit and were read as °C.",)
    _require_outdoor_c(table, column, outdoor_c)

    if solar_columns := columns_naming(_SOLAR_WORDS, _OTHER_SOLAR):
        column = table.only(solar_columns, "the irradiance", "solar_w_m2")
        if words[column] & _OTHER_SOLAR_UNITS:
            raise UserError(f"{path}: give {table.header[column]!r} in W/m2, as solar_w_m2")
        solar_w_m2 = _read_solar_w_m2(table, column)
    else:
        solar_w_m2 = np.zeros_like(outdoor_c)
        assumptions += (f"{path.name} has no column like solar_w_m2, so the house gets no sun.",)

    grid = Grid(table, stamps.utc)
    steps = {"outdoor_c": grid.interpolate(outdoor_c), "solar_w_m2": grid.interpolate(solar_w_m2)}
    return Weather(pd.DataFrame(steps, grid.index), assumptions=assumptions)


def _read_epw(path: Path) -> Weather:
    # Only numbers are read, so the encoding of the station's name does not matter.
    rows = rows_of(path, lines_of(path, SERIES_LIMITS, errors="replace"), ",")
    headers = {}
    for _, row in islice(rows, _MAX_EPW_HEADER_ROWS):
        headers[row[0].upper()] = row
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
    table = table_of(path, _EPW_COLUMNS, rows, SERIES_LIMITS)
    starts = _epw_starts(table, rows_per_hour)
    is_typical = starts.diff().dropna().nunique() > 1
    if is_typical:
        is_leap_day = (starts.month == 2) & (starts.day == 29)
        table = table.rows(~is_leap_day)
        starts = _in_typical_year(starts[~is_leap_day])

    temperature, irradiance = _EPW_COLUMNS.index("temperature"), _EPW_COLUMNS.index("irradiance")
    outdoor_c = table.numbers(temperature)
    _require_outdoor_c(table, temperature, outdoor_c)
    solar_w_m2 = _read_solar_w_m2(table, irradiance)
    grid = Grid(table, (starts - offset).tz_localize("UTC"))
    # A row's temperature is read as it ends, and its irradiance is the mean over it.
    steps = {
        "outdoor_c": grid.interpolate(outdoor_c, at_share_of_row=1),
        "solar_w_m2": grid.interpolate(solar_w_m2, at_share_of_row=0.5),
    }
    return Weather(pd.DataFrame(steps, grid.index), zone_at(offset), is_typical)


def _epw_starts(table: Table, rows_per_hour: int) -> pd.DatetimeIndex:
    """In local standard time. Hour 1 is the one that starts at midnight."""
    year, month, day, hour = (table.numbers(column) for column in range(4))
    table.refuse((hour < 1) | (hour > 24), 3, "but EPW counts hours from 1 to 24; correct it")
    # Some tools write a placeholder for the year. Any leap year has room for all dates.
    year = np.where((year >= 1900) & (year <= 2100), year, 2000)
    fields = {"year": year, "month": month.clip(0, 13), "day": day.clip(0, 32)}
    dates = pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(fields), errors="coerce"))
    table.refuse(dates.isna(), 2, "which makes no date with its month; correct it")
    within_hour = np.arange(len(hour)) % rows_per_hour / rows_per_hour
    return dates + pd.to_timedelta(np.round(3600 * (hour - 1 + within_hour)), unit="s")


def _in_typical_year(starts: pd.DatetimeIndex) -> pd.DatetimeIndex:
    new_years = np.cumsum(np.diff(starts.month, prepend=starts.month[:1]) == -11)
    fields = {"year": TYPICAL_YEAR + new_years, "month": starts.month, "day": starts.day}
    return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(fields))) + (starts - starts.normalize())


def _require_outdoor_c(table: Table, column: int, outdoor_c: Floats) -> None:
    problem = "which marks a missing value or is in another unit; fill in the temperature"
    table.refuse((outdoor_c < -70) | (outdoor_c > 60), column, problem)


def _read_solar_w_m2(table: Table, column: int) -> Floats:
    solar_w_m2 = table.numbers(column)
    problem = "which marks a missing value or is not in W/m2; fill in the irradiance"
    table.refuse((solar_w_m2 < -50) | (solar_w_m2 > 1600), column, problem)
    # Pyranometers read a little below zero at night.
    return np.maximum(solar_w_m2, 0)
