"""The real process, on a real broker."""

import json
import subprocess
import sys
from pathlib import Path

import jinja2
import pytest

from heatpilot.shared import topics
from tests.support.actors import counting, steady, write_actor
from tests.support.in_process import price_rows

SHIFT = "panasonic_heat_pump/commands/SetZ1HeatRequestTemperature"


def play_a_panasonic(site, shift=2):
    for name, value in {"Heating_Mode": 0, "Z1_Heat_Request_Temp": shift}.items():
        site.wire.client.publish(f"panasonic_heat_pump/main/{name}", value)


def test_the_promised_topics_and_payloads(site):
    write_actor(site.actor, steady(0.5), actuators=3)
    site.start(timezone="Europe/Berlin")
    site.wire.publish(topics.PRICES, price_rows(site.time, [0.3] * 30))
    for _ in range(2):
        status = site.step()
        assert [site.wire.heard[name] for name in topics.ACTUATORS] == [["0.5"], ["0.25"], ["0.75"]]
    assert status["time"] == "2026-01-12T13:15:00+01:00"
    assert (status["mode"], status["modulation"], status["problems"]) == ("actor", 0.5, [])
    assert "Heating at 50%" in status["reason"]
    assert "torch" not in Path(f"/proc/{site.agent.pid}/maps").read_text()

    assert site.stop() == 0
    site.wire.connect()
    site.wait(lambda: len(site.wire.latest) >= 2)
    assert site.wire.latest.keys() == {topics.STATUS, topics.AVAILABILITY}
    log = (site.folder / "state/home.played.log.jsonl").read_text().splitlines()
    assert [json.loads(line)["applied"] for line in log] == [0, 0.5]


