"""What lies between a controller and a wet pump: its two levers, and its sensors."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.levers import Array, LeverLimits, LeverState, a_step_later, move
from heatpilot.shared.spec import Signals
from heatpilot.shared.wet_spec import (
    HEATING_KINDS,
    NO_TANK_LEVER,
    OPTIONAL_READINGS,
    TANK_KINDS,
    lever_reading,
)
from heatpilot.trainer.sim.wet.parameters import Parameters
from heatpilot.trainer.sim.wet.tables import WetSystem

# These levers have no value that stands for the pump's own control.
_DIRECT_KINDS = [HEATING_KINDS.index(kind) for kind in ("flow_temperature", "modulation")]
# The agent hands the heating back when the day's mean is above this.
SUMMER_C = 15.0
_NOISE = {
    "indoor_c": 1.0,  # times the home's `room_noise_k`
    "flow_c": 1.0,
    "tank_c": 0.2,
    "power_w": 30.0,
    "heat_w": 150.0,
    "pv_w": 10.0,
    "grid_w": 30.0,
    "hot_water": 0.0,
}
LEVER_STATE = ("lever_value", "lever_spent", "lever_paused")
READINGS = ("indoor_c", *OPTIONAL_READINGS)


class Levers(NamedTuple):
    """Each is (B, 2): the heating's lever, and the tank's."""

    kind: Array
    is_direct: Array
    limits: LeverLimits

    @classmethod
    def of(cls, systems: Sequence[WetSystem]) -> Self:
        kinds = np.array(
            [
                (
                    HEATING_KINDS.index(wet.output.kind),
                    TANK_KINDS.index(wet.hot_water.kind) if wet.hot_water else 0,
                )
                for wet in systems
            ],
            dtype=np.float32,
        )
        limits = np.array([(wet.output.limits(), _tank_limits(wet)) for wet in systems], np.float32)
        is_direct = np.isin(kinds, _DIRECT_KINDS) & np.array([True, False])
        return cls(kinds, is_direct, LeverLimits(*np.moveaxis(limits, -1, 0).copy()))

    def map(self, function: Any) -> Self:
        limits = LeverLimits(*map(function, self.limits))
        return type(self)(function(self.kind), function(self.is_direct), limits)

    def handed_back(self) -> Signals[Array]:
        zeros = 0 * self.kind
        return _as_signals(LeverState.handed_back(self.limits, zeros), zeros + 1)

    def write(
        self, state: Signals[Array], wanted: Array, now: Signals[Array], xp: ModuleType
    ) -> Signals[Array]:
        """The levers' part of the next state. Where NaN is `wanted`, the pump is left alone."""
        is_alone = xp.isnan(wanted) | (now["is_overridden"] > 0)
        before = a_step_later(self.limits, _lever_state(state), xp)
        wanted = xp.where(is_alone, self.limits.neutral, wanted)
        return _as_signals(move(self.limits, before, wanted, hand_back=is_alone, xp=xp), is_alone)

    def settings(
        self, written: Signals[Array], value: Array, xp: ModuleType
    ) -> tuple[Array, Array]:
        """What the pump is set to, for heating and tank. NaN leaves it to itself."""
        value = xp.where(written["lever_is_alone"] > 0, xp.nan, value)
        return value[:, 0], xp.where(self.kind[:, 1] > 0, value[:, 1], xp.nan)

    def readings(self, state: Signals[Array], xp: ModuleType) -> dict[str, Array]:
        has_no_value = self.is_direct & (state["lever_is_alone"] > 0)
        lever = _lever_state(state)._replace(
            value=xp.where(has_no_value, xp.nan, state["lever_value"])
        )
        both = lever_reading(self.kind, self.limits, lever, xp)
        return {"heating_lever": both[:, 0], "tank_lever": both[:, 1]}


def _tank_limits(wet: WetSystem) -> LeverLimits:
    """Unless the pump disinfects the tank, the hygiene rule keeps it from being set lower."""
    limits = (wet.hot_water or NO_TANK_LEVER).limits()
    if wet.hygiene_days and wet.tank and not wet.tank.weekly_disinfection:
        return limits._replace(lowest=min(limits.neutral, limits.highest))
    return limits


def _lever_state(state: Signals[Array]) -> LeverState:
    return LeverState(*(state[name] for name in LEVER_STATE))


def _as_signals(lever: LeverState, is_alone: Array) -> Signals[Array]:
    return Signals(
        lever_value=lever.value,
        lever_spent=lever.spent_writes,
        lever_paused=lever.pause_steps,
        lever_is_alone=0 * lever.value + is_alone,
    )


def has_sensors(systems: Sequence[WetSystem]) -> Bools:
    """(B, readings). A home without a tank or PV has no sensor for it."""

    def sensors(wet: WetSystem) -> set[str]:
        lacking = set() if wet.tank else {"tank_c", "hot_water"}
        return {"indoor_c", *wet.heating.sensors} - lacking - (set() if wet.pv else {"pv_w"})

    return np.array([[name in has for name in READINGS] for has in map(sensors, systems)])


def sensor_errors(rng: np.random.Generator, is_read: Bools) -> Floats:
    """What is added to each truth, for `is_read` of (..., readings). NaN is no reading."""
    noise = rng.standard_normal(is_read.shape, dtype=np.float32)
    noise *= np.array([_NOISE[name] for name in READINGS], dtype=np.float32)
    return np.where(is_read, noise, np.float32(np.nan))


def read_sensors(
    home: Parameters, state: Signals[Array], now: Signals[Array], xp: ModuleType
) -> Array:
    """(B, readings). Powers are the means of the last step."""
    power_w = 1000 * state["power_kw"]
    sees_tank = home.flow_sensor_sees_tank * state["hot_water"]
    charging_c = state["tank_c"] + home.tank_approach_k
    truths = {
        "flow_c": state["flow_c"]
        + home.flow_sensor_error_k
        + sees_tank * (charging_c - state["flow_c"]),
        "tank_c": state["tank_c"],
        "power_w": power_w,
        "heat_w": 1000 * state["heat_kw"],
        "pv_w": 1000 * state["pv_kw"],
        "grid_w": power_w + 1000 * (state["base_kw"] - state["pv_kw"]),
        "hot_water": state["hot_water"],
    }
    errors = now["sensor_errors"]
    noisy_c = state["room_c"] + home.room_noise_k * errors[:, 0]
    indoor_c = (noisy_c / home.room_resolution_k).round() * home.room_resolution_k
    others = xp.stack([truths[name] for name in OPTIONAL_READINGS], -1) + errors[:, 1:]
    return xp.hstack([indoor_c[:, None], others])
