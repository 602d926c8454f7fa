"""The episodes that a wet actor practises on, and the faults of the gateway in each."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Bools
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.data.generators.noise import red_noise
from heatpilot.trainer.data.generators.prices import generate_spot_prices
from heatpilot.trainer.data.generators.weather import Climate, generate_weather
from heatpilot.trainer.policy.wet.forecast import HOURS
from heatpilot.trainer.sim.faults import PRICES_PUBLISHED_H
from heatpilot.trainer.sim.wet.interface import SUMMER_C, Levers, sensor_errors
from heatpilot.trainer.sim.wet.parameters import Parameters
from heatpilot.trainer.sim.wet.scenarios import Outside, WetBatch
from heatpilot.trainer.sim.wrappers import Tensors

DAYS = 21
_SUMMER_SHARE = 0.06
_PRICES = ("price", "export_price")
# Standard deviations, now and a day ahead.
_OUTDOOR_ERROR_K = torch.linspace(0.3, 1.5, HOURS)
_SOLAR_ERROR_SHARE = torch.linspace(0.15, 0.4, HOURS)
_ERROR_PERSISTENCE_H = 10
_DROPOUTS_A_DAY, _OVERRIDES_A_DAY = 0.03, 0.04


def generated_outside(rng: np.random.Generator, climates: Sequence[Climate]) -> Outside:
    """Three weeks from a Monday in each climate. Most are in the heating season."""
    count = len(climates)
    first_days = rng.integers(-100, 110, count)
    first_days = (
        np.where(rng.random(count) < _SUMMER_SHARE, first_days // 2 + 180, first_days) % 365
    )
    outdoor_c, solar_w_m2 = generate_weather(rng, climates, first_days, DAYS)
    steps = np.arange(DAYS * STEPS_PER_DAY)
    sun_day = first_days[:, None] + steps / STEPS_PER_DAY
    spot = generate_spot_prices(rng, first_days, DAYS)
    mean = spot.mean(1, keepdims=True)
    spot = mean + (spot - mean) * rng.uniform(0.8, 1.5, (count, 1))
    # The actor must go by its forecasts, and not by the usual hours of sun and cheap power.
    for row in np.flatnonzero(rng.random(count) < 0.15):
        spot[row] = np.roll(spot[row], STEPS_PER_HOUR * rng.integers(HOURS))
    for row in np.flatnonzero(rng.random(count) < 0.5):
        late = rng.integers(-STEPS_PER_HOUR, 2 * STEPS_PER_HOUR)
        outdoor_c[row], solar_w_m2[row] = (
            series[row, (steps - late).clip(0, steps[-1])] for series in (outdoor_c, solar_w_m2)
        )
        sun_day[row] -= late / STEPS_PER_DAY
    return Outside(
        outdoor_c,
        solar_w_m2,
        spot,
        np.broadcast_to(steps * STEP_H % (7 * HOURS), outdoor_c.shape),
        (sun_day % 365 * 12 / 365).astype(int) + 1,
        sun_day,
    )


class Ahead(NamedTuple):
    """What a batch of episodes meets in its next T hours."""

    home: Parameters
    levers: Levers
    disturbances: Tensors  # for each quarter of each hour, (T + 1, 4, B, ...)
    forecasts: Tensors  # (T + 1, B, 24)
    truths: Tensors  # the same, without errors


class Bank(NamedTuple):
    """The homes to practise on, each with the weeks of all that it meets."""

    home: Parameters
    levers: Levers
    has_sensors: Bools
    series: Tensors

    @classmethod
    def of(cls, batch: WetBatch) -> Self:
        home, levers = batch.home.map(torch.from_numpy), batch.levers.map(torch.from_numpy)
        return cls(home, levers, batch.has_sensors, batch.conditions.map(torch.from_numpy))

    @property
    def hours(self) -> int:
        """That an episode can last, with a forecast at its end."""
        return self.series.price.shape[1] // STEPS_PER_HOUR - HOURS

    def draw(self, count: int, latest_start_h: int) -> Tensors:
        """New episodes: a home, another's prices, a starting hour, and the feeds that it has."""
        homes, fate = len(self.has_sensors), torch.rand(3, count)
        return Signals(
            home=torch.randint(homes, (count,)),
            market=torch.randint(homes, (count,)),
            step=torch.randint(latest_start_h + 1, (count,)),
            gets_prices=(fate[0] > 0.02).float(),
            gets_tomorrow=(fate[0] > 0.06).float(),
            gets_outdoor=(fate[1] > 0.12).float(),
            gets_solar=(fate[1] > 0.25).float(),
            forecast_error=1.4 * fate[2].sqrt(),
        )

    def ahead(self, episodes: Tensors, hours: int, rng: np.random.Generator) -> Ahead:
        rows, reach = episodes.home, (hours + HOURS) * STEPS_PER_HOUR
        series = Signals(
            {
                name: values.unfold(1, reach, STEPS_PER_HOUR)[
                    episodes.market if name in _PRICES else rows, episodes.step
                ]
                for name, values in self.series.items()
            }
        )
        truths, shape = _hours_ahead(series), (hours + 1, STEPS_PER_HOUR, len(rows))
        now = series.map(lambda values: values.T[: shape[0] * shape[1]].reshape(shape).contiguous())
        day_mean_c = truths.outdoor_c.mean(-1)

        has_sensors = self.has_sensors[rows.numpy()]
        drops_out = _spells(rng, hours + 1, has_sensors.shape, _DROPOUTS_A_DAY)
        drops_out[..., 0] = False  # without the room, no actor runs
        is_overridden = torch.from_numpy(_spells(rng, hours + 1, (len(rows), 2), _OVERRIDES_A_DAY))
        is_overridden[..., 0] |= day_mean_c > SUMMER_C
        hourly = Signals(
            day_mean_c=day_mean_c,
            sensor_errors=torch.from_numpy(sensor_errors(rng, has_sensors & ~drops_out)),
            is_overridden=is_overridden.float(),
        ).map(lambda values: values[:, None].expand(*shape, *values.shape[2:]))
        jolts = rng.standard_normal((shape[0] * shape[1] + 1, len(rows)), dtype=np.float32)
        ripple = torch.from_numpy(jolts).diff(dim=0).clamp(-2, 2).view(shape) / 2
        return Ahead(
            self.home.map(lambda values: values[rows]),
            self.levers.map(lambda values: values[rows]),
            now.replace(**hourly, ripple=ripple),
            _forecasts(rng, truths, episodes),
            truths,
        )


