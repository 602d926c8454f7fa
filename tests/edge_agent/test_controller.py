from datetime import timedelta

import pytest

from heatpilot.edge_agent import owner
from heatpilot.edge_agent.payloads import BadPayload
from heatpilot.shared import topics
from heatpilot.shared.schedule import Schedule
from tests.support.actors import counting, echo, nan_when_warm, steady, write_actor
from tests.support.desk import Desk, price_rows

FLAT = Schedule(lower_c=20, upper_c=23)


def modulations(desk, steps, **readings):
    return [desk.step(**readings)["modulation"] for _ in range(steps)]


def test_limits_schedule_and_zone_come_from_the_actor_unless_configured(desk_with):
    info = {"limits": {"min_modulation": 0.5, "max_ramp_per_step": 0.1}, "timezone": "Asia/Tokyo"}
    info["schedule"] = Schedule(lower_c=19, upper_c=22)
    status = desk_with(steady(0.9), info, timezone=None).step()
    assert (status["modulation"], status["lower_c"], status["time"][-6:]) == (0.5, 19, "+09:00")
    status = desk_with(steady(0.9), info, limits={"min_modulation": 0.3}, schedule=FLAT).step()
    assert (status["modulation"], status["lower_c"], status["time"][-6:]) == (0.3, 20, "+00:00")


def test_the_actor_sees_the_tariff(desk_with):
    desk = desk_with(echo("price"), tariff={"fee_per_kwh": 0.1, "vat_percent": 25})
    desk.hear(topics.PRICES, price_rows(desk.time, [0.3]))
    assert desk.step()["modulation"] == pytest.approx(0.5)


def test_the_actor_sees_what_was_applied_or_else_the_last_command(desk_with):
    desk = desk_with(echo("applied"), sensors={"applied": {"max_age_minutes": 5}})
    desk.hear(topics.APPLIED, 0.25)
    assert modulations(desk, 2) == [0.25, 0.25]
    desk.hear(topics.APPLIED, 0.75)
    assert modulations(desk, 1) == [0.75]


def test_memory_advances_once_a_step_and_whoever_is_in_control(desk_with):
    desk = desk_with(counting)
    assert modulations(desk, 6, minutes=5) == pytest.approx([0, 0, 0, 0.01, 0.01, 0.01])
    desk.own(mode="off")
    desk.step()
    desk.own(mode="auto")
    assert desk.step()["modulation"] == pytest.approx(0.03)


def test_memory_is_zeroed_after_a_long_gap_and_after_a_swap(desk_with):
    desk = desk_with(counting)
    modulations(desk, 3)
    desk.time += timedelta(hours=3)
    assert modulations(desk, 2) == pytest.approx([0, 0.01])
    write_actor(desk.actors.path, counting, origin="another")
    assert modulations(desk, 2) == pytest.approx([0, 0.01])


def test_an_output_that_is_not_finite_goes_to_the_thermostat(desk_with):
    desk = desk_with(nan_when_warm, schedule=Schedule(lower_c=22, upper_c=24))
    status = desk.step(21.6)
    assert (status["mode"], status["cause"]) == ("fallback", "bad_output")
    assert status["modulation"] > 0.3
    assert desk.step(20.9)["mode"] == "actor"


def test_without_an_actor_the_thermostat_preheats_for_the_schedule(tmp_path):
    desk = Desk(tmp_path / "missing.onnx")
    status = desk.step(18.0)
    assert (status["cause"], status["lower_c"]) == ("no_actor", 17)
    assert status["modulation"] > 0.3


def test_a_thermostat_takes_over_from_an_actor_that_leaves_the_room_cold(desk_with):
    desk = desk_with(steady(0.0), schedule=FLAT)
    statuses = [desk.step(18.0) for _ in range(3)]
    assert [status["cause"] for status in statuses] == ["actor", "actor", "takeover"]
    assert statuses[-1]["modulation"] == 1


def test_frost_and_overheat_outrank_the_actor_and_the_owner(desk_with):
    desk = desk_with(steady(0.4))
    desk.own(mode="off")
    assert [desk.step(c)["modulation"] for c in (12, 9.5)] == [0, 1]
    desk.own(mode="auto")
    assert [desk.step(c)["cause"] for c in (20, 29)] == ["actor", "overheat"]
    assert desk.decision.modulation == 0


