import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

import pytest

from heatpilot.edge_agent.inputs import fetch
from heatpilot.edge_agent.settings import Settings
from tests.support.site import MONDAY_NOON

NOON_S = MONDAY_NOON.timestamp()
HOURLY = {"time": ["2026-01-12T12:00"], "temperature_2m": [-3], "shortwave_radiation": [0]}
REPLIES = {
    "/price": json.dumps({"unix_seconds": [NOON_S, NOON_S + 3600], "price": [80, 90]}),
    "/forecast": json.dumps({"utc_offset_seconds": 0, "hourly": HOURLY}),
    "/portal": "<html>Log in</html>",
    "/huge": " " * 2_000_000,
}


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlparse(self.path)
            server.queries[url.path] = parse_qs(url.query)
            time.sleep(2 * (url.path == "/slow"))
            self.send_response(200 if url.path in REPLIES else 503)
            self.end_headers()
            self.wfile.write(REPLIES.get(url.path, "").encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.queries, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def weather_at(url):
    return {"preset": "open-meteo", "url": url, "latitude": 52.516275, "longitude": 13.377704}


def test_nothing_is_fetched_unless_a_place_or_a_zone_is_given():
    shapes_only = Settings(prices={"preset": "energy-charts"}, weather={"preset": "open-meteo"})
    assert fetch.services(Settings()) == fetch.services(shapes_only) == []


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/portal", "not JSON"), ("/huge", "too large"), ("/down", "503"), ("/slow", "Timeout")],
)
def test_a_bad_reply_is_reported_without_the_houses_place(server, monkeypatch, path, cause):
    monkeypatch.setattr(fetch, "TIMEOUT_S", 0.1 if path == "/slow" else 60)
    (source,) = fetch.services(Settings(weather=weather_at(server.url + path)))
    with pytest.raises((OSError, ValueError)) as error:
        fetch.fetch(source)
    assert cause in fetch.failure(source, error.value)
    assert "52.5" not in fetch.failure(source, error.value)


def test_the_agent_fetches_both_and_starts_again_from_its_cache(site, server):
    prices = {"preset": "energy-charts", "url": f"{server.url}/price", "zone": "DE-LU"}
    site.start(prices=prices, weather=weather_at(f"{server.url}/forecast"))
    caches = [site.folder / f"state/home.played.{name}.json" for name in ("prices", "weather")]
    site.wait(lambda: all(cache.exists() for cache in caches))
    assert server.queries["/price"]["bzn"] == ["DE-LU"]
    assert server.queries["/forecast"]["latitude"] == ["52.52"]
    assert site.step(outdoor_c=None)["price"] == 0.08

    site.stop()
    site.start(prices=prices | {"url": f"{server.url}/down"}, weather=weather_at(server.url))
    status = site.step(outdoor_c=None)
    assert (status["price"], status["outdoor_c"]) == (0.08, -3)
