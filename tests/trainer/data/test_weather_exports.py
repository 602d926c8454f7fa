import json

import numpy as np
import pandas as pd
import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.series.weather_file import read_weather
from heatpilot.trainer.data.sources import load_split

ZONE = "Europe/Berlin"
HOURS = pd.date_range("2024-03-30", periods=72, freq="h", tz="UTC")
OUTDOOR_C = np.arange(72) / 4
# Open-Meteo stamps the sun from 11 to 13 with the ends of those hours.
SUN = 400 * HOURS.hour.isin((12, 13))


def noon_h(weather):
    middles = weather.steps.index + pd.Timedelta(minutes=7.5)
    hours = middles.hour + middles.minute / 60 + middles.second / 3600
    return np.average(hours, weights=weather.steps["solar_w_m2"])


def stamps(offset_s):
    return list((HOURS + pd.Timedelta(seconds=offset_s)).strftime("%Y-%m-%dT%H:%M"))


def open_meteo_csv(offset_s):
    rows = zip(stamps(offset_s), OUTDOOR_C, SUN, strict=True)
    return [
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation",
        f"50.1,8.6,117.0,{offset_s},Europe/Berlin,GMT+2",
        "",
        "time,temperature_80m (°C),temperature_2m (°C),terrestrial_radiation,shortwave_radiation",
        *(f"{time},1,{c},900,{sun}" for time, c, sun in rows),
    ]


def open_meteo_json(offset_s, times=None):
    hourly = {"temperature_2m": list(OUTDOOR_C * 1.8 + 32), "shortwave_radiation": SUN.tolist()}
    hourly["time"] = times or stamps(offset_s)
    units = {"temperature_2m": "°F", "shortwave_radiation": "W/m²"}
    return [json.dumps({"utc_offset_seconds": offset_s, "hourly_units": units, "hourly": hourly})]


OPEN_METEO = {
    "csv": open_meteo_csv(7200),
    "csv in utc": open_meteo_csv(0),
    "json in fahrenheit": open_meteo_json(-12600),
    "unixtime": open_meteo_json(3600, [int(hour.timestamp()) for hour in HOURS]),
}


@pytest.mark.parametrize("lines", OPEN_METEO.values(), ids=OPEN_METEO)
def test_open_meteo_keeps_one_offset_and_its_sun_looks_back(write, lines):
    weather = read_weather(write(lines), ZONE)
    assert (weather.steps.index[0], len(weather.steps)) == (HOURS[0], 288)
    np.testing.assert_allclose(weather.steps["outdoor_c"][:284], (np.arange(284) + 0.5) / 16)
    assert noon_h(weather) == pytest.approx(12)
    assert "(Open-Meteo), every 60 min for 3 days" in weather.understood[0]


def pvgis_rows():
    for t in pd.date_range("2021-01-01", "2021-03-02 23:00", freq="h"):
        yield f"{2020 - 4 * t.month}{t:%m%d:%H%M}", t.month, 400 * (t.hour in (11, 12))


def pvgis_csv(order=list):
    return [
        *("Latitude (decimal degrees): 45.000", "Irradiance Time Offset (h): 0.2500"),
        *("month,year", "1,2016", "2,2012", "time(UTC),T2m,RH,G(h),Gb(n),Gd(h)"),
        *order(f"{time},{c},90,{sun},700,50" for time, c, sun in pvgis_rows()),
        *("", "T2m: 2-m air temperature", "PVGIS (c) European Union, 2001-2025"),
    ]


def pvgis_json():
    rows = [dict(zip(("time(UTC)", "T2m", "G(h)"), row, strict=True)) for row in pvgis_rows()]
    inputs = {"location": {"irradiance_time_offset": 0.25}}
    return [json.dumps({"inputs": inputs, "outputs": {"tmy_hourly": rows}})]


@pytest.mark.parametrize("lines", [pvgis_csv(), pvgis_csv(sorted), pvgis_json()])
def test_pvgis_months_make_one_year(write, lines):
    weather = read_weather(write(lines), ZONE)
    assert (weather.is_typical, len(weather.steps)) == (True, 61 * 96)
    assert weather.steps["outdoor_c"]["2025-02-15 12:00Z"] == 2
    assert noon_h(weather) == pytest.approx(11.75)


FAULTS = {
    "sun on a panel": ["time,G(i),T2m", "20160101:0010,0,3", "20160101:0110,0,3"],
    "not PVGIS's typical year": ['{"outputs": {"hourly": []}}'],
    "no temperature_2m": [line.replace("_2m", "_120m") for line in open_meteo_csv(0)],
    "utc_offset_seconds is no offset": open_meteo_json(None, stamps(0)),
    "is no offset": [line.replace("latitude,", "") for line in open_meteo_csv(0)],
    "line 77: another table": [*open_meteo_csv(0), "time,temperature_2m_max", "2024-03-30,9"],
    "could be UTC or local": ["time,temperature_2m (°C)", "2024-01-30T00:00,9"],
}


@pytest.mark.parametrize(("message", "lines"), FAULTS.items(), ids=FAULTS)
def test_a_fault_is_named(write, message, lines):
    with pytest.raises(UserError, match=message):
        read_weather(write(lines), ZONE)


def test_a_short_gap_is_bridged_and_a_long_one_stays(write):
    rows = [f"{hour},{c}" for hour, c in zip(HOURS, OUTDOOR_C, strict=True)]
    weather = read_weather(write(["time,outdoor_c", *rows[:5], *rows[8:30], *rows[34:]]), ZONE)
    outdoor_c = weather.steps["outdoor_c"].to_numpy()
    np.testing.assert_allclose(outdoor_c[:100], (np.arange(100) + 0.5) / 16)
    assert list(np.flatnonzero(np.isnan(outdoor_c))) == list(range(120, 136))
    assert "a gap of 4 h after line 28. Days with a gap are left out" in weather.understood[1]
    assert "a gap of 3 h after line 6, bridged" in weather.understood[2]


def test_real_pvgis_and_open_meteo_files(real_data):
    folder = real_data / "weather"
    # At 8° and 10° east, the sun is highest near 11:30 UTC.
    for name in "pvgis_tmy_45N_8E_2005_2023.csv", "open_meteo_forecast.json":
        assert noon_h(read_weather(folder / name, ZONE)) == pytest.approx(11.5, abs=0.3)
    frankfurt = folder / "open_meteo_frankfurt_2023_2024_temp.csv"
    steps = read_weather(frankfurt, ZONE).steps
    assert (steps.index[0], len(steps)) == (pd.Timestamp("2022-12-31 22:00Z"), 731 * 96)
    for weather in frankfurt, folder / "pvgis_tmy_45N_8E_2005_2023.csv":
        split = load_split(weather, real_data / "prices/smard_de_hourly_2023_2024.csv:AT", ZONE)
        assert (len(split.test), len(split.validation)) == (4, 6)
