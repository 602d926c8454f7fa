"""The wet plant's physical parameters, worked out from an owner's figures, one row a home."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.levers import Array, Lever
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.wet.tables import (
    ROOM_C,
    USUAL_DESIGN_FLOW_C,
    WATER_KWH_PER_LITRE_K,
    Tank,
    WetSystem,
)

# The median of 1,316 air-to-water pumps in Heat Pump Keymark's data (CC BY 4.0), through hplib.
USUAL_CARNOT_SHARE = 0.443
_USUAL_MIN_MODULATION = 0.3
_CURVE_OUTDOOR_C = np.linspace(-15, 12, 10)


def ideal_cop(flow_c: Array, lift_k: Array) -> Array:
    """Carnot's, with 3 K lost in the heat exchangers."""
    return (flow_c + 273.15) / (lift_k + 3)


def carnot_share_of(pump: HeatPump, cop_flow_c: float) -> float:
    outdoor_c = np.array([-7.0, 2.0, 7.0])
    return float(np.mean(pump.cop_at(outdoor_c) / ideal_cop(cop_flow_c, cop_flow_c - outdoor_c)))


class Parameters(NamedTuple):
    """Each is a number for one home, or (B,)."""

    room_kwh_per_k: Array
    fabric_kwh_per_k: Array
    room_loss_kw_per_k: Array
    fabric_loss_kw_per_k: Array
    coupling_kw_per_k: Array
    loss_kw_per_k: Array  # all of it, in the steady state
    aperture_m2: Array
    solar_room_share: Array
    gains_kw: Array

    emitter_size: Array  # K in Q = K dT^n
    emitter_exponent: Array
    radiant_share: Array  # what goes straight into the fabric
    emitter_kwh_per_k: Array  # the steel or the screed
    water_kwh_per_k: Array
    water_to_emitter_kw_per_k: Array
    flow_k_per_kw: Array  # from the water's mean to its flow: half of the spread

    curve_c: Array  # flow = curve_c + curve_slope x outdoor + curve_bend x outdoor^2
    curve_slope: Array
    curve_bend: Array
    outdoor_damping_h: Array
    heating_limit_c: Array
    highest_flow_c: Array
    counts_degree_minutes: Array
    start_degree_minutes: Array
    catch_up_k: Array  # by which each degree minute raises its aim
    flow_hysteresis_k: Array
    least_off_minutes: Array

    capacity_kw: Array  # at 0 degC
    capacity_per_k: Array
    least_kw: Array
    carnot_share: Array
    source_coupling: Array  # 1 for air
    start_loss_h: Array  # each start wastes the least output's electricity for so long
    standby_kw: Array
    backup_kw: Array
    backup_degree_minutes: Array
    backup_below_c: Array

    room_resolution_k: Array
    room_noise_k: Array
    flow_sensor_error_k: Array
    flow_sensor_sees_tank: Array  # 1 where it sits before the valve to the tank

    has_tank: Array
    tank_kwh_per_k: Array
    tank_top_share: Array
    tank_sensor_height: Array  # 0 reads the bottom layer, and 1 the top
    tank_loss_kw_per_k: Array
    tank_setpoint_c: Array
    tank_hysteresis_k: Array
    tank_power_share: Array  # of the pump's capacity
    tank_approach_k: Array  # the flow over the water around the coil
    tank_highest_c: Array  # past it, the backup heater charges
    taps_kwh_per_day: Array

    # The heating lever's value v sets the flow, follows_curve x curve + flow_c + flow_k x v,
    # and the share of capacity, share + share_slope x v.
    lever_follows_curve: Array
    lever_flow_c: Array
    lever_flow_k: Array
    lever_share: Array
    lever_share_slope: Array
    lever_blocks_tank: Array
    tank_boost_k: Array
    tank_lever_charges: Array  # 1 for a one-time charge, 0 for a setpoint

    @classmethod
    def stack(cls, homes: Sequence[Self]) -> Self:
        return cls(*np.array(homes, dtype=np.float32).T.copy())

    def map(self, function: Callable[[Array], Array]) -> Self:
        return type(self)(*map(function, self))

    def needed_flow_c(self, outdoor_c: Array, room_c: Array = ROOM_C) -> Array:
        """What holds the room there for good, without sun."""
        heat_kw, emitter_c = self.steady_heat(outdoor_c, room_c)
        return emitter_c + heat_kw * (self.flow_k_per_kw + 1 / self.water_to_emitter_kw_per_k)

    def steady_heat(self, outdoor_c: Array, room_c: Array) -> tuple[Array, Array]:
        """The heat in kW, and the emitters' temperature, that hold the room there without sun."""
        heat_kw = (self.loss_kw_per_k * (room_c - outdoor_c) - self.gains_kw).clip(min=0.01)
        return heat_kw, room_c + (heat_kw / self.emitter_size) ** (1 / self.emitter_exponent)


