import json
import shutil
import sys
from dataclasses import replace

import pytest
import torch

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.validation import UserError
from heatpilot.trainer.pipeline.job import Job, export_run, run_job
from heatpilot.trainer.policy.export import weights_in
from tests.support.training import short_split, spot_house, tiny


def job(**settings):
    return Job(spot_house(), short_split(), tiny(**settings))


def actor_of(run):
    return (run / "actor.onnx").read_bytes()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = tmp_path_factory.mktemp("finished")
    run_job(job(), run)
    return run


def test_a_run_ends_with_its_actor_metrics_and_report(finished):
    info = ActorFile.load(finished / "actor.onnx").info
    metrics = json.loads((finished / "metrics.json").read_text())
    assert info.house["name"] == "Example house"
    assert info.scores == metrics["actor"]
    assert metrics["mpc"]["cost"] < metrics["thermostat"]["cost"]
    assert [point["update"] for point in metrics["training"]["curve"]] == [0, 3, 6]
    assert "<svg" in (finished / "report.html").read_text()


def test_the_seed_decides_the_actor(finished, tmp_path):
    run_job(job(), tmp_path / "same")
    run_job(job(seed=1), tmp_path / "other")
    assert actor_of(tmp_path / "same") == actor_of(finished)
    ours, other = (weights_in(actor_of(run)) for run in (finished, tmp_path / "other"))
    assert not torch.equal(ours["output.weight"], other["output.weight"])


def test_a_stopped_run_resumes_to_the_very_same_actor(finished, tmp_path):
    assert run_job(job(), tmp_path, go_on=lambda training: training.update < 2) is None
    assert ActorFile.load(export_run(tmp_path)).actuators == 1
    updates = []
    run_job(job(), tmp_path, resume=True, go_on=lambda t: updates.append(t.update) or True)
    assert updates == [3, 4, 5, 6]
    assert actor_of(tmp_path) == actor_of(finished)


def test_export_writes_the_same_file_again(finished):
    before = actor_of(finished)
    assert export_run(finished).read_bytes() == before


@pytest.mark.parametrize(
    ("other", "resume", "cause"),
    [
        (job, False, "already holds a run"),
        (lambda: job(seed=3), True, "began with another seed"),
        (lambda: replace(job(), split=short_split(3)), True, "another house, weather, prices"),
    ],
)
def test_a_run_is_never_overwritten_unasked(finished, other, resume, cause):
    before = {path.name: path.read_bytes() for path in finished.glob("[a-z]*")}
    with pytest.raises(UserError, match=cause):
        run_job(other(), finished, resume=resume)
    assert {path.name: path.read_bytes() for path in finished.glob("[a-z]*")} == before


def test_two_runs_cannot_share_a_folder(tmp_path):
    with pytest.raises(UserError, match="another run is writing here"):
        run_job(job(), tmp_path, go_on=lambda _: run_job(job(), tmp_path, overwrite=True))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[a-z]*")}


def test_a_stopped_replacement_leaves_the_old_run_whole_and_then_resumes(finished, tmp_path):
    run = shutil.copytree(finished, tmp_path / "run")
    assert run_job(job(seed=1), run, overwrite=True, go_on=lambda t: t.update < 4) is None
    assert files_in(run).items() > files_in(finished).items()
    exported = shutil.copytree(run, tmp_path / "exported")
    assert "seed 1" in ActorFile.load(export_run(exported)).info.origin
    assert files_in(exported).keys() == {"actor.onnx", "checkpoint.safetensors"}

    run_job(job(seed=1), run, resume=True)
    assert files_in(run).keys() == files_in(finished).keys()
    assert "seed 1" in ActorFile.load(run / "actor.onnx").info.origin


def test_training_leaves_the_process_as_it_was(tmp_path):
    torch.set_num_threads(2)
    before = torch.get_rng_state()
    try:
        run_job(job(updates=1), tmp_path)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    assert torch.equal(torch.get_rng_state(), before)
    assert sys.float_info.min / 2 > 0
