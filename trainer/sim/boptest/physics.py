"""The twin's physics for a batch of houses: the building, its heat pump, and the built-in PI."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import STEP_S, STEPS_PER_DAY
from heatpilot.trainer.sim.boptest.boundary import YEAR_STEPS, TwinWeather
from heatpilot.trainer.sim.boptest.compressor import Compressor, Protection
from heatpilot.trainer.sim.boptest.facts import LOWEST_SPEED, SWITCH_ON, WARM_UP_DAYS
from heatpilot.trainer.sim.boptest.network import (
    NODES,
    ZONE,
    NetworkParameters,
    drives,
    transitions,
)

START_C = 20.0
_PI_GAIN_PER_K = 0.6
_PI_INTEGRAL_S = 8000.0
_PI_ANTI_WINDUP = 0.9
_AWAY_SETPOINT_C, _HOME_SETPOINT_C = 20.5, 21.2
# BOPTEST's PI is continuous, so it acts several times a step.
_PI_PARTS = 5


_LOSSES = ("zone-outdoor", "lining-shell", "walls-shell", "subfloor-ground")
_FLOOR = ("slab-screed", "screed-zone")


class Variant(NamedTuple):
    """Factors on the fitted parameters, to show that an actor does not lean on their errors."""

    heat_loss: float = 1.0
    mass: float = 1.0
    floor_conductance: float = 1.0
    sun: float = 1.0
    heat: float = 1.0  # the compressor's
    power: float = 1.0

    def building(self, fitted: NetworkParameters) -> NetworkParameters:
        factors = dict.fromkeys(_LOSSES, self.heat_loss)
        factors |= dict.fromkeys(_FLOOR, self.floor_conductance)
        links, gains = fitted.conductance_w_k.items(), fitted.gain.items()
        changed = {
            "capacity_kj_k": {node: self.mass * kj for node, kj in fitted.capacity_kj_k.items()},
            "conductance_w_k": {link: factors.get(link, 1) * w_k for link, w_k in links},
            "gain": {name: w * (self.sun if name.endswith("_sun") else 1) for name, w in gains},
        }
        return fitted.model_copy(update=changed)


def random_variants(count: int, spread: float = 0.1, seed: int = 0) -> list[Variant]:
    """Each factor is uniform within 1 ± `spread`."""
    shape = count, len(Variant._fields)
    factors = np.random.default_rng(seed).uniform(1 - spread, 1 + spread, shape)
    return [Variant(*row) for row in factors.tolist()]


class TwinState(NamedTuple):
    step: Ints  # (B,), of the year; it may run past either end
    nodes_c: Floats  # (B, nodes)
    protection: Protection
    integral: Floats  # (B,), the PI's, which rests under an overwrite

    @property
    def zone_c(self) -> Floats:
        return self.nodes_c[:, ZONE]

    def take(self, rows: Ints) -> "TwinState":
        protection = Protection._make(part[rows] for part in self.protection)
        return TwinState(self.step[rows], self.nodes_c[rows], protection, self.integral[rows])


class Flows(NamedTuple):
    """Means over a step. Each is (B,)."""

    speed: Floats
    fan: Floats
    pump: Floats
    heat_w: Floats
    compressor_w: Floats
    electricity_w: Floats


def built_in_pi(integral: Floats, error_k: Floats, duration_s: float) -> tuple[Floats, Floats]:
    """The compressor's speed, and the integral after `duration_s`."""
    wanted = _PI_GAIN_PER_K * error_k + integral
    speed = wanted.clip(0, 1)
    rate = _PI_GAIN_PER_K * error_k + (speed - wanted) / _PI_ANTI_WINDUP
    return speed, integral + rate * duration_s / _PI_INTEGRAL_S


def built_in_setpoint_c(occupied: Floats) -> Floats:
    return _AWAY_SETPOINT_C + (_HOME_SETPOINT_C - _AWAY_SETPOINT_C) * occupied


