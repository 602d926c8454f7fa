"""The default learner: a few real days, a fitted world model, and an actor trained inside it."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np
import torch

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.tariff import Tariff
from heatpilot.trainer.baselines.mpc import QUICK_REPLAN_STEPS, run_mpc
from heatpilot.trainer.continual.history_model import HistoryModel
from heatpilot.trainer.continual.history_network import Network
from heatpilot.trainer.continual.learned_plant import homes_of, houses_of, prefers_pulses
from heatpilot.trainer.continual.real_steps import Snapshot, explorer
from heatpilot.trainer.continual.record import Record
from heatpilot.trainer.continual.settings import EPISODE_DAYS, PlantSettings, for_real_home
from heatpilot.trainer.continual.tasks import Task
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation.closed_loop import commands_of
from heatpilot.trainer.learning.export import export_actor
from heatpilot.trainer.learning.ground import Ground
from heatpilot.trainer.learning.levels import Levels
from heatpilot.trainer.learning.practice import practice_conditions, practice_tapes
from heatpilot.trainer.learning.source import choose_source
from heatpilot.trainer.learning.training import Training
from heatpilot.trainer.learning.transfer import Gear, Source, Transfer
from heatpilot.trainer.learning.validation import Validation
from heatpilot.trainer.plants.simulation import Conditions

_MOST_FEE_PER_KWH = 0.3
_LATER_PACE = 0.5
_DAYS_FOR_HALF_SHARE = 60
_OTHER_YEARS_K, _OTHER_SUNS = 2.5, (0.9, 1.4)


def learn_in_imagination(
    model: HistoryModel, number: int, task: Task, settings: PlantSettings, transfer: Transfer | None
) -> Iterator[Snapshot]:
    """`number` is the task's id in the model. One that it has met before needs no exploring."""
    if isinstance(task.source, Record):
        model.fit(number, [task.source], 2 * settings.model_updates, settings.beta)
        # No later real step will mend this actor, so it starts from one that knows many homes.
        start = transfer or Transfer(choose_source(None), "full")
        dreamer = _Dreamer(task, for_real_home(settings), start)
        yield Snapshot(task.source.steps, dreamer.train(model.ensemble(number), []))
        return

    dreamer = _Dreamer(task, settings, transfer)
    steps = task.source.real_steps()
    driver = explorer(np.random.default_rng(settings.seed), task.actuators)
    days = sorted(set(settings.training_days))
    if number < len(model.hypernetwork.anchors):
        days = [0, *(day for day in days if day >= EPISODE_DAYS)]
    for day in days:
        if day:
            steps.run_until(day * STEPS_PER_DAY, driver)
            model.fit(number, steps.records(), settings.model_updates, settings.beta)
        learner = dreamer.train(model.ensemble(number), steps.records())
        yield Snapshot(steps.count, learner)
        driver = commands_of(ActorFile(export_actor(learner.actor, task.info), task.name))


def _mix_in(
    rng: np.random.Generator, records: Sequence[Record], conditions: Conditions, most_share: float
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
            getattr(conditions, name)[row] = getattr(cut, name).numpy()
        # Days that need heat at dawn and are too warm by dusk are rare, and must be practised.
        conditions.outdoor_c[row] += rng.normal(0, _OTHER_YEARS_K)
        conditions.solar_w_m2[row] *= rng.uniform(*_OTHER_SUNS)


def _geared(transfer: Transfer, gear: Gear) -> Transfer:
    """The source competes in validation, where part load would pass for pulses."""
    if transfer.regime == "independent":
        return transfer
    actor = deepcopy(transfer.source.actor)
    actor.levels = gear.levels
    return transfer._replace(source=transfer.source._replace(actor=actor))


class _Dreamer:
    def __init__(self, task: Task, settings: PlantSettings, transfer: Transfer | None) -> None:
        self._task, self._settings, self._transfer = task, settings, transfer
        self._first_learning_rate = settings.learning_rate
        if transfer and transfer.regime != "independent":
            self._slow_down(settings.updates)
        self._split = load_split(None, None, None)

    def train(self, members: Network, records: Sequence[Record]) -> Source:
        """Each call goes on from the last one's actor."""
        settings, info, fee = self._settings, self._task.info, self._fee_per_kwh(records)
        owners = {"schedule": info.schedule, "tariff": Tariff(fee_per_kwh=fee)}
        house = houses_of(members, info.limits)[0].model_copy(update=owners)
        rng, rows = np.random.default_rng(settings.seed), settings.practice_weeks
        conditions = practice_conditions(rng, rows, house, self._split, settings.own_share)
        _mix_in(rng, records, conditions, settings.own_share)

        # A log does not say how often its pump may start.
        is_pulsed = not isinstance(self._task.source, Record) and prefers_pulses(members)
        homes = homes_of(members, info.limits, is_pulsed)
        weeks = Conditions.of(house, self._split.validation)
        mpc = run_mpc(house, weeks, 2 * QUICK_REPLAN_STEPS)
        validation = Validation(homes.select(torch.arange(len(weeks.price))), weeks, mpc)
        gear = Gear(self._task.actuators, Levels.pulses() if is_pulsed else None)
        ground = Ground(homes, conditions, practice_tapes(conditions, rng), validation)
        training = Training(
            ground, settings, self._transfer and _geared(self._transfer, gear), gear
        )
        training.run_to_end()

        learner = Source(self._task.name, training.best, training.sac.critics.state_dict(), None)
        is_frozen = self._transfer is not None and self._transfer.regime == "frozen"
        self._transfer = Transfer(learner, "frozen" if is_frozen else "full")
        self._slow_down(settings.later_updates)
        return learner

    def _slow_down(self, updates: int) -> None:
        """For an actor that already knows how to heat."""
        later = {
            "seed": (self._settings.seed + 1) % 2**31,
            "updates": updates,
            "first_comfort_price": self._settings.last_comfort_price,
            "learning_rate": _LATER_PACE * self._first_learning_rate,
        }
        self._settings = self._settings.model_copy(update=later)

    def _fee_per_kwh(self, records: Sequence[Record]) -> float:
        """What makes generated prices vary as much as the plant's have, in steps of 0.1."""
        if not records:
            return _MOST_FEE_PER_KWH / 2
        prices = torch.cat([record.price for record in records])
        spread = max(float(prices.std() / prices.abs().mean().clamp(min=1e-9)), 1e-3)
        spot = np.concatenate([season.spot_per_kwh for season in self._split.train])
        return round(float(np.clip(spot.std() / spread - spot.mean(), 0, _MOST_FEE_PER_KWH)), 1)