def test_the_edge_imports_nothing_of_the_trainer():
    probe = (
        "import sys, heatpilot.edge_agent.daemon, heatpilot.edge_agent.check; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"torch", "onnx", "pandas", "scipy", "typer", "heatpilot.trainer"} & set(loaded)


def test_a_kill_loses_neither_memory_nor_the_owners_choices_nor_the_houses_limits(site):
    write_actor(site.actor, counting, limits={"min_modulation": 0.005, "frost_c": 14})
    site.start()
    site.wire.publish(topics.SET_TARGET, "20.5")
    site.step()
    site.step()
    site.stop(kill=True)
    site.start()
    status = site.step()
    assert (status["modulation"], status["target_c"]) == (pytest.approx(0.02), 20.5)

    site.stop(kill=True)
    site.actor.write_bytes(b"damaged")
    site.start()
    assert [site.step(c)["cause"] for c in (20, 13)] == ["no_actor", "frost"]


@pytest.mark.parametrize("ending", ["exit", "kill", "shadow"])
def test_the_pump_gets_its_owners_setting_back(site, ending):
    write_actor(site.actor, steady(1.0))
    site.start(output={"preset": "heishamon-shift"})
    play_a_panasonic(site)
    written = site.listen(SHIFT)
    site.step()
    if ending == "shadow":
        site.wire.publish(topics.SET_MODE, "shadow")
        assert site.step()["mode"] == "shadow"
    else:
        site.stop(kill=ending == "kill")
    site.wait(lambda: len(written) >= 2)
    assert written == ["5", "2"]


def test_no_will_is_armed_while_the_pump_has_its_own_setting(site):
    write_actor(site.actor, steady(0.0))
    site.start(output={"preset": "heishamon-shift"})
    play_a_panasonic(site)
    written = site.listen(SHIFT)
    site.step()
    site.wire.client.publish("panasonic_heat_pump/main/Operating_Mode_State", "1")
    assert site.step()["handed_back"] == "cooling"
    site.stop(kill=True)
    site.start(output={"preset": "heishamon-shift"})
    site.step()
    assert written == ["-5", "2"]


def test_a_write_is_repeated_when_its_bridge_returns(site):
    write_actor(site.actor, steady(1.0))
    site.start(output={"kind": "sg_ready", "availability_topic": "relay/LWT"})
    site.step()
    site.wire.client.publish("relay/LWT", "Offline")
    assert "bridge is offline" in site.step()["problems"][0]
    assert site.wire.heard["command/sg_ready"] == []
    site.wire.client.publish("relay/LWT", "Online")
    site.step()
    assert site.wire.heard["command/sg_ready"] == ["3"]


@pytest.mark.parametrize("kill", [False, True])
def test_a_home_assistant_that_was_away_finds_the_hand_back(site, kill):
    write_actor(site.actor, steady(1.0))
    lever = {"kind": "curve_shift", "lowest": -5, "highest": 5, "neutral": 0}
    site.start(output={"preset": "home-assistant-number"} | lever)
    site.wire.publish(topics.SETPOINT, "1")
    site.step()
    site.stop(kill=kill)
    site.wait(lambda: site.wire.heard["command/curve_shift"] == ["5", "1"])
    site.wire.connect()
    site.wait(lambda: site.wire.latest.get("command/curve_shift") == "1")


def test_shadow_mode_records_but_commands_nothing_even_as_a_will(site):
    site.start(mode="shadow", output={"preset": "heishamon-shift"})
    play_a_panasonic(site)
    written = site.listen(SHIFT)
    status = site.step()
    site.stop(kill=True)
    assert (status["mode"], status["modulation"]) == ("shadow", pytest.approx(0.4))
    assert not written + site.wire.heard[topics.MODULATION]
    assert (site.folder / "state/home.played.log.jsonl").exists()


def test_retained_commands_and_ticks_are_not_replayed(site):
    site.wire.connect()
    site.wire.publish(topics.SET_MODE, "off", retain=True)
    site.wire.publish(topics.CLOCK, "2030-01-01T00:00Z", retain=True)
    site.start()
    status = site.step()
    assert (status["mode"], len(site.wire.heard[topics.MODULATION])) == ("actor", 1)


def test_home_assistant_finds_entities_that_work(site):
    site.start(plan=False)
    configs = site.listen("homeassistant/+/heatpilot_home/+/config")
    site.wait(lambda: len(configs) == 8)
    entities = {entity["name"]: entity for entity in map(json.loads, configs)}
    site.wire.client.publish(entities["Mode"]["command_topic"], "away")
    site.wire.client.publish(entities["Comfort target"]["command_topic"], "21.5")
    site.wire.client.publish("homeassistant/status", "online")
    status = site.step()
    shown = {
        name: jinja2.Template(entity["value_template"]).render(value_json=status)
        for name, entity in entities.items()
    }
    assert shown == {
        "Mode": "away",
        "Comfort target": "21.5",
        "Modulation": "40.0",
        "Control": "actor",
        "Reason": status["reason"],
        "Health": "ON",
        "Away until": "none",
        "Price": "None",
    }
    site.wait(lambda: len(configs) == 16)


def test_on_its_own_clock_it_decides_at_once_when_something_changes(site):
    site.start(clock="system", schedule={"lower_c": 20, "upper_c": 23})
    assert site.status_where(bool)["cause"] == "no_room"
    site.wire.publish(topics.INDOOR, "21")
    site.wire.publish(topics.CAP, "0.1")
    status = site.status_where(lambda status: status["cap"] < 1 and status["indoor_c"])
    assert status["modulation"] <= 0.1


def test_a_flood_and_an_oversized_payload_leave_it_deciding(site):
    site.start()
    site.step()
    for _ in range(3000):
        site.wire.publish(topics.INDOOR, "20.6")
    site.wire.publish(topics.PRICES, b"9" * 3_000_000)
    status = site.step()
    assert status["mode"] == "actor"
    assert any("larger than the limit" in problem for problem in status["problems"])


def test_a_state_folder_that_cannot_be_written_does_not_stop_the_heating(site):
    site.start(state_dir=site.actor / "state")
    status = site.step()
    assert status["mode"] == "actor"
    assert "check state_dir" in status["problems"][0]


def test_a_users_mistake_exits_2_without_a_traceback(site):
    done = site.command("run", broker={"username": "u", "password_file": site.folder / "none"})
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "none: No such file" in done.stderr


def test_check_passes_a_sound_site_and_says_what_to_mend_in_another(site):
    site.wire.connect()
    site.wire.publish(topics.INDOOR, "69.8", retain=True)
    done = site.command("check", "--wait", "1", sensors={"indoor": {"unit": "F"}})
    assert done.returncode == 0
    assert "21 on heatpilot/home/sensor/indoor_c" in done.stdout

    done = site.command("check", "--wait", "1", actor=site.folder / "none.onnx")
    mend = [line for line in done.stdout.splitlines() if line.startswith("MEND")]
    assert done.returncode == 2
    assert "none.onnx" in mend[0]
    assert 'set unit = "F"' in mend[1]


def test_a_reading_published_retained_is_live_until_the_agent_restarts(site):
    site.start()
    site.wire.publish(topics.INDOOR, "20.5", retain=True)
    assert site.step(indoor_c=None)["cause"] == "actor"
    site.stop()
    site.start()
    status = site.step(indoor_c=None)
    assert (status["cause"], status["modulation"] > 0) == ("no_room", True)
