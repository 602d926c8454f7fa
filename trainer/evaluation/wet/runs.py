"""Scored runs of wet homes: on the hard plant, behind a gateway's imperfect inputs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.arrays import Bools, Floats, Ints
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.trainer.controllers.wet import GuardedWetActor
from heatpilot.trainer.sim.conditions import Trajectory
from heatpilot.trainer.sim.faults import forecast_weather, published_price_slots
from heatpilot.trainer.sim.plant import Controller
from heatpilot.trainer.sim.rollout import Simulation, instants, rollout
from heatpilot.trainer.sim.wet import comfort
from heatpilot.trainer.sim.wet.by_minute import MinuteWetPlant
from heatpilot.trainer.sim.wet.interface import SUMMER_C, sensor_errors
from heatpilot.trainer.sim.wet.parameters import Parameters
from heatpilot.trainer.sim.wet.scenarios import Outside, WetBatch
from heatpilot.trainer.sim.wet.tables import WetHome

WARM_UP_STEPS = 3 * STEPS_PER_DAY
_FORECAST = ("outdoor_c", "solar_w_m2", "price", "export_price", "lower_c", "upper_c")


class WetBench(NamedTuple):
    """Homes, each with the same number of stretches of weather, ready for any controller.

    Each stretch follows three days that are not scored, in which house and controller settle.
    """

    batch: WetBatch  # its rows are home by home
    stretches: int
    disturbances: Signals[Floats]
    forecasts: Signals[Floats]

    @classmethod
    def of(
        cls, homes: Sequence[WetHome], outside: Outside, seed: int, *, draws_unknowns: bool = False
    ) -> Self:
        """Every home meets every row of `outside`. The seed draws taps, draughts and errors."""
        stretches, rng = len(outside.outdoor_c), np.random.default_rng(seed)
        met = _with_warm_up(outside).rows(np.tile(np.arange(stretches), len(homes)))
        each = [home for home in homes for _ in range(stretches)]
        batch = WetBatch.of(each, met, rng, draws_unknowns=draws_unknowns)
        firsts = np.arange(len(each)) // stretches * stretches
        batch = batch._replace(home=batch.home.map(lambda values: values[firsts]))
        return cls(batch, stretches, *gateway_inputs(batch, rng))

    @property
    def homes(self) -> int:
        return len(self.batch.has_sensors) // self.stretches

    def rows_of(self, homes: Ints) -> Ints:
        return (homes[:, None] * self.stretches + np.arange(self.stretches)).ravel()

    def only(self, home: int) -> Self:
        rows = self.rows_of(np.array([home]))
        inputs = (part.map(lambda x: x[:, rows]) for part in (self.disturbances, self.forecasts))
        return type(self)(self.batch.rows(rows), self.stretches, *inputs)

    def run(
        self,
        controller: Controller[Floats],
        forecasts: Signals[Floats] | None = None,
        home: Parameters | None = None,
    ) -> Trajectory:
        """The scored steps of each row. `home` replaces the homes' own parameters."""
        plant = MinuteWetPlant(home or self.batch.home, self.batch.levers)
        simulation = Simulation(plant, self.disturbances, forecasts or self.forecasts)
        rollout(simulation, controller, controller.reset(len(self.batch.has_sensors)))
        whole = Trajectory.of(simulation.outcomes(), self.batch.conditions)
        return Trajectory(whole.map(lambda series: series[:, WARM_UP_STEPS:]))

    def run_actor(self, file: ActorFile) -> Trajectory:
        return self.run(GuardedWetActor(file, self.batch.home, self.batch.levers))

    def score_copies(
        self,
        homes: Ints,
        vary: Callable[[Parameters], Parameters],
        controller: Callable[[Parameters, Any], Controller[Floats]],
        forecasts: Signals[Floats],
    ) -> "WetScores":
        """The scores of many copies of the homes, for tuning. To save memory it keeps no series."""
        rows = self.rows_of(homes)
        home = vary(self.batch.home.map(lambda values: values[rows]))
        levers = self.batch.levers.map(lambda values: values[rows])
        plant, decider = MinuteWetPlant(home, levers), controller(home, levers)
        state = plant.reset(self.disturbances.map(lambda series: series[:1, rows]))
        carry, totals = decider.reset(len(rows)), Totals()
        pairs = zip(instants(self.disturbances), instants(forecasts), strict=True)
        for step, both in zip(range(len(self.disturbances.price) - 1), pairs, strict=False):
            now, ahead = (part.map(lambda values: values[rows]) for part in both)
            action, carry = decider.act(ahead.replace(**plant.observe(state, now)), carry)
            state = plant.step(state, action, now)
            if step >= WARM_UP_STEPS:
                totals.add(now.replace(**plant.measure(state, now)).map(lambda x: x[:, None]))
        return totals.scores(self.stretches)


def gateway_inputs(
    batch: WetBatch, rng: np.random.Generator
) -> tuple[Signals[Floats], Signals[Floats]]:
    """Disturbances with the sensors' errors, and forecasts that err, with prices as published."""
    conditions = batch.conditions
    truths, exact = conditions.disturbances(), conditions.forecasts()
    is_read = np.broadcast_to(batch.has_sensors, (conditions.steps + 1, *batch.has_sensors.shape))
    is_overridden = (truths.day_mean_c > SUMMER_C)[..., None] & np.array([True, False])
    outdoor_c, solar_w_m2 = forecast_weather(rng, conditions.outdoor_c, conditions.solar_w_m2)
    price_slots = published_price_slots(exact.hour_of_week)[..., None]
    is_published = np.arange(HORIZON_SLOTS) < price_slots
    forecasts = Signals({name: exact[name] for name in (*_FORECAST, "hour_of_week")}).replace(
        outdoor_c=outdoor_c.swapaxes(0, 1),
        solar_w_m2=solar_w_m2.swapaxes(0, 1),
        price=exact.price * is_published,
        export_price=exact.export_price * is_published,
        known_slots=price_slots * [1, 0, 0] + [0, HORIZON_SLOTS, HORIZON_SLOTS],
    )
    errors = sensor_errors(rng, is_read)
    return truths.replace(sensor_errors=errors, is_overridden=is_overridden), forecasts


