"""What owners ask for in time, and settings that change without a restart."""

import sys
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from heatpilot.edge_agent import owner
from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs.payloads import BadPayload
from heatpilot.edge_agent.settings import load_settings
from heatpilot.edge_agent.setup import SettingsWatch
from heatpilot.edge_agent.state import Owner
from heatpilot.shared import topics
from heatpilot.trainer.hil.processes import Process, agent_environment
from tests.support.actors import write_wet_actor
from tests.support.in_process import InProcessAgent
from tests.support.site import MONDAY_NOON

NOW, BERLIN = Now(MONDAY_NOON.timestamp(), 0.0), ZoneInfo("Europe/Berlin")
FLAT = {"lower_c": 20, "upper_c": 23}
FILE = """
[schedule]
lower_c = {}
upper_c = 24
[tariff]
spot_factor = 0
fee_per_kwh = {}
"""


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2026-01-20", "2026-01-20T00:00:00+01:00"),
        ("2026-04-01 18:00:00", "2026-04-01T18:00:00+02:00"),
        ('"2026-01-13T05:00Z"', "2026-01-13T06:00:00+01:00"),
        ("6:30", "2026-01-13T06:30:00+01:00"),
        ("19:00:00", "2026-01-12T19:00:00+01:00"),
        ("None", None),
        ("", None),
    ],
)
def test_times_are_local_unless_they_say_otherwise(text, meant):
    chosen = owner.choose_hot_water_by(Owner(hot_water_by_s=9e9), text.encode(), NOW, BERLIN)
    assert owner.requests(chosen, NOW, BERLIN)["hot_water_by"] == meant


@pytest.mark.parametrize("text", ["2026-01-11", "2062-01-20", "soon", "25:00", "13.1.2026"])
def test_a_time_that_is_past_far_or_unclear_is_refused(text):
    with pytest.raises(BadPayload):
        owner.choose_away_until(Owner(), text.encode(), NOW, BERLIN)


def test_away_until_lowers_the_band_and_raises_it_again_in_time(agent_with):
    agent = agent_with(schedule=FLAT)
    agent.own(away_until_s=(MONDAY_NOON + timedelta(hours=60)).timestamp())
    lower_c = [agent.step(minutes=600)["lower_c"] for _ in range(8)]
    assert lower_c == pytest.approx([16, 16, 16, 17, 18, 19, 20, 20], abs=0.03)


def test_away_until_ends_the_mode_away_but_never_shadow_and_auto_cancels_it():
    modes = [
        owner.choose_away_until(Owner(mode=mode), b"2026-01-20", NOW, BERLIN)
        for mode in ("away", "shadow", "off")
    ]
    assert [chosen.mode for chosen in modes] == ["auto", "shadow", "off"]
    assert owner.choose_mode(modes[0], b"auto").away_until_s is None


def test_the_tank_is_set_high_for_two_hours_before_hot_water_is_wanted(tmp_path):
    tank, tariff = {"neutral": 50, "hygiene_days": 0}, {"spot_factor": 0, "fee_per_kwh": 0.3}
    actor = write_wet_actor(tmp_path / "wet.onnx", 0.0, 42.0)
    agent = InProcessAgent(actor, output={"kind": "curve_shift"}, hot_water=tank, tariff=tariff)
    agent.own(hot_water_by_s=(MONDAY_NOON + timedelta(hours=3)).timestamp())
    values = [agent.step(21 + k % 2 / 10)["tank_output"] for k in range(14)]
    assert values == [42] * 4 + [55] * 8 + [42] * 2


def start_with(site, config):
    site.wire.connect()
    command = [sys.executable, "-m", "heatpilot.edge_agent", "run", "--config", str(config)]
    site.agent = Process(command, site.folder / "agent.log", agent_environment(site.settings()))
    site.agents.append(site.agent)
    site.agent.start()
    site.wait_until("online")


def test_a_running_agent_takes_requests_and_a_changed_file(site):
    (config := site.folder / "edge.toml").write_text(FILE.format(20, 0.3))
    start_with(site, config)
    site.wire.publish(topics.SET_AWAY_UNTIL, "2026-02-01")
    site.wire.publish(topics.SET_HOT_WATER_BY, "06:00")
    status = site.step()
    assert (status["lower_c"], status["price"]) == (16, 0.3)
    assert "add [hot_water]" in status["problems"][0]
    site.stop(kill=True)
    start_with(site, config)
    assert site.step()["away_until"] == "2026-02-01T00:00:00+00:00"

    site.wire.publish(topics.SET_AWAY_UNTIL, "none")
    config.write_text(FILE.format(20.5, 0.25))
    status = site.step()
    assert (status["lower_c"], status["price"], status["problems"]) == (20.5, 0.25, [])
    config.write_text(FILE.format("warm", 0.2))
    status = site.step()
    assert (status["lower_c"], status["price"], status["mode"]) == (20.5, 0.25, "actor")
    assert "edge.toml" in status["problems"][0]


def test_other_changes_wait_for_a_restart_and_say_so(tmp_path):
    (config := tmp_path / "edge.toml").write_text(FILE.format(20, 0.3))
    watch = SettingsWatch(load_settings(config))
    config.write_text("")
    assert not watch.look()
    config.write_text('site = "other"' + FILE.format(21, 3) + 'currency = "SEK"')
    assert watch.look()
    settings = watch.settings
    assert (settings.site, settings.schedule.lower_c, settings.tariff.fee_per_kwh) == (
        "home",
        21,
        0.3,
    )
    assert "restart the agent for the change of site, tariff" in watch.problem
