"""A log's heat, be it power, energy, modulation, run time or a state word."""

import re
from typing import NamedTuple

import numpy as np

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.steps import HOUR_S, STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.channels import Channel
from heatpilot.trainer.data.logs.choices import HeatUnit
from heatpilot.trainer.data.logs.spans import Spans
from heatpilot.trainer.data.tables.table import MISSING

_UNIT_OF_WORD: dict[str, HeatUnit] = {
    **{"kwh": "kwh", "wh": "wh", "kw": "kw", "w": "w", "watt": "w", "watts": "w"},
    **{"%": "percent", "percent": "percent", "pct": "percent", "sec": "seconds"},
    **{"hz": "relative", "frequency": "relative", "freq": "relative"},
}
_UNIT_NAMES = {"kw": "kW", "w": "W", "kwh": "kWh", "wh": "Wh"}
# A home's heating peaks below the first in kW, and above the second in W.
_MOST_KW, _LEAST_W = 50, 500
_MOST_BELIEVED_KW = 10_000
_ON = re.compile(r"on|true|yes|ein|an|running|active|(pre)?heat(ing)?|heizen|heizbetrieb")
_OFF = re.compile(r"off|false|no|aus|idle|standby|stopped|inactive|fan|not running")
_RAISED_FLAG = re.compile(r"^(on|true|yes|ein|active)$")
_STAGE = re.compile(r"(?:heat|stage)[ _]?([1-3])")
_DIVERTED = re.compile(r"defrost|dhw|hot[ _]?water|warmwasser|abtau|tank|legionella")
_OTHER_PLANT = re.compile(r"aux|emergency|backup|cool|dry")


class Heat(NamedTuple):
    by_step: Floats
    is_kw: bool  # else a share of the most that the pump gives
    meaning: str


def read_heat(channel: Channel, unit: HeatUnit | None, edges_s: Floats, cure: str) -> Heat:
    """A channel as heat at each step. `cure` says how to give a unit that is left in doubt."""
    if not channel.is_numeric:
        return _from_words(channel, edges_s)
    numbers = channel.numbers
    named = next((unit for word, unit in _UNIT_OF_WORD.items() if word in channel.words), None)
    unit = unit or named or _evident_unit(channel, cure)
    if unit in _UNIT_NAMES:
        power, kind = _energy_rate(channel) if unit.endswith("h") else (channel.spans(numbers), "")
        kw = power.values / (1 if unit.startswith("k") else 1000)
        # Heat meters read below zero during a defrost. Far out, a number marks a fault.
        kw = np.where(abs(kw) < _MOST_BELIEVED_KW, kw, np.nan)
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
    problem = f"which is outside 0 to {full:g}; correct it, or {cure}"
    channel.cells.refuse((numbers < -0.05 * full) | (numbers > 1.05 * full), 0, problem)
    return Heat(spans.holding(np.clip(spans.values / full, 0, 1)).mean(edges_s), False, meaning)


def read_diversion(channel: Channel, edges_s: Floats) -> Bools:
    """The steps with any defrost or hot water in them, from a flag or from a mode's name."""
    if channel.is_numeric:
        numbers = channel.numbers
        problem = "but a mode is 0 or 1, or a word such as defrost or dhw; give `mode=` another"
        channel.cells.refuse(np.isfinite(numbers) & ~np.isin(numbers, (0, 1)), 0, problem)
    else:
        codes, words = channel.cells.distinct(0)
        marks = _DIVERTED if names_diversions(channel) else _RAISED_FLAG
        by_word = [np.nan if word in MISSING else bool(marks.search(word)) for word in words]
        numbers = np.array(by_word)[codes]
    return channel.spans(numbers.astype(float)).mean(edges_s) > 0


def names_diversions(channel: Channel) -> bool:
    return not channel.is_numeric and any(map(_DIVERTED.search, channel.cells.distinct(0)[1]))


def is_flag(channel: Channel) -> bool:
    flags = {"0", "1", "0.0", "1.0", "on", "off", "true", "false", "yes", "no"}
    return set(channel.cells.distinct(0)[1]) <= flags | MISSING


def _evident_unit(channel: Channel, cure: str) -> HeatUnit:
    words, peak = channel.words, _peak(channel.numbers)
    if "energy" in words or ("power" not in words and peak > 100 and _is_counter(channel.numbers)):
        rate = _peak(_energy_rate(channel)[0].values)
        if not _MOST_KW < rate < _LEAST_W:
            return "kwh" if rate <= _MOST_KW else "wh"
    elif words & {"power", "leistung", "thermal", "consumption", "electric", "ph", "qh"}:
        if not _MOST_KW < peak < _LEAST_W:
            return "kw" if peak <= _MOST_KW else "w"
    elif peak <= 1:
        return "modulation"
    elif peak <= 100 and words & {"modulation", "duty"}:
        return "percent"
    raise UserError(
        f"{channel.table.path}: {channel.name!r} names no unit, and its values, up to "
        f"{np.nanmax(channel.numbers):.4g}, leave it open; {cure}"
    )


def _peak(values: Floats) -> float:
    """The usual peak of the positive values, which a stray one does not move."""
    running = values[values > 0]
    return float(np.quantile(running, 0.99)) if running.size else 0.0


def _is_counter(readings: Floats) -> bool:
    """Whether these are a meter's readings, which fall only when it is reset."""
    changes = np.diff(readings[np.isfinite(readings)])
    return bool(np.count_nonzero(changes > 0) > 3 * np.count_nonzero(changes < 0))


def _energy_rate(channel: Channel) -> tuple[Spans, str]:
    """Energy an hour, from a meter's readings or from each row's own energy."""
    spans = channel.spans(channel.numbers)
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
