"""Past weather and prices from services that need no account, kept in a cache."""

import hashlib
import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from heatpilot.shared.download import DownloadError, download, rounded_deg
from heatpilot.shared.feeds import bidding_zone
from heatpilot.shared.files import write_atomically
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import DEFAULT_TIMEZONE
from heatpilot.trainer.data.series.price_file import PriceSeries, read_prices
from heatpilot.trainer.data.series.replies import MAX_JSON_BYTES
from heatpilot.trainer.data.series.weather_file import WeatherSeries, read_weather

OPEN_METEO_URL = "https://archive-api.open-meteo.com/v1/archive"
PVGIS_URL = "https://re.jrc.ec.europa.eu/api/v5_3/tmy"
ENERGY_CHARTS_URL = "https://api.energy-charts.info/price"
TIMEOUT_S = 120.0
MAX_PERIOD_YEARS = 10

# The services fill in and revise their latest days.
_SETTLED_AFTER = timedelta(days=7)
_UNSETTLED_KEEPS_S = 3600
_FIRST_DAY = date(1940, 1, 1)
_DEGREES = r"([-+]?[0-9]{1,3}(?:\.[0-9]+)?)"
_ZONE_CURE = "give a bidding zone such as DE-LU, AT, NL, SE3, DK1 or IT-North"


class Place(NamedTuple):
    latitude: float
    longitude: float


class DateRange(NamedTuple):
    first: date
    last: date  # included


class ServiceRequest(NamedTuple):
    service: str
    url: str
    query: dict[str, str]
    read: Callable[[Path, str, bytes], WeatherSeries | PriceSeries]
    last_day: date  # that it asks for
    credit: str
    cure: str  # for a request that the service turns down


class ServiceReply(NamedTuple):
    content: bytes
    is_cached: bool
    sentences: tuple[str, ...]  # what it holds, and whom to credit


def parse_place(text: str) -> Place:
    match = re.fullmatch(rf"\s*{_DEGREES}\s*[,; ]\s*{_DEGREES}\s*", text)
    # 52,52 is likelier to be one number with a decimal comma than a place.
    if not match or "." not in text or abs(float(match[1])) > 90 or abs(float(match[2])) > 180:
        raise UserError(
            f"`place=` {text!r}: give latitude and longitude in degrees with decimal points, like "
            "52.52,13.40; south and west are negative"
        )
    return Place(float(match[1]), float(match[2]))


def parse_period(start: str | None, end: str | None, place: Place | None, today: date) -> DateRange:
    """The days to download.

    Without dates it is the last whole year from summer to summer, so that its winter is unbroken.
    """
    first, last = _parse_day("start", start, today), _parse_day("end", end, today)
    if not (first or last):
        settled = today - _SETTLED_AFTER
        month = 1 if place and place.latitude < 0 else 7
        year = settled.year - (settled.month < month)
        return DateRange(date(year - 1, month, 1), date(year, month, 1) - timedelta(days=1))
    last = last or today
    first = first or last - timedelta(days=364)
    if not 0 <= (last - first).days <= MAX_PERIOD_YEARS * 366:
        raise UserError(f"`start=` must come before `end=`, by {MAX_PERIOD_YEARS} years at most")
    return DateRange(first, last)


def _parse_day(name: str, text: str | None, today: date) -> date | None:
    if text is None:
        return None
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise UserError(f"`{name}=` {text!r}: write a date like 2025-01-31") from None
    if not _FIRST_DAY <= day <= today:
        raise UserError(f"`{name}=` {day}: give a day from {_FIRST_DAY.year} until today, {today}")
    return day


def past_weather(place: Place, period: DateRange, url: str | None) -> ServiceRequest:
    query = dict(zip(("latitude", "longitude"), map(rounded_deg, place), strict=True))
    query |= {"start_date": str(period.first), "end_date": str(period.last), "timezone": "UTC"}
    query["hourly"] = "temperature_2m,shortwave_radiation"
    credit = "Open-Meteo.com, CC BY 4.0; its free service is for non-commercial use"
    cure = "check `place=`, `start=` and `end=`"
    url = url or OPEN_METEO_URL
    return ServiceRequest("Open-Meteo", url, query, read_weather, period.last, credit, cure)


def typical_weather(place: Place, url: str | None) -> ServiceRequest:
    query = dict(zip(("lat", "lon"), map(rounded_deg, place), strict=True), outputformat="json")
    credit, cure = "PVGIS, European Union", "check that `place=` is on land, latitude first"
    return ServiceRequest("PVGIS", url or PVGIS_URL, query, read_weather, _FIRST_DAY, credit, cure)


def past_prices(zone: str, period: DateRange, url: str | None) -> ServiceRequest:
    try:
        zone = bidding_zone(zone)
    except ValueError:
        raise UserError(f"`zone=` {zone!r:.40}: {_ZONE_CURE}") from None
    query = {"bzn": zone, "start": str(period.first), "end": str(period.last)}
    credit, cure = "Energy-Charts.info", f"check `start=` and `end=`, and {_ZONE_CURE}"
    url = url or ENERGY_CHARTS_URL
    return ServiceRequest("Energy-Charts", url, query, read_prices, period.last, credit, cure)


def fetch(
    request: ServiceRequest, name: str, cache: Path, *, refresh: bool = False
) -> ServiceReply:
    """The reply, from the cache or the service. `name` is the file's, for the sentences.

    Only a reply that the readers take is cached.
    """
    key = hashlib.sha256(json.dumps([request.url, request.query]).encode()).hexdigest()
    cached = cache / f"{request.service.lower()}-{key[:20]}.json"
    # A damaged copy is as good as none.
    with suppress(OSError, UserError):
        if not refresh and _still_holds(cached.stat().st_mtime, request.last_day):
            content = cached.read_bytes()
            return ServiceReply(content, True, _sentences(request, name, content))
    try:
        content = download(request.url, request.query, MAX_JSON_BYTES, TIMEOUT_S)
    except DownloadError as error:
        raise UserError(f"{request.service}: {_failure(error, request.cure)}") from None
    reply = ServiceReply(content, False, _sentences(request, name, content))
    # A cache that cannot be written costs only the next download.
    with suppress(OSError):
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(cached, content)
    return reply


def _still_holds(fetched_s: float, last_day: date) -> bool:
    was_settled = datetime.fromtimestamp(fetched_s, UTC).date() - last_day >= _SETTLED_AFTER
    return was_settled or abs(time.time() - fetched_s) < _UNSETTLED_KEEPS_S


def _sentences(request: ServiceRequest, name: str, content: bytes) -> tuple[str, ...]:
    try:
        series = request.read(Path(name), DEFAULT_TIMEZONE, content)
    except UserError as error:
        raise UserError(f"{request.service}: its reply cannot be used ({error})") from None
    terms = _said(content, "license_info")
    credit = f"Source: {request.credit}{f'; {terms}' if terms else '.'}"
    return (*series.understood, credit)


def _failure(error: DownloadError, cure: str) -> str:
    if error.status is None:
        return f"no reply ({error}); check the connection, and try again"
    if error.status == 429 or error.status >= 500:
        return f"{error}; try again in a few minutes"
    reason = _said(error.explanation, "reason", "message", "detail")
    return f"{error}{f' ({reason})' if reason else ''}; {cure}"


def _said(content: bytes, *keys: str) -> str:
    """A service's own words, without any that would steer a terminal."""
    with suppress(ValueError, RecursionError, AttributeError):
        for words in map(json.loads(content).get, keys):
            if isinstance(words, str):
                return "".join(filter(str.isprintable, words[:400]))
    return ""
