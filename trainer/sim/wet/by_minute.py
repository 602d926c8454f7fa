"""The wet plant's hard form, on which every score is taken. It steps by the minute, in NumPy.

Its pump starts, stops, defrosts and calls its backup heater by the rules that real ones follow.
Nothing of that logic is shared with the smooth form that actors train on.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H
from heatpilot.trainer.sim.wet import components as parts
from heatpilot.trainer.sim.wet.interface import READINGS, Levers, read_sensors
from heatpilot.trainer.sim.wet.parameters import Parameters
from heatpilot.trainer.sim.wet.tables import MAINS_C, TAP_C

_MINUTES, _MINUTE_H = 15, 1 / 60
_TAP_MINUTES = range(4, 9)
_DEFROST_MINUTES = 5
_LEAST_ON_MINUTES = 5
_SPEED_GAIN = 0.3  # of the way to the wanted output, each minute
_OVERSHOOT_STOP_K = 8.0
_BACKUP_RELEASE_DEGREE_MINUTES = 100.0
_SUMMED = "heat_kw", "power_kw", "bought_kw", "tank_power_kw", "tank_bought_kw", "backup_kw"


@dataclass
class _Inner:
    """The part of the state that changes from minute to minute."""

    room_c: Floats
    fabric_c: Floats
    emitter_c: Floats
    water_c: Floats
    top_c: Floats
    bottom_c: Floats
    degree_minutes: Floats  # the integral of target less flow
    output_kw: Floats  # what the compressor's speed comes to
    minutes_since_switch: Floats
    defrost_due_minutes: Floats
    is_heating: Bools
    is_charging: Bools
    is_defrosting: Bools
    is_backed_up: Bools


class MinuteWetPlant:
    """A `Plant` of NumPy arrays. Its action is the wanted value of `heating` and of `tank`."""

    def __init__(self, home: Parameters, levers: Levers) -> None:
        self.home, self.levers = home, levers
        self._envelope = parts.Envelope(home, _MINUTE_H)
        self._tank = parts.LayeredTank(home, STEP_H / len(_TAP_MINUTES), np)
        self._water_k_per_kw = _MINUTE_H / (
            home.water_kwh_per_k + _MINUTE_H * home.water_to_emitter_kw_per_k
        )
        self._emitter_k_per_kw = _MINUTE_H / home.emitter_kwh_per_k

    def prepare(self, disturbances: Signals[Floats]) -> Signals[Any]:
        return disturbances

    def reset(self, disturbances: Signals[Floats]) -> Signals[Any]:
        steady = parts.steady_state(self.home, disturbances)
        zeros, no = 0 * steady.room_c, np.zeros(steady.room_c.shape, dtype=bool)
        return steady.replace(
            **self.levers.handed_back(),
            **dict.fromkeys((*_SUMMED, "output_kw", "defrost_due_minutes"), zeros),
            **dict.fromkeys(("is_heating", "is_charging", "is_defrosting", "is_backed_up"), no),
            minutes_since_switch=zeros + 60,
        )

    def observe(self, state: Signals[Any], now: Signals[Any]) -> Signals[Floats]:
        read = Signals(zip(READINGS, read_sensors(self.home, state, now, np).T, strict=True))
        return read.replace(**self.levers.readings(state, np))

    def measure(self, state: Signals[Any], now: Signals[Any]) -> Signals[Floats]:
        return parts.outcome(self.home, state, now).replace(
            tank_cost=parts.step_cost(state.tank_power_kw, state.tank_bought_kw, now),
            tank_electricity_kwh=STEP_H * state.tank_power_kw,
            tank_bought_kwh=STEP_H * state.tank_bought_kw,
            backup_kwh=STEP_H * state.backup_kw,
            tap_shortfall_k=(TAP_C - MAINS_C) * state.missing_tap_kwh / now.tap_kwh.clip(min=1e-9),
        )

    def step(self, state: Signals[Any], action: Signals[Floats], now: Signals[Any]) -> Signals[Any]:
        """A quarter of an hour. Temperatures are those at its end, and powers its means."""
        wanted = np.stack([action["heating"], action["tank"]], -1, dtype=np.float32)
        written = self.levers.write(state, wanted, now, np)
        inner = _Inner(**{field.name: state[field.name] for field in fields(_Inner)})
        over_step = self._run(inner, *self.levers.settings(written, written.lever_value, np), now)
        return written.replace(**vars(inner), **over_step, pv_kw=now.pv_kw, base_kw=now.base_kw)

    def _run(
        self, state: _Inner, heating: Floats, hot_water: Floats, now: Signals[Any]
    ) -> dict[str, Floats]:
        home, outdoor_c = self.home, now["outdoor_c"]
        target_c, allowed = parts.pump_demand(home, now["damped_outdoor_c"], heating, np)
        start_c, stop_c = parts.tank_demand(home, heating, hot_water, now["least_tank_c"], np)
        capacity_kw = parts.capacity_kw(home, outdoor_c)
        capacity_kw = capacity_kw * (1 - parts.CAPACITY_LOSS_PER_K * (state.water_c - 35))
        controller = _PumpController(
            home, target_c, allowed >= 1, parts.runnable_kw(home, allowed * capacity_kw, np)
        )
        backup_kw = home.backup_kw * (outdoor_c < home.backup_below_c)
        charge_kw = home.tank_power_share * capacity_kw
        frost, source_c = parts.defrost_share(home, outdoor_c), parts.source_c(home, outdoor_c)
        drives_kw = self._envelope.drives_kw(
            outdoor_c, now["solar_w_m2"], now["gains_kw"], now["draught"]
        )
        spare_kw = np.maximum(now["pv_kw"] - now["base_kw"], 0)
        tap_kwh = now["tap_kwh"] / len(_TAP_MINUTES)
        start_waste_kw = home.least_kw * home.start_loss_h / _MINUTE_H

        sums = np.zeros((len(_SUMMED) + 1, *outdoor_c.shape), dtype=np.float32)
        starts, missing_kwh = np.zeros_like(outdoor_c), np.zeros_like(outdoor_c)
        for minute in range(_MINUTES):
            if minute in _TAP_MINUTES:
                state.top_c, state.bottom_c, tap_c = self._tank.draw(
                    state.top_c, state.bottom_c, tap_kwh
                )
                missing_kwh += parts.missing_tap_kwh(tap_kwh, np.maximum(TAP_C - tap_c, 0))
            was_running = state.is_heating | state.is_charging
            sensor_c = self._tank.sensor_c(state.top_c, state.bottom_c)
            goes_on = state.is_charging & (sensor_c < stop_c) & (start_c > MAINS_C)
            state.is_charging = goes_on | (sensor_c < start_c)
            controller.advance(state)
            is_running = state.is_heating | state.is_charging
            has_started = is_running & ~was_running
            starts += has_started

            gives_heat = _defrost(state, is_running, frost)
            heats_house = state.is_heating & ~state.is_charging
            house_kw = state.output_kw * (heats_house & gives_heat)
            heater_kw = backup_kw * (heats_house & state.is_backed_up & (state.water_c < target_c))
            tank_kw = charge_kw * (state.is_charging & gives_heat)
            flow_c = state.water_c + home.flow_k_per_kw * house_kw
            condenser_c = np.where(state.is_charging, state.bottom_c + home.tank_approach_k, flow_c)
            is_past_pump = state.is_charging & (state.bottom_c > home.tank_highest_c)
            cop = np.where(is_past_pump, 1.0, parts.cop(home, condenser_c, source_c))
            power_kw = (house_kw + tank_kw + has_started * start_waste_kw) / cop
            power_kw += heater_kw + home.standby_kw
            bought_kw = np.maximum(power_kw - spare_kw, 0)

            self._spread_heat(state, house_kw + heater_kw, tank_kw, drives_kw)
            heat_kw, for_tank = house_kw + heater_kw + tank_kw, state.is_charging
            taken = heat_kw, power_kw, bought_kw, power_kw * for_tank, bought_kw * for_tank
            for total, value in zip(sums, (*taken, heater_kw, for_tank), strict=True):
                total += value

        return dict(zip((*_SUMMED, "hot_water"), sums / _MINUTES, strict=True)) | {
            "flow_c": flow_c,
            "tank_c": self._tank.sensor_c(state.top_c, state.bottom_c),
            "missing_tap_kwh": missing_kwh,
            "starts": starts,
        }

    def _spread_heat(
        self, state: _Inner, house_kw: Floats, tank_kw: Floats, drives: tuple[Floats, Floats]
    ) -> None:
        """One minute: into the water, on to the emitters, and from them into the room."""
        home, link = self.home, self.home.water_to_emitter_kw_per_k
        net_kw = house_kw + link * (state.emitter_c - state.water_c)
        state.water_c = state.water_c + self._water_k_per_kw * net_kw
        excess_k = state.emitter_c - state.room_c
        emitted_kw = parts.emitter_kw_per_k(home, excess_k) * excess_k
        net_kw = link * (state.water_c - state.emitter_c) - emitted_kw
        state.emitter_c = state.emitter_c + self._emitter_k_per_kw * net_kw
        state.room_c, state.fabric_c = self._envelope.step(
            state.room_c, state.fabric_c, emitted_kw, *drives
        )
        state.top_c, state.bottom_c = self._tank.charge(
            state.top_c, state.bottom_c, _MINUTE_H * tank_kw
        )


class _PumpController:
    """The pump's own control of its flow, while its target and its limit stay as they are.

    One kind starts and stops by degree minutes, as Nibe's and Vaillant's do. The other goes by
    the flow's distance from its target, as Panasonic's and Daikin's do.
    """

    def __init__(
        self, home: Parameters, target_c: Floats, is_unlimited: Bools, most_kw: Floats
    ) -> None:
        self._home, self._target_c, self._most_kw = home, target_c, most_kw
        self._is_unlimited, self._may_run = is_unlimited, most_kw > 0
        self._counts = (home.counts_degree_minutes > 0) & is_unlimited
        self._slack_k = home.flow_hysteresis_k * ~self._counts
        self._stop_over_k = np.where(self._counts, _OVERSHOOT_STOP_K, home.flow_hysteresis_k)
        self._catch_up = home.catch_up_k * self._counts

    def advance(self, state: _Inner) -> None:
        home = self._home
        giving_kw = state.output_kw * (state.is_heating & ~state.is_charging)
        under_k = self._target_c - state.water_c - home.flow_k_per_kw * giving_kw
        counted = np.minimum(
            state.degree_minutes + under_k - self._slack_k, parts.MOST_DEGREE_MINUTES
        )
        state.degree_minutes = np.maximum(counted, 0) * self._is_unlimited

        is_due = np.where(
            self._counts,
            state.degree_minutes >= home.start_degree_minutes,
            under_k > home.flow_hysteresis_k,
        )
        is_done = (under_k < -self._stop_over_k) | (self._counts & (counted <= 0))
        is_heating = self._may_run & np.where(
            state.is_heating,
            ~is_done | (state.minutes_since_switch < _LEAST_ON_MINUTES),
            is_due & (state.minutes_since_switch >= home.least_off_minutes),
        )
        state.minutes_since_switch = state.minutes_since_switch * (is_heating == state.is_heating)
        state.minutes_since_switch += 1
        state.is_heating = is_heating

        # Its speed rises with the deficit past that which started it.
        owed = np.maximum(state.degree_minutes - home.start_degree_minutes, 0)
        wanted_kw = (self._target_c + self._catch_up * owed - state.water_c) / home.flow_k_per_kw
        output_kw = state.output_kw + _SPEED_GAIN * (wanted_kw * is_heating - state.output_kw)
        state.output_kw = np.maximum(np.minimum(output_kw, self._most_kw), home.least_kw)
        state.is_backed_up = (
            state.degree_minutes + np.float32(_BACKUP_RELEASE_DEGREE_MINUTES) * state.is_backed_up
            > home.backup_degree_minutes
        )


def _defrost(state: _Inner, is_running: Bools, frost: Floats) -> Bools:
    """Where the pump gives heat this minute. Frost builds up, and then takes five to melt."""
    due = state.defrost_due_minutes + frost * is_running - state.is_defrosting
    state.is_defrosting = (due >= _DEFROST_MINUTES) | (state.is_defrosting & (due > 0.5))
    state.defrost_due_minutes = due
    return ~state.is_defrosting
