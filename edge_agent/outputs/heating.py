"""Turns a decision into a value of the heating lever, or hands the pump its own control back."""

import math
from dataclasses import replace

import numpy as np

from heatpilot.edge_agent import lever, observer
from heatpilot.edge_agent.control import Decision
from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.lever import Request, Write
from heatpilot.edge_agent.settings import Output
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State
from heatpilot.shared.levers import (
    MOST_BOOST,
    SG_BLOCK,
    SG_NORMAL,
    SG_RECOMMEND,
    LeverLimits,
    can_afford,
    keep_in_band,
    limit_boost,
)

_NOMINAL_ROOM_C = 20.0
_SG_RECOMMEND_K = 5.0
_STOP_MODULATION = 0.02
_FROST_HYSTERESIS_K = 1.0

OFF_NEEDS_A_LEVER = (
    "off would also stop the hot water through this output, so the pump {what}; "
    "switch the heating off at the pump, or set heats_water = false if it makes none"
)


def write(setup: Setup, state: State, decision: Decision, seen: Readings) -> tuple[Write, State]:
    output, steps = setup.output, decision.counted_steps
    # A flow that the pump sets for itself is, for the time being, that of its hot water.
    read_back = None if seen.busy_with and (output.expires or output.resets) else seen.setpoint
    device = lever.observe(output, state.device, read_back, steps)
    if problem := not_ready(output, seen):
        written, device = lever.let_go(device, problem)
        if state.owner.mode == "shadow":
            written = written._replace(handed_back="shadow")
    else:
        limits = lever.limits_of(output, device)
        request, problem = _request(setup, limits, replace(state, device=device), decision, seen)
        written, device = lever.drive(output, device, request, read_back, steps)
        written = written._replace(problem=written.problem or problem)

    # The actor is told what the device's setting should come to, until a sensor says better.
    closing, limits = state.closing, lever.limits_of(output, device)
    if seen.busy_with != "hot water":
        is_own = device.written is None and not written.problem
        setting = None if is_own else written.setting
        applied = _modulation_at(output, limits, setting, decision)
        closing = replace(closing, applied=(applied, *closing.applied[1:]))
    return written, replace(state, device=device, closing=closing)


def not_ready(output: Output, seen: Readings) -> str | None:
    if not seen.ready:
        return f"the pump has not said that it is set up for a {output.kind}"
    if seen.follows_room:
        return f"the pump follows a room thermostat, and would take a {output.kind} for its target"
    return lever.not_ready(output, seen.setpoint, seen.has_read_back)


def _request(
    setup: Setup, limits: LeverLimits, state: State, decision: Decision, seen: Readings
) -> tuple[Request, str | None]:
    """And what keeps the lever from doing as it should."""
    output, mode = setup.output, state.owner.mode
    if mode == "shadow":
        return Request(hand_back="shadow"), None
    stops_water = output.heats_water and output.kind in ("power_cap", "sg_ready")
    # A blocked pump cannot say that it wants to heat water.
    pauses = stops_water and (output.kind == "sg_ready" or not seen.knows_hot_water)
    wanted = decision.heating
    if wanted is None:
        wanted = _value_for(output, limits, decision.modulation, decision)
    request = Request(
        wanted,
        _why_hand_back(output, stops_water, state, decision, seen),
        holds=decision.cause == "hold",
        is_stop=decision.heating is None and decision.modulation < _STOP_MODULATION,
        is_urgent=decision.cause in ("overheat", "frost"),
        pauses=pauses,
    )
    problem = None
    if mode == "off":
        is_thawing = decision.indoor_c is not None and (
            decision.indoor_c < setup.info.limits.frost_c + _FROST_HYSTERESIS_K
        )
        holds = is_thawing and state.device.written == limits.highest and not request.is_urgent
        request = request._replace(holds=holds)
        if pauses and not state.closing.is_summer:
            what = "heats as usual" if output.kind == "sg_ready" else "heats half of the time"
            problem = OFF_NEEDS_A_LEVER.format(what=what)
    elif mode != "boost":
        request = _guarded(output, limits, state, decision, request)
    if seen.cap < 1:
        request, problem = _under_cap(output, limits, request, decision, seen.cap, problem)
    return request, problem


def _guarded(
    output: Output, limits: LeverLimits, state: State, decision: Decision, request: Request
) -> Request:
    """With the room at the edge of its band, no wished or held value takes it further.

    Inside the band, a wet actor's boost is limited.
    """
    if decision.indoor_c is None or request.is_urgent or request.hand_back:
        return request
    _, held = lever.as_held(output, state.device)
    stays = state.device.written is not None and (request.holds or not can_afford(limits, held))
    if output.kind == "flow_temperature":
        limits = limits._replace(neutral=_own_flow_c(output, decision))
    indoor_c = np.array(decision.indoor_c)
    if decision.heating is not None:
        most = np.array(limits.neutral + MOST_BOOST.get(output.kind, math.inf))
        gentle = limit_boost(np.array(request.wanted), most, indoor_c, decision.band[0])
        request = request._replace(wanted=float(gentle))
    value = held.value if stays else request.wanted
    guarded = keep_in_band(limits, np.array(value), indoor_c, *decision.band[:2])
    if guarded == value:
        return request
    if guarded == limits.neutral or (stays and value > limits.neutral):
        return request._replace(hand_back="guard")
    return request._replace(wanted=limits.lowest, is_stop=True)