def _hours_ahead(series: Tensors) -> Tensors:
    def ahead(name: str, reduce: str = "mean") -> Tensor:
        by_hour = getattr(torch.unflatten(series[name], 1, (-1, STEPS_PER_HOUR)), reduce)(-1)
        hours: Tensor = by_hour.unfold(1, HOURS, 1).transpose(0, 1)
        return hours

    means = "outdoor_c", "solar_w_m2", "pv_kw", "base_kw", "tap_kwh", *_PRICES
    return Signals(
        {name: ahead(name) for name in means},
        lower_c=ahead("lower_c", "amax"),
        upper_c=ahead("upper_c", "amin"),
        hour_of_week=ahead("hour_of_week", "amin")[..., 0],
    )


def _forecasts(rng: np.random.Generator, truths: Tensors, episodes: Tensors) -> Tensors:
    decisions, count, _ = truths.price.shape
    outdoor_error, solar_error = (
        episodes.forecast_error[:, None]
        * torch.from_numpy(red_noise(rng, (count, decisions + HOURS - 1), _ERROR_PERSISTENCE_H))
        .float()
        .unfold(1, HOURS, 1)
        .transpose(0, 1)
        for _ in range(2)
    )
    hour = truths.hour_of_week % HOURS
    has_tomorrow = (hour >= PRICES_PUBLISHED_H) & (episodes.gets_tomorrow > 0)
    known_hours = [
        episodes.gets_prices * torch.where(has_tomorrow, HOURS, HOURS - hour),
        (HOURS * episodes.gets_outdoor).expand_as(hour),
        (HOURS * episodes.gets_solar).expand_as(hour),
    ]
    return Signals(
        {name: truths[name] for name in (*_PRICES, "lower_c", "upper_c", "hour_of_week")},
        outdoor_c=truths.outdoor_c + _OUTDOOR_ERROR_K * outdoor_error,
        solar_w_m2=truths.solar_w_m2 * (1 + _SOLAR_ERROR_SHARE * solar_error).relu(),
        pv_forecast_w=torch.tensor(torch.nan).expand_as(truths.price),
        known_hours=torch.stack(known_hours, dim=-1),
    )


def _spells(rng: np.random.Generator, hours: int, shape: tuple[int, ...], per_day: float) -> Bools:
    """(hours, *shape): at most one spell in each, of an hour to a day."""
    start = rng.exponential(HOURS / per_day, shape)
    length = HOURS ** rng.random(shape)
    hour = np.arange(hours).reshape(-1, *[1] * len(shape))
    return np.asarray((hour >= start) & (hour < start + length))
