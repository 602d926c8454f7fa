import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.series import replies
from heatpilot.trainer.data.series.price_file import read_prices
from heatpilot.trainer.data.tables.csv_file import SizeLimits

ZONE = "Europe/Berlin"
HOURS = pd.date_range("2024-01-11 23:00", periods=72, freq="h", tz="UTC")
PER_MWH = np.round(600 + 700 * np.sin(np.arange(72)), 2)

quick = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


def rows(times="%Y-%m-%dT%H:%M:%SZ", price="{}".format, separator=",", zone="UTC", hours=HOURS):
    stamps = hours.tz_convert(zone).strftime(times)
    return [f"{stamp}{separator}{price(p)}" for stamp, p in zip(stamps, PER_MWH, strict=True)]


def german(per_mwh):
    return f"{per_mwh:,.2f}".translate(str.maketrans(",.", ".,"))


def assert_is_the_series(prices, hours=HOURS):
    assert prices.per_kwh.index[0] == hours[0]
    np.testing.assert_allclose(prices.per_kwh, PER_MWH.repeat(4) / 1000, atol=1e-8)


HEADER = "time_utc,price_eur_mwh"
SPELLINGS = {
    "clean": [HEADER, *rows()],
    "byte-order mark, capitals": ["\ufeff" + HEADER.upper(), *rows()],
    "title and empty rows": ["Day-ahead prices", "", HEADER, ",", *rows(), ""],
    "a footer": [HEADER, *rows(), "Mean,600.1", "Source: the exchange"],
    "overlapping downloads": [HEADER, *rows()[:40], "\ufeff" + HEADER, *rows()[30:]],
    "dates in the title": ["Export,prices", "From,2024-01-12", "To,2024-01-14", HEADER, *rows()],
    "a long comment": [*["# terms of use"] * 200, HEADER, *rows()],
    "seconds since 1970": [
        "unix,EUR/MWh",
        *(f"{t.timestamp():.0f},{p}" for t, p in zip(HOURS, PER_MWH, strict=True)),
    ],
    "newest first": [HEADER, *reversed(rows())],
    "german": ["Zeit (MEZ);Preis [€/MWh]", *rows("%d.%m.%Y %H:%M", german, ";", ZONE)],
    "american": ["Time (local),Price ($/MWh)", *rows("%m/%d/%Y %I:%M %p", zone=ZONE)],
    "offsets": ["start\tprice_eur_mwh", *rows("%Y-%m-%d %H:%M%z", separator="\t", zone=ZONE)],
    "offset in header": ["time (UTC + 1),EUR/MWh", *rows("%d %b %Y %H:%M", zone=ZONE)],
    "date and time apart": ["Date,Time (UTC),EUR/MWh", *rows("%Y-%m-%d,%H:%M")],
    "cents": ["time_utc,price (ct/kWh)", *rows(price=lambda p: f"{p / 10:.3f}")],
    "p. for per": ["time_utc,EUR p. kWh", *rows(price=lambda p: f"{p / 1000:.5f}")],
}


@pytest.mark.parametrize("lines", SPELLINGS.values(), ids=SPELLINGS)
def test_each_spelling_gives_the_same_prices(write, lines):
    assert_is_the_series(read_prices(write(lines), ZONE))


@pytest.mark.parametrize("first_hour", ["2024-03-30", "2024-10-26"])
def test_bare_times_that_follow_a_clock_change_are_local(write, first_hour):
    hours = pd.date_range(first_hour, periods=72, freq="h", tz="UTC")
    path = write(["time,price_eur_mwh", *rows("%Y-%m-%d %H:%M", zone=ZONE, hours=hours)])
    assert_is_the_series(read_prices(path, ZONE), hours)


def test_a_market_may_move_from_hours_to_quarter_hours(write):
    quarters = pd.date_range(HOURS[-1] + pd.Timedelta("1h"), periods=72, freq="15min")
    prices = read_prices(write([HEADER, *rows(), *rows(hours=quarters)]), ZONE)
    np.testing.assert_allclose(prices.per_kwh * 1000, [*PER_MWH.repeat(4), *PER_MWH], atol=1e-5)


def test_a_gap_stays_unknown_and_is_stated(write):
    lines = [*rows()[:10], *rows()[13:20], rows(price=lambda _: "n/a")[20], *rows()[21:]]
    prices = read_prices(write([HEADER, *lines]), ZONE)
    expected = np.where(np.isin(np.arange(72), (10, 11, 12, 20)), np.nan, PER_MWH)
    np.testing.assert_allclose(prices.per_kwh * 1000, expected.repeat(4), atol=1e-5)
    assert "2 gaps of 4 h in all, the first after line 11" in prices.understood[1]


