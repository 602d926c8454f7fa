"""The default update on a plant and a network that share nothing with the linear house's."""

from typing import NamedTuple

import pytest
import torch
from torch import nn

from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.levers import Lever
from heatpilot.shared.spec import Signal, Signals, Spec
from heatpilot.trainer.algorithms.critics import Critics
from heatpilot.trainer.algorithms.experience import collect
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.algorithms.trainer import Trainer
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.policy.base import Policy, PolicyOutput
from heatpilot.trainer.policy.export import export_actor

TARGETS = torch.tensor([1.0, 0.5])


class Tanks:
    """Two levers fill two tanks, which drain by the root of their level. It is its own window."""

    def __init__(self, steps, runs):
        self.plant, self.disturbances = self, Signals(leak=torch.full((steps + 1, runs, 1), 0.2))
        self.forecasts = Signals(forecast=self.disturbances.leak)
        self.pulses = Signals(level=0.1 * torch.eye(2)[:, None])

    def prepare(self, disturbances):
        return disturbances

    def observe(self, state, now):
        return state

    def step(self, state, action, now):
        inflow = 0.5 * torch.stack([action.first, action.second], dim=-1)
        return Signals(level=state.level + inflow - now.leak * state.level.clamp(min=0.01).sqrt())

    def measure(self, state, now):
        return Signals(miss=(state.level - TARGETS).abs().sum(-1))

    def reward(self, outcomes, progress):
        return -outcomes.miss

    def potential(self, state, at):
        return 0 * state.level[..., 0]

    def privileged_obs(self, state, at):
        return state.level


class TankTask(NamedTuple):
    episode_steps: int = 64

    def to(self, device):
        return self

    def sample(self, count, latest_start, settings):
        step = torch.randint(latest_start + 1, (count,))
        return Signals(step=step), Signals(level=2 * torch.rand(count, 2))

    def window(self, episodes, steps, settings):
        return Tanks(steps, len(episodes.step))

    @torch.no_grad()
    def validate(self, policy):
        start = Signals(level=torch.full((1, 2), 0.2))
        run = collect(policy, Tanks(24, 1), start, policy.reset(1), explores=False)
        return [CurvePoint(0, 0, 0, 0, 0, 0, run.outcomes.miss[12:].mean().item())]


class Valves(Policy):
    def __init__(self):
        super().__init__()
        self.layer, self.log_std = nn.Linear(2, 2), nn.Parameter(torch.full((2,), -3.0))

    @property
    def spec(self):
        outputs = Signal(name="first"), Signal(name="second")
        levers = {signal.name: Lever() for signal in outputs}
        inputs = Signal(name="level", shape=(2,)), Signal(name="spare", optional=True)
        return Spec(inputs=inputs, outputs=outputs, levers=levers, network="valves")

    from_weights = None

    def reset(self, batch):
        return Signals(age=torch.zeros(batch, 1))

    def decide(self, obs, memory):
        return PolicyOutput(self.layer(obs.level), Signals(), Signals(age=memory.age + 1))

    def action(self, sample, decision, obs):
        return Signals(first=sample[:, 0].sigmoid(), second=sample[:, 1].sigmoid()), decision.memory

    def log_prob(self, sample, noise, features):
        return (-0.5 * noise**2 - self.log_std).sum(-1)

    def forward(self, inputs, memory):
        decision = self.decide(inputs, self.unpack(memory))
        action, memory = self.action(decision.mean, decision, inputs)
        return action, self.pack(memory)


def test_it_learns_and_its_file_does_what_it_learned():
    settings = TrainingSettings(updates=80, episodes=16, steps=16, learning_rate=0.1, discount=0.9)
    trainer = Trainer(TankTask(), settings, lambda: (Valves(), Critics(3)))
    trainer.run_to_end()
    assert trainer.curve[-1].score < 0.1 < trainer.curve[0].score / 3

    file = ActorFile(export_actor(trainer.best, ActorInfo()), "valves")
    outputs, memory = file.act({"level": TARGETS[None].numpy()}, file.empty_memory())
    assert [outputs.first.item(), outputs.second.item()] == pytest.approx([0.4, 0.283], abs=0.05)
    assert (file.spec.network, memory.item()) == ("valves", 1)
