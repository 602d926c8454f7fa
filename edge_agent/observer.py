"""An estimate of the room from the heat given, and the checks of its sensor against that.

A surplus of lift (see demand.py) warms the air within the hour, and the fabric over days. A Kalman
filter learns what this room adds to that quick answer. A reading is doubted if it leaps, stands
still while the room must have moved, or stays hot in the cold.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent.demand import HeatBalance
from heatpilot.edge_agent.outdoors import Weather
from heatpilot.edge_agent.state import Response, Room, Triple
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR, STEPS_PER_WEEK

_QUICK_SHARE, _QUICK_H = 0.11, 1.8
_TREND_STEPS, _MOST_TREND_K_PER_STEP = 12 * STEPS_PER_HOUR, 0.1

# The share of a change of heat that each lag follows in a step: 5 minutes, half an hour, 2 hours.
_FOLLOWED = np.array([0.95, 0.4, 0.12])
_PRIOR_COVARIANCE_K2 = 4.0**2 * np.eye(3)
# Doubt creeps back, as a pump's capacity changes with the season.
_DOUBT_PER_STEP = 1e-4
_LEAST_NOISE_K = 0.1

_LEAP_K = 1.5
_LEAP_PER_USUAL, _LEAP_PER_STD, _LEAP_PER_EXPECTED, _LEAP_PER_STILL_H = 5.0, 3.0, 0.2, 0.05
_FADING_STEPS = 13 * STEPS_PER_HOUR
_LONGEST_DOUBT_STEPS = 30 * STEPS_PER_DAY

_STILL_STEPS = 3 * STEPS_PER_HOUR
# A reading that stands still may be this far above or below the estimate.
_TRUSTED_ABOVE_K, _TRUSTED_BELOW_K = 0.5, 2.0
# For each kelvin of resolution, how long a sound sensor usually rests, and how long at most.
_RESTING_H_PER_K, _LONGEST_REST_H_PER_K = 16.0, 54.0
_HABIT_STEPS = 60 * STEPS_PER_DAY
_SHORTEST_STUCK_STEPS, _FINE_RESOLUTION_K = 22, 0.3
# For so long the estimate is good enough for the actor to go on with.
_BRIDGED_STEPS = 26 * STEPS_PER_HOUR

_HOT_OVER_BAND_K, _HOT_STEPS, _COLD_WEATHER_C = 3.0, 12 * STEPS_PER_HOUR, 8.0


class Surroundings(NamedTuple):
    """What acted on the room over the last steps, and the band that it should be in."""

    modulation: float | None  # None is unknown, so that nothing can be learned or doubted
    weather: Weather
    balance: HeatBalance
    steps: int
    lower_c: float  # the highest lower limit of the next day
    upper_c: float
    is_summer: bool
    is_guessed: bool  # the modulation is only what a lever should come to


def doubt(room: Room) -> str | None:
    """Why the reading is not believed, in the owner's words."""
    if room.reading_c is None:
        return None
    if room.offset_k:
        return f"leapt by {room.offset_k:+.1f} K, which does not fit the heat given"
    if room.is_stuck:
        hours = room.unchanged_steps * STEP_H
        return f"has stood at {room.reading_c:g} for {hours:.0f} hours, which does not fit the heat"
    if room.hot_steps >= _HOT_STEPS:
        return f"stays at {room.reading_c:.0f} °C in the cold, which does not fit the heat given"
    return None


def believed_c(room: Room) -> float | None:
    """The reading unless it is doubted, and kept near the estimate while it stands still."""
    is_bridged = room.is_stuck and room.unchanged_steps < _BRIDGED_STEPS
    if room.reading_c is None or (doubt(room) and not is_bridged):
        return None
    if room.estimate_c is None or not (
        _knows_the_room(room) or room.unchanged_steps >= _STILL_STEPS
    ):
        return room.reading_c
    lowest_c, highest_c = room.estimate_c - _TRUSTED_BELOW_K, room.estimate_c + _TRUSTED_ABOVE_K
    return min(max(room.reading_c, lowest_c), highest_c)