def test_a_clock_change_within_a_gap_does_not_make_times_local(write):
    winter, summer = (rows("%Y-%m-%d %H:%M", hours=HOURS + pd.Timedelta(days=d)) for d in (0, 150))
    with pytest.raises(UserError, match="could be UTC or local"):
        read_prices(write(["time,EUR/MWh", *winter, *summer]), ZONE)


def test_a_lost_autumn_hour_does_not_move_the_summer(write):
    hours = pd.date_range("2024-03-30", "2024-10-29", freq="h", tz=ZONE).strftime("%Y-%m-%d %H:%M")
    with pytest.raises(UserError, match="occurs twice, but has one row"):
        read_prices(write(["time_local,EUR/MWh", *(f"{t},50" for t in hours.unique())]), ZONE)


SPRING = pd.date_range("2024-03-30", periods=72, freq="h", tz="UTC")
EARLY_JANUARY = HOURS - pd.Timedelta(days=7)
MISTAKES = {
    r"line 74: the same time as line 73, with": [HEADER, *rows(), rows()[-1] + "1"],
    r"line 2: price_eur_mwh is 'NaN'": [HEADER, *rows(price=lambda _: "NaN")],
    r"names a price with its unit": ["time_utc,price", *rows()],
    r"several prices: .*series.csv:": [
        "time_utc,DE EUR/MWh,AT EUR/MWh",
        *rows(price="{0},{0}".format),
    ],
    r"'time' could be UTC or local": ["time,price_eur_mwh", *rows("%Y-%m-%d %H:%M")],
    r"'date' could be UTC or local": ["date,EUR/MWh", *rows("%Y-%m-%d %H:%M", hours=SPRING)],
    r"either way round": [HEADER, *rows("%d/%m/%Y %H:%M", hours=EARLY_JANUARY)],
    r"decimals or thousands": ["utc;EUR/MWh", *rows(price=lambda _: "1.234", separator=";")],
    r"with decimal commas, separate": [HEADER, *rows(price=german)],
    r"24 h apart": [HEADER, *rows()[::24]],
    r"fewer than two rows": [HEADER, rows()[0]],
    r"too long for a value": [HEADER, *rows(), "1" * 100 + ",1"],
    r"longer than 100,000": [HEADER, *rows(), "T" * 100_000 + ",1"],
    r"no header": rows(),
    r"has no rows of values": [HEADER],
    r"line 2: from_utc is 'soon'": ["from_utc,to,EUR/MWh", "soon,2024-01-12,1", *rows("%F,%F")],
    r"line 74: another table begins": [HEADER, *rows(), "time_utc,price_ct_kwh", *rows()],
}


@pytest.mark.parametrize(("message", "lines"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_named_with_its_file(write, message, lines):
    with pytest.raises(UserError, match=f"series.csv.*{message}"):
        read_prices(write(lines), ZONE)


def test_too_many_cells_are_refused(write, monkeypatch):
    monkeypatch.setattr(replies, "SERIES_LIMITS", SizeLimits(10**6, cells=100))
    with pytest.raises(UserError, match="more than 100 cells"):
        read_prices(write([HEADER, *rows()]), ZONE)


@quick
@given(
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%y", "%B %d %Y", "%Y%m%d"]),
    st.sampled_from(["T%H:%M:%S", " %H:%M", " %I:%M %p", " %H:%M:%S.000"]),
    st.sampled_from(["UTC", ZONE, "America/St_Johns", "Asia/Kolkata"]),
    st.sampled_from(";\t|"),
    st.sampled_from([german, "{:.4f}".format, "{:e}".format, '"{:,.2f}"'.format]),
)
def test_spellings_combine(write, date, clock, zone, separator, price):
    lines = rows(date + clock + "%z", price, separator, zone)
    assert_is_the_series(read_prices(write([f"start{separator}EUR/MWh", *lines]), ZONE))


@quick
@given(st.integers(0, 72), st.integers(0, 28), st.text('0123456789,.;:-+"TZe \n', max_size=6))
def test_a_damaged_row_is_refused_or_changes_no_other(write, row, place, damage):
    lines = [HEADER, *rows()]
    lines[row] = lines[row][:place] + damage + lines[row][place + 1 :]
    try:
        per_kwh = read_prices(write(lines), ZONE).per_kwh
    except UserError:
        return
    errors = per_kwh.reindex(HOURS).to_numpy() - PER_MWH / 1000
    assert np.count_nonzero(abs(errors) > 1e-7) <= 1
