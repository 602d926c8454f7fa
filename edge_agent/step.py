"""One whole step of the agent as a pure function: readings and state in, writes and status out."""

from dataclasses import replace
from typing import NamedTuple

from heatpilot.edge_agent import health, status
from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.control import Decision, decide
from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.outputs import heating
from heatpilot.edge_agent.outputs.lever import Write
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State
from heatpilot.shared.telemetry import LogRow


class StepResult(NamedTuple):
    state: State
    decision: Decision
    write: Write | None  # None with plain modulation
    row: LogRow
    reason: str
    problems: list[str]


def step(setup: Setup, state: State, seen: Readings, now: Now) -> StepResult:
    decision, state = decide(setup, state, seen, now)
    write = None
    if setup.output.kind != "modulation":
        write, state = heating.write(setup, state, decision, seen)
    symptoms = health.symptoms(setup, state, decision, seen)
    state = replace(state, closing=replace(state.closing, symptoms=symptoms))
    problems = status.problems_of(state, decision, write) + health.problems(state, decision, seen)
    row = status.log_row(setup, state, seen, decision, write, now)
    return StepResult(
        state, decision, write, row, status.reason(state, seen, decision, write), problems
    )
