"""Room and outdoor sensors that die or lie, in closed loop with the starter actors."""

import json
from datetime import timedelta

import pytest

from heatpilot.shared import topics
from tests.support.in_process import InProcessAgent
from tests.support.two_node_house import TwoNodeHouse

BAND = {"lower_c": 20, "upper_c": 23}
SHIFT = {"kind": "curve_shift"}
HOUSES = {
    "ordinary": {},
    "oversized and quick": {"capacity_kw": 18, "air_k_per_kw": 0.9},
    "heavy, with a small pump": {"capacity_kw": 6, "mass_kwh_per_k": 35, "air_k_per_kw": 0.05},
}
each_house = pytest.mark.parametrize("build", HOUSES.values(), ids=HOUSES)


def starter(**settings):
    return InProcessAgent(None, schedule=BAND, **settings)


def span_c(statuses):
    rooms_c = [status["room_c"] for status in statuses]
    return min(rooms_c), max(rooms_c)


def problems(statuses):
    return {problem for status in statuses for problem in status["problems"]}


def forecast(agent, outdoor_c):
    starts = [(agent.time + timedelta(hours=hour)).isoformat() for hour in range(72)]
    agent.hear(topics.WEATHER, json.dumps([{"start": at, "outdoor_c": outdoor_c} for at in starts]))


@pytest.mark.parametrize("sensor", [lambda c: None, lambda c: 21.0], ids=["dead", "stuck"])
def test_mild_days_teach_nothing_that_leaves_a_blind_house_cold(sensor):
    agent, house = starter(), TwoNodeHouse(gains_kw=0.8)
    house.run(agent, 6, 16)
    blind = house.run(agent, 10, 2, sensor)
    assert 17 < min(span_c(blind)) < max(span_c(blind)) < 26
    assert all(status["problems"] for status in blind[24:])
    assert house.run(agent, 0.1, 2)[5]["mode"] == "actor"


@each_house
def test_a_known_house_stays_near_its_band_without_a_sensor_in_other_weather(build):
    agent, house = starter(), TwoNodeHouse(**build)
    house.run(agent, 4, 3)
    blind = house.run(agent, 6, -4, lambda c: None) + house.run(agent, 4, 10, lambda c: None)
    assert 18 < min(span_c(blind)) < max(span_c(blind)) < 24.5


@each_house
@pytest.mark.parametrize("offset_k", [3, -4])
def test_an_offset_is_doubted_for_as_long_as_it_lasts(build, offset_k):
    agent, house = starter(), TwoNodeHouse(**build)
    house.run(agent, 3, 2)
    wrong = house.run(agent, 3, 2, lambda c: round(c + offset_k, 1))
    assert {status["cause"] for status in wrong} == {"no_room"}
    assert 19 < min(span_c(wrong)) < max(span_c(wrong)) < 23.5
    assert house.run(agent, 0.1, 2)[5]["problems"] == []


@pytest.mark.parametrize("good_days", [0, 2])
def test_a_probe_on_a_warm_pipe_does_not_keep_the_heat_off(good_days):
    agent, house = starter(), TwoNodeHouse()
    house.run(agent, good_days, 0)
    noise = iter([29.0, 29.2, 28.8] * 100)
    wrong = house.run(agent, 3, 0, lambda c: next(noise))
    assert all(status["problems"] for status in wrong[24:])
    assert wrong[-1]["cause"] == "no_room"
    assert min(span_c(wrong)) > 16
    assert wrong[-1]["room_c"] > 19.5


@pytest.mark.parametrize("output", [{}, SHIFT], ids=["modulation", "shift"])
@pytest.mark.parametrize("resolution_k", [0.5, 1.0])
def test_a_sound_coarse_sensor_that_reports_only_changes_is_no_problem(output, resolution_k):
    agent, house, last = starter(output=output), TwoNodeHouse(air_k_per_kw=0.1), [None]

    def on_change(room_c):
        last.append(round(room_c / resolution_k) * resolution_k)
        return None if last[-1] == last[-2] else last[-1]

    # It shows its habit as the house cools down to where it settles.
    house.fabric_c = 23.0
    house.run(agent, 1, 3, on_change)
    assert problems(house.run(agent, 2, 3, on_change)) == set()


def test_a_curve_that_is_set_too_high_is_lowered_without_an_alarm():
    agent, house = starter(output=SHIFT), TwoNodeHouse(curve_c=22.5, fabric_c=22.5)
    statuses = house.run(agent, 7, 3)
    assert problems(statuses) == set()
    assert 19.7 < min(span_c(statuses)) < max(span_c(statuses[-192:])) < 22.5
    assert sum(status["output"] for status in statuses) / len(statuses) < -1
    assert agent.state.closing.demand.moments == (0,) * 5  # it had only its own guesses


def test_a_pump_that_ignores_its_commands_is_named_within_hours_and_teaches_nothing():
    agent, house = starter(), TwoNodeHouse()
    house.run(agent, 3, 0)
    known = agent.decision.balance
    ignored = house.run(agent, 2, 0, obeys=False)
    first_cold = next(step for step, status in enumerate(ignored) if status["room_c"] < 19.9)
    assert all("under its band" in status["problems"][-1] for status in ignored[first_cold + 24 :])
    assert agent.decision.balance.full_lift_k == pytest.approx(known.full_lift_k, rel=0.1)


def test_a_sensor_of_the_modulation_shows_disobedience_before_the_room_does():
    agent = starter()
    for _ in range(12):
        agent.hear(topics.APPLIED, 0)
        status = agent.step(19.8)
    assert "the pump does not obey: it gives less heat" in status["problems"]


@pytest.mark.parametrize("has_forecast", [True, False])
def test_sensors_in_fahrenheit_leave_the_house_warm_and_are_named(has_forecast):
    agent, house = starter(), TwoNodeHouse()
    for _ in range(3 * 96):
        if has_forecast and agent.time.hour == 12:
            forecast(agent, -3)
        status = agent.step(round(house.room_c * 1.8 + 32, 1), 26.6)
        house.modulation = status["modulation"]
        house.advance(-3, on_curve=False)
        assert 18.5 < house.room_c < 26
    assert sum('unit = "F"' in problem for problem in status["problems"]) == 1 + has_forecast


@pytest.mark.parametrize(
    ("sensor_c", "forecast_c"), [(20, 0), (-25, 0), (-17, 0), (0, 12), (0, -9)]
)
def test_of_two_outdoor_temperatures_the_one_that_leapt_is_dropped(sensor_c, forecast_c):
    agent = starter()
    forecast(agent, 0)
    agent.step(outdoor_c=0)
    forecast(agent, forecast_c)
    statuses = [agent.step(20.5 + step % 2 / 10, sensor_c) for step in range(24)]
    assert statuses[-1]["outdoor_c"] == 0
    assert any("is not used" in problem for problem in statuses[-1]["problems"])


def test_weather_from_before_a_long_outage_does_not_vouch_for_a_sensor_in_fahrenheit():
    agent = starter()
    forecast(agent, 12)
    agent.step(outdoor_c=12)
    agent.time += timedelta(days=21)
    forecast(agent, -2)
    assert agent.step(None, 28.4)["outdoor_c"] == -2


def test_a_forecast_that_begins_at_the_next_hour_is_bridged():
    agent = starter()
    agent.time += timedelta(hours=1)
    forecast(agent, 4)
    agent.time -= timedelta(minutes=45)
    assert agent.step(outdoor_c=None)["outdoor_c"] == 4
    agent.step(outdoor_c=0)
    assert agent.seen.outdoor_ahead_c[:4] == [0, 2, 4, 4]
