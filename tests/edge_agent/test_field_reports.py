"""Faults that users of similar products reported. docs/safety.md lists them by these numbers."""

import os
import socket
import subprocess
import sys
import time
from datetime import datetime, timedelta
from importlib.metadata import requires
from itertools import groupby
from pathlib import Path

import numpy as np
import onnx
import pytest
from packaging.requirements import Requirement

from heatpilot.edge_agent import clock
from heatpilot.shared import topics
from tests.support.actors import echo, steady, write_actor
from tests.support.in_process import price_rows
from tests.support.site import MONDAY_NOON, needs_mosquitto


def test_01_and_03_after_a_broker_restart_it_hears_again_and_replays_nothing(site):
    site.start(output={"kind": "power_cap", "refresh_s": 0.1})
    site.step()
    site.broker.stop(kill=True)
    site.wait_for_log("cannot reach the broker")
    site.broker.start()
    site.wire.connect()
    site.wire.heard.clear()
    site.wait_until("online")
    assert site.wire.heard[topics.MODULATION] == site.wire.heard["command/power_cap"] == []
    assert site.step(21.5)["indoor_c"] == 21.5


def test_02_no_payload_on_any_topic_makes_it_deaf(site):
    site.start()
    names = (topics.INDOOR, topics.APPLIED, topics.PRICES, topics.WEATHER, topics.DEFROST)
    for payload in (b"unavailable", b"\xff\x00", b"[" * 100_000, b"9" * 5000, b""):
        for name in (*names, topics.SET_MODE, topics.SET_TARGET, topics.CLOCK):
            site.wire.publish(name, payload)
        status = site.step(20.7)
        assert (status["mode"], status["indoor_c"]) == ("actor", 20.7)


@needs_mosquitto  # the embedded broker lets both stay
def test_04_two_agents_of_one_site_notice_each_other(site):
    site.start()
    site.start(wait=False, state_dir=site.folder / "clone")
    site.wait(lambda: any("another agent" in agent.log.read_text() for agent in site.agents))


def test_05_telemetry_is_off_before_onnxruntime_loads(tmp_path):
    probe = f"""
import os, sys
def watch(event, args):
    if event == "import" and args[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
from heatpilot.edge_agent import check, daemon, settings, setup
setup.ActorWatch(settings.Settings(actor={str(write_actor(tmp_path / "a.onnx"))!r})).look()
"""
    bare = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-c", probe], env=bare).split() == [b"1"]


def test_06_the_installer_refuses_a_32_bit_system(tmp_path):
    (tmp_path / "getconf").write_text("#!/bin/sh\necho 32")
    (tmp_path / "getconf").chmod(0o755)
    script = Path(__file__).parents[2] / "deploy/install.sh"
    done = subprocess.run([script], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 2
    assert "64-bit" in done.stderr


def test_07_the_runtime_that_dies_on_a_pi_4_is_excluded_and_check_survives_one(site, monkeypatch):
    runtime = next(r for r in map(Requirement, requires("heatpilot")) if r.name == "onnxruntime")
    assert "1.21.0" not in runtime.specifier
    (site.folder / "onnxruntime.py").write_text(
        "import signal; signal.raise_signal(signal.SIGKILL)"
    )
    monkeypatch.setenv("PYTHONPATH", str(site.folder))
    done = site.command("check", "--wait", "0")
    assert done.returncode == 2
    assert "onnxruntime fails to load here" in done.stdout


def test_08_an_actor_too_new_for_the_runtime_leaves_the_old_in_charge(site):
    site.start()
    model = onnx.load(write_actor(site.folder / "new.onnx", steady(0.75)))
    model.ir_version = 99
    onnx.save(model, site.actor)
    status = site.step()
    assert (status["mode"], status["modulation"]) == ("actor", pytest.approx(0.4))
    assert "actor.onnx" in status["problems"][0]
    (site.folder / "new.onnx").replace(site.actor)
    assert site.step()["modulation"] == 0.75


def test_09_a_boot_in_the_past_is_not_trusted_until_the_time_server_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "TIMESYNC_DIR", tmp_path)
    real_s, watch = time.time(), clock.Clock(None)
    monkeypatch.setattr(time, "time", lambda: real_s - 6 * 3600)
    booted = watch.from_system()
    monkeypatch.setattr(time, "time", lambda: real_s)
    (tmp_path / "synchronized").touch()
    synced = watch.from_system()
    assert (booted.trusted, synced.trusted, synced.shift_s) == (False, True, 0)
    assert synced.steady_s - booted.steady_s < 3600


