"""SAC on single steps: the paper's Dyna loop, or without a world model, plain model-free SAC."""

import random
from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from heatpilot.shared.actor_file import Observation
from heatpilot.shared.actuators import ALL_ACTUATORS, RUNNING_MODULATION
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.trainer.continual.real_steps import Snapshot
from heatpilot.trainer.continual.settings import EPISODE_STEPS, PlantSettings
from heatpilot.trainer.continual.step_model import StepModel, step_inputs
from heatpilot.trainer.continual.tasks import Task, Trial
from heatpilot.trainer.learning.actor import Actor, Moment, squash
from heatpilot.trainer.learning.export import moment_of, tensors_of
from heatpilot.trainer.learning.levels import Levels
from heatpilot.trainer.learning.memory import HISTORY, RATES, Memory
from heatpilot.trainer.learning.replay import Experience, Replay
from heatpilot.trainer.learning.reward import HINTS
from heatpilot.trainer.learning.sac import Sac
from heatpilot.trainer.learning.traits import TRAITS
from heatpilot.trainer.learning.transfer import Gear, Source, Transfer, start_learner

_BUFFER_STEPS, _MODEL_BUFFER_STEPS = 35_000, 4_000
_SYNTHETIC_A_STEP = 10
_STEPS_PER_UPDATE = 2
_FIRST_UPDATE_STEP = STEPS_PER_DAY
# Traits that give an unknown pump's modulation a unit of 1.
_UNKNOWN_TRAITS = -torch.ones(1, TRAITS)


class _Instant(NamedTuple):
    """Each first axis is the batch."""

    now: Moment
    memory: Memory
    outdoor_c: Tensor
    price: Tensor  # over the coming day's mean size

    @classmethod
    def of(cls, seen: Observation, memory: Memory) -> "_Instant":
        price = seen.price[:, :1] / max(abs(seen.price).mean(), 1e-9)
        extras = (
            torch.tensor(each, dtype=torch.float32) for each in (seen.outdoor_c[:, :1], price)
        )
        return cls(moment_of(*tensors_of(seen)), memory, *extras)