class _Unknowns:
    """Figures that no owner knows: the usual one, or with a generator any plausible one."""

    def __init__(self, rng: np.random.Generator | None) -> None:
        self._rng = rng

    def between(self, low: float, usual: float, high: float) -> float:
        return self._rng.uniform(low, high) if self._rng else usual

    def rarely(self, chance: float, low: float, high: float, usual: float) -> float:
        is_rare = self._rng is not None and self._rng.random() < chance
        return self.between(low, usual, high) if is_rare else usual


def parameters_of(
    wet: WetSystem, pump: HeatPump, room_c: float, rng: np.random.Generator | None = None
) -> Parameters:
    """One home's. `room_c` is what a curve that the owner does not give is set to hold."""
    unknown = _Unknowns(rng)
    home = Parameters(
        **_envelope(wet, unknown),
        **_emitters(wet, unknown),
        **_pump(wet, pump, unknown),
        **_tank(wet, unknown),
        **_levers(wet, unknown),
        curve_c=0,
        curve_slope=0,
        curve_bend=0,
    )
    if points := wet.heating.curve:
        outdoor_c, flow_c = np.transpose(points)
        return _with_curve(home, outdoor_c, flow_c)
    return _with_curve(home, _CURVE_OUTDOOR_C, home.needed_flow_c(_CURVE_OUTDOOR_C, room_c + 0.5))


def _with_curve(home: Parameters, outdoor_c: Floats, flow_c: Floats) -> Parameters:
    terms = np.vander(outdoor_c, min(len(outdoor_c), 3), increasing=True)
    at_zero_c, slope, bend, *_ = *np.linalg.lstsq(terms, flow_c)[0], 0.0
    return home._replace(curve_c=at_zero_c, curve_slope=slope, curve_bend=bend)


def _envelope(wet: WetSystem, unknown: _Unknowns) -> dict[str, float]:
    loss, mass = wet.heat_loss_w_per_k / 1000, wet.thermal_mass_kwh_per_k
    room_share_of_mass = 0.12 * 2 ** unknown.between(-2, 0, 1.3)
    room_loss = loss * unknown.between(0.3, 0.45, 0.85)
    coupling = loss * 9 * 2 ** unknown.between(-1.3, 0, 1.2)
    return {
        "room_kwh_per_k": room_share_of_mass * mass,
        "fabric_kwh_per_k": (1 - room_share_of_mass) * mass,
        "room_loss_kw_per_k": room_loss,
        # In series with the link to the room, the fabric loses the rest of the stated total.
        "fabric_loss_kw_per_k": 1 / (1 / (loss - room_loss) - 1 / coupling),
        "coupling_kw_per_k": coupling,
        "loss_kw_per_k": loss,
        "aperture_m2": wet.solar_aperture_m2,
        "solar_room_share": unknown.between(0.2, 0.5, 0.9),
        "gains_kw": wet.internal_gains_w / 1000,
    }


def _emitters(wet: WetSystem, unknown: _Unknowns) -> dict[str, float]:
    heating, is_floor = wet.heating, wet.emitter == "floor"
    design_kw = wet.heat_loss_w_per_k / 1000 * (ROOM_C - heating.design_outdoor_c)
    excess_k = design_flow_c(wet) - ROOM_C
    half_spread_k = excess_k * unknown.between(0.06, 0.12, 0.2)
    # A floor's screed lies well under its water, while a radiator's steel is as warm.
    to_emitter_k = excess_k * (unknown.between(0.1, 0.4, 0.55) if is_floor else 0.03)
    surface_k = excess_k - half_spread_k - to_emitter_k
    exponent = 1.1 if is_floor else unknown.between(1.2, 1.3, 1.4)
    # The hours of design output that each holds over the room.
    water_h = unknown.between(0.25, 0.4, 0.7) * 2 ** unknown.rarely(0.2, 0.5, 1.5, 0)
    emitter_h = 3.5 * 2 ** unknown.between(-1, 0, 1.3) if is_floor else 0.25
    return {
        "emitter_size": design_kw / surface_k**exponent,
        "emitter_exponent": exponent,
        "radiant_share": unknown.rarely(0.5, 0, 0.4, 0),
        "emitter_kwh_per_k": emitter_h * design_kw / surface_k,
        "water_kwh_per_k": water_h * design_kw / excess_k,
        "water_to_emitter_kw_per_k": design_kw / to_emitter_k,
        "flow_k_per_kw": half_spread_k / design_kw,
    }


