import pytest

from heatpilot.edge_agent.outputs import SG_BLOCK, payload
from heatpilot.shared import topics
from tests.support.actors import echo, steady

HEATING_MODE = "panasonic_heat_pump/main/Heating_Mode"


def drive(desk, wishes):
    """For an actor that echoes `applied`. Returns what was written."""
    for wish in wishes:
        desk.hear(topics.APPLIED, wish)
        desk.step()
    return [value for value in desk.writes if value is not None]


@pytest.mark.parametrize(
    ("output", "modulation", "sent"),
    [
        ({"preset": "otgw", "device": "gw", "flow_at_full_c": 50}, 0.5, "35.5"),
        ({"preset": "otgw", "device": "gw", "flow_at_full_c": 50}, 0.0, "20"),
        ({"preset": "ems-esp-flow", "flow_at_full_c": 35}, 1.0, "35"),
        ({"preset": "ems-esp-flow", "flow_at_full_c": 60}, 1.0, "60"),
        ({"preset": "heishamon-flow", "neutral": 35, "highest": 50}, 0.25, "28"),
        ({"preset": "heishamon-shift"}, 1.0, "5"),
        ({"preset": "heishamon-shift"}, 20.5 / 35, "0"),
        ({"preset": "heishamon-demand"}, 1.0, "234"),
        ({"preset": "ems-esp-cap"}, 0.25, "25"),
        ({"preset": "espaltherma"}, 0.0, "1"),
        ({"preset": "espaltherma"}, 0.5, "0"),
        ({"preset": "espaltherma"}, 1.0, "2"),
        ({"kind": "sg_ready"}, 1.0, "3"),
    ],
)
def test_a_modulation_becomes_the_devices_own_value(desk_with, output, modulation, sent):
    desk = desk_with(steady(modulation), output=output)
    desk.hear(HEATING_MODE, int(desk.settings.output.kind == "flow_temperature"))
    desk.step()
    assert payload(desk.settings.output, desk.plan.send) == sent


def test_the_last_write_of_a_spent_budget_is_never_for_less_heat(desk_with):
    desk = desk_with(echo("applied"), output={"kind": "power_cap"})
    drive(desk, [1, 0] * 100)
    for step in range(2, len(desk.writes) - 1):
        if desk.writes[step] == 0:
            assert desk.writes[step + 1] == 100
    assert 0 in desk.writes[100:]


def test_sg_ready_blocks_for_two_hours_at_most_and_then_rests(desk_with):
    desk = desk_with(steady(0.0), output={"kind": "sg_ready"})
    blocked = [desk.step()["output"] == SG_BLOCK for _ in range(32)]
    assert blocked == ([True] * 8 + [False] * 8) * 2


def test_a_pump_in_an_unknown_or_the_other_mode_gets_no_write(desk_with):
    desk = desk_with(steady(1.0), output={"preset": "heishamon-shift"})
    desk.step()
    desk.hear(HEATING_MODE, 1)
    desk.step()
    assert desk.writes == [None, None]
    assert "set up for a curve_shift" in desk.plan.problem


def test_nothing_is_written_during_a_defrost(desk_with):
    desk = desk_with(echo("applied"), output={"preset": "heishamon-shift"})
    desk.hear(HEATING_MODE, 0)
    drive(desk, [1])
    desk.hear("panasonic_heat_pump/main/Defrosting_State", "1")
    assert drive(desk, [0, 0]) == [5]


def test_without_a_read_back_the_setting_says_what_was_applied(desk_with):
    desk = desk_with(steady(1.0), output={"kind": "curve_shift"})
    desk.step()
    assert desk.plan.applied == pytest.approx(20.5 / 35 + 5 / 30)


@pytest.mark.parametrize("kind", ["curve_shift", "power_cap", "sg_ready"])
def test_with_the_room_unknown_the_pump_gets_its_own_curve_back(desk_with, kind):
    desk = desk_with(output={"kind": kind})
    assert desk.step(indoor_c=None, outdoor_c=19)["output"] >= desk.settings.output.neutral
