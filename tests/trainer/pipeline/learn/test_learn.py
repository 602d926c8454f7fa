import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from heatpilot.models import STARTER_ACTOR, WET_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.devices import TorchScope
from heatpilot.trainer.cli.app import app
from heatpilot.trainer.controllers.wet import PumpAlone
from heatpilot.trainer.data.logs.agent_log import read_agent_log
from heatpilot.trainer.data.logs.log_file import LogChoices, read_log
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation.succession import Succession
from heatpilot.trainer.identify.wet import fit as wet_fit
from heatpilot.trainer.identify.wet.record import Record
from heatpilot.trainer.pipeline.learn import linear, site, wet
from heatpilot.trainer.pipeline.learn.round import learn
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.wet.scenarios import Outside, WetBatch
from tests.support.logs import simulated_log, write_wide
from tests.support.wet import weather, wet_house
from tests.support.wet_logs import lines_of, logged_rows

SETTINGS = """
state_dir = "state"
timezone = "Europe/Berlin"
[schedule]
lower_c = 20
upper_c = 23
[tariff]
fee_per_kwh = 0.15
[output]
kind = "curve_shift"
[hot_water]
neutral = 50
"""
HOUSE = wet_house(building={"heat_loss_w_per_k": 110})
DAYS = 9
BRIEFLY = {"updates": 1, "validations": 1, "episodes": 4, "steps": 4}


@cache
def rows_on_a_plain_curve():
    season = weather(DAYS)
    batch = WetBatch.of([HOUSE.wet_home()], Outside.of([season]), np.random.default_rng(0))
    return logged_rows(batch, PumpAlone(), season.start)[0]


def changed(first, last, **fields):
    rows = rows_on_a_plain_curve()
    return [row | fields if first <= k < last else row for k, row in enumerate(rows)]


@pytest.fixture(scope="module")
def first_setup(tmp_path_factory):
    config = tmp_path_factory.mktemp("site") / "edge.toml"
    config.write_text(SETTINGS)
    return site.read_setup(config)


@pytest.fixture
def setup(first_setup, tmp_path):
    return first_setup.model_copy(update={"log": tmp_path / first_setup.log.name})


def record_of(setup, rows, *more):
    log = read_agent_log(setup.log, lines_of(rows), needs_heat=False)
    return Record.of([log, *more], setup.output, setup.timezone)


def write_log(setup, rows):
    half = len(rows) // 2
    setup.path("log.1.jsonl").write_text("\n".join(lines_of(rows[:half])))
    setup.log.write_text("\n".join(lines_of(rows[half:])) + '\n{"torn')


def test_the_settings_are_the_agents_own_with_presets_and_variables(tmp_path, monkeypatch):
    config = tmp_path / "edge.toml"
    config.write_text(
        'state_dir = "state"\nactor = "mine.onnx"\n[output]\npreset = "heishamon-shift"'
    )
    monkeypatch.setenv("HEATPILOT_CLOCK", "mqtt")
    setup = site.read_setup(config)
    assert setup.path(site.LEARNED) == tmp_path / "state/home.played.learned.onnx"
    assert (setup.output.kind, setup.takes_learned_actor) == ("curve_shift", False)


def test_a_wrong_setting_is_named(tmp_path):
    (tmp_path / "edge.toml").write_text("[output]\nkind = 'curve'")
    with pytest.raises(UserError, match=r"edge\.toml.*output\.kind"):
        site.read_setup(tmp_path / "edge.toml")


def test_the_command_exits_0_before_there_is_a_log(tmp_path):
    (tmp_path / "edge.toml").write_text(SETTINGS)
    done = CliRunner().invoke(app, ["learn", "--config", str(tmp_path / "edge.toml")])
    assert done.exit_code == 0
    assert "Nothing learned" in done.output


def test_a_plain_curve_with_a_stove_and_a_gap_gives_the_house(setup):
    rows = [row.copy() for row in rows_on_a_plain_curve()]
    for row in rows[300:320]:
        row["indoor_c"] += 2.5
    record = record_of(setup, rows[:500] + rows[540:])
    with TorchScope(0):
        fit = wet.fit_record(setup, record, None)
    low, high = fit.belief.range_of("heat_loss_w_per_k")
    assert 80 < low < HOUSE.wet.heat_loss_w_per_k < high < 150
    assert fit.home.wet.emitter == "floor"
    assert fit.home.wet.pv.peak_kw == pytest.approx(HOUSE.wet.pv.peak_kw, rel=0.2)
    assert fit.home.wet.tank.hysteresis_k == pytest.approx(HOUSE.wet.tank.hysteresis_k, abs=1.5)


def test_a_meter_in_the_wrong_unit_gives_no_house(setup, monkeypatch):
    monkeypatch.setattr(wet_fit, "_MOST_REPLAYS", 1)
    rows = [row | {"heat_w": row["heat_w"] / 1000} for row in rows_on_a_plain_curve()]
    with pytest.raises(UserError, match="explains heat_w"), TorchScope(0):
        wet.fit_record(setup, record_of(setup, rows), None)


@pytest.mark.parametrize(
    "fields",
    [
        {"indoor_is_doubted": True},
        {"indoor_c": None, "believed_c": 21.0},
        {"indoor_c": 21.0},
        {"clock_trusted": False},
        {"handed_back": "cooling"},
        {"handed_back": None, "output": None, "applied": 0.5},
        {"handed_back": None, "output_kind": "power_cap"},
        {"outdoor_c": 18.0},
    ],
)
def test_only_measured_days_of_heating_through_a_known_lever_count(setup, fields):
    with pytest.raises(UserError, match="2 usable days, and 6 are needed"):
        record_of(setup, changed(0, (DAYS - 2) * 96, **fields))


