"""One lever of a real device: the owner's own setting, read-backs and repeats. Pure functions.

`Device.written` is None while the pump has its own setting. shared/levers.py rations the writes.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent.inputs.readings import ReadBack
from heatpilot.edge_agent.settings import DeviceLever
from heatpilot.edge_agent.state import Device
from heatpilot.shared import levers
from heatpilot.shared.levers import LeverLimits, LeverState
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR

_READ_BACK_DUE_STEPS = STEPS_PER_HOUR
_LATEST_ECHO_STEPS = 2 * STEPS_PER_HOUR
_RECENT_VALUES = 4


class Request(NamedTuple):
    """What a lever should do. See `levers.move`."""

    wanted: float = 0.0
    hand_back: str | None = None  # why the pump is to have its own control
    holds: bool = False  # it stays where it is
    is_stop: bool = False
    is_urgent: bool = False
    ceiling: float = math.inf
    pauses: bool = False  # less than neutral is allowed for two hours at a time


class Write(NamedTuple):
    """What to send to a device now, and what to leave with the broker."""

    send: float | None
    will: float | None  # the hand-back, for as long as the lever is away from it
    setting: float | None  # what the device holds after this, as far as is known
    handed_back: str | None = None
    is_rationed: bool = False  # the budget keeps it from what was wanted
    problem: str | None = None


def own_value(output: DeviceLever, device: Device) -> float | None:
    """What to write so that the pump has its own control back."""
    if output.resets or device.own_setting is None:
        return output.neutral
    return device.own_setting


def limits_of(output: DeviceLever, device: Device) -> LeverLimits:
    limits, own = output.lever.limits(), own_value(output, device)
    if own is None or output.expires:
        return limits._replace(neutral=output.lowest - output.step)
    # An owner who has lowered the cap meant it.
    highest = min(output.highest, own) if output.kind == "power_cap" else output.highest
    return limits._replace(neutral=own, highest=max(highest, output.lowest))


def as_held(
    output: DeviceLever, device: Device, *, not_below_own: bool = False
) -> tuple[LeverLimits, LeverState]:
    """The limits in force, and what the lever stands at."""
    limits = limits_of(output, device)
    if not_below_own:
        limits = limits._replace(lowest=min(limits.neutral, limits.highest))
    value = limits.neutral if device.written is None else device.written
    return limits, LeverState(value, device.spent_writes, device.blocked_steps)


def after_will(device: Device) -> Device:
    """The broker may have sent the will. That counts as a write, which may not have arrived."""
    if device.written is None:
        return device
    return replace(
        device,
        written=None,
        spent_writes=device.spent_writes + 1,
        recent_values=_with(device.recent_values, device.written),
        steps_since_write=0,
        must_repeat=True,
    )


def after_outage(device: Device) -> Device:
    """The broker, a bridge or Home Assistant is back, and may have missed the last write."""
    return replace(device, must_repeat=True) if device.recent_values else device


def observe(output: DeviceLever, device: Device, read_back: ReadBack | None, steps: int) -> Device:
    """The device `steps` later. While it is handed back, what it reports is the owner's setting."""
    if device.lever != (lever := f"{output.kind} {output.topic}"):
        device = Device(spent_writes=device.spent_writes) if device.lever else device
        device = replace(device, lever=lever)
    if steps:
        device = replace(
            device, steps_since_write=min(device.steps_since_write + steps, STEPS_PER_DAY)
        )
    if read_back is None and device.written is None and device.steps_since_write == STEPS_PER_DAY:
        # From now on a repeat could undo a change of the owner's.
        return replace(device, recent_values=())
    if read_back is None or not output.can_mean(read_back.value):
        return device
    if device.written is not None:
        # A device that ignores our writes may be left with an older one.
        is_stale = read_back.value != own_value(output, device) and not output.expires
        recent = _with(device.recent_values, read_back.value) if is_stale else device.recent_values
        return replace(device, recent_values=recent)
    if read_back.value == own_value(output, device):
        is_settled = device.steps_since_write >= _LATEST_ECHO_STEPS
        is_confirmed = read_back.age_steps < device.steps_since_write
        device = replace(device, must_repeat=False) if is_confirmed else device
        return replace(device, recent_values=()) if is_settled else device
    if read_back.value in device.recent_values or output.resets:
        return device
    return replace(device, own_setting=read_back.value, must_repeat=False)


