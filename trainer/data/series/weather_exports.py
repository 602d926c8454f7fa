"""What Open-Meteo's and PVGIS's tables mean by their times and their irradiance."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from heatpilot.shared.steps import STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.tables.table import Table

_PVGIS_STAMP = re.compile(r"^([0-9]{8}):([0-9]{2})([0-9]{2})$")
_PVGIS_OFFSET = re.compile(r"irradiance time offset \(h\):\s*(0[.,][0-9]+)", re.IGNORECASE)
_MOST_OFFSET_S = 14 * 3600


class WeatherTable(NamedTuple):
    table: Table  # only the columns that are used, named as in a plain CSV
    sun_at_share_of_row: float = 0.0


def recognise(table: Table) -> WeatherTable:
    titles = [[cell.lower() for cell in row] for row in table.titles]
    for names, values in pairwise(titles):
        if "utc_offset_seconds" in names:
            return _open_meteo(table, dict(zip(names, values, strict=False)))
    names = ["".join(name.lower().split()) for name in table.header]
    if {"t2m", "time(utc)", "g(h)"} <= set(names):
        return _pvgis(table.keep([names.index(name) for name in ("time(utc)", "t2m", "g(h)")]))
    if "t2m" in names and {"g(i)", "gb(i)"} & set(names):
        raise UserError(
            f"{table.path}: has the sun on a panel, not on the ground; "
            "download PVGIS's typical year (TMY), or use: heatpilot data `place=LAT,LON` `typical=`"
        )
    return WeatherTable(table)


def _open_meteo(table: Table, about: dict[str, str]) -> WeatherTable:
    """Open-Meteo's table. All its times are at one offset, whatever zone it names."""
    stated = re.fullmatch(r"(-?[0-9]{1,5})([.,]0*)?", about.get("utc_offset_seconds", ""))
    if not stated or abs(offset_s := int(stated[1])) > _MOST_OFFSET_S or offset_s % STEP_S:
        raise UserError(f"{table.path}: utc_offset_seconds is no offset; download the file again")
    hours, minutes = divmod(abs(offset_s) // 60, 60)
    at = {re.split(r"[\s(]", name.lower())[0]: column for column, name in enumerate(table.header)}
    if "time" not in at or "temperature_2m" not in at:
        raise UserError(f"{table.path}: has no temperature_2m by time; download it with that")
    sun = [name for name in ("shortwave_radiation", "shortwave_radiation_instant") if name in at]
    table = table.keep([at[name] for name in ("time", "temperature_2m", *sun[:1])])
    header = [f"time (UTC{'-' if offset_s < 0 else '+'}{hours}:{minutes:02})", *table.header[1:]]
    # Its radiation is the mean over the time before each row.
    share = -0.5 if "shortwave_radiation" in sun else 0.0
    return WeatherTable(replace(table, header=header, service="Open-Meteo"), share)


def _pvgis(table: Table) -> WeatherTable:
    stamps = [_PVGIS_STAMP.sub(r"\1 \2:\3", stamp) for stamp in table.texts(0)]
    table = replace(
        table,
        header=[table.header[0], "T2m (outdoor, °C)", "G(h) (solar, W/m2)"],
        columns=[np.array(stamps, dtype=table.columns[0].dtype), *table.columns[1:]],
        service="PVGIS",
    )
    # The satellite passes this long after each full hour.
    offset_h = _PVGIS_OFFSET.search("\n".join(map(",".join, table.titles)))
    return WeatherTable(table, float(offset_h[1].replace(",", ".")) if offset_h else 0.0)
