from pathlib import Path

from heatpilot.models import BOPTEST_ACTOR
from heatpilot.trainer.pipeline.run_folder import find_actor


def test_a_users_folder_outranks_the_shipped_model_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_actor(Path("boptest")) == BOPTEST_ACTOR
    Path("boptest").mkdir()
    assert find_actor(Path("boptest")) == Path("boptest/actor.onnx")


def test_a_folder_of_several_actors_is_answered_with_one_of_them(heatpilot):
    Path("run/task-1").mkdir(parents=True)
    Path("run/task-1/actor.onnx").touch()
    code, _, err = heatpilot("evaluate run")
    assert (code, err.split()[-1]) == (2, "run/task-1")
