"""The tank's lever: the actor's wish while all is well, and the pump's own setting otherwise."""

from dataclasses import replace

from heatpilot.edge_agent import lever
from heatpilot.edge_agent.control import Decision
from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.lever import Request, Write
from heatpilot.edge_agent.settings import HotWater
from heatpilot.edge_agent.state import Hygiene, State
from heatpilot.shared.steps import STEPS_PER_HOUR

_DISINFECTED_C = 60.0
# Any tank cools by more than its sensor's step in this time.
_STUCK_STEPS = 12 * STEPS_PER_HOUR


def write(tank: HotWater, state: State, decision: Decision, seen: Readings) -> tuple[Write, State]:
    tank_c, read_back = seen.measured.get("tank_c"), seen.tank_setpoint
    hygiene = _followed(state.opening.hygiene, tank_c, max(decision.counted_steps, 1))
    device = lever.observe(tank, state.tank, read_back, decision.counted_steps)
    if problem := lever.not_ready(tank, read_back, seen.has_tank_read_back):
        written, device = lever.let_go(device, problem)
        # Some pumps raise their own setpoint while they disinfect.
        if seen.busy_with == "hot water":
            written = written._replace(problem=None)
    else:
        why, problem = _why_hand_back(state, decision, seen, hygiene)
        limits, wanted = lever.limits_of(tank, device), decision.tank or 0.0
        keeps_hot = tank.needs_hygiene(hygiene.steps_since_hot)
        is_too_low = keeps_hot and min(wanted, device.written or wanted) < limits.neutral
        is_disinfecting = tank_c is not None and tank_c > tank.highest + 2 and seen.busy_with
        request = Request(
            wanted,
            why or ("hygiene" if is_too_low else None),
            holds=tank.kind == "tank_c" and bool(is_disinfecting),
            ceiling=limits.neutral if seen.cap < 1 else Request().ceiling,
        )
        written, device = lever.drive(tank, device, request, read_back, decision.counted_steps)
        written = written._replace(problem=written.problem or problem)
    if written.problem:
        written = written._replace(problem=f"hot water: {written.problem}")
    return written, replace(state, tank=device, closing=replace(state.closing, hygiene=hygiene))


def _followed(past: Hygiene, tank_c: float | None, steps: int) -> Hygiene:
    since_hot = None if past.steps_since_hot is None else past.steps_since_hot + steps
    return Hygiene(
        steps_since_hot=0 if tank_c is not None and tank_c >= _DISINFECTED_C else since_hot,
        tank_c=past.tank_c if tank_c is None else tank_c,
        unchanged_steps=past.unchanged_steps + 1 if tank_c in (None, past.tank_c) else 0,
    )


def _why_hand_back(
    state: State, decision: Decision, seen: Readings, hygiene: Hygiene
) -> tuple[str | None, str | None]:
    """And the problem, if it is the tank's own."""
    if state.owner.mode in ("shadow", "off"):
        return state.owner.mode, None
    if hygiene.tank_c is not None and "tank_c" not in seen.measured:
        return "fault", "its sensor is stale or missing, so the pump has its own setting"
    if hygiene.tank_c is not None and hygiene.unchanged_steps >= _STUCK_STEPS:
        return "fault", f"its sensor has stood at {hygiene.tank_c:g} for half a day; check it"
    if decision.cause == "actor" and decision.tank is None:
        return "fault", "this actor does not drive a tank; use the starter, or one for a wet home"
    is_sound = decision.cause == "actor" and seen.price and decision.weather.is_known
    return (None if is_sound else "fault"), None
