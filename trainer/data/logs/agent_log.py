"""The edge agent's own log. Only measurements count, and none of the agent's own guesses."""

import json
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_S
from heatpilot.shared.telemetry import LOG_FORMAT, LogRow
from heatpilot.shared.validation import UserError
from heatpilot.shared.wet_spec import HEATING_KINDS
from heatpilot.trainer.data.logs.house_log import HouseLog, log_steps
from heatpilot.trainer.data.tables.units import MOST_SOLAR_W_M2, OUTDOOR_RANGE_C

# A line that is written later in its step, after a restart, does not describe the step's start.
_LATEST_S = STEP_S / 3
_WHY_GUESSED = "the agent could only guess it, as it was in shadow mode or drove a device's output"
_MOST_W = 1e6
# Each is read as its row is written, and so belongs to the step that ended.
_RANGES_LOOKING_BACK = {
    "flow_c": (5, 95),
    "power_w": (0, _MOST_W),
    "heat_w": (-_MOST_W, _MOST_W),
    "pv_w": (-100, _MOST_W),
    "grid_w": (-_MOST_W, _MOST_W),
    "hot_water": (0, 1),
}
_AT_START = ("tank_c", "price", "tank_lever", "is_left_alone", *HEATING_KINDS)
_OF_HOUSE = 8


def read_agent_log(path: Path, lines: Iterable[str], *, needs_heat: bool = True) -> HouseLog:
    """The agent's log as a house's. A row's `applied` and `busy_with` look back a step."""
    by_slot: dict[int, tuple[float, ...]] = {}
    skipped, old_output_is_device = 0, False
    for text in filter(str.strip, lines):
        if not (parsed := _parse(path, text)):
            skipped += 1
            continue
        epoch_s, row = parsed
        old_output_is_device |= row.output_kind is None and row.output is not None
        if row.clock_trusted:
            by_slot[int(epoch_s // STEP_S)] = (*_numbers_of(row, epoch_s), *_signals_of(row))
    if not by_slot:
        raise UserError(
            f"{path}: this is JSON, but not the agent's log.jsonl; give that, or a CSV such as "
            "Home Assistant's history.csv"
        )
    start, edges_s = log_steps(path, min(by_slot) * STEP_S, (max(by_slot) + 1) * STEP_S)
    series: Floats = np.full((len(edges_s), len(by_slot[min(by_slot)])), np.nan)
    series[np.array(list(by_slot)) - min(by_slot)] = list(by_slot.values())
    indoor_c, outdoor_c, solar_w_m2 = series[:-1, :3].T
    is_measured, is_busy, is_commanded, is_old = series[:, 4:_OF_HOUSE].T == 1
    # Releases before 0.3.0 logged no kind of output, and no `output` while a device was not ready.
    if old_output_is_device:
        is_commanded &= ~is_old
    is_known = is_measured[1:] | (is_commanded[:-1] & is_commanded[1:])
    heat = np.where(is_known, series[1:, 3], np.nan)
    is_logged = np.isfinite(series[:, 4])
    measured, guessed = is_measured.sum(), np.sum(is_logged[:-1] & is_logged[1:] & ~is_known)
    if needs_heat and guessed and np.isnan(heat).all():
        raise UserError(
            f"{path}: no sensor measured what the pump really did, and {_WHY_GUESSED}; set "
            "[sensors.applied] in its config and record again, or give Home Assistant's history"
        )
    understood = [f"The agent's log of {len(by_slot):,} steps."]
    if needs_heat:
        understood.append(
            f"Heat: what really ran, from 0 to 1; a sensor measured it in {measured:,} steps."
        )
    if needs_heat and guessed:
        understood.append(
            f"{guessed:,} steps are gaps: no [sensors.applied] measured the heat, and "
            f"{_WHY_GUESSED}."
        )
    if skipped:
        understood.append(f"{skipped:,} damaged lines are skipped.")
    signals = {
        name: values[1:] if name in _RANGES_LOOKING_BACK else values[:-1]
        for name, values in zip(
            (*_RANGES_LOOKING_BACK, *_AT_START), series[:, _OF_HOUSE:].T, strict=True
        )
    }
    power_w = signals["power_w"]
    return HouseLog(
        name=path.name.partition(".")[0] or path.name,
        start=start,
        indoor_c=indoor_c,
        outdoor_c=outdoor_c,
        heat=heat,
        heat_unit="modulation",
        solar_w_m2=None if np.isnan(solar_w_m2).all() else solar_w_m2,
        electric_kw=power_w / 1000 if np.isfinite(power_w).mean() > 0.5 else None,
        is_diverted=is_busy[:-1] | is_busy[1:],
        understood=tuple(understood),
        signals={name: values for name, values in signals.items() if np.isfinite(values).any()},
    )


def _numbers_of(row: LogRow, epoch_s: float) -> tuple[float, ...]:
    """The readings and flags that are used, as years of whole rows would fill the memory."""
    is_room = epoch_s % STEP_S <= _LATEST_S and not row.indoor_is_doubted
    is_plain = row.output is None and row.output_kind in (None, "modulation")
    is_in_control = "shadow" not in (row.owner_mode, row.mode) and not row.handed_back
    return (
        _number(row.indoor_c, 0, 45) if is_room else np.nan,
        _number(row.outdoor_c, *OUTDOOR_RANGE_C),
        _number(row.solar_w_m2, 0, MOST_SOLAR_W_M2),
        _number(row.applied, 0, 1),
        row.applied_is_measured,
        bool(row.busy_with),
        is_plain and is_in_control,  # the pump was told its modulation
        row.output_kind is None,
    )


def _signals_of(row: LogRow) -> tuple[float, ...]:
    """The optional sensors, and then those of `_AT_START`."""
    is_shadow = "shadow" in (row.owner_mode, row.mode)
    is_cooling = row.handed_back == "cooling"
    setting = row.output
    if row.output_kind == "modulation":
        setting = None if is_shadow else row.modulation
    return (
        *(_number(getattr(row, name), *ends) for name, ends in _RANGES_LOOKING_BACK.items()),
        _number(row.tank_c, 5, 95),
        _number(row.price, -np.inf, np.inf),
        _number(row.tank_output, 0, 95),
        (is_shadow or bool(row.handed_back)) and not is_cooling,
        *(
            _number(
                setting if kind == row.output_kind and not is_cooling else None, -_MOST_W, _MOST_W
            )
            for kind in HEATING_KINDS
        ),
    )


def _parse(path: Path, text: str) -> tuple[float, LogRow] | None:
    """A line's time in seconds since 1970 and its row, or None if a power cut has torn it."""
    try:
        fields = json.loads(text)
        if fields["format"] > LOG_FORMAT:
            raise UserError(f"{path}: written by a later release; upgrade heatpilot")
        row = LogRow.model_validate(fields)
        moment = datetime.fromisoformat(row.time)
        return (moment.timestamp(), row) if moment.tzinfo else None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None


def _number(value: float | None, lowest: float, highest: float) -> float:
    return value if value is not None and lowest <= value <= highest else np.nan
