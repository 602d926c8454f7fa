import numpy as np
import pandas as pd
import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.series.weather_file import read_weather

ZONE = "Europe/Berlin"


def csv_lines(header, cells):
    hours = pd.date_range("2024-01-15", periods=48, freq="h")
    return [f"time_utc,{header}", *(f"{hour},{cells}" for hour in hours)]


def test_epw_hours_are_local_standard_time_and_count_from_one(write, epw_lines):
    weather = read_weather(write(epw_lines(utc_offset_h=-8, days=40), "w.epw"), ZONE)
    assert (weather.timezone, weather.is_typical, len(weather.steps)) == ("Etc/GMT+8", True, 3840)
    assert weather.steps.index[0] == pd.Timestamp("2025-01-01 08:00Z")
    sun = weather.steps["solar_w_m2"].to_numpy()[:96]
    assert np.average((np.arange(96) + 0.5) / 4, weights=sun) == pytest.approx(12)
    assert sun.sum() / 4 == pytest.approx(800)


def test_an_epw_station_may_have_a_name_in_any_encoding(tmp_path, epw_lines):
    path = tmp_path / "w.EPW"
    path.write_text("\n".join(epw_lines(days=2)).replace("Town", "Köln"), encoding="latin-1")
    assert len(read_weather(path, ZONE).steps) == 192


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("LOCATION", "PLACE", "not an EPW file"),
        ("1,1,5,0,?,0.00", "1,1,5,0,?,99.9", "line 8: temperature is '99.9'.*missing"),
        ("300,400", "300,9999", "line 15: irradiance is '9999'.*missing"),
        ("1991,1,1,1,", "1991,1,1,0,", "line 4: hour is '0'.*from 1 to 24"),
        ("1991,1,2,5,", "1991,2,30,5,", "makes no date"),
        ("1991,1,2,5,", "#", "line 33: a gap"),
    ],
)
def test_a_fault_in_an_epw_file_is_named(write, epw_lines, right, wrong, message):
    lines = [line.replace(right, wrong) for line in epw_lines(days=3)]
    with pytest.raises(UserError, match=message):
        read_weather(write(lines, "w.epw"), ZONE)


@pytest.mark.parametrize(
    ("name", "value"), [("outdoor_c", 5), ("Temperature (°F)", 41), ("temp_k", 278.15)]
)
def test_csv_temperatures_are_converted(write, name, value):
    lines = csv_lines(f"indoor_temp_c,{name},GHI", f"21,{value},120")
    np.testing.assert_allclose(read_weather(write(lines), ZONE).steps, [[5, 120]] * 192)


def test_missing_sun_is_stated(write):
    weather = read_weather(write(csv_lines("outdoor_c", 5)), ZONE)
    assert not weather.steps["solar_w_m2"].any()
    assert "no sun" in weather.assumptions[0]


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("temperature", "50", "unit is in doubt"),
        ("outdoor_c", "-999", "missing value"),
        ("outdoor_c,solar_kw_m2", "5,0.3", "in W/m2"),
        ("humidity", "50", "names the outdoor temperature"),
    ],
)
def test_a_fault_in_a_csv_is_named(write, header, cells, message):
    with pytest.raises(UserError, match=message):
        read_weather(write(csv_lines(header, cells)), ZONE)


def test_an_epw_from_pvgis_keeps_utc_whatever_zone_it_names(write, epw_lines):
    location, *rest = epw_lines(utc_offset_h=1, days=40)
    lines = [location, "COMMENTS 2,Irradiance Time Offset (h):0.1761", *rest]
    weather = read_weather(write(lines, "w.epw"), ZONE)
    assert weather.steps.index[0] == pd.Timestamp("2025-01-01 00:00Z")


def outdoor_c_of(write, name, values):
    hours = pd.date_range("2025-01-01", periods=len(values), freq="h")
    rows = (f"{hour},{value}" for hour, value in zip(hours, values, strict=True))
    return read_weather(write([f"time_utc,{name}", *rows]), "UTC").steps["outdoor_c"]


def test_a_logs_symbols_and_units_in_cells_are_read(write):
    assert set(outdoor_c_of(write, "t_out", [4] * 3)) == {4}
    assert set(outdoor_c_of(write, "Temperature", ["50 °F"] * 3)) == {10}


def test_a_stray_or_a_summers_day_leaves_no_doubt_of_celsius(write):
    assert outdoor_c_of(write, "OutdoorTemperature", [9, 12, 18, 43.5, 19, 11]).min() < 10
    year = (20 + 24 * np.sin(np.arange(8760) / 8760 * 2 * np.pi)).round(1)
    assert outdoor_c_of(write, "OutdoorTemperature", year).max() == 44
    for fahrenheit in [19, 25, 38, 43.5, 44, 30, 18], year + 15:
        with pytest.raises(UserError, match="unit is in doubt"):
            outdoor_c_of(write, "OutdoorTemperature", fahrenheit)
