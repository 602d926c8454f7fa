import json

import pytest

from heatpilot.edge_agent import lever
from heatpilot.shared import topics
from heatpilot.shared.levers import SG_BLOCK
from tests.support.actors import echo, steady

PANASONIC, BOSCH = "panasonic_heat_pump/main/", "ems-esp/boiler_data"
FLOW = {"kind": "flow_temperature", "neutral": 35, "highest": 50}
EACH_KIND = [{"kind": "curve_shift"}, {"kind": "power_cap"}, {"kind": "sg_ready"}, FLOW]
each_kind = pytest.mark.parametrize("output", EACH_KIND, ids=lambda output: output["kind"])


def panasonic(agent, **values):
    usual = {"Heating_Mode": 0, "Z1_Sensor_Settings": 0, "Z1_Heat_Request_Temp": 0}
    for name, value in (usual | values).items():
        if PANASONIC + name in agent.inputs.receivers:
            agent.hear(PANASONIC + name, value)


def bosch(agent, **values):
    agent.hear(BOSCH, json.dumps({"hpactivity": "heating", "hpmaxpower": 100} | values))


def sent(agent):
    return [value for value in agent.writes if value is not None]


def drive(agent, wishes, **readings):
    """For an actor that echoes `applied`, with a room sensor that is plainly alive."""
    for step, wish in enumerate(wishes):
        agent.hear(topics.APPLIED, wish)
        status = agent.step(**{"indoor_c": 20.5 + step % 2 / 10} | readings)
    return status


@pytest.mark.parametrize(
    ("output", "modulation", "payload"),
    [
        ({"preset": "otgw", "device": "gw", "flow_at_full_c": 50}, 0.5, "35.5"),
        ({"preset": "otgw", "device": "gw", "flow_at_full_c": 50}, 1e-6, "20"),
        ({"preset": "ems-esp-flow", "flow_at_full_c": 35}, 1.0, "35"),
        ({"preset": "ems-esp-flow", "flow_at_full_c": 60}, 1.0, "60"),
        ({"preset": "heishamon-flow", "neutral": 35, "highest": 50}, 0.25, "28"),
        ({"preset": "heishamon-shift"}, 1.0, "5"),
        ({"preset": "heishamon-shift"}, 1e-6, "-5"),
        ({"preset": "heishamon-demand"}, 0.5, "134"),
        ({"preset": "heishamon-demand"}, 0.0, "82"),
        ({"preset": "ems-esp-cap"}, 0.5, "50"),
        ({"preset": "ems-esp-cap"}, 0.1, "30"),
        ({"preset": "espaltherma"}, 1e-6, "1"),
        ({"preset": "espaltherma"}, 1.0, "2"),
        ({"kind": "sg_ready"}, 1.0, "3"),
    ],
)
def test_a_modulation_becomes_the_devices_own_value(agent_with, output, modulation, payload):
    agent = agent_with(steady(modulation), output=output)
    is_flow = agent.settings.output.kind == "flow_temperature"
    panasonic(agent, Heating_Mode=int(is_flow), Z1_Heat_Request_Temp=35 * is_flow)
    bosch(agent)
    agent.step()
    assert agent.settings.output.payload(agent.write.send) == payload


@pytest.mark.parametrize(
    ("preset", "values", "cause"),
    [
        ("heishamon-shift", {"Heating_Mode": 1}, "set up for a curve_shift"),
        ("heishamon-shift", {"Z1_Heat_Request_Temp": 21}, "reports 21, which is no curve_shift"),
        ("heishamon-shift", {"Z1_Sensor_Settings": 2}, "follows a room thermostat"),
        ("heishamon-flow", {"Heating_Mode": 1, "Z1_Sensor_Settings": 3}, "room thermostat"),
    ],
)
def test_a_pump_that_would_misread_a_write_gets_neither_it_nor_a_will(
    agent_with, preset, values, cause
):
    flow = {"neutral": 35, "highest": 50} if "flow" in preset else {}
    agent = agent_with(steady(1.0), output={"preset": preset} | flow)
    agent.step()
    panasonic(agent, **values)
    assert cause in agent.step()["problems"][0]
    assert (sent(agent), agent.write.will) == ([], None)