class TwinPhysics:
    """Pure steps of the building and its heat pump, under commands or the built-in PI."""

    def __init__(
        self,
        parameters: NetworkParameters,
        weather: TwinWeather,
        variants: Sequence[Variant] = (Variant(),),
    ) -> None:
        """One variant serves any batch. Several are one for each row."""
        self.parameters = parameters
        self._drives = drives(parameters, weather)
        self._compressor = Compressor(parameters, np.array([(v.heat, v.power) for v in variants]).T)
        buildings = [variant.building(parameters) for variant in variants]
        # Each is (pump, variants, causes, nodes).
        self._transitions = {
            parts: np.stack([transitions(each, STEP_S / parts) for each in buildings], axis=1)
            for parts in (1, _PI_PARTS)
        }

    def warmed_up(self, days: Ints) -> tuple[TwinState, Flows]:
        """Each day's 00:00 after a week under the PI, and that week's last step."""
        step = (days - WARM_UP_DAYS) * STEPS_PER_DAY
        nodes_c = np.full((len(days), len(NODES)), START_C)
        state = TwinState(step, nodes_c, Protection.at_rest(nodes_c[:, ZONE]), np.zeros(len(days)))
        for _ in range(WARM_UP_DAYS * STEPS_PER_DAY):
            state, flows = self.step_under_pi(state)
        return state, flows

    def step(self, state: TwinState, command: Floats) -> tuple[TwinState, Flows]:
        """`command` is (B, 1), or (B, 3) with fan and pump. A NaN follows the compressor."""
        drive = self._drives[state.step % YEAR_STEPS]
        nodes_c, protection, flows = self._run(state, drive, command[:, 0], command[:, 1:], 1)
        return TwinState(state.step + 1, nodes_c, protection, state.integral), flows

    def step_under_pi(
        self, state: TwinState, setpoint_c: Floats | None = None, switches: Floats | None = None
    ) -> tuple[TwinState, Flows]:
        """`switches` (B, 2) overwrites fan and pump as in `step`."""
        drive = self._drives[state.step % YEAR_STEPS]
        setpoint_c = built_in_setpoint_c(drive[:, -1]) if setpoint_c is None else setpoint_c
        switches = np.empty(0) if switches is None else switches
        parts = []
        for _ in range(_PI_PARTS):
            error_k = setpoint_c - state.zone_c
            speed, integral = built_in_pi(state.integral, error_k, STEP_S / _PI_PARTS)
            nodes_c, protection, flows = self._run(state, drive, speed, switches, _PI_PARTS)
            state = TwinState(state.step, nodes_c, protection, integral)
            parts.append(flows)
        return state._replace(step=state.step + 1), Flows(*np.mean(parts, axis=0))

    def _run(
        self, state: TwinState, drive: Floats, speed: Floats, switches: Floats, parts: int
    ) -> tuple[Floats, Protection, Flows]:
        # Left alone, both follow what the compressor really does. So a trip then holds for good.
        fan = pump = (speed > LOWEST_SPEED) & ~(
            state.protection.too_cold | state.protection.too_hot
        )
        if switches.size:
            fan, pump = np.where(np.isnan(switches.T), fan, switches.T >= SWITCH_ON)
        heat_w, compressor_w, protection = self._compressor.run(
            state.protection,
            speed,
            fan,
            pump,
            nodes_c=state.nodes_c,
            outdoor_c=drive[:, 0],
            duration_s=STEP_S / parts,
        )
        causes = np.concatenate((state.nodes_c, drive, heat_w[:, None]), axis=1)
        matrices = self._transitions[parts]
        by_variant = causes.reshape(matrices.shape[1], -1, causes.shape[1])
        still_c, pumped_c = (by_variant @ matrices).reshape(2, *state.nodes_c.shape)
        fan_on, pump_on = fan.astype(float), pump.astype(float)
        total_w = compressor_w + self.parameters.fan_w * fan_on + self.parameters.pump_w * pump_on
        flows = Flows(speed, fan_on, pump_on, heat_w, compressor_w, total_w)
        return np.where(pump[:, None], pumped_c, still_c), protection, flows
