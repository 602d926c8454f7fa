"""The training loop. It keeps the best policy and the validation curve of each home."""

import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from math import ceil

import torch
from torch import Tensor

from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.algorithms import sac, shac
from heatpilot.trainer.algorithms.critics import Critics
from heatpilot.trainer.algorithms.devices import TorchScope, moved, require_device, should_compile
from heatpilot.trainer.algorithms.experience import collect
from heatpilot.trainer.algorithms.learner import Learner
from heatpilot.trainer.algorithms.sac import ReplayBuffer
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.algorithms.task import Task
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.policy.base import Policy, flattened, under
from heatpilot.trainer.sim.wrappers import Tensors

# An episode may lose its memory, as after a long gap or an actor swap. This is for each step.
_FORGETTING_CHANCE = 3e-4
_LATEST_START_STEP = 2 * STEPS_PER_DAY
_WARM_UP_UPDATES = 10


class Trainer:
    """`networks` makes the first policy and critics, and is called under the settings' seed.

    A `source` policy is validated first, and stays the best until another does better.
    """

    def __init__(
        self,
        task: Task,
        settings: TrainingSettings,
        networks: Callable[[], tuple[Policy, Critics]],
        source: Policy | None = None,
        *,
        trains: bool = True,
    ) -> None:
        self._device = device = require_device(settings.device)
        self._is_compiled = should_compile(settings.compile, device)
        self._scope, self._replay = TorchScope(settings.seed, device), ReplayBuffer()
        self.task, self.settings = task.to(device), settings
        self.update, self.updates, self.seconds = 0, settings.updates if trains else 0, 0.0
        with self._scope:
            policy, critics = networks()
            self.learner = Learner(policy.to(device), critics.to(device), settings)
            self.curves: list[list[CurvePoint]] = [[] for _ in range(policy.homes)]
            self.bests = [policy] * policy.homes
            self._runs = settings.episodes * policy.homes
            self._batch = self._sample(latest_start=task.episode_steps - settings.steps)
            if source:
                self._validate(deepcopy(source).to(device))
            if trains:
                self._validate(policy)

    @property
    def best(self) -> Policy:
        """The first home's best policy, on the CPU."""
        return self.bests[0]

    @property
    def curve(self) -> list[CurvePoint]:
        return self.curves[0]

    @property
    def simulated_steps(self) -> int:
        """So far, for each home."""
        return self.update * self.settings.episodes * self.settings.steps

    def run(self) -> Iterator[CurvePoint | None]:
        """Yields after each update, with the new point of the curve where there is one."""
        between = ceil(self.settings.updates / self.settings.validations)
        while self.update < self.updates:
            with self._scope:
                started = time.perf_counter()
                self._update()
                self.update += 1
                self.seconds += time.perf_counter() - started
                is_due = self.update % between == 0 or self.update == self.updates
                point = self._validate(self.learner.actor) if is_due else None
            yield point

    def run_to_end(self) -> None:
        for _ in self.run():
            pass

    def state(self) -> dict[str, Tensor]:
        """With the curve, all that `restore` needs to go on as if it had never stopped."""
        parts = {"best": self.best.state_dict(), "sac.critics": self.learner.critics.state_dict()}
        if self.update < self.updates:
            parts |= {"sac": self.learner.state_dict(), "random": self._scope.random, **self._batch}
        return moved(flattened(parts), "cpu")

    def restore(
        self,
        state: dict[str, Tensor],
        best: Policy,
        update: int,
        seconds: float,
        curve: list[CurvePoint],
    ) -> None:
        self.update, self.seconds, self.curves, self.bests = update, seconds, [curve], [best]
        self.learner.critics.load_state_dict(under("sac.critics.", state))
        if update < self.updates:
            self.learner.load_state_dict(under("sac.", state))
            self._scope.random |= under("random.", state)
            for name, part in self._batch.items():
                part.update(moved(under(f"{name}.", state), self._device))

    def _update(self) -> None:
        """Nothing here is read back from the device, so the host can run ahead of a GPU."""
        settings, learner, policy = self.settings, self.learner, self.learner.actor
        episodes, state, memory = self._batch.values()
        window = self.task.window(episodes, settings.steps, settings)
        with torch.set_grad_enabled(not settings.is_model_free):
            run = collect(policy, window, state, memory, compiled=self._is_compiled)

        progress = self.update / settings.updates
        lr_scale = min(1, (self.update + 1) / _WARM_UP_UPDATES) * (1 - progress)
        if settings.is_model_free:
            self._replay.add(sac.transitions(policy, run, progress))
            auxiliary_loss = policy.auxiliary_loss(run.features, window.forecasts)
            sac.update(learner, self._replay.sample(sac.BATCH), lr_scale, auxiliary_loss)
        else:
            shac.update(learner, run, progress, lr_scale)

        forgets = torch.rand(self._runs, device=self._device) < _FORGETTING_CHANCE * settings.steps
        going_on = {
            "episodes": episodes.replace(step=episodes.step + settings.steps),
            "plant": run.states.map(lambda series: series[-1]),
            "memory": _where(forgets, policy.reset(self._runs), run.memory),
        }
        has_ended = going_on["episodes"].step + settings.steps > self.task.episode_steps
        fresh = self._sample(min(_LATEST_START_STEP, self.task.episode_steps - settings.steps))
        self._batch = {
            name: _where(has_ended, fresh[name], part) for name, part in going_on.items()
        }

    def _sample(self, latest_start: int) -> dict[str, Tensors]:
        episodes, state = self.task.sample(self._runs, latest_start, self.settings)
        return {
            "episodes": episodes,
            "plant": state,
            "memory": self.learner.actor.reset(self._runs),
        }

    def _validate(self, policy: Policy) -> CurvePoint:
        moment = {"update": self.update, "simulated_steps": self.simulated_steps}
        for home, point in enumerate(self.task.validate(policy)):
            if all(point.score < earlier.score for earlier in self.curves[home]):
                self.bests[home] = policy.of_home(home)
            self.curves[home].append(replace(point, **moment, seconds=self.seconds))
        return self.curve[-1]


@torch.no_grad()
def _where(chosen: Tensor, new: Tensors, old: Tensors) -> Tensors:
    """The rows of `new` where chosen (B,), and else those of `old`, without their gradients."""
    return Signals(
        {n: torch.where(chosen.view(-1, *[1] * (new[n].dim() - 1)), new[n], old[n]) for n in new}
    )