def may_be_stuck(room: Room) -> bool:
    """Reason enough to give the pump its own control, but not yet to trouble the owner."""
    has_strayed = room.excursion_k > room.resolution_k + 0.5
    if room.is_stuck or (has_strayed and room.unchanged_steps >= _STILL_STEPS):
        return True
    return room.unchanged_steps * STEP_H >= max(4.0, _RESTING_H_PER_K * room.resolution_k)


def vouched_for(room: Room) -> Room:
    """The owner says that a reading which leapt is right."""
    return replace(room, offset_k=0.0, estimate_c=room.reading_c) if room.offset_k else room


def first_step_k(room: Room) -> float:
    """What a change from no heat to full adds within a step, beyond a typical room's answer."""
    return float(_FOLLOWED @ room.response.worth_k)


def follow(room: Room, reading_c: float | None, around: Surroundings) -> Room:
    """The room some steps later."""
    if around.modulation is None or room.estimate_c is None:
        afresh = replace(room.response, lagged=None, unread=Response.unread)
        cleared = replace(room, offset_k=0.0, hot_steps=0, is_stuck=False, unchanged_steps=0)
        return replace(cleared, reading_c=reading_c, estimate_c=reading_c, response=afresh)
    predicted = _predicted(room, around.modulation, around)
    if reading_c is None:
        return replace(predicted, reading_c=None, is_stuck=False, unchanged_steps=0)

    is_back = room.mean_reading_c is None or room.reading_c is None
    mean_c = reading_c if is_back else room.mean_reading_c or 0.0
    is_hot = reading_c > around.upper_c + (1 if room.hot_steps else _HOT_OVER_BAND_K)
    is_hot &= around.weather.is_known and around.weather.day_mean_c < _COLD_WEATHER_C
    if room.hot_steps < _HOT_STEPS:
        # A room that really is hot has been heated, or else is cooling down.
        is_hot &= around.modulation < 0.1 and reading_c > mean_c - 0.7
    predicted = replace(
        predicted,
        mean_reading_c=mean_c + (reading_c - mean_c) / (STEPS_PER_DAY / 2),
        hot_steps=room.hot_steps + 1 if is_hot else 0,
    )
    if room.offset_k and not _is_sound_again(room, predicted, reading_c, around):
        assert predicted.estimate_c is not None
        if room.reading_c is not None and abs(reading_c - room.reading_c) > 2 * _LEAP_K:
            return _leapt(predicted, reading_c, reading_c - predicted.estimate_c)
        return replace(predicted, reading_c=reading_c, offset_steps=room.offset_steps + 1)
    if predicted.hot_steps >= _HOT_STEPS:
        # The estimate followed the reading up, and must not keep the heat off.
        estimate_c = around.lower_c if predicted.hot_steps == _HOT_STEPS else predicted.estimate_c
        return replace(predicted, reading_c=reading_c, estimate_c=estimate_c, trend_k_per_step=0.0)
    if reading_c == room.reading_c and not room.offset_k:
        return _still(predicted, reading_c, around)
    return _corrected(predicted, reading_c)


def _knows_the_room(room: Room) -> bool:
    return room.learned_steps >= STEPS_PER_DAY


def _predicted(room: Room, modulation: float, around: Surroundings) -> Room:
    assert room.estimate_c is not None
    weather, balance, response = around.weather, around.balance, room.response
    held_c = weather.outdoor_c + balance.lift_k(modulation, weather.outdoor_c, weather.solar_w_m2)
    estimate_c, quick_k, trend = room.estimate_c, room.quick_k, room.trend_k_per_step
    lagged = np.array(response.lagged or (modulation,) * 3)
    changes = (modulation - lagged) * (1 - (1 - _FOLLOWED) ** around.steps)
    for _ in range(around.steps):
        surplus_k = held_c - (estimate_c - quick_k)
        quickening_k = (_QUICK_SHARE * surplus_k - quick_k) * STEP_H / _QUICK_H
        estimate_c += quickening_k + surplus_k * STEP_H / balance.time_constant_h + trend
        quick_k += quickening_k
    is_blind = room.reading_c is None or room.unchanged_steps >= _STILL_STEPS or doubt(room)
    own_k = float(changes @ response.worth_k)
    moved = _triple(lagged + changes), _triple(changes + response.unread)
    return replace(
        room,
        estimate_c=min(max(estimate_c + own_k, -50.0), 100.0),
        quick_k=quick_k,
        trend_k_per_step=trend * (1 - 1 / _TREND_STEPS) if is_blind else trend,
        response=Response(*moved, response.worth_k, response.covariance),
    )