def test_a_cap_binds_until_it_is_too_old(desk_with):
    desk = desk_with(steady(0.75))
    desk.hear(topics.CAP, 0.25)
    assert "cap of 25%" in desk.step()["reason"]
    assert modulations(desk, 11) == [0.25] * 10 + [0.75]


def test_hot_water_holds_the_command_but_not_for_ever(desk_with):
    desk = desk_with(counting)
    held = modulations(desk, 3)[-1]
    desk.hear(topics.HOT_WATER, "on")
    statuses = [desk.step() for _ in range(7)]
    assert [(s["mode"], s["modulation"]) for s in statuses[:6]] == [("hold", held)] * 6
    assert (statuses[1]["applied"], statuses[6]["mode"]) == (0, "actor")


def test_decisions_within_a_step_do_not_shorten_the_minimum_on_time(desk_with):
    desk = desk_with(steady(0.5), limits={"min_modulation": 0.2, "min_on_minutes": 30})
    desk.own(mode="off")
    desk.step(minutes=10)
    desk.own(mode="auto")
    desk.step(minutes=1)
    desk.own(mode="off")
    minutes_on = 1 + sum(value > 0 for value in modulations(desk, 60, minutes=1))
    assert 30 <= minutes_on <= 50


def test_boost_ends_by_itself_in_the_mode_before(desk_with):
    desk = desk_with(steady(0.25))
    desk.own(mode="away")
    desk.own(**vars(owner.choose_mode(desk.state.owner, b"Boost")))
    assert modulations(desk, 9) == [1] * 8 + [0.25]
    assert desk.state.owner.mode == "away"


def test_the_target_moves_the_whole_schedule_and_away_lowers_it(desk_with):
    desk = desk_with()
    desk.own(target_c=21.5)
    status = desk.step()
    assert (status["lower_c"], status["upper_c"], desk.decision.band.lower_c.max()) == (
        18.5,
        26.5,
        21.5,
    )
    desk.own(mode="away")
    desk.step()
    assert set(desk.decision.band.lower_c) == {16}


@pytest.mark.parametrize("payload", [b"70", b"nan", b"warm"])
def test_an_absurd_target_is_refused(desk_with, payload):
    with pytest.raises(BadPayload):
        owner.choose_target(desk_with().state.owner, payload)


def test_without_forecasts_the_actor_stays_in_charge(desk_with):
    status = desk_with(steady(0.25)).step(outdoor_c=None)
    assert (status["mode"], status["price_hours"], len(status["problems"])) == ("actor", 0, 2)


def test_after_a_jump_of_the_clock_the_band_suits_both_times(desk_with):
    desk = desk_with()
    desk.time += timedelta(hours=7)
    desk.step()
    desk.time += timedelta(hours=6)
    assert desk.step()["lower_c"] == 20


@pytest.mark.parametrize("indoor_c", [19.0, 21.1])
def test_fan_and_pump_follow_the_compressor_in_a_cold_room_or_a_fallback(desk_with, indoor_c):
    schedule = Schedule(lower_c=20.4, upper_c=24)
    desk = desk_with(nan_when_warm, {"actuators": 3}, schedule=schedule, thermostat={"margin_k": 2})
    desk.step(20.0)
    assert desk.decision.commands == pytest.approx((0.1, 0.25, 0.75))
    desk.step(indoor_c)
    assert desk.decision.commands[1:] == (1, 1)


def test_the_default_thermostat_settles_a_room_that_moves_eleven_kelvin_in_a_step(tmp_path):
    desk, room_c, rooms_c = Desk(tmp_path / "missing.onnx", schedule=FLAT), 20.0, []
    for _ in range(96):
        room_c = 19 + 0.4 * (room_c - 19) + 11 * desk.step(round(room_c, 1))["modulation"]
        rooms_c.append(room_c)
    assert rooms_c[48:] == pytest.approx([20.5] * 48, abs=0.2)


def test_the_reason_in_shadow_mode_says_that_nothing_is_sent(desk_with):
    desk = desk_with(steady(0.5))
    assert desk.step()["reason"].startswith("Heating")
    desk.own(mode="shadow")
    assert "nothing is sent" in desk.step()["reason"]
