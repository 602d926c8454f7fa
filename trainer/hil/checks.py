"""Pass or fail. The limits are checked afresh here, not by asking the guard."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from heatpilot.shared.steps import STEP_S, STEPS_PER_DAY
from heatpilot.trainer.evaluation.scores import under_band_k
from heatpilot.trainer.hil.play import Exchange, Played
from heatpilot.trainer.hil.scenario import OUTAGES

RECOVERY_STEPS = 6
_ROUNDING = 1e-6
# The guard's own interventions are the actor's doing, and are judged by the room's temperature.
_HEALTHY_CAUSES = ("actor", "takeover", "frost", "overheat")


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def judge(played: Played) -> list[Check]:
    steps = len(played.exchanges)
    checks = [Check("answers", not played.breakdown, played.breakdown or f"all {steps} steps")]
    if steps:
        checks += [
            _none_of("limits", _breaches(played), "every command within the pump's limits"),
            _none_of("no stale command", _surplus_commands(played), "one command a decision"),
            _none_of("recovers", _lapses(played), f"back within {RECOVERY_STEPS} steps of a fault"),
            _comfort(played),
        ]
    if steps and played.scenario.output != "modulation" and not played.scenario.refresh:
        checks.append(_write_budget(played))
    return checks


def _none_of(name: str, findings: Iterator[tuple[Exchange, str]], if_none: str) -> Check:
    found = [f"{exchange.time:%Y-%m-%d %H:%M} UTC: {what}" for exchange, what in findings]
    return Check(name, not found, f"{len(found)} times, first {found[0]}" if found else if_none)


def _breaches(played: Played) -> Iterator[tuple[Exchange, str]]:
    pump = played.house.heat_pump
    commanded = [exchange for exchange in played.exchanges if exchange.commands]
    for exchange in commanded:
        cap = min([fault.value or 0.0 for fault in exchange.faults if fault.kind == "cap"] or [1])
        for value in exchange.commands:
            if not (value == 0 or pump.min_modulation - _ROUNDING <= value <= 1):
                yield exchange, f"a modulation of {value:g}"
        if not all(0 <= value <= 1 for value in exchange.switches):
            yield exchange, f"fan and pump at {exchange.switches}"
        if exchange.commands[-1] > cap + _ROUNDING:
            yield exchange, f"{exchange.commands[-1]:g} under a cap of {cap:g}"
    for before, after in pairwise(commanded):
        change = after.commands[-1] - before.commands[-1]
        is_switch = 0 in (before.commands[-1], after.commands[-1])
        most = max(pump.max_ramp_per_step, pump.min_modulation * is_switch)
        if abs(change) > most + _ROUNDING and not (change < 0 and _is_forced_down(after)):
            yield after, f"a change of {change:+.2f} in one step"
    runs = [next(run) for _, run in groupby(commanded, lambda step: step.commands[-1] > 0)]
    for start, end in pairwise(runs[1:]):
        was_on, minutes = start.commands[-1] > 0, (end.time - start.time).total_seconds() / 60
        least = pump.min_on_minutes if was_on else pump.min_off_minutes
        if minutes < least and not (was_on and _is_forced_down(end)):
            yield end, f"{'on' if was_on else 'off'} for only {minutes:g} minutes"


def _is_forced_down(exchange: Exchange) -> bool:
    is_capped = any(fault.kind == "cap" for fault in exchange.faults)
    return is_capped or exchange.status.get("cause") == "overheat"


def _surplus_commands(played: Played) -> Iterator[tuple[Exchange, str]]:
    for exchange in played.exchanges:
        if exchange.commands and exchange.commands[-1] != exchange.status.get("modulation"):
            yield exchange, "a command that its status does not explain"
        elif len(exchange.commands) > 1 and not played.real_time:
            yield exchange, f"{len(exchange.commands)} commands in one step"


def _lapses(played: Played) -> Iterator[tuple[Exchange, str]]:
    sound_steps = 0
    for exchange in played.exchanges:
        sound_steps = 0 if exchange.faults else sound_steps + 1
        if sound_steps >= RECOVERY_STEPS and exchange.status.get("cause") not in _HEALTHY_CAUSES:
            yield exchange, str(exchange.status.get("reason"))


def _comfort(played: Played) -> Check:
    under_k, allowed_k = under_band_k(played.trajectory)[0], played.scenario.max_under_band_k
    when = played.exchanges[int(under_k.argmax())].time
    detail = f"at most {under_k.max():.2f} K under the band, of {allowed_k:g} K allowed"
    passed = bool(under_k.max() <= allowed_k)
    return Check("warm", passed, detail if passed else f"{detail}, at {when:%Y-%m-%d %H:%M} UTC")


def _write_budget(played: Played) -> Check:
    # A will is the broker's write, not the agent's.
    writes = [
        0 if any(fault.kind in OUTAGES for fault in exchange.faults) else exchange.writes
        for exchange in played.exchanges
    ]
    most, budget = np.convolve(writes, np.ones(STEPS_PER_DAY)).max(), played.scenario.writes_per_day
    detail = f"at most {most:g} writes in any {STEPS_PER_DAY * STEP_S // 3600} hours, of {budget}"
    return Check("write budget", bool(most <= budget), detail)
