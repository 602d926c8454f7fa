import os

import pytest

from heatpilot.edge_agent.settings import load_settings
from heatpilot.shared.validation import UserError


@pytest.fixture(autouse=True)
def _no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("HEATPILOT_")]:
        monkeypatch.delenv(name)


def load(tmp_path, text):
    (tmp_path / "edge.toml").write_text(text)
    return load_settings(tmp_path / "edge.toml")


def test_the_environment_outranks_the_file_key_by_key(tmp_path, monkeypatch):
    monkeypatch.setenv("HEATPILOT_BROKER__PORT", "1999")
    monkeypatch.setenv("HEATPILOT_BROKER__PASSWORD", "1234")
    monkeypatch.setenv("HEATPILOT_SITE", "42")
    monkeypatch.setenv("HEATPILOT_SENSORS__INDOOR__FIELD", '["a", 0]')
    monkeypatch.setenv("HEATPILOT_SENSORS__INDOOR__PRESET", "shelly")
    monkeypatch.setenv("HEATPILOT_SENSORS__INDOOR__DEVICE", "ht")
    settings = load(tmp_path, 'actor = "a.onnx"\n[broker]\nhost = "pi"\nport = 1\nusername = "u"')
    assert (settings.site, settings.broker.address) == ("42", ("pi", 1999))
    assert settings.actor == tmp_path / "a.onnx"
    assert settings.sensors.indoor.field == ("a", 0)
    assert settings.broker.password.get_secret_value() == "1234"
    assert "1234" not in repr(settings)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('sight = "x"', "use site"),
        ('site = "a"\nSite = "b"', "given twice"),
        ('[broker]\nhost = "pi"\nmode = "off"', "broker: mode .* above the first"),
        ('site = "a/#"', "site: "),
        ('timezone = "Berlin"', "Europe/Berlin"),
        ('[sensors.indoor]\ntopic = "a/+"', "sensors.indoor.topic: .*without"),
        ('[sensors.indoor]\npreset = "zigbee"', "zigbee2mqtt"),
        ('[sensors.indoor]\npreset = "tasmota"', "needs device"),
        ('[prices]\npreset = "nordpool"', "needs unit"),
        ('[prices]\nzone = "DE-LU"', "energy-charts"),
        ('[weather]\npreset = "open-meteo"\nlatitude = 50', "longitude"),
        ('[output]\nkind = "flow_temperature"\nhighest = 40', "give neutral"),
        ('[output]\npreset = "ems-esp-flow"', "give flow_at_full_c: about 35 for a floor"),
        ('[output]\nkind = "flow_temperature"\nflow_at_full_c = [1]', "flow_at_full_c"),
        ('[output]\ntopic = "pump/set"', "choose a kind"),
        ("output = 3", "output"),
        ("[hot_water]\nlowest = 40", "hot_water.neutral: required"),
        ("[hot_water]\nneutral = 122", "from 30 to 70"),
        ('[output]\nkind = "sg_ready"\nsensors = 3', "sensors should be a table"),
        ('state_dir = "~nouser/x"', "names no user's home"),
        ('[output]\npreset = "heishamon-shift"\nstep = 0.5', "whole numbers"),
        ('[prices]\npreset = "energy-charts"\nzone = "SE3"\ncurrency = "SEK"', "always in EUR"),
        ("[limits]\nmin_modulation = 20", "limits.min_modulation"),
        ('[broker]\npassword = "hunter2"', "needs a username"),
        ('[broker]\nhost = "mqtt://pi"', "broker.host"),
        ("site = ", "not valid TOML"),
    ],
)
def test_a_mistake_names_its_file_place_and_cure(tmp_path, text, cause):
    with pytest.raises(UserError, match=f"edge.toml.*{cause}") as error:
        load(tmp_path, text)
    assert "hunter2" not in str(error.value)


def test_names_may_be_in_any_letter_case(tmp_path, monkeypatch):
    monkeypatch.setenv("HEATPILOT_SITE", "other")
    settings = load(tmp_path, 'Site = "x"\nACTOR = "a.onnx"\n[Output]\nKind = "curve_shift"')
    assert (settings.site, settings.actor) == ("other", tmp_path / "a.onnx")
    assert settings.output.lowest == -5


def test_a_zone_is_spelt_as_its_service_does_and_a_bridge_may_have_another_base(tmp_path):
    sensor = '[sensors.outdoor]\npreset = "heishamon"\ndevice = "Outside_Temp"\nbase = "wp"'
    settings = load(tmp_path, f'[prices]\npreset = "energy-charts"\nzone = "de"\n{sensor}')
    assert (settings.prices.zone, settings.sensors.outdoor.topic) == (
        "DE-LU",
        "wp/main/Outside_Temp",
    )
