"""All that has been learned of the home, and its twin whose pump is left alone.

The twin meets the same weather, gains and taps. The model runs the real levers too, and only the
difference between the two is added to the metered cost, so most of the model's error cancels.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import (
    ConfigDict,
    FiniteFloat,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    with_config,
)

from heatpilot.edge_agent import observer
from heatpilot.edge_agent.control import Decision
from heatpilot.edge_agent.inputs.readings import ReadBack, Readings
from heatpilot.edge_agent.lever import own_value
from heatpilot.edge_agent.owner import target_c
from heatpilot.edge_agent.planning import estimate, house, tank
from heatpilot.edge_agent.planning.estimate import SIZE, FilterState, Measured
from heatpilot.edge_agent.planning.house import Ambient, Drive, Figures, HouseState
from heatpilot.edge_agent.planning.ledger import Load, Rates, Sums
from heatpilot.edge_agent.planning.tank import Charges, TankModel
from heatpilot.edge_agent.settings import DeviceLever
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import Device, State
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_WEEK

HABITS = ("price", "export_price", "outdoor_c", "solar_w_m2", "pv_kw", "spare_kw", "tank_fall_k")
# These levers replace the pump's own curve, which is therefore seldom seen.
DIRECT_KINDS = ("modulation", "flow_temperature")
_HABIT_RATE = 0.04  # for each of an hour's four steps
_USUAL_BASE_KW = 0.35
_CURVE_MARGIN_K = 0.5
_LEAST_SHARE = 0.02
_SETTLED_STEPS = 8
_ABSURD_KW = 2000.0
_TOLD_FOR_STEPS = 3 * STEPS_PER_WEEK
# Shares of the baseline.
_DOUBT, _EARLY_DOUBT, _UNSEEN_CURVE_DOUBT, _UNSEEN_TANK_DOUBT = 0.015, 0.05, 0.15, 0.12
_EARLY_STEPS = 4 * STEPS_PER_DAY


_NUMBERS = TypeAdapter(list[FiniteFloat])
_AS_LIST = PlainSerializer(lambda array: array.ravel().tolist())


def _array(*shape: int) -> PlainValidator:
    return PlainValidator(lambda given: np.reshape(_NUMBERS.validate_python(given), shape))


class Moment(NamedTuple):
    """A decision, with what it was made from and what it left."""

    setup: Setup
    state: State
    seen: Readings
    decision: Decision

    @property
    def around(self) -> Ambient:
        weather = self.decision.weather
        return Ambient(weather.outdoor_c, weather.solar_w_m2, self.decision.band.hour_of_week % 24)

    @property
    def room_c(self) -> float | None:
        """As read, unless the reading is doubted."""
        room = self.state.closing.room
        return None if observer.doubt(room) or observer.may_be_stuck(room) else self.seen.indoor_c


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass
class Home:
    mean: Annotated[Any, _array(SIZE), _AS_LIST]
    covariance: Annotated[Any, _array(SIZE, SIZE), _AS_LIST]
    # The modelled house under the real levers, and left alone.
    twins: Annotated[Any, _array(2, len(HouseState._fields)), _AS_LIST]
    # Fading sums and their weights, by the hour of the day.
    habits: Annotated[Any, _array(2, len(HABITS), 24), _AS_LIST]
    format: Literal[1] = 1
    epoch_s: float = 0.0
    steps: int = 0
    told_by: str | None = None  # the actor whose house was last taken into account
    charges: Charges = field(default_factory=Charges)
    tank: TankModel | None = None
    tank_alone: TankModel | None = None  # None while it is the real one
    # For how long each lever has stood at the owner's setting.
    heating_alone_steps: int = STEPS_PER_WEEK
    tank_alone_steps: int = STEPS_PER_WEEK

    @classmethod
    def first_seen(cls, room_c: float, now: Moment) -> Self:
        curve_room_c = target_c(now.state.owner, now.setup.info.schedule) + _CURVE_MARGIN_K
        first = estimate.first(room_c, now.around.outdoor_c, curve_room_c)
        return cls(*first, np.array([first.house] * 2), np.zeros((2, len(HABITS), 24)))

    @property
    def estimate(self) -> FilterState:
        return FilterState(self.mean, self.covariance)

    def usual(self, name: str, default: float) -> Floats:
        """For each hour of the day."""
        sums, weights = self.habits[:, HABITS.index(name)]
        return np.where(weights > 0, sums / np.maximum(weights, 1e-9), default)

    def resume(self, room_c: float, now: Moment) -> None:
        """After hours that were not seen, in which the pump had its own control."""
        self.mean, self.covariance = estimate.after_gap(self.estimate, room_c, now.around.outdoor_c)
        self.twins, self.tank_alone = np.array([self.estimate.house] * 2), None

    def see_tank(self, now: Moment) -> None:
        """Where the step before was not seen."""
        tank_c = now.seen.measured.get("tank_c")
        self.tank = None if tank_c is None else TankModel(tank_c)

    def heed_actor(self, setup: Setup) -> None:
        """The house that an actor was made for is news only while the model is young."""
        if setup.actor_id != self.told_by and self.steps < _TOLD_FOR_STEPS:
            self.told_by = setup.actor_id
            if figures := _figures_of(setup.info.house):
                self.mean, self.covariance = estimate.told(self.estimate, figures)

    def follow(self, begun: Moment, ended: Moment) -> Sums | None:
        """Learns from the step between two decisions. Its entry in the ledger, if it has one."""
        begun = _as_obeyed(begun, ended.seen)
        measured, around = ended.seen.measured, begun.around
        figures, drive = self.estimate.figures, house.drive_of(begun.setup, begun.state)
        self.heating_alone_steps = self.heating_alone_steps + 1 if drive == Drive() else 0
        self.tank_alone_steps = self.tank_alone_steps + 1 if begun.state.tank.written is None else 0

        before, tank_c = self.tank, measured.get("tank_c")
        rise_k = None if before is None or tank_c is None else tank_c - before.sensor_c
        share = self._share_for_tank(measured, rise_k)
        self.tank = None if tank_c is None else TankModel(tank_c, share > 0)
        real = Load(self._advance_twin(0, figures, around, drive, share), 0.0, share)
        alone, fall_k = real, None
        if before and self.tank:
            cop = tank.charging_cop(
                figures, (before.sensor_c + self.tank.sensor_c) / 2, around.outdoor_c
            )
            fall_k = self._follow_charge(before, self.tank, real, measured.get("power_w"), cop)
            alone = real = real._replace(tank_kw=self.charges.heat_kw / cop)
            if self.tank_alone_steps < STEPS_PER_DAY:
                share_alone, alone_c = self._advance_tank_alone(
                    begun, before, self.tank.sensor_c, fall_k
                )
                cop = tank.charging_cop(figures, alone_c, around.outdoor_c)
                alone = Load(0.0, self.charges.heat_kw / cop, share_alone)
        if self.tank_alone_steps >= STEPS_PER_DAY:
            self.tank_alone = None
        alone = alone._replace(
            house_kw=self._advance_twin(1, figures, around, Drive(), alone.tank_share)
        )
        if not sum(map(abs, (*real, *alone))) < _ABSURD_KW:
            raise ArithmeticError("the model has left all that a home can do")

        self._learn(begun, ended, drive, share)
        self._add_to_habits(begun, measured, _spare_kw(measured), fall_k)
        return self._entry(begun, measured, real, real if begun.seen.is_cooling else alone)

    def _entry(
        self, begun: Moment, measured: Mapping[str, float], real: Load, alone: Load
    ) -> Sums | None:
        if "power_w" not in measured or not begun.seen.price:
            return None
        rates = Rates(_spare_kw(measured) or 0.0, begun.seen.price[0], begun.seen.export_price[0])
        power_kw = measured["power_w"] / 1000
        cost = rates.cost(power_kw)
        baseline_cost = cost + alone.cost(rates) - real.cost(rates)
        doubt = self._doubted_share(begun.setup) * (abs(cost) + abs(baseline_cost)) / 2
        return Sums(STEP_H, STEP_H * power_kw, cost, baseline_cost, doubt)

    def _share_for_tank(self, measured: Mapping[str, float], rise_k: float | None) -> float:
        if "hot_water" in measured:
            return measured["hot_water"] * (measured["hot_water"] > _LEAST_SHARE)
        if rise_k is None or rise_k < tank.LEAST_RISE_K:
            return 0.0
        return min(rise_k / self.charges.k_per_step, 1.0)

    def _advance_twin(
        self, which: int, figures: Figures, around: Ambient, drive: Drive, share: float
    ) -> float:
        """Its pump's power, while that heats the house."""
        gains_k = self.estimate.house.passing_gains_k
        before = HouseState(*self.twins[which].tolist())._replace(passing_gains_k=gains_k)
        self.twins[which], output = house.advance(figures, before, around, drive, 1 - share)
        return float(output.power_kw)

    def _follow_charge(
        self, before: TankModel, after: TankModel, load: Load, power_w: float | None, cop: float
    ) -> float:
        """By how much the taps and the standing loss cooled the tank. A charge hides that."""
        share, rise_k = load.tank_share, after.sensor_c - before.sensor_c
        if not share:
            if before.is_charging and self.tank_alone_steps >= _SETTLED_STEPS:
                self.charges = tank.with_peak(self.charges, before.sensor_c)
            return -rise_k
        usual_fall_k = float(self.usual("tank_fall_k", tank.USUAL_FALL_K).mean())
        heat_kwh = None
        if power_w is not None:
            heat_kwh = STEP_H * cop * (power_w / 1000 - (1 - share) * load.house_kw)
        self.charges = tank.with_charge(self.charges, share, rise_k + usual_fall_k, heat_kwh)
        return share * self.charges.k_per_step - rise_k

    def _advance_tank_alone(
        self, begun: Moment, real: TankModel, real_after_c: float, fall_k: float
    ) -> tuple[float, float]:
        """The share of the step for which it charges, and its mean temperature meanwhile."""
        before, lever = self.tank_alone or real, begun.setup.hot_water
        setting = tank.own_thermostat(begun.setup, begun.state, self.charges)
        highest_c = max(lever.highest if lever else 0.0, setting.stop_c)
        # Only the pump's own disinfection goes so high, and it would have run anyway.
        if real_after_c > max(real.sensor_c + tank.LEAST_RISE_K, highest_c + 2):
            setting, before = (
                setting._replace(stop_c=real_after_c),
                TankModel(before.sensor_c, True),
            )
        fall_k += tank.COOLING_PER_STEP * (before.sensor_c - real.sensor_c)
        self.tank_alone, share = tank.advance(before, self.charges, setting, fall_k)
        return share, self.tank_alone.sensor_c - share * self.charges.k_per_step / 2

    def _learn(self, begun: Moment, ended: Moment, drive: Drive, share: float) -> None:
        """While the pump heats water, its meters say nothing of the house."""
        seen, measured = Measured(math.nan), ended.seen.measured
        if begun.decision.weather.is_sound and not begun.seen.is_cooling:
            seen = Measured(math.nan if ended.room_c is None else ended.room_c)
            if not (share or ended.seen.busy_with or begun.seen.cap < 1):
                heat_kw, power_kw = (
                    measured.get(n, math.nan) / 1000 for n in ("heat_w", "power_w")
                )
                seen = Measured(seen.room_c, heat_kw, power_kw, measured.get("flow_c", math.nan))
        self.mean, self.covariance = estimate.updated(
            self.estimate, begun.around, drive, 1 - share, seen
        )
        self.steps += 1
        # Else the twins, which no sensor corrects, would drift away from the real house.
        self.twins[:, :2] += self.estimate.house.fabric_c - HouseState(*self.twins[0]).fabric_c

    def _add_to_habits(
        self,
        begun: Moment,
        measured: Mapping[str, float],
        spare_kw: float | None,
        fall_k: float | None,
    ) -> None:
        prices = (
            next(iter(series), None) for series in (begun.seen.price, begun.seen.export_price)
        )
        pv_kw = spare_kw + _USUAL_BASE_KW if spare_kw and spare_kw > 0 else 0.0
        pv_kw = measured["pv_w"] / 1000 if "pv_w" in measured else pv_kw
        values = np.array([*prices, *begun.around[:2], pv_kw, spare_kw, fall_k], dtype=float)
        habits = self.habits[:, :, int(begun.around.hour)]
        news = np.array([np.nan_to_num(values), np.ones(len(values))])
        habits += _HABIT_RATE * ~np.isnan(values) * (news - habits)

    def _doubted_share(self, setup: Setup) -> float:
        if min(self.heating_alone_steps, self.tank_alone_steps) >= STEPS_PER_WEEK:
            return 0.0
        early = _EARLY_DOUBT * math.exp(-self.steps / _EARLY_STEPS)
        unseen_tank = _UNSEEN_TANK_DOUBT * bool(setup.hot_water and not self.tank)
        return (
            _DOUBT + early + unseen_tank + _UNSEEN_CURVE_DOUBT * (setup.output.kind in DIRECT_KINDS)
        )


