"""The commands, on a wet home."""

import csv
import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from heatpilot.edge_agent.settings import load_settings
from heatpilot.shared.actor_file import ActorFile
from heatpilot.trainer import make_env
from heatpilot.trainer.identify.house_toml import Household, house_toml, read_back, table
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, EXAMPLE_WET_HOME, read_house
from tests.support.training import short_split
from tests.support.wet import wet_house, wet_tables

KNOWN = "--floor-area 140 --built 2008 --emitter radiators --capacity-kw 7"


@pytest.fixture
def short_weeks(monkeypatch):
    split = short_split(3)
    for module in "cli.terminal", "pipeline.fleet.run":
        monkeypatch.setattr(f"heatpilot.trainer.{module}.load_split", lambda *_: split)


def test_init_describes_lever_tank_and_pv_to_trainer_and_agent_alike(heatpilot):
    code, _, err = heatpilot(f"init {KNOWN} --tank-litres 250 --people 4 --pv-kw 9 --export 0.08")
    assert code == 0, err
    house, agent = read_house(Path("house.toml")), load_settings(Path("edge.toml"))
    assert (house.wet.tank.taps_kwh_per_day, house.wet.pv.peak_kw) == (6, 9)
    assert house.wet.output.kind == agent.output.kind == "curve_shift"
    assert house.wet.hot_water.neutral == agent.hot_water.neutral == 50
    assert (agent.mode, agent.tariff.export_per_kwh) == ("shadow", 0.08)


@pytest.mark.parametrize("lever", ["flow_temperature", "power_cap", "sg_ready", "modulation"])
def test_init_takes_each_lever(heatpilot, lever):
    assert heatpilot(f"init {KNOWN} --lever {lever}")[0] == 0
    assert read_house(Path("house.toml")).wet.output.kind == lever
    assert load_settings(Path("edge.toml")).output.kind == lever


def test_transfer_gives_one_saving_everywhere_and_says_where_it_comes_from(heatpilot, short_weeks):
    code, out, err = heatpilot(
        f"transfer --building {EXAMPLE_WET_HOME} --out run --config tiny.toml"
    )
    assert (code, "Starting from wet" in err) == (0, True), err
    scores, info = (
        json.loads(Path("run/metrics.json").read_text()),
        ActorFile.load("run/actor.onnx").info,
    )
    saving = scores["actor"]["saving_percent"]
    assert saving > 5
    assert saving == scores["season"]["percent"] == info.scores["saving_percent"]
    assert sum(scores["season"]["sources"].values()) == pytest.approx(saving)
    assert 0.1 < scores["alone"]["cold_kh_per_week"] <= 1
    assert scores["rule"]["holds_comfort"]
    assert f"({saving:.1f} %)" in out
    assert (
        f"{saving:.1f}&nbsp;% less</em> than the pump left alone"
        in Path("run/report.html").read_text()
    )
    assert (info.format, info.house["wet"]["pv"]["peak_kw"]) == (2, 8)
    assert json.loads(heatpilot("evaluate run --json")[1])["actor"] == scores["actor"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"evaluate starter --building {EXAMPLE_WET_HOME}", "take the actor `wet`"),
        (f"evaluate wet --building {EXAMPLE_HOUSE}", "has no [output]"),
        (f"transfer --building {EXAMPLE_WET_HOME} --from starter --out run", "transfer from `wet`"),
        (
            f"transfer --building {EXAMPLE_HOUSE} --from wet --out run --config tiny.toml",
            "modulation",
        ),
    ],
)
def test_an_actor_of_the_wrong_kind_is_refused(heatpilot, short_weeks, command, cause):
    code, _, err = heatpilot(command)
    assert (code, cause in " ".join(err.split())) == (2, True), err


def test_a_fleet_releases_a_wet_home_that_beats_its_pump(heatpilot, short_weeks):
    Path("homes").mkdir()
    Path("homes/villa.toml").write_text(EXAMPLE_WET_HOME.read_text())
    code, out, err = heatpilot("fleet homes --out fleet --config tiny.toml")
    assert (code, "its pump left alone" in " ".join(out.split())) == (0, True), err
    (row,) = csv.DictReader(Path("fleet/fleet.csv").read_text().splitlines())
    assert (row["status"], row["cost_gap_percent"]) == ("released", "")
    assert float(row["cost_per_week"]) < float(row["thermostat_cost_per_week"])
    assert ActorFile.load("fleet/villa/actor.onnx").info.format == 2


@pytest.mark.parametrize("kind", ["curve_shift", "sg_ready", "modulation"])
def test_a_house_that_is_made_like_a_wet_one_keeps_its_system(kind):
    like = wet_house(output={"kind": kind, "lowest": None, "highest": None})
    parts = {name: table(wet_tables()[name]) for name in ("building", "heat_pump")}
    text = house_toml(Household.of(like), parts)
    assert tomllib.loads(text)["heating"]["emitter"] == "floor"
    made = read_back(text, "like").wet
    assert made.model_copy(update={"heating": like.wet.heating}) == like.wet


def test_gymnasium_drives_both_levers_and_charges_for_cold_taps():
    check_env(make_env(building=EXAMPLE_WET_HOME, episode_steps=8).unwrapped)
    house = wet_house(hot_water={"lowest": 30})
    envs = make_env(num_envs=2, building=house, episode_steps=192)
    envs.reset(seed=1)
    infos = [envs.step(np.array([[0.4, 1], [0.4, -1]]))[-1] for _ in range(192)]
    hot_tank, cold_tank = sum(info["comfort_reward"] for info in infos)
    assert cold_tank < hot_tank - 10
