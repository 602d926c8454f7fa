import getpass
import json
import re
import shutil
import subprocess
import sys
from datetime import UTC
from pathlib import Path

import jinja2
import pytest
import yaml

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.inputs.readings import Inputs
from heatpilot.edge_agent.settings import Settings, load_settings
from heatpilot.shared import topics
from tests.support.site import MONDAY_NOON, Site, needs_mosquitto

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_the_example_settings_command_nothing_and_every_comment_works(tmp_path):
    assert load_settings(DEPLOY / "edge.toml").mode == "shadow"
    uncommented = re.sub(r"^# (\[|\w+ = )", r"\1", (DEPLOY / "edge.toml").read_text(), flags=re.M)
    (tmp_path / "edge.toml").write_text(uncommented)
    settings = load_settings(tmp_path / "edge.toml")
    assert (settings.output.kind, settings.prices.zone) == ("curve_shift", "DE-LU")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = (DEPLOY / "heatpilot-edge.service").read_text()
    # It also checks that the program exists, and that is installed elsewhere here.
    here = tmp_path / "heatpilot-edge.service"
    here.write_text(unit.replace("/opt/heatpilot/bin/heatpilot-edge", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", here], capture_output=True, text=True)
    assert done.returncode == 0
    assert "heatpilot" not in done.stderr


@needs_mosquitto
def test_the_acl_lets_the_agent_work_and_nobody_else_command(tmp_path):
    passwords = tmp_path / "passwords"
    passwords.write_text("heatpilot:a\nhomeassistant:b\n")
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)
    # The test's own tick is the one thing that Home Assistant does not publish.
    acl = (DEPLOY / "mosquitto/acl").read_text() + "topic write heatpilot/home/clock\n"
    (tmp_path / "acl").write_text(acl)
    config = (DEPLOY / "mosquitto/mosquitto.conf").read_text().replace("listener 1883", "")
    config = re.sub(r"/run/secrets/mosquitto_|/mosquitto/\w+/", f"{tmp_path}/", config)
    config += f"user {getpass.getuser()}"
    with Site(tmp_path, broker_config=config, username="homeassistant", password="b") as site:
        site.start(broker={"username": "heatpilot", "password": "a"})
        entities = site.listen("homeassistant/#")
        site.wire.publish(topics.MODULATION, "1")
        assert site.step()["mode"] == "actor"
        assert [round(float(text), 3) for text in site.wire.heard[topics.MODULATION]] == [0.4]
        assert len(entities) == 10


def test_the_compose_file_names_real_settings_and_files(monkeypatch):
    agent = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["agent"]
    for name, value in (agent["environment"] | {"HEATPILOT_TIMEZONE": "UTC"}).items():
        monkeypatch.setenv(name, value)
    broker = load_settings(DEPLOY / agent["volumes"][0].split(":")[0]).broker
    assert (broker.host, broker.password_file.name) == ("mosquitto", agent["secrets"][0])
    assert (DEPLOY / agent["build"]["context"] / agent["build"]["dockerfile"]).exists()


def test_what_the_automations_publish_is_what_the_agent_reads():
    noon, one = "2026-01-12T12:00:00+00:00", "2026-01-12T13:00:00+00:00"
    home = jinja2.Environment()
    home.filters["to_json"] = json.dumps
    home.globals |= {
        "states": lambda entity: "68",
        "state_attr": lambda entity, name: "°F",
        "today": {"SE3": [{"start": noon, "end": one, "price": 250}]},
        "reply": {"weather.forecast_home": {"forecast": [{"datetime": noon, "temperature": 23}]}},
    }
    inputs, now = Inputs(Settings()), Now(MONDAY_NOON.timestamp(), 0.0)
    for automation in yaml.safe_load((DEPLOY / "home-assistant.yaml").read_text())[:3]:
        data = automation["actions"][-1]["data"]
        payload = home.from_string(data["payload"]).render(automation["variables"] | home.globals)
        inputs.receive(Message(data["topic"], payload.encode()), now, UTC)
    seen = inputs.readings(now, "UTC")
    assert (seen.indoor_c, seen.price, seen.outdoor_ahead_c) == (20, [0.25] * 4, [-5] * 4)
