from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.sources import generated_season, load_split


def local_start(season):
    return season.start.astimezone(ZoneInfo(season.timezone))


def price_lines(days, per_mwh=lambda hours: np.arange(len(hours))):
    hours = pd.date_range("2023-10-02", periods=24 * days, freq="h", tz="Europe/Berlin")
    rows = zip(hours.tz_convert("UTC"), per_mwh(hours), strict=True)
    return ["time_utc,price_eur_mwh", *(f"{hour},{price}" for hour, price in rows)]


@pytest.mark.parametrize(
    ("timezone", "cold_month"), [(None, 1), ("America/New_York", 1), ("Australia/Sydney", 7)]
)
def test_generated_data_cover_the_local_winter(timezone, cold_month):
    split = load_split(None, None, timezone)
    assert (len(split.test), len(split.validation)) == (4, 6)
    for week in split.test + split.validation:
        assert (f"{local_start(week):%a %H:%M}", len(week)) == ("Mon 00:00", 672 + 96)
    assert {f"{local_start(run):%H:%M}" for run in split.train} == {"00:00"}
    assert local_start(split.test[2]).month == cold_month
    assert split.test[2].outdoor_c.mean() < 10


def test_no_held_out_price_or_weather_is_trained_on_in_any_year(write, epw_lines):
    lines = epw_lines()
    # Each hour gets a temperature of its own, as it has a price of its own.
    for number, line in enumerate(lines[3:], 3):
        fields = line.split(",")
        lines[number] = ",".join([*fields[:6], f"{number / 200:.3f}", *fields[7:]])
    split = load_split(write(lines, "w.epw"), write(price_lines(600)), "Europe/Berlin")
    assert sum(map(len, split.train)) > 240 * 96
    for series in ("spot_per_kwh", "outdoor_c"):
        train, validation, test = (
            {value for season in part for value in getattr(season, series)}
            for part in (split.train, split.validation, split.test)
        )
        assert len(train | validation | test) == len(train) + len(validation) + len(test)


@pytest.mark.parametrize("timezone", [None, "America/Los_Angeles", "Europe/Berlin"])
def test_distant_series_pair_by_season_and_local_time(write, epw_lines, timezone):
    prices = write(price_lines(200, lambda hours: 100 * hours.day_of_week + hours.hour))
    split = load_split(write(epw_lines(utc_offset_h=-8), "w.epw"), prices, timezone)
    january = split.test[2]
    assert local_start(january).month == 1
    assert january.outdoor_c.max() < 1
    hours = np.arange(168)
    np.testing.assert_allclose(1000 * january.spot_per_kwh[:672:4], hours // 24 * 100 + hours % 24)
    assert np.average(np.arange(96) + 0.5, weights=january.solar_w_m2[:96]) == pytest.approx(48)


def test_the_shortest_series_leaves_something_for_each_use(write):
    split = load_split(None, write(price_lines(30)), "Europe/Berlin")
    assert (len(split.train), len(split.validation), len(split.test)) == (1, 1, 1)
    assert (split.weather_source, split.price_source) == (None, "series.csv")
    with pytest.raises(UserError, match=r"series.csv: too short, with 3 whole weeks.*at least 4"):
        load_split(None, write(price_lines(27)), "Europe/Berlin")


def test_days_with_a_gap_are_left_out_and_that_is_said(write):
    lines = price_lines(200)
    # One hour of the first test week, and one in training.
    del lines[24 * 60], lines[24 * 23]
    for timezone in "Europe/Berlin", "America/Denver":
        split = load_split(None, write(lines), timezone)
        for season in (*split.train, *split.validation, *split.test):
            assert np.isfinite(season.spot_per_kwh).all()
        assert f"{local_start(split.test[0]):%m-%d}" == "10-30"
        assert split.assumptions[0].startswith("Prices: 'price_eur_mwh' in series.csv")
        assert "2 gaps of 2 h in all" in split.assumptions[1]
    with pytest.raises(UserError, match=r"(?s)too short, with 3 whole.*a gap of 1 h after line"):
        load_split(None, write(lines[: 24 * 30]), "Europe/Berlin")


def test_a_generated_season_follows_its_seed():
    start = datetime(2025, 1, 8, 6, tzinfo=UTC)
    first, again, other = (generated_season(seed, start, 3, "Europe/Paris") for seed in (1, 1, 2))
    assert (first.start, len(first)) == (start, 288)
    for series in ("outdoor_c", "solar_w_m2", "spot_per_kwh"):
        assert np.array_equal(getattr(first, series), getattr(again, series))
        assert not np.array_equal(getattr(first, series), getattr(other, series))


@pytest.mark.parametrize(
    ("weather", "prices", "timezone"),
    [
        ("USA_WA_Seattle_TMY3.epw", "de_lu_hourly_2023_2025_clean.csv", None),
        ("DEU_Aachen_2022_actual_DWD.epw", "at_15min_2025-10_2026-04_clean.csv", "Europe/Vienna"),
    ],
)
def test_real_files_give_a_full_split(real_data, weather, prices, timezone):
    split = load_split(real_data / "weather" / weather, real_data / "prices" / prices, timezone)
    assert (len(split.test), len(split.validation)) == (4, 6)
    for week in split.test:
        assert -5 < week.outdoor_c.mean() < 17
        assert 0.05 < week.spot_per_kwh.mean() < 0.2
        assert 11 < np.average(np.arange(len(week)) % 96 / 4, weights=week.solar_w_m2) < 13
