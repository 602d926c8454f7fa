"""The `Task` of linear houses: one, a fleet's batch, or thousands of generated ones."""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Bools
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.tariff import Tariff
from heatpilot.trainer.algorithms.devices import constant_on, moved
from heatpilot.trainer.algorithms.experience import collect
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.controllers.mpc import QUICK_REPLAN_STEPS
from heatpilot.trainer.data.season import Season, Split
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.evaluation.runs import run_mpc
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.policy.home_axis import for_each_run
from heatpilot.trainer.sim.conditions import Conditions, Trajectory
from heatpilot.trainer.sim.generated_homes import generate_homes, winter_weeks
from heatpilot.trainer.sim.house import USUAL_LIFT_K, House
from heatpilot.trainer.sim.uncertainty import plausible_houses
from heatpilot.trainer.sim.wrappers import Tensors
from heatpilot.trainer.tasks.homes import Homes, HomesWindow
from heatpilot.trainer.tasks.scenarios import EPISODE_STEPS, ScenarioBank, sample_scenarios

_RESOLUTIONS_K = torch.tensor([0.0, 0.0, 0.0625, 0.1, 0.1, 0.1, 0.1, 0.2, 0.5])
_CONTEXT_GIVEN_SHARE = 0.4
_COLD_HOUSE_SHARE = 0.05
_UNKNOWN_GAINS_LAST_STEPS = 8
# An episode's randomization: a factor on the pump's heat, unknown gains, and commands lost.
_NOMINAL = torch.tensor([1.0, 0, 0])
_SPANS, _OFFSETS = torch.tensor([[0.3, 0.2, 0.02], [0.15, 0, 0]])
# Only the sensor tells the policy that it is in a real home. Large errors behind an exact one
# would make it keep a wide margin everywhere.
_BEHIND_EXACT_SENSOR = torch.tensor([0.7, 0.3, 0])

_LEAST_ROWS_A_HOME = 6
_USUAL_SPOT_PER_KWH = 0.1
_LIKE_FIXED_SHARE = 0.12
# The chance that an episode takes a row that was made for a home unlike its own.
_FOREIGN_SHARE = 0.1
_VALIDATION_HOMES, _VALIDATION_SEED = 48, 2**31 + 1


class Validation:
    """Scores a policy in torch, beside MPC, with a row for each week of a house.

    Along a home axis, row r belongs to home r % homes.
    """

    def __init__(self, homes: Homes, conditions: Conditions, mpc: Trajectory) -> None:
        self.conditions, self.mpc = conditions, mpc
        self._homes, self._bank = homes, ScenarioBank.of(conditions, None)

    @classmethod
    def of_house(cls, house: House, weeks: Sequence[Season], mpc: Trajectory | None = None) -> Self:
        conditions = Conditions.of(house, weeks)
        mpc = mpc or run_mpc(house, conditions, QUICK_REPLAN_STEPS)
        return cls(Homes.of([house]), conditions, mpc)

    @classmethod
    def of_generated_homes(cls) -> Self:
        homes = generate_homes(_VALIDATION_SEED, _VALIDATION_HOMES)
        each = [cls.of_house(h.house, winter_weeks(h, seed, 1)) for seed, h in enumerate(homes)]
        mpc = Trajectory.concatenate([one.mpc for one in each])
        # Large and small homes count alike.
        bill = np.abs(mpc.price * mpc.electricity_kwh).sum(axis=1, keepdims=True)
        mpc = mpc.replace(price=mpc.price / (bill + 0.1 * np.median(bill)))
        conditions = Conditions.concatenate([one.conditions for one in each])
        return cls(Homes.of([home.house for home in homes]), conditions, mpc)

    @torch.no_grad()
    def run(self, policy: Policy) -> Trajectory:
        """As its file would run: without noise, and knowing only what it holds of the house."""
        device, count = policy.log_std.device, self.conditions.batch
        homes, bank = moved(self._homes, device), moved(self._bank, device)
        row, zeros = torch.arange(count, device=device), torch.zeros(count, 3, device=device)
        episodes = Signals(
            home=row % len(homes.context),
            rows=row[:, None].expand(-1, len(bank.groups)),
            step=torch.zeros_like(row),
            context_given=zeros[:, :1],
            sensor=zeros,
            randomization=zeros + constant_on(device, _NOMINAL),
        )
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            window = _window(homes, bank, episodes, self.conditions.steps, TrainingSettings())
        state = window.plant.reset(window.disturbances)
        run = collect(policy, window, state, policy.reset(count), explores=False)
        return self.mpc.replace(**run.outcomes.map(lambda series: series.T.cpu().numpy()))


