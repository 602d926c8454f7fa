"""Payloads in the shapes of real devices and feeds, from the reference data."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs import sensors
from heatpilot.edge_agent.inputs.forecasts import read_prices, read_weather
from heatpilot.edge_agent.inputs.payloads import BadPayload, Message
from heatpilot.edge_agent.inputs.sensors import Reading, SensorChannel
from heatpilot.edge_agent.settings import Settings

FEED_PRESETS = {"nordpool-hacs": "nordpool", "ha-weather": "home-assistant", "evcc": "nordpool"}
PRICE_SOURCES = (
    "nordpool-hacs",
    "nordpool-core",
    "tibber",
    "epex-spot",
    "awattar",
    "octopus",
    "evcc",
)
ROLES = {
    "Defrosting_State": ("defrost", sensors.FLAG),
    "Heat_Power_Consumption": ("applied", sensors.SHARE),
    "boiler_data": ("hot_water", sensors.FLAG),
    "Outside_Temp": ("outdoor", sensors.OUTSIDE),
}


def epoch_s(text):
    return datetime.fromisoformat(text).timestamp()


def sensor_outcome(case, given, message, now, zone):
    role, quantity = ROLES.get(case["topic"].split("/")[-1], ("indoor", sensors.ROOM))
    own = {key: given[key] for key in ("unit", "split", "time_field") if key in given}
    chosen = {"sensors": {role: own | {"field": case["field"] or []}}}
    if role == "hot_water":
        chosen = {"output": {"preset": "ems-esp-flow", "flow_at_full_c": 50}}
    channel = SensorChannel(getattr(Settings(**chosen).sensors, role), quantity)
    if case["topic"].endswith(("availability", "LWT")):
        channel.receive_availability(message, now, zone)
        return {"status": "offline" if channel.offline else "ok"}
    if "previous" in given or case["expect"]["status"] == "no_update":
        channel.last = Reading(given.get("previous", 20), -given.get("seconds_ago", 60), True)
    before = channel.last
    channel.receive(message, now, zone)
    value = channel.value(now)
    return {
        "status": "no_update" if channel.last is before else "stale" if value is None else "ok",
        "value": "hot water" if role == "hot_water" and value else pytest.approx(value),
        "age": "known" if channel.last.age_is_known else "unknown",
    }


def feed_outcome(case, given, message, now, zone):
    feed = {"preset": FEED_PRESETS.get(case["source"], case["source"])}
    feed |= {key: given[key] for key in ("unit", "currency") if key in given}
    if case["source"] in PRICE_SOURCES:
        values = read_prices(Settings(prices={"unit": "per_kWh"} | feed).prices, message, now, zone)
    else:
        values, _ = read_weather(Settings(weather=feed).weather, message, now, zone)
    at = {time: values.get(epoch_s(time) // 900) for time in case["expect"].get("at", ())}
    status = "no_update" if not values else "stale" if max(values) < now.slot else "ok"
    return {"status": status, "slots": len(values), "at": pytest.approx(at)}


def test_every_case_comes_out_as_expected(real_data):
    cases = [json.loads(line) for line in (real_data / "mqtt/payloads.jsonl").open()]
    assert len(cases) >= 40
    for case in cases:
        given = case["expect"].get("given", {})
        today = given["date"] + "T10:00Z" if "date" in given else "2026-01-11T12:00Z"
        now, zone = Now(epoch_s(given.get("now", today)), 0.0), ZoneInfo(given.get("tz", "UTC"))
        message = Message(case["topic"], case["payload"].encode(), case["retained"])
        is_feed = case["source"] in (*PRICE_SOURCES, "ha-weather", "open-meteo")
        try:
            outcome = (feed_outcome if is_feed else sensor_outcome)(case, given, message, now, zone)
        except BadPayload:
            outcome = {"status": "invalid"}
        expected = {k: v for k, v in case["expect"].items() if k not in ("given", "why")}
        assert {key: outcome.get(key) for key in expected} == expected, case


@pytest.mark.parametrize(
    ("file", "preset", "slots"),
    [
        ("awattar_at_2024-10-27_dst.json", "awattar", 96),
        ("energy_charts_de_lu.json", "energy-charts", None),
    ],
)
def test_real_price_replies_leave_no_gap(real_data, file, preset, slots):
    message = Message("t", (real_data / "prices" / file).read_bytes())
    values = read_prices(
        Settings(prices={"preset": preset}).prices, message, Now(0, 0), ZoneInfo("UTC")
    )
    assert len(values) == max(values) - min(values) + 1 == (slots or len(values))
    assert 0.01 < max(values.values()) < 1


def test_a_real_open_meteo_reply_has_its_sun_around_noon(real_data):
    message = Message("t", (real_data / "weather/open_meteo_forecast.json").read_bytes())
    feed = Settings(weather={"preset": "open-meteo"}).weather
    _, solar = read_weather(feed, message, Now(0, 0), ZoneInfo("UTC"))
    mean_hour = sum((slot % 96 + 0.5) / 4 * sun for slot, sun in solar.items()) / sum(
        solar.values()
    )
    assert mean_hour == pytest.approx(11.5, abs=0.5)  # solar noon at 10 degrees east, in UTC
