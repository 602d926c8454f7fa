"""Reads spot prices from a timestamped CSV."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from heatpilot.trainer.data.grid import Grid
from heatpilot.trainer.data.local_time import NEARBY, wall_clock, winter_offset
from heatpilot.trainer.data.table import SERIES_LIMITS, lines_of, read_table, words_of
from heatpilot.trainer.data.timestamps import read_stamps

_KWH_PER_UNIT = {"kwh": 1, "mwh": 1000}
_HUNDREDTHS = {"ct", "cts", "c", "cent", "cents", "eurocent", "¢", "p", "pence", "rp", "rappen"}
_HUNDREDTHS |= {"ore", "øre", "öre", "oere", "gr", "snt"}
_MARKET_ZONES = {
    **dict.fromkeys(("eur", "euro", "€", "chf", "czk", "dkk", "huf"), "Europe/Berlin"),
    **dict.fromkeys(("nok", "pln", "sek", "øre", "öre"), "Europe/Berlin"),
    **dict.fromkeys(("gbp", "£", "pence"), "Europe/London"),
}
_PRICE_WORDS = {"price", "prices", "preis", "spot", "rate", "tariff", "usd", "$", "aud", "cad"}
_PRICE_WORDS |= {*_HUNDREDTHS, *_MARKET_ZONES}
_PER = re.compile(r"\bp\.\s*(?=[km]wh)", re.IGNORECASE)  # in "EUR p. kWh", p is not pence
_MAX_PER_KWH = 1e6


@dataclass(frozen=True)
class Prices:
    per_kwh: "pd.Series[float]"  # for each step of an unbroken grid in UTC
    market_clock: pd.DatetimeIndex  # the market's local time at each step
    is_european: bool = False
    assumptions: tuple[str, ...] = ()


def read_prices(path: Path, timezone: str) -> Prices:
    """`timezone` is the house's. The market shares it, unless the file shows otherwise."""
    table = read_table(path, lines_of(path, SERIES_LIMITS), SERIES_LIMITS)
    words = [words_of(_PER.sub(" ", name)) for name in table.header]
    priced = [
        column
        for column, named in enumerate(words)
        if named & _PRICE_WORDS and len(named & set(_KWH_PER_UNIT)) == 1
    ]
    column = table.only(priced, "a price with its unit", "price_eur_mwh or price (ct/kWh)")
    (energy,) = words[column] & set(_KWH_PER_UNIT)
    divisor = _KWH_PER_UNIT[energy] * (100 if words[column] & _HUNDREDTHS else 1)
    per_kwh = table.numbers(column) / divisor
    table.refuse(abs(per_kwh) > _MAX_PER_KWH, column, "which is not a price; fill in the value")

    currency_zone = next(
        (zone for sign, zone in _MARKET_ZONES.items() if sign in words[column]), ""
    )
    market_zone = _market_zone(currency_zone, timezone)
    stamps = read_stamps(table, market_zone)
    grid = Grid(table, stamps.utc)
    assumptions = stamps.assumptions
    if stamps.local_offset is None:
        market_clock = wall_clock(grid.index, market_zone)
        reason = "like the house" if market_zone == timezone else "going by its currency"
        assumptions += (f"{path.name} is in UTC; its market is taken as {market_zone}, {reason}.",)
    else:
        offsets = pd.Series(stamps.local_offset, stamps.utc).sort_index()
        step_offsets = pd.TimedeltaIndex(offsets.reindex(grid.index, method="ffill"))
        market_clock = grid.index.tz_localize(None) + step_offsets
    series = pd.Series(grid.mean(per_kwh), grid.index)
    return Prices(series, market_clock, bool(currency_zone), assumptions)


def _market_zone(currency_zone: str, house_zone: str) -> str:
    if not currency_zone:
        return house_zone
    is_nearby = abs(winter_offset(currency_zone) - winter_offset(house_zone)) <= NEARBY
    # A bare offset from a weather file knows nothing of the market's summer time.
    return house_zone if is_nearby and not house_zone.startswith("Etc/") else currency_zone
