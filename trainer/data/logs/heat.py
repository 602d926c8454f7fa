"""A log's heat and power, be it power, energy, modulation, run time or a state word."""

import re
from collections.abc import Callable
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import DAY_S, HOUR_S, STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.channels import Channel, Unusable
from heatpilot.trainer.data.logs.choices import SIGNAL_UNITS, HeatUnit
from heatpilot.trainer.data.logs.names import names_heat_twice
from heatpilot.trainer.data.logs.spans import Spans
from heatpilot.trainer.data.tables.table import MISSING, listed

_UNIT_OF_WORD: dict[str, HeatUnit] = {
    **{"kwh": "kwh", "wh": "wh", "kw": "kw", "w": "w", "watt": "w", "watts": "w"},
    **{"%": "percent", "percent": "percent", "pct": "percent", "sec": "seconds"},
    **{"hz": "relative", "frequency": "relative", "freq": "relative", "rpm": "relative"},
}
_UNIT_NAMES = {"kw": "kW", "w": "W", "kwh": "kWh", "wh": "Wh"}
# A home's heating peaks below the first in kW, and above the second in W.
_MOST_KW, _LEAST_W = 50, 500
# No building's heating peaks outside these.
_PEAK_RANGE_KW = (0.05, 500)
_MOST_BELIEVED_KW = 10_000
_FAULT_CODES = (-32768, -9999, -999, 3276.7, 6553.5, 32767, 65535)
_POWER_WORDS = {"power", "leistung", "thermal", "consumption", "electric", "ph", "qh"}
_MOST_STATES = 20
_ON = re.compile(r"on|true|yes|ein|an|running|active|(pre)?heat(ing)?|heizen|heizbetrieb")
_OFF = re.compile(r"off|false|no|aus|idle|standby|stopped|inactive|fan|not running")
_RAISED_FLAG = re.compile(r"on|true|yes|ein|an|active")
_STAGE = re.compile(r"(?:heat|stage)[ _]?([1-3])")
_HOT_WATER = re.compile(r"dhw|hot[ _]?water|warmwasser|tank|legionella")
_DIVERTED = re.compile(rf"defrost|abtau|{_HOT_WATER.pattern}")
_OTHER_PLANT = re.compile(r"aux|emergency|backup|cool|dry")


class Heat(NamedTuple):
    by_step: Floats
    is_kw: bool  # else a share of the most that the pump gives
    meaning: str


class Diversion(NamedTuple):
    """The share of each step in which the heat was not the room's."""

    in_all: Floats
    hot_water: Floats | None  # None if the channel does not tell it from defrosting


def read_sum(channels: list[Channel], signal: str, unit: HeatUnit | None, edges_s: Floats) -> Heat:
    """The channels' powers added, or their shares averaged.

    `signal` is one of the powers, "applied", or "heat" for whichever of them a channel holds.
    """
    path, names = channels[0].table.path, listed([channel.name for channel in channels])
    heats = [_read(channel, signal, unit, edges_s) for channel in channels]
    is_kw = heats[0].is_kw if signal == "heat" else signal != "applied"
    if any(heat.is_kw != is_kw for heat in heats):
        raise UserError(
            f"{path}: {names} is not all {'power or energy' if is_kw else 'shares or states'}; "
            "give power to `column=heat_w=COLUMN` or `column=power_w=COLUMN`, and a share to "
            "`column=applied=COLUMN`"
        )
    total = np.sum([heat.by_step for heat in heats], axis=0)
    meaning = " or ".join(dict.fromkeys(heat.meaning for heat in heats))
    peak_kw, (least_kw, most_kw) = _peak(abs(total)), _PEAK_RANGE_KW
    if is_kw and peak_kw and not least_kw < peak_kw < most_kw:
        meant = ("kW" if peak_kw <= least_kw else "W") + ("h" if "Wh" in meaning else "")
        raise UserError(
            f"{path}: read {meaning}, {names} peaks at {peak_kw:.3g} kW, which fits no "
            f"house; if it is in {meant}, {_unit_cure(signal, meant)}"
        )
    return Heat(total if is_kw else total / len(heats), is_kw, meaning)


def _unit_cure(signal: str, unit: str = "") -> str:
    if signal == "heat":
        return f"give `heat_unit={unit.lower()}`" + (
            "" if unit else f": {', '.join(get_args(HeatUnit))}"
        )
    units = "" if unit else f" with one of {', '.join(SIGNAL_UNITS[signal])}"
    return f"give `column={signal}=COLUMN:{unit or 'UNIT'}`{units}"


