"""Turns a modulation into what a real pump accepts, and rations the writes."""

import math
from dataclasses import replace
from typing import NamedTuple

from heatpilot.edge_agent.controller import Decision
from heatpilot.edge_agent.inputs import Readings
from heatpilot.edge_agent.settings import Output
from heatpilot.edge_agent.state import Device
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR

_NOMINAL_ROOM_C = 20.0
_HYSTERESIS_STEPS = 0.8
_BURST_SHARE = 0.25
_SCARCE_SHARE_OF_RANGE = 0.2

SG_BLOCK, SG_NORMAL, SG_RECOMMEND = -1.0, 0.0, 1.0
SG_LONGEST_BLOCK_STEPS = 2 * STEPS_PER_HOUR
_SG_RECOMMEND_K = 5.0


class Plan(NamedTuple):
    device: Device
    send: float | None
    applied: float | None  # the modulation that the device's setting should come to
    problem: str | None = None


def payload(output: Output, value: float) -> str:
    if output.kind == "sg_ready":
        return output.sg_payloads[round(value - SG_BLOCK)]
    return f"{value:zg}"


def not_ready(output: Output) -> str:
    return f"the pump has not said that it is set up for a {output.kind}"


def plan_write(output: Output, device: Device, decision: Decision, seen: Readings) -> Plan:
    if decision.counts_step:
        earned = output.writes_per_day * (1 - _BURST_SHARE) / STEPS_PER_DAY
        device = replace(
            device,
            spent_writes=max(device.spent_writes - earned, 0.0),
            blocked_steps=_blocked_steps(output, device),
        )
    if not seen.ready:
        unready = f"{not_ready(output)}, so nothing is written"
        return Plan(replace(device, written=None), None, None, unready)

    problem = None
    if seen.setpoint is not None and output.kind != "sg_ready" and decision.counts_step:
        if device.written is not None and abs(seen.setpoint - device.written) > output.step / 2:
            problem = f"the pump reports {seen.setpoint:g}, but {device.written:g} was written"
        if problem or device.written is None:
            # The same topic may hold a setting of another kind, which is no place to ramp from.
            is_ours = output.lowest <= seen.setpoint <= output.highest
            device = replace(device, written=seen.setpoint if is_ours else None)

    wanted = _wanted(output, device, decision)
    value = _worth_writing(output, device, wanted, is_stop=decision.modulation == 0)
    if decision.cause == "hold":
        value = None
    if value is not None:
        spent_writes = device.spent_writes + (output.refresh_s is None)
        device = replace(device, written=value, spent_writes=spent_writes)
    elif output.refresh_s:
        value = device.written
    applied = None if device.written is None else _modulation_at(output, device.written, decision)
    return Plan(device, value, applied, problem)


def _blocked_steps(output: Output, device: Device) -> int:
    """Counts up through the longest block, and on through a rest of the same length."""
    is_blocked = output.kind == "sg_ready" and device.written == SG_BLOCK
    if is_blocked or device.blocked_steps >= SG_LONGEST_BLOCK_STEPS:
        return (device.blocked_steps + 1) % (2 * SG_LONGEST_BLOCK_STEPS)
    return max(device.blocked_steps - 1, 0)


def _line(output: Output, decision: Decision) -> tuple[float, float]:
    """The device's value at no modulation, and what full modulation adds to it."""
    if output.kind == "power_cap":
        return output.lowest, output.highest - output.lowest
    # An emitter's heat is in proportion to how much warmer than the room its water is.
    room_c = output.curve_room_c if decision.indoor_c is None else decision.indoor_c
    span_k = output.flow_at_full_c - _NOMINAL_ROOM_C
    if output.kind == "flow_temperature":
        return room_c, span_k
    holding = decision.modulation_per_k * (output.curve_room_c - decision.outdoor_c)
    return room_c - (output.curve_room_c + span_k * min(max(holding, 0), 1)), span_k


def _wanted(output: Output, device: Device, decision: Decision) -> float:
    at_none, span = _line(output, decision)
    value = at_none + span * decision.modulation
    if output.kind == "sg_ready":
        may_block = decision.cause != "no_room" and device.blocked_steps < SG_LONGEST_BLOCK_STEPS
        if decision.modulation == 0 and may_block:
            return SG_BLOCK
        return SG_RECOMMEND if decision.modulation and value > _SG_RECOMMEND_K / 2 else SG_NORMAL
    if decision.modulation == 0:
        return output.lowest
    # With the room unknown, the pump's own curve is the least that it should do.
    if decision.cause == "no_room" and output.kind != "flow_temperature":
        value = max(value, output.neutral or 0.0)
    return min(max(value, output.lowest), output.highest)


def _modulation_at(output: Output, value: float, decision: Decision) -> float:
    if output.kind == "sg_ready":
        value = -math.inf if value == SG_BLOCK else value * _SG_RECOMMEND_K
    at_none, span = _line(output, decision)
    return min(max((value - at_none) / span, 0.0), 1.0)


def _worth_writing(output: Output, device: Device, wanted: float, is_stop: bool) -> float | None:
    """The value on the device's own steps, if the change earns one of the day's writes."""
    current = device.written
    least_change = _HYSTERESIS_STEPS * output.step
    if output.refresh_s is None:
        burst = max(output.writes_per_day * _BURST_SHARE, 2)
        # Less heat is written only while a write remains to take it back.
        falls = wanted < ((output.neutral or 0.0) if current is None else current)
        if device.spent_writes + 1 + falls > burst:
            return None
        scarcity = device.spent_writes / burst
        least_change += scarcity * _SCARCE_SHARE_OF_RANGE * (output.highest - output.lowest) / 2
    if current is not None and abs(wanted - current) < least_change:
        return None
    # A steep fall stops the compressor, which is right only where a stop is what was decided.
    if current is not None and output.max_drop and not is_stop:
        wanted = max(wanted, current - output.max_drop)
    stepped = output.lowest + round((wanted - output.lowest) / output.step) * output.step
    return min(stepped, output.highest)
