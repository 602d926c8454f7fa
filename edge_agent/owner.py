"""The owner's mode, comfort target and timed requests, and the band that follows from them."""

import re
from dataclasses import replace
from datetime import datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple, get_args

import numpy as np

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs import payloads
from heatpilot.edge_agent.inputs.payloads import BadPayload
from heatpilot.edge_agent.settings import OwnerMode
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import HIGHEST_TARGET_C, LOWEST_TARGET_C, Owner
from heatpilot.shared.arrays import Floats
from heatpilot.shared.schedule import Schedule
from heatpilot.shared.steps import (
    DAY_S,
    HORIZON_SLOTS,
    HOUR_S,
    STEP_S,
    STEPS_PER_HOUR,
    STEPS_PER_WEEK,
    hours_of_week,
)

MODES: tuple[OwnerMode, ...] = get_args(OwnerMode)
BOOST_STEPS = 2 * STEPS_PER_HOUR
_CANCELLING_WORDS = ("", "none", "off", "cancel")
_MOST_DAYS_AHEAD = 366
# What even a heavy floor can follow, near its own curve.
_RETURN_K_PER_H = 0.1
_CHARGE_LEAD_S = 2 * HOUR_S


class BandAhead(NamedTuple):
    """The comfort band at the end of each coming slot."""

    lower_c: Floats
    upper_c: Floats
    hour_of_week: float
    lower_now_c: float


def choose_mode(owner: Owner, payload: bytes) -> Owner:
    word = payloads.text_of(payload).lower()
    if word not in MODES:
        raise BadPayload(f"{payloads.quoted(word)} is not a mode; use {', '.join(MODES)}")
    before = owner.mode_after_boost if owner.mode == "boost" else owner.mode
    owner = replace(owner, away_until_s=None) if word in ("auto", "boost") else owner
    return replace(owner, mode=word, mode_after_boost=before, boost_steps_left=BOOST_STEPS)


def choose_target(owner: Owner, payload: bytes) -> Owner:
    target_c = payloads.number_of(payloads.text_of(payload))
    if not LOWEST_TARGET_C <= target_c <= HIGHEST_TARGET_C:
        raise BadPayload(f"{target_c:g} is outside {LOWEST_TARGET_C:g} to {HIGHEST_TARGET_C:g} °C")
    return replace(owner, target_c=target_c)


def choose_away_until(owner: Owner, payload: bytes, now: Now, zone: tzinfo) -> Owner:
    """It replaces the mode `away`, which has no end."""
    owner = replace(owner, away_until_s=_time_ahead_s(payload, now, zone))
    if owner.away_until_s and owner.mode_after_boost == "away":
        owner = replace(owner, mode_after_boost="auto")
    return replace(owner, mode="auto") if owner.away_until_s and owner.mode == "away" else owner


def choose_hot_water_by(owner: Owner, payload: bytes, now: Now, zone: tzinfo) -> Owner:
    return replace(owner, hot_water_by_s=_time_ahead_s(payload, now, zone))


def requests(owner: Owner, now: Now, zone: tzinfo) -> dict[str, str | None]:
    """The times of those that are still to come, for the status."""
    times = {"away_until": owner.away_until_s, "hot_water_by": owner.hot_water_by_s}
    return {
        name: datetime.fromtimestamp(at_s, zone).isoformat()
        if at_s and at_s > now.epoch_s
        else None
        for name, at_s in times.items()
    }


def wants_hot_water(owner: Owner, now: Now) -> bool:
    """Whether the tank must be charged now, to be hot by the time that was asked for."""
    return 0 < (owner.hot_water_by_s or 0.0) - now.epoch_s <= _CHARGE_LEAD_S


def a_step_later(owner: Owner) -> Owner:
    if owner.mode != "boost":
        return owner
    if owner.boost_steps_left == 0:
        return replace(owner, mode=owner.mode_after_boost)
    return replace(owner, boost_steps_left=owner.boost_steps_left - 1)


def target_c(owner: Owner, schedule: Schedule) -> float:
    return owner.target_c or _warmest_band(schedule)[0]


def band_ahead(setup: Setup, owner: Owner, now: Now) -> BandAhead:
    schedule = setup.info.schedule
    hours = _hours_from(now.slot, setup.timezone)
    lower_c, upper_c = schedule.band_at(hours)
    if not now.trusted:
        lower_c, upper_c = np.full((len(hours), 2), _warmest_band(schedule)).T
    elif shift_slots := round(now.shift_s / STEP_S):
        other = schedule.band_at(_hours_from(now.slot - shift_slots, setup.timezone))
        lower_c, upper_c = np.maximum((lower_c, upper_c), other)
    if owner.target_c:
        lower_c, upper_c = np.add((lower_c, upper_c), owner.target_c - _warmest_band(schedule)[0])
    if owner.mode in ("away", "off"):
        floor_c = setup.away_c if owner.mode == "away" else setup.info.limits.frost_c
        lower_c = np.minimum(lower_c, floor_c)
    elif owner.away_until_s and owner.away_until_s > now.epoch_s and now.trusted:
        to_go_h = (owner.away_until_s - STEP_S * (now.slot + np.arange(len(hours)))) / HOUR_S
        returning_c = target_c(owner, schedule) - _RETURN_K_PER_H * to_go_h.clip(min=0)
        lower_c = np.minimum(lower_c, np.maximum(returning_c, setup.away_c))
    return BandAhead(lower_c[1:], upper_c[1:], float(hours[0]), float(lower_c[0]))


def _time_ahead_s(payload: bytes, now: Now, zone: tzinfo) -> float | None:
    """None cancels. A time of day is the next such."""
    text = payloads.text_of(payload).strip('"')
    if text.lower() in _CANCELLING_WORDS:
        return None
    if not now.trusted:
        raise BadPayload("the clock is not trusted, so no time can be set")
    if clock := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:[0-5][0-9])?", text):
        today = datetime.fromtimestamp(now.epoch_s, zone).date()
        at = datetime.combine(today, time(int(clock[1]), int(clock[2])), zone)
        return (at if at.timestamp() > now.epoch_s else at + timedelta(days=1)).timestamp()
    at_s = payloads.epoch_s_of(text, zone)
    if not 0 < at_s - now.epoch_s <= _MOST_DAYS_AHEAD * DAY_S:
        raise BadPayload(f"{payloads.quoted(text)} is past, or more than a year ahead")
    return at_s


def _hours_from(slot: int, timezone: str) -> Floats:
    week, into_week = divmod(slot, STEPS_PER_WEEK)
    return _hours_through(week, timezone)[into_week : into_week + HORIZON_SLOTS + 1]


@lru_cache(maxsize=4)
def _hours_through(week: int, timezone: str) -> Floats:
    """Local time is slow to work out, so it is done for a week at once."""
    return hours_of_week(week * STEPS_PER_WEEK * STEP_S, STEPS_PER_WEEK + HORIZON_SLOTS, timezone)


def _warmest_band(schedule: Schedule) -> tuple[float, float]:
    return max((band.lower_c, band.upper_c) for band in (schedule, *schedule.periods))
