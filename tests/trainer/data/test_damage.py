"""Whatever a file holds, the readers take it or refuse it with a UserError."""

import contextlib
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.log_file import read_log
from heatpilot.trainer.data.series.price_file import read_prices
from heatpilot.trainer.data.series.weather_file import read_weather

ZONE = "Europe/Berlin"
HOURS = pd.date_range("2024-10-26 22:00", periods=6, freq="h", tz="UTC").tz_convert(ZONE)
SECONDS = [int(hour.timestamp()) for hour in HOURS]
STATES = {"indoor_temperature": 20.5, "outdoor_temperature": 3, "heat_pump_state": "heating"}


def prices(path):
    return read_prices(path, ZONE).per_kwh


def weather(path):
    return read_weather(path, ZONE).steps


def heat(path):
    return read_log(path).heat


def each_hour(header, row):
    return "\n".join([header, *HOURS.strftime(row)])


SAMPLES = {
    "smard": (prices, each_hour("Datum;Deutschland/Luxemburg [€/MWh]", "%d.%m.%Y %H:%M;1,5")),
    "reply": (prices, f'{{"unix_seconds": {SECONDS}, "price": {[1] * 6}, "unit": "EUR/MWh"}}'),
    "weather": (weather, each_hour("time,outdoor_c,ghi", "%Y-%m-%dT%H:%M%z,3.5,10")),
    "table": (heat, each_hour("time,indoor_c,outdoor_c,heat_kwh", "%Y-%m-%d %H:%M,20,3,%M.5")),
    "history": (
        heat,
        "entity_id,state,last_changed"
        + "".join(each_hour("", f"sensor.{n},{s},%FT%H:07%z") for n, s in STATES.items()),
    ),
}
DAMAGE = ["", "0", "-1", "1e308", "9" * 30, "nan", "null", "[]", "{}", '"', ",", ";", "\n", "\0"]
DAMAGE += ["24", "1900", "9999", "ß", "٣", "\\ud800", "time", "PM", " - ", "unavailable", "kw"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("read", "text"), SAMPLES.values(), ids=SAMPLES)
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 999), st.sampled_from(DAMAGE)), max_size=3))
def test_a_damaged_file_is_read_or_refused(write, read, text, changes):
    pieces = re.split(r"(\w+)", text)
    for place, damage in changes:
        pieces[place % len(pieces)] = damage
    with contextlib.suppress(UserError) if changes else contextlib.nullcontext():
        assert not np.isinf(np.asarray(read(write(["".join(pieces)])))).any()