def _why_hand_back(
    output: Output, stops_water: bool, state: State, decision: Decision, seen: Readings
) -> str | None:
    mode, closing = state.owner.mode, state.closing
    if seen.is_cooling:
        return "cooling"
    if stops_water and seen.busy_with == "hot water":
        return "hot_water"
    if decision.cause == "frost":
        return None
    if mode == "off":
        is_blocking = output.kind == "sg_ready" or closing.is_summer
        return "off" if stops_water and is_blocking else None
    if decision.indoor_c is None or closing.room.offset_k:
        return "no_room"
    if mode == "boost":
        return None
    if closing.is_summer:
        return "summer"
    return "still_room" if observer.may_be_stuck(closing.room) else None


def _under_cap(
    output: Output,
    limits: LeverLimits,
    request: Request,
    decision: Decision,
    cap: float,
    problem: str | None,
) -> tuple[Request, str | None]:
    """Only a power cap can enforce a grid's cap. The other levers ask for no more than it."""
    if output.kind == "power_cap":
        at_none, span = _line(output, limits, decision, _NOMINAL_ROOM_C)
        ceiling = at_none + span * cap
        if ceiling < output.lowest_under_cap:
            least = (output.lowest_under_cap - at_none) / span
            problem = f"the pump cannot be capped under {least:.0%}, but the cap is {cap:.0%}"
        return request._replace(ceiling=max(ceiling, output.lowest_under_cap)), problem
    if request.hand_back in ("cooling", "summer") and cap > 0:
        return request, problem
    is_over = _modulation_at(output, limits, None, decision) > cap or cap == 0
    if output.kind == "sg_ready":
        if is_over:
            request = Request(SG_BLOCK, is_urgent=True, pauses=True)
        return request._replace(ceiling=SG_NORMAL), problem
    at_none, span = _line(output, limits, decision, _NOMINAL_ROOM_C)
    # In coarse steps, so that the ceiling does not follow every change of the weather.
    coarse = 2 * output.step
    ceiling = math.ceil((at_none + span * cap) / coarse) * coarse if cap else output.lowest
    if request.hand_back and is_over and output.kind == "flow_temperature":
        request = Request(ceiling, is_urgent=True)
    return request._replace(ceiling=max(ceiling, output.lowest)), problem


def _line(
    output: Output, limits: LeverLimits, decision: Decision, room_c: float | None
) -> tuple[float, float]:
    """The device's value at no modulation, and what full modulation adds to it."""
    if output.kind == "power_cap":
        at_none, at_full = output.scale or (output.lowest, output.highest)
        return at_none, at_full - at_none
    # An emitter's heat is in proportion to how much warmer than the room its water is.
    room_c = output.curve_room_c if room_c is None else room_c
    if output.kind == "flow_temperature":
        return room_c, _span_k(output)
    return limits.neutral + room_c - _own_flow_c(output, decision), _span_k(output)


def _span_k(output: Output) -> float:
    """How much warmer than the room the flow is at full modulation."""
    return output.flow_at_full_c - _NOMINAL_ROOM_C


def _own_flow_c(output: Output, decision: Decision) -> float:
    """The flow of the pump's own curve, as the heat balance has it."""
    return output.curve_room_c + _span_k(output) * _own_modulation(output, decision)


def _own_modulation(output: Output, decision: Decision) -> float:
    """What the pump's own curve gives, with the room where it should be."""
    return decision.balance.holding(output.curve_room_c, decision.weather.outdoor_c, 0.0)


def _value_for(output: Output, limits: LeverLimits, modulation: float, decision: Decision) -> float:
    if modulation < _STOP_MODULATION:
        return output.lowest
    at_none, span = _line(output, limits, decision, decision.indoor_c)
    value = at_none + span * modulation
    if output.kind == "sg_ready":
        return SG_RECOMMEND if value > _SG_RECOMMEND_K / 2 else SG_NORMAL
    return output.highest if decision.cause == "frost" else value


def _modulation_at(
    output: Output, limits: LeverLimits, value: float | None, decision: Decision
) -> float:
    """A guess at what the pump runs at. None is its own control."""
    room_c = output.curve_room_c if decision.indoor_c is None else decision.indoor_c
    span_k = _span_k(output)
    modulation = _own_modulation(output, decision) + (output.curve_room_c - room_c) / span_k
    if value is not None:
        if output.kind == "sg_ready":
            value = -math.inf if value == SG_BLOCK else value * _SG_RECOMMEND_K
        at_none, span = _line(output, limits, decision, room_c)
        by_lever = (value - at_none) / span
        # A cap only takes heat away, from a curve that may well be set high.
        is_cap = output.kind == "power_cap"
        modulation = min(by_lever, modulation + _SG_RECOMMEND_K / span_k) if is_cap else by_lever
    return min(max(modulation, 0.0), 1.0)
