import json
from pathlib import Path

import pytest

from heatpilot.shared.guard import Limits
from heatpilot.shared.spec import format_1_spec
from heatpilot.shared.validation import UserError
from heatpilot.trainer.cli.evaluate import evaluate
from tests.support.actors import steady, write_actor
from tests.support.boptest import Server


def test_a_servers_kpis_are_printed_beside_its_baselines(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("heatpilot.trainer.evaluation.kpis.PERIOD_DAYS", 2)
    actor = write_actor(tmp_path / "actor.onnx")
    options = {"period": "Typical_heat_day", "tariff": "dynamic", "as_json": True}
    with Server() as server:
        evaluate(actor, boptest=server.url, **options)
    assert not server.tests
    remote = json.loads(capsys.readouterr().out)
    evaluate(actor, boptest="twin", **options)
    twin = json.loads(capsys.readouterr().out)
    assert (remote["plant"], twin["plant"]) == ("BOPTEST 0.9.0", "the twin")
    assert list(remote["periods"]) == ["typical"]
    scores = twin["periods"]["typical"]
    for controller in "actor", "baseline":
        assert remote["periods"]["typical"][controller] == pytest.approx(scores[controller])
    assert scores["actor"]["cost_tot"] != scores["baseline"]["cost_tot"]


def test_an_actor_for_the_case_is_scored_on_the_twin_in_both_periods(tmp_path, capsys):
    spec = format_1_spec(3).model_copy(update={"plant": "boptest"})
    evaluate(write_actor(tmp_path / "actor.onnx", spec=spec, actuators=3))
    printed = capsys.readouterr().out
    assert printed.startswith("On the twin, with generated weather")
    assert (printed.count("Built-in PI"), "BOPTEST" in printed) == (2, False)


def test_the_limits_of_another_houses_pump_do_not_apply(tmp_path, capsys):
    limits = Limits(min_modulation=1)
    energy = []
    for house in None, {"name": "another"}:
        actor = write_actor(tmp_path / "actor.onnx", steady(0.6), limits=limits, house=house)
        evaluate(actor, boptest="twin", period="peak", as_json=True)
        energy.append(json.loads(capsys.readouterr().out)["periods"]["peak"]["actor"]["pele_tot"])
    assert energy[0] > energy[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"period": "peak"}, "--period goes with --boptest"),
        ({"boptest": "twin", "period": "may"}, "peak or typical"),
        ({"boptest": "twin", "tariff": "cheap"}, "constant or dynamic"),
        ({"boptest": "twin", "building": Path("house.toml")}, "takes the place of --building"),
        ({"boptest": "twin", "prices": Path("prices.csv")}, "leave out --prices"),
        ({"boptest": "twin", "weather": Path("absent.csv")}, "absent.csv: No such file"),
    ],
)
def test_a_mistake_is_named(tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        evaluate(write_actor(tmp_path / "actor.onnx"), **options)
