import numpy as np
import pandas as pd
import pytest
from typer import Exit

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.spec import format_1_spec
from heatpilot.shared.steps import hours_of_week
from heatpilot.shared.validation import UserError
from heatpilot.trainer.cli.hil import hil
from heatpilot.trainer.evaluation.kpis import on_case
from heatpilot.trainer.hil.homes import case_home
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.sim.boptest.opening import open_case
from heatpilot.trainer.sim.rollout import Simulation, rollout
from tests.support.actors import Graph, write_actor
from tests.support.boptest import Server

BOPTEST_SPEC = format_1_spec().model_copy(update={"plant": "boptest"})


def bang_bang(g: Graph):
    return g("Clip", g("Mul", g("Sub", 21.3, g.column("indoor_c")), 4.0), 0.0, 1.0)


def steps_played(folder, scenario, **options):
    (folder / "scenario.toml").write_text(scenario)
    with pytest.raises(Exit) as ending:
        hil(scenario=folder / "scenario.toml", out=folder, **options)
    assert ending.value.exit_code == 0
    return pd.read_csv(folder / "steps.csv")


def test_the_agent_drives_all_three_actuators_as_evaluate_does(tmp_path, capsys):
    """This actor keeps the fan off, until the room is cold and the fan is run for it."""
    path = write_actor(tmp_path / "actor.onnx", bang_bang, actuators=3)
    with Server() as server:
        steps = steps_played(
            tmp_path, "days = 1.5\nmax_under_band_k = 5", actor=path, boptest=server.url
        )
        sent = pd.DataFrame(server.simulator.samples[1:])
    assert not server.tests
    assert (sent[["oveHeaPumY_activate", "oveFan_activate", "ovePum_activate"]] == 1).all(axis=None)
    assert {(0.25, 0.75), (1, 1)} <= set(zip(steps.fan, steps.pump, strict=True))

    controller = on_case(ActorFile.load(path))
    with open_case("twin") as twin:
        twin.begin_period("peak")
        simulation = Simulation.of(twin, twin.conditions(len(steps)))
        actions = rollout(simulation, controller, controller.reset(1)).actions
        assert f"cost_tot {twin.kpis()[0].cost_tot:.3f}" in capsys.readouterr().out
    commands = np.concatenate([action.modulation for action in actions])
    expected = np.hstack([commands, simulation.outcomes().electricity_kwh])
    played = steps[["modulation", "fan", "pump", "electricity_kwh"]]
    np.testing.assert_allclose(played, expected, atol=1e-4)


def test_an_actor_for_the_case_meets_the_twin_and_its_faults(tmp_path):
    path = write_actor(tmp_path / "actor.onnx", bang_bang, spec=BOPTEST_SPEC)
    faults = '[{kind = "silent", at_hours = 3, hours = 6}]'
    steps = steps_played(tmp_path, f"days = 1\nfaults = {faults}", actor=path, period="typical")
    assert steps.time[0] == "2019-04-19T00:00:00+00:00"
    assert 0 < steps.under_actor.mean() < 1
    assert "The twin, simulated" in (tmp_path / "report.html").read_text()


def test_in_real_time_the_case_is_at_the_agents_time_of_week(tmp_path):
    actor = ActorFile.load(write_actor(tmp_path / "actor.onnx"))
    with open_case("twin") as twin:
        home = case_home(twin, actor, "peak", Scenario(days=1), real_time=True)
        assert home.conditions.hour_of_week[0, 0] == hours_of_week(home.start.timestamp(), 1, "UTC")


def test_an_output_that_the_case_lacks_is_refused(tmp_path):
    with pytest.raises(UserError, match="has no sg_ready"):
        steps_played(tmp_path, 'output = "sg_ready"', boptest="twin")
