"""Downloads weather and prices for users who have no feed, and only if they configure it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs.forecasts import read_prices, read_weather
from heatpilot.edge_agent.inputs.payloads import MAX_PAYLOAD_BYTES, BadPayload, Message
from heatpilot.edge_agent.settings import Settings, WeatherFeed
from heatpilot.shared.download import DownloadError, download, rounded_deg
from heatpilot.shared.files import write_atomically
from heatpilot.shared.steps import DAY_S

REFRESH_S, RETRY_S, TIMEOUT_S = 3600.0, 600.0, 20.0


class Service(NamedTuple):
    name: str
    url: str
    query: Callable[[], dict[str, str]]
    parse: Callable[[Message, Now, tzinfo], object]


def services(settings: Settings) -> list[Service]:
    prices, weather, chosen = settings.prices, settings.weather, []
    if prices.url and prices.zone:
        query = partial(_price_query, prices.zone)
        chosen.append(Service("prices", prices.url, query, partial(read_prices, prices)))
    if weather.url and weather.latitude is not None and weather.longitude is not None:
        query = partial(_weather_query, weather, weather.latitude, weather.longitude)
        chosen.append(Service("weather", weather.url, query, partial(read_weather, weather)))
    return chosen


def _price_query(zone: str) -> dict[str, str]:
    now_s = int(time.time())
    return {"bzn": zone, "start": str(now_s - DAY_S), "end": str(now_s + 2 * DAY_S)}


def _weather_query(feed: WeatherFeed, latitude: float, longitude: float) -> dict[str, str]:
    return {
        "latitude": rounded_deg(latitude),
        "longitude": rounded_deg(longitude),
        "hourly": f"{feed.value},{feed.solar}",
        "timezone": "UTC",
        "forecast_days": "4",
    }


def fetch(service: Service) -> bytes:
    """A reply that parses. Raises OSError or BadPayload."""
    content = download(service.url, service.query(), MAX_PAYLOAD_BYTES, TIMEOUT_S)
    service.parse(Message(service.name, content), Now(time.time(), 0.0), UTC)
    return content


def failure(service: Service, error: Exception) -> str:
    # Other errors may quote the query, which says where the house is.
    is_ours = isinstance(error, DownloadError | BadPayload)
    return f"cannot fetch {service.name}: {error if is_ours else type(error).__name__}"


class Fetcher:
    """Works on a thread of its own, so that a slow server never delays a decision."""

    def __init__(
        self, service: Service, topic: str, cache: Path, out: SimpleQueue[Message]
    ) -> None:
        self._service, self._topic, self._cache, self._out = service, topic, cache, out
        self.problem: str | None = None
        cache_age_s = REFRESH_S
        with suppress(OSError):
            cache_age_s = abs(time.time() - cache.stat().st_mtime)
            out.put(Message(topic, cache.read_bytes()))
        wait_s = max(REFRESH_S - cache_age_s, 0)
        threading.Thread(target=self._keep_fetching, args=(wait_s,), daemon=True).start()

    def _keep_fetching(self, wait_s: float) -> None:
        while True:
            time.sleep(wait_s)
            try:
                content = fetch(self._service)
                self._out.put(Message(self._topic, content))
                write_atomically(self._cache, content)
                self.problem, wait_s = None, REFRESH_S
            except Exception as error:  # the thread must outlive whatever a server does
                self.problem, wait_s = failure(self._service, error), RETRY_S
