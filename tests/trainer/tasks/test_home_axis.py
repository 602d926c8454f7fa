"""Several homes as a tensor axis, and a training that never waits for its device."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms import soap
from heatpilot.trainer.algorithms.trainer import Trainer
from heatpilot.trainer.pipeline.checkpoint import choose_source
from heatpilot.trainer.sim.generated_homes import generate_homes
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.tasks.linear import HomeSampler, LinearTask, Validation
from heatpilot.trainer.tasks.transfer import Transfer, start_training
from tests.support.training import short_split, spot_house, tiny

SETTINGS = tiny(learning_rate=0.002)


@pytest.fixture(scope="module")
def houses():
    return [read_house(EXAMPLE_HOUSE), spot_house(), generate_homes(3, 1)[0].house]


@pytest.fixture(scope="module")
def alone(houses):
    return [Validation.of_house(house, short_split().validation) for house in houses]


@pytest.fixture(scope="module")
def task(houses, alone):
    return LinearTask.of_houses(houses, [short_split()] * 3, [one.mpc for one in alone], SETTINGS)


def fine_tuning(task, settings=SETTINGS):
    return start_training(task, settings, Transfer(choose_source(None)))


def test_each_home_runs_in_the_batch_as_its_own_actor_does_alone(task, alone):
    training = fine_tuning(task)
    list(training.run())
    together = task.validation.run(training.learner.actor).indoor_c
    actors = [training.learner.actor.of_home(home) for home in range(3)]
    assert not torch.equal(actors[0].output.weight, actors[1].output.weight)
    for home, (actor, weeks) in enumerate(zip(actors, alone, strict=True)):
        assert together[home::3] == pytest.approx(weeks.run(actor).indoor_c, abs=0.01)


def test_a_home_that_diverges_leaves_the_others_sound(task):
    training = fine_tuning(task)
    training.learner.actor.output.weight.data[1] = torch.nan
    list(training.run())
    for weight in *training.learner.actor.parameters(), *training.learner.critics.parameters():
        assert weight[[0, 2]].isfinite().all()
    assert training.bests[1].output.weight.isfinite().all()


class Waits(TorchDispatchMode):
    """Notes what would make the host wait for a gpu. Reading from the meta device just fails."""

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        tensors = [t for t in tree_leaves((args, kwargs, result)) if isinstance(t, torch.Tensor)]
        is_mixed = len({t.device for t in tensors if t.dim()}) > 1
        if is_mixed or any(name in str(operation) for name in ("eigh", "multinomial", "nonzero")):
            self.found.add(str(operation))
        return result


@pytest.mark.parametrize("kind", ["fleet", "model", "model-free", "any house"])
def test_updates_stay_on_the_device_and_never_wait_for_it(task, monkeypatch, kind):
    # Validation has to read its result, which the meta device cannot give.
    monkeypatch.setattr(Trainer, "_validate", lambda *_: None)
    changes = {"mode": kind} if "model" in kind else {"generated_homes": int(kind == "any house")}
    settings = tiny(updates=2, steps=4, **changes).model_copy(update={"device": "meta"})
    one_house = task._replace(sampler=HomeSampler.of_one_policy(3, task.conditions.batch))
    training = (
        fine_tuning(task, settings) if kind == "fleet" else start_training(one_house, settings)
    )
    updates = training.run()
    next(updates)
    with Waits() as waits:
        next(updates)
    assert not waits.found
    assert training.learner.actor.output.weight.is_meta


def test_a_gpus_eigenbasis_approaches_the_exact_one():
    torch.manual_seed(0)
    exact = torch.linalg.qr(torch.randn(2, 5, 5)).Q
    products, basis = exact * torch.tensor([81.0, 27, 9, 3, 0]) @ exact.mT, torch.eye(5)
    for _ in range(12):
        basis = soap._eigenvectors(products, basis.expand(2, 5, 5))
    torch.testing.assert_close(
        (basis.mT @ exact).abs(), torch.eye(5).expand(2, 5, 5), atol=1e-3, rtol=0
    )


def test_a_missing_gpu_is_named(task):
    with pytest.raises(UserError, match=r"device cuda:99: .*or use `device=cpu`"):
        fine_tuning(task, tiny(device="cuda:99"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA gpu")
def test_a_gpu_learns_as_the_processor_does(task):
    scores = []
    for device in "cpu", "cuda":
        settings = tiny(device=device, updates=40, episodes=32, steps=48, learning_rate=0.002)
        training = fine_tuning(task, settings)
        list(training.run())
        scores.append(sum(curve[-1].score for curve in training.curves) / 3)
    assert scores[1] < scores[0] + 3
