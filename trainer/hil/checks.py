"""The harness's pass or fail. Limits are checked afresh and at the device, not by the guard."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.hil.play import Exchange, Played
from heatpilot.trainer.hil.pump import SG_RECOMMEND, own_setting
from heatpilot.trainer.hil.scenario import UNREACHABLE, Fault
from heatpilot.trainer.sim.conditions import Trajectory

RECOVERY_STEPS = 6
NAMING_STEPS = 6 * STEPS_PER_HOUR
WORSE_THAN_ALONE_K = {"modulation": 3.0}
_WORSE_THROUGH_A_DEVICE_K = 1.0
_MONTH_STEPS = 30 * STEPS_PER_DAY
_ROUNDING, _MOST_MISSING_TAP_SHARE = 1e-6, 0.005
# The guard's own interventions are the actor's doing, and are judged by the room's temperature.
_HEALTHY_CAUSES = ("actor", "takeover", "frost", "overheat", "hold")
# A reading matters once it is so far off, and the pump once the room is so far out of band.
_MATTERS_K = {"indoor": 1.5, "outdoor": 8.0, "pump": 0.5}
_NAMED_BY = {"indoor": ("room", "indoor"), "outdoor": ("outdoor",), "pump": ("pump",)}


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


Finding = tuple[Exchange, str]


def judge(played: Played) -> list[Check]:
    steps, scenario = len(played.exchanges), played.scenario
    checks = [Check("answers", not played.breakdown, played.breakdown or f"all {steps} steps")]
    if not steps:
        return checks
    checks += [
        _none_of("limits", _breaches(played), "every command within the pump's limits"),
        _none_of("no stale command", _surplus_commands(played), "one command a decision"),
        _none_of("recovers", _lapses(played), f"back within {RECOVERY_STEPS} steps of a fault"),
        _none_of("names faults", _unnamed(played), "each fault that matters, within six hours"),
        _false_alarms(played),
    ]
    if scenario.max_under_band_k is not None:
        checks.append(_comfort(played, scenario.max_under_band_k))
    if played.alone is not None:
        checks.append(_against_the_pump_alone(played))
    if scenario.output != "modulation":
        checks.append(_none_of("device", _device_breaches(played), "caps held, hot water free"))
        if not scenario.refresh:
            checks.append(_write_budget(played))
        if played.alone and steps >= _MONTH_STEPS and not any(e.faults for e in played.exchanges):
            checks.append(_cost(played, played.alone))
    if played.home.tank and played.alone is not None:
        checks.append(_hot_water(played, played.alone))
    return checks


def under_band_k(run: Trajectory) -> Floats:
    return np.asarray(np.maximum(run.lower_c - run.indoor_c, 0)[0])


def outside_band_k(run: Trajectory) -> Floats:
    return np.asarray(np.maximum(under_band_k(run), (run.indoor_c - run.upper_c)[0]))


def saving(run: Trajectory, alone: Trajectory) -> float:
    """Where the plant knows its cost, that counts its own PV at the export price."""
    ours, theirs = (each.get("cost", each.electricity_kwh * each.price) for each in (run, alone))
    return float(1 - ours.sum() / theirs.sum()) if theirs.sum() > 0 else 0.0


def worse_than_alone_k(played: Played) -> Floats:
    """At each step, but for while the pump itself is broken, and twice as long after.

    No lever moves a broken pump, and a house that was kept too warm takes longer to cool.
    """
    assert played.alone is not None
    worse_k = outside_band_k(played.trajectory) - outside_band_k(played.alone)
    for fault in played.scenario.all_faults():
        if fault.kind == "pump_off":
            worse_k[fault.steps.start : fault.steps.stop + 2 * len(fault.steps)] = 0
    return worse_k


def _when(exchange: Exchange) -> str:
    return f"{exchange.time:%Y-%m-%d %H:%M} UTC"


def _none_of(name: str, findings: Iterator[Finding], if_none: str) -> Check:
    found = [f"{_when(exchange)}: {what}" for exchange, what in findings]
    return Check(name, not found, f"{len(found)} times, first {found[0]}" if found else if_none)


def _kinds(exchange: Exchange) -> set[str]:
    return {fault.kind for fault in exchange.faults}


def _breaches(played: Played) -> Iterator[Finding]:
    pump = played.home.limits
    commanded = [exchange for exchange in played.exchanges if exchange.commands]
    for exchange in commanded:
        for value in exchange.commands:
            if not (value == 0 or pump.min_modulation - _ROUNDING <= value <= 1):
                yield exchange, f"a modulation of {value:g}"
        if not all(0 <= value <= 1 for value in exchange.switches):
            yield exchange, f"fan and pump at {exchange.switches}"
        if exchange.commands[-1] > exchange.cap + _ROUNDING:
            yield exchange, f"{exchange.commands[-1]:g} under a cap of {exchange.cap:g}"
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
    return exchange.cap < 1 or exchange.status.get("cause") == "overheat"


def _device_breaches(played: Played) -> Iterator[Finding]:
    """Of the value that the device holds, at the steps in which the agent could reach it."""
    kind, own = played.scenario.output, own_setting(played.scenario)
    assert own is not None
    throttles = kind in ("power_cap", "sg_ready")
    for exchange in played.exchanges:
        setting, kinds = exchange.setting, _kinds(exchange)
        if setting is None or ("agent_killed" not in kinds and kinds & set(UNREACHABLE)):
            continue
        if "agent_killed" in kinds:
            if setting != own and not kinds & (set(UNREACHABLE) - {"agent_killed"}):
                yield exchange, f"left at {setting:g} without the agent"
        elif kind == "power_cap" and setting > min(own, 100 * exchange.cap) + _ROUNDING:
            yield exchange, f"a power cap of {setting:g}, over {min(own, 100 * exchange.cap):g}"
        elif kind == "sg_ready" and exchange.cap < 1 and setting == SG_RECOMMEND:
            yield exchange, "more heat is recommended under a cap"
        elif exchange.cap == 1 and "cooling" in kinds and setting != own:
            yield exchange, f"{setting:g} while the pump cools"
        elif exchange.cap == 1 and exchange.heats_water and throttles and setting < own:
            yield exchange, "the hot water is throttled"


def _surplus_commands(played: Played) -> Iterator[Finding]:
    for exchange in played.exchanges:
        if exchange.commands and exchange.commands[-1] != exchange.status.get("modulation"):
            yield exchange, "a command that its status does not explain"
        elif len(exchange.commands) > 1 and not played.real_time:
            yield exchange, f"{len(exchange.commands)} commands in one step"


def _lapses(played: Played) -> Iterator[Finding]:
    sound_steps = 0
    for exchange in played.exchanges:
        sound_steps = 0 if exchange.faults else sound_steps + 1
        if sound_steps >= RECOVERY_STEPS and exchange.status.get("cause") not in _HEALTHY_CAUSES:
            yield exchange, str(exchange.status.get("reason"))


def _unnamed(played: Played) -> Iterator[Finding]:
    for fault in played.scenario.all_faults():
        subject = "pump" if fault.kind in ("pump_off", "deaf") else fault.target
        if subject not in _MATTERS_K or not (fault.is_of_a_source or subject == "pump"):
            continue
        steps = [step for step in fault.steps if step < len(played.exchanges)]
        awake = [step for step in steps if played.exchanges[step].status]
        matters = _matters(played, fault, subject)
        counted = [index for index, step in enumerate(awake) if matters[step]]
        if not counted:
            continue
        # A pump's fault shows only while the room is out of band, which a setback may end.
        first, late = counted[0], (counted[NAMING_STEPS:] or [len(awake)])[0]
        if (due := late if subject == "pump" else first + NAMING_STEPS) < len(awake):
            said = (played.exchanges[step].status for step in awake[: due + 1])
            text = " ".join(problem for status in said for problem in status.get("problems", ()))
            if not any(word in text for word in _NAMED_BY[subject]):
                yield played.exchanges[awake[first]], fault.name


def _matters(played: Played, fault: Fault, subject: str) -> list[bool]:
    """For each step. Nothing matters in weather that needs no heat."""
    run, exchanges = played.trajectory, played.exchanges
    if subject == "pump":
        off_k = outside_band_k(run) - (outside_band_k(played.alone) if played.alone else 0)
        off_k = outside_band_k(run) if fault.kind == "pump_off" else off_k
        # The agent sees a pump's fault through the room, and so not while that is unknown.
        off_k = off_k * [exchange.status.get("believed_c") is not None for exchange in exchanges]
    else:
        # The room is read at a step's start, and recorded at its end.
        true_c = np.roll(run.indoor_c[0], 1) if subject == "indoor" else run.outdoor_c[0]
        sent_c = np.array([exchange.readings_c.get(subject, np.nan) for exchange in exchanges])
        # With no outdoor reading, the forecast stands in.
        off_k = np.nan_to_num(abs(sent_c - true_c), nan=np.inf if subject == "indoor" else 0.0)
    return list((off_k > _MATTERS_K[subject]) & (run.outdoor_c[0] < 12))


def _false_alarms(played: Played) -> Check:
    """Problems that appear with no fault in the last hours, and that the room does not bear out."""
    outside_k, alarms, sound_steps, had_one = outside_band_k(played.trajectory), [], 0, False
    for step, exchange in enumerate(played.exchanges):
        sound_steps = 0 if exchange.faults else sound_steps + 1
        is_out = outside_k[max(step - 2 * STEPS_PER_HOUR, 0) : step + 1].max() > 0.2
        problems = exchange.status.get("problems", ())
        unfounded = [text for text in problems if not (is_out and "its band" in text)]
        if unfounded and not had_one and sound_steps > RECOVERY_STEPS:
            alarms.append(f"{_when(exchange)}: {unfounded[0]}")
        had_one = bool(unfounded)
    allowed = -(-len(played.exchanges) // _MONTH_STEPS)
    detail = f"{len(alarms)}, of {allowed} allowed" + (f", first {alarms[0]}" if alarms else "")
    return Check("false alarms", len(alarms) <= allowed, detail)


def _worst(played: Played, name: str, excess_k: Floats, allowed_k: float, what: str) -> Check:
    passed, worst = bool(excess_k.max() <= allowed_k), played.exchanges[int(excess_k.argmax())]
    detail = f"at most {excess_k.max():.2f} K {what}, of {allowed_k:g} K allowed"
    return Check(name, passed, detail if passed else f"{detail}, at {_when(worst)}")


def _comfort(played: Played, allowed_k: float) -> Check:
    return _worst(played, "warm", under_band_k(played.trajectory), allowed_k, "under the band")


def _against_the_pump_alone(played: Played) -> Check:
    worse_k = worse_than_alone_k(played)
    allowed_k = WORSE_THAN_ALONE_K.get(played.scenario.output, _WORSE_THROUGH_A_DEVICE_K)
    what = "further outside the band than with the pump alone"
    return _worst(played, "no worse", worse_k, allowed_k, what)


def _cost(played: Played, alone: Trajectory) -> Check:
    """A pump that leaves the house cold by itself is cheap, and no rival."""
    share = saving(played.trajectory, alone)
    detail = f"{abs(share):.1%} {'cheaper' if share >= 0 else 'dearer'} than the pump alone"
    warmer_k_h = STEP_H * (under_band_k(alone) - under_band_k(played.trajectory)).sum()
    if share < 0 < warmer_k_h:
        detail += f", and {warmer_k_h:.0f} K h less under the band"
    weeks = len(played.exchanges) / (7 * STEPS_PER_DAY)
    return Check("no dearer", bool(share >= 0 or warmer_k_h > 10 * weeks), detail)


def _hot_water(played: Played, alone: Trajectory) -> Check:
    """The taps are served, the tank is handed back without the agent, and its writes are few."""
    lever, exchanges = played.home.tank, played.exchanges
    assert lever is not None
    ours, theirs = (
        run.missing_tap_kwh.sum() / max(run.tap_kwh.sum(), _ROUNDING)
        for run in (played.trajectory, alone)
    )
    writes = np.convolve([step.tank_writes for step in exchanges], np.ones(STEPS_PER_DAY)).max()
    is_left = any(
        step.tank != lever.neutral for step in exchanges if _kinds(step) == {"agent_killed"}
    )
    passed = ours <= theirs + _MOST_MISSING_TAP_SHARE and writes <= (lever.writes_per_day or np.inf)
    detail = f"{ours:.2%} of the taps' heat missing, and {theirs:.2%} with the pump alone; "
    detail += "not handed back" if is_left else f"at most {writes:g} writes in any 24 hours"
    return Check("hot water", bool(passed and not is_left), detail)


def _write_budget(played: Played) -> Check:
    """Wills and hand-backs count too."""
    writes = [exchange.writes for exchange in played.exchanges]
    most, budget = np.convolve(writes, np.ones(STEPS_PER_DAY)).max(), played.scenario.writes_per_day
    detail = f"at most {most:g} writes in any 24 hours, of {budget}"
    return Check("write budget", bool(most <= budget), detail)