def test_the_owners_setting_is_what_is_handed_back_and_it_follows_their_changes(agent_with):
    agent = agent_with(steady(0.0), output={"preset": "heishamon-shift"})
    panasonic(agent, Z1_Heat_Request_Temp=2)
    agent.step()
    assert (agent.write.send, agent.write.will) == (-5, 2)
    agent.own(mode="shadow")
    agent.step()
    # A read-back that comes late is our own value, and not the owner's.
    for reported in (-5, 2, 1):
        panasonic(agent, Z1_Heat_Request_Temp=reported)
        agent.step()
    assert (sent(agent), agent.write.will) == ([-5, 2, 2], None)
    agent.own(mode="auto")
    agent.step()
    assert agent.write.will == 1


def test_a_cap_that_the_owner_has_lowered_is_never_exceeded(agent_with):
    agent = agent_with(echo("applied"), output={"preset": "ems-esp-cap"})
    bosch(agent, hpmaxpower=85)
    drive(agent, [0.4])
    bosch(agent, hpmaxpower=40)
    drive(agent, [1.0])
    assert sent(agent) == [40, 85]


@each_kind
@pytest.mark.parametrize(
    ("readings", "why"),
    [({"indoor_c": None}, "no_room"), ({"indoor_c": 29, "outdoor_c": 24}, "summer")],
)
def test_with_no_room_or_no_need_for_heat_the_pump_is_left_alone(agent_with, output, readings, why):
    agent = agent_with(steady(0.0), output=output, limits={"min_modulation": 0.2})
    assert {agent.step(**readings)["handed_back"] for _ in range(96)} == {why}
    assert (sent(agent), agent.write.will) == ([], None)


@pytest.mark.parametrize("mode", ["auto", "off", "away"])
@pytest.mark.parametrize("activity", ["hot water", "cooling"])
def test_a_cap_is_lifted_for_hot_water_and_cooling(agent_with, mode, activity):
    agent = agent_with(steady(0.0), output={"preset": "ems-esp-cap"}, mode=mode)
    agent.own(mode=mode)
    bosch(agent)
    agent.step()
    for _ in range(12):
        bosch(agent, hpactivity=activity, hpmaxpower=sent(agent)[-1])
        agent.step()
    assert sent(agent) == [30, 100]


def test_nothing_is_written_over_a_cooling_flow(agent_with):
    agent = agent_with(steady(0.5), output={"preset": "ems-esp-flow", "flow_at_full_c": 50})
    bosch(agent, hpactivity="cooling", selflowtemp=15)
    agent.step()
    assert sent(agent) == []


def test_an_activity_in_another_language_is_named(agent_with):
    agent = agent_with(output={"preset": "ems-esp-cap"})
    bosch(agent, hpactivity="Warmwasser")
    assert "neither on nor off" in agent.step()["problems"][-1]


@pytest.mark.parametrize("kind", ["sg_ready", "power_cap"])
def test_with_no_word_of_hot_water_a_pause_lasts_two_hours_and_rests_as_long(agent_with, kind):
    agent = agent_with(echo("applied"), output={"kind": kind})
    neutral = agent.settings.output.neutral
    paused = [drive(agent, [0], indoor_c=21 + n % 2 / 10)["output"] < neutral for n in range(32)]
    assert paused == ([True] * 8 + [False] * 8) * 2


def test_off_does_not_block_the_hot_water_but_says_so(agent_with):
    agent = agent_with(output={"kind": "sg_ready"})
    agent.own(mode="off")
    assert "switch the heating off at the pump" in agent.step()["problems"][0]
    assert sent(agent) == []

    agent = agent_with(output={"kind": "sg_ready", "heats_water": False})
    agent.own(mode="off")
    assert agent.step()["output"] == SG_BLOCK


