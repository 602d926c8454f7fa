"""A wet home's tables in the house file."""

import pytest
import tomlkit

from heatpilot.shared.validation import UserError
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.sim.wet.parameters import USUAL_CARNOT_SHARE
from tests.support.wet import wet_house, wet_tables


def test_a_house_without_these_tables_is_stored_as_before():
    assert "wet" not in read_house(EXAMPLE_HOUSE).model_dump()


def test_a_wet_house_survives_its_stored_form():
    assert House.model_validate_json(wet_house().model_dump_json()) == wet_house()


def test_area_and_year_give_the_figures_that_are_not_stated():
    usual, stated = wet_house().wet, wet_house(building={"heat_loss_w_per_k": 120}).wet
    assert (usual.heat_loss_w_per_k, stated.heat_loss_w_per_k) == (140, 120)
    assert usual.thermal_mass_kwh_per_k == stated.thermal_mass_kwh_per_k == 10.1


def test_a_data_sheets_cop_is_read_at_its_flow_temperature():
    sheet = {"cop": [[-7, 3.0], [2, 3.8], [7, 4.4]]}
    at_35 = wet_house(heat_pump=sheet).wet.carnot_share
    assert at_35 == pytest.approx(USUAL_CARNOT_SHARE, rel=0.02)
    assert wet_house(heat_pump=sheet, heating={"cop_flow_c": 55}).wet.carnot_share > 1.3 * at_35


def test_a_network_stands_for_the_building_with_its_loss_and_mass():
    network = {
        "nodes": [{"name": "room", "capacity_kwh_per_k": 9, "heat_share": 1}],
        "links": [{"between": ["room", "outdoor"], "w_per_k": 150}],
    }
    wet = wet_house(building=None, network=network, heating={"emitter": "floor"}).wet
    assert (wet.heat_loss_w_per_k, wet.thermal_mass_kwh_per_k) == pytest.approx((150, 9))
    assert wet.emitter == "floor"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tank": {"litres": 0.25}}, "tank: a tank holds 50 to 2000 litres"),
        ({"tank": {"taps_kwh_per_day": 150}}, "the taps would empty the tank 13 times a day"),
        ({"tank": {"setpoint_c": 45}}, "neutral and tank.setpoint_c differ"),
        ({"hot_water": {"highest": 131}}, "hot_water: give temperatures from 30 to 70"),
        ({"hot_water": {"lowest": 55, "highest": 40}}, "hot_water: highest must be"),
        ({"heating": {"curve": [[-10, 25], [15, 35]]}}, "must not fall as it gets colder"),
        ({"heating": {"curve": [[35, -10], [25, 15]]}}, r"each pair is \[outdoor_c, flow_c\]"),
        ({"heating": {"curve": [[-10, 65], [15, 30]]}}, "would damage a floor"),
        ({"heating": {"design_flow_c": 45, "curve": [[-10, 26], [15, 21]]}}, "reach only 29"),
        ({"pv": {"peak_kw": 9000}}, "pv.peak_kw: looks like watts; write 9"),
        ({"tariff": {"export_per_kwh": 8}}, "tariff: 8 EUR a kWh looks like cents"),
        ({"output": None}, r"add \[output\]"),
        ({"output": {"kind": "sg_ready"}}, "sg_ready has no range"),
        ({"building": {"floor_area_m2": 2}}, "floor_area_m2"),
    ],
)
def test_what_is_implausible_is_refused_with_its_cause(tmp_path, changes, cause):
    (path := tmp_path / "house.toml").write_text(tomlkit.dumps(wet_tables(**changes)))
    with pytest.raises(UserError, match=f"house.toml: .*{cause}"):
        read_house(path)
