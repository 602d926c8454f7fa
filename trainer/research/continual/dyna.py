"""SAC on single steps: the paper's Dyna loop, or without a world model, plain model-free SAC."""

import random
from collections import deque
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from heatpilot.shared.actuators import with_switches
from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.trainer.algorithms import sac
from heatpilot.trainer.algorithms.learner import Learner
from heatpilot.trainer.algorithms.sac import ReplayBuffer
from heatpilot.trainer.policy.export import tensors_of
from heatpilot.trainer.policy.v1.context import CONTEXT_SIZE
from heatpilot.trainer.policy.v1.memory import HISTORY, RATES, Quantizer
from heatpilot.trainer.policy.v1.network import PolicyV1, obs_of
from heatpilot.trainer.research.continual.real_steps import Snapshot
from heatpilot.trainer.research.continual.settings import EPISODE_STEPS, BlackBoxSettings
from heatpilot.trainer.research.continual.step_model import StepModel, step_inputs
from heatpilot.trainer.research.continual.tasks import EvalProtocol, PlantTask
from heatpilot.trainer.sim.rollout import stack
from heatpilot.trainer.sim.wrappers import Tensors
from heatpilot.trainer.tasks.homes import PRIVILEGED_SIZE
from heatpilot.trainer.tasks.transfer import ActionSpec, Source, Transfer, first_networks

_BUFFER_STEPS, _MODEL_BUFFER_STEPS = 35_000, 4_000
_SYNTHETIC_A_STEP = 10
_STEPS_PER_UPDATE = 2
_FIRST_UPDATE_STEP = STEPS_PER_DAY
# A context that gives an unknown pump's modulation a unit of 1.
_UNKNOWN_CONTEXT = -torch.ones(1, CONTEXT_SIZE)


class _Instant(NamedTuple):
    """Each first axis is the batch."""

    obs: Tensors  # the policy's, with `outdoor_c`, and the `price` over the coming day's mean size
    memory: Tensors

    @classmethod
    def of(cls, obs: Signals[Floats], memory: Tensors) -> "_Instant":
        inputs = tensors_of(obs)
        price = inputs.price[:, :1] / max(abs(obs.price).mean(), 1e-9)
        return cls(obs_of(inputs).replace(outdoor_c=inputs.outdoor_c[:, :1], price=price), memory)


