"""The tank, the meters and several rooms, with an actor of format 2."""

import json
from datetime import timedelta

import pytest

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs import sensors
from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.inputs.sensors import SensorChannel
from heatpilot.edge_agent.settings import Sensor
from heatpilot.models import STARTER_ACTOR, WET_ACTOR
from heatpilot.shared import topics
from tests.support.actors import write_wet_actor
from tests.support.in_process import InProcessAgent, price_rows

TANK = {"lowest": 40, "highest": 55, "neutral": 50}
FLAT_TARIFF = {"spot_factor": 0, "fee_per_kwh": 0.3}
SHIFT = {"kind": "curve_shift"}


@pytest.fixture
def wet_agent(tmp_path):
    def make(heating=-2.0, tank=42.0, **settings):
        actor = write_wet_actor(tmp_path / "wet.onnx", heating, tank)
        usual = {"output": SHIFT, "hot_water": TANK | {"hygiene_days": 0}, "tariff": FLAT_TARIFF}
        return InProcessAgent(actor, **usual | settings)

    return make


def step(agent, tank_c=45.0, **readings):
    """With sensors that are plainly alive."""
    wobble = agent.state.decisions % 2 / 10
    if tank_c is not None:
        agent.hear("sensor/tank_c", tank_c + wobble)
    return agent.step(**{"indoor_c": 21 + wobble} | readings)


def test_the_starter_suits_the_levers():
    assert InProcessAgent(None).actors.path == STARTER_ACTOR
    assert InProcessAgent(None, output=SHIFT).actors.path == WET_ACTOR
    assert InProcessAgent(None, hot_water=TANK).actors.path == WET_ACTOR


def test_the_actors_wishes_are_the_levers_values(wet_agent):
    agent = wet_agent()
    status = step(agent)
    assert (status["mode"], status["output"], status["tank_output"]) == ("actor", -2, 42)
    assert (agent.tank_write.send, agent.tank_write.will, status["problems"]) == (42, 50, [])


def test_without_its_table_the_tank_is_never_touched(wet_agent):
    agent = wet_agent(hot_water=None)
    step(agent)
    assert agent.tank_write is None


def test_the_tank_is_lowered_only_for_some_days_after_it_was_seen_to_disinfect(wet_agent):
    agent = wet_agent(hot_water=TANK | {"hygiene_days": 1})
    assert step(agent)["tank_output"] == 50
    step(agent, tank_c=60)
    values = [step(agent)["tank_output"] for _ in range(98)]
    assert values == [42] * 96 + [50] * 2


@pytest.mark.parametrize(
    ("fault", "steps"),
    [({"indoor_c": None}, 12), ({"tank_c": None}, 12), ({"outdoor_c": None}, 12)],
)
def test_any_fault_hands_the_tank_back_and_is_named(wet_agent, fault, steps):
    agent = wet_agent()
    step(agent)
    status = [step(agent, **fault) for _ in range(steps)][-1]
    assert (status["tank_output"], agent.tank_write.will) == (50, None)
    assert status["problems"]


def test_a_tank_sensor_that_sticks_hands_the_tank_back(wet_agent):
    agent = wet_agent()
    for _ in range(50):
        agent.hear("sensor/tank_c", 47)
        status = step(agent, tank_c=None)
    assert status["tank_output"] == 50
    assert "stood at 47" in status["problems"][0]


def test_a_pump_that_raises_its_own_setpoint_to_disinfect_is_left_to_it(wet_agent):
    agent = wet_agent()
    agent.hear(topics.TANK_SETPOINT, 48)
    step(agent)
    for tank_c in (50, 56, 62):
        agent.hear(topics.TANK_SETPOINT, 65)
        agent.hear(topics.HOT_WATER, 1)
        assert (step(agent, tank_c)["problems"], agent.tank_write.send) == ([], None)
    agent.hear(topics.TANK_SETPOINT, 42)
    agent.hear(topics.HOT_WATER, 0)
    agent.own(mode="shadow")
    step(agent)
    assert agent.tank_write.send == 48


def test_an_actor_of_format_1_leaves_the_tank_alone_and_says_so(agent_with):
    agent = agent_with(hot_water=TANK, tariff=FLAT_TARIFF)
    assert "does not drive a tank" in step(agent)["problems"][0]
    assert agent.tank_write.send is None


