"""The wet plant's smooth form, which training differentiates. It is never used for a score.

A step is a quarter of an hour. The pump gives the heat that brings its flow to the target by the
step's end, and output under its minimum is a duty cycle.
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H
from heatpilot.trainer.sim.wet import components as parts
from heatpilot.trainer.sim.wet.interface import (
    LEVER_STATE,
    READINGS,
    Levers,
    read_sensors,
)
from heatpilot.trainer.sim.wet.parameters import Parameters
from heatpilot.trainer.sim.wet.tables import MAINS_C, TAP_C
from heatpilot.trainer.sim.wrappers import Tensors, straight_through

_SOFT_SHARE_OF_CAPACITY = 0.012
_SOFT_TANK_START_K = 1.5
_SOFT_TAP_K = 0.4
_SOFT_BACKUP_DEGREE_MINUTES = 60.0
_STARTS_PER_HOUR_AT_HALF_DUTY = 1.0


class SmoothWetPlant:
    """A `Plant` of tensors. Its action is the wanted value of `heating` and of `tank`."""

    def __init__(self, home: Parameters, levers: Levers) -> None:
        self.home, self.levers = home, levers
        self._envelope = parts.Envelope(home, STEP_H)
        self._tank = parts.LayeredTank(home, STEP_H, torch)
        self._emitter_kwh_per_k = home.emitter_kwh_per_k + home.water_kwh_per_k
        self._flow_k_per_kw = home.flow_k_per_kw + 1 / home.water_to_emitter_kw_per_k

    def prepare(self, disturbances: Tensors) -> Tensors:
        outdoor_c = disturbances["outdoor_c"]
        to_room, to_fabric = self._envelope.drives_kw(
            outdoor_c, disturbances["solar_w_m2"], disturbances["gains_kw"], disturbances["draught"]
        )
        running = 1 - parts.defrost_share(self.home, outdoor_c)
        return Signals(
            disturbances
            | {
                "to_room_kw": to_room,
                "to_fabric_kw": to_fabric,
                "source_c": parts.source_c(self.home, outdoor_c),
                "capacity_kw": running * parts.capacity_kw(self.home, outdoor_c),
                "backup_kw": self.home.backup_kw * (outdoor_c < self.home.backup_below_c),
                "spare_kw": (disturbances["pv_kw"] - disturbances["base_kw"]).relu(),
            }
        )

    def reset(self, disturbances: Tensors) -> Tensors:
        return parts.steady_state(self.home, disturbances).replace(**self.levers.handed_back())

    def observe(self, state: Tensors, now: Tensors) -> Tensors:
        read = Signals(
            zip(
                READINGS,
                read_sensors(self.home, state, now, torch).detach().unbind(-1),
                strict=True,
            )
        )
        # Gradients pass through the readings that an actor steers by, and spare the rest.
        read["indoor_c"] = straight_through(read["indoor_c"], state["room_c"])
        read["tank_c"] = straight_through(read["tank_c"], state["tank_c"])
        read["flow_c"] = straight_through(read["flow_c"], state["flow_c"])
        return read.replace(**self.levers.readings(state, torch))

    def measure(self, state: Tensors, now: Tensors) -> Tensors:
        return parts.outcome(self.home, state, now)

    def step(self, state: Tensors, action: Tensors, now: Tensors) -> Tensors:
        home = self.home
        wanted = torch.stack([action["heating"], action["tank"]], -1)
        written = self.levers.write(
            Signals({name: state[name].detach() for name in LEVER_STATE}),
            wanted.detach(),
            now,
            torch,
        )
        written["lever_value"] = straight_through(written["lever_value"], wanted.nan_to_num())
        heating, hot_water = self.levers.settings(written, written["lever_value"], torch)
        top_c, bottom_c, is_charging, tank = self._hot_water(state, heating, hot_water, now)
        heating_share = 1 - tank["share"]
        target_c, allowed = parts.pump_demand(home, now["damped_outdoor_c"], heating, torch)
        is_unlimited = allowed >= 1

        # The emitters' step is implicit: they end at `idle_c` plus `k_per_kw` for each kW.
        kw_per_k = parts.emitter_kw_per_k(home, state["emitter_c"] - state["room_c"])
        k_per_kw = STEP_H / (self._emitter_kwh_per_k + STEP_H * kw_per_k)
        idle_c = state["emitter_c"] + k_per_kw * kw_per_k * (state["room_c"] - state["emitter_c"])
        aim_c = target_c + home.catch_up_k * state["degree_minutes"]
        soft_kw = _SOFT_SHARE_OF_CAPACITY * home.capacity_kw
        wanted_kw = _soft_relu((aim_c - idle_c) / (k_per_kw + self._flow_k_per_kw), soft_kw)

        capacity_kw = now["capacity_kw"] * (1 - parts.CAPACITY_LOSS_PER_K * (idle_c.detach() - 35))
        most_kw = straight_through(
            parts.runnable_kw(home, allowed * capacity_kw, torch), allowed * capacity_kw
        )
        short_kw = _soft_relu(wanted_kw - most_kw, soft_kw)
        running_kw = (wanted_kw - short_kw).relu()
        overdue = (
            state["degree_minutes"] - home.backup_degree_minutes
        ) / _SOFT_BACKUP_DEGREE_MINUTES
        backup_kw = overdue.sigmoid() * is_unlimited * torch.minimum(short_kw, now["backup_kw"])

        duty = (running_kw / home.least_kw).clamp(max=1)
        cycling = 4 * duty * (1 - duty)
        # Starts and stops fall anywhere in a step, so a cycling pump's heat is uneven.
        ripple_kw = (
            now["ripple"] * torch.minimum(0.3 * cycling * home.least_kw, running_kw).detach()
        )
        heat_kw = heating_share * (running_kw + backup_kw + ripple_kw)
        emitter_c = idle_c + k_per_kw * heat_kw
        flow_c = emitter_c + self._flow_k_per_kw * heat_kw
        emitted_kw = kw_per_k * (emitter_c - state["room_c"])
        room_c, fabric_c = self._envelope.step(
            state["room_c"], state["fabric_c"], emitted_kw, now["to_room_kw"], now["to_fabric_kw"]
        )
        lag_k = target_c - flow_c - (1 - home.counts_degree_minutes) * home.flow_hysteresis_k
        degree_minutes = (state["degree_minutes"] + 60 * STEP_H * lag_k) * is_unlimited

        running_flow_c = emitter_c + self._flow_k_per_kw * torch.maximum(running_kw, home.least_kw)
        starts_per_h = _STARTS_PER_HOUR_AT_HALF_DUTY * cycling
        wasted_kw = starts_per_h * home.start_loss_h * home.least_kw
        cop = parts.cop(home, running_flow_c, now["source_c"])
        heating_kw = (running_kw + ripple_kw + wasted_kw) / cop + backup_kw + home.standby_kw
        power_kw = torch.lerp(heating_kw, tank["power_kw"], tank["share"])
        # House and tank take turns, so PV covers each by itself.
        bought_kw = torch.lerp(
            _soft_relu(heating_kw - now["spare_kw"], soft_kw),
            (tank["power_kw"] - now["spare_kw"]).relu(),
            tank["share"],
        )
        return written.replace(
            room_c=room_c,
            fabric_c=fabric_c,
            emitter_c=emitter_c,
            water_c=emitter_c,
            top_c=top_c,
            bottom_c=bottom_c,
            degree_minutes=degree_minutes.clamp(0, parts.MOST_DEGREE_MINUTES),
            is_charging=is_charging,
            flow_c=flow_c,
            tank_c=self._tank.sensor_c(top_c, bottom_c),
            hot_water=tank["share"],
            heat_kw=heat_kw + tank["heat_kw"],
            power_kw=power_kw,
            bought_kw=bought_kw,
            pv_kw=now["pv_kw"],
            base_kw=now["base_kw"],
            missing_tap_kwh=tank["missing_kwh"],
            starts=STEP_H * starts_per_h + tank["starts"],
        )

    def _hot_water(
        self, state: Tensors, heating: Tensor, hot_water: Tensor, now: Tensors
    ) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
        """The tank's thermostat switches as the real one does. Only its gradient is soft."""
        home, tank = self.home, self._tank
        top_c, bottom_c, tap_c = tank.draw(state["top_c"], state["bottom_c"], now["tap_kwh"])
        shortfall_k = _soft_relu(TAP_C - tap_c, _SOFT_TAP_K)

        start_c, stop_c = parts.tank_demand(home, heating, hot_water, now["least_tank_c"], torch)
        under_start_k = start_c - tank.sensor_c(top_c, bottom_c).detach()
        starts = straight_through(
            (under_start_k > 0).float(), (under_start_k / _SOFT_TANK_START_K).sigmoid()
        )
        was_charging = state["is_charging"] * (start_c > MAINS_C)
        starts = starts * (1 - was_charging)
        most_kwh = STEP_H * home.tank_power_share * now["capacity_kw"]
        needed_kwh = tank.heat_to_reach_kwh(top_c, bottom_c, stop_c)
        heat_kwh = (was_charging + starts) * torch.minimum(needed_kwh, most_kwh)
        is_charging = (was_charging + starts.detach()) * (needed_kwh > most_kwh)

        top_c, warmer_bottom_c = tank.charge(top_c, bottom_c, heat_kwh)
        coil_c = (bottom_c + warmer_bottom_c) / 2
        heater_share = ((warmer_bottom_c - home.tank_highest_c) / 4).clamp(0, 1)
        per_kwh = 1 / parts.cop(home, coil_c + home.tank_approach_k, now["source_c"])
        per_kwh = per_kwh + heater_share * (1 - per_kwh)
        return (
            top_c,
            warmer_bottom_c,
            is_charging,
            {
                "share": heat_kwh / most_kwh,
                "heat_kw": heat_kwh / STEP_H,
                "power_kw": most_kwh / STEP_H * per_kwh + home.standby_kw,
                "missing_kwh": parts.missing_tap_kwh(now["tap_kwh"], shortfall_k),
                "starts": starts,
            },
        )


def _soft_relu(values: Tensor, width: Tensor | float) -> Tensor:
    return width * softplus(values / width)
