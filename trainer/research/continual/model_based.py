"""The default learner: a few real days, a fitted world model, and an actor trained inside it."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np
import torch

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.tariff import Tariff
from heatpilot.trainer.controllers.actor import Guarded
from heatpilot.trainer.controllers.mpc import QUICK_REPLAN_STEPS
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation.runs import run_mpc
from heatpilot.trainer.pipeline.checkpoint import choose_source
from heatpilot.trainer.policy.export import export_actor
from heatpilot.trainer.policy.v1.memory import Quantizer
from heatpilot.trainer.policy.v1.network import PolicyV1
from heatpilot.trainer.research.continual.history_model import HistoryModel
from heatpilot.trainer.research.continual.history_network import HistoryNetwork
from heatpilot.trainer.research.continual.learned_plant import homes_of, houses_of, prefers_pulses
from heatpilot.trainer.research.continual.real_steps import Excitation, Snapshot
from heatpilot.trainer.research.continual.record import Recording
from heatpilot.trainer.research.continual.settings import (
    EPISODE_DAYS,
    BlackBoxSettings,
    for_real_home,
)
from heatpilot.trainer.research.continual.tasks import PlantTask
from heatpilot.trainer.research.regimes import REGIMES
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.plant import Controller
from heatpilot.trainer.tasks.linear import HomeSampler, LinearTask, Validation
from heatpilot.trainer.tasks.scenarios import ScenarioBank, sample_scenarios
from heatpilot.trainer.tasks.transfer import ActionSpec, Source, Transfer, start_training

_MOST_FEE_PER_KWH = 0.3
_LATER_LR_SCALE = 0.5
_DAYS_FOR_HALF_SHARE = 60
_OTHER_YEARS_K, _OTHER_SUNS = 2.5, (0.9, 1.4)


def learn_in_model(
    model: HistoryModel,
    number: int,
    task: PlantTask,
    settings: BlackBoxSettings,
    transfer: Transfer | None,
) -> Iterator[Snapshot]:
    """Learns a task, whose id in the model is `number`. One met before needs no exploring."""
    if isinstance(task.source, Recording):
        model.fit(number, [task.source], 2 * settings.model_updates, settings.beta)
        # No later real step will mend this actor, so it starts from one that knows many homes.
        start = transfer or Transfer(choose_source(None))
        trainer = _ModelTrainer(task, for_real_home(settings), start)
        yield Snapshot(task.source.steps, trainer.train(model.ensemble(number), []))
        return

    trainer = _ModelTrainer(task, settings, transfer)
    steps = task.source.real_steps()
    driver: Controller[Floats] = Excitation(np.random.default_rng(settings.seed), task.actuators)
    days = sorted(set(settings.training_days))
    if number < len(model.hypernetwork.anchors):
        days = [0, *(day for day in days if day >= EPISODE_DAYS)]
    for day in days:
        if day:
            steps.run_until(day * STEPS_PER_DAY, driver)
            model.fit(number, steps.records(), settings.model_updates, settings.beta)
        learner = trainer.train(model.ensemble(number), steps.records())
        yield Snapshot(steps.count, learner)
        driver = Guarded.actor(
            ActorFile(export_actor(learner.actor, task.info), task.name), task.info.limits
        )


def _mix_in(
    rng: np.random.Generator,
    records: Sequence[Recording],
    conditions: Conditions,
    most_share: float,
) -> None:
    """Puts in the plant's own weather and prices: rarely while they could be learned by heart."""
    rows, steps = conditions.price.shape
    cuts = [
        record.cut(first, first + steps)
        for record in records
        for first in range(0, record.steps - steps + 1, STEPS_PER_DAY)
    ]
    days = sum(record.steps for record in records) / STEPS_PER_DAY
    share = most_share * days / (days + _DAYS_FOR_HALF_SHARE) if cuts else 0
    for row in np.flatnonzero(rng.random(rows) < share):
        cut = cuts[rng.integers(len(cuts))]
        for name in "outdoor_c", "solar_w_m2", "price":
            conditions[name][row] = getattr(cut, name).numpy()
        # Days that need heat at dawn and are too warm by dusk are rare, and must be practised.
        conditions.outdoor_c[row] += rng.normal(0, _OTHER_YEARS_K)
        conditions.solar_w_m2[row] *= rng.uniform(*_OTHER_SUNS)