def test_09_a_clock_that_goes_back_heats_for_comfort_and_ignores_prices(agent_with):
    agent = agent_with(steady(0.0))
    agent.hear(topics.PRICES, price_rows(agent.time - timedelta(hours=12), [0.3] * 48))
    agent.step()
    agent.time -= timedelta(hours=3)
    statuses = [agent.step(19.8) for _ in range(6)]
    assert (statuses[0]["cause"], statuses[0]["price"]) == ("untrusted_clock", None)
    assert statuses[0]["modulation"] > 0
    assert statuses[-1]["mode"] == "actor"


def test_10_two_silent_hours_are_a_steady_room_and_seven_get_the_curve(agent_with):
    agent = agent_with(steady(0.5))
    agent.step(outdoor_c=-10)
    silence = [agent.step(None, -10) for _ in range(28)]
    assert {status["mode"] for status in silence[:8]} == {"actor"}
    assert silence[-1]["cause"] == "no_room"
    assert "room sensor" in silence[-1]["reason"]
    assert min(status["modulation"] for status in silence) >= 0.5
    assert agent.step()["mode"] == "actor"


def test_11_a_reading_sent_again_keeps_its_own_age(agent_with):
    agent = agent_with(sensors={"indoor": {"preset": "zigbee2mqtt", "device": "hall"}})
    for days_old, cause in ((2, "no_room"), (0, "actor")):
        seen = (agent.time - timedelta(days=days_old)).isoformat()
        agent.hear("zigbee2mqtt/hall", f'{{"temperature": 20.6, "last_seen": "{seen}"}}')
        assert agent.step(None)["cause"] == cause


@pytest.mark.parametrize("minutes", [1, 15])
@pytest.mark.parametrize("glitch", [0.0, 85, -127])
def test_12_a_wiring_fault_causes_no_reaction(agent_with, glitch, minutes):
    agent = agent_with(steady(0.25))
    assert [agent.step(c, minutes=minutes)["modulation"] for c in (21.1, glitch, 21.1)] == [
        0.25
    ] * 3


@pytest.mark.parametrize(
    ("midnight", "slots"), [("2026-03-28T23:00Z", 92), ("2026-10-24T22:00Z", 100)]
)
def test_13_days_with_a_clock_change(agent_with, midnight, slots):
    agent = agent_with(time=datetime.fromisoformat(midnight), timezone="Europe/Berlin")
    agent.hear(topics.PRICES, list(range(slots)))
    statuses = [agent.step(20.5 + slot % 2 / 10) for slot in range(slots)]
    assert [status["price"] for status in statuses] == list(range(slots))
    assert {status["mode"] for status in statuses} == {"actor"}
    assert next(s["time"][11:16] for s in statuses if s["lower_c"] == 20) == "05:45"


def test_14_a_tomorrow_of_nulls_or_of_today_is_unknown(agent_with):
    agent = agent_with(prices={"preset": "nordpool", "unit": "per_kWh"})
    today = price_rows(agent.time, [0.2] * 12)
    nulls = price_rows(agent.time + timedelta(hours=12), [None] * 24)
    for tomorrow in (nulls, today):
        agent.hear(topics.PRICES, f'{{"raw_today": {today}, "raw_tomorrow": {tomorrow}}}')
        assert agent.step(minutes=0)["price_hours"] == 12


