"""A decision in words for the owner, and in figures for the log."""

from datetime import datetime
from zoneinfo import ZoneInfo

from heatpilot.edge_agent import observer
from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.control import FALLBACKS, Decision
from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.lever import Write
from heatpilot.edge_agent.owner import target_c
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State
from heatpilot.shared.steps import STEP_H, STEPS_PER_HOUR
from heatpilot.shared.telemetry import LogRow

_REASONS = {
    "no_room": "The room sensor is stale, missing or wrong, so a weather curve heats",
    "no_actor": "There is no usable actor, so a thermostat heats",
    "bad_output": "The actor's output is not finite, so a thermostat heats",
    "untrusted_clock": "The clock is not trusted, so a thermostat holds the comfort target",
    "takeover": "The room stayed out of band under the actor, so a thermostat heats",
    "frost": "The room is at the frost limit, so the pump heats all it may",
    "overheat": "The room is at the overheat limit, so the pump gives the least heat that it can",
    "hold": "Holding the last command during {busy_with}",
    "boost": "Boost: heating to the top of the band",
    "off": "Off, but for frost protection",
}
_HAND_BACKS = {
    "no_room": "the room sensor is stale, missing or wrong",
    "still_room": "the room reading has not changed for hours",
    "summer": "the house needs no heat",
    "cooling": "it is cooling",
    "hot_water": "it is heating water",
    "guard": "the room is at the edge of its band",
    "off": "off would also stop the hot water",
    "not_ready": "it is not set up for this output",
}
_RATIONED = "the writes to the pump are spent for now, so its setting follows later"
_NOTABLE_PRICE_SHARE = 0.05


def log_row(
    setup: Setup,
    state: State,
    seen: Readings,
    decision: Decision,
    writes: dict[str, Write],
    now: Now,
) -> LogRow:
    cause, owner = decision.cause, state.owner
    write, tank = writes.get("device"), writes.get("tank")
    mode = "fallback" if cause in FALLBACKS else cause
    return LogRow(
        time=datetime.fromtimestamp(now.epoch_s, ZoneInfo(setup.timezone)).isoformat(),
        mode="shadow" if owner.mode == "shadow" else mode,
        modulation=decision.modulation,
        cause=cause,
        owner_mode=owner.mode,
        target_c=target_c(owner, setup.info.schedule),
        indoor_c=seen.indoor_c,
        believed_c=decision.indoor_c,
        indoor_is_doubted=observer.doubt(state.closing.room) is not None,
        outdoor_c=decision.weather.outdoor_c if decision.weather.is_known else None,
        solar_w_m2=next(iter(seen.solar_w_m2), None),
        price=next(iter(seen.price), None),
        price_hours=len(seen.price) * STEP_H,
        lower_c=decision.band.lower_c[0],
        upper_c=decision.band.upper_c[0],
        under_band_k=round(decision.under_band_k, 2),
        applied=decision.applied,
        applied_is_measured=seen.applied is not None,
        busy_with=seen.busy_with,
        cap=seen.cap,
        output=write.setting if write else None,
        output_kind=setup.output.kind,
        handed_back=write.handed_back if write else None,
        tank_output=tank.setting if tank else None,
        tank_handed_back=tank.handed_back if tank else None,
        export_price=next(iter(seen.export_price), None),
        clock_trusted=now.trusted,
        actor=setup.actor_id,
    ).model_copy(update=seen.measured)


def reason(
    state: State,
    seen: Readings,
    decision: Decision,
    write: Write | None,
    planned: str | None = None,
) -> str:
    """`planned` is what the plan gives as the actor's reason, if it shows one."""
    text = _REASONS.get(decision.cause) or planned or _why_the_actor(seen, decision)
    if write and write.handed_back in _HAND_BACKS:
        text = f"The pump has its own control, as {_HAND_BACKS[write.handed_back]}"
    if seen.cap < 1 and decision.modulation in (0, seen.cap):
        text += f", under a power cap of {seen.cap:.0%}"
    if write and write.is_rationed:
        text += f"; {_RATIONED}"
    if state.owner.mode == "shadow":
        text = f"In shadow mode, so nothing is sent. {text}"
    return text.format(busy_with=seen.busy_with) + "."


def problems_of(state: State, decision: Decision, writes: dict[str, Write]) -> list[str]:
    """Those of the decision itself. A takeover is none, unless the room stays out of band."""
    is_fault = decision.cause in FALLBACKS and decision.cause != "takeover"
    problems = [_REASONS[decision.cause]] if is_fault else []
    problems += [write.problem for write in writes.values() if write.problem]
    write = writes.get("device")
    if write and write.is_rationed and state.owner.mode in ("boost", "off"):
        problems.append(_RATIONED)
    return problems


def _why_the_actor(seen: Readings, decision: Decision) -> str:
    """The facts that best go with what the actor did. A network gives no reasons of its own."""
    assert decision.indoor_c is not None
    doing = f"Heating at {decision.modulation:.0%}" if decision.modulation else "Resting"
    coming_c = decision.band.lower_c[: 4 * STEPS_PER_HOUR].max()
    if decision.modulation and decision.indoor_c < coming_c:
        return f"{doing} to bring the room from {decision.indoor_c:.1f} to {coming_c:g} °C"
    if not seen.price:
        return f"{doing} for comfort alone, as no prices are known"
    mean = sum(seen.price) / len(seen.price)
    share_above = (seen.price[0] - mean) / max(abs(mean), 1e-9)
    if decision.modulation and share_above < -_NOTABLE_PRICE_SHARE:
        return f"{doing} while power is cheaper than in the hours ahead"
    if not decision.modulation and share_above > _NOTABLE_PRICE_SHARE:
        return f"{doing} while power is dearer than in the hours ahead"
    return f"{doing} with the room at {decision.indoor_c:.1f} °C"
