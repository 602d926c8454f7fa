"""Released actors, checkpoints, metrics and world models."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from heatpilot.shared.actor_file import ActorFile
from heatpilot.trainer.research.continual.world_model import WorldModel
from tests.support.released import (
    RELEASED,
    VERSIONS,
    assert_decides_as_stored,
    assert_holds,
    names_of,
)


def folders_with(name):
    return [str(Path(path).parent) for path in names_of(f"**/{name}")]


def metadata_of(actor):
    return json.loads({p.key: p.value for p in onnx.load(actor).metadata_props}["heatpilot"])


def record_of(run):
    with safe_open(Path(run, "checkpoint.safetensors"), "np") as file:
        return json.loads(file.metadata()["record"])


def metrics_of(run):
    return json.loads(Path(run, "metrics.json").read_text())


@pytest.mark.parametrize("run", folders_with("actor.onnx"))
def test_an_actor_decides_as_it_did_and_keeps_its_metadata(run):
    actor = ActorFile.load(RELEASED / run / "actor.onnx")
    stored = np.load(RELEASED / run / "decisions.npz")
    outputs, memory = actor.act(stored, stored["memory"])
    np.testing.assert_allclose(outputs.modulation, stored["modulation"], atol=1e-4)
    np.testing.assert_allclose(memory, stored["next_memory"], rtol=1e-4, atol=1e-4)
    assert_holds(actor.info.model_dump(mode="json"), metadata_of(RELEASED / run / "actor.onnx"))


@pytest.mark.parametrize("run", folders_with("checkpoint.safetensors"))
def test_a_checkpoint_exports_the_same_actor(heatpilot, copy, run):
    copy(f"{run}/checkpoint.safetensors")
    assert heatpilot("export .")[0] == 0
    assert_decides_as_stored("actor.onnx", run)
    assert_holds(metadata_of("actor.onnx"), record_of(RELEASED / run)["info"])


@pytest.mark.parametrize(
    ("run", "file"),
    [
        ("0.1.0/starter", "actor.onnx"),
        ("0.1.0/train", ""),
        ("0.2.0/transfer-unfinished", ""),
    ],
)
def test_a_run_or_a_lone_actor_is_a_source_that_arrives_unchanged(heatpilot, copy, run, file):
    copy("0.2.0/house.toml", f"{run}/{file}")
    source = file or Path(run).name
    command = f"transfer --building house.toml --from {source} --regime zero-shot --out new"
    assert heatpilot(f"{command} --config tiny.toml")[0] == 0
    assert_decides_as_stored("new/actor.onnx", run)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("command", ["train", "transfer --from train"])
def test_an_unfinished_run_goes_on_from_where_it_stopped(heatpilot, copy, version, command):
    finished = command.split()[0]
    run = f"{finished}-unfinished"
    copy(*(f"{version}/{name}" for name in ("house.toml", "tiny.toml", "train", run)))
    options = f"--building house.toml --config tiny.toml --out {run} --resume"
    code, _, err = heatpilot(f"{command} {options}")
    assert code == 0, err
    metrics, stopped = metrics_of(run), record_of(RELEASED / version / run)
    curve = metrics["training"]["curve"]
    assert_holds(curve[:-1], stopped["curve"])
    assert (stopped["update"], curve[-1]["update"]) == (54, 60)
    # Six more updates, however they are made, leave it near where the release ended.
    released = metrics_of(RELEASED / version / finished)
    assert metrics["actor"]["cost"] == pytest.approx(released["actor"]["cost"], rel=0.03)


@pytest.mark.parametrize("version", VERSIONS)
def test_an_actor_scores_as_its_metrics_say(heatpilot, copy, version):
    copy(f"{version}/transfer")
    scores, stored = json.loads(heatpilot("evaluate transfer --json")[1]), metrics_of("transfer")
    assert_holds(scores, {key: stored[key] for key in ("house", "data", "test_weeks")})
    for controller in "actor", "gateway", "thermostat", "mpc":
        assert scores[controller].keys() >= stored[controller].keys()
        assert scores[controller]["cost"] == pytest.approx(stored[controller]["cost"], rel=0.01)


def test_a_three_actuator_actor_scores_on_the_twin_as_its_metrics_say(heatpilot, copy):
    copy("0.2.0/continual")
    command = "evaluate continual/task-2/actor.onnx --period peak --json"
    scores = json.loads(heatpilot(command)[1])["periods"]["peak"]["actor"]
    learner = metrics_of("continual")["tasks"][1]["curves"]["learners"]["model-based"]
    assert scores["cost_tot"] == pytest.approx(learner[-1]["marks"]["January"]["cost"], rel=0.02)


def test_a_world_model_still_knows_its_tasks(heatpilot, copy):
    copy("0.2.0/continual", "0.2.0/quick.toml")
    briefly = Path("quick.toml").read_text().replace("updates = 30", "updates = 2")
    Path("quick.toml").write_text(briefly)
    tasks = "--task compressor --task three-actuators"
    assert heatpilot(f"continual --from continual {tasks} --config quick.toml --out next")[0] == 0
    first, before = metrics_of("next")["tasks"][0], metrics_of("continual")["tasks"][-1]
    assert first["real_steps"] == 0
    assert first["errors_k"] == pytest.approx(before["errors_k"], rel=0.05)


@pytest.mark.parametrize("run", folders_with("world_model.safetensors"))
def test_a_world_model_keeps_every_weight(run, tmp_path):
    (tmp_path / "world_model.safetensors").write_bytes(WorldModel.load(RELEASED / run).content())
    found, stored = (load_file(f / "world_model.safetensors") for f in (tmp_path, RELEASED / run))
    np.testing.assert_equal(found, stored)