def _with_warm_up(outside: Outside) -> Outside:
    """The first three days come twice, the first time tilted so that the temperature joins up."""
    days = Outside._make(series[:, :WARM_UP_STEPS] for series in outside)
    gap_k = outside.outdoor_c[:, :1] - outside.outdoor_c[:, WARM_UP_STEPS, None]
    days = days._replace(
        outdoor_c=days.outdoor_c + gap_k * np.linspace(0, 1, WARM_UP_STEPS),
        hour_of_week=(days.hour_of_week - WARM_UP_STEPS * STEP_H) % (STEPS_PER_WEEK * STEP_H),
    )
    return Outside._make(map(np.hstack, zip(days, outside, strict=True)))


class WetScores(NamedTuple):
    """Each has one entry for each home, over all its stretches."""

    cost_per_week: Floats  # with the heat that was left in store credited
    electricity_kwh_per_week: Floats
    cold_kh_per_week: Floats
    coldest_k: Floats
    hot_kh_per_week: Floats
    missing_tap_percent: Floats
    starts_per_day: Floats
    backup_kwh_per_week: Floats
    mean_indoor_c: Floats

    @classmethod
    def of(cls, run: Trajectory, stretches: int) -> "WetScores":
        totals = Totals()
        totals.add(run)
        return totals.scores(stretches)

    def rows(self, chosen: Ints) -> Self:
        return type(self)(*(values[chosen] for values in self))

    def saving_percent(self, alone: Self) -> Floats:
        return 100 * (alone.cost_per_week - self.cost_per_week) / np.abs(alone.cost_per_week)

    def excess(self, alone: Self) -> Floats:
        """The largest miss as a share of its allowance, or of what the pump alone misses."""
        allowances = {
            "cold_kh_per_week": comfort.MOST_COLD_KH_A_WEEK,
            "coldest_k": comfort.MOST_COLD_K,
            "hot_kh_per_week": comfort.MOST_HOT_KH_A_WEEK,
            "missing_tap_percent": comfort.MOST_MISSING_TAP_SHARE * 100,
        }
        shares = [
            getattr(self, name) / np.maximum(allowed, getattr(alone, name))
            for name, allowed in allowances.items()
        ]
        extra_starts = self.starts_per_day - alone.starts_per_day
        return np.asarray(np.max([*shares, extra_starts / comfort.MOST_EXTRA_STARTS_A_DAY], axis=0))

    def holds_comfort(self, alone: Self) -> Bools:
        return self.excess(alone) <= 1


class Totals:
    """The sums behind `WetScores`, added up from pieces of a run. Each series is (B, steps)."""

    _SUMMED = (
        *("cost", "electricity_kwh", "heat_kwh", "missing_tap_kwh", "tap_kwh", "starts"),
        *("backup_kwh", "indoor_c", "cold_k", "hot_k"),
    )

    def __init__(self) -> None:
        self._steps = 0
        self._sums: Signals[Any] = Signals(dict.fromkeys(self._SUMMED, 0.0))
        self._coldest_k: Floats | float = 0.0

    def add(self, run: Signals[Floats]) -> None:
        cold_k, hot_k = run.lower_c - run.indoor_c, run.indoor_c - run.upper_c
        run = run.replace(cold_k=cold_k.clip(min=0), hot_k=hot_k.clip(min=0))
        for name in self._SUMMED:
            self._sums[name] = self._sums[name] + run[name].sum(1, dtype=float)
        self._coldest_k = np.maximum(self._coldest_k, cold_k.max(1))
        stored_kwh = run.stored_house_kwh + run.stored_tank_kwh
        if not self._steps:
            self._first_kwh = stored_kwh[:, 0]
        self._last_kwh, self._steps = stored_kwh[:, -1], self._steps + stored_kwh.shape[1]

    def scores(self, stretches: int) -> WetScores:
        sums = self._sums.replace(stored_kwh=self._last_kwh - self._first_kwh)
        sums = sums.map(lambda values: values.reshape(-1, stretches).sum(1))
        steps = self._steps * stretches
        weeks = steps / STEPS_PER_WEEK
        # A run that ends with a colder house has not saved that heat, only put off buying it.
        left_share = np.clip(sums.stored_kwh / np.maximum(sums.heat_kwh, 1), -0.5, 0.5)
        return WetScores(
            cost_per_week=sums.cost * (1 - left_share) / weeks,
            electricity_kwh_per_week=sums.electricity_kwh / weeks,
            cold_kh_per_week=STEP_H * sums.cold_k / weeks,
            coldest_k=np.reshape(self._coldest_k, (-1, stretches)).max(1),
            hot_kh_per_week=STEP_H * sums.hot_k / weeks,
            missing_tap_percent=100 * sums.missing_tap_kwh / np.maximum(sums.tap_kwh, 1e-9),
            starts_per_day=sums.starts * STEPS_PER_DAY / steps,
            backup_kwh_per_week=sums.backup_kwh / weeks,
            mean_indoor_c=sums.indoor_c / steps,
        )
