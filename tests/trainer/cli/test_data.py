import json
import os
import sys
import threading
import time
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlparse

import pandas as pd
import pytest

from heatpilot.trainer.cli.main import main
from heatpilot.trainer.data.series.downloads import Place, parse_period
from heatpilot.trainer.data.sources import load_split
from tests.support.full_disk import room_for

AUTUMN = "--start 2024-10-01 --end 2024-11-15"


def answer(query):
    """As the three services do, each known by its own parameters."""
    if "bzn" in query:
        hours = pd.date_range(query["start"], f"{query['end']} 23:00", freq="h", tz="CET")
        seconds = [int(hour.timestamp()) for hour in hours]
        terms = {"unit": "EUR / MWh", "license_info": "For private use\x1b"}
        return {"unix_seconds": seconds, "price": [80.0] * len(hours), **terms}
    if query.get("outputformat") == "json":
        stamps = pd.date_range("2011-01-01", periods=8760, freq="h").strftime("%Y%m%d:%H%M")
        return {"outputs": {"tmy_hourly": [{"time(UTC)": t, "T2m": 7, "G(h)": 0} for t in stamps]}}
    hours = pd.date_range(query["start_date"], f"{query['end_date']} 23:00", freq="h")
    # The archive has no values yet for its last hours.
    hourly = {name: [4] * (len(hours) - 5) + [None] * 5 for name in query["hourly"].split(",")}
    hourly["time"] = list(hours.strftime("%Y-%m-%dT%H:%M"))
    return {"utc_offset_seconds": 0, "hourly_units": {"temperature_2m": "°C"}, "hourly": hourly}


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.queries.append(dict(parse_qsl(urlparse(self.path).query)))
            status, body = server.fault or (200, json.dumps(answer(server.queries[-1])))
            if status:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.queries, server.fault = [], None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def data(server, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("HEATPILOT_CACHE", raising=False)
    for kind in "WEATHER", "PRICES":
        monkeypatch.setenv(f"HEATPILOT_{kind}_URL", f"http://127.0.0.1:{server.server_port}")

    def call(options):
        monkeypatch.setattr(sys, "argv", ["heatpilot", "data", *options.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, "".join(capsys.readouterr())

    return call


def test_downloads_can_be_trained_on_and_come_from_the_cache_next_time(data, server):
    command = f"--place 52.516275,-13.377704 --zone it-north {AUTUMN}"
    code, said = data(command)
    assert code == 0
    assert "Source: Energy-Charts.info; For private use\n" in said
    weather, prices = server.queries
    assert (weather["latitude"], weather["longitude"]) == ("52.52", "-13.38")
    assert prices == {"bzn": "IT-North", "start": "2024-10-01", "end": "2024-11-15"}
    (week,) = load_split(Path("weather.json"), Path("prices.json"), "Europe/Rome").test
    assert (set(week.outdoor_c), set(week.spot_per_kwh)) == ({4}, {0.08})

    code, said = data(f"{command} --out other")
    assert (code, len(server.queries), said.count("Cached")) == (0, 2, 2)
    assert Path("other/prices.json").read_bytes() == Path("prices.json").read_bytes()
    assert (data(f"{command} --refresh")[0], len(server.queries)) == (0, 4)


def test_a_typical_year_comes_from_pvgis(data, server):
    code, said = data("--place -33.87,151.21 --typical")
    assert (code, server.queries) == (
        0,
        [{"lat": "-33.87", "lon": "151.21", "outputformat": "json"}],
    )
    assert "(PVGIS), every 60 min for 365 days of a typical year" in said


def test_only_recent_or_damaged_replies_are_fetched_again(data, server):
    today = datetime.now(UTC).date()
    commands = f"--zone AT {AUTUMN}", f"--zone AT --out new --start {today - timedelta(days=3)}"
    for harm, queries in (
        (lambda path: None, 2),
        (lambda path: os.utime(path, (0, time.time() - 7200)), 3),
        (lambda path: path.write_text('{"unix_sec'), 5),
    ):
        for path in Path("cache/heatpilot").glob("*"):
            harm(path)
        assert [data(command)[0] for command in commands] == [0, 0]
        assert len(server.queries) == queries


def test_another_file_is_not_overwritten_unasked(data):
    Path("prices.json").write_text("mine")
    code, said = data(f"--zone DE {AUTUMN}")
    assert (code, Path("prices.json").read_text()) == (2, "mine")
    assert "--overwrite" in said
    assert data(f"--zone DE {AUTUMN} --overwrite")[0] == 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((400, '{"reason": "No such zone"}'), "400 Bad Request (No such zone); check --start"),
        ((429, ""), "try again in a few minutes"),
        ((200, "<html>Log in</html>"), "its reply cannot be used"),
        ((200, '{"unix_seconds": [], "price": []}'), "has no rows"),
        ((None, ""), "no reply (ConnectionError); check the connection"),
    ],
)
def test_a_failure_is_named_and_leaves_nothing(data, server, fault, message):
    server.fault = fault
    code, said = data("--zone XY")
    assert (code, list(Path().iterdir())) == (2, [])
    assert said.startswith("heatpilot: Energy-Charts: ")
    assert message in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give --place"),
        ("--place Berlin", "latitude and longitude"),
        ("--place 52,52", "with decimal points"),
        ("--place 151.2,-33.9", "latitude and longitude"),
        ("--place 52.5,13.4 --zone AT&end=1", "give a bidding zone"),
        ("--zone AT --start 01/02/2024", "like 2025-01-31"),
        ("--zone AT --start 2024-02-01 --end 2024-01-01", "before --end"),
        ("--zone AT --end 2999-01-01", "until today"),
        (f"--place 52.5,13.4 --typical {AUTUMN}", "has no dates"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(data, server, options, message):
    code, said = data(options)
    assert (code, server.queries) == (2, [])
    assert message in said


def test_the_default_period_holds_one_whole_winter():
    north, south = (parse_period(None, None, Place(deg, 0), date(2026, 3, 1)) for deg in (50, -35))
    assert north == (date(2024, 7, 1), date(2025, 6, 30))
    assert south == (date(2025, 1, 1), date(2025, 12, 31))


def test_a_full_disk_is_named_and_keeps_the_old_prices(data, tmp_path):
    assert data("--zone AT --start 2025-01-01 --end 2025-01-07")[0] == 0
    before = (tmp_path / "prices.json").read_bytes()
    with room_for(1000):
        code, text = data("--zone AT --start 2025-01-01 --end 2025-01-31 --overwrite")
    assert (code, "prices.json: File too large" in text) == (2, True)
    assert [path.read_bytes() for path in tmp_path.glob("*prices*")] == [before]
