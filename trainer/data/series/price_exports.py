"""What the markets' CSV exports leave unsaid, and which of their bidding zones is meant."""

import re
import shlex
from dataclasses import replace

import numpy as np

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.tables.table import Table, listed, words_of
from heatpilot.trainer.data.tables.timestamps import KnownClock
from heatpilot.trainer.data.tables.units import DateOrder

_SMARD_ZONES = {
    "DE-LU": ("deutschland/luxemburg", "germany/luxembourg"),
    "DE-AT-LU": ("de/at/lu",),
    "AT": ("österreich", "austria"),
    "BE": ("belgien", "belgium"),
    "CH": ("schweiz", "switzerland"),
    "CZ": ("tschechien", "czech republic"),
    "DK1": ("dänemark 1", "denmark 1"),
    "DK2": ("dänemark 2", "denmark 2"),
    "FR": ("frankreich", "france"),
    "HU": ("ungarn", "hungary"),
    "IT-North": ("italien (nord)", "northern italy"),
    "NL": ("niederlande", "netherlands"),
    "NO2": ("norwegen 2", "norway 2"),
    "PL": ("polen", "poland"),
    "SE4": ("schweden 4", "sweden 4"),
    "SI": ("slowenien", "slovenia"),
}
_CODE_OF = {name: code for code, names in _SMARD_ZONES.items() for name in names}
_SMARD_PRICE = re.compile(r"\[€/mwh\] \w* ?(auflösungen|originalauflösungen|resolutions)")
_NORD_POOL_PRICE = re.compile(r"(.+ price \([a-z]{3})\)", re.IGNORECASE)
_UNIT = re.compile(r"\s*(price\s*)?[(\[][^(\[]*[km]wh.*", re.IGNORECASE)
_DAY_FIRST = re.compile(r"[0-9]{2}\.[0-9]{2}\.[0-9]{4}|[0-9]{2}/[0-9]{2}/[0-9]{4} .* [-\u2013] ")
_CENTRAL_EUROPE = "Europe/Berlin"
_ENERGINET = "Energi Data Service"


def recognise(table: Table) -> tuple[Table, KnownClock]:
    """The table with its service's name and its units, and what is known of that one's clock."""
    names = [" ".join(name.lower().split()) for name in table.header]
    is_day_first = any(_DAY_FIRST.match(cell) for cells in table.columns for cell in cells[:1])
    order: DateOrder | None = "dmy" if is_day_first else None
    is_smards = any(_SMARD_PRICE.search(n) or n.startswith(_SMARD_ZONES["DE-LU"]) for n in names)
    if is_smards and {"datum von", "datum", "start date", "date"} & set(names):
        return replace(table, service="SMARD"), KnownClock(_CENTRAL_EUROPE, order)
    if period := next((name for name in names if name.startswith("mtu (")), None):
        zone = _CENTRAL_EUROPE if "cest" in period else None
        return replace(_main_auction(table), service="ENTSO-E"), KnownClock(zone, order)
    if "delivery start (cet)" in names and any(map(_NORD_POOL_PRICE.fullmatch, names)):
        header = [_NORD_POOL_PRICE.sub(r"\1/MWh)", name) for name in table.header]
        named = replace(table, header=header, service="Nord Pool")
        return named, KnownClock(_CENTRAL_EUROPE, order)
    if "pricearea" in names and {"hourutc", "timeutc"} & set(names):
        return _energinet(table, names), KnownClock()
    return table, KnownClock()


def _energinet(table: Table, names: list[str]) -> Table:
    """Denmark's export, under names that say what it leaves unsaid."""
    plain = {"hourutc": "time_utc", "timeutc": "time_utc", "pricearea": "area"}
    for currency in "DKK", "EUR":
        prices = (f"{market}price{currency.lower()}" for market in ("spot", "dayahead"))
        plain |= dict.fromkeys(prices, f"price ({currency}/MWh)")
    kept = [column for column, name in enumerate(names) if name in plain]
    header = [plain[names[column]] for column in kept]
    return replace(table.keep(kept), header=header, service=_ENERGINET)


def _main_auction(table: Table) -> Table:
    """The table without Germany's and Austria's second auction, on which no tariff is based."""
    for column, name in enumerate(table.header):
        if name.lower() == "sequence":
            is_second = np.array([cell.endswith(" 2") for cell in table.columns[column]], bool)
            return table if is_second.all() else table.rows(~is_second)
    return table


def choose_zone(table: Table, priced: list[int], wanted: str | None) -> tuple[Table, int, str]:
    """The rows, the column and the name of the only bidding zone, or of the wanted one."""
    if len(priced) > 1:
        priced = [column for column in priced if not table.is_missing(column).all()] or priced[:1]
    if table.service == _ENERGINET:
        currency = _parts(wanted or "") & {"dkk", "eur"} or {"dkk"}
        priced = [c for c in priced if currency & words_of(table.header[c])][:1] or priced
        wanted = " ".join(sorted(_parts(wanted or "") - currency))
    if not wanted:
        day_ahead = [c for c in priced if {"day", "ahead"} <= words_of(table.header[c])]
        priced = day_ahead if len(day_ahead) == 1 else priced
    names = [name.lower() for name in table.header]
    if table.service in ("ENTSO-E", _ENERGINET) and "area" in names and len(priced) == 1:
        codes, areas = table.distinct(names.index("area"))
        labels = [area.upper().removeprefix("BZN|") for area in areas]
        zones = list(dict.fromkeys(labels))
        zone = zones[_pick(table, zones, zones, wanted)]
        return table.rows((np.array(labels) == zone)[codes]), priced[0], zone
    headings = [table.header[column] for column in priced]
    labels = [_UNIT.sub("", heading) or heading for heading in headings]
    labels = [_CODE_OF.get(label.lower(), label) for label in labels]
    labels = labels if len(set(labels)) == len(labels) else headings
    return table, priced[_pick(table, labels, headings, wanted)], ""


def _pick(table: Table, labels: list[str], headings: list[str], wanted: str | None) -> int:
    fits = list(range(len(labels)))
    if wanted:
        exact = [at for at in fits if _parts(labels[at]) == _parts(wanted)]
        fits = exact or [at for at in fits if _parts(wanted) <= _parts(headings[at])]
    if len(fits) == 1:
        return fits[0]
    if len(labels) == 1:
        raise UserError(f"{table.path}: has only {listed(labels)}, not {wanted!r}; leave that out")
    problem = f"has no single price for {wanted!r}, but" if wanted else "has several prices:"
    raise UserError(
        f"{table.path}: {problem} {listed(labels, most=60)}; put your bidding zone after the "
        f"file's name, like `prices={shlex.quote(f'{table.path}:{labels[0]}')}`"
    )


def _parts(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.lower()))