def test_a_history_of_room_and_outdoors_goes_before_the_agents_log(setup, tmp_path):
    rows = rows_on_a_plain_curve()
    table = pd.DataFrame(rows)[["time", "indoor_c", "outdoor_c"]]
    table.set_axis(["time", "A", "B"], axis=1).to_csv(tmp_path / "history.csv", index=False)
    choices = LogChoices(column=["indoor_c=A", "outdoor_c=B"])
    history = read_log(tmp_path / "history.csv", choices, needs_heat=False)
    shifted = changed(0, len(rows), output=2.0, handed_back=None)[-96:]
    record = record_of(setup, shifted, history)
    assert len(record.scored) == 8 * 96
    assert np.isnan(record.heating[:-96]).all()
    assert (record.heating[-96:] == 2).all()


def test_a_round_leaves_a_trained_actor_for_the_fitted_house(setup, monkeypatch):
    for name, value in {"TRAINING_HOMES": 4, "VALIDATION_HOMES": 2, "GATE_HOMES": 3}.items():
        monkeypatch.setattr(wet, f"_{name}", value)
    monkeypatch.setattr(wet, "_GATE_DAYS", 5)
    monkeypatch.setattr(wet_fit, "_MOST_REPLAYS", 3)
    judge = Succession.of
    monkeypatch.setattr(Succession, "of", lambda *runs: judge(*runs)._replace(objection=""))
    write_log(setup, rows_on_a_plain_curve())
    setup.path(wet.FIT_NAME).write_text("damaged")
    setup.path(site.LEARNED_BEFORE).write_text("damaged")

    assert learn(setup, training=BRIEFLY) == setup.path(site.LEARNED)
    actor = ActorFile.load(setup.path(site.LEARNED))
    assert actor.info.house == json.loads(setup.path(wet.FIT_NAME).read_text())["house"]
    assert House.model_validate(actor.info.house).wet.hot_water == setup.hot_water
    assert np.isfinite(actor.info.scores["saving_percent"])
    assert site.actor_in_charge(setup).file.id == actor.id
    assert not setup.path(site.LEARNED_BEFORE).exists()
    assert wet._last_fit(setup)[1].deviations[0] < 0.5


def test_a_withheld_candidate_changes_nothing(setup, monkeypatch):
    withheld = site.Candidate(WET_ACTOR.read_bytes(), Succession(1, 2, -1, "it loses"))
    monkeypatch.setattr("heatpilot.trainer.pipeline.learn.round.wet_candidate", lambda *_: withheld)
    write_log(setup, rows_on_a_plain_curve()[:10])
    said = []
    assert learn(setup, tell=said.append) is None
    assert "it loses" in said[-1]
    assert not list(setup.log.parent.glob("*.onnx"))


def test_the_actor_before_is_kept_and_a_failed_write_leaves_it_in_charge(setup):
    setup.path(site.LEARNED).write_bytes(old := WET_ACTOR.read_bytes())
    in_charge = site.actor_in_charge(setup)
    (obstacle := setup.log.with_name(f".{setup.path(site.LEARNED).name}.part")).mkdir()
    with pytest.raises(OSError, match="learned"):
        site.put_in_charge(setup, b"new", in_charge)
    assert setup.path(site.LEARNED).read_bytes() == old
    obstacle.rmdir()
    site.put_in_charge(setup, b"new", in_charge)
    assert setup.path(site.LEARNED).read_bytes() == b"new"
    assert setup.path(site.LEARNED_BEFORE).read_bytes() == old


def test_an_actor_that_the_settings_choose_is_never_replaced(setup):
    chosen = setup.model_copy(update={"takes_learned_actor": False})
    site.put_in_charge(chosen, b"new", site.actor_in_charge(chosen))
    assert [path.name for path in setup.log.parent.iterdir()] == ["home.proposed.onnx"]


def test_a_learned_actor_for_other_levers_is_not_trained_on(setup):
    setup.path(site.LEARNED).write_bytes(STARTER_ACTOR.read_bytes())
    assert site.actor_in_charge(setup).learned is None


def test_two_rounds_do_not_run_at_once(setup):
    with site.claim(setup), pytest.raises(UserError, match="another round"):
        learn(setup)


def test_a_home_with_plain_modulation_is_fitted_and_judged_from_its_history(tmp_path, monkeypatch):
    (tmp_path / "edge.toml").write_text('state_dir = "."\ntimezone = "UTC"')
    history = read_log(write_wide(tmp_path / "history.csv", simulated_log(days=8)))
    split = load_split(None, None, "UTC")
    days = {
        "validation": (split.validation[0].cut(0, 3 * 96),),
        "test": (split.test[0].cut(0, 3 * 96),),
    }
    monkeypatch.setattr(linear, "load_split", lambda *_: replace(split, **days))
    said = []
    learned = learn(
        site.read_setup(tmp_path / "edge.toml"),
        history,
        said.append,
        BRIEFLY | {"practice_weeks": 8},
    )
    assert "W/K" in said[0]
    assert "against a tuned thermostat" in said[-2]
    assert (learned is None) == ("withheld" in said[-1])
