"""The edge agent's own log, of which only what really ran is used."""

import json
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.house_log import HouseLog, log_steps
from heatpilot.trainer.data.tables.units import MOST_SOLAR_W_M2, OUTDOOR_RANGE_C

_FORMAT = 1
# A line that is written later in its step, after a restart, does not describe the step's start.
_LATEST_S = STEP_S / 3


def read_agent_log(path: Path, lines: Iterable[str]) -> HouseLog:
    """A line's `applied` and `busy_with` look back, and all else looks ahead."""
    by_slot: dict[int, tuple[float, ...]] = {}
    skipped = unmeasured = measured = 0
    was_shadow = False
    for text in filter(str.strip, lines):
        if not (parsed := _parse(path, text)):
            skipped += 1
            continue
        epoch_s, line = parsed
        # In shadow mode the agent's commands go nowhere, yet the next line may repeat them.
        is_shadow = "shadow" in (line.get("owner_mode"), line.get("mode"))
        is_measured = line.get("applied_is_measured") is True
        slot = int(epoch_s // STEP_S)
        follows = slot - 1 in by_slot
        really_ran = is_measured or (follows and not (is_shadow or was_shadow))
        unmeasured += (is_shadow or was_shadow) and not is_measured
        measured += is_measured
        was_shadow = is_shadow
        if line.get("clock_trusted") is False:
            continue
        by_slot[slot] = (
            _number(line.get("indoor_c"), 0, 45) if epoch_s % STEP_S <= _LATEST_S else np.nan,
            _number(line.get("outdoor_c"), *OUTDOOR_RANGE_C),
            _number(line.get("solar_w_m2"), 0, MOST_SOLAR_W_M2),
            _number(line.get("applied"), 0, 1) if really_ran else np.nan,
            bool(line.get("busy_with")),
        )
    if not by_slot:
        raise UserError(
            f"{path}: this is JSON, but not the agent's log.jsonl; give that, or a CSV such as "
            "Home Assistant's history.csv"
        )
    start, edges_s = log_steps(path, min(by_slot) * STEP_S, (max(by_slot) + 1) * STEP_S)
    series: Floats = np.full((len(edges_s), 5), np.nan)
    series[np.array(list(by_slot)) - min(by_slot)] = list(by_slot.values())
    indoor_c, outdoor_c, solar_w_m2 = series[:-1, :3].T
    heat, is_busy = series[1:, 3], series[:, 4] == 1
    if unmeasured and np.isnan(heat).all():
        raise UserError(
            f"{path}: the agent was in shadow mode and had no sensor of what the pump really did; "
            "set [sensors.applied] in its config and record again, or give Home Assistant's history"
        )
    understood = [
        f"The agent's log of {len(by_slot):,} steps.",
        f"Heat: what really ran, from 0 to 1; a sensor measured it in {measured:,} steps.",
    ]
    if unmeasured:
        understood.append(f"{unmeasured:,} steps in shadow mode without that sensor are gaps.")
    if skipped:
        understood.append(f"{skipped:,} damaged lines are skipped.")
    return HouseLog(
        name=path.name.partition(".")[0] or path.name,
        start=start,
        indoor_c=indoor_c,
        outdoor_c=outdoor_c,
        heat=heat,
        heat_unit="modulation",
        solar_w_m2=None if np.isnan(solar_w_m2).all() else solar_w_m2,
        electric_kw=None,
        is_diverted=is_busy[:-1] | is_busy[1:],
        understood=tuple(understood),
    )


def _parse(path: Path, text: str) -> tuple[float, dict[str, Any]] | None:
    """None for a line that a power cut has torn."""
    try:
        line = json.loads(text)
        if line["format"] > _FORMAT:
            raise UserError(f"{path}: written by a later release; upgrade heatpilot")
        moment = datetime.fromisoformat(line["time"])
        return (moment.timestamp(), line) if moment.tzinfo else None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None


def _number(value: object, lowest: float, highest: float) -> float:
    return value if isinstance(value, int | float) and lowest <= value <= highest else np.nan
