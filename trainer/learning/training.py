"""The training loop: practise, validate, and keep the best actor."""

import time
from collections.abc import Iterator
from copy import deepcopy
from math import ceil
from typing import Self

import torch
from torch import Tensor

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.learning_curve import CurvePoint
from heatpilot.trainer.learning.actor import Actor
from heatpilot.trainer.learning.course import Course
from heatpilot.trainer.learning.devices import (
    moved,
    random_state,
    require_device,
    restore_random_state,
    should_compile,
)
from heatpilot.trainer.learning.episodes import Episodes
from heatpilot.trainer.learning.ground import Ground
from heatpilot.trainer.learning.practice import EPISODE_STEPS
from heatpilot.trainer.learning.rollout import roll_out
from heatpilot.trainer.learning.sac import Sac
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.tensor_file import flattened, under
from heatpilot.trainer.learning.transfer import CONTINUOUS_COMPRESSOR, Gear, Transfer, start_learner
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.simulation import take_rows

# An episode may lose its memory, as after a long gap or an actor swap. This is for each step.
_FORGETTING_CHANCE = 3e-4


def start_torch(seed: int) -> None:
    # The networks are too small for a second thread to help, and one gives the same bits.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)


class Training:
    """With a roster on its ground, it keeps a curve and a best actor for each home."""

    def __init__(
        self,
        ground: Ground,
        settings: Settings,
        transfer: Transfer | None = None,
        gear: Gear = CONTINUOUS_COMPRESSOR,
    ) -> None:
        start_torch(settings.seed)
        self.settings = settings
        self._device = require_device(settings.device)
        self._is_compiled = should_compile(settings.compile, self._device)
        self.conditions, self.validation = ground.conditions, ground.validation
        placed = moved((ground.homes, ground.tapes, ground.roster), self._device)
        self._homes, self._tapes, self._roster = placed
        traits = ground.homes.traits[ground.roster.first_house if ground.roster else [0]]
        self.sac: Sac = start_learner(settings, traits, transfer, gear)
        self.update, self.seconds = 0, 0.0
        self.curves: list[list[CurvePoint]] = [[] for _ in traits]
        self.bests = [self.sac.actor for _ in traits]
        self._runs = settings.episodes * len(traits)
        self._episodes = self._new_episodes(latest_start=EPISODE_STEPS - settings.steps)
        if transfer:
            # The source stays the best until something validates better.
            self._validate(deepcopy(transfer.source.actor).to(self._device))
        self.updates = 0 if transfer and transfer.regime == "zero-shot" else settings.updates
        if self.updates:
            self._validate(self.sac.actor)

    @classmethod
    def of_house(
        cls, house: House, split: Split, settings: Settings, transfer: Transfer | None = None
    ) -> Self:
        require_device(settings.device)
        start_torch(settings.seed)
        return cls(Ground.of_house(house, split, settings), settings, transfer)

    @property
    def best(self) -> Actor:
        """The first home's, on the CPU."""
        return self.bests[0]

    @property
    def curve(self) -> list[CurvePoint]:
        return self.curves[0]

    @property
    def simulated_steps(self) -> int:
        """For each home."""
        return self.update * self.settings.episodes * self.settings.steps

    def run(self) -> Iterator[CurvePoint | None]:
        """Yields after each update, with the new point of the curve where there is one."""
        between = ceil(self.settings.updates / self.settings.validations)
        while self.update < self.updates:
            started = time.perf_counter()
            self._practise()
            self.update += 1
            self.seconds += time.perf_counter() - started
            is_due = self.update % between == 0 or self.update == self.updates
            yield self._validate(self.sac.actor) if is_due else None

    def run_to_end(self) -> None:
        for _ in self.run():
            pass

    def state(self) -> dict[str, Tensor]:
        """With the curve, all that `restore` needs to go on as if it had never stopped."""
        parts = {"best": self.best.state_dict(), "sac.critics": self.sac.critics.state_dict()}
        if self.update < self.updates:
            parts["sac"] = self.sac.state_dict()
            parts["episodes"] = self._episodes._asdict()
            parts["random"] = random_state(self._device)
        return moved(flattened(parts), "cpu")

    def restore(
        self, state: dict[str, Tensor], update: int, seconds: float, curve: list[CurvePoint]
    ) -> None:
        self.update, self.seconds, self.curves = update, seconds, [curve]
        self.bests = [Actor.from_weights(under("best.", state))]
        self.sac.critics.load_state_dict(under("sac.critics.", state))
        if update < self.updates:
            self.sac.load_state_dict(under("sac.", state))
            self._episodes = self._episodes._replace(
                **moved(under("episodes.", state), self._device)
            )
            restore_random_state(under("random.", state), self._device)

    def _practise(self) -> None:
        """Nothing here is read back from the device, so the host can run ahead of a card."""
        actor, steps = self.sac.actor, self.settings.steps
        course = Course.ahead(self._homes, self._tapes, self._episodes, steps, actor.actuators)
        with torch.set_grad_enabled(not self.settings.is_model_free):
            rollout, episodes = roll_out(actor, course, self._episodes, self._is_compiled)
        self.sac.update(rollout, self.update)

        forgets = torch.rand(self._runs, device=self._device) < _FORGETTING_CHANCE * steps
        episodes = episodes.replace_where(forgets, **actor.empty_memory(self._runs)._asdict())
        has_ended = episodes.step + steps > EPISODE_STEPS
        fresh = self._new_episodes(2 * STEPS_PER_DAY)
        self._episodes = episodes.replace_where(has_ended, **fresh._asdict())

    def _new_episodes(self, latest_start: int) -> Episodes:
        memory = self.sac.actor.empty_memory(self._runs)
        return Episodes.random(
            self._homes, self._tapes, memory, latest_start, self.settings.exact_share, self._roster
        )

    def _validate(self, actor: Actor) -> CurvePoint:
        runs = self.validation.run(actor), self.validation.mpc
        for home, curve in enumerate(self.curves):
            run, mpc = (take_rows(all_, slice(home, None, len(self.curves))) for all_ in runs)
            point = CurvePoint.of(run, mpc, self.update, self.simulated_steps, self.seconds)
            if all(point.score < earlier.score for earlier in curve):
                self.bests[home] = actor.of_home(home)
            curve.append(point)
        return self.curve[-1]
