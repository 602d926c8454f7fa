import contextlib
import json
import math
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs.forecasts import MAX_SLOTS, Forecast, read_prices, read_weather
from heatpilot.edge_agent.inputs.payloads import BadPayload, Message
from heatpilot.edge_agent.settings import Settings
from tests.support.in_process import price_rows

BERLIN = ZoneInfo("Europe/Berlin")
NOON, ONE, TWO = (f"2026-01-12T{hour}:00:00Z" for hour in (12, 13, 14))
NOW = Now(datetime.fromisoformat(NOON).timestamp(), 0.0)


def prices(document, now=NOW, topic="t", **feed):
    message = Message(topic, json.dumps(document).encode())
    return read_prices(Settings(prices=feed).prices, message, now, BERLIN)


def weather(document, **feed):
    message = Message("t", json.dumps(document).encode())
    return read_weather(Settings(weather=feed).weather, message, NOW, BERLIN)


def from_noon(*values):
    return pytest.approx(dict(enumerate(values, NOW.slot)))


@pytest.mark.parametrize(
    ("feed", "document"),
    [
        ({}, [{"start": NOON, "end": ONE, "value": -0.05}]),
        ({}, [{"start": "2026-01-12T13:00", "value": "-0.05"}]),
        (
            {"preset": "nordpool", "unit": "cent_per_kWh"},
            {"raw_today": [{"start": NOON, "end": ONE, "value": -5}], "raw_tomorrow": []},
        ),
        ({"preset": "nordpool-core"}, {"NO1": [{"start": NOON, "end": ONE, "price": -50}]}),
        ({"preset": "tibber"}, {"prices": {"Hus": [{"start_time": NOON, "price": -0.05}]}}),
        ({"preset": "epex-spot"}, [{"start_time": NOON, "end_time": ONE, "price_per_kwh": -0.05}]),
        (
            {"preset": "awattar"},
            {"data": [{"start_timestamp": 1000 * NOW.epoch_s, "marketprice": -50}]},
        ),
        (
            {"preset": "octopus"},
            {"results": [{"valid_from": NOON, "valid_to": ONE, "value_inc_vat": -5}]},
        ),
        ({"preset": "energy-charts"}, {"unix_seconds": [NOW.epoch_s], "price": [-50]}),
    ],
)
def test_each_shape_gives_the_same_hour(feed, document):
    assert prices(document, **feed) == from_noon(*[-0.05] * 4)


def test_rows_are_placed_by_their_times_and_a_gap_ends_what_is_known():
    rows = [{"start": TWO, "value": 2}, {"start": "2026-01-12T12:00Z", "end": ONE, "value": 1}]
    forecast = Forecast()
    forecast.update(prices(rows), NOW)
    assert (forecast.ahead(NOW.slot), forecast.ahead(NOW.slot + 8)) == ([1] * 4, [2] * 4)


def test_a_tariff_for_years_covers_the_horizon():
    flat = prices([{"start": "2020-01-01T00:00Z", "end": "2040-01-01T00:00Z", "value": 0.3}])
    assert flat[NOW.slot] == flat[NOW.slot + 96] == 0.3


def test_the_past_is_forgotten():
    forecast = Forecast()
    for day in range(30):
        now = Now(NOW.epoch_s + day * 86400, 0.0)
        forecast.update(dict.fromkeys(range(now.slot, now.slot + 96), 1.0), now)
    assert len(forecast.by_slot) == 3 * 96


def test_a_bare_list_on_a_topic_for_tomorrow_is_tomorrows():
    first_slot = min(prices([1] * 24, topic="nordpool/tomorrow"))
    assert datetime.fromtimestamp(first_slot * 900, UTC).isoformat() == "2026-01-12T23:00:00+00:00"


@pytest.mark.parametrize(
    ("document", "feed", "cause"),
    [
        ([{"start": NOON, "value": 84}], {"currency": "eur"}, "per_MWh"),
        ([{"start": NOON, "price": 1}], {}, "check the preset"),
        ([{"start": "soon", "value": 1}], {}, "not a time"),
        ([{"start": ONE, "end": NOON, "value": 1}], {}, "ends too early"),
        ([1] * 25, {}, "do not fill"),
        ([1] * (MAX_SLOTS + 1), {}, "limit"),
        ({"SE3": [], "SE4": []}, {"preset": "nordpool-core"}, "name one"),
    ],
)
def test_a_bad_feed_is_refused_with_its_cause(document, feed, cause):
    with pytest.raises(BadPayload, match=cause):
        prices(document, **feed)


