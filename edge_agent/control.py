"""Chooses the modulation: the actor's behind the guard, or a fallback's. A pure function."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent import demand, observer, outdoors, proposal
from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.demand import HeatBalance
from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.outdoors import Weather
from heatpilot.edge_agent.owner import BandAhead, a_step_later, band_ahead
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import Owner, Room, State, Step
from heatpilot.shared.actuators import all_commands, is_cold
from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import GuardState, Limits, PumpState, Rule, guard, limit_pump
from heatpilot.shared.steps import STEP_S, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.thermostat import Thermostat

MEMORY_GAP_STEPS = 2 * STEPS_PER_HOUR
_WET_MEMORY_GAP_STEPS = 2 * STEPS_PER_DAY
MOST_HELD_STEPS = 6
_WHOLE_STEP_S = STEP_S - 5
# Even a doubted reading is obeyed for so long, if it is past the overheat or the frost limit.
_OVERHEAT_BELIEVED_STEPS, _FROST_BELIEVED_STEPS = 3, 8
_CURVE_PREHEAT_STEPS = 6 * STEPS_PER_HOUR
_CURVE_MARGIN_K, _FROST_MARGIN_K = 1.0, 3.0
_LARGEST_HEEDED_LEAP_K, _DOUBTED_ALLOWANCE_K, _MOST_NUDGE_K = 6.0, 2.0, 1.2
_CATCH_UP_LIFT_PER_K, _MOST_CATCH_UP_K = 6.0, 3.0
# Of an error, the share that a thermostat may mend in one step. Past 1 it overshoots.
_MOST_MENDED_SHARE = 0.6
_SUMMER_FROM_C, _SUMMER_UNTIL_C, _WARM_ROOM_SUMMER_C = 15.0, 14.0, 12.0

FALLBACKS = ("no_room", "no_actor", "bad_output", "untrusted_clock", "takeover", "frost")
_CAUSE_OF_RULE = {Rule.TAKEOVER: "takeover", Rule.FROST: "frost", Rule.OVERHEAT: "overheat"}


@dataclass(frozen=True)
class Decision:
    commands: tuple[float, ...]  # the compressor, then the fan and pump if the actor has them
    cause: str
    opens_step: bool  # the first decision in its slot
    counted_steps: int  # whole steps that have passed since some were last counted
    indoor_c: float | None  # as believed
    weather: Weather
    applied: float | None
    band: BandAhead
    balance: HeatBalance
    # The actor's own wishes for the levers, where it has such and is in control.
    heating: float | None = None
    tank: float | None = None

    @property
    def modulation(self) -> float:
        return self.commands[0]

    @property
    def under_band_k(self) -> float:
        return 0.0 if self.indoor_c is None else max(self.band.lower_now_c - self.indoor_c, 0.0)


class _Choice(NamedTuple):
    modulation: float  # NaN leaves the step to the thermostat
    cause: str


def decide(setup: Setup, state: State, seen: Readings, now: Now) -> tuple[Decision, State]:
    steps_passed = math.inf if state.epoch_s is None else now.slot - now.slot_at(state.epoch_s)
    opens_step = steps_passed != 0
    counted_steps = _counted_steps(state, now, steps_passed)
    owner = a_step_later(state.owner) if opens_step else state.owner
    before = state.closing if opens_step else state.opening
    # An actor for a wet home remembers days of its habits, which a short gap does not outdate.
    memory_steps = _WET_MEMORY_GAP_STEPS if setup.drives_levers else MEMORY_GAP_STEPS
    if state.actor_id != setup.actor_id or abs(steps_passed) > memory_steps:
        before = replace(before, memory=())

    band = band_ahead(setup, owner, now)
    # A longer gap may be a jump of the clock. What room and weather did meanwhile is not known.
    is_gap = abs(steps_passed) > MEMORY_GAP_STEPS
    past_weather = outdoors.after_gap(before.outdoors) if is_gap else before.outdoors
    weather, outdoors_after = outdoors.follow(past_weather, seen, band.lower_now_c)
    balance = demand.heat_balance(before.demand, setup.info.modulation_per_k)
    applied = next(share for share in (seen.applied, *before.applied[:1], 0.0) if share is not None)
    # In shadow mode the pump follows its own controller, so only a sensor can say what it did.
    known_applied = seen.applied if owner.mode == "shadow" else applied
    warmest_c, top_c = float(band.lower_c.max()), float(band.upper_c.min())
    steps = 1 if is_gap else max(int(steps_passed), 1)
    is_guessed = setup.output.kind != "modulation" and seen.applied is None
    around = observer.Surroundings(
        known_applied, weather, balance, steps, warmest_c, top_c, before.is_summer, is_guessed
    )
    # Nor is it a leap when another of several rooms stands in for one that has dropped out.
    is_other_room = before.rooms_heard not in ((), seen.rooms_heard)
    room = replace(before.room, reading_c=None) if is_gap or is_other_room else before.room
    room = observer.follow(room, seen.indoor_c, around)
    indoor_c = _indoor_c(room, setup.info.limits)

    wishes = proposal.Wishes(memory=before.memory)
    if setup.actor and indoor_c is not None:
        given = setup, replace(state, owner=owner), before, seen, band, weather
        wishes = proposal.ask(*given, indoor_c=indoor_c, applied=applied)
    if indoor_c is None:
        choice = _Choice(_without_room(room, balance, weather, band, owner), "no_room")
    else:
        choice = _propose(owner, wishes.modulations, indoor_c, band, now)
    room_c = np.array(math.nan if indoor_c is None else indoor_c)
    cold = is_cold(room_c, band.lower_c)
    # An actor for a wet home was trained with hot water and defrosts, and needs no hold.
    may_hold = not (cold or setup.drives_levers or owner.mode == "off")
    if seen.busy_with and before.held_steps < MOST_HELD_STEPS and may_hold:
        choice = _Choice(state.closing.modulation, "hold")

    after, cause = _behind_guard(setup, before, room, choice, room_c, band, seen.cap)
    if not counted_steps:
        after = _keep_dwell(setup, state.closing, after, 0.0 if cause == "overheat" else seen.cap)
    actuators = setup.actor.actuators if setup.actor else max(len(before.applied), 1)
    by_actor = np.array(cause == "actor")
    asked = np.array(wishes.modulations) if by_actor else np.zeros(actuators)
    commands = tuple(all_commands(np.array(after.modulation), asked, by_actor, cold).tolist())

    # A plain command is the heat given, unless the room shows that the pump does not obey.
    is_obeyed = setup.output.kind == "modulation" and before.symptoms.cold_steps == 0
    heat = known_applied if is_obeyed and before.symptoms.warm_steps == 0 else seen.applied
    is_measured = weather.is_sound and abs(steps_passed) <= 1 and not observer.may_be_stuck(room)
    heat_demand = demand.interrupted(before.demand)
    if is_measured and heat is not None and room.reading_c is not None and not observer.doubt(room):
        heat_demand = demand.measured(
            before.demand,
            balance,
            room_c=room.reading_c,
            outdoor_c=weather.outdoor_c,
            solar_w_m2=weather.solar_w_m2,
            modulation=heat,
        )

    after = replace(
        after,
        memory=wishes.memory,
        hygiene=before.hygiene,
        rooms_heard=seen.rooms_heard or before.rooms_heard,
        applied=(0.0, *commands[1:]) if seen.busy_with == "hot water" else commands,
        held_steps=before.held_steps + 1 if seen.busy_with else 0,
        outdoor_c=weather.outdoor_c,
        is_summer=seen.is_cooling or _is_summer(before.is_summer, weather, indoor_c, band),
        room=room,
        demand=heat_demand,
        outdoors=outdoors_after,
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
        dwell_from_s=now.steady_s if counted_steps or switched else state.dwell_from_s,
    )
    facts = (indoor_c, weather, known_applied, band, balance)
    levers = (wishes.heating, wishes.tank) if cause == "actor" else ()
    return Decision(commands, cause, opens_step, counted_steps, *facts, *levers), state


def _counted_steps(state: State, now: Now, steps_passed: float) -> int:
    """Within a process, the steady clock counts. Across a restart, the time of day must."""
    if steps_passed == 0:
        return 0
    if state.dwell_from_s is None:
        return int(min(max(steps_passed, 1), STEPS_PER_DAY))
    return int(now.steady_s - state.dwell_from_s >= _WHOLE_STEP_S)


def _indoor_c(room: Room, limits: Limits) -> float | None:
    if room.offset_k and room.reading_c is not None:
        if room.reading_c >= limits.overheat_c and room.offset_steps < _OVERHEAT_BELIEVED_STEPS:
            return room.reading_c
        if room.reading_c <= limits.frost_c and room.offset_steps < _FROST_BELIEVED_STEPS:
            return room.reading_c
    return observer.believed_c(room)


def _is_summer(was: bool, weather: Weather, indoor_c: float | None, band: BandAhead) -> bool:
    """Whether the house needs no heat: the days are warm, and the room is not cold."""
    if indoor_c is not None and indoor_c < band.lower_c.max() + (-0.3 if was else 0.2):
        return False
    is_warm = indoor_c is not None and indoor_c > band.upper_c.min() - (1 if was else 0)
    if is_warm and (not weather.is_known or weather.day_mean_c >= _WARM_ROOM_SUMMER_C):
        return True
    return weather.day_mean_c >= (_SUMMER_UNTIL_C if was else _SUMMER_FROM_C)


def _without_room(
    room: Room, balance: HeatBalance, weather: Weather, band: BandAhead, owner: Owner
) -> float:
    """A weather curve, with more or less while the room is thought to be off its target."""
    margin_k = _FROST_MARGIN_K if owner.mode == "off" else _CURVE_MARGIN_K
    target_c = float(band.lower_c[:_CURVE_PREHEAT_STEPS].max()) + margin_k
    short_k = 0.0 if room.estimate_c is None else target_c - room.estimate_c
    # A reading that leapt a little still follows the room, at its old level or at the new. Heat
    # goes by the colder of the two, or by the warmer once that is far over the band.
    if room.reading_c is not None and 0 < abs(room.offset_k) < _LARGEST_HEEDED_LEAP_K:
        colder_c, warmer_c = sorted((room.reading_c, room.reading_c - room.offset_k))
        least_k = min(target_c - _DOUBTED_ALLOWANCE_K - colder_c, _MOST_NUDGE_K)
        most_k = max(float(band.upper_c.min()) + _DOUBTED_ALLOWANCE_K - warmer_c, -_MOST_NUDGE_K)
        short_k = max(min(short_k, most_k), least_k)
    catch_up_k = _CATCH_UP_LIFT_PER_K * min(max(short_k, -_MOST_CATCH_UP_K), _MOST_CATCH_UP_K)
    # In a quick room, so much would overshoot within the step.
    quick_k_per_lift = max(observer.first_step_k(room), 0.0) / balance.full_lift_k
    catch_up_k /= 1 + 2 * _CATCH_UP_LIFT_PER_K * quick_k_per_lift
    outdoor_c = (weather.outdoor_c + weather.day_mean_c) / 2
    return balance.holding(target_c + catch_up_k, outdoor_c, weather.day_mean_solar_w_m2)


def _propose(
    owner: Owner, wishes: Sequence[float], indoor_c: float, band: BandAhead, now: Now
) -> _Choice:
    if owner.mode == "off":
        return _Choice(0.0, "off")
    if owner.mode == "boost":
        return _Choice(float(indoor_c < band.upper_c.min()), "boost")
    if not now.trusted:
        return _Choice(math.nan, "untrusted_clock")
    if not wishes:
        return _Choice(math.nan, "no_actor")
    return _Choice(wishes[0], "bad_output" if math.isnan(wishes[0]) else "actor")


def _behind_guard(
    setup: Setup,
    before: Step,
    room: Room,
    choice: _Choice,
    indoor_c: Floats,
    band: BandAhead,
    cap: float,
) -> tuple[Step, str]:
    # A takeover is the actor's penalty. It ends when anything else is in control.
    # One that sets a device's lever only estimates its modulation, and has the lever's guard.
    sets_lever = setup.drives_levers and setup.output.kind != "modulation"
    under_actor = choice.cause == "actor" and not sets_lever
    guarded, rule = guard(
        setup.info.limits,
        _steadied(setup.info.thermostat, room),
        GuardState(
            PumpState(np.array(before.modulation), np.array(before.steps_since_switch)),
            np.array(before.thermostat_integral),
            np.array(before.missed_steps * under_actor),
            np.array(before.takeover_steps_left * under_actor),
        ),
        np.array(choice.modulation),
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
    return after, _CAUSE_OF_RULE.get(Rule(int(rule)), choice.cause)


def _steadied(thermostat: Thermostat, room: Room) -> Thermostat:
    """A thermostat that nobody tuned gets a lower gain in a room so quick that it would swing."""
    mended_share = thermostat.gain_per_k * observer.first_step_k(room)
    if mended_share <= _MOST_MENDED_SHARE or thermostat != Thermostat():
        return thermostat
    return replace(thermostat, gain_per_k=thermostat.gain_per_k * _MOST_MENDED_SHARE / mended_share)


def _keep_dwell(setup: Setup, current: Step, wanted: Step, cap: float) -> Step:
    """Part of a step does not count towards the minimum on and off times."""
    pump = PumpState(np.array(current.modulation), np.array(max(current.steps_since_switch - 1, 0)))
    modulation, steps = limit_pump(setup.info.limits, pump, np.array(wanted.modulation), cap)
    return replace(wanted, modulation=float(modulation), steps_since_switch=int(steps))
