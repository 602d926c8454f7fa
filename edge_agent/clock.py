"""The time, and how far it can be trusted."""

import time
from pathlib import Path
from typing import NamedTuple

from heatpilot.shared.steps import STEP_S

JUMP_S = 300
DISTRUST_S = 4 * STEP_S
BOTH_TIMES_S = 13 * 3600
_LONGEST_GAP_S = 3600
TIMESYNC_DIR = Path("/run/systemd/timesync")


class Now(NamedTuple):
    epoch_s: float
    steady_s: float  # never jumps back, so ages are measured on it
    trusted: bool = True
    shift_s: float = 0.0  # how far the time jumped lately; the time before may be the right one
    lag_s: float = 0.0  # steps begin this long after the quarter-hour

    @property
    def slot(self) -> int:
        return self.slot_at(self.epoch_s)

    def slot_at(self, epoch_s: float) -> int:
        return int((epoch_s - self.lag_s) // STEP_S)


class Clock:
    def __init__(self, last_run_epoch_s: float | None, *, is_trusted: bool = False) -> None:
        """`is_trusted` is for a gateway whose time is right without a time server."""
        self._is_trusted = is_trusted
        self._last_run_epoch_s = last_run_epoch_s or 0.0
        self._last: Now | None = None
        self._trusted_from_s = self._shift_until_s = -float("inf")

    def from_system(self) -> Now:
        epoch_s, steady_s, last = time.time(), time.monotonic(), self._last
        jump_s = (epoch_s - last.epoch_s) - (steady_s - last.steady_s) if last else 0.0
        # A Raspberry Pi boots with an old time, until systemd-timesyncd has heard from a server.
        if TIMESYNC_DIR.exists() and not self._is_trusted:
            return Now(epoch_s, steady_s, trusted=(TIMESYNC_DIR / "synchronized").exists())
        return self._advance(epoch_s, steady_s, jump_s)

    def from_message(self, epoch_s: float) -> Now:
        if self._last is None:
            return self._advance(epoch_s, 0.0, 0.0)
        gap_s = epoch_s - self._last.epoch_s
        jump_s = 0.0 if -JUMP_S < gap_s <= _LONGEST_GAP_S else gap_s - STEP_S
        elapsed_s = STEP_S if jump_s < 0 else max(gap_s, 0)
        return self._advance(epoch_s, self._last.steady_s + elapsed_s, jump_s)

    def _advance(self, epoch_s: float, steady_s: float, jump_s: float) -> Now:
        shift_s = self._last.shift_s if self._last and steady_s < self._shift_until_s else 0.0
        if abs(jump_s) > JUMP_S:
            shift_s += jump_s
            self._shift_until_s = steady_s + BOTH_TIMES_S
        went_back = jump_s < -JUMP_S if self._last else epoch_s < self._last_run_epoch_s - JUMP_S
        if went_back:
            self._trusted_from_s = steady_s + DISTRUST_S
        self._last = Now(epoch_s, steady_s, steady_s >= self._trusted_from_s, shift_s)
        return self._last
