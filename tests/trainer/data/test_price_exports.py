import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.series.price_file import read_prices

BERLIN, HOUR = "Europe/Berlin", pd.Timedelta("1h")
PER_MWH = np.round(600 + 700 * np.sin(np.arange(72)), 2)
# Clocks go forward, clocks go back, and days that could be months.
FIRST_HOURS = ["2024-03-29 23:00", "2024-10-25 22:00", "2024-02-01 23:00"]


def each(hours, zone=BERLIN):
    return zip(hours.tz_convert(zone), PER_MWH.tolist(), strict=True)


def german(per_mwh):
    return f"{per_mwh:,.2f}".translate(str.maketrans(",.", ".,"))


def smard_german(hours):
    zones = "Deutschland/Luxemburg", "Österreich", "DE/AT/LU"
    return [
        "\ufeffDatum von;Datum bis;" + ";".join(f"{z} [€/MWh] Originalauflösungen" for z in zones),
        *(
            f"{t:%d.%m.%Y %H:%M};{t + HOUR:%d.%m.%Y %H:%M};9,5;{german(p)};-"
            for t, p in each(hours)
        ),
    ]


def smard_quarter_hours(hours):
    return [
        "Datum von;Datum bis;Deutschland/Luxemburg [€/MWh] Originalauflösungen",
        *(
            f"{t:%d.%m.%Y %H}:{minute:02};;{'-' if minute else german(p)}"
            for t, p in each(hours)
            for minute in (0, 15, 30, 45)
        ),
    ]


def smard_english(hours):
    zones, form = ("Germany/Luxembourg", "Austria"), "%b %-d, %Y %-I:%M %p"
    return [
        "Start date;End date;" + ";".join(f"{z} [€/MWh] Calculated resolutions" for z in zones),
        *(f"{t:{form}};{t + HOUR:{form}};{p:,.2f};9.50" for t, p in each(hours)),
    ]


def smard_older(hours):
    return [
        "Datum;Uhrzeit;Deutschland/Luxemburg[€/MWh]",
        *(f"{t:%d.%m.%Y;%H:%M};{german(p)}" for t, p in each(hours)),
    ]


def entsoe(hours, clock="CET/CEST", zone=BERLIN):
    def stamp(t):
        return f"{t:%d/%m/%Y %H:%M:%S}" + f" ({t:%Z})" * (t.hour in (1, 2, 3) and zone != "UTC")

    return [
        f'"MTU ({clock})","Area","Sequence","Day-ahead Price (EUR/MWh)",'
        f'"Intraday Period ({clock})","Intraday Price (EUR/MWh)"',
        *(
            f'"{stamp(t)} - {stamp(t + HOUR)}","BZN|{area}","Sequence Sequence {n}","{price}","",""'
            for t, p in each(hours, zone)
            for area, n, price in (("DE-LU", 1, p), ("DE-LU", 2, 9.5), ("AT", 1, 9.5))
        ),
    ]


def entsoe_older(hours):
    lines = ['"MTU (CET/CEST)","Day-ahead Price [EUR/MWh]","Currency","BZN|DE-LU"']
    for t, p in each(hours):
        if f"{t:%d.%m %H}" == "31.03 03":
            lines.append('"31.03.2024 02:00 - 31.03.2024 03:00","",""')
        lines.append(f'"{t:%d.%m.%Y %H:%M} - {t + HOUR:%d.%m.%Y %H:%M}","{p}","EUR"')
    return lines


def energy_charts_csv(hours):
    return [
        "Datum (MEZ),Last,Day Ahead Auktion (DE-LU)",
        ',Leistung (MW),"Preis (EUR/MWh, EUR/tCO2)"',
        *(f"{t.isoformat(timespec='minutes')},50000,{p}" for t, p in each(hours)),
    ]


def nord_pool_csv(hours):
    form = "%d.%m.%Y %H:%M:%S"
    return [
        "Delivery Start (CET);Delivery End (CET);SE3 Price (SEK);SE4 Price (SEK)",
        *(f"{t:{form}};{t + HOUR:{form}};9.50;{p}" for t, p in each(hours)),
    ]


def energy_charts(hours, **changes):
    seconds = [int(hour.timestamp()) for hour in hours]
    reply = {"unix_seconds": seconds, "price": PER_MWH.tolist(), "unit": "EUR / MWh"}
    return [json.dumps(reply | changes)]