def design_flow_c(wet: WetSystem) -> float:
    """Without it, a curve that is set is taken to be about right."""
    heating = wet.heating
    if heating.design_flow_c or not heating.curve:
        return heating.design_flow_c or USUAL_DESIGN_FLOW_C[wet.emitter]
    outdoor_c, flow_c = np.transpose(heating.curve)
    line = np.polynomial.Polynomial.fit(outdoor_c, flow_c, deg=1)
    return max(float(line(heating.design_outdoor_c)), ROOM_C + 6)


def _pump(wet: WetSystem, pump: HeatPump, unknown: _Unknowns) -> dict[str, float]:
    heating = wet.heating
    cold_kw, freezing_kw, mild_kw = pump.capacity_kw_at(np.array([-7.0, 0.0, 7.0]))
    counts = heating.control == "degree_minutes"
    start_degree_minutes = unknown.between(30, 60, 120)
    return {
        "outdoor_damping_h": 2 ** unknown.between(-2, 1, 4),
        "heating_limit_c": heating.heating_limit_c,
        "highest_flow_c": heating.highest_flow_c,
        "counts_degree_minutes": counts,
        "start_degree_minutes": start_degree_minutes,
        "catch_up_k": 0.012 * 2 ** unknown.between(-1.3, 0, 1.2) if counts else 0,
        "flow_hysteresis_k": unknown.between(1.5, 2, 3.5),
        "least_off_minutes": pump.min_off_minutes or 10,
        "capacity_kw": freezing_kw,
        "capacity_per_k": (mild_kw - cold_kw) / 14 / freezing_kw,
        "least_kw": (pump.min_modulation or _USUAL_MIN_MODULATION) * freezing_kw,
        "carnot_share": wet.carnot_share,
        "source_coupling": 1.0,
        "start_loss_h": unknown.between(1, 3, 6) / 60,
        "standby_kw": unknown.between(0.01, 0.03, 0.06),
        "backup_kw": heating.backup_kw,
        "backup_degree_minutes": start_degree_minutes + unknown.between(300, 400, 800),
        "backup_below_c": 30 if counts else unknown.between(-7, 0, 5),
        "room_resolution_k": max(round(unknown.rarely(0.2, 0, 0.4, 0.1), 1), 0.01),
        "room_noise_k": unknown.rarely(0.4, 0, 0.06, 0.02),
        "flow_sensor_error_k": unknown.between(-1.5, 0, 1.5),
        "flow_sensor_sees_tank": unknown.rarely(0.35, 1, 1, 0),
    }


def _tank(wet: WetSystem, unknown: _Unknowns) -> dict[str, float]:
    tank = wet.tank or Tank(taps_kwh_per_day=0)
    loss_kw_per_k = 0.0022 * (tank.litres / 200) ** (2 / 3) * unknown.between(0.6, 1, 1.5)
    return {
        "has_tank": wet.tank is not None,
        "tank_kwh_per_k": tank.litres * WATER_KWH_PER_LITRE_K,
        "tank_top_share": unknown.between(0.35, 0.5, 0.6),
        "tank_sensor_height": unknown.between(0.05, 0.5, 0.9),
        "tank_loss_kw_per_k": loss_kw_per_k,
        "tank_setpoint_c": tank.setpoint_c,
        "tank_hysteresis_k": tank.hysteresis_k,
        "tank_power_share": unknown.between(0.5, 0.8, 1),
        "tank_approach_k": unknown.between(4, 6, 10),
        "tank_highest_c": max(unknown.between(55, 57, 62), tank.setpoint_c + 1),
        "taps_kwh_per_day": tank.taps_kwh_per_day,
    }


def _levers(wet: WetSystem, unknown: _Unknowns) -> dict[str, float]:
    is_sg_ready = wet.output.kind == "sg_ready"
    names = "follows_curve", "flow_c", "flow_k", "share", "share_slope"
    effects = _lever_effects(wet.output, wet.heating.flow_k_per_shift, unknown)
    return {f"lever_{name}": effect for name, effect in zip(names, effects, strict=True)} | {
        "lever_blocks_tank": is_sg_ready,
        "tank_boost_k": unknown.rarely(0.5, 0, 6, 0) if is_sg_ready else 0,
        "tank_lever_charges": wet.hot_water is not None and wet.hot_water.kind == "tank_charge",
    }


def _lever_effects(lever: Lever, k_per_shift: float, unknown: _Unknowns) -> tuple[float, ...]:
    match lever.kind:
        case "curve_shift":
            return 1, -k_per_shift * (lever.neutral or 0), k_per_shift, 1, 0
        case "flow_temperature":
            return 0, 0, 1, 1, 0
        case "power_cap":
            return 1, 0, 0, 0, 1 / lever.highest
        case "sg_ready":
            return 1, 0, unknown.between(2, 4, 6), 1, 1
        case _:
            return 0, 100, 0, 0, 1