class HomeSampler(NamedTuple):
    """What each home along the home axis draws its episodes from."""

    first_house: Tensor  # (homes,), among the `Homes`
    houses: Tensor  # (homes,): how many from there on it might be
    price_odds: Tensor  # (homes, rows), for each row of the bank
    band_odds: Tensor

    @classmethod
    def of_one_policy(cls, houses: int, rows: int) -> Self:
        evenly = torch.ones(1, rows)
        return cls(torch.tensor([0]), torch.tensor([houses]), evenly, evenly)


class LinearTask(NamedTuple):
    homes: Homes
    sampler: HomeSampler
    conditions: Conditions  # that the bank was made from
    bank: ScenarioBank
    validation: Validation

    @classmethod
    def of_houses(
        cls,
        houses: Sequence[House],
        splits: Sequence[Split],
        mpcs: Sequence[Trajectory],
        settings: TrainingSettings,
    ) -> Self:
        """A policy for each house. `mpcs` ran their validation weeks, of which all have as many."""
        homes = list(zip(houses, splits, strict=True))
        rng = np.random.default_rng(settings.seed)
        rows = max(ceil(settings.practice_weeks / len(houses)), _LEAST_ROWS_A_HOME)
        conditions = Conditions.interleave(
            [
                sample_scenarios(rng, rows, house, split, settings.own_share)
                for house, split in homes
            ]
        )
        plausible = [plausible_houses(house) for house in houses]
        counts = torch.tensor([len(each) for each in plausible])
        shares = np.array([fixed_share(house.tariff) for house in houses])
        schedules = np.array([hash(house.schedule) for house in houses])
        sampler = HomeSampler(
            counts.cumsum(0) - counts,
            counts,
            _odds(np.abs(shares - shares[:, None]) < _LIKE_FIXED_SHARE, rows),
            _odds(schedules == schedules[:, None], rows),
        )
        weeks = Conditions.interleave(
            [Conditions.of(house, split.validation) for house, split in homes]
        )
        validation = Validation(Homes.of(houses), weeks, Trajectory.interleave(mpcs))
        everyone = Homes.of([house for each in plausible for house in each])
        return cls(everyone, sampler, conditions, ScenarioBank.of(conditions, rng), validation)

    @classmethod
    def of_generated_homes(cls, house: House, split: Split, settings: TrainingSettings) -> Self:
        """One policy for any house. `house` only lends its tariff and schedule to some rows."""
        rng, rows = np.random.default_rng(settings.seed), settings.practice_weeks
        conditions = sample_scenarios(rng, rows, house, split, settings.own_share)
        generated = generate_homes(settings.seed, settings.generated_homes)
        return cls(
            Homes.of([home.house for home in generated]),
            HomeSampler.of_one_policy(len(generated), rows),
            conditions,
            ScenarioBank.of(conditions, rng),
            Validation.of_generated_homes(),
        )

    @property
    def episode_steps(self) -> int:
        return EPISODE_STEPS

    @property
    def contexts(self) -> Tensor:
        """Of each home along the home axis, as its file describes it."""
        return self.homes.context[self.sampler.first_house]

    def to(self, device: torch.device) -> Self:
        return moved(self, device)

    def sample(
        self, count: int, latest_start: int, settings: TrainingSettings
    ) -> tuple[Tensors, Tensors]:
        day_mean_c, band_c = self.bank.groups["weather"].day_mean_c, self.bank.groups["band"].band_c
        device = band_c.device
        uniform = partial(torch.rand, count, device=device)
        first, houses, price_odds, band_odds = (for_each_run(part, count) for part in self.sampler)
        home = first + (uniform() * houses).long()
        own = self.homes.select(home)
        is_faulty = uniform(1) > settings.exact_share
        allowed = is_faulty | (torch.arange(len(band_c), device=device) < self.bank.perfect_rows)
        # Weather that a house cannot be kept warm in teaches nothing.
        coldest_c = day_mean_c[:, :: STEPS_PER_DAY // 2].amin(1)
        bearable = (20 - coldest_c) / USUAL_LIFT_K * own.usual_modulation[:, None] < 0.95
        weather_odds = bearable + 1e-3 * coldest_c.softmax(0)
        rows = _draw(torch.stack([allowed * price_odds, allowed * weather_odds, band_odds], dim=1))
        step = torch.randint(latest_start + 1, (count,), device=device)

        sensor, errors = _random_faults(count, device)
        start_c = band_c[rows[:, 2], step, 0] + 3 * uniform() - 0.3
        start_c -= 4 * uniform() * (uniform() < _COLD_HOUSE_SHARE)
        start = Signals(start_c=start_c, day_mean_c=day_mean_c[rows[:, 1], step][None])
        episodes = Signals(
            home=home,
            rows=rows,
            step=step,
            context_given=(uniform(1) < _CONTEXT_GIVEN_SHARE).float(),
            sensor=sensor * is_faulty,
            randomization=errors * is_faulty + constant_on(device, _NOMINAL),
        )
        return episodes, own.real_plant().reset(start)

    def window(self, episodes: Tensors, steps: int, settings: TrainingSettings) -> HomesWindow:
        return _window(self.homes, self.bank, episodes, steps, settings)

    def validate(self, policy: Policy) -> list[CurvePoint]:
        run, mpc, homes = self.validation.run(policy), self.validation.mpc, len(self.contexts)
        each = (slice(home, None, homes) for home in range(homes))
        return [CurvePoint.of(run.rows(rows), mpc.rows(rows)) for rows in each]


def _window(
    homes: Homes, bank: ScenarioBank, episodes: Tensors, steps: int, settings: TrainingSettings
) -> HomesWindow:
    homes, shape = homes.select(episodes.home), (steps + 1, len(episodes.home))
    ahead = torch.arange(steps + 1, device=(device := episodes.step.device))
    series = bank.play(episodes.rows, episodes.step + ahead[:, None])
    forecasts = Signals(
        forecast=series.pop("forecast"),
        band_c=series.band_c,
        true_context=homes.context.expand(*shape, -1),
        context_given=episodes.context_given.expand(*shape, -1),
    )
    resolution_k, noise_k, late_steps = episodes.sensor.T
    heat_factor, gains_size, lost_share = episodes.randomization.T
    sensor_noise, gains = torch.randn(2, *shape, device=device)
    held = ahead // _UNKNOWN_GAINS_LAST_STEPS * _UNKNOWN_GAINS_LAST_STEPS
    disturbances = series.replace(
        heat_factor=heat_factor.expand(shape),
        unknown_gains=gains[held] * gains_size * homes.usual_modulation,
        is_faulty=(gains_size > 0).expand(shape),
        sensor_late_steps=late_steps.expand(shape),
        sensor_error_k=noise_k * sensor_noise,
        sensor_resolution_k=resolution_k.expand(shape),
        command_arrives=(torch.rand(shape, device=device) >= lost_share).float(),
    )
    return HomesWindow(homes, disturbances, forecasts, settings)


def _draw(odds: Tensor) -> Tensor:
    """Draws an index along the last axis. Unlike torch.multinomial, it never waits for a GPU."""
    summed = odds.cumsum(-1)
    return (summed < torch.rand_like(summed[..., -1:]) * summed[..., -1:]).sum(-1)


def _random_faults(count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """A sensor's resolution, noise and lateness, and how far the rest lies from nominal."""
    uniform, here = partial(torch.rand, count, device=device), partial(constant_on, device)
    kind = torch.randint(len(_RESOLUTIONS_K), (count, 1), device=device)
    resolution_k = here(_RESOLUTIONS_K)[kind]
    sensor = torch.cat([resolution_k, uniform(1) * 0.3 * resolution_k, uniform(1) ** 2], dim=1)
    errors = uniform(3) * here(_SPANS) - here(_OFFSETS)
    errors *= torch.where(resolution_k > 0, 1.0, here(_BEHIND_EXACT_SENSOR))
    return sensor * (resolution_k > 0), errors


def fixed_share(tariff: Tariff) -> float:
    """The fees' share of a usual price, which is all that a policy sees of a tariff."""
    moving = _USUAL_SPOT_PER_KWH * tariff.spot_factor
    return tariff.fee_per_kwh / (moving + abs(tariff.fee_per_kwh) or 1.0)


def _odds(is_alike: Bools, rows_a_home: int) -> Tensor:
    odds = (1 - _FOREIGN_SHARE) * is_alike / is_alike.sum(1, keepdims=True)
    return torch.tensor(odds + _FOREIGN_SHARE / len(odds)).float().repeat(1, rows_a_home)