def awattar(hours):
    rows = [
        {"start_timestamp": 1000 * int(t.timestamp()), "marketprice": p, "unit": "Eur/MWh"}
        for t, p in each(hours)
    ]
    return [json.dumps({"object": "list", "data": rows}, indent=2)]


def nord_pool_days(hours):
    rows = [
        {"deliveryStart": f"{t:%Y-%m-%dT%H:%M:%SZ}", "entryPerArea": {"SE3": 9.5, "SE4": p}}
        for t, p in each(hours, "UTC")
    ]
    days = (rows[first : first + 24] for first in (0, 24, 48))
    return [json.dumps({"multiAreaEntries": day, "currency": "SEK"}, indent=1) for day in days]


EXPORTS = {
    "smard german": (smard_german, ":at"),
    "smard by name": (smard_german, ":Österreich"),
    "smard quarter-hours": (smard_quarter_hours, ""),
    "smard english": (smard_english, ":DE-LU"),
    "smard older": (smard_older, ""),
    "entsoe": (entsoe, ":DE-LU"),
    "entsoe in utc": (lambda hours: entsoe(hours, "UTC", "UTC"), ":DE"),
    "entsoe in eet": (lambda hours: entsoe(hours, "EET/EEST", "Europe/Helsinki"), ":DE-LU"),
    "entsoe older": (entsoe_older, ""),
    "energy-charts csv": (energy_charts_csv, ""),
    "nord pool csv": (nord_pool_csv, ":SE4"),
    "energy-charts": (energy_charts, ""),
    "awattar": (awattar, ""),
    "nord pool joined": (nord_pool_days, ":SE4"),
    "nord pool listed": (lambda hours: ["[", ",".join(nord_pool_days(hours)), "]"], ":se4"),
}


def hours_from(first):
    return pd.date_range(first, periods=72, freq="h", tz="UTC")


@pytest.mark.parametrize("first", FIRST_HOURS)
@pytest.mark.parametrize(("export", "zone"), EXPORTS.values(), ids=EXPORTS)
def test_each_export_gives_the_same_prices_wherever_the_house_is(write, export, zone, first):
    hours = hours_from(first)
    per_kwh = read_prices(Path(f"{write(export(hours))}{zone}"), "Europe/London").per_kwh
    assert per_kwh.index[0] == hours[0]
    np.testing.assert_allclose(per_kwh, PER_MWH.repeat(4) / 1000, atol=1e-8)


HOURS = hours_from("2024-01-20")


@pytest.mark.parametrize("name", ["smard english", "entsoe", "nord pool csv"])
def test_a_spreadsheet_may_reorder_an_export_and_change_its_case(write, name):
    export, zone = EXPORTS[name]
    rows = csv.reader(export(HOURS), delimiter="," if name == "entsoe" else ";")
    path = write(["My prices", *("\t".join(row[::-1]).upper() for row in rows)])
    per_kwh = read_prices(Path(f"{path}{zone}"), BERLIN).per_kwh
    np.testing.assert_allclose(per_kwh[HOURS], PER_MWH / 1000, atol=1e-8)


@pytest.mark.parametrize(
    ("export", "zone", "message"),
    [
        (smard_german, "", r"several prices: 'DE-LU', 'AT'; .* `prices=\S+series.csv:DE-LU"),
        (smard_english, ":FR", "no single price for 'FR', but 'DE-LU', 'AT'"),
        (entsoe, "", "several prices: 'DE-LU', 'AT'"),
        (nord_pool_days, "", "several prices: 'SE3', 'SE4'"),
        (smard_older, ":AT", "has only 'DE-LU', not 'AT'"),
    ],
)
def test_a_bidding_zone_is_never_guessed(write, export, zone, message):
    with pytest.raises(UserError, match=message):
        read_prices(Path(f"{write(export(HOURS))}{zone}"), BERLIN)


def test_what_was_understood_is_said(write):
    (sentence,) = read_prices(Path(f"{write(entsoe(HOURS))}:AT"), BERLIN).understood
    assert sentence == (
        "Prices: 'Day-ahead Price (EUR/MWh)' of AT in series.csv (ENTSO-E), every 60 min for "
        "3 days from 2024-01-20 01:00, 0.0095 a kWh on average."
    )