def test_hourly_temperatures_are_joined_by_lines():
    rows = [{"datetime": NOON, "temperature": 32}, {"datetime": ONE, "temperature": 39.2}]
    outdoor_c, solar = weather({"weather.a": {"forecast": rows}}, preset="home-assistant", unit="F")
    assert (outdoor_c, solar) == (from_noon(0, 1, 2, 3, 4, 4, 4, 4), {})


def test_open_meteo_states_its_offset_and_the_sun_of_the_hour_before():
    hourly = {"time": ["2026-01-12T18:00"], "temperature_2m": [None], "shortwave_radiation": [80]}
    both = weather({"utc_offset_seconds": 5 * 3600, "hourly": hourly}, preset="open-meteo")
    assert both == ({}, from_noon(80, 80, 80, 80))


times = (
    st.datetimes().map(datetime.isoformat)
    | st.floats()
    | st.integers()
    | st.sampled_from([NOON, ONE])
)
cells = times | st.none() | st.booleans() | st.text(max_size=4) | st.lists(st.none(), max_size=1)
keys = st.sampled_from(["start", "end", "value", "outdoor_c", "solar_w_m2"])
rows = st.fixed_dictionaries(
    {"start": times, "value": cells, "outdoor_c": cells}, optional={"end": cells}
)


@given(st.lists(rows | cells, max_size=4) | st.dictionaries(keys, st.lists(cells, max_size=2)))
def test_any_document_gives_finite_slots_or_is_refused(document):
    for read in (lambda: prices(document), lambda: weather(document)[0]):
        with contextlib.suppress(BadPayload):
            values = read()
            assert len(values) <= MAX_SLOTS
            assert all(map(math.isfinite, values.values()))


@pytest.mark.parametrize(
    ("feed", "values", "cure"),
    [
        ({"unit": "per_MWh"}, [0.05, 0.28], '"per_kWh"'),
        ({"unit": "cent_per_kWh"}, [0.21, 0.35], '"per_kWh"'),
        ({"currency": "EUR"}, [2, 8], '"cent_per_kWh"'),
        ({"currency": "EUR"}, [60, 140], '"per_MWh"'),
    ],
)
def test_prices_in_another_unit_are_named_and_not_used(agent_with, feed, values, cure):
    agent = agent_with(prices=feed)
    agent.hear("forecast/price", price_rows(agent.time, values * 20))
    status = agent.step()
    assert status["price"] is None
    assert f"is the unit {cure}" in status["problems"][-1]


@pytest.mark.parametrize(("feed", "price"), [({}, 0.32), ({"all_in": False}, 0.5593)])
def test_fees_are_not_added_to_prices_that_hold_them(agent_with, feed, price):
    tariff = {"fee_per_kwh": 0.15, "vat_percent": 19}
    agent = agent_with(prices={"preset": "tibber"} | feed, tariff=tariff)
    rows = [{"start_time": agent.time.isoformat(), "price": 0.32}]
    agent.hear("forecast/price", json.dumps({"prices": {"home": rows}}))
    assert agent.step()["price"] == pytest.approx(price)


@pytest.mark.parametrize(("where", "price"), [({}, None), ({"payment_method": "DEBIT"}, 0.25)])
def test_a_rate_without_an_end_holds_and_of_two_the_owner_must_choose(agent_with, where, price):
    agent = agent_with(prices={"preset": "octopus", "where": where})
    since = {"valid_from": "2026-01-01T00:00:00Z", "valid_to": None}
    rows = [
        since | {"value_inc_vat": p, "payment_method": by}
        for p, by in ((25, "DEBIT"), (27, "BILL"))
    ]
    agent.hear("forecast/price", json.dumps({"results": rows}))
    status = agent.step()
    assert status["price"] == price
    assert any("differ in payment_method" in text for text in status["problems"]) == (not where)


def test_the_octopus_integration_is_in_pounds(agent_with):
    agent = agent_with(prices={"preset": "octopus-home-assistant"})
    rates = price_rows(agent.time, [0.21, 0.3], minutes=30).replace("value", "value_inc_vat")
    agent.hear("forecast/price", f'{{"rates": {rates}}}')
    assert agent.step()["price"] == 0.21
