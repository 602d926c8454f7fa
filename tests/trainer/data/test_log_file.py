import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs import log_file
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.logs.log_file import read_log
from heatpilot.trainer.data.tables.csv_file import SizeLimits
from tests.support.logs import ENTITIES, simulated_log, write_history, write_wide

INDOOR, OUTDOOR, SUN, HEAT = ENTITIES
TRUTH = simulated_log(days=3, start="2025-01-20")
AIR = TRUTH[[INDOOR, OUTDOOR]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.csv"


def assert_is(log, truth=TRUTH):
    assert log.start == truth.index[0]
    np.testing.assert_allclose(log.indoor_c, truth[INDOOR], atol=1e-5)
    np.testing.assert_allclose(log.outdoor_c, truth[OUTDOOR], atol=1e-5)
    np.testing.assert_allclose(log.heat, truth[HEAT], atol=1e-5)


@pytest.mark.parametrize("write_log", [write_wide, write_history])
def test_plain_names_need_no_options(path, write_log):
    log = read_log(write_log(path, TRUTH))
    assert_is(log)
    np.testing.assert_allclose(log.solar_w_m2, TRUTH[SUN])
    assert (log.heat_unit, log.electric_kw) == ("modulation", None)
    said = " ".join(log.understood)
    assert all(name in said for name in ENTITIES)
    assert "3.0 days from 2025-01-20 00:00 UTC, with no gaps" in said


@pytest.mark.parametrize("write_log", [write_wide, write_history])
def test_fahrenheit_and_percent_are_evident_from_their_values(path, write_log):
    assert_is(read_log(write_log(path, TRUTH * [1.8, 1.8, 1, 100] + [32, 32, 0, 0])))


KW = 8 * TRUTH[HEAT]
METER_KWH = 1000 + (KW / 4).cumsum().shift(fill_value=0)
HEATS = {
    "heat_kw": (KW, "kw"),
    "heating_power": (1000 * KW, "kw"),
    "heat_wh": (250 * KW, "kw"),
    "heat_meter_kwh": (METER_KWH, "kw"),
    "heat_pump_power": (KW, "electric_kw"),
    "heat_pump_thermal_power": (KW, "kw"),
}


@pytest.mark.parametrize("name", HEATS)
def test_power_and_energy_become_kilowatts(path, name):
    values, unit = HEATS[name]
    log = read_log(write_wide(path, AIR.assign(**{name: values})))
    assert log.heat_unit == unit
    np.testing.assert_allclose(log.heat[:-1], KW[:-1], atol=1e-5)


def test_a_meter_that_is_reset_each_day_loses_only_that_step(path):
    today_kwh = METER_KWH - METER_KWH.groupby(METER_KWH.index.day).transform("first")
    log = read_log(write_wide(path, AIR.assign(heat_energy_kwh=today_kwh)))
    is_known = np.isfinite(log.heat)
    assert list(np.flatnonzero(~is_known)) == [95, 191, 287]
    np.testing.assert_allclose(log.heat[is_known], KW[is_known], atol=1e-5)


@pytest.mark.parametrize("repeated_hours", [0, 5])
def test_older_history_is_hourly_statistics_stamped_at_their_end(path, repeated_hours):
    hours = TRUTH[:192].resample("h", label="right").mean().round(2)
    joined = pd.concat([hours[:20], hours[20 - repeated_hours :], TRUTH[193:]])
    log = read_log(write_history(path, joined, only_changes=False))
    assert "Its first 2.0 days are hourly statistics." in log.understood
    np.testing.assert_allclose(log.heat[:192], hours[HEAT].repeat(4))
    np.testing.assert_allclose(log.heat[193:], TRUTH[HEAT][193:])


@pytest.mark.filterwarnings("error")
def test_a_number_that_would_overflow_is_refused(path):
    with pytest.raises(UserError, match=r"line 2: indoor_temperature is '1e\+308'"):
        read_log(write_wide(path, TRUTH.assign(**{INDOOR: 1e308})))


def test_state_words_give_heat_and_mark_defrost(path):
    states = np.resize(["Heating", "idle", "idle", "heating", "defrost", "hot water", "off"], 288)
    log = read_log(write_history(path, AIR.assign(heat_pump_state=states)))
    assert list(log.heat[:7]) == [1, 0, 0, 1, 0, 0, 0]
    assert list(log.is_diverted[:7]) == [0, 0, 0, 0, 1, 1, 0]


def test_a_thermostats_attributes_are_read(write):
    rows = [
        f"climate.hall,heat,{t:%Y-%m-%dT%H:%M:%S.000Z},{c},{'heating' if on else 'idle'},21"
        for t, c, on in zip(TRUTH.index, TRUTH[INDOOR], TRUTH[HEAT] > 0.5, strict=True)
    ]
    header = "entity_id,state,last_changed,current_temperature,hvac_action,temperature"
    log = read_log(write([header, *rows, "sensor.outdoor_temperature,4,2025-01-20T00:00:00.000Z"]))
    assert_is(log, TRUTH.assign(**{OUTDOOR: 4, HEAT: 1.0 * (TRUTH[HEAT] > 0.5)}))


def test_uneven_changes_are_weighted_by_time_and_unavailable_is_a_gap(write):
    changes = {
        INDOOR: {"00:00": 20, "00:20": "unavailable", "00:40": 21, "00:59": 22},
        OUTDOOR: {"00:00": 5},
        HEAT: {"00:00": 0, "00:03": 0.5, "00:27": 1},
    }
    rows = [
        f"sensor.{name},{state},2025-01-20T{clock}:00.000Z"
        for name, states in changes.items()
        for clock, state in states.items()
    ]
    log = read_log(write(["entity_id,state,last_changed", *rows]))
    np.testing.assert_allclose(log.indoor_c, [20, 20, np.nan, 21])
    np.testing.assert_allclose(log.heat, [0.4, 0.6, 1, 1])


def test_nothing_is_held_through_an_outage_of_home_assistant(path):
    truth = TRUTH.copy()
    truth.iloc[100:140] = np.nan
    assert_is(read_log(write_history(path, truth.dropna(), only_changes=False)), truth)


def test_gaps_repeats_disorder_and_sensor_faults(path):
    truth = TRUTH.copy()
    truth.iloc[100:120] = np.nan
    written = pd.concat([truth.dropna(), truth[:10]]).sample(frac=1, random_state=0)
    written.loc[truth.index[50], INDOOR] = -127
    truth.loc[truth.index[50], INDOOR] = np.nan
    log = read_log(write_wide(path, written))
    assert_is(log, truth)
    assert "2 gaps of 5.25 h in all" in log.understood[-1]


@pytest.mark.parametrize("start", ["2025-03-29", "2025-10-25"])
@pytest.mark.parametrize("timezone", [None, "europe/berlin"])
def test_local_times_cross_a_clock_change(path, start, timezone):
    truth = simulated_log(days=3, start=start)
    truth.tz_convert("Europe/Berlin").to_csv(
        path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"
    )
    assert_is(read_log(path, LogChoices(timezone=timezone)), truth)


def test_day_and_month_are_never_guessed(path):
    truth = simulated_log(days=3, start="2025-02-03")
    truth.to_csv(path, date_format="%d/%m/%Y %H:%M")
    with pytest.raises(UserError, match=r"either way round.*`date_order=`"):
        read_log(path)
    assert_is(read_log(path, LogChoices(date_order="dmy")), truth)


def test_ecobee(write):
    times = pd.date_range("2025-01-20", periods=24, freq="5min")
    lines = [
        *("#,Thermostat,identifier,123", "#,Thermostat,name,Hall", "#,Start,date,2025-01-20"),
        *("#,End,date,2025-01-21", ""),
        "Date,Time,System Setting,System Mode,Cool Set Temp (F),Heat Set Temp (F),"
        "Current Temp (F),Current Humidity (%RH),Outdoor Temp (F),Cool Stage 1 (sec),"
        "Heat Stage 1 (sec),Aux Heat 1 (sec),Fan (sec),Thermostat Temperature (F)",
        *(
            f"{t:%Y-%m-%d,%H:%M:%S},heat,heatStage1On,78,70,68,40,41,0,{100 * (row % 3)},"
            f"{60 * (row == 4)},300,69,"
            for row, t in enumerate(times)
        ),
    ]
    log = read_log(write(lines), LogChoices(timezone="America/Toronto"))
    assert log.start == datetime(2025, 1, 20, 5, tzinfo=UTC)
    assert (set(log.indoor_c), set(log.outdoor_c)) == ({20}, {5})
    np.testing.assert_allclose(log.heat[:3], [1 / 3, np.nan, 1 / 3], atol=1e-5)


def agent_lines(**changes):
    before = TRUTH[HEAT].shift(fill_value=0)
    for (time, row), applied in zip(TRUTH.iterrows(), before, strict=True):
        line = {"format": 1, "time": time.isoformat(), "mode": "actor", "applied": applied}
        yield json.dumps(line | {"indoor_c": row[INDOOR], "outdoor_c": row[OUTDOOR]} | changes)


def test_the_agents_applied_looks_back_and_a_torn_line_is_skipped(write):
    log = read_log(write([*agent_lines(), '{"format": 1, "ti' + "\0" * 200_000], "log.jsonl"))
    assert_is(log, TRUTH.assign(**{HEAT: [*TRUTH[HEAT][:-1], np.nan]}))
    assert "damaged lines are skipped" in " ".join(log.understood)


@pytest.mark.parametrize(
    "guessing",
    [{"owner_mode": "shadow"}, {"output": 0.0}, {"output_kind": "curve_shift", "output": None}],
)
def test_the_agents_guess_of_the_heat_counts_for_nothing(write, guessing):
    with pytest.raises(UserError, match=r"could only guess.*sensors.applied"):
        read_log(write(agent_lines(**guessing)))
    log = read_log(write(agent_lines(**guessing, applied_is_measured=True)))
    np.testing.assert_allclose(log.heat[:-1], TRUTH[HEAT][:-1])


def test_an_old_log_of_a_device_is_guessed_even_while_its_output_is_null(write):
    with pytest.raises(UserError, match=r"sensors.applied"):
        read_log(write([*list(agent_lines(output=None))[:-1], list(agent_lines(output=2))[-1]]))


def test_plain_modulation_counts_until_a_device_takes_over(write):
    plain, device = (list(agent_lines(output_kind=kind)) for kind in ("modulation", "power_cap"))
    log = read_log(write(plain[:50] + device[50:]))
    np.testing.assert_allclose(log.heat[:49], TRUTH[HEAT][:49])
    assert np.isnan(log.heat[49:]).all()
    assert "sensors.applied" in " ".join(log.understood)


@pytest.mark.parametrize("room", [{"indoor_c": None}, {"indoor_is_doubted": True}])
def test_neither_a_believed_nor_a_doubted_room_is_a_measurement(write, room):
    lines = [*list(agent_lines())[:50], *list(agent_lines(believed_c=20, **room))[50:]]
    assert np.isfinite(read_log(write(lines)).indoor_c).tolist().count(True) == 50


def test_a_log_that_was_sorted_by_its_wall_clock_keeps_both_autumn_hours(write):
    times = pd.date_range("2025-10-25", "2025-10-27", freq="15min", tz="Europe/Berlin")
    rows = [f"{time:%F %H:%M},20,5,{number / 100}" for number, time in enumerate(times)]
    log = read_log(write(["time,indoor_c,outdoor_c,heat_kw", *sorted(rows)]))
    np.testing.assert_allclose(log.heat, np.arange(len(times)) / 100)


def test_a_quotation_mark_that_is_never_closed_swallows_no_rows(write):
    rows = [f"2025-01-06T0{hour}:00Z,20,5,1," for hour in range(6)]
    rows[3] += '"open'
    with pytest.raises(UserError, match="near line 5: not valid CSV"):
        read_log(write(["time,indoor_c,outdoor_c,heat_kw,remark", *rows]))


def test_an_error_names_its_line_below_comments_and_cells_of_several_lines(write):
    rows = [f"2025-01-06T0{hour}:00Z,20,5,1," for hour in range(6)]
    rows[1] += '"two\nlines"'
    rows[4] = rows[4].replace(",20,", ",2\0,")
    with pytest.raises(UserError, match="line 9: indoor_c is '2"):
        read_log(write(["time,indoor_c,outdoor_c,heat_kw,remark", "", "# a, b", *rows]))


def test_doubt_lists_the_candidates_and_the_options_settle_it(path):
    rooms = {"room1_temp": TRUTH[INDOOR] - 1, "room2_temp": TRUTH[INDOOR] + 1}
    write_wide(path, TRUTH[[OUTDOOR]].assign(**rooms, u=100 * TRUTH[HEAT]))
    with pytest.raises(UserError, match=r"(?s)`indoor=` one of 'room1_temp', .*`heat=` one of 'u'"):
        read_log(path)
    with pytest.raises(UserError, match=r"'u' names no unit.*`heat_unit=`"):
        read_log(path, LogChoices(indoor="room*", heat="u"))
    assert_is(read_log(path, LogChoices(indoor="room*", heat="u", heat_unit="percent")))


def test_a_weather_file_supplies_what_the_log_lacks(path, write):
    hours = pd.date_range("2025-01-19", periods=120, freq="h")
    weather = write(["time_utc,outdoor_c,solar_w_m2", *(f"{hour},3,40" for hour in hours)])
    write_wide(path, TRUTH[[INDOOR, HEAT]])
    with pytest.raises(UserError, match="or give `weather=`"):
        read_log(path)
    log = read_log(path, LogChoices(weather=weather))
    assert (set(log.outdoor_c), set(log.solar_w_m2)) == ({3}, {40})
    write_wide(path, TRUTH[[INDOOR, HEAT]].shift(30, freq="D"))
    with pytest.raises(UserError, match=r"heatpilot data .* `start=2025-02-19` `end=2025-02-21`"):
        read_log(path, LogChoices(weather=weather))


def test_a_log_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(log_file, "LOG_LIMITS", SizeLimits(bytes=1000, cells=10**6))
    with pytest.raises(UserError, match="larger than the limit of 1,000"):
        read_log(write_wide(path, TRUTH))


@pytest.mark.parametrize(
    ("name", "choices", "days", "heat_unit"),
    [
        ("quebec_ehbe_2019", {"indoor": "T*_TEMP", "heat": "T*_Wh"}, 16, "kw"),
        ("dutch_home_1", {"heat": "Thm", "heat_unit": "relative"}, 43, "modulation"),
        ("dutch_home_2", {"heat": "Thm", "heat_unit": "relative"}, 71, "modulation"),
        ("us_heatpump_thermostat_rhced", {}, 56, "modulation"),
        ("darkgreybox_demo", {"heat_unit": "kw"}, 33, "kw"),
    ],
)
def test_real_logs(real_data, name, choices, days, heat_unit):
    log = read_log(real_data / f"logs/{name}.csv", LogChoices(**choices))
    assert (len(log.heat) // 96, log.heat_unit) == (days, heat_unit)
    assert 17 < np.nanmean(log.indoor_c) < 24
    assert -5 < np.nanmean(log.outdoor_c) < 10
    assert np.isfinite(log.heat).mean() > 0.95
