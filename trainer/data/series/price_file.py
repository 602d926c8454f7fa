"""Reads spot prices from a market's export, a service's reply or a plain CSV."""

import os.path
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from heatpilot.trainer.data.local_time import NEARBY, wall_clock, winter_offset
from heatpilot.trainer.data.series.grid import StepGrid
from heatpilot.trainer.data.series.price_exports import choose_zone, recognise
from heatpilot.trainer.data.series.replies import read_series_table
from heatpilot.trainer.data.tables.table import words_of
from heatpilot.trainer.data.tables.timestamps import read_stamps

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
class PriceSeries:
    per_kwh: "pd.Series[float]"  # for each step of an unbroken grid in UTC, and NaN in a gap
    market_clock: pd.DatetimeIndex  # the market's local time at each step
    is_european: bool = False
    assumptions: tuple[str, ...] = ()
    understood: tuple[str, ...] = ()  # how the file was read, in sentences for the user


def file_and_zone(given: Path) -> tuple[Path, str | None]:
    """prices.csv:AT is one bidding zone of prices.csv, unless a file has that very name."""
    file, _, zone = str(given).rpartition(":")
    is_choice = not os.path.exists(given) and os.path.isfile(file)  # noqa: PTH110, PTH113
    return (Path(file), zone) if is_choice else (given, None)


def read_prices(path: Path, timezone: str, content: bytes | None = None) -> PriceSeries:
    """Spot prices on the quarter-hour grid. With `content`, `path` only names the file.

    `timezone` is the house's. The market shares it, unless the file shows otherwise.
    """
    path, wanted_zone = file_and_zone(path)
    table, known_clock = recognise(read_series_table(path, content))
    words = [words_of(_PER.sub(" ", name)) for name in table.header]
    priced = [
        column
        for column, named in enumerate(words)
        if named & _PRICE_WORDS and len(named & set(_KWH_PER_UNIT)) == 1
    ]
    table.only(priced[:1], "a price with its unit", "price_eur_mwh or price (ct/kWh)")
    table, column, area = choose_zone(table, priced, wanted_zone)
    (energy,) = words[column] & set(_KWH_PER_UNIT)
    divisor = _KWH_PER_UNIT[energy] * (100 if words[column] & _HUNDREDTHS else 1)
    per_kwh = table.known_numbers(column) / divisor
    has_value = np.isfinite(per_kwh)
    table.refuse(abs(per_kwh) > _MAX_PER_KWH, column, "which is not a price; fill in the value")

    currency_zone = next(
        (zone for sign, zone in _MARKET_ZONES.items() if sign in words[column]), ""
    )
    market_zone = _market_zone(currency_zone, timezone)
    stamps = read_stamps(table, market_zone, has_value, known_clock)
    grid = StepGrid(table.rows(has_value), stamps.utc)
    assumptions = stamps.assumptions
    if stamps.local_offset is None:
        market_clock = wall_clock(grid.index, market_zone)
        reason = "like the house" if market_zone == timezone else "going by its currency"
        assumptions += (f"{path.name} is in UTC; its market is taken as {market_zone}, {reason}.",)
    else:
        offsets = pd.Series(stamps.local_offset, stamps.utc).sort_index()
        offsets = offsets[~offsets.index.duplicated()]
        step_offsets = pd.TimedeltaIndex(offsets.reindex(grid.index, method="ffill"))
        market_clock = grid.index.tz_localize(None) + step_offsets
    series = pd.Series(grid.mean(per_kwh[has_value]), grid.index)
    understood = (
        f"Prices: {table.header[column][:80]!r}{f' of {area}' if area else ''} in {table.origin}, "
        f"{grid.extent()} from {market_clock[0]:%Y-%m-%d %H:%M}, "
        f"{series.mean():.4g} a kWh on average."
    )
    return PriceSeries(
        series, market_clock, bool(currency_zone), assumptions, (understood, *grid.flaws())
    )


def _market_zone(currency_zone: str, house_zone: str) -> str:
    if not currency_zone:
        return house_zone
    is_nearby = abs(winter_offset(currency_zone) - winter_offset(house_zone)) <= NEARBY
    # A bare offset from a weather file knows nothing of the market's summer time.
    return house_zone if is_nearby and not house_zone.startswith("Etc/") else currency_zone