def test_off_stays_off_when_the_room_sensor_falls_silent(agent_with):
    agent = agent_with(output={"kind": "curve_shift"})
    agent.own(mode="off")
    agent.step(21)
    assert {agent.step(None)["output"] for _ in range(96)} == {-5}


@pytest.mark.parametrize("indoor_c", [19.0, None])
def test_a_grids_cap_outranks_a_spent_budget_and_a_hand_back(agent_with, indoor_c):
    agent = agent_with(echo("applied"), output={"kind": "power_cap", "heats_water": False})
    drive(agent, [1, 0.3] * 10)
    for _ in range(11):
        agent.step(indoor_c)
    agent.hear(topics.CAP, 0.105)
    assert agent.step(indoor_c)["output"] == 10
    agent.hear(topics.CAP, 1)
    assert agent.step(indoor_c)["output"] == 100


@pytest.mark.parametrize(("preset", "value"), [("ems-esp-cap", 10), ("heishamon-demand", 82)])
def test_a_cap_goes_as_low_as_the_pump_takes_it_and_a_miss_is_named(agent_with, preset, value):
    agent = agent_with(steady(1.0), output={"preset": preset})
    bosch(agent)
    agent.hear(topics.CAP, 0.1)
    status = agent.step()
    assert sent(agent) == [value]
    assert any("cannot be capped" in problem for problem in status["problems"]) == (value == 82)


@pytest.mark.parametrize(("indoor_c", "value"), [(9.0, 5), (29.0, -5)])
def test_frost_and_overheat_outrank_a_spent_budget(agent_with, indoor_c, value):
    agent = agent_with(echo("applied"), output={"kind": "curve_shift"})
    drive(agent, [1, 0] * 6)
    assert agent.step(indoor_c)["output"] == value


def test_quick_changes_of_mode_are_obeyed_or_told_that_the_writes_are_spent(agent_with):
    agent = agent_with(steady(0.5), output={"kind": "curve_shift"})
    for mode, value in [("boost", 5), ("off", -5)] * 6:
        agent.own(mode=mode, boost_steps_left=8)
        status = agent.step(minutes=1)
        assert status["output"] == value or "writes to the pump are spent" in status["problems"][0]
    agent.own(mode="auto")
    assert agent.step()["output"] == 0


def test_a_pump_that_keeps_its_value_is_named_believed_and_not_worn_out(agent_with):
    agent = agent_with(steady(0.0), output={"kind": "curve_shift"})
    for step in range(96):
        agent.hear(topics.SETPOINT, 0)
        status = agent.step(21 + step % 2 / 10)
        if step:
            assert "the pump reports 0, but -5 was written" in status["problems"]
    assert status["applied"] > 0.4
    assert 5 < len(sent(agent)) <= 24


def test_wills_count_against_the_budget_so_that_a_crash_loop_ends_handed_back(agent_with):
    agent, wills = agent_with(steady(0.0), output={"kind": "curve_shift"}), 0
    for _ in range(50):
        agent.step(minutes=0.2)
        wills += agent.write.will is not None
        agent.state = type(agent.state)(
            **vars(agent.state) | {"device": lever.after_will(agent.state.device)}
        )
    assert 4 <= len(sent(agent)) + wills <= 8
    assert agent.write.will is None


def test_nothing_is_written_during_a_defrost(agent_with):
    agent = agent_with(echo("applied"), output={"preset": "heishamon-shift"})
    panasonic(agent)
    drive(agent, [1])
    panasonic(agent, Z1_Heat_Request_Temp=5, Defrosting_State=1)
    drive(agent, [0, 0])
    assert sent(agent) == [5]


def test_a_room_under_its_band_gets_at_least_the_pumps_own_curve(agent_with):
    schedule = {"lower_c": 20, "upper_c": 23}
    agent = agent_with(steady(0.0), output={"kind": "curve_shift"}, schedule=schedule)
    assert [agent.step(c)["output"] for c in (20.0, 19.55)] == [-5, 0]
