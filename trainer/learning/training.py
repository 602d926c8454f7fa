"""The training loop: practise, validate, and keep the best actor."""

import time
from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.results import CurvePoint
from heatpilot.trainer.learning.actor import Actor, under
from heatpilot.trainer.learning.course import Course
from heatpilot.trainer.learning.episodes import Episodes
from heatpilot.trainer.learning.homes import Homes
from heatpilot.trainer.learning.practice import EPISODE_STEPS, practice_conditions
from heatpilot.trainer.learning.rollout import roll_out
from heatpilot.trainer.learning.sac import Sac
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.tapes import Tapes
from heatpilot.trainer.learning.transfer import Transfer, start_learner
from heatpilot.trainer.learning.validation import Validation
from heatpilot.trainer.plants.generated_homes import generate_homes
from heatpilot.trainer.plants.house import House

# An episode may lose its memory, as after a long gap or an actor swap. This is for each step.
_FORGETTING_CHANCE = 3e-4


class Training:
    def __init__(
        self, house: House, split: Split, settings: Settings, transfer: Transfer | None = None
    ) -> None:
        # The networks are too small for a second thread to help, and one gives the same bits.
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        torch.manual_seed(settings.seed)
        rng, rows = np.random.default_rng(settings.seed), settings.practice_weeks
        self.settings = settings
        self.conditions = practice_conditions(rng, rows, house, split, settings.own_share)
        self._tapes = Tapes.of(self.conditions, rows * 2 // 3, rng)
        if settings.generated_homes:
            generated = generate_homes(settings.seed, settings.generated_homes)
            self._homes = Homes.of([home.house for home in generated])
            self.validation = Validation.of_generated_homes()
        else:
            self._homes = Homes.of([house])
            self.validation = Validation.of_house(house, split.validation)

        self.sac: Sac = start_learner(settings, self._homes.traits, transfer)
        self.update, self.seconds = 0, 0.0
        self.curve: list[CurvePoint] = []
        self._episodes = self._new_episodes(latest_start=EPISODE_STEPS - settings.steps)
        self.best = self.sac.actor
        if transfer:
            # The source stays the best until something validates better.
            self._validate(transfer.source.actor)
        self.updates = 0 if transfer and transfer.regime == "zero-shot" else settings.updates
        if self.updates:
            self._validate(self.sac.actor)

    @property
    def simulated_steps(self) -> int:
        return self.update * self.settings.episodes * self.settings.steps

    def run(self) -> Iterator[CurvePoint | None]:
        """Yields after each update, with the new point of the curve where there is one."""
        between = -(-self.settings.updates // self.settings.validations)
        while self.update < self.updates:
            started = time.perf_counter()
            self._practise()
            self.update += 1
            self.seconds += time.perf_counter() - started
            is_due = self.update % between == 0 or self.update == self.updates
            yield self._validate(self.sac.actor) if is_due else None

    def state(self) -> dict[str, Tensor]:
        """With the curve, all that `restore` needs to go on as if it had never stopped."""
        parts = {"best": self.best.state_dict(), "sac.critics": self.sac.critics.state_dict()}
        if self.update < self.updates:
            parts["sac"] = self.sac.state_dict()
            parts["episodes"] = self._episodes._asdict()
            parts["random"] = {"state": torch.get_rng_state()}
        return {f"{part}.{name}": t for part, named in parts.items() for name, t in named.items()}

    def restore(
        self, state: dict[str, Tensor], update: int, seconds: float, curve: list[CurvePoint]
    ) -> None:
        self.update, self.seconds, self.curve = update, seconds, curve
        self.best = Actor.from_weights(under("best.", state))
        self.sac.critics.load_state_dict(under("sac.critics.", state))
        if update < self.updates:
            self.sac.load_state_dict(under("sac.", state))
            self._episodes = Episodes(**under("episodes.", state))
            torch.set_rng_state(state["random.state"])

    def _practise(self) -> None:
        actor, steps = self.sac.actor, self.settings.steps
        course = Course.ahead(self._homes, self._tapes, self._episodes, steps, explore=True)
        with torch.set_grad_enabled(not self.settings.is_model_free):
            rollout, episodes = roll_out(actor, course, self._episodes)
        self.sac.update(rollout, self.update)

        forgets = torch.rand(len(episodes.step)) < _FORGETTING_CHANCE * steps
        episodes = episodes.replace_where(forgets, **actor.empty_memory(len(forgets))._asdict())
        has_ended = episodes.step + steps > EPISODE_STEPS
        if has_ended.any():
            episodes = episodes.replace_where(
                has_ended, **self._new_episodes(2 * STEPS_PER_DAY)._asdict()
            )
        self._episodes = episodes

    def _new_episodes(self, latest_start: int) -> Episodes:
        memory = self.sac.actor.empty_memory(self.settings.episodes)
        return Episodes.random(self._homes, self._tapes, memory, latest_start)

    def _validate(self, actor: Actor) -> CurvePoint:
        point = CurvePoint.of(
            self.validation.run(actor),
            self.validation.mpc,
            self.update,
            self.simulated_steps,
            self.seconds,
        )
        if all(point.score < earlier.score for earlier in self.curve):
            self.best = deepcopy(actor)
        self.curve.append(point)
        return point