def not_ready(output: DeviceLever, read_back: ReadBack | None, is_read_back: bool) -> str | None:
    """Why a write would not mean what the agent means by it."""
    if output.expires or output.resets:
        return None
    if read_back is None:
        return f"the pump has not reported its {output.kind} yet" if is_read_back else None
    if output.can_mean(read_back.value):
        return None
    return (
        f"the pump reports {read_back.value:g}, which is no {output.kind} from {output.lowest:g} "
        f"to {output.highest:g}; check its mode, and the range"
    )


def let_go(device: Device, problem: str) -> tuple[Write, Device]:
    """Without a write or a will. If the pump returns with a value of ours, it is handed back."""
    write = Write(None, None, None, "not_ready", problem=f"{problem}, so nothing is written")
    return write, replace(device, written=None)


def drive(
    output: DeviceLever, device: Device, request: Request, read_back: ReadBack | None, steps: int
) -> tuple[Write, Device]:
    """For a device that `observe` has seen, and that is ready."""
    limits = limits_of(output, device)
    limits = limits._replace(pauses=max(limits.pauses, request.pauses))
    expected = limits.neutral if device.written is None else device.written
    reported = _contradiction(output, device, read_back, expected)
    state = LeverState(
        np.float64(expected if reported is None else reported),
        np.float64(device.spent_writes),
        np.float64(device.blocked_steps),
    )
    for _ in range(steps):
        state = levers.a_step_later(limits, state)
    is_own = device.written is None
    if request.ceiling < limits.lowest:
        limits = limits._replace(lowest=output.step * math.floor(request.ceiling / output.step))
    moved = levers.move(
        limits,
        state,
        np.float64(expected if request.holds else request.wanted),
        hand_back=bool(request.hand_back) or (request.holds and is_own),
        is_stop=request.is_stop,
        is_urgent=request.is_urgent,
        ceiling=request.ceiling,
    )
    value, is_change = float(moved.value), bool(moved.spent_writes > state.spent_writes)
    if not is_change and not (value == limits.neutral and request.hand_back):
        value = expected
    own, is_handed_back = own_value(output, device), value == limits.neutral

    is_outdated = output.retains and is_handed_back and device.retained not in (None, own)
    is_repeat = value == expected and (is_change or device.must_repeat or is_outdated)
    may_repeat = state.spent_writes + 1 <= limits.burst_writes + limits.reserve_writes / 2
    sends = bool(may_repeat) if is_repeat else is_change
    if is_handed_back and output.expires and request.hand_back == "cooling":
        own = None
    device = replace(
        device,
        written=None if is_handed_back else value,
        spent_writes=float(state.spent_writes) + sends,
        blocked_steps=int(state.pause_steps),
    )
    if sends:
        device = replace(
            device,
            recent_values=_with(device.recent_values, device.written),
            steps_since_write=0,
            must_repeat=False,
            retained=own if output.retains and is_handed_back else device.retained,
        )

    send = own if is_handed_back else value
    problem = None
    if reported is not None:
        problem = f"the pump reports {reported:g}, but {expected:g} was written"
    is_short = abs(request.wanted - value) > (limits.highest - limits.lowest) / 4
    return Write(
        send=send if sends or (output.refresh_s and not is_handed_back) else None,
        will=None if is_handed_back else own_value(output, device),
        setting=send if reported is None else reported,
        handed_back=request.hand_back if is_handed_back else None,
        is_rationed=is_short
        and not (request.holds or request.hand_back or levers.can_afford(limits, moved)),
        problem=problem,
    ), device


def _contradiction(
    output: DeviceLever, device: Device, read_back: ReadBack | None, expected: float
) -> float | None:
    """The value that the device reports in place of ours, once it has had time to take that."""
    if read_back is None or abs(read_back.value - expected) <= output.step / 2:
        return None
    if device.written is None:
        is_left = read_back.value in device.recent_values and not (output.resets or output.expires)
        if not is_left:
            return None
    is_newer = read_back.age_steps < device.steps_since_write
    is_due = is_newer or device.steps_since_write >= _READ_BACK_DUE_STEPS
    return read_back.value if is_due else None


def _with(recent: tuple[float, ...], value: float | None) -> tuple[float, ...]:
    if value is None:
        return recent
    return (*(old for old in recent if old != value), value)[-_RECENT_VALUES:]
