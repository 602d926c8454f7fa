import importlib
import itertools
import sys

import numpy as np
import pytest
import torch

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.rollout import Simulation

pytest.importorskip("stable_baselines3")

from heatpilot.trainer.research import sb3
from heatpilot.trainer.research.sb3 import Span, controller_for, train_baseline

HOUSE = read_house(EXAMPLE_HOUSE)
WEEKS = load_split(None, None, None).test
SEEN = Simulation.of(house_plant(HOUSE), Conditions.of(HOUSE, WEEKS)).observe()


def weights(learner):
    return torch.nn.utils.parameters_to_vector(learner.policy.parameters())


@pytest.mark.parametrize(("algorithm", "steps"), [("sac", 110), ("dqn", 130), ("PPO", 680)])
def test_each_learner_trains_is_watched_and_can_be_a_source(algorithm, steps):
    watched = []
    trained = train_baseline(
        algorithm,
        HOUSE,
        WEEKS,
        Span(steps=steps),
        watcher=lambda step, _, controller: watched.append((step, controller.function(SEEN))),
        every=Span(steps=100),
    )
    assert [step for step, _ in watched] == [*range(0, steps, 100), steps]
    assert all(((asked >= 0) & (asked <= 1)).sum() == len(WEEKS) for _, asked in watched)
    np.testing.assert_array_equal(controller_for(trained).function(SEEN), watched[-1][1])

    untrained = train_baseline(algorithm, HOUSE, WEEKS, Span(steps=1))
    assert not torch.equal(weights(untrained), weights(trained))
    heir = train_baseline(algorithm, HOUSE, WEEKS, Span(steps=1), seed=1, source=trained)
    assert torch.equal(weights(heir), weights(trained))


def test_a_budget_of_seconds_leaves_the_watcher_out_and_paces_exploration(monkeypatch):
    ticks, watched = itertools.count(), []
    monkeypatch.setattr(sb3, "perf_counter", lambda: next(ticks))

    def slow_watcher(steps, seconds, _):
        watched.append(seconds)
        for _ in range(1000):
            next(ticks)

    learner = train_baseline(
        "dqn", HOUSE, WEEKS, Span(seconds=90), watcher=slow_watcher, every=Span(seconds=30)
    )
    assert watched == pytest.approx([0, 30, 60, 90], abs=4)
    assert learner.exploration_rate == pytest.approx(0.05)


def test_a_source_of_another_kind_is_refused():
    source = train_baseline("dqn", HOUSE, WEEKS, Span(steps=1))
    with pytest.raises(UserError, match="PPO cannot start from DQN"):
        train_baseline("ppo", HOUSE, WEEKS, Span(steps=1), source=source)


def test_an_endless_budget_is_refused():
    with pytest.raises(UserError, match="steps or of seconds"):
        Span()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    monkeypatch.delitem(sys.modules, sb3.__name__)
    with pytest.raises(UserError, match=r"\.\[baselines\]"):
        importlib.import_module(sb3.__name__)
