"""A weather or price file as a table, be it a CSV or a service's saved JSON replies."""

import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from heatpilot.shared.feeds import BadPayload, records_in
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.tables.csv_file import (
    MAX_COLUMNS,
    SERIES_LIMITS,
    lines_of,
    read_table,
    require_cells,
)
from heatpilot.trainer.data.tables.table import Table

MAX_JSON_BYTES = 20_000_000

_MAX_ROWS = 500_000
_JSON_OPENING = re.compile(r'\s*(\[\s*)?\{\s*("|\}|$)')
_BETWEEN_REPLIES = re.compile(r"[\s\ufeff]*")
_OPEN_METEO_NAMES = ("temperature_2m", "shortwave_radiation", "shortwave_radiation_instant")

Fields = dict[str, Any]
# A reply's rows, under the names that a CSV would have, and the title rows above them.
Reading = tuple[list[Fields], list[list[str]]]


def read_series_table(path: Path, content: bytes | None = None) -> Table:
    lines = lines_of(path, SERIES_LIMITS, content)
    if not _JSON_OPENING.match("".join(islice(lines, 10))):
        return read_table(path, lines, SERIES_LIMITS)
    if len(text := "".join(lines)) > MAX_JSON_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_JSON_BYTES:,} bytes of JSON")
    try:
        return _table_of_replies(path, _replies(text))
    except BadPayload as error:
        raise UserError(f"{path}: {error}") from None


def _replies(text: str) -> Iterator[Any]:
    """One reply, a list of them, or several files joined. Numbers stay text, as in a CSV."""
    decoder, end = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str), 0
    while (gap := _BETWEEN_REPLIES.match(text, end)) and gap.end() < len(text):
        try:
            document, end = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            raise BadPayload(f"not valid JSON: {error}; download it again") from None
        yield from document if isinstance(document, list) else [document]


def _table_of_replies(path: Path, replies: Iterator[Any]) -> Table:
    rows: list[Fields] = []
    kinds: list[tuple[str, list[list[str]]]] = []
    for reply in replies:
        keys = reply.keys() if isinstance(reply, dict) else set()
        if not (known := keys & _SERVICES.keys()):
            names = ", ".join(dict.fromkeys(name for name, _ in _SERVICES.values()))
            raise BadPayload(f"this JSON is no reply of {names} with hourly rows; give a CSV")
        service, read = _SERVICES[min(known)]
        more, titles = read(reply)
        rows += more
        kinds = kinds or [(service, titles)]
        if (service, titles) != kinds[0]:
            raise BadPayload("its replies differ in their service or their clock; keep one kind")
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    if not 1 < len(header) <= MAX_COLUMNS:
        raise BadPayload(f"has no rows of values, or more than {MAX_COLUMNS} kinds of them")
    require_cells(path, len(rows) * len(header), SERIES_LIMITS)
    columns = [np.array([_cell(row.get(name)).strip() for row in rows], object) for name in header]
    numbers, (service, titles) = np.arange(1, len(rows) + 1), kinds[0]
    header = list(map(_cell, header))
    return Table(path, header, columns, numbers, titles=titles, place="row", service=service)


def _cell(value: object) -> str:
    """A JSON value as a cell's text, without the half characters that JSON may escape."""
    if isinstance(value, dict | list):
        return f"a {type(value).__name__}"
    return "" if value is None else str(value).encode(errors="replace").decode()


def _records(node: Any, start: str, value: str, *others: str) -> list[Fields]:
    if (records := records_in(node, start, value, others, _MAX_ROWS)) is None:
        raise BadPayload(f"has no rows with {start!r} and {value!r}; download it with both")
    return records


def _fields(node: Any, *keys: str) -> Fields:
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def _energy_charts(reply: Fields) -> Reading:
    name = f"price ({_cell(reply.get('unit'))})"
    records = _records(reply, "unix_seconds", "price")
    return [{"time": row["unix_seconds"], name: row["price"]} for row in records], []


def _awattar(reply: Fields) -> Reading:
    return [
        {
            "time": row["start_timestamp"],
            f"price ({_cell(row.get('unit'))})": row.get("marketprice"),
        }
        for row in _records(reply["data"], "start_timestamp", "marketprice")
    ], []


def _nord_pool(reply: Fields) -> Reading:
    unit = f"{_cell(reply.get('currency'))}/MWh"
    return [
        {"time": row["deliveryStart"]}
        | {f"{area} price ({unit})": price for area, price in _fields(row, "entryPerArea").items()}
        for row in _records(reply["multiAreaEntries"], "deliveryStart", "entryPerArea")
    ], []


def _octopus(reply: Fields) -> Reading:
    """A row for each half-hour, as a tariff's periods may last much longer."""
    rows: list[Fields] = []
    for period in _records(reply["results"], "valid_from", "value_inc_vat"):
        try:
            start_s = int(datetime.fromisoformat(period["valid_from"]).timestamp())
            end = period.get("valid_to")
            end_s = int(datetime.fromisoformat(end).timestamp()) if end else start_s + 1
        except (ValueError, TypeError, OverflowError):
            raise BadPayload(
                f"row {_cell(period['valid_from'])!r:.40} has no valid times"
            ) from None
        starts_s = range(start_s, end_s, 1800)
        if len(rows) + len(starts_s) > _MAX_ROWS:
            raise BadPayload(f"more than the limit of {_MAX_ROWS:,} rows")
        price = {"price with VAT (pence/kWh)": period.get("value_inc_vat")}
        rows += [{"time": start_s} | price for start_s in starts_s]
    return rows, []


def _open_meteo(reply: Fields) -> Reading:
    section = "hourly" if "hourly" in reply else "minutely_15"
    units = _fields(reply, f"{section}_units")
    names = {key: f"{key} ({_cell(units.get(key))})" for key in _OPEN_METEO_NAMES}
    records = _records(reply[section], "time", *_OPEN_METEO_NAMES)
    rows = [{names.get(key, key): value for key, value in row.items()} for row in records]
    return rows, [["utc_offset_seconds"], [_cell(reply.get("utc_offset_seconds"))]]


def _pvgis(reply: Fields) -> Reading:
    if "tmy_hourly" not in (outputs := _fields(reply, "outputs")):
        raise BadPayload("this is not PVGIS's typical year; download that (TMY)")
    offset_h = _fields(reply, "inputs", "location").get("irradiance_time_offset")
    records = _records(outputs["tmy_hourly"], "time(UTC)", "T2m", "G(h)")
    return records, [[f"Irradiance Time Offset (h): {_cell(offset_h)}"]]


# By a key that only its replies have.
_SERVICES: dict[str, tuple[str, Callable[[Fields], Reading]]] = {
    "unix_seconds": ("Energy-Charts", _energy_charts),
    "data": ("aWATTar", _awattar),
    "multiAreaEntries": ("Nord Pool", _nord_pool),
    "results": ("Octopus", _octopus),
    "hourly": ("Open-Meteo", _open_meteo),
    "minutely_15": ("Open-Meteo", _open_meteo),
    "outputs": ("PVGIS", _pvgis),
}
