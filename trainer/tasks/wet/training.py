"""How training on wet homes starts: its task, its settings, and its first networks."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.critics import Critics
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.algorithms.trainer import Trainer
from heatpilot.trainer.data.generators.weather import TEMPERATE
from heatpilot.trainer.data.season import Season, Split
from heatpilot.trainer.policy.wet.actor import WetPolicy
from heatpilot.trainer.policy.wet.context import context_of
from heatpilot.trainer.sim.wet.parameters import Parameters, parameters_of
from heatpilot.trainer.sim.wet.scenarios import Outside, WetBatch
from heatpilot.trainer.sim.wet.tables import WetHome
from heatpilot.trainer.tasks.transfer import Transfer
from heatpilot.trainer.tasks.wet.episodes import DAYS, generated_outside
from heatpilot.trainer.tasks.wet.task import WetTask
from heatpilot.trainer.tasks.wet.window import CRITIC_INPUTS

# A wet home's steps are hours.
WET_TRAINING: dict[str, Any] = {
    "updates": 400,
    "validations": 8,
    "episodes": 192,
    "steps": 48,
    "learning_rate": 0.003,
    "discount": 0.9995,
    "width": 128,
    "depth": 3,
    "practice_weeks": 768,
}
WET_FINE_TUNING = WET_TRAINING | {
    "updates": 20,
    "validations": 1,
    "steps": 32,
    "learning_rate": 0.0005,
    "critic_learning_rate": 0.0005,
}

_VALIDATION_HOMES, _VALIDATION_SEED = 96, 7002
_TRAINED_LOG_STD = -3.5
# Standard deviations: an owner's figures are guesses, and the actor must not lean on them.
_LOG_ERRORS = {"heat_loss_w_per_k": 0.1, "thermal_mass_kwh_per_k": 0.3, "solar_aperture_m2": 0.25}
_TAPS_LOG_ERROR, _CURVE_ERROR_SHARE = 0.2, 0.06


def start_wet_training(
    home: WetHome, split: Split, settings: TrainingSettings, transfer: Transfer | None
) -> Trainer:
    if settings.is_model_free:
        raise UserError('a wet home trains only with mode = "model"')
    if transfer and not isinstance(transfer.source.actor, WetPolicy):
        raise UserError(
            f"{transfer.source.name}: it gives only a modulation, and this house has an [output]; "
            "transfer from `wet`, or from the run of another wet home"
        )
    if settings.generated_homes:
        task = WetTask.of_generated_homes(settings)
    else:
        task = house_task(home, split, settings)
    networks = partial(first_wet_networks, task, settings, transfer)
    if not transfer:
        return Trainer(task, settings, networks)
    return Trainer(task, settings, networks, transfer.source.actor, trains=transfer.regime.trains)


def house_task(home: WetHome, split: Split, settings: TrainingSettings) -> WetTask:
    """Homes that this one might be, in its own weather and prices and in generated ones."""
    rng, rows = np.random.default_rng(settings.seed), max(settings.practice_weeks * 7 // DAYS, 2)
    outside = generated_outside(rng, [TEMPERATE] * rows)
    for row in range(rows):
        own = _weeks_from(rng, split.train)
        if split.weather_source and rng.random() < settings.own_share:
            outside.outdoor_c[row], outside.solar_w_m2[row] = own[:2]
        if split.price_source and rng.random() < settings.own_share:
            outside.spot_per_kwh[row] = own[2]
    weeks = Outside.of(split.validation)
    weeks = weeks.rows(np.arange(_VALIDATION_HOMES) % len(split.validation))
    validation = _plausible(home, weeks, np.random.default_rng(_VALIDATION_SEED))
    stated = Parameters.stack([parameters_of(home.wet, home.heat_pump, home.schedule.lower_c)])
    return WetTask(
        _plausible(home, outside, rng), validation, context_of(stated.map(torch.from_numpy))
    )


def _weeks_from(rng: np.random.Generator, seasons: tuple[Season, ...]) -> Floats:
    """(3, steps): weather and spot prices, in runs of days from random places in the seasons."""
    pieces: list[Floats] = []
    while len(pieces) * STEPS_PER_WEEK < DAYS * STEPS_PER_DAY:
        season = seasons[rng.integers(len(seasons))]
        first = rng.integers(len(season) // STEPS_PER_DAY) * STEPS_PER_DAY
        series = np.array([season.outdoor_c, season.solar_w_m2, season.spot_per_kwh])
        pieces.append(series.take(first + np.arange(STEPS_PER_WEEK), axis=1, mode="wrap"))
    return np.hstack(pieces)


def _plausible(home: WetHome, outside: Outside, rng: np.random.Generator) -> WetBatch:
    homes = []
    for _ in outside.outdoor_c:
        wet = home.wet
        changes = {n: getattr(wet, n) * rng.lognormal(0, error) for n, error in _LOG_ERRORS.items()}
        if wet.tank:
            taps_kwh = wet.tank.taps_kwh_per_day * rng.lognormal(0, _TAPS_LOG_ERROR)
            changes["tank"] = wet.tank.model_copy(update={"taps_kwh_per_day": taps_kwh})
        homes.append(home._replace(wet=wet.model_copy(update=changes)))
    batch = WetBatch.of(homes, outside, rng, draws_unknowns=True)
    error = rng.normal(0, _CURVE_ERROR_SHARE, len(homes)).astype(np.float32)
    curve_c = batch.home.curve_c + error * (batch.home.curve_c - home.schedule.lower_c)
    return batch._replace(home=batch.home._replace(curve_c=curve_c))


def first_wet_networks(
    task: WetTask, settings: TrainingSettings, transfer: Transfer | None
) -> tuple[WetPolicy, Critics]:
    policy, critics = WetPolicy(settings.width, settings.depth), Critics(CRITIC_INPUTS)
    if transfer and transfer.regime.copies_weights:
        source = deepcopy(transfer.source.actor)
        assert isinstance(source, WetPolicy)
        policy = source
        nn.init.constant_(policy.log_std, _TRAINED_LOG_STD)
        if transfer.source.critics:
            critics.load_state_dict(transfer.source.critics)
    if transfer and transfer.regime.freezes_lower_layers:
        for layer in policy.observer, policy.estimator, policy.first:
            layer.requires_grad_(False)
    policy.context[:] = 0 if task.context is None else task.context
    return policy, critics