def _read(channel: Channel, signal: str, chosen: HeatUnit | None, edges_s: Floats) -> Heat:
    if not channel.is_numeric:
        return _from_words(channel, edges_s)
    numbers = np.where(np.isin(channel.numbers, _FAULT_CODES), np.nan, channel.numbers)
    if signal != "grid_w" and not (numbers >= 0).any():
        raise Unusable(
            f"{channel.table.path}: {channel.name!r} holds only values like "
            f"{np.nanmedian(channel.numbers):g}, which is a fault code or a reversed meter"
        )
    named = next((unit for word, unit in _UNIT_OF_WORD.items() if word in channel.words), None)
    unit = channel.stated_unit or chosen or named or _evident_unit(channel, numbers, signal)
    if unit not in get_args(HeatUnit):
        channel.cells.refuse(np.isfinite(numbers), 0, "which is no power, energy or share")
    if unit in _UNIT_NAMES:
        power, kind = channel.spans(numbers), ""
        if unit.endswith("h"):
            channel.require_rows_every(np.unique(channel.times_s), 0.8 * DAY_S)
            power, kind = _energy_rate(channel, numbers)
        kw = power.values / (1 if unit.startswith("k") else 1000)
        # Heat meters read below zero during a defrost. Far out, a number marks a fault.
        lowest_kw = {"grid_w": -_MOST_BELIEVED_KW, "power_w": -0.05}.get(signal, -2 * _peak(kw))
        kw = np.where((kw >= lowest_kw) & (kw < _MOST_BELIEVED_KW), kw, np.nan)
        return Heat(power.holding(kw).mean(edges_s), True, f"in {_UNIT_NAMES[unit]}{kind}")

    spans = channel.spans(numbers)
    if unit == "seconds":
        shares = np.clip(spans.values / np.maximum(spans.ends_s - spans.starts_s, 1), 0, 1)
        return Heat(spans.holding(shares).mean(edges_s), False, "in seconds of running")
    peak = max(float(np.nanmax(numbers)), 1e-9)
    full, meaning = {
        "modulation": (1.0, "as modulation from 0 to 1"),
        "percent": (100.0, "as modulation in percent"),
        "relative": (peak, f"as a share of its highest value, {peak:g}"),
    }[unit]
    problem = f"which is outside 0 to {full:g}; correct it, or {_unit_cure(signal)}"
    channel.cells.refuse((numbers < -0.05 * full) | (numbers > 1.05 * full), 0, problem)
    return Heat(spans.holding(np.clip(spans.values / full, 0, 1)).mean(edges_s), False, meaning)


def read_diversion(channel: Channel, is_hot_water: bool, edges_s: Floats) -> Diversion:
    """From a mode's name, or from a flag or share, which `is_hot_water` or else a defrost's."""

    def share(values: Floats) -> Floats:
        return channel.spans(values).mean(edges_s)

    codes, words = channel.cells.distinct(0)

    def share_in(is_state: Callable[[str], object]) -> Floats:
        by_word = [np.nan if word in MISSING else bool(is_state(word)) for word in words]
        return share(np.array(by_word, dtype=float)[codes])

    cure = "give the state that means hot water, like `column=hot_water=COLUMN:STATE`"
    if state := channel.given_unit:
        if state not in words:
            raise UserError(
                f"{channel.table.path}: {channel.name!r} is never {state!r}, but {listed(words)}"
            )
        in_all = share_in(lambda word: word == state or _DIVERTED.search(word))
        return Diversion(in_all, share_in(state.__eq__))
    if names_diversions(channel):
        return Diversion(share_in(_DIVERTED.search), share_in(_HOT_WATER.search))
    if channel.is_numeric:
        numbers = channel.numbers
        channel.cells.refuse((numbers < 0) | (numbers > 1), 0, f"which is not 0 to 1; {cure}")
        in_all = share(numbers)
    else:
        is_odd = [not (w in MISSING or _ON.fullmatch(w) or _OFF.fullmatch(w)) for w in words]
        channel.cells.refuse(np.array(is_odd)[codes], 0, f"which is no known state; {cure}")
        in_all = share_in(_RAISED_FLAG.fullmatch)
    return Diversion(in_all, in_all if is_hot_water else None)


def names_diversions(channel: Channel) -> bool:
    """Whether it holds a few states, with defrost or hot water among them."""
    if channel.is_numeric or len(states := pd.unique(channel.cells.columns[0])) > _MOST_STATES:
        return False
    return any(_DIVERTED.search(state.lower()) for state in states)


def is_flag(channel: Channel) -> bool:
    flags = {"0", "1", "0.0", "1.0", "on", "off", "true", "false", "yes", "no"}
    return set(channel.cells.distinct(0)[1]) <= flags | MISSING


