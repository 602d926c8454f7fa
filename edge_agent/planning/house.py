"""A small model of a house and its pump: room, fabric and emitters, behind a weather curve.

Heat is counted in kelvin: the lift over outdoors that it would hold for good. Only the meters need
the heat loss, so a home without them has a model all the same. Every figure may be a number, or an
array of variants.
"""

from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent import lever
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State
from heatpilot.shared.levers import SG_BLOCK, Array
from heatpilot.shared.steps import STEP_H

_ROOM_SHARE_OF_LOSS = _ROOM_SHARE_OF_SUN = 0.5
_USUAL_HEAT_K, _EMITTER_EXPONENT = 15.0, 0.82
_PIVOT_C = 3.0
_ANY_FLOW_C, _SG_RECOMMEND_K = 200.0, 4.0
_PASSING_GAINS_H = 6.0


class HouseState(NamedTuple):
    """What changes from step to step."""

    room_c: Array
    fabric_c: Array
    emitted_k: Array
    passing_gains_k: Array  # guests, a stove, wind or an open window; they fade
    damped_outdoor_c: Array  # as the pump smooths its sensor


class Figures(NamedTuple):
    """What the house and its pump are like. Those up to `gains_k` are positive."""

    loss_kw_per_k: Array
    fabric_h: Array  # its heat capacity over the heat loss
    room_h: Array
    coupling: Array  # of room and fabric, over the heat loss
    emitter_h: Array
    emitter_k_per_k: Array  # how far the emitters stand over the room, for their heat
    flow_k_per_k: Array  # and the flow over the emitters
    sun_k_per_kw_m2: Array
    capacity_k: Array
    carnot_share: Array
    flow_k_per_shift: Array
    damping_h: Array
    gains_k: Array
    noon_gains_k: Array  # these two give the gains a daily course
    evening_gains_k: Array
    curve_room_c: Array  # what the pump's own curve holds, at 3 °C outdoors and without sun
    curve_tilt: Array  # by how much it is too steep
    flow_sensor_error_k: Array
    standby_kw: Array


class Ambient(NamedTuple):
    outdoor_c: float
    solar_w_m2: float
    hour: float  # local


class Drive(NamedTuple):
    """What a lever does to the pump. The defaults leave it alone."""

    shift: Array = 0.0
    flow_c: Array = 0.0  # above 0, it replaces the curve
    most_share: Array = 1.0  # of the pump's capacity


class PumpOutput(NamedTuple):
    """Of the pump, while it heats the house."""

    heat_kw: Array
    power_kw: Array
    flow_c: Array


def cop(figures: Figures, flow_c: Array, outdoor_c: float) -> Array:
    return figures.carnot_share * (flow_c + 273.15) / np.maximum(flow_c - outdoor_c + 3, 15.0)


def settled(figures: Figures, room_c: Array, outdoor_c: float) -> HouseState:
    """A house that has long been held at `room_c`."""
    lift_k = room_c - outdoor_c
    fabric_c = room_c - (1 - _ROOM_SHARE_OF_LOSS) * lift_k / figures.coupling
    return HouseState(room_c, fabric_c, np.maximum(lift_k - figures.gains_k, 0.0), 0.0, outdoor_c)