@pytest.mark.parametrize(
    ("preset", "heard", "topic"),
    [
        ("heishamon", {"panasonic_heat_pump/main/DHW_Target_Temp": 52}, "commands/SetDHWTemp"),
        ("ems-esp", {"ems-esp/boiler_data": '{"dhw": {"seltemp": 52}}'}, "boiler/dhw/seltemp"),
    ],
)
def test_a_tanks_preset_waits_for_the_owners_setpoint(wet_agent, preset, heard, topic):
    agent = wet_agent(hot_water={"preset": preset, "neutral": 50, "hygiene_days": 0})
    step(agent, tank_c=None)
    assert agent.tank_write.send is None
    agent.hear(*next(iter(heard.items())))
    step(agent, tank_c=None)
    assert (agent.tank_write.send, agent.tank_write.will) == (42, 52)
    assert agent.settings.hot_water.topic.endswith(topic)


def test_meters_reach_the_log_in_watts_and_fees_follow_the_local_time(wet_agent):
    dear = {"start": "13:00", "end": "13:15", "fee_per_kwh": 0.5}
    tariff = {"fee_per_kwh": 0.1, "export_per_kwh": 0.08, "periods": [dear]}
    agent = wet_agent(tariff=tariff, timezone="Europe/Berlin", sensors={"pv": {"unit": "kW"}})
    agent.hear(topics.PRICES, price_rows(agent.time, [0.05]))
    agent.hear(topics.PV, json.dumps([{"start": agent.time.isoformat(), "pv_w": 900}]))
    for name, value in {"pv_w": 1.5, "grid_w": -400, "hot_water": 0.25}.items():
        agent.hear(topics.sensor(name), value)
    status = step(agent)
    assert (status["pv_w"], status["grid_w"], status["hot_water"]) == (1500, -400, 0.25)
    assert agent.seen.price == pytest.approx([0.55, 0.15, 0.15, 0.15])
    assert (status["export_price"], agent.seen.pv_ahead_w) == (0.08, [900] * 4)


def test_on_its_own_clock_a_power_is_averaged_over_the_step():
    channel = SensorChannel(Sensor(), sensors.POWER)
    for at_s, watts in (0, 2000), (300, 20), (880, 3000):
        channel.receive(Message("t", str(watts).encode()), Now(at_s, at_s), None)
        channel.step_mean(Now(at_s, at_s))
    mean_w = (300 * 2000 + 580 * 20 + 20 * 3000) / 900
    assert channel.step_mean(Now(900, 900)) == pytest.approx(mean_w)


def test_the_coldest_room_against_its_own_band_counts_and_one_may_drop_out(wet_agent):
    agent = wet_agent(sensors={"rooms": [{"topic": "bed", "band_offset_k": -3}]})
    for number in range(100):
        agent.hear("bed", 17.5 + number % 2 / 10)
        status = step(agent, indoor_c=22.8)
    assert status["indoor_c"] == pytest.approx(20.6)
    agent.time += timedelta(hours=1)
    status = [step(agent, indoor_c=22.8) for _ in range(8)][-1]
    assert (status["mode"], status["indoor_c"]) == ("actor", 22.8)
    assert status["problems"] == ["the room on bed is stale or missing"]


def test_the_real_daemon_hands_back_both_levers_when_it_is_killed(site):
    write_wet_actor(site.actor, -2.0, 42.0)
    site.start(output=SHIFT, hot_water=TANK | {"hygiene_days": 0}, tariff=FLAT_TARIFF)
    site.step(21)
    assert site.wire.heard[topics.MODULATION]
    site.stop(kill=True)
    heard = site.wire.heard
    site.wait(
        lambda: (
            (heard["command/curve_shift"], heard["command/tank_c"]) == (["-2", "0"], ["42", "50"])
        )
    )


@pytest.mark.parametrize(("indoor_c", "shift"), [(19.8, 5), (21, 3), (22.7, 0), (23, -5)])
def test_the_warmer_the_room_the_less_of_a_boost_it_gets(wet_agent, indoor_c, shift):
    agent = wet_agent(heating=5.0, schedule={"lower_c": 20, "upper_c": 23})
    statuses = [agent.step(indoor_c) for _ in range(6)]
    assert {(status["mode"], status["output"]) for status in statuses} == {("actor", shift)}