def _evident_unit(channel: Channel, numbers: Floats, signal: str) -> str:
    words, peak, implied = channel.words, _peak(numbers), channel.implied_unit
    is_power = bool(words & _POWER_WORDS) or signal.endswith("_w")
    is_meter = "power" not in words and peak > 100 and _is_counter(numbers)
    # A power may also creep up and drop. A meter is reset once a day at most.
    falls = np.count_nonzero(np.diff(numbers[np.isfinite(numbers)]) < 0)
    is_meter &= bool(falls <= 1 + np.ptp(channel.times_s) / DAY_S)
    if signal != "applied" and ("energy" in words or is_meter):
        rate = _peak(_energy_rate(channel, numbers)[0].values)
        if not _MOST_KW < rate < _LEAST_W:
            return "kwh" if rate <= _MOST_KW else "wh"
    elif implied == "w":
        return implied
    elif peak <= 1.05 and (implied or not is_power):
        return "modulation"
    elif peak <= 100 and words & {"modulation", "duty"} and (implied or not is_power):
        return "percent"
    elif not implied and peak >= _LEAST_W and (is_power or words & {"heat", "output"}):
        return "w"
    elif not implied and peak <= _MOST_KW and (is_power or names_heat_twice(channel)):
        return "kw"
    raise UserError(
        f"{channel.table.path}: {channel.name!r} names no unit, and its values, up to "
        f"{np.nanmax(numbers):.4g}, leave it open; {_unit_cure(signal)}"
    )


def _peak(values: Floats) -> float:
    """The usual peak of the positive values, which a stray one does not move."""
    running = values[values > 0]
    return float(np.quantile(running, 0.99)) if running.size else 0.0


def _is_counter(readings: Floats) -> bool:
    """Whether these are a meter's readings, which fall only when it is reset."""
    changes = np.diff(readings[np.isfinite(readings)])
    return bool(np.count_nonzero(changes > 0) > 3 * np.count_nonzero(changes < 0))


def _energy_rate(channel: Channel, numbers: Floats) -> tuple[Spans, str]:
    """Energy an hour, from a meter's readings or from each row's own energy."""
    spans = channel.spans(numbers)
    if not _is_counter(spans.values):
        hours = np.maximum(spans.ends_s - spans.starts_s, 1) / HOUR_S
        return spans.holding(spans.values / hours), " a row"
    # A statistic gives the meter's reading at the end of its hour.
    read_s = np.where(spans.read_at > 0, spans.ends_s, spans.starts_s)
    is_last = np.diff(read_s, append=np.inf) > 0
    read_s, readings, ends_s = read_s[is_last], spans.values[is_last], spans.ends_s[is_last]
    used, intervals_s = np.diff(readings), np.diff(read_s)
    if channel.held_until_s is None:
        used[ends_s[:-1] < read_s[1:]] = np.nan
        busy_s = intervals_s
    else:
        # A meter that is written on change stood still for most of a long wait.
        is_live = np.isnan(spans.read_at[is_last][1:])
        usual_s = np.median(intervals_s[is_live]) if is_live.any() else STEP_S
        busy_s = np.minimum(intervals_s, np.where(is_live, max(3 * usual_s, STEP_S), HOUR_S))
        used[~is_live & (intervals_s > HOUR_S)] = np.nan
    rates = used / busy_s * HOUR_S
    # A fall is a reset. A meter that drops to zero for a moment then leaps back.
    leaps_back = np.append(False, used[:-1] < 0) & (rates > 3 * _peak(rates[rates < _peak(rates)]))
    rates[(used < 0) | leaps_back] = np.nan
    bounds_s = np.append(np.column_stack([read_s[:-1], read_s[1:] - busy_s]), read_s[-1])
    values = np.column_stack([0 * used, rates]).ravel()
    if channel.held_until_s is not None:
        bounds_s, values = np.append(bounds_s, ends_s[-1]), np.append(values, 0 * readings[-1])
    return Spans(bounds_s[:-1], bounds_s[1:], values, values * np.nan), ", as a meter's reading"


def _from_words(channel: Channel, edges_s: Floats) -> Heat:
    codes, words = channel.cells.distinct(0)
    stages = max((int(stage[1]) for stage in map(_STAGE.fullmatch, words) if stage), default=1)
    shares = {word: _share_of(word, stages) for word in words}
    problem = "which is no known state; write it as heating, idle, defrost or hot water"
    channel.cells.refuse(np.array([shares[word] is None for word in words])[codes], 0, problem)

    values = np.array([shares[word] for word in words], dtype=float)[codes]
    is_other = np.array([bool(_OTHER_PLANT.search(word)) for word in words])[codes]
    by_step = channel.spans(values).mean(edges_s)
    by_step[channel.spans(is_other.astype(float)).mean(edges_s) > 0] = np.nan
    others = [word for word in shares if _OTHER_PLANT.search(word)]
    meanings = [
        f"{w} is {share:.2g}" for w, share in shares.items() if w not in (*MISSING, *others)
    ]
    if others:
        meanings.append(f"steps with {' or '.join(others)} are gaps, as their heat is not known")
    return Heat(by_step, False, f"as a state: {', '.join(meanings)}")


def _share_of(word: str, stages: int) -> float | None:
    if word in MISSING:
        return np.nan
    if _OFF.fullmatch(word) or _DIVERTED.search(word) or _OTHER_PLANT.search(word):
        return 0.0
    if stage := _STAGE.fullmatch(word):
        return int(stage[1]) / stages
    return 1.0 if _ON.fullmatch(word) else None
