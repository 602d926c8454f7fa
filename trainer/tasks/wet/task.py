"""The training task for wet homes: a house and others like it, or generated homes."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.spec import Signals
from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.experience import collect
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.data.generators.weather import random_climate
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.policy.wet.context import CONTEXT, context_of
from heatpilot.trainer.sim.wet.generated import random_wet_home
from heatpilot.trainer.sim.wet.scenarios import WetBatch
from heatpilot.trainer.sim.wrappers import Tensors
from heatpilot.trainer.tasks.wet.episodes import Bank, generated_outside
from heatpilot.trainer.tasks.wet.window import WetWindow

_TOLD_SHARE, _TOLD_ERROR = 0.25, 0.4
_VALIDATION_HOMES, _VALIDATION_SEED = 192, 7002
_VALIDATION_HOURS = 7 * 24
_OUT_OF_BAND_K = 0.01


def generated_batch(rng: np.random.Generator, count: int) -> WetBatch:
    climates = [random_climate(rng) for _ in range(count)]
    homes = [random_wet_home(rng, climate) for climate in climates]
    return WetBatch.of(homes, generated_outside(rng, climates), rng, draws_unknowns=True)


class WetTask:
    """Its steps are hours. With a `context`, every episode's actor is told that of its home."""

    def __init__(self, train: WetBatch, validation: WetBatch, context: Tensor | None) -> None:
        self._bank, self.context = Bank.of(train), context
        self._validation = _validation_window(Bank.of(validation))

    @classmethod
    def of_generated_homes(cls, settings: TrainingSettings) -> Self:
        train = generated_batch(np.random.default_rng(settings.seed), settings.generated_homes)
        validation = generated_batch(np.random.default_rng(_VALIDATION_SEED), _VALIDATION_HOMES)
        return cls(train, validation, None)

    @property
    def episode_steps(self) -> int:
        return self._bank.hours

    def to(self, device: torch.device) -> Self:
        if device.type != "cpu":
            raise UserError("wet homes train on the CPU; leave out `device=`")
        return self

    def sample(
        self, count: int, latest_start: int, settings: TrainingSettings
    ) -> tuple[Tensors, Tensors]:
        episodes = self._bank.draw(count, latest_start)
        ahead = self._bank.ahead(episodes, 0, _generator())
        if self.context is None:
            error = _TOLD_ERROR * torch.randn(count, CONTEXT) * (torch.arange(CONTEXT) > 0)
            told = (context_of(ahead.home) + error) * (torch.rand(count, 1) < _TOLD_SHARE)
        else:
            told = self.context.expand(count, -1)
        window = WetWindow(ahead, told)
        return episodes.replace(context=told), window.plant.reset(window.disturbances)

    def window(self, episodes: Tensors, steps: int, settings: TrainingSettings) -> WetWindow:
        return WetWindow(self._bank.ahead(episodes, steps, _generator()), episodes.context)

    @torch.no_grad()
    def validate(self, policy: Policy) -> list[CurvePoint]:
        """On the smooth plant, from a cold start. The gap is to a usual winter's bill."""
        window = self._validation
        state = window.plant.reset(window.disturbances)
        run = collect(policy, window, state, policy.reset(len(state.room_c)), explores=False)
        potential = window.potential(run.states, slice(None))
        kept = (potential[-1] - potential[0]).mean() / (len(potential) - 1)
        miss_k = torch.maximum(run.outcomes.cold_k, run.outcomes.hot_k)
        return [
            CurvePoint(
                update=0,
                simulated_steps=0,
                seconds=0,
                cost_gap_percent=100
                * float((run.outcomes.cost / window.usual_bill).mean() - kept - 1),
                out_of_band_percent=100 * float((miss_k > _OUT_OF_BAND_K).float().mean()),
                max_deviation_k=float(miss_k.max().relu()),
                score=-100 * float(window.reward(run.outcomes, 1.0).mean() + kept),
            )
        ]


def _validation_window(bank: Bank) -> WetWindow:
    """Each policy goes by its own context, as its file would."""
    rows = torch.arange(len(bank.has_sensors))
    feeds = ("gets_prices", "gets_tomorrow", "gets_outdoor", "gets_solar", "forecast_error")
    episodes = Signals(
        dict.fromkeys(feeds, torch.ones(len(rows))), home=rows, market=rows, step=0 * rows
    )
    hours = min(_VALIDATION_HOURS, bank.hours)
    ahead = bank.ahead(episodes, hours, np.random.default_rng(_VALIDATION_SEED))
    return WetWindow(ahead, None)


def _generator() -> np.random.Generator:
    """Seeded from torch's, whose state a checkpoint keeps."""
    return np.random.default_rng(int(torch.randint(2**62, ())))
