import json
import signal
from pathlib import Path

import pandas as pd
import pytest

from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation.compare import compare
from heatpilot.trainer.evaluation.gate import Verdict
from heatpilot.trainer.pipeline.fleet import folder, run, stages
from heatpilot.trainer.pipeline.ota.targets import actors_for
from heatpilot.trainer.policy.export import export_actor
from heatpilot.trainer.policy.v1.network import PolicyV1
from heatpilot.trainer.sim.house_file import house_for
from tests.support.fleet import actors_in, records_in, write_example, write_houses
from tests.support.training import short_split

FLEET = "fleet homes --out out --config tiny.toml --workers 1"
OUT = Path("out")


@pytest.fixture(autouse=True)
def _short_weeks(monkeypatch):
    monkeypatch.setattr(run, "load_split", lambda *_: short_split())


def write_idle_actor(path):
    actor = PolicyV1(64, 3, estimates_house=False)
    actor.output.bias.data.fill_(-9)
    Path(path).write_bytes(export_actor(actor, ActorInfo()))


def test_good_homes_get_their_own_actors_and_bad_ones_their_reasons(heatpilot):
    homes = write_houses(Path("homes"), 2)
    write_example(homes / "small.toml", "= 190 ", "= 600 ")
    (homes / "=<b>cut.json").write_text("{")
    code, out, _ = heatpilot(FLEET)
    assert code == 0
    assert "2 released, 0 withheld, 2 failed" in out
    assert list(actors_for(OUT, [])) == ["h0", "h1"]

    table = pd.read_csv(OUT / "fleet.csv", index_col="home")
    assert "heater is too small" in table.reason["small"]
    assert "not valid JSON" in table.reason["b-cut"]
    assert table.name["b-cut"] == "'=<b>cut"
    page = (OUT / "report.html").read_text()
    assert "&lt;b&gt;cut" in page
    assert "<b>cut" not in page

    load_kw = 0
    for site in "h0", "h1":
        actor = ActorFile.load(OUT / site / "actor.onnx")
        assert actor.info.house["name"] == site
        again = compare(actor, house_for(actor, None), short_split(), with_season=False)
        assert table.saving_percent[site] == pytest.approx(again.saving_percent(), abs=1e-3)
        load_kw += 4 * again.runs["actor"].electricity_kwh.ravel()
    assert pd.read_csv(OUT / "load.csv").fleet_kw.to_numpy() == pytest.approx(load_kw, abs=1e-3)


def test_an_actor_that_loses_to_the_thermostat_is_withheld(heatpilot):
    write_houses(Path("homes"), 1)
    write_idle_actor("idle.onnx")
    assert heatpilot(f"{FLEET} --from idle.onnx --from starter")[0] == 0
    assert "from starter" in ActorFile.load(OUT / "h0/actor.onnx").info.origin

    code, out, _ = heatpilot(f"{FLEET} --from idle.onnx --overwrite")
    assert (code, out.splitlines()[0]) == (0, "0 released, 1 withheld, 0 failed")
    assert sorted(path.name for path in OUT.glob("*/*.onnx")) == [
        "superseded.onnx",
        "withheld.onnx",
    ]
    load = pd.read_csv(OUT / "load.csv")
    assert load.fleet_kw.equals(load.thermostats_kw)


@pytest.mark.parametrize(
    ("verdict", "objection"),
    [((3, 2, 5), ""), ((-1, 2, 5), "1.00 % more"), ((3, 6, 5), "discomfort")],
)
def test_a_release_takes_a_saving_and_a_better_score(verdict, objection):
    assert objection in Verdict(*verdict).objection
    assert bool(objection) == bool(Verdict(*verdict).objection)


def test_a_home_that_breaks_the_training_fails_alone(heatpilot, monkeypatch):
    train = stages.train

    def train_but_h1(homes, *given):
        if any(home.job.house.name == "h1" for home in homes):
            raise MemoryError("no room")
        return train(homes, *given)

    write_houses(Path("homes"), 3)
    monkeypatch.setattr(stages, "train", train_but_h1)
    assert heatpilot(FLEET)[0] == 0
    assert sorted(actors_in(OUT)) == ["h0", "h2"]
    assert records_in(OUT)["h1"]["reason"] == "MemoryError: no room"


def test_a_stopped_run_goes_on_and_only_changed_homes_are_redone(heatpilot, monkeypatch):
    write = folder.write_outcome

    def write_then_stop(*given):
        write(*given)
        signal.raise_signal(signal.SIGTERM)

    homes = write_houses(Path("homes"), 2)
    with monkeypatch.context() as stopping:
        stopping.setattr(folder, "write_outcome", write_then_stop)
        assert heatpilot(f"{FLEET} --batch 1")[0] == 130
    assert list(actors_in(OUT)) == ["h0"]
    code, _, err = heatpilot(FLEET)
    assert (code, "h0:" in err, "h1: released" in err) == (0, False, True)

    before = actors_in(OUT)
    (homes / "h1.toml").write_text((homes / "h1.toml").read_text().replace("18", "25"))
    for command, changed in (FLEET, "'h1'"), (f"{FLEET} --seed 1", "'h0', 'h1'"):
        code, _, err = heatpilot(command)
        assert (code, actors_in(OUT)) == (2, before)
        assert f"the actors of {changed} were made from another" in err
    code, _, err = heatpilot(f"{FLEET} --overwrite")
    assert (code, "h0:" in err) == (0, False)
    assert actors_in(OUT)["h1"] != before["h1"]
    assert len(pd.read_csv(OUT / "fleet.csv")) == 2


def test_a_bad_price_file_stops_the_run_before_any_home_is_touched(heatpilot, monkeypatch):
    write_houses(Path("homes"), 2)
    monkeypatch.setattr(run, "load_split", load_split)
    code, _, err = heatpilot(f"{FLEET} --prices absent.csv --overwrite")
    assert (code, OUT.exists()) == (2, False)
    assert "absent.csv: No such file" in err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fleet absent --out out", "absent: no such folder"),
        ("fleet homes --out homes", "holds the homes themselves"),
        ("fleet homes/h0.toml --out out", "is one house"),
        ("fleet homes --out run", "report.html that no fleet wrote"),
        ("fleet homes --out out --device cuda:99", "CUDA_VISIBLE_DEVICES"),
        ("fleet homes --out out --config free.toml", "default mode"),
        ("fleet run --out failures", "every home failed"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(heatpilot, command, cause):
    write_houses(Path("homes"), 1)
    Path("free.toml").write_text('mode = "model-free"')
    Path("run").mkdir()
    Path("run/report.html").write_text("mine")
    Path("run/metrics.json").write_text(json.dumps({"format": 1}))
    code, _, err = heatpilot(command)
    assert code == 2
    assert cause in err
    assert not OUT.exists()
    assert Path("run/report.html").read_text() == "mine"
