"""The one pure function that decides: readings, state and time in; a decision and state out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent import room as room_model
from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs import Readings
from heatpilot.edge_agent.owner import Band, a_step_later, band_ahead
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import Owner, Room, State, Step
from heatpilot.shared.actor_file import ActorFile, Observation
from heatpilot.shared.actuators import all_commands, is_cold
from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import GuardState, PumpState, Rule, guard, limit_pump
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_S, STEPS_PER_HOUR

MEMORY_GAP_STEPS = 2 * STEPS_PER_HOUR
MOST_HELD_STEPS = 6
_WHOLE_STEP_S = STEP_S - 5
_OVERHEAT_BELIEVED_STEPS = 3
_CURVE_PREHEAT_STEPS = 6 * STEPS_PER_HOUR
_CURVE_MARGIN_K = 0.5
# With no news of the weather, a mild last reading fades towards freezing over a few days.
_UNSEEN_WARMTH_KEPT = 0.995

FALLBACKS = ("no_room", "no_actor", "bad_output", "untrusted_clock", "takeover", "frost")
_CAUSE_OF_RULE = {Rule.TAKEOVER: "takeover", Rule.FROST: "frost", Rule.OVERHEAT: "overheat"}


@dataclass(frozen=True)
class Decision:
    commands: tuple[float, ...]  # the compressor, then the fan and pump if the actor has them
    cause: str
    opens_step: bool  # the first decision in its slot
    counts_step: bool  # a whole step has passed since one was last counted
    indoor_c: float | None  # as believed
    outdoor_c: float
    applied: float | None
    band: Band
    modulation_per_k: float

    @property
    def modulation(self) -> float:
        return self.commands[0]

    @property
    def under_band_k(self) -> float:
        return 0.0 if self.indoor_c is None else max(self.band.lower_now_c - self.indoor_c, 0.0)


class _Proposal(NamedTuple):
    modulation: float  # NaN leaves the step to the thermostat
    cause: str


def decide(setup: Setup, state: State, seen: Readings, now: Now) -> tuple[Decision, State]:
    steps_passed = math.inf if state.epoch_s is None else now.slot - now.slot_at(state.epoch_s)
    opens_step = steps_passed != 0
    counts_step = opens_step and (
        state.dwell_from_s is None or now.steady_s - state.dwell_from_s >= _WHOLE_STEP_S
    )
    owner = a_step_later(state.owner) if opens_step else state.owner
    before = state.closing if opens_step else state.opening
    if state.actor_id != setup.actor_id or abs(steps_passed) > MEMORY_GAP_STEPS:
        before = replace(before, memory=())

    band = band_ahead(setup, owner, now)
    last_outdoor_c = min(before.outdoor_c, before.outdoor_c * _UNSEEN_WARMTH_KEPT)
    outdoor_c = _first_known(seen.outdoor_c, *seen.outdoor_ahead_c[:1], last_outdoor_c)
    applied = _first_known(seen.applied, *before.applied[:1], 0.0)
    # In shadow mode the pump follows its own controller, so only a sensor can say what it did.
    known_applied = seen.applied if owner.mode == "shadow" else applied
    slope = room_model.modulation_per_k(before.room, setup.info.modulation_per_k)
    # A longer gap may be a jump of the clock.
    steps = int(steps_passed) if 1 < steps_passed <= MEMORY_GAP_STEPS else 1
    room = room_model.follow(before.room, seen.indoor_c, outdoor_c, known_applied, slope, steps)
    indoor_c = _indoor_c(room, setup)

    wishes: Sequence[float] = ()
    memory = before.memory
    if setup.actor and indoor_c is not None:
        observation = _observe(setup.actor, before, seen, band, indoor_c, outdoor_c, applied)
        wishes, memory = _ask(setup.actor, observation, memory)
    if indoor_c is None:
        target_c = band.lower_c[:_CURVE_PREHEAT_STEPS].max() + _CURVE_MARGIN_K
        proposal = _Proposal(room_model.weather_curve(room, slope, target_c, outdoor_c), "no_room")
    else:
        proposal = _propose(owner, wishes, indoor_c, band, now)
    room_c = np.array(math.nan if indoor_c is None else indoor_c)
    cold = is_cold(room_c, band.lower_c)
    if seen.busy_with and before.held_steps < MOST_HELD_STEPS and not cold:
        proposal = _Proposal(state.closing.modulation, "hold")

    after, cause = _behind_guard(
        setup, replace(before, room=room), proposal, room_c, band, seen.cap
    )
    if not counts_step:
        after = _keep_dwell(setup, state.closing, after, 0.0 if cause == "overheat" else seen.cap)
    actuators = setup.actor.actuators if setup.actor else max(len(before.applied), 1)
    by_actor = np.array(cause == "actor")
    asked = np.array(wishes) if by_actor else np.zeros(actuators)
    commands = tuple(all_commands(np.array(after.modulation), asked, by_actor, cold).tolist())

    after = replace(
        after,
        memory=memory,
        applied=(0.0, *commands[1:]) if seen.busy_with == "hot water" else commands,
        held_steps=before.held_steps + 1 if seen.busy_with else 0,
        outdoor_c=outdoor_c,
        room=room,
    )
    switched = (after.modulation > 0) != (state.closing.modulation > 0)
    state = replace(
        state,
        decisions=state.decisions + 1,
        epoch_s=now.epoch_s,
        actor_id=setup.actor_id,
        opening=before,
        closing=after,
        owner=owner,
        dwell_from_s=now.steady_s if counts_step or switched else state.dwell_from_s,
    )
    facts = (indoor_c, outdoor_c, known_applied, band, slope)
    return Decision(commands, cause, opens_step, counts_step, *facts), state


def _first_known(*values: float | None) -> float:
    return next(value for value in values if value is not None)


def _indoor_c(room: Room, setup: Setup) -> float | None:
    """Even a doubted reading stops the heat for a while if it says that the room is too hot."""
    is_too_hot = room.reading_c is not None and room.reading_c >= setup.info.limits.overheat_c
    if is_too_hot and room.offset_steps <= _OVERHEAT_BELIEVED_STEPS and room.offset_k:
        return room.reading_c
    return room_model.believed_c(room)


def _observe(
    actor: ActorFile,
    before: Step,
    seen: Readings,
    band: Band,
    indoor_c: float,
    outdoor_c: float,
    applied: float,
) -> Observation:
    """Slots that are not known are left at zero: the actor fills them as it did in training."""
    forecasts = (seen.price, (outdoor_c, *seen.outdoor_ahead_c[1:]), seen.solar_w_m2)
    slots = np.zeros((len(forecasts), 1, HORIZON_SLOTS), dtype=np.float32)
    for row, forecast in zip(slots, forecasts, strict=True):
        row[0, : len(forecast)] = forecast
    return Observation(
        indoor_c=np.array([indoor_c]),
        applied=np.array([(applied, *before.applied[1:], 0.0, 0.0)[: actor.actuators]]),
        price=slots[0],
        outdoor_c=slots[1],
        solar_w_m2=slots[2],
        lower_c=band.lower_c[None],
        upper_c=band.upper_c[None],
        known_slots=np.array([[len(forecast) for forecast in forecasts]], dtype=np.float32),
        hour_of_week=np.array([band.hour_of_week]),
    )


def _ask(
    actor: ActorFile, observation: Observation, memory: tuple[float, ...]
) -> tuple[Sequence[float], tuple[float, ...]]:
    """The actor's wishes and next memory. If it fails, NaN and a fresh start."""
    past: Floats = np.array([memory]) if len(memory) == actor.memory_size else actor.empty_memory()
    try:
        outputs = actor.act(observation, past)
        wishes, next_memory = (output[0].tolist() for output in outputs)
        if len(wishes) == actor.actuators and math.isfinite(sum(wishes) + sum(next_memory)):
            return [min(max(wish, 0.0), 1.0) for wish in wishes], tuple(next_memory)
    except Exception:  # onnxruntime's errors share no narrower base
        pass
    return [math.nan], ()