def _quantized(transfer: Transfer, actions: ActionSpec) -> Transfer:
    """The source with the new policy's quantizer, so that both are validated alike."""
    if not transfer.regime.copies_weights:
        return transfer
    actor = deepcopy(transfer.source.actor)
    if isinstance(actor, PolicyV1):
        actor.levels = actions.quantizer
    return transfer._replace(source=transfer.source._replace(actor=actor))


class _ModelTrainer:
    """Trains a policy in the ensemble, anew each time that the model has been fitted."""

    def __init__(
        self, task: PlantTask, settings: BlackBoxSettings, transfer: Transfer | None
    ) -> None:
        self._task, self._settings, self._transfer = task, settings, transfer
        self._first_learning_rate = settings.learning_rate
        if transfer and transfer.regime.copies_weights:
            self._slow_down(settings.updates)
        self._split = load_split(None, None, None)

    def train(self, members: HistoryNetwork, records: Sequence[Recording]) -> Source:
        """Goes on from the last call's policy."""
        settings, info, fee = self._settings, self._task.info, self._fee_per_kwh(records)
        owners = {"schedule": info.schedule, "tariff": Tariff(fee_per_kwh=fee)}
        house = houses_of(members, info.limits)[0].model_copy(update=owners)
        rng, rows = np.random.default_rng(settings.seed), settings.practice_weeks
        conditions = sample_scenarios(rng, rows, house, self._split, settings.own_share)
        _mix_in(rng, records, conditions, settings.own_share)

        # A log does not say how often its pump may start.
        is_pulsed = not isinstance(self._task.source, Recording) and prefers_pulses(members)
        homes = homes_of(members, info.limits, is_pulsed)
        weeks = Conditions.of(house, self._split.validation)
        mpc = run_mpc(house, weeks, 2 * QUICK_REPLAN_STEPS)
        validation = Validation(homes.select(torch.arange(len(weeks.price))), weeks, mpc)
        actions = ActionSpec(self._task.actuators, Quantizer.pulses() if is_pulsed else None)
        sampler = HomeSampler.of_one_policy(len(homes.context), rows)
        task = LinearTask(homes, sampler, conditions, ScenarioBank.of(conditions, rng), validation)
        transfer = self._transfer and _quantized(self._transfer, actions)
        trainer = start_training(task, settings, transfer, actions)
        trainer.run_to_end()

        learner = Source(self._task.name, trainer.best, trainer.learner.critics.state_dict(), None)
        is_frozen = transfer is not None and transfer.regime.freezes_lower_layers
        self._transfer = Transfer(learner, REGIMES["frozen" if is_frozen else "full"])
        self._slow_down(settings.later_updates)
        return learner

    def _slow_down(self, updates: int) -> None:
        """Makes the settings those for a policy that already knows how to heat."""
        later = {
            "seed": (self._settings.seed + 1) % 2**31,
            "updates": updates,
            "first_comfort_price": self._settings.last_comfort_price,
            "learning_rate": _LATER_LR_SCALE * self._first_learning_rate,
        }
        self._settings = self._settings.model_copy(update=later)

    def _fee_per_kwh(self, records: Sequence[Recording]) -> float:
        """The fee that makes generated prices vary as much as the plant's have, in steps of 0.1."""
        if not records:
            return _MOST_FEE_PER_KWH / 2
        prices = torch.cat([record.price for record in records])
        spread = max(float(prices.std() / prices.abs().mean().clamp(min=1e-9)), 1e-3)
        spot = np.concatenate([season.spot_per_kwh for season in self._split.train])
        return round(float(np.clip(spot.std() / spread - spot.mean(), 0, _MOST_FEE_PER_KWH)), 1)
