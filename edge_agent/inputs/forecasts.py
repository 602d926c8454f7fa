"""Prices and weather, in any feed's shape, onto the quarter-hour grid."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta, timezone, tzinfo
from itertools import chain, takewhile
from statistics import median
from typing import Any, NamedTuple

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs import payloads
from heatpilot.edge_agent.inputs.payloads import BadPayload, Message
from heatpilot.edge_agent.inputs.sensors import OUTSIDE
from heatpilot.edge_agent.settings import Feed, PriceFeed, PvFeed, WeatherFeed
from heatpilot.shared.feeds import records_in
from heatpilot.shared.steps import HORIZON_SLOTS, HOUR_S, STEP_S, STEPS_PER_DAY
from heatpilot.shared.units import celsius

MAX_SLOTS = 20_000
_LONG_ROW_SLOTS = 30 * STEPS_PER_DAY
_MAX_SOLAR_W_M2, _MAX_PV_W = 1500, 1e6
_KWH_PRICE_OF = {"per_kWh": 1.0, "cent_per_kWh": 0.01, "per_MWh": 0.001, "per_Wh": 1000.0}
# Well above the day-ahead market's ceiling. Without a currency, almost any price may be right.
_MAX_PER_KWH = dict.fromkeys(("EUR", "GBP", "CHF", "USD"), 10.0)
_MAX_PER_KWH |= dict.fromkeys(("SEK", "NOK", "DKK", "PLN"), 100.0)
_USUAL_SHARE_OF_CEILING, _LONG_ENOUGH_SLOTS = 0.15, STEPS_PER_DAY // 2


class Forecast:
    """Values by slot, which counts steps since 1970. Each message adds to what is known."""

    def __init__(self) -> None:
        self.by_slot: dict[int, float] = {}

    def update(self, values: dict[int, float], now: Now) -> None:
        """The latest message is kept whole whatever its dates, because the clock may be wrong."""
        if values:
            near = range(now.slot - 2 * STEPS_PER_DAY, now.slot + MAX_SLOTS)
            self.by_slot = {slot: v for slot, v in self.by_slot.items() if slot in near} | values

    def ahead(self, slot: int) -> list[float]:
        """The unbroken run of known values from `slot`, up to the horizon."""
        known = takewhile(self.by_slot.__contains__, range(slot, slot + HORIZON_SLOTS))
        return list(map(self.by_slot.__getitem__, known))


class _Row(NamedTuple):
    slots: range
    fields: dict[str, Any]


def read_prices(feed: PriceFeed, message: Message, now: Now, zone: tzinfo) -> dict[int, float]:
    """Per kWh, before the tariff."""
    given: dict[int, float] = {}
    for slots, fields in _rows(feed, message, now, zone, longest_s=HOUR_S):
        if fields.get(feed.value) is not None:
            given |= dict.fromkeys(slots, payloads.number_of(fields[feed.value]))
    _require_its_unit(feed, [abs(price) for price in given.values()])
    return {slot: price * _KWH_PRICE_OF[feed.unit] for slot, price in given.items()}


def _require_its_unit(feed: PriceFeed, sizes: list[float]) -> None:
    """A single price may be extreme, but hours of them are not."""
    if not sizes:
        return
    per_kwh, is_long = _KWH_PRICE_OF[feed.unit], len(sizes) >= _LONG_ENOUGH_SLOTS
    if is_long and per_kwh < 1 and 0 < max(sizes) < 1:
        cause = f"no price is over {max(sizes):g}, which is too small for {feed.unit}"
        raise BadPayload(f'{cause}; is the unit "per_kWh"?')
    ceiling = _MAX_PER_KWH.get((feed.always_in or feed.currency or "").upper(), 1e6)
    usual = median(sizes) * per_kwh
    if max(sizes) * per_kwh > ceiling or (is_long and usual > _USUAL_SHARE_OF_CEILING * ceiling):
        cures = '"cent_per_kWh"' if usual < ceiling else '"per_MWh" or "cent_per_kWh"'
        raise BadPayload(f"{max(sizes) * per_kwh:g} per kWh cannot be right; is the unit {cures}?")


def read_weather(
    feed: WeatherFeed, message: Message, now: Now, zone: tzinfo
) -> tuple[dict[int, float], dict[int, float]]:
    """Outdoor temperature, on a line from each row to the next, and sun."""
    outdoor_c: dict[int, float] = {}
    solar_w_m2: dict[int, float] = {}
    rows = _rows(feed, message, now, zone, longest_s=6 * HOUR_S)
    for slots, fields in reversed(rows):
        if fields.get(feed.value) is not None:
            start_c = celsius(payloads.number_of(fields[feed.value]), feed.unit)
            if not OUTSIDE.lowest <= start_c <= OUTSIDE.highest:
                raise BadPayload(f"{start_c:g} °C cannot be right; check the unit")
            k_per_slot = (outdoor_c.get(slots.stop, start_c) - start_c) / len(slots)
            for index, slot in enumerate(slots):
                outdoor_c[slot] = start_c + k_per_slot * index
        if fields.get(feed.solar) is not None:
            sun = min(max(payloads.number_of(fields[feed.solar]), 0), _MAX_SOLAR_W_M2)
            for slot in slots:
                solar_w_m2[slot - len(slots) * feed.solar_looks_back] = sun
    return outdoor_c, solar_w_m2


def read_pv(feed: PvFeed, message: Message, now: Now, zone: tzinfo) -> dict[int, float]:
    """In watts."""
    pv_w: dict[int, float] = {}
    for slots, fields in _rows(feed, message, now, zone, longest_s=HOUR_S):
        if fields.get(feed.value) is not None:
            watts = payloads.number_of(fields[feed.value]) * (1000 if feed.unit == "kW" else 1)
            pv_w |= dict.fromkeys(slots, min(max(watts, 0.0), _MAX_PV_W))
    return pv_w


def _rows(feed: Feed, message: Message, now: Now, zone: tzinfo, longest_s: float) -> list[_Row]:
    """In order of time. A row without an end lasts until the next, or as the one before did."""
    document = payloads.json_of(message.payload)
    if feed.utc_offset_field:
        offset_s = payloads.number_of(payloads.dig(document, feed.utc_offset_field) or 0)
        zone = timezone(timedelta(seconds=min(max(offset_s, -86399), 86399)))
    tables = list(_tables(feed, document, message.topic, now, zone))
    if not tables:
        raise BadPayload(f"no rows with {feed.start!r} and {feed.value!r}; check the preset")
    by_start: dict[float, dict[str, Any]] = {}
    for fields in chain(*tables):
        if all(str(fields.get(key, value)) == value for key, value in feed.where.items()):
            start_s = payloads.epoch_s_of(fields[feed.start], zone)
            _require_one_tariff(feed, by_start.get(start_s, fields), fields)
            by_start[start_s] = fields
    starts = sorted(by_start)
    rows, length_s, total_slots = [], float(HOUR_S), 0
    for index, start_s in enumerate(starts):
        fields = by_start[start_s]
        if fields.get(feed.end) is not None:
            length_s = payloads.epoch_s_of(fields[feed.end], zone) - start_s
        elif index + 1 < len(starts):
            length_s = min(starts[index + 1] - start_s, longest_s)
        elif feed.end in fields and isinstance(feed, PriceFeed):  # a null end: it still holds
            length_s = max(now.epoch_s - start_s, 0) + _LONG_ROW_SLOTS * STEP_S
        if length_s <= 0:
            raise BadPayload(f"the row at {payloads.quoted(fields[feed.start])} ends too early")
        first = int(start_s // STEP_S)
        stop = max(int((start_s + length_s) // STEP_S), first + 1)
        if stop - first > _LONG_ROW_SLOTS:
            first = min(max(first, now.slot), stop - 1)
            stop = min(stop, first + _LONG_ROW_SLOTS)
        if (total_slots := total_slots + stop - first) > MAX_SLOTS:
            raise BadPayload(f"more than the limit of {MAX_SLOTS:,} quarter-hours")
        rows.append(_Row(range(first, stop), fields))
    return rows


def _require_one_tariff(feed: Feed, first: dict[str, Any], second: dict[str, Any]) -> None:
    """Two rows for one time may differ by a label, such as the way of paying."""
    if first.get(feed.value) == second.get(feed.value):
        return
    for key, label in second.items():
        is_label = key not in (feed.start, feed.end, feed.value) and isinstance(label, str)
        if is_label and first.get(key, label) != label:
            choice = f'where = {{ {key:.40} = "{label:.40}" }}'
            raise BadPayload(f"two rows for one time differ in {key:.40}; choose, as in {choice}")


def _tables(
    feed: Feed, document: Any, topic: str, now: Now, zone: tzinfo
) -> Iterator[list[dict[str, Any]]]:
    """The rows at each of the feed's paths, be they records, columns or one day's bare values."""
    for path in feed.rows:
        node = payloads.dig(document, path)
        others = feed.end, getattr(feed, "solar", feed.value)
        if (records := records_in(node, feed.start, feed.value, others, MAX_SLOTS)) is not None:
            yield records
        elif isinstance(node, list) and not any(isinstance(row, dict | list) for row in node):
            is_tomorrow = str((topic, *path)[-1]).endswith("tomorrow")
            starts = _starts_through_day(now, zone, is_tomorrow, len(node))
            yield [{feed.start: at, feed.value: one} for at, one in zip(starts, node, strict=True)]


def _starts_through_day(now: Now, zone: tzinfo, is_tomorrow: bool, count: int) -> range:
    day = datetime.fromtimestamp(now.epoch_s, zone).date() + timedelta(days=is_tomorrow)
    first_s, last_s = (
        int(datetime.combine(day + timedelta(days=days), time(), zone).timestamp())
        for days in (0, 1)
    )
    if (row_s := (last_s - first_s) / count) not in (STEP_S, 2 * STEP_S, HOUR_S):
        raise BadPayload(f"{count} values without times do not fill {day}")
    return range(first_s, last_s, int(row_s))
