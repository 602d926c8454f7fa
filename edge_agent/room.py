"""What the room is believed to be at when its sensor is silent, stuck or has leapt.

Heat is measured as lift: the kelvins above outdoors that it would hold for good. A surplus of lift
warms the air within the hour, and the fabric over days. The slope from lift to modulation is
learned; the time constants are those of a typical house, and response.py learns what this one adds.
"""

from dataclasses import replace

from heatpilot.edge_agent import response
from heatpilot.edge_agent.state import Room
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.thermostat import Thermostat

TYPICAL_MODULATION_PER_K = 1 / 35
_QUICK_SHARE, _QUICK_H, _FABRIC_H = 0.11, 1.8, 80.0

_FORGETTING = 1 - 1 / (3 * STEPS_PER_DAY)
_PRIOR_WEIGHT_K = 15.0
_LEAST_LIFT_K = 3.0
_STILL_STEPS = 3 * STEPS_PER_HOUR

_LEAP_K = 1.5
_LEAP_PER_USUAL, _LEAP_PER_DOUBT, _LEAP_PER_EXPECTED = 6.0, 3.0, 0.2
OFFSET_STEPS = 13 * STEPS_PER_HOUR
# A reading that stands still may be this far above or below the estimate.
_TRUSTED_ABOVE_K, _TRUSTED_BELOW_K = 0.5, 2.0

_CATCH_UP_LIFT_PER_K, _MOST_CATCH_UP_K = 8.0, 4.0
# Of an error, the share that a thermostat may mend in one step. Past 1 it overshoots.
_MOST_MENDED_SHARE = 0.6


def modulation_per_k(room: Room, prior: float | None) -> float:
    """The slope of the weather curve: the prior at first, and after a day this house's own."""
    weight_k = _PRIOR_WEIGHT_K * max(STEPS_PER_DAY - room.learned_steps, 0.01)
    heat_sum = room.heat_sum + weight_k * (prior or TYPICAL_MODULATION_PER_K)
    return max(heat_sum / (room.lift_sum_k + weight_k), 1 / 500)


def weather_curve(room: Room, slope: float, target_c: float, outdoor_c: float) -> float:
    """What holds the target, and more while the room is thought to be under it."""
    short_k = 0.0 if room.estimate_c is None else target_c - room.estimate_c
    catch_up_k = _CATCH_UP_LIFT_PER_K * min(max(short_k, 0), _MOST_CATCH_UP_K)
    return min(max(slope * (target_c - outdoor_c + catch_up_k), 0.0), 1.0)


def steadied(thermostat: Thermostat, room: Room) -> Thermostat:
    """One that nobody tuned gets a lower gain in a room so quick that it would swing."""
    mended_share = thermostat.gain_per_k * response.first_step_k(room.response)
    if thermostat != Thermostat() or mended_share <= _MOST_MENDED_SHARE:
        return thermostat
    return replace(thermostat, gain_per_k=thermostat.gain_per_k * _MOST_MENDED_SHARE / mended_share)


def believed_c(room: Room) -> float | None:
    """The reading, less an upward leap, and kept near the estimate while it stands still."""
    if room.reading_c is None or room.estimate_c is None or not _knows_the_house(room):
        return room.reading_c
    lowest_c, highest_c = room.estimate_c - _TRUSTED_BELOW_K, room.estimate_c + _TRUSTED_ABOVE_K
    return min(max(room.reading_c - max(room.offset_k, 0), lowest_c), highest_c)


def follow(
    room: Room,
    reading_c: float | None,
    outdoor_c: float,
    applied: float | None,
    slope: float,
    steps: int,
) -> Room:
    """The room some steps later. Without `applied`, nothing can be learned or doubted."""
    if applied is None or room.estimate_c is None:
        afresh = replace(room.response, lagged=None, unread=Room.response.unread)
        return replace(
            room, reading_c=reading_c, estimate_c=reading_c, offset_k=0.0, response=afresh
        )
    estimate_c, quick_k, answer = room.estimate_c, room.quick_k, room.response
    for _ in range(steps):
        surplus_k = applied / slope - (estimate_c - quick_k - outdoor_c)
        quickening_k = (_QUICK_SHARE * surplus_k - quick_k) * STEP_H / _QUICK_H
        answer, own_k = response.heated(answer, applied)
        estimate_c += quickening_k + surplus_k * STEP_H / _FABRIC_H + own_k
        quick_k += quickening_k

    is_news = reading_c not in (None, room.reading_c)
    if reading_c is not None and is_news:
        surprise_k = reading_c - max(room.offset_k, 0) - estimate_c
        room = _judge(replace(room, response=answer), reading_c, surprise_k)
        estimate_c = reading_c - max(room.offset_k, 0)
        answer = replace(room.response, unread=Room.response.unread)
    room = replace(
        room,
        reading_c=reading_c,
        unchanged_steps=0 if is_news else room.unchanged_steps + 1,
        estimate_c=estimate_c,
        quick_k=quick_k,
        offset_steps=room.offset_steps + 1 if room.offset_k else 0,
        response=answer,
    )
    is_sound = reading_c is not None and room.unchanged_steps < _STILL_STEPS and not room.offset_k
    if not is_sound or estimate_c - outdoor_c < _LEAST_LIFT_K:
        return room
    return replace(
        room,
        learned_steps=min(room.learned_steps + 1, STEPS_PER_DAY),
        heat_sum=room.heat_sum * _FORGETTING + applied,
        lift_sum_k=room.lift_sum_k * _FORGETTING + estimate_c - outdoor_c,
    )


def _knows_the_house(room: Room) -> bool:
    return room.learned_steps >= STEPS_PER_DAY


def _judge(room: Room, reading_c: float, surprise_k: float) -> Room:
    """Books a change that neither the heat nor this room's habits explain as the sensor's own."""
    if room.offset_steps >= OFFSET_STEPS:
        return replace(room, offset_k=0.0)
    if room.offset_k and abs(room.offset_k + surprise_k) < abs(room.offset_k) / 2:
        return replace(room, offset_k=0.0)
    if room.reading_c is None or room.unchanged_steps >= _STILL_STEPS:
        return room
    moved_k = reading_c - room.reading_c
    leap_k = max(_LEAP_K, _LEAP_PER_USUAL * room.usual_surprise_k)
    leap_k += _LEAP_PER_DOUBT * response.doubt_k(room.response)
    leap_k += _LEAP_PER_EXPECTED * abs(moved_k - surprise_k)
    # A room that merely fails to warm shows that the model is wrong, and must be learned from.
    has_dropped = surprise_k < -leap_k and moved_k < -_LEAP_K / 2
    if (surprise_k > leap_k or has_dropped) and _knows_the_house(room):
        return replace(room, offset_k=room.offset_k + surprise_k, offset_steps=0)
    weight = 1 / (room.learned_steps + 1)
    mean_square = (1 - weight) * room.usual_surprise_k**2 + weight * surprise_k**2
    wiser = response.taught(room.response, surprise_k, room.usual_surprise_k)
    return replace(room, usual_surprise_k=mean_square**0.5, response=wiser)