def learn_from_steps(
    task: PlantTask,
    settings: BlackBoxSettings,
    transfer: Transfer | None,
    model: StepModel | None = None,
    number: int = 0,
) -> Iterator[Snapshot]:
    """Learns after every few real steps. `number` is the task's id in the model."""
    assert isinstance(task.source, EvalProtocol)
    policy, learner = _start(task, settings, transfer)
    steps, real = task.source.real_steps(), ReplayBuffer(_BUFFER_STEPS)
    buffer = model and _ModelBuffer(model, number, settings)
    most_kwh = 1e-6
    for count in range(1, settings.real_episodes * EPISODE_STEPS + 1):
        if not (episode := steps.episode()).step_index:
            before = _Instant.of(episode.observe(), policy.reset(1))
        taken, sent, memory = _act(policy, before)
        episode.step(Signals(modulation=sent.double().numpy()))
        obs, kwh = episode.observe(), episode.last_outcome().electricity_kwh.item()
        after, most_kwh = _Instant.of(obs, memory), max(most_kwh, kwh)
        miss_k = (after.obs.indoor_c - after.obs.indoor_c.clamp(*before.obs.band_c.T)).abs()
        reward = -STEP_H * miss_k - settings.money_weight * before.obs.price * kwh / most_kwh
        real.add(_joined(policy, taken, after, reward))
        if buffer:
            buffer.learn(before, torch.tensor(with_switches(obs.applied)).float(), after, reward)
            buffer.synthesize(policy)

        if count >= _FIRST_UPDATE_STEP and count % _STEPS_PER_UPDATE == 0:
            sources = [real, buffer.synthetic] if buffer else [real]
            sac.update(
                learner, _cat([one.sample(settings.batch // len(sources)) for one in sources], 1)
            )
        if episode.finished:
            critics = deepcopy(learner.critics.state_dict())
            yield Snapshot(count, Source("real steps", deepcopy(policy), critics, None))
        before = after


def _start(
    task: PlantTask, settings: BlackBoxSettings, transfer: Transfer | None
) -> tuple[PolicyV1, Learner]:
    """A learner on the CPU, as a GPU gains nothing on one step at a time."""
    learning = settings.model_copy(update={"mode": "model-free", "device": "cpu"})
    actions = ActionSpec(task.actuators, Quantizer(settings.action_levels))
    policy, critics = first_networks(learning, _UNKNOWN_CONTEXT, transfer, actions)
    learner = Learner(policy, critics, learning)
    if transfer and transfer.regime.copies_weights:
        # Nothing can tell it this plant's context, so it goes on as its source would.
        source = transfer.source.actor
        assert isinstance(source, PolicyV1)
        policy.told[:], policy.estimator = source.told, source.estimator
    return policy, learner


class _ModelBuffer:
    """The world model's own buffer of real steps, and the synthetic ones that it makes of them."""

    def __init__(self, model: StepModel, number: int, settings: BlackBoxSettings) -> None:
        self._model, self._number, self._settings = model, number, settings
        self._optimiser = model.optimiser()
        self._rows: deque[Tensor] = deque(maxlen=_MODEL_BUFFER_STEPS)
        self._steps: deque[tuple[_Instant, _Instant]] = deque(maxlen=_MODEL_BUFFER_STEPS)
        self._draws = random.Random(settings.seed)
        self.synthetic = ReplayBuffer(_BUFFER_STEPS)

    def learn(self, before: _Instant, applied: Tensor, after: _Instant, reward: Tensor) -> None:
        change_k = (after.obs.indoor_c - before.obs.indoor_c)[:, None]
        self._rows.append(torch.cat([_model_inputs(before, applied), change_k, reward], dim=1))
        self._steps.append((before, after))
        batch = torch.cat(self._draws.choices(list(self._rows), k=self._settings.batch))
        inputs, change_k, reward = batch.tensor_split([-2, -1], dim=1)
        self._optimiser.zero_grad()
        torch.autograd.backward(
            self._model.loss(self._number, inputs, change_k, reward, self._settings.beta)
        )
        self._optimiser.step()

    def synthesize(self, policy: PolicyV1) -> None:
        drawn = self._draws.choices(self._steps, k=_SYNTHETIC_A_STEP)
        before, after = (
            _Instant(*map(_cat, zip(*each, strict=True))) for each in zip(*drawn, strict=True)
        )
        taken, sent, memory = _act(policy, before)
        applied = torch.from_numpy(with_switches(sent.numpy()))
        change_k, reward = self._model.predict(self._number, _model_inputs(before, applied))
        then = after.obs.replace(indoor_c=before.obs.indoor_c + change_k[:, 0], applied=sent[:, :1])
        self.synthetic.add(_joined(policy, taken, _Instant(then, memory), reward))


def _model_inputs(instant: _Instant, applied: Tensor) -> Tensor:
    obs = instant.obs
    return step_inputs(obs.indoor_c[:, None], obs.outdoor_c, obs.band_c, applied)


def _cat(parts: Sequence[Tensors], dim: int = 0) -> Tensors:
    return Signals({name: torch.cat([part[name] for part in parts], dim) for name in parts[0]})


@torch.no_grad()
def _act(policy: PolicyV1, instant: _Instant) -> tuple[Tensors, Tensor, Tensors]:
    """The instant as a replay holds it, with an explored action; its command; the next memory."""
    obs, decision = instant.obs, policy.decide_alone(*instant)
    sample = decision.mean + torch.randn_like(decision.mean) * policy.log_std.exp()
    # A black box has no true state to show the critics. They get the room's and the heat's past.
    sensed = decision.features.sensed
    measured = torch.cat([sensed[:, : 2 * len(RATES)], sensed[:, HISTORY : HISTORY + 5]], dim=1)
    measured = functional.pad(measured, (0, PRIVILEGED_SIZE - 1 - measured.shape[1]))
    taken = decision.features.replace(
        forecast=obs.forecast,
        privileged_obs=torch.cat([measured, obs.price], dim=1),
        action=policy.critic_action(sample, decision.features),
        reward=torch.zeros_like(obs.price),
    )
    return taken, *policy.commands(sample, decision, obs)


def _joined(policy: PolicyV1, taken: Tensors, after: _Instant, reward: Tensor) -> Tensors:
    return stack([taken, _act(policy, after)[0].replace(reward=reward)])