def advance(
    figures: Figures,
    house: HouseState,
    around: Ambient,
    drive: Drive,
    heating_share: Array,
    uneven_k: Array = 0.0,
) -> tuple[HouseState, PumpOutput]:
    """One step, of which hot water leaves `heating_share` to the house.

    A real pump starts and stops. `uneven_k` is by how much its heat misses the smooth one.
    """
    room_c, emitted_k, outdoor_c = house.room_c, house.emitted_k, around.outdoor_c
    damping = STEP_H / (STEP_H + figures.damping_h)
    damped_c = house.damped_outdoor_c + damping * (outdoor_c - house.damped_outdoor_c)
    target_c = _curve_c(figures, damped_c) + figures.flow_k_per_shift * drive.shift
    target_c = target_c + (drive.flow_c > 0) * (drive.flow_c - target_c)

    # The pump gives the heat that brings its flow to the target by the step's end.
    emitter_rate = STEP_H / (STEP_H + figures.emitter_h)
    idle_c = room_c + _emitter_excess_k(figures, (1 - emitter_rate) * emitted_k)
    flow_k_per_k = figures.flow_k_per_k + _EMITTER_EXPONENT * emitter_rate * figures.emitter_k_per_k
    most_k = drive.most_share * figures.capacity_k * (1 + 0.015 * outdoor_c)
    heat_k = np.minimum(_soft_positive((target_c - idle_c) / flow_k_per_k), most_k)
    heat_k = heat_k + uneven_k
    emitted_k = emitted_k + emitter_rate * (heating_share * heat_k - emitted_k)
    flow_c = idle_c + flow_k_per_k * heat_k

    angle = around.hour * np.pi / 12
    gains_k = figures.gains_k + house.passing_gains_k
    gains_k -= figures.noon_gains_k * np.cos(angle) + figures.evening_gains_k * np.sin(angle)
    sun_k = figures.sun_k_per_kw_m2 * (around.solar_w_m2 / 1000)
    to_room_k = emitted_k + gains_k + _ROOM_SHARE_OF_SUN * sun_k
    to_room_k += _ROOM_SHARE_OF_LOSS * (outdoor_c - room_c)
    to_room_k += figures.coupling * (house.fabric_c - room_c)
    room_c = room_c + STEP_H * to_room_k / (figures.room_h + STEP_H * figures.coupling)
    to_fabric_k = (1 - _ROOM_SHARE_OF_SUN) * sun_k + figures.coupling * (room_c - house.fabric_c)
    to_fabric_k += (1 - _ROOM_SHARE_OF_LOSS) * (outdoor_c - room_c)
    fabric_c = house.fabric_c + STEP_H * to_fabric_k / (
        figures.fabric_h + STEP_H * figures.coupling
    )

    passing_k = house.passing_gains_k * (1 - STEP_H / _PASSING_GAINS_H)
    heat_kw = figures.loss_kw_per_k * heat_k
    power_kw = heat_kw / cop(figures, flow_c, outdoor_c) + figures.standby_kw
    return HouseState(room_c, fabric_c, emitted_k, passing_k, damped_c), PumpOutput(
        heat_kw, power_kw, flow_c
    )


def _curve_c(figures: Figures, outdoor_c: Array) -> Array:
    """The pump's own, as the flow that this house needs, set somewhat high, low or steep."""
    heat_k = figures.curve_room_c - outdoor_c - figures.gains_k
    heat_k = heat_k + figures.curve_tilt * (_PIVOT_C - outdoor_c)
    return figures.curve_room_c + _emitter_excess_k(figures, heat_k) + figures.flow_k_per_k * heat_k


def _emitter_excess_k(figures: Figures, emitted_k: Array) -> Array:
    share = (np.maximum(emitted_k, -0.9) + 1) / _USUAL_HEAT_K
    return figures.emitter_k_per_k * _USUAL_HEAT_K * share**_EMITTER_EXPONENT


def _soft_positive(heat_k: Array) -> Array:
    """With a slope near 0 too, so that the filter can correct a pump that it thinks is off."""
    return np.logaddexp(heat_k, 0.0)


def drive_of(setup: Setup, state: State) -> Drive:
    """What the heating's lever does to the pump, as it stands after a decision."""
    output, written = setup.output, state.device.written
    if output.kind == "modulation":
        is_alone = state.owner.mode == "shadow"
        return Drive() if is_alone else Drive(0.0, _ANY_FLOW_C, state.closing.modulation)
    if written is None:
        return Drive()
    if output.kind == "curve_shift":
        return Drive(shift=written - lever.limits_of(output, state.device).neutral)
    if output.kind == "flow_temperature":
        return Drive(flow_c=written)
    if output.kind == "sg_ready":
        return Drive(most_share=0.0) if written == SG_BLOCK else Drive(shift=_SG_RECOMMEND_K)
    at_none, at_full = output.scale or (0.0, output.highest)
    return Drive(most_share=max((written - at_none) / (at_full - at_none), 0.0))
