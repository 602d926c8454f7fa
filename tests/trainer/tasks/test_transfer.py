import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from heatpilot.models import STARTER_ACTOR, STARTER_DIR
from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.spec import format_1_spec
from heatpilot.shared.validation import UserError
from heatpilot.trainer.pipeline.checkpoint import Checkpoint, choose_source, tensor_file
from heatpilot.trainer.pipeline.job import Job, trainer_for
from heatpilot.trainer.policy.export import export_actor, with_info
from heatpilot.trainer.research.regimes import REGIMES, describe_choice, distance
from heatpilot.trainer.sim.generated_homes import generate_homes
from heatpilot.trainer.sim.house import Dynamics
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.tasks.transfer import Transfer
from tests.support.actors import write_actor
from tests.support.training import short_split, spot_house, tiny


def transferred(regime, **settings):
    transfer = Transfer(choose_source(None), REGIMES[regime])
    training = trainer_for(Job(spot_house(), short_split(), tiny(**settings), transfer))
    list(training.run())
    return training


def unchanged(network, source):
    """The names of the weights that equal the source's."""
    weights = dict(network.named_parameters())
    return {name for name, t in source.items() if name in weights and torch.equal(t, weights[name])}


@pytest.mark.parametrize("mode", ["model", "model-free"])
@pytest.mark.parametrize("regime", ["zero-shot", "independent", "frozen", "full"])
def test_each_regime_tunes_what_it_should_and_exports(regime, mode):
    source, training = choose_source(None), transferred(regime, mode=mode)
    actor, weights = training.learner.actor, source.actor.state_dict()
    if regime == "zero-shot":
        assert unchanged(training.best, weights) == dict(source.actor.named_parameters()).keys()
    elif regime == "independent":
        assert unchanged(actor.advisor, weights) == dict(source.actor.named_parameters()).keys()
        assert not unchanged(actor, weights) | unchanged(training.learner.critics, source.critics)
    elif regime == "frozen":
        layers = {name.rsplit(".", 1)[0] for name in unchanged(actor, weights)}
        assert layers == {"from_forecast", "from_sensed", "hidden.0"}
        assert unchanged(training.learner.critics, source.critics) == {"weights.0", "biases.0"}
    else:
        assert not unchanged(actor, weights) | unchanged(training.learner.critics, source.critics)
        assert training.curve[1].score < 30
    assert ActorFile(export_actor(actor, ActorInfo()), regime).actuators == 1


def test_ruinous_fine_tuning_returns_nothing_worse_than_the_source():
    training = transferred("full", learning_rate=0.1, updates=20)
    began, ended = training.curve[0], training.curve[-1]
    assert ended.score > began.score + 10
    kept = training.task.validation.run(training.best)
    assert type(began).of(kept, training.task.validation.mpc).score <= began.score


def test_a_lone_actor_file_is_a_source(tmp_path):
    lone = choose_source(shutil.copy(STARTER_ACTOR, tmp_path / "mine.onnx"))
    assert not lone.critics
    torch.testing.assert_close(lone.actor.state_dict(), choose_source(None).actor.state_dict())


def later_actor(folder):
    (folder / "actor.onnx").write_bytes(with_info(STARTER_ACTOR.read_bytes(), ActorInfo(format=99)))


def later_checkpoint(folder):
    path = folder / "checkpoint.safetensors"
    save_file({name: t.clone() for name, t in load_file(path).items()}, path, {"format": "3"})


def later_network(folder):
    info = ActorInfo(spec=format_1_spec().model_copy(update={"network": "v99"}))
    (folder / "actor.onnx").write_bytes(with_info(STARTER_ACTOR.read_bytes(), info))


def later_network_in_checkpoint(folder):
    (folder / "actor.onnx").unlink()
    record, tensors, _ = Checkpoint.load(folder)
    info = ActorInfo(spec=format_1_spec().model_copy(update={"network": "v99"}))
    text = record.model_copy(update={"info": info}).model_dump_json()
    (folder / "checkpoint.safetensors").write_bytes(tensor_file(2, tensors, record=text))


def three_actuators(folder):
    write_actor(folder / "actor.onnx", actuators=3)


def cut_short(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:5000])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (later_actor, "actor.onnx: actor format 99"),
        (later_checkpoint, "checkpoint.safetensors: checkpoint format '3'"),
        (cut_short("actor.onnx"), "actor.onnx: damaged"),
        (cut_short("checkpoint.safetensors"), "checkpoint.safetensors: damaged"),
        (later_network, "actor.onnx: network 'v99'.*upgrade"),
        (later_network_in_checkpoint, "checkpoint.safetensors: network 'v99'.*upgrade"),
        (three_actuators, "actor.onnx: the source drives 3 actuators"),
        (lambda folder: write_actor(folder / "actor.onnx"), "actor.onnx: its network is not one"),
        (shutil.rmtree, "source: no such run"),
    ],
)
def test_a_source_that_does_not_fit_is_refused_by_name(tmp_path, spoil, cause):
    folder = shutil.copytree(STARTER_DIR, tmp_path / "source")
    spoil(folder)
    with pytest.raises(UserError, match=cause):
        choose_source(folder)


def test_distance_goes_by_the_envelope_and_takes_any_order():
    def house(*hours):
        kept = torch.exp(-0.25 / torch.tensor(hours, dtype=torch.float64))
        b = [[1 - k, 1 - k, 0, 0] for k in kept.tolist()]
        dynamics = Dynamics(a=kept.diag().tolist(), b=b, c=[1 / len(hours)] * len(hours))
        return spot_house().model_copy(update={"dynamics": dynamics})

    homes = [home.house for home in generate_homes(1, 30)]
    assert distance(house(60.0, 2), house(60.0, 2), homes) == 0
    assert (
        0
        < distance(house(60.0, 2), house(62.0), homes)
        < distance(house(60.0, 2), house(200.0, 2), homes)
    )


def test_a_shipped_actor_for_one_plant_is_found_by_name_and_not_called_general():
    house = read_house(EXAMPLE_HOUSE)
    assert "one plant" in describe_choice(choose_source(Path("boptest")), house)
    assert "every kind" in describe_choice(choose_source(Path("starter")), house)