def _propose(
    owner: Owner, wishes: Sequence[float], indoor_c: float, band: Band, now: Now
) -> _Proposal:
    if owner.mode == "off":
        return _Proposal(0.0, "off")
    if owner.mode == "boost":
        return _Proposal(float(indoor_c < band.upper_c.min()), "boost")
    if not now.trusted:
        return _Proposal(math.nan, "untrusted_clock")
    if not wishes:
        return _Proposal(math.nan, "no_actor")
    return _Proposal(wishes[0], "bad_output" if math.isnan(wishes[0]) else "actor")


def _behind_guard(
    setup: Setup, before: Step, proposal: _Proposal, indoor_c: Floats, band: Band, cap: float
) -> tuple[Step, str]:
    # A takeover is the actor's penalty. It ends when anything else is in control.
    under_actor = proposal.cause == "actor"
    guarded, rule = guard(
        setup.info.limits,
        room_model.steadied(setup.info.thermostat, before.room),
        GuardState(
            PumpState(np.array(before.modulation), np.array(before.steps_since_switch)),
            np.array(before.thermostat_integral),
            np.array(before.missed_steps * under_actor),
            np.array(before.takeover_steps_left * under_actor),
        ),
        np.array(proposal.modulation),
        indoor_c=indoor_c,
        lower_c=band.lower_c,
        upper_c=band.upper_c,
        cap=cap,
    )
    after = Step(
        modulation=float(guarded.pump.modulation),
        steps_since_switch=int(guarded.pump.steps_since_switch),
        thermostat_integral=float(guarded.thermostat_integral),
        missed_steps=int(guarded.missed_steps),
        takeover_steps_left=int(guarded.takeover_steps_left),
    )
    return after, _CAUSE_OF_RULE.get(Rule(int(rule)), proposal.cause)


def _keep_dwell(setup: Setup, current: Step, wanted: Step, cap: float) -> Step:
    """Part of a step does not count towards the minimum on and off times."""
    pump = PumpState(np.array(current.modulation), np.array(max(current.steps_since_switch - 1, 0)))
    modulation, steps = limit_pump(setup.info.limits, pump, np.array(wanted.modulation), cap)
    return replace(wanted, modulation=float(modulation), steps_since_switch=int(steps))
