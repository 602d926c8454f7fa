"""Which column is which, and in what unit: by `column=`, by name, or left in doubt."""

import numpy as np
import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.log_file import LogChoices, read_log
from tests.support.logs import ENTITIES, simulated_log, write_history, write_wide

TRUTH = simulated_log(days=4)
ROOM, OUTDOORS, _, SHARE = (TRUTH[name] for name in ENTITIES)
AIR = TRUTH[ENTITIES[:2]]
STEP = np.arange(len(TRUTH))
HEAT_W, POWER_W = (8000 * SHARE).round(), (2500 * SHARE).round() + 20
METER_KWH = 1000 + (POWER_W / 4000).cumsum().shift(fill_value=0)


@pytest.fixture
def read(tmp_path):
    def read(columns, *given, base=AIR, write_log=write_wide, **choices):
        path = write_log(tmp_path / "log.csv", base.assign(**columns))
        return read_log(path, LogChoices(column=given, **choices))

    return read


def said(log):
    return " ".join(log.understood)


@pytest.mark.parametrize("write_log", [write_wide, write_history])
def test_every_signal_is_carried_in_its_own_unit(read, write_log):
    truth = {
        "applied": SHARE,
        "flow_c": 30 + 10 * SHARE,
        "tank_c": 50.0 - STEP % 8,
        "power_w": POWER_W,
        "heat_w": HEAT_W,
        "pv_w": 10.0 * TRUTH[ENTITIES[2]],
        "grid_w": POWER_W - 1500,
        "hot_water": (STEP % 48 == 3) / 2,
    }
    columns = {
        "salon": 1.8 * ROOM + 32,
        "dehors": OUTDOORS,
        "charge": 100 * SHARE,
        "depart": truth["flow_c"] + 273.15,
        "ballon": truth["tank_c"],
        "strom": POWER_W / 1000,
        "chaleur": HEAT_W,
        "toit": truth["pv_w"],
        "reseau": truth["grid_w"] / 1000,
        "ecs": truth["hot_water"],
    }
    given = "indoor_c=salon:°F outdoor_c=dehors applied=charge:% flow_c=depart:K tank_c=ballon"
    given += " power_w=Strom:kW heat_w=chaleur pv_w=toit:W grid_w=reseau:kw hot_water=ecs"
    log = read(columns, *given.split(), base=TRUTH[[]], write_log=write_log)
    assert log.signals.keys() == truth.keys()
    for signal, values in truth.items():
        np.testing.assert_allclose(log.signals[signal], values, atol=2e-3, err_msg=signal)
    np.testing.assert_allclose([log.indoor_c, log.outdoor_c], [ROOM, OUTDOORS], atol=1e-5)
    np.testing.assert_allclose([log.heat, log.electric_kw], [HEAT_W / 1000, POWER_W / 1000])
    assert (log.heat_unit, log.is_diverted.sum()) == ("kw", 8)
    assert "Not understood" not in said(log)
    assert read(truth, write_log=write_log).signals.keys() == truth.keys()


@pytest.mark.parametrize(
    ("name", "values", "given"),
    [
        ("Strom", POWER_W, "power_w=Strom"),
        ("Strom (kW)", POWER_W / 1000, "power_w=Strom"),
        ("Used:Heating", POWER_W, "power_w=Used:Heating"),
        ("Used:Heating", POWER_W / 4, "POWER_W = Used:Heating:Wh"),
        ("compteur", METER_KWH, "power_w=compteur"),
        ("heat_output", POWER_W, "indoor_c=indoor_temperature; power_w=heat_output"),
        ("warmepumpe_leistungsaufnahme", POWER_W, "indoor_c=indoor_temperature"),
    ],
)
def test_electricity_is_not_taken_for_heat(read, name, values, given):
    log = read({name: values}, given)
    assert log.heat_unit == "electric_kw"
    np.testing.assert_allclose(log.signals["power_w"][:-1], POWER_W[:-1], atol=0.01)


