import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from heatpilot.shared.validation import UserError
from heatpilot.trainer.sim.house import HEAT
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house

EXAMPLE = EXAMPLE_HOUSE.read_text()
MATRICES = {"A": [[0.9]], "B": [[3, 0.1, 0.001]], "C": [1]}
NETWORK = """
heat_pump = { capacity_kw = 6 }
[network]
nodes = [
  { name = "room", capacity_kwh_per_k = 2 },
  { name = "floor", capacity_kwh_per_k = 9, heat_share = 1 },
]
links = [
  { between = ["room", "outdoor"], w_per_k = 125 },
  { between = ["room", "floor"], w_per_k = 900 },
]
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        is_toml = isinstance(content, str)
        path = tmp_path / ("home.toml" if is_toml else "home.json")
        path.write_text(content if is_toml else json.dumps(content), encoding="utf-8")
        return read_house(path)

    return read


@pytest.mark.parametrize(("text", "w_per_k"), [(EXAMPLE, 190), (NETWORK, 125)], ids=["own", "rc"])
def test_a_house_loses_the_heat_that_its_file_states(read, text, w_per_k):
    assert 1000 / read(text).dynamics.steady_gains()[HEAT] == pytest.approx(w_per_k)


def test_full_heat_in_matrices_is_modulation_one(read):
    house = read(MATRICES)
    assert house.name == "home"
    assert house.holding_modulation(20, np.array(5.0)) == pytest.approx(15 / 30)


def test_matrices_may_order_their_inputs_and_bring_a_schedule(read):
    reordered = {"inputs": ["outdoor_c", "solar_w_m2", "heat"], "B": [[0.1, 0.001, 3]], "C": [[1]]}
    house = read(MATRICES | reordered | {"schedule": {"lower_c": 20, "upper_c": 22}})
    assert house.dynamics == read(MATRICES).dynamics
    assert house.schedule.upper_c == 22


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("# A", "\ufeff# A"),
        ("[building]", "[Building]"),
        ("heat_loss_w_per_k", "Heat_Loss_W_per_K"),
        ('"radiators"', '"Radiators"'),
        ("Europe/Berlin", "europe/berlin"),
        ('"06:00"', '"6:00"'),
        ('"23:00"', "23:00:00"),
        ("[[-15, 7.0], [-7, 8.2], [7, 10.0]]", "[[7, 10], [-7, 8.2], [-15, 7]]"),
    ],
)
def test_other_spellings_give_the_same_house(read, clean, typed):
    assert clean in EXAMPLE
    assert read(EXAMPLE.replace(clean, typed)) == read(EXAMPLE)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("heat_loss_w_per_k", "heat_loss", "unknown setting 'heat_loss'; use heat_loss_w_per_k"),
        ("= 190", "= 190,5", "not valid TOML.*line 7.*like 1.5"),
        ("= 190", '= "190 W/K"', "heat_loss_w_per_k: should be a plain number"),
        ("= 190", "= nan", "heat_loss_w_per_k.*finite"),
        ("[7, 10.0]", "[7, 10000]", "capacity_kw in kW"),
        ("[2, 3.3]", "[2, 33]", "cop is above 15"),
        ("= 350", "= 350000", "check internal_gains_w"),
        ("vat_percent = 19", "vat_percent = 0.19", "for 19 %, write 19"),
        ("Europe/Berlin", "Berlin", "'Berlin' is not a time zone"),
        ("lower_c = 17", "", "schedule.periods #2.lower_c: required"),
        ("format = 1", "format = 2\nnovelty = 1", "reads house format 1; upgrade"),
    ],
)
def test_an_owners_mistake_is_named(read, right, wrong, message):
    with pytest.raises(UserError, match=f"home.toml: .*{message}"):
        read(EXAMPLE.replace(right, wrong))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MATRICES | {"A": [[1.01]]}, "unstable"),
        (MATRICES | {"A": [[0.9, 0]]}, "each needs 1 numbers"),
        (MATRICES | {"B": [[3, 0.1]]}, "three columns"),
        (MATRICES | {"B": [[0.1, 3, 0]]}, "the columns of B must be"),
        (MATRICES | {"B": [[-3, 0.1, 0]]}, "does not warm"),
        (MATRICES | {"B": [[3, 0.1, 1]]}, "B's last column"),
        (MATRICES | {"step_s": 3600}, "for 900 s"),
        (MATRICES | {"dt": 3600}, "unknown setting 'dt'"),
        (NETWORK.replace('"outdoor"', '"floor"'), "no links lead from room, floor"),
        (NETWORK.replace('"outdoor"', '"garden"'), "must join two of"),
        (NETWORK.replace("heat_share = 1", "heat_share = 0.5"), "add up to 1"),
        ("heat_pump = { capacity_kw = 6 }", r"either \[building\] or \[network\]"),
    ],
)
def test_a_fault_in_the_dynamics_is_named(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(EXAMPLE)), st.text('0123456789e-.,="[]\n', max_size=4))
def test_any_typing_slip_gives_a_sound_house_or_a_message(read, place, slip):
    try:
        house = read(EXAMPLE[:place] + slip + EXAMPLE[place + 1 :])
    except UserError:
        return
    assert np.isfinite(house.holding_modulation(20, np.array(0.0)))


def test_a_setting_that_was_added_under_the_last_table_is_told_its_place(tmp_path):
    (tmp_path / "house.toml").write_text(NETWORK + 'timezone = "Europe/Berlin"')
    with pytest.raises(UserError, match="move it above the first"):
        read_house(str(tmp_path / "house.toml"))
