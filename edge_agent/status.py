"""A decision in words for the owner, and in figures for the log."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.controller import FALLBACKS, Decision
from heatpilot.edge_agent.inputs import Readings
from heatpilot.edge_agent.owner import target_c
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State
from heatpilot.shared.steps import STEP_H, STEPS_PER_HOUR

_REASONS = {
    "no_room": "The room sensor is stale or missing, so a weather curve heats",
    "no_actor": "There is no usable actor, so a thermostat heats",
    "bad_output": "The actor's output is not finite, so a thermostat heats",
    "untrusted_clock": "The clock is not trusted, so a thermostat holds the comfort target",
    "takeover": "The room stayed out of band under the actor, so a thermostat heats",
    "frost": "The room is at the frost limit, so the pump heats all it may",
    "overheat": "The room is at the overheat limit, so the pump is off",
    "hold": "Holding the last command during {busy_with}",
    "boost": "Boost: heating to the top of the band",
    "off": "Off, but for frost protection",
}
_NOTABLE_PRICE_SHARE = 0.05


def describe(
    setup: Setup, state: State, seen: Readings, decision: Decision, now: Now
) -> dict[str, Any]:
    cause, owner = decision.cause, state.owner
    mode = "fallback" if cause in FALLBACKS else cause
    reason = _REASONS.get(cause) or _why_the_actor(seen, decision)
    if seen.cap < 1 and decision.modulation in (0, seen.cap):
        reason += f", under a power cap of {seen.cap:.0%}"
    if owner.mode == "shadow":
        reason = f"In shadow mode, so nothing is sent. {reason}"
    return {
        "time": datetime.fromtimestamp(now.epoch_s, ZoneInfo(setup.timezone)).isoformat(),
        "mode": "shadow" if owner.mode == "shadow" else mode,
        "modulation": decision.modulation,
        "reason": reason.format(busy_with=seen.busy_with) + ".",
        "cause": cause,
        "owner_mode": owner.mode,
        "target_c": target_c(owner, setup.info.schedule),
        "indoor_c": seen.indoor_c,
        "believed_c": decision.indoor_c,
        "outdoor_c": decision.outdoor_c if _knows_outdoors(seen) else None,
        "solar_w_m2": next(iter(seen.solar_w_m2), None),
        "price": next(iter(seen.price), None),
        "price_hours": len(seen.price) * STEP_H,
        "lower_c": float(decision.band.lower_c[0]),
        "upper_c": float(decision.band.upper_c[0]),
        "under_band_k": round(decision.under_band_k, 2),
        "applied": decision.applied,
        "applied_is_measured": seen.applied is not None,
        "busy_with": seen.busy_with,
        "cap": seen.cap,
        "output": state.device.written,
        "clock_trusted": now.trusted,
        "actor": setup.actor_id,
    }


def shortcomings(seen: Readings, decision: Decision) -> list[str]:
    """What is amiss with the inputs of this decision."""
    problems = [_REASONS[decision.cause]] if decision.cause in FALLBACKS else []
    if decision.indoor_c != seen.indoor_c:
        problems.append("the room reading does not fit the heat given, so an estimate stands in")
    if not seen.price:
        problems.append("there is no price for now")
    if not _knows_outdoors(seen):
        problems.append("there is no outdoor temperature")
    return problems


def _knows_outdoors(seen: Readings) -> bool:
    return seen.outdoor_c is not None or bool(seen.outdoor_ahead_c)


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
