from datetime import timedelta

import pytest

from heatpilot.edge_agent import owner
from heatpilot.edge_agent.inputs.payloads import BadPayload
from heatpilot.shared import topics
from heatpilot.shared.schedule import Schedule
from tests.support.actors import counting, echo, nan_when_warm, steady, write_actor
from tests.support.in_process import InProcessAgent, price_rows

FLAT = Schedule(lower_c=20, upper_c=23)


def modulations(agent, steps, **readings):
    return [agent.step(**readings)["modulation"] for _ in range(steps)]


def test_limits_schedule_and_zone_come_from_the_actor_unless_configured(agent_with):
    info = {"limits": {"min_modulation": 0.5, "max_ramp_per_step": 0.1}, "timezone": "Asia/Tokyo"}
    info["schedule"] = Schedule(lower_c=19, upper_c=22)
    status = agent_with(steady(0.9), info, timezone=None).step()
    assert (status["modulation"], status["lower_c"], status["time"][-6:]) == (0.5, 19, "+09:00")
    status = agent_with(steady(0.9), info, limits={"min_modulation": 0.3}, schedule=FLAT).step()
    assert (status["modulation"], status["lower_c"], status["time"][-6:]) == (0.3, 20, "+00:00")


def test_the_actor_sees_the_tariff(agent_with):
    agent = agent_with(echo("price"), tariff={"fee_per_kwh": 0.1, "vat_percent": 25})
    agent.hear(topics.PRICES, price_rows(agent.time, [0.3]))
    assert agent.step()["modulation"] == pytest.approx(0.5)


def test_the_actor_sees_what_was_applied_or_else_the_last_command(agent_with):
    agent = agent_with(echo("applied"), sensors={"applied": {"max_age_minutes": 5}})
    agent.hear(topics.APPLIED, 0.25)
    assert modulations(agent, 2) == [0.25, 0.25]
    agent.hear(topics.APPLIED, 0.75)
    assert modulations(agent, 1) == [0.75]


def test_memory_advances_once_a_step_and_whoever_is_in_control(agent_with):
    agent = agent_with(counting)
    assert modulations(agent, 6, minutes=5) == pytest.approx([0, 0, 0, 0.01, 0.01, 0.01])
    agent.own(mode="off")
    agent.step()
    agent.own(mode="auto")
    assert agent.step()["modulation"] == pytest.approx(0.03)


def test_memory_is_zeroed_after_a_long_gap_and_after_a_swap(agent_with):
    agent = agent_with(counting)
    modulations(agent, 3)
    agent.time += timedelta(hours=3)
    assert modulations(agent, 2) == pytest.approx([0, 0.01])
    write_actor(agent.actors.path, counting, origin="another")
    assert modulations(agent, 2) == pytest.approx([0, 0.01])


def test_an_output_that_is_not_finite_goes_to_the_thermostat(agent_with):
    agent = agent_with(nan_when_warm, schedule=Schedule(lower_c=22, upper_c=24))
    status = agent.step(21.6)
    assert (status["mode"], status["cause"]) == ("fallback", "bad_output")
    assert status["modulation"] > 0.3
    assert agent.step(20.9)["mode"] == "actor"


def test_without_an_actor_the_thermostat_preheats_for_the_schedule(tmp_path):
    agent = InProcessAgent(tmp_path / "missing.onnx")
    status = agent.step(18.0)
    assert (status["cause"], status["lower_c"]) == ("no_actor", 17)
    assert status["modulation"] > 0.3


def test_a_thermostat_takes_over_from_an_actor_that_leaves_the_room_cold(agent_with):
    agent = agent_with(steady(0.0), schedule=FLAT)
    statuses = [agent.step(18.0) for _ in range(3)]
    assert [status["cause"] for status in statuses] == ["actor", "actor", "takeover"]
    assert statuses[-1]["modulation"] == 1


def test_frost_and_overheat_outrank_the_actor_and_the_owner(agent_with):
    agent = agent_with(steady(0.4))
    agent.own(mode="off")
    assert [agent.step(c)["modulation"] for c in (12, 9.5)] == [0, 1]
    agent.own(mode="auto")
    assert [agent.step(c)["cause"] for c in (20, 29)] == ["actor", "overheat"]
    assert agent.decision.modulation == 0