def learn_from_steps(
    task: Task,
    settings: PlantSettings,
    transfer: Transfer | None,
    model: StepModel | None = None,
    number: int = 0,
) -> Iterator[Snapshot]:
    """`number` is the task's id in the model."""
    assert isinstance(task.source, Trial)
    sac = _start(task, settings, transfer)
    actor, steps, real = sac.actor, task.source.real_steps(), Replay(_BUFFER_STEPS)
    dreams = model and _Dreams(model, number, settings)
    most_kwh = 1e-6
    while steps.count < settings.real_episodes * EPISODE_STEPS:
        if steps.starts_episode:
            before = _Instant.of(steps.observe(), actor.empty_memory(1))
        taken, sent, memory = _act(actor, before)
        seen, kwh = steps.take(sent[0].numpy())
        after, most_kwh = _Instant.of(seen, memory), max(most_kwh, kwh)
        miss_k = (after.now.indoor_c - after.now.indoor_c.clamp(*before.now.band_c.T)).abs()
        reward = -STEP_H * miss_k - settings.money_weight * before.price * kwh / most_kwh
        real.add(_joined(actor, taken, after, reward))
        if dreams:
            dreams.learn(before, torch.tensor(seen.applied, dtype=torch.float32), after, reward)
            dreams.imagine(actor)

        if steps.count >= _FIRST_UPDATE_STEP and steps.count % _STEPS_PER_UPDATE == 0:
            sources = [real, dreams.synthetic] if dreams else [real]
            drawn = [source.sample(settings.batch // len(sources)) for source in sources]
            fields = (torch.cat(parts, dim=1) for parts in zip(*drawn, strict=True))
            sac.update_from_steps(Experience(*fields))
        if steps.starts_episode:
            critics = deepcopy(sac.critics.state_dict())
            yield Snapshot(steps.count, Source("real steps", deepcopy(actor), critics, None))
        before = after


def _start(task: Task, settings: PlantSettings, transfer: Transfer | None) -> Sac:
    """On the CPU, as a card gains nothing on one step at a time."""
    learning = settings.model_copy(update={"mode": "model-free", "device": "cpu"})
    gear = Gear(task.actuators, Levels(settings.action_levels))
    sac = start_learner(learning, _UNKNOWN_TRAITS, transfer, gear)
    if transfer and transfer.regime != "independent":
        # Nothing can tell it this plant's traits, so it goes on as its source would.
        sac.actor.told[:] = transfer.source.actor.told
        sac.actor.estimator = transfer.source.actor.estimator
    return sac


class _Dreams:
    """The world model's own buffer of real steps, and the synthetic ones that it makes of them."""

    def __init__(self, model: StepModel, number: int, settings: PlantSettings) -> None:
        self._model, self._number, self._settings = model, number, settings
        self._optimiser = model.optimiser()
        self._lessons: deque[Tensor] = deque(maxlen=_MODEL_BUFFER_STEPS)
        self._steps: deque[tuple[_Instant, _Instant]] = deque(maxlen=_MODEL_BUFFER_STEPS)
        self._draws = random.Random(settings.seed)
        self.synthetic = Replay(_BUFFER_STEPS)

    def learn(self, before: _Instant, applied: Tensor, after: _Instant, reward: Tensor) -> None:
        change_k = after.now.indoor_c - before.now.indoor_c
        self._lessons.append(torch.cat([_model_inputs(before, applied), change_k, reward], dim=1))
        self._steps.append((before, after))
        batch = torch.cat(self._draws.choices(list(self._lessons), k=self._settings.batch))
        inputs, change_k, reward = batch.tensor_split([-2, -1], dim=1)
        self._optimiser.zero_grad()
        torch.autograd.backward(
            self._model.loss(self._number, inputs, change_k, reward, self._settings.beta)
        )
        self._optimiser.step()

    def imagine(self, actor: Actor) -> None:
        drawn = self._draws.choices(self._steps, k=_SYNTHETIC_A_STEP)
        before, after = (_stacked(instants) for instants in zip(*drawn, strict=True))
        taken, sent, memory = _act(actor, before)
        if actor.actuators == 1:
            running = (sent > RUNNING_MODULATION).expand(-1, ALL_ACTUATORS - 1)
            sent = torch.cat([sent, running], dim=1)
        change_k, reward = self._model.predict(self._number, _model_inputs(before, sent))
        then = after.now._replace(indoor_c=before.now.indoor_c + change_k, applied=sent[:, :1])
        self.synthetic.add(_joined(actor, taken, after._replace(now=then, memory=memory), reward))


def _model_inputs(instant: _Instant, applied: Tensor) -> Tensor:
    return step_inputs(instant.now.indoor_c, instant.outdoor_c, instant.now.band_c, applied)


def _stacked(instants: tuple[_Instant, ...]) -> _Instant:
    nows, memories, *extras = zip(*instants, strict=True)
    now, memory = (map(torch.cat, zip(*each, strict=True)) for each in (nows, memories))
    return _Instant(Moment(*now), Memory(*memory), *map(torch.cat, extras))


@torch.no_grad()
def _act(actor: Actor, instant: _Instant) -> tuple[Experience, Tensor, Memory]:
    """The instant with the action explored there, the command for it, and the next memory."""
    sensed, mean, unit, memory = actor.decide_alone(instant.now, instant.memory)
    sample = mean + torch.randn_like(mean) * actor.log_std.exp()
    sent, memory = actor.send(sample, unit, instant.now.applied, memory)
    # A black box has no true state to show the critics. They get the room's and the heat's past.
    measured = torch.cat([sensed[:, : 2 * len(RATES)], sensed[:, HISTORY : HISTORY + 5]], dim=1)
    hints = functional.pad(measured, (0, HINTS - 1 - measured.shape[1]))
    hints, nothing = torch.cat([hints, instant.price], dim=1), torch.zeros_like(instant.price)
    taken = Experience(
        instant.now.forecast, sensed, hints, unit, squash(sample, unit), nothing, nothing
    )
    return taken, sent, memory


def _joined(actor: Actor, taken: Experience, after: _Instant, reward: Tensor) -> Experience:
    reached = _act(actor, after)[0]._replace(reward=reward)
    return Experience(*map(torch.stack, zip(taken, reached, strict=True)))
