from datetime import datetime

import numpy as np
import pytest

from heatpilot.models import WET_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.evaluation.runs import run_actor
from heatpilot.trainer.hil.bench import agent_settings, open_bench
from heatpilot.trainer.hil.checks import judge
from heatpilot.trainer.hil.play import play, play_week
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.hil.wet_home import scenario_for
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, EXAMPLE_WET_HOME, read_house
from tests.support.actors import echo, sensible, write_actor
from tests.support.site import MOSQUITTO

HOUSE = read_house(EXAMPLE_HOUSE)


def season(first_day, days):
    return generated_season(1, datetime.fromisoformat(first_day), days + 1, "Europe/Berlin")


def assert_equals_its_evaluation(run, path, house, week, atol):
    evaluated = run_actor(ActorFile.load(path), house, Conditions.of(house, [week]))
    for name in "indoor_c", "modulation", "electricity_kwh":
        np.testing.assert_allclose(run[name], evaluated[name], atol=atol)


def played(actor, scenario, real_time=False):
    settings = agent_settings(actor, HOUSE, "Europe/Berlin", scenario, real_time=real_time)
    with open_bench(settings, mosquitto=MOSQUITTO) as bench:
        return play(bench, scenario, HOUSE, season("2026-01-12", 8), real_time=real_time)


def failures(run):
    return [check for check in judge(run) if not check.passed]


def test_a_week_with_a_clock_change_equals_its_evaluation(tmp_path):
    actor, week = write_actor(tmp_path / "actor.onnx"), season("2026-03-23", 7)
    through_mqtt = play_week(actor, HOUSE, week)
    assert through_mqtt.modulation.std() > 0.1
    assert_equals_its_evaluation(through_mqtt, actor, HOUSE, week, 1e-5)


def test_so_does_a_fast_real_home_through_takeovers_and_overheating(tmp_path, real_data):
    house, days = read_house(real_data / "buildings/home_1404.json"), season("2026-01-12", 3)
    actor = write_actor(tmp_path / "actor.onnx", sensible(gain_per_k=0.15))
    through_mqtt = play_week(actor, house, days)
    assert np.abs(np.diff(through_mqtt.indoor_c)).max() > 5
    assert_equals_its_evaluation(through_mqtt, actor, house, days, 1e-4)


@pytest.mark.parametrize("output", ["flow_temperature", "curve_shift", "power_cap", "sg_ready"])
def test_each_output_keeps_the_house_warm_and_hands_back_at_a_kill(tmp_path, output):
    kill = {"kind": "agent_killed", "at_hours": 12, "hours": 0.5}
    is_shift = output == "curve_shift"
    faults, own_setting = ([kill], 1) if is_shift else ([], None)
    scenario = Scenario(
        days=1.5, output=output, faults=faults, own_setting=own_setting, daily_hot_water=True
    )
    run = played(write_actor(tmp_path / "actor.onnx"), scenario)
    assert not failures(run)
    assert len({step.setting for step in run.exchanges}) > 1
    if scenario.faults:
        assert run.exchanges[47].setting != run.exchanges[48].setting == 1


def test_a_sensor_that_reads_warm_does_not_leave_the_house_cold(tmp_path):
    lies = [
        {"kind": "offset", "value": 5, "at_hours": 35, "hours": 12},
        {"kind": "stuck", "at_hours": 70, "hours": 12},
        {"kind": "silent", "at_hours": 108, "hours": 12},
    ]
    run = played(
        write_actor(tmp_path / "actor.onnx"), Scenario(days=5, faults=lies, max_under_band_k=0.8)
    )
    assert not failures(run)
    assert "does not fit" in run.exchanges[150].status["problems"][1]


def test_in_real_time_the_agent_follows_its_own_clock(tmp_path):
    actor = write_actor(tmp_path / "actor.onnx", echo("known_slots", 0.005))
    run = played(actor, Scenario(days=1 / 96), real_time=True)
    assert run.breakdown is None
    assert run.trajectory.modulation.item() == run.exchanges[0].commands[-1] > 0


def test_an_agent_that_dies_is_a_failure_with_its_last_words():
    with open_bench({"timezone": "Mars"}, mosquitto=MOSQUITTO) as bench:
        run = play(bench, Scenario(days=1), HOUSE, season("2026-01-12", 1))
    assert "exited with 2" in failures(run)[0].detail
    assert "not a time zone" in run.breakdown


def test_a_wet_home_is_played_with_its_tank_and_both_levers_are_handed_back_at_a_kill():
    house = read_house(EXAMPLE_WET_HOME)
    kill = {"kind": "agent_killed", "at_hours": 40, "hours": 2}
    scenario = scenario_for(house, Scenario(days=3, faults=[kill]))
    settings = agent_settings(WET_ACTOR, house, "Europe/Berlin", scenario)
    with open_bench(settings, mosquitto=MOSQUITTO) as bench:
        run = play(bench, scenario, house, season("2026-02-14", 4))
    assert not failures(run)
    assert "hot water" in [check.name for check in judge(run)]
    assert (
        min(
            len({step.setting for step in run.exchanges}),
            len({step.tank for step in run.exchanges}),
        )
        > 1
    )
