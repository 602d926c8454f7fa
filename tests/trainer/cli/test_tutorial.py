"""Runs every command of docs/tutorial.md, with the services and the broker on loopback."""

import json
import re
import shlex
import subprocess
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlparse

import numpy as np
import pandas as pd
import pytest

from benchmarks.fit_logs import thermostat_log
from heatpilot.shared import topics
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.hil.processes import Process, agent_environment
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from tests.support.logs import write_history
from tests.support.site import Site

TUTORIAL = (Path(__file__).parents[3] / "docs/tutorial.md").read_text()
LOGGED = generated_season(5, datetime(2026, 1, 5, tzinfo=UTC), 19, "Europe/Berlin")


def reply(query):
    """As Energy-Charts and Open-Meteo answer, for the past and for the days ahead."""
    first = query.get("start_date") or query.get("start", "0")
    if first.isdigit():
        start, days = pd.Timestamp.now("UTC").floor("D") - pd.Timedelta(days=1), 4
    else:
        start = pd.Timestamp(first, tz="UTC")
        days = (pd.Timestamp(query.get("end_date") or query["end"], tz="UTC") - start).days + 1
    season = generated_season(5, start.to_pydatetime(), days, "Europe/Berlin")
    hours = pd.date_range(start, periods=24 * days, freq="h")
    if "bzn" in query:
        per_mwh = (1000 * season.spot_per_kwh[::4]).round(2).tolist()
        seconds = [int(hour.timestamp()) for hour in hours]
        return {"unix_seconds": seconds, "price": per_mwh, "unit": "EUR / MWh"}
    hourly = {
        "time": list(hours.strftime("%Y-%m-%dT%H:%M")),
        "temperature_2m": season.outdoor_c[::4].round(1).tolist(),
        "shortwave_radiation": [0, *season.solar_w_m2.reshape(-1, 4).mean(axis=1).round()[:-1]],
    }
    return {"utc_offset_seconds": 0, "hourly_units": {"temperature_2m": "°C"}, "hourly": hourly}


@pytest.fixture
def services():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply(dict(parse_qsl(urlparse(self.path).query)))).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_tutorial_leads_from_an_export_to_live_control(
    heatpilot, services, monkeypatch, tmp_path
):
    blocks = re.findall(r"```sh\n(.*?)```", TUTORIAL.replace("\\\n", ""), re.DOTALL)
    commands = [line.split(maxsplit=1) for line in "".join(blocks).splitlines()]
    *trainers, check, run, check_again, run_again = commands
    history = thermostat_log(read_house(EXAMPLE_HOUSE), LOGGED).drop(columns="solar_irradiance")
    write_history(Path("history.csv"), history)
    for name, value in ("WEATHER_URL", services), ("PRICES_URL", services), ("CACHE", "cache"):
        monkeypatch.setenv(f"HEATPILOT_{name}", value)

    said = ""
    for program, arguments in trainers:
        briefly = " --config tiny.toml" * arguments.startswith("transfer")
        code, out, err = heatpilot(arguments + briefly)
        assert (program, code) == ("heatpilot", 0), out + err
        said += out
    fitted = read_house(Path("fitted.toml"))
    needed = (h.holding_modulation(20, np.zeros(1)) for h in (fitted, read_house(EXAMPLE_HOUSE)))
    assert next(needed) == pytest.approx(next(needed), rel=0.05)
    assert (fitted.tariff.fee_per_kwh, fitted.wet.output.kind) == (0.15, "curve_shift")
    assert re.search(r"season saves \d+ EUR on a bill of [\d,]+ EUR", " ".join(said.split()))

    (tmp_path / "gateway").mkdir()
    with Site(tmp_path / "gateway") as site:
        local = site.settings(prices__url=services, weather__url=services)
        environment = agent_environment(
            {name: value for name, value in local.items() if name not in ("actor", "timezone")}
        )
        site.wire.connect()
        site.time = pd.Timestamp.now("UTC").floor("15min").to_pydatetime()

        def check_and_run(*both):
            checking, running = (
                [str(Path(sys.executable).with_name(program)), *shlex.split(arguments)]
                for program, arguments in both
            )
            checked = subprocess.run(
                [*checking, "--wait", "0"], env=environment, capture_output=True, text=True
            )
            assert checked.returncode == 0, checked.stdout + checked.stderr
            site.agent = Process(running, tmp_path / "agent.log", environment)
            site.agents.append(site.agent)
            site.agent.start()
            site.wait_until("online")

        def first_status(**wanted):
            """The forecasts are fetched in the background."""
            statuses = (site.step(19.0) for _ in range(60))
            return next(status for status in statuses if wanted.items() <= status.items())

        check_and_run(check, run)
        assert first_status(cause="actor")["mode"] == "shadow"
        assert not site.wire.heard[topics.MODULATION]
        site.stop()

        added = re.search(r"```toml\n(.*?)```", TUTORIAL, re.DOTALL)[1]
        settings = Path("edge.toml").read_text()
        Path("edge.toml").write_text(settings.replace("[output]\n", f"[output]\n{added}"))
        check_and_run(check_again, run_again)
        site.wire.publish(topics.SET_MODE, "auto")
        first_status(mode="actor")
        site.wait(lambda: topics.command("curve_shift") in site.wire.latest)
        assert -5 <= float(site.wire.latest[topics.command("curve_shift")]) <= 5