def _still(room: Room, reading_c: float, around: Surroundings) -> Room:
    """A sound sensor rests for as long as the room stays within one of its steps."""
    steps = room.unchanged_steps + 1
    room = replace(
        room, learned_steps=min(room.learned_steps + (steps < _STILL_STEPS), STEPS_PER_DAY)
    )
    # Sun and open windows rule the room in summer, and no heat depends on it.
    if around.is_summer and around.weather.outdoor_c > _COLD_WEATHER_C and not room.is_stuck:
        return replace(room, estimate_c=reading_c, unchanged_steps=0, excursion_k=0.0, rise_k=0.0)
    assert room.estimate_c is not None
    excursion_k = max(room.excursion_k, abs(room.estimate_c - reading_c))
    habit_steps = room.longest_still_steps if _knows_the_room(room) else STEPS_PER_DAY / 4
    longest_steps = max(_LONGEST_REST_H_PER_K * room.resolution_k / STEP_H, 2 * habit_steps)
    needed_k = room.resolution_k if steps >= longest_steps else 3 * room.resolution_k + 1.5
    # Unknown gains can keep a room from cooling, but little keeps a heated one from warming.
    rise_k = max(room.rise_k, room.estimate_c - reading_c)
    must_have_warmed = rise_k > 2 * room.resolution_k + 0.4 and not around.is_guessed
    must_have_moved = must_have_warmed or excursion_k > needed_k
    if around.is_guessed and room.resolution_k > _FINE_RESOLUTION_K:
        must_have_moved = steps >= STEPS_PER_WEEK
    return replace(
        room,
        unchanged_steps=steps,
        excursion_k=excursion_k,
        is_stuck=room.is_stuck or (steps >= _SHORTEST_STUCK_STEPS and must_have_moved),
        rise_k=rise_k,
    )


def _corrected(room: Room, reading_c: float) -> Room:
    """With a new reading: the estimate follows it, unless it is a leap."""
    assert room.estimate_c is not None
    surprise_k, last_c = reading_c - room.estimate_c, room.reading_c
    if last_c is not None and not room.offset_k:
        moved_k = reading_c - last_c
        if not room.is_stuck and _is_leap(room, moved_k, surprise_k):
            return _leapt(room, reading_c, surprise_k)
        room = _learned(room, moved_k, surprise_k)
    return replace(
        room,
        reading_c=reading_c,
        estimate_c=reading_c,
        unchanged_steps=0,
        excursion_k=0.0,
        rise_k=0.0,
        offset_k=0.0,
        offset_steps=0,
        is_stuck=False,
        response=replace(room.response, unread=Response.unread),
    )


def _leapt(room: Room, reading_c: float, offset_k: float) -> Room:
    leapt = replace(room, offset_k=offset_k, offset_steps=0, mean_reading_c=reading_c)
    return replace(
        leapt, reading_c=reading_c, leapt_to_c=reading_c, unchanged_steps=0, is_stuck=False
    )


def _is_leap(room: Room, moved_k: float, surprise_k: float) -> bool:
    """A change that neither the heat nor this room's habits explain."""
    leap_k = max(_LEAP_K, _LEAP_PER_USUAL * room.usual_surprise_k, 1.5 * room.resolution_k)
    if abs(surprise_k) <= leap_k or not _knows_the_room(room):
        return False
    leap_k += _LEAP_PER_STD * _variance_k2(room.response) ** 0.5
    leap_k += _LEAP_PER_EXPECTED * abs(moved_k - surprise_k)
    leap_k += _LEAP_PER_STILL_H * room.unchanged_steps * STEP_H
    # A room that merely fails to warm shows that the model is wrong, and must be learned from.
    has_dropped = surprise_k < -leap_k and moved_k < -_LEAP_K / 2
    return surprise_k > leap_k or has_dropped


