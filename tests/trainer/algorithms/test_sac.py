import pytest
import torch

from heatpilot.shared.spec import Signals
from heatpilot.trainer.algorithms.sac import ReplayBuffer
from heatpilot.trainer.algorithms.shac import lambda_returns
from heatpilot.trainer.algorithms.soap import Soap
from heatpilot.trainer.pipeline.job import Job, trainer_for
from heatpilot.trainer.policy.v1.network import squash, squashed_log_prob
from tests.support.training import short_split, spot_house, tiny


def test_the_default_mode_learns_to_keep_the_band_cheaply():
    settings = tiny(updates=150, episodes=48, steps=48, practice_weeks=48, width=32)
    training = trainer_for(Job(spot_house(), short_split(7), settings))
    list(training.run())
    untrained, trained = training.curve[0], training.curve[-1]
    assert untrained.score > 100
    assert trained.cost_gap_percent < 15
    assert trained.out_of_band_percent < 3


def test_the_model_free_mode_learns_without_a_gradient_through_the_plant():
    settings = tiny(mode="model-free", updates=500, episodes=64, steps=2, practice_weeks=48)
    training = trainer_for(Job(spot_house(), short_split(7), settings))
    list(training.run())
    assert training.curve[-1].score < training.curve[0].score / 3


@pytest.mark.parametrize("stretches", [1, 2, 8])
def test_returns_agree_with_values_that_are_right(stretches):
    rewards, discount, last_value = torch.randn(8, 3), 0.9, torch.randn(3)
    exact = [last_value]
    for reward in rewards.flip(0):
        exact.insert(0, reward + discount * exact[0])
    exact = torch.stack(exact)[:: 8 // stretches]
    torch.testing.assert_close(lambda_returns(rewards, exact[1:], discount), exact[:-1])


def test_replay_keeps_each_step_with_its_own_successor_when_it_wraps():
    replay = ReplayBuffer(capacity=10)
    for first in range(0, 500, 100):
        instants = (first + torch.arange(3.0)[:, None] + 10 * torch.arange(2))[..., None]
        replay.add(Signals(reward=instants, action=-instants))
    before, after = replay.sample(200).reward[..., 0]
    assert (after == before + 1).all()
    assert len(before.unique()) == 10
    assert before.min() >= 200


def test_the_squashed_density_integrates_to_one():
    noise = torch.linspace(-6, 6, 20_000).double()
    log_std, unit = torch.tensor(-0.5), 0.3
    sample = 0.4 + noise * log_std.exp()
    density = squashed_log_prob(sample[:, None], noise[:, None], log_std, unit).exp()
    assert torch.trapezoid(density, squash(sample, unit) / unit) == pytest.approx(1, abs=1e-3)


def test_soap_solves_an_ill_conditioned_regression_and_leaves_unused_weights_alone():
    torch.manual_seed(0)
    inputs = torch.randn(200, 1) + 0.01 * torch.randn(200, 6)
    inputs[:, -1] = 0
    wanted = 30 * (inputs[:, :2] - inputs[:, 2:4])
    weight = torch.zeros(2, 6, requires_grad=True)
    optimiser = Soap([weight])
    for step in range(400):
        loss = (inputs @ weight.T - wanted).square().mean()
        optimiser.step(torch.autograd.grad(loss, [weight]), 0.5 * (1 - step / 400))
    assert loss < 0.01 * wanted.var()
    assert weight[:, -1].abs().max() < 1e-3