def test_the_signal_outranks_the_name(read):
    assert read({"heat_pump_power": HEAT_W}, "heat_w=heat_pump_power").heat_unit == "kw"


def test_the_older_options_work_on_names_of_any_language(read):
    log = read({"conso": POWER_W}, electric="conso")
    assert (log.heat_unit, list(log.heat)) == ("electric_kw", list(POWER_W / 1000))
    log = read({"conso": POWER_W}, heat="conso", heat_unit="w")
    assert "If it is the pump's electricity, give `column=power_w=" in said(log)
    log = read({"heat_pump_power": 100 * SHARE}, heat_unit="percent")
    assert (log.heat_unit, log.electric_kw) == ("modulation", None)
    np.testing.assert_allclose(log.heat, SHARE)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("room=a", "SIGNAL is one of indoor_c, outdoor_c"),
        ("power_w", "write SIGNAL=COLUMN"),
        ("power_w=b", "no values under 'b'.*one of .*'a'"),
        ("power_w=a:F", "its unit must be w, kw, wh, kwh"),
        ("applied=a", "leave it open; give `column=applied=COLUMN:UNIT`"),
        ("tank_c=a", "cannot be right in °C"),
        ("hot_water=a", "not 0 to 1"),
        ("hot_water=a:ecs", "is never 'ecs'"),
    ],
)
def test_a_column_that_cannot_be_its_signal_is_refused(read, given, message):
    with pytest.raises(UserError, match=message):
        read({"a": POWER_W + 100, "heat_w": HEAT_W}, given)


@pytest.mark.parametrize(
    ("states", "given"),
    [
        (["Heizen", "Heizen", "Warmwasser", "Abtauen"], ()),
        (["chauffage", "arret", "ECS", "defrost"], ("hot_water=betrieb:ecs",)),
    ],
)
def test_hot_water_is_found_in_a_state_of_any_name(read, states, given):
    column = np.resize(states + states[:1] * 8, len(STEP))
    log = read({"heat_w": HEAT_W, "betrieb": column}, *given, write_log=write_history)
    assert list(log.signals["hot_water"][:5]) == [0, 0, 1, 0, 0]
    assert list(log.is_diverted[:5]) == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(
    "names",
    [
        "heatpump_roomT heatpump_outsideT heatpump_heat heatpump_elec",
        "heatpump_roomt heatpump_outsidet heatpump_heat heatpump_elec",
        "Internal_Air_Temperature External_Air_Temperature heat_pump_heat_output hp_power",
        "raumtemperatur warmepumpe_aussentemperatur heat_w warmepumpe_leistungsaufnahme",
    ],
)
@pytest.mark.parametrize("per_w", [1, 1e-3])
def test_usual_names_without_units_are_read_by_their_peaks(read, names, per_w):
    heat = HEAT_W * (1 if "heat_w" in names else per_w)
    columns = dict(zip(names.split(), (ROOM, OUTDOORS, heat, POWER_W * per_w), strict=True))
    log = read(columns, base=TRUTH[[]])
    found = [log.indoor_c, log.outdoor_c, 1000 * log.heat, 1000 * log.electric_kw]
    np.testing.assert_allclose(found, [ROOM, OUTDOORS, HEAT_W, POWER_W], atol=1e-5)


def test_a_power_that_creeps_up_and_drops_is_no_meter(read):
    sawtooth_w = 1000.0 + 300 * (STEP % 12)
    np.testing.assert_allclose(read({"heat_pump_heat_output": sawtooth_w}).heat, sawtooth_w / 1000)


@pytest.mark.parametrize(
    ("name", "values", "given", "cure"),
    [
        ("heat_w", HEAT_W / 1000, (), "`heat_unit=kw`"),
        ("heat_kw", HEAT_W, (), "`heat_unit=w`"),
        ("heat_wh", HEAT_W / 4000, (), "`heat_unit=kwh`"),
        ("Strom", POWER_W / 1000, ("power_w=Strom",), "`column=power_w=COLUMN:kW`"),
    ],
)
def test_a_pump_of_watts_or_megawatts_is_refused_with_its_unit(read, name, values, given, cure):
    with pytest.raises(UserError, match=f"fits no house.*{cure}"):
        read({name: values}, *given)