def _as_obeyed(begun: Moment, later: Readings) -> Moment:
    """With the settings that the pump has reported since. A write that it ignored saves nothing."""

    def held(output: DeviceLever | None, device: Device, read_back: ReadBack | None) -> Device:
        is_news = read_back and read_back.age_steps < 1 and not later.busy_with
        if not (output and read_back and is_news) or device.written is None:
            return device
        is_own = read_back.value == own_value(output, device)
        return replace(device, written=None if is_own else read_back.value)

    setup, state = begun.setup, begun.state
    device = held(setup.output, state.device, later.setpoint)
    for_tank = held(setup.hot_water, state.tank, later.tank_setpoint)
    return begun._replace(state=replace(state, device=device, tank=for_tank))


def _spare_kw(measured: Mapping[str, float]) -> float | None:
    """What PV gives beyond the rest of the household's needs."""
    if "grid_w" in measured and "power_w" in measured:
        return (measured["power_w"] - measured["grid_w"]) / 1000
    return measured["pv_w"] / 1000 - _USUAL_BASE_KW if "pv_w" in measured else None


def _figures_of(described: Mapping[str, Any] | None) -> dict[str, float]:
    """From an actor's metadata, whose house is a wet home's if it has these entries."""
    try:
        wet = (described or {})["wet"]
        loss_kw_per_k, heating = wet["heat_loss_w_per_k"] / 1000, wet["heating"]
        is_floor = wet["emitter"] == "floor"
        figures = {
            "loss_kw_per_k": loss_kw_per_k,
            "fabric_h": wet["thermal_mass_kwh_per_k"] / loss_kw_per_k,
            "sun_k_per_kw_m2": wet["solar_aperture_m2"] / loss_kw_per_k,
            "emitter_h": 5.0 if is_floor else 0.8,
            "emitter_k_per_k": 0.3 if is_floor else 0.9,
            "carnot_share": wet["carnot_share"],
            "flow_k_per_shift": heating["flow_k_per_shift"],
        }
        return {name: value for name, value in figures.items() if 0 < value < math.inf}
    except (KeyError, TypeError, ZeroDivisionError):
        return {}