def test_a_cap_binds_until_it_is_too_old(agent_with):
    agent = agent_with(steady(0.75))
    agent.hear(topics.CAP, 0.25)
    assert "cap of 25%" in agent.step()["reason"]
    assert modulations(agent, 11) == [0.25] * 10 + [0.75]


def test_hot_water_holds_the_command_but_not_for_ever(agent_with):
    agent = agent_with(counting)
    held = modulations(agent, 3)[-1]
    agent.hear(topics.HOT_WATER, "on")
    statuses = [agent.step() for _ in range(7)]
    assert [(s["mode"], s["modulation"]) for s in statuses[:6]] == [("hold", held)] * 6
    assert (statuses[1]["applied"], statuses[6]["mode"]) == (0, "actor")


def test_decisions_within_a_step_do_not_shorten_the_minimum_on_time(agent_with):
    agent = agent_with(steady(0.5), limits={"min_modulation": 0.2, "min_on_minutes": 30})
    agent.own(mode="off")
    agent.step(minutes=10)
    agent.own(mode="auto")
    agent.step(minutes=1)
    agent.own(mode="off")
    minutes_on = 1 + sum(value > 0 for value in modulations(agent, 60, minutes=1))
    assert 30 <= minutes_on <= 50


def test_boost_ends_by_itself_in_the_mode_before(agent_with):
    agent = agent_with(steady(0.25))
    agent.own(mode="away")
    agent.own(**vars(owner.choose_mode(agent.state.owner, b"Boost")))
    assert modulations(agent, 9) == [1] * 8 + [0.25]
    assert agent.state.owner.mode == "away"


def test_the_target_moves_the_whole_schedule_and_away_lowers_it(agent_with):
    agent = agent_with()
    agent.own(target_c=21.5)
    status = agent.step()
    assert (status["lower_c"], status["upper_c"], agent.decision.band.lower_c.max()) == (
        18.5,
        26.5,
        21.5,
    )
    agent.own(mode="away")
    agent.step()
    assert set(agent.decision.band.lower_c) == {16}


@pytest.mark.parametrize("payload", [b"70", b"nan", b"warm"])
def test_an_absurd_target_is_refused(agent_with, payload):
    with pytest.raises(BadPayload):
        owner.choose_target(agent_with().state.owner, payload)


def test_without_forecasts_the_actor_stays_in_charge(agent_with):
    status = agent_with(steady(0.25)).step(outdoor_c=None)
    assert (status["mode"], status["price_hours"], len(status["problems"])) == ("actor", 0, 2)


def test_after_a_jump_of_the_clock_the_band_suits_both_times(agent_with):
    agent = agent_with()
    agent.time += timedelta(hours=7)
    agent.step()
    agent.time += timedelta(hours=6)
    assert agent.step()["lower_c"] == 20


@pytest.mark.parametrize("indoor_c", [19.0, 21.1])
def test_fan_and_pump_follow_the_compressor_in_a_cold_room_or_a_fallback(agent_with, indoor_c):
    schedule = Schedule(lower_c=20.4, upper_c=24)
    agent = agent_with(
        nan_when_warm, {"actuators": 3}, schedule=schedule, thermostat={"margin_k": 2}
    )
    agent.step(20.0)
    assert agent.decision.commands == pytest.approx((0.1, 0.25, 0.75))
    agent.step(indoor_c)
    assert agent.decision.commands[1:] == (1, 1)


def test_the_default_thermostat_settles_a_room_that_moves_eleven_kelvin_in_a_step(tmp_path):
    agent, room_c, rooms_c = InProcessAgent(tmp_path / "missing.onnx", schedule=FLAT), 20.0, []
    for _ in range(96):
        room_c = 19 + 0.4 * (room_c - 19) + 11 * agent.step(round(room_c, 1))["modulation"]
        rooms_c.append(room_c)
    assert rooms_c[48:] == pytest.approx([20.5] * 48, abs=0.2)


def test_the_reason_in_shadow_mode_says_that_nothing_is_sent(agent_with):
    agent = agent_with(steady(0.5))
    assert agent.step()["reason"].startswith("Heating")
    agent.own(mode="shadow")
    assert "nothing is sent" in agent.step()["reason"]
