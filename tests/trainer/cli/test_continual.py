import json
from pathlib import Path

import pytest

from heatpilot.shared.actor_file import ActorFile
from heatpilot.trainer.research.continual.world_model import WorldModel
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE
from tests.support.logs import simulated_log, write_history
from tests.support.training import write_tiny_config

QUICK = {"steps": 96, "updates": 2, "later_updates": 1, "validations": 1, "model_updates": 25}
QUICK |= {"training_days": [2], "model_free_episodes": 0}


@pytest.fixture(autouse=True)
def _quick_config(tmp_path):
    write_tiny_config(tmp_path / "quick.toml", **QUICK)


def stages_in(run):
    return json.loads(Path(run, "metrics.json").read_text())["tasks"]


def test_three_tasks_give_three_actors_and_the_third_needs_no_real_step(heatpilot):
    code, out, _ = heatpilot("continual --out run --config quick.toml")
    assert code == 0
    actors = [ActorFile.load(Path(f"run/task-{number}/actor.onnx")) for number in (1, 2, 3)]
    assert [actor.actuators for actor in actors] == [1, 3, 1]
    assert [stage["real_steps"] for stage in stages_in("run")] == [192, 192, 0]
    assert "built-in PI" in out
    assert "Forgetting" in Path("run/report.html").read_text()

    scored = json.loads(heatpilot("evaluate run/task-2/actor.onnx --boptest twin --json")[1])
    assert str(actors[1].info.scores["january_cost"])[:8] in json.dumps(scored)
    code, _, err = heatpilot("continual --out run --config quick.toml")
    assert (code, "already holds a run" in err) == (2, True)


def test_a_saved_world_model_takes_on_another_home(heatpilot):
    write_history(Path("<b>log.csv"), simulated_log())
    write_tiny_config(Path("quick.toml"), **QUICK | {"model_updates": 100})
    code, _, err = heatpilot("continual --out first --task <b>log.csv --config quick.toml")
    assert (code, "sensor.indoor_temperature" in err) == (0, True)
    assert "<b>log" not in Path("first/report.html").read_text()

    tasks = f"--task {EXAMPLE_HOUSE} --task <b>log.csv"
    assert heatpilot(f"continual --out second --from first {tasks} --config quick.toml")[0] == 0
    assert len(WorldModel.load(Path("second")).tasks) == 2
    before_k, after_k = (stages_in(run)[0]["errors_k"]["<b>log.csv"] for run in ("first", "second"))
    assert after_k == pytest.approx(before_k, rel=0.1)


def test_the_paper_preset_runs_its_dyna_loop(heatpilot):
    small = {"real_episodes": 1, "batch": 16, "hypernetwork_width": 8, "width": 64, "depth": 3}
    write_tiny_config(Path("small.toml"), **QUICK | small)
    assert (
        heatpilot("continual --out run --preset paper --task compressor --config small.toml")[0]
        == 0
    )
    assert stages_in("run")[0]["real_steps"] == 1344
    assert WorldModel.load(Path("run")).preset == "paper"
    code, _, err = heatpilot("continual --out next --from run --preset default")
    assert (code, "paper preset" in err) == (2, True)


def test_transfer_to_the_twin_scores_its_source_first_and_can_be_exported_again(heatpilot):
    assert heatpilot("transfer --boptest twin --out run --config quick.toml")[0] == 0
    curve = stages_in("run")[0]["curves"]["learners"]["model-based"]
    assert [point["real_steps"] for point in curve] == [0, 192]
    written = Path("run/actor.onnx").read_bytes()
    assert heatpilot("export run")[0] == 0
    assert Path("run/actor.onnx").read_bytes() == written


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("continual --task nothing", "no such file, and not compressor or three-actuators"),
        ("continual --task short.csv", "needs at least 8"),
        ("continual --task log.csv --preset paper", "only the default preset"),
        ("continual --from nowhere", "no such world model"),
        ("train --boptest twin --resume", "cannot be resumed"),
        ("train --boundary year.csv", "goes with --boptest"),
        ("transfer", "--building"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(heatpilot, command, cause):
    write_history(Path("short.csv"), simulated_log(days=3))
    write_history(Path("log.csv"), simulated_log())
    code, _, err = heatpilot(f"{command} --out run")
    assert (code, cause in err, Path("run").exists()) == (2, True, False)
