"""Counts a rolled-out or learned actor's faults, so that one that keeps failing is withdrawn."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from heatpilot.edge_agent.control import Decision
from heatpilot.edge_agent.state import Probation, State
from heatpilot.shared.guard import TAKEOVER_STEPS
from heatpilot.shared.steps import DAY_S, STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.shared.topics import COLD_K

_CRASH = "the agent died or hung while it decided"
_BAD_OUTPUT = "its output was not finite"
_TAKEOVER = "it left the room out of band"
_COLD = "its limits kept the heat low in a cold room"
_STRIKES = {_CRASH: 4, _TAKEOVER: 4, _BAD_OUTPUT: 2, _COLD: 1}
_MOST_STRIKES = 8
_HEATING_BELOW_C = 15.0
_LONGEST_DECISION_S = 20
_MOST_WITHDRAWN = 32


def has_failed(probation: Probation) -> bool:
    return probation.strikes >= _MOST_STRIKES


def after_crash(probation: Probation) -> Probation:
    return _struck(probation, _CRASH)


def after_step(state: State, decision: Decision, cap: float) -> Probation:
    """An open window can look like a fault, so comfort counts only in the first week of heating."""
    probation = state.probation
    is_commanding = state.owner.mode != "shadow"
    is_on_trial = is_commanding and probation.heating_steps < STEPS_PER_WEEK
    if is_on_trial and decision.weather.outdoor_c < _HEATING_BELOW_C:
        probation = replace(probation, heating_steps=probation.heating_steps + 1)
    if decision.cause == "bad_output":
        return _struck(probation, _BAD_OUTPUT)
    if is_on_trial and state.closing.takeover_steps_left == TAKEOVER_STEPS:
        return _struck(probation, _TAKEOVER)
    if is_on_trial and _is_left_cold(state, decision, cap):
        return _struck(probation, _COLD)
    clean_steps = min(probation.clean_steps + 1, STEPS_PER_DAY)
    strikes = probation.strikes if clean_steps < STEPS_PER_DAY else 0
    return replace(probation, clean_steps=clean_steps, strikes=strikes)


def after_withdrawal(state: State) -> State:
    """Of the learned actor that is on probation."""
    withdrawn = (*state.withdrawn, str(state.probation.actor_id))[-_MOST_WITHDRAWN:]
    return replace(
        state,
        probation=Probation(),
        withdrawn=withdrawn,
        withdrawn_s=state.epoch_s,
        withdrawn_for=state.probation.last_fault,
    )


def withdrawal_notice(state: State) -> str | None:
    """For a day after a learned actor was withdrawn."""
    if state.withdrawn_s is None or abs((state.epoch_s or 0.0) - state.withdrawn_s) > DAY_S:
        return None
    return f"the learned actor {state.withdrawn[-1]} was withdrawn, as {state.withdrawn_for}"


def _struck(probation: Probation, fault: str) -> Probation:
    strikes = probation.strikes + _STRIKES[fault]
    return replace(probation, strikes=strikes, clean_steps=0, last_fault=fault)


def _is_left_cold(state: State, decision: Decision, cap: float) -> bool:
    """The guard cannot mend this: its limits and thermostat came with the actor."""
    before_c, now_c = state.opening.room.reading_c, state.closing.room.reading_c
    is_warming = before_c is None or now_c is None or now_c > before_c
    is_held_low = decision.cause in ("actor", "takeover") and decision.modulation < cap / 2
    return decision.under_band_k > COLD_K and is_held_low and not is_warming


class CrashMark:
    """A byte on disk that is set only while a decision is being made."""

    def __init__(self, path: Path) -> None:
        self._file: int | None = None
        self.was_set = False
        with suppress(OSError):  # the store reports a disk that fails
            self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            self.was_set = os.read(self._file, 1) == b"1"
        self._write(b"0")

    @contextmanager
    def deciding(self) -> Iterator[None]:
        """A hang ends the process, so that the will is sent and the agent is started again."""
        self._write(b"1")
        signal.alarm(_LONGEST_DECISION_S)
        yield
        signal.alarm(0)
        self._write(b"0")

    def _write(self, mark: bytes) -> None:
        if self._file is not None:
            with suppress(OSError):
                os.pwrite(self._file, mark, 0)
