"""A model of the hot water tank: one temperature, which taps lower and a thermostat restores."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from heatpilot.edge_agent import lever
from heatpilot.edge_agent.planning.house import Figures, cop
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State
from heatpilot.shared.levers import SG_BLOCK
from heatpilot.shared.steps import STEP_H

USUAL_FALL_K = 0.2  # in a step
COOLING_PER_STEP = 0.002  # of its lead over the room
LEAST_RISE_K = 0.8  # less may be the sensor's noise
_HYSTERESIS_K, _ONE_TIME_HYSTERESIS_K = 5.0, 1.0
_FLOW_OVER_TANK_K = 3.0
_KEPT_PER_STEP, _PEAK_RATE = 0.995, 0.2  # over steps that charge, and over charges


class TankThermostat(NamedTuple):
    start_c: float
    stop_c: float


@dataclass(frozen=True)
class TankModel:
    sensor_c: float
    is_charging: bool = False


@dataclass(frozen=True)
class Charges:
    """Fading sums over the charges that were seen. They begin as one of a usual tank."""

    rise_k: float = 5.0
    steps: float = 1.0
    heat_kwh: float = 1.4
    peak_c: float = 50.0  # where they end if the pump is left alone

    @property
    def k_per_step(self) -> float:
        return max(self.rise_k / self.steps, 0.5)

    @property
    def heat_kw(self) -> float:
        return self.heat_kwh / self.steps / STEP_H


def with_charge(past: Charges, share: float, rise_k: float, heat_kwh: float | None) -> Charges:
    """After a step of which `share` went to the tank."""
    heat_kwh = past.heat_kw * STEP_H * share if heat_kwh is None else max(heat_kwh, 0.0)
    return replace(
        past,
        rise_k=_KEPT_PER_STEP * past.rise_k + rise_k,
        steps=_KEPT_PER_STEP * past.steps + share,
        heat_kwh=_KEPT_PER_STEP * past.heat_kwh + heat_kwh,
    )


def with_peak(past: Charges, peak_c: float) -> Charges:
    return replace(past, peak_c=past.peak_c + _PEAK_RATE * (peak_c - past.peak_c))


def charging_cop(figures: Figures, tank_c: float, outdoor_c: float) -> float:
    return float(cop(figures, tank_c + _FLOW_OVER_TANK_K, outdoor_c))


def own_thermostat(setup: Setup, state: State, charges: Charges) -> TankThermostat:
    """That of the pump left alone."""
    stop_c = charges.peak_c
    if setup.hot_water and setup.hot_water.kind == "tank_c":
        stop_c = lever.limits_of(setup.hot_water, state.tank).neutral
    return TankThermostat(stop_c - _HYSTERESIS_K, stop_c)


def thermostat(setup: Setup, state: State, charges: Charges) -> TankThermostat:
    """As the levers stand after a decision."""
    own, written = own_thermostat(setup, state, charges), state.tank.written
    if setup.output.kind == "sg_ready" and state.device.written == SG_BLOCK:
        return TankThermostat(0.0, 0.0)
    if setup.hot_water is None or written is None:
        return own
    if setup.hot_water.kind == "tank_charge":
        return own._replace(start_c=own.stop_c - _ONE_TIME_HYSTERESIS_K)
    return TankThermostat(written - _HYSTERESIS_K, written)


def advance(
    tank: TankModel, charges: Charges, setting: TankThermostat, fall_k: float
) -> tuple[TankModel, float]:
    """One step, and the share of it for which the pump charges."""
    sensor_c = tank.sensor_c - fall_k
    if not (tank.is_charging or sensor_c < setting.start_c):
        return TankModel(sensor_c), 0.0
    share = min(max(setting.stop_c - sensor_c, 0.0) / charges.k_per_step, 1.0)
    return TankModel(sensor_c + share * charges.k_per_step, share == 1), share