BAD_REPLIES = {
    "names a price with its unit": energy_charts(HOURS, unit=None),
    "columns differ in length": energy_charts(HOURS, price=[1]),
    "has no rows of values": energy_charts(HOURS, price=[], unix_seconds=[]),
    "row 72: price .* 'a list'": energy_charts(HOURS, price=[*[1] * 71, [1]]),
    "not valid JSON: .* column": [energy_charts(HOURS)[0][:-30]],
    "not valid JSON: .*recursion": ['{"data":' + "[" * 100_000],
    "no reply of Energy-Charts, aWATTar": ['{"price": [1]}'],
    "differ in their service": [*energy_charts(HOURS), *awattar(HOURS)],
}


@pytest.mark.parametrize(("message", "lines"), BAD_REPLIES.items(), ids=BAD_REPLIES)
def test_a_bad_reply_is_named(write, message, lines):
    with pytest.raises(UserError, match=f"p.json.*{message}"):
        read_prices(write(lines, "p.json"), BERLIN)


@pytest.mark.parametrize(
    ("name", "known_steps"),
    [
        ("smard_de_hourly_2023_2024.csv:DE-LU", 731 * 96),
        ("smard_de_quarterhour_2024_mar_oct.csv:DE-LU", 14 * 96),
        ("energy_charts_de_lu.json", 2 * 96),
    ],
)
def test_real_german_exports_match_the_clean_series(real_data, name, known_steps):
    clean = read_prices(real_data / "prices/de_lu_hourly_2023_2025_clean.csv", BERLIN).per_kwh
    per_kwh = read_prices(real_data / "prices" / name, BERLIN).per_kwh.dropna()
    assert len(per_kwh) == known_steps
    np.testing.assert_allclose(per_kwh, clean[per_kwh.index], atol=1e-7)


@pytest.mark.parametrize(
    ("name", "known_steps", "instant", "per_mwh"),
    [
        ("entsoe_gui_2025_trimmed.csv", 768, "2025-10-26 01:00Z", 2.54),
        ("awattar_at_2024-10-27_dst.json", 96, "2024-10-26 23:15Z", 84.07),
        ("nordpool_se3_2024-11-05.json", 96, "2024-11-05 00:45Z", 6.56),
    ],
)
def test_other_real_exports(real_data, name, known_steps, instant, per_mwh):
    per_kwh = read_prices(real_data / "prices" / name, BERLIN).per_kwh.dropna()
    assert len(per_kwh) == known_steps
    assert 1000 * per_kwh[instant] == pytest.approx(per_mwh)


@pytest.mark.parametrize(
    "header",
    [
        "HourUTC;HourDK;PriceArea;SpotPriceDKK;SpotPriceEUR",
        "TimeUTC;TimeDK;PriceArea;DayAheadPriceDKK;DayAheadPriceEUR",
    ],
)
def test_denmarks_export_is_per_mwh_in_utc(write, header):
    rows = [f"2027-01-04 0{h}:00;2027-01-04 0{h + 1}:00;DK1;600,50;80,25" for h in (2, 1, 0)]
    prices = read_prices(write([header, *rows]), "Europe/Copenhagen").per_kwh
    assert (prices.index[0], set(prices)) == (pd.Timestamp("2027-01-04T00:00Z"), {0.6005})
    path = write([header, *rows, *(row.replace("DK1", "DK2").replace("80", "90") for row in rows)])
    with pytest.raises(UserError, match="several prices: 'DK1', 'DK2'"):
        read_prices(path, "Europe/Copenhagen")
    in_euros = read_prices(path.with_name(f"{path.name}:DK2 EUR"), "Europe/Copenhagen")
    assert set(in_euros.per_kwh) == {0.09025}


def test_octopus_is_in_pence_and_a_period_lasts_until_its_end(write):
    periods = [(21, "04:00", "07:00"), (12.5, "00:30", "04:00"), (30, "00:00", "00:30")]
    results = [
        {"value_inc_vat": p, "valid_from": f"2027-01-04T{a}:00Z", "valid_to": f"2027-01-04T{b}:00Z"}
        for p, a, b in periods
    ]
    prices = read_prices(write([json.dumps({"results": results})]), "Europe/London").per_kwh
    assert prices.index[0] == pd.Timestamp("2027-01-04T00:00Z")
    assert list(prices) == [0.3] * 2 + [0.125] * 14 + [0.21] * 12