@pytest.mark.parametrize("heater", ["immersion_heater_energy_consumed", "electric_heater_kwh"])
def test_a_second_heater_is_never_the_pump_and_the_other_meter_is_offered(read, heater):
    columns = {"heat_pump_energy_output": 3 * METER_KWH, heater: METER_KWH / 9}
    log = read(columns | {"whole_system_energy_consumed": METER_KWH})
    assert log.electric_kw is None
    assert f"Not understood, and so not used: '{heater}', 'whole_system" in said(log)
    assert "'whole_system_energy_consumed', give `column=power_w=" in said(log)


@pytest.mark.parametrize("code", [-200, 65535])
def test_fault_codes_are_no_power(read, code):
    log = read({"heat_w": HEAT_W, "heat_power_consumption": code})
    assert log.electric_kw is None
    assert f"holds only values like {code}, which is a fault code" in said(log)
    log = read({"heat_w": HEAT_W, "heat_power_consumption": POWER_W.where(STEP > 50, code)})
    np.testing.assert_allclose(log.electric_kw, POWER_W.where(STEP > 50) / 1000)


def test_a_signal_that_nobody_asked_for_cannot_stop_the_log(read):
    log = read({"heat_w": HEAT_W, "hot_water": 48.5, "tank_c": -127})
    assert list(log.signals) == ["heat_w"]
    assert "Tank is left out" in said(log)


def test_hints_put_power_first_and_leave_settings_and_backup_heaters_out(read):
    rooms = {f"R{n}_{kind}": ROOM for n in (1, 2) for kind in ("TEMP", "SET", "Wh")}
    with pytest.raises(UserError, match=r"`heat=` one of 'R1_Wh', 'R2_Wh', or all like 'R\*_Wh'"):
        read(rooms)
    others = dict.fromkeys(("BUH Step1", "BUH Step2", *"abdeghijlmnop"), 1)
    with pytest.raises(UserError, match=r"`heat=` one of 'Power In', 'a'.*or several"):
        read(others | {"Power In": POWER_W})


@pytest.mark.parametrize("write_log", [write_wide, write_history])
def test_daily_energy_is_named_as_too_coarse(read, write_log):
    daily_kwh = 48.0 + STEP // 96
    if write_log is write_wide:
        daily_kwh[STEP % 96 > 0] = np.nan
    with pytest.raises(UserError, match="heat_kwh' is logged once a day, but is needed hourly"):
        read({"heat_kwh": daily_kwh}, write_log=write_log)
    log = read({"heat_w": HEAT_W, "heat_pump_kwh": daily_kwh}, write_log=write_log)
    assert (log.electric_kw, "once a day" in said(log)) == (None, True)


def test_units_in_cells_are_read_and_outrank_the_name(read):
    power = [f"{w:.0f} W" if w < 1000 else f"{w / 1000:.3f} kW" for w in POWER_W]
    columns = {
        "indoor_c": [f"{1.8 * c + 32:.2f} °F" for c in ROOM],
        "outdoors": [f"{c}°C" for c in OUTDOORS],
        "heat_pump_power_kw": power,
        "modulation": [f"{100 * share:.0f}%" for share in SHARE],
    }
    log = read(columns, base=TRUTH[[]])
    found = [log.indoor_c, log.outdoor_c, log.heat, 1000 * log.electric_kw]
    np.testing.assert_allclose(found, [ROOM, OUTDOORS, SHARE, POWER_W], atol=1e-5)
    with pytest.raises(UserError, match="line 3: heat is '2 kWh', whose unit is not that of"):
        read({"heat": ["2 kW"] + ["2 kWh"] * (len(STEP) - 1)})
