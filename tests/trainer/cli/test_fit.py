import io
import sys
import tomllib
from pathlib import Path

import pytest

from heatpilot.edge_agent.settings import load_settings
from heatpilot.shared.validation import UserError
from heatpilot.trainer.identify.fitted_house import fit
from heatpilot.trainer.sim.house import HEAT
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.sim.uncertainty import plausible_houses
from tests.support.full_disk import room_for
from tests.support.logs import simulated_log, write_history, write_wide

KNOWN = "--floor-area 140 --emitter floor --capacity-kw 8"


def loss_w_per_k(path):
    return 1000 / read_house(Path(path)).dynamics.steady_gains()[HEAT]


def test_fit_writes_a_house_and_a_report_and_invents_no_pump(heatpilot):
    write_history(Path("<b>.csv"), simulated_log(days=9))
    code, out, err = heatpilot("fit <b>.csv --out new/house.toml")
    assert code == 0
    assert "sensor.indoor_temperature" in err
    assert "no electric power: the COP is a constant 1, and there is no minimum modulation" in out
    written = tomllib.loads(Path("new/house.toml").read_text())
    assert written["heat_pump"] == {"capacity_kw": 4, "cop": 1}
    assert not {"tariff", "schedule", "timezone"} & set(written)
    house = read_house(Path("new/house.toml"))
    assert house.costs_are_relative
    assert len(plausible_houses(house)) == 9
    # The simulated home loses a kelvin in 40 hours, and full heat adds 1.1 K an hour.
    assert 4 * house.dynamics.steady_gains()[HEAT] == pytest.approx(44, rel=0.05)
    page = Path("new/house.html").read_text()
    assert "<svg" in page
    assert "</b> &lt;b&gt;" in page


def test_fit_takes_what_no_log_shows_from_another_house(heatpilot):
    write_wide(Path("log.csv"), simulated_log(days=9))
    assert heatpilot(f"fit log.csv --out house.toml --like {EXAMPLE_HOUSE}")[0] == 0
    fitted, example = read_house(Path("house.toml")), read_house(EXAMPLE_HOUSE)
    assert fitted.model_dump(exclude={"dynamics", "other_dynamics"}) == example.model_dump(
        exclude={"dynamics"}
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out mine.toml", "mine.toml: already exists"),
        ("--out log.csv --overwrite", "would replace the log"),
        (f"--out {'x' * 300}.toml", "File name too long"),
        ("--out house.json", "a house file is TOML"),
        ("--out house.toml --cop 3", "--cop needs --capacity-kw"),
        ("--out house.toml --capacity-kw -1", "capacity_kw"),
        ("--out house.toml --capacity-kw 8000", "in kW"),
    ],
)
def test_a_mistake_in_fit_loses_nothing(heatpilot, options, cause):
    log = write_wide(Path("log.csv"), simulated_log(days=9)).read_text()
    Path("mine.toml").write_text("mine")
    code, _, err = heatpilot(f"fit log.csv {options}")
    assert (code, cause in err) == (2, True), err
    assert (Path("log.csv").read_text(), Path("mine.toml").read_text()) == (log, "mine")
    assert not list(Path().glob("house.*"))


def test_fit_from_python_gives_the_house_that_it_saves_and_names_its_own_parameters(tmp_path):
    log = write_wide(tmp_path / "log.csv", simulated_log(days=9))
    fitted = fit(log, capacity_kw=8, emitter="floor", indoor="indoor_temperature")
    assert fitted.save(tmp_path / "house.toml").is_file()
    assert read_house(tmp_path / "house.toml") == fitted.house
    assert fitted.house.heat_pump.low_flow_saving == 0.15
    with pytest.raises(UserError, match="`heat_unit=` must be one of kw"):
        fit(log, heat_unit="btu")


@pytest.mark.parametrize(
    ("command", "room_bytes"),
    [
        ("fit log.csv --out house.toml --overwrite", 10_000),  # enough for the house alone
        (f"init {KNOWN} --built 1990 --overwrite", 100),
        ("rollout key", 10),
    ],
)
def test_a_full_disk_is_named_and_costs_no_file(heatpilot, command, room_bytes):
    write_wide(Path("log.csv"), simulated_log(days=9))
    for name in "house.toml", "house.html", "edge.toml":
        Path(name).write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    heatpilot("fit log.csv --out /")  # loads the libraries, which write caches
    with room_for(room_bytes):
        code, _, err = heatpilot(command)
    assert (code, "cannot be written: File too large" in err) == (2, True), err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_init_writes_what_trainer_and_agent_accept(heatpilot):
    living = "--place 48.2,16.4 --zone at --timezone europe/vienna --fee 0.1 --vat 20 --room-c 21"
    assert heatpilot(f"init {KNOWN} --yearly-heat-kwh 13920 {living}")[0] == 0
    house, agent = read_house(Path("house.toml")), load_settings(Path("edge.toml"))
    assert loss_w_per_k("house.toml") == pytest.approx(200)
    assert (house.heat_pump.low_flow_saving, house.heat_pump.min_modulation) == (0.15, 0)
    assert (house.schedule.lower_c, house.schedule.periods) == (21, ())
    assert (agent.mode, agent.prices.zone, agent.weather.latitude) == ("shadow", "AT", 48.2)
    assert (agent.tariff, agent.timezone) == (house.tariff, "Europe/Vienna")
    assert "already exists" in heatpilot(f"init {KNOWN} --built 1970")[2]


def test_init_asks_again_after_an_unclear_answer(heatpilot, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("100\n\n98\n1998\nFloor\n8.000\n6,5\n"))
    code, _, err = heatpilot("init")
    assert (code, "thousands or decimals" in err) == (0, True)
    assert loss_w_per_k("house.toml") == pytest.approx(140)
    assert read_house(Path("house.toml")).heat_pump.freezing_capacity_kw == 6.5
    assert load_settings(Path("edge.toml")).weather.url is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--built or --yearly-heat-kwh"),
        ("--yearly-heat-kwh 15", "does not suit the floor area"),
        ("--built 1990 --fee 15", "0.15, not 15 cents"),
        ("--built 1990 --vat 0.19", "for 19 %, write 19"),
        ("--built 1990 --place 52,52", "--place"),
        ("--built 90", "--built: "),
    ],
)
def test_a_mistake_in_init_writes_nothing(heatpilot, monkeypatch, options, cause):
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    code, _, err = heatpilot(f"init {KNOWN} {options}")
    assert (code, cause in err) == (2, True), err
    assert not Path("house.toml").exists()