def _is_sound_again(before: Room, room: Room, reading_c: float, around: Surroundings) -> bool:
    """Whether a leap is over: it has faded, it was undone, or the reading suits the band."""
    assert room.estimate_c is not None
    assert room.mean_reading_c is not None
    gap_k, half_k = reading_c - room.estimate_c, abs(room.offset_k) / 2
    if before.reading_c is not None and before.estimate_c is not None:
        step_k = gap_k - (before.reading_c - before.estimate_c)
        is_usual = around.is_summer or around.lower_c - 5 < reading_c < around.upper_c + 5
        is_plausible = is_usual or abs(gap_k) < half_k
        if abs(step_k + room.offset_k) < half_k and is_plausible:
            return True
    # It may have been undone while the sensor or the agent was away.
    is_back = before.reading_c is None and before.mean_reading_c is not None
    if is_back and abs(reading_c - (before.mean_reading_c or 0.0) + room.offset_k) < half_k:
        return True
    if room.offset_steps < _FADING_STEPS:
        # The reading must have come back. An estimate that drifts up to it proves nothing.
        return abs(gap_k) < half_k and (room.leapt_to_c - reading_c) / room.offset_k > 1 / 2
    # The share of the leap that is left, against the heat given and against the band. The curve
    # that heats meanwhile errs too, so little may be left. In summer the band says nothing.
    left_by_heat = 0.0 if around.is_guessed and not around.is_summer else gap_k / room.offset_k
    left_by_band = (room.mean_reading_c - around.lower_c - 0.5) / room.offset_k
    suits = left_by_heat < 1 / 3 if around.is_summer else max(left_by_heat, left_by_band) < 1 / 8
    is_past_band = left_by_band < -1 / 2 and not around.is_summer
    return suits or is_past_band or room.offset_steps >= _LONGEST_DOUBT_STEPS


def _learned(room: Room, moved_k: float, surprise_k: float) -> Room:
    """The sensor's habits, the trend and the quick answer, after one more change of the reading."""
    still_steps = room.longest_still_steps * (1 - (room.unchanged_steps + 1) / _HABIT_STEPS)
    if abs(moved_k) < 1.5 * room.resolution_k and room.unchanged_steps < STEPS_PER_DAY:
        still_steps = max(still_steps, room.unchanged_steps)
    # It creeps up, in case the sensor is replaced by a coarser one.
    resolution_k = min(
        abs(moved_k),
        1.0,
        room.resolution_k * (1.02 if room.resolution_k < _FINE_RESOLUTION_K else 1.5),
    )
    room = replace(room, resolution_k=resolution_k, longest_still_steps=max(still_steps, 0.0))
    if room.is_stuck:
        return room
    trend = room.trend_k_per_step + surprise_k / (_TREND_STEPS + room.unchanged_steps)
    room = replace(
        room, trend_k_per_step=min(max(trend, -_MOST_TREND_K_PER_STEP), _MOST_TREND_K_PER_STEP)
    )
    if room.unchanged_steps >= _STILL_STEPS:
        return room
    weight = 1 / (room.learned_steps + 1)
    return replace(
        room,
        learned_steps=min(room.learned_steps + 1, STEPS_PER_DAY),
        usual_surprise_k=((1 - weight) * room.usual_surprise_k**2 + weight * surprise_k**2) ** 0.5,
        response=_kalman_update(room.response, surprise_k, room.usual_surprise_k),
    )


def _kalman_update(response: Response, innovation_k: float, noise_k: float) -> Response:
    covariance = _covariance(response)
    spread = covariance @ response.unread
    gain = spread / (spread @ response.unread + max(noise_k, _LEAST_NOISE_K) ** 2)
    covariance -= gain[:, None] * spread
    first, second, third = map(
        _triple, covariance + _DOUBT_PER_STEP * (_PRIOR_COVARIANCE_K2 - covariance)
    )
    worth_k = _triple(response.worth_k + gain * innovation_k)
    return Response(response.lagged, response.unread, worth_k, (first, second, third))


def _variance_k2(response: Response) -> float:
    """Of what the quick answer has added since the last reading."""
    return max(float(_covariance(response) @ response.unread @ response.unread), 0.0)


def _covariance(response: Response) -> Floats:
    return np.array(response.covariance or _PRIOR_COVARIANCE_K2)


def _triple(values: Floats) -> Triple:
    first, second, third = values.tolist()
    return first, second, third
