"""One history, laid out as different loggers export it."""

import numpy as np
import pandas as pd
import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs import log_file
from heatpilot.trainer.data.logs.log_file import LogChoices, read_log
from heatpilot.trainer.data.tables.csv_file import SizeLimits
from tests.support.logs import ENTITIES, simulated_log, write_wide

TRUTH = simulated_log(days=3)[ENTITIES[:2]].set_axis(["indoor_c", "outdoor_c"], axis=1)
STEP = np.arange(len(TRUTH))
# It wavers for three hours, and rests for three.
TRUTH["power_w"] = np.where(STEP // 12 % 2, 20, 990 + 20 * (STEP % 2))
CHANGES = TRUTH.where(TRUTH.diff() != 0)


def assert_is(log, truth=TRUTH):
    assert (log.start, log.heat_unit) == (truth.index[0], "electric_kw")
    found = np.transpose([log.indoor_c, log.outdoor_c, 1000 * log.heat])
    np.testing.assert_allclose(found, truth, atol=1e-5)


def readings(frame):
    return [(f"{t:%FT%TZ}", name, v) for name in frame for t, v in frame[name].dropna().items()]


@pytest.mark.parametrize("frame", [CHANGES, TRUTH.assign(power_w=CHANGES.power_w)])
def test_cells_that_are_written_on_change_hold(tmp_path, frame):
    log = read_log(write_wide(tmp_path / "log.csv", frame))
    assert_is(log)
    assert any(sentence.startswith("Written on change") for sentence in log.understood)


def test_a_column_that_never_changed_holds_too(tmp_path):
    outdoor_c = np.where(STEP, np.nan, 4)
    log = read_log(write_wide(tmp_path / "log.csv", CHANGES.assign(outdoor_c=outdoor_c)))
    assert_is(log, TRUTH.assign(outdoor_c=4))


def test_a_single_rest_holds_where_other_columns_are_written_on_change(tmp_path):
    truth = TRUTH.assign(power_w=np.where(STEP // 12 == 5, 20, 990 + 20 * (STEP % 2)))
    assert_is(read_log(write_wide(tmp_path / "log.csv", truth.where(truth.diff() != 0))), truth)


def test_nothing_is_held_through_the_loggers_outage(tmp_path):
    log = read_log(write_wide(tmp_path / "log.csv", CHANGES.drop(CHANGES.index[100:144])))
    assert list(np.flatnonzero(np.isnan(log.heat))) == list(range(100, 144))


def test_a_noisy_sensors_outage_stays_a_gap(tmp_path):
    noisy = TRUTH + np.random.default_rng(0).uniform(0, 0.1, TRUTH.shape).round(3)
    noisy.iloc[100:140, 2] = np.nan
    assert_is(read_log(write_wide(tmp_path / "log.csv", noisy)), noisy)


@pytest.mark.parametrize("frame", [TRUTH, CHANGES])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,sensor,value", "{0},{1},{2}"),
        ("name,tags,time,value", "{1},,{0},{2}"),
        (",result,table,_start,_stop,_time,_value,_field", ",,0,{3},{3},{0},{2},{1}"),
    ],
)
def test_long_tables(write, frame, header, row):
    rows = [row.format(*reading, "2025-01-01T00:00:00Z") for reading in readings(frame)]
    assert_is(read_log(write([header, *rows])))


def test_influxdbs_export_of_home_assistant_names_entities_and_units(write):
    frame = CHANGES.set_axis(["hall", "garden", "strom"], axis=1)
    frame = frame.assign(hall=1.8 * frame.hall + 32, strom=frame.strom / 1000)
    lines = []
    for number, (entity, unit) in enumerate({"hall": "°F", "garden": "°C", "strom": "kW"}.items()):
        lines += ["#group,false,false,true", "#default,_result,,"]
        lines += [",result,table,_start,_stop,_time,_value,_field,_measurement,domain,entity_id"]
        lines += [
            f",,{number},2025-01-01T00:00:00Z,2025-02-01T00:00:00Z,{t},{v},value,{unit},sensor,{e}"
            for t, e, v in readings(frame[[entity]])
        ] + [""]
    with pytest.raises(UserError, match=r"`indoor=` one of 'sensor.hall \(°f\)'"):
        read_log(write(lines))
    given = ["indoor_c=sensor.hall", "outdoor_c=garden", "power_w=strom"]
    assert_is(read_log(write(lines), LogChoices(column=given)))


@pytest.mark.parametrize("frame", [TRUTH, CHANGES])
def test_a_file_for_each_sensor(tmp_path, frame):
    files = {"living_room": "temperature", "outdoor": "temperature", "Strom": "value"}
    for (stem, header), (_, values) in zip(files.items(), frame.items(), strict=True):
        write_wide(tmp_path / f"{stem}.csv", values.dropna().to_frame(header))
    choices = LogChoices(column="power_w=Strom")
    for given in tmp_path, sorted(tmp_path.iterdir()):
        log = read_log(given, choices)
        found = np.transpose([log.indoor_c, log.outdoor_c, 1000 * log.heat])
        # A file tells nothing of the time after its last row.
        np.testing.assert_allclose(found, TRUTH.where(frame.bfill().notna()), atol=1e-5)


def test_files_need_one_clock_and_share_the_limit(tmp_path, monkeypatch):
    size = write_wide(tmp_path / "air.csv", TRUTH[["indoor_c", "outdoor_c"]]).stat().st_size
    local = TRUTH.power_w.tz_convert("Europe/Berlin").tz_localize(None)
    local.to_csv(tmp_path / "pump.csv")
    with pytest.raises(UserError, match=r"pump.csv: its times state no zone.*`timezone=`"):
        read_log(tmp_path)
    assert_is(read_log(tmp_path, LogChoices(timezone="Europe/Berlin")))
    monkeypatch.setattr(log_file, "LOG_LIMITS", SizeLimits(bytes=size + 100, cells=10**6))
    with pytest.raises(UserError, match=r"pump.csv: larger than the limit"):
        read_log(tmp_path)


def test_of_two_columns_of_the_same_instants_either_will_do(tmp_path):
    local = TRUTH.index.tz_convert("Europe/Berlin")
    assert_is(read_log(write_wide(tmp_path / "log.csv", TRUTH.assign(time_local=local))))
    path = write_wide(tmp_path / "log.csv", TRUTH.assign(time_sent=local + pd.Timedelta("1h")))
    with pytest.raises(UserError, match=r"could each be the time .* give `time=`"):
        read_log(path)
    assert_is(read_log(path, LogChoices(time="time")))


def test_a_real_table_written_on_change(real_data):
    path = real_data / "logs/daikin_on_change.csv"
    log = read_log(path, LogChoices(column="power_w=Power In"))
    power_w = pd.read_csv(path, index_col="time", parse_dates=True)["Power In"].dropna()
    held_w = power_w.sort_index().resample("1s").ffill()[log.start :]
    assert 1000 * np.nanmean(log.heat) == pytest.approx(held_w.mean(), rel=0.05)
    assert np.isnan(log.heat + log.indoor_c + log.outdoor_c).sum() <= 1