def test_15_a_morning_with_hourly_prices_for_today_only(agent_with):
    agent = agent_with(echo("known_slots", 0.01), time=MONDAY_NOON + timedelta(minutes=45))
    agent.hear(topics.PRICES, price_rows(MONDAY_NOON - timedelta(hours=12), [0.2] * 24))
    status = agent.step()
    assert (status["price_hours"], status["modulation"]) == (11.25, pytest.approx(0.45))


def test_16_dithering_is_written_once_and_swings_keep_to_the_budget(agent_with):
    for swing, most in ((0.002, 1), (0.4, 24)):
        agent = agent_with(
            echo("applied"), output={"kind": "flow_temperature", "neutral": 35, "highest": 50}
        )
        for step in range(300):
            agent.hear(topics.APPLIED, 0.6 + swing * (-1) ** step)
            agent.step(20.5 + step % 2 / 10)
        per_day = np.convolve([value is not None for value in agent.writes], np.ones(96))
        assert most / 2 < per_day.max() <= most


def test_16_the_budget_survives_a_restart(site):
    write_actor(site.actor, steady(0.25))
    output = {"kind": "power_cap", "writes_per_day": 8}
    site.start(output=output)
    assert site.step()["output"] == 25
    site.stop(kill=True)
    site.start(output=output)
    assert site.step()["output"] == 100


def test_17_a_setpoint_that_expires_is_refreshed_and_a_mismatch_is_reported(site):
    site.start(output={"preset": "ems-esp-flow", "flow_at_full_c": 50, "refresh_s": 0.1})
    written = site.listen("ems-esp/boiler/selflowtemp")
    site.step(20)
    site.wait(lambda: len(written) >= 4)
    assert set(written) == {"32"}
    site.wire.client.publish("ems-esp/boiler_data", '{"selflowtemp": 45, "hpactivity": "heating"}')
    assert "the pump reports 45, but 32 was written" in site.step(20)["problems"]


def test_18_alternating_prices_do_not_cycle_the_pump(agent_with):
    limits = {"min_modulation": 0.2, "min_on_minutes": 30, "min_off_minutes": 30}
    agent = agent_with(echo("price"), limits=limits)
    agent.hear(topics.PRICES, price_rows(agent.time, [1, 0] * 48, minutes=15))
    running = [agent.step()["modulation"] > 0 for _ in range(96)]
    lengths = [len(list(run)) for _, run in groupby(running)]
    assert len(lengths) > 2
    assert min(lengths[:-1]) >= 2


def test_18_a_running_compressor_is_turned_down_a_kelvin_at_a_time(agent_with):
    agent = agent_with(echo("price"), output={"kind": "curve_shift", "max_drop": 1})
    agent.hear(topics.PRICES, price_rows(agent.time, [1, 0.2, 0.2, 0.2], minutes=15))
    assert [agent.step()["output"] for _ in range(4)] == [5, 4, 3, 2]


def test_19_the_watchdog_starves_when_a_decision_hangs(site, monkeypatch):
    name = f"heatpilot-test-{site.broker.port}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    monkeypatch.setenv("WATCHDOG_USEC", "1")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(60)
        site.start(heartbeat_file=site.folder / "beat")
        assert systemd.recv(99) == b"READY=1\nWATCHDOG=1"
        # Opening a pipe that nobody reads blocks for ever, as a dying disk would.
        os.mkfifo(site.folder / "state/home.played.recent.json")
        site.wire.publish(topics.CLOCK, site.time.isoformat())
        site.wait(lambda: site.wire.heard[topics.MODULATION])
        last_beat = (site.folder / "beat").stat().st_mtime_ns
        site.wire.publish(topics.INDOOR, "20")
        systemd.settimeout(0.5)
        with pytest.raises(TimeoutError):  # noqa: PT012
            for _ in range(600):
                systemd.recv(99)
                site.wire.publish(topics.INDOOR, "20")
        assert (site.folder / "beat").stat().st_mtime_ns == last_beat
        assert site.agent.exit_code is None
