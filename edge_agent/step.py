"""One whole step of the agent as a pure function: readings and state in, writes and status out."""

from dataclasses import replace
from typing import NamedTuple

from heatpilot.edge_agent import health, status
from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.control import Decision, decide
from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.lever import Write
from heatpilot.edge_agent.outputs import heating, hot_water
from heatpilot.edge_agent.owner import wants_hot_water
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State
from heatpilot.shared.telemetry import LogRow


class StepResult(NamedTuple):
    state: State
    decision: Decision
    writes: dict[str, Write]  # by the lever's field in the state: "device", "tank"
    row: LogRow
    reason: str
    problems: list[str]


def act(
    setup: Setup, state: State, seen: Readings, now: Now
) -> tuple[Decision, dict[str, Write], State]:
    """A step without its reports, which is all that a plan needs."""
    decision, state = decide(setup, state, seen, now)
    if decision.tank is not None and setup.hot_water and wants_hot_water(state.owner, now):
        decision = replace(decision, tank=setup.hot_water.highest)
    writes = {}
    if setup.output.kind != "modulation":
        writes["device"], state = heating.write(setup, state, decision, seen)
    if setup.hot_water:
        writes["tank"], state = hot_water.write(setup.hot_water, state, decision, seen)
    return decision, writes, state


def step(setup: Setup, state: State, seen: Readings, now: Now) -> StepResult:
    decision, writes, state = act(setup, state, seen, now)
    symptoms = health.symptoms(setup, state, decision, seen)
    state = replace(state, closing=replace(state.closing, symptoms=symptoms))
    return StepResult(
        state,
        decision,
        writes,
        status.log_row(setup, state, seen, decision, writes, now),
        status.reason(state, seen, decision, writes.get("device")),
        status.problems_of(state, decision, writes) + health.problems(state, decision, seen),
    )
