"""One column or entity of a log, as values over time."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import HOUR_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.spans import LONGEST_ROW_S, Spans, sampled
from heatpilot.trainer.data.tables.table import MISSING, Table, words_of

_MOST_CONFLICTING_SHARE = 0.2
_SAMPLE_ROWS = 200
# Where a temperature is joined to its place: Aussentemperatur, roomt.
_JOINT = re.compile(r"(?<=\w)(?=temp)|(?<=room|side)(?=t\b)", re.IGNORECASE)


class Unusable(UserError):
    """A channel that tells nothing, however it is read."""


@dataclass(frozen=True)
class Channel:
    """One column or entity of a log. It is parsed only if used, so faults in others do no harm."""

    name: str
    table: Table
    column: int
    rows: NDArray[np.intp]  # in order of time
    times_s: Floats
    # Where only changes are written, a value holds until the next, or until this.
    held_until_s: float | None = None
    statistics_rows: int = 0  # the first rows, which sum up an hour each
    given_unit: str | None = None  # by the user, for this channel
    implied_unit: str | None = None  # by the signal that the user gave it to

    @cached_property
    def words(self) -> set[str]:
        return words_of(_JOINT.sub(" ", self.name))

    @cached_property
    def cells(self) -> Table:
        columns, lines = [self.table.columns[self.column][self.rows]], self.table.lines[self.rows]
        return replace(self.table, header=[self.name], columns=columns, lines=lines)

    @cached_property
    def is_empty(self) -> bool:
        return not self._sample

    @cached_property
    def is_numeric(self) -> bool:
        numbers = sum(text[0] in "0123456789+-.,\N{MINUS SIGN}" for text in self._sample)
        return numbers > len(self._sample) / 2

    @cached_property
    def _sample(self) -> list[str]:
        cells = self.table.columns[self.column]
        filled = self.rows[(cells != "")[self.rows]] if self.held_until_s is None else self.rows
        texts = (text.lower() for text in cells[filled[:: len(filled) // _SAMPLE_ROWS + 1]])
        return [text for text in texts if text not in MISSING]

    @cached_property
    def _measures(self) -> tuple[Floats, str | None]:
        return self.cells.measures(0)

    @property
    def numbers(self) -> Floats:
        return self._measures[0]

    @property
    def stated_unit(self) -> str | None:
        """The unit in its cells, or else the one that the user gave. Both outrank its name's."""
        return self._measures[1] or self.given_unit

    def require_rows_every(self, times_s: Floats, longest_s: float = LONGEST_ROW_S) -> None:
        """Refuses a channel whose readings, at `times_s`, are usually further apart."""
        if len(times_s) > 2 and (usual_s := np.median(np.diff(times_s))) > longest_s:
            hours = round(usual_s / HOUR_S, 1)
            raise Unusable(
                f"{self.table.path}: {self.name!r} is logged "
                f"{'once a day' if hours == 24 else f'every {hours:g} h'}, but is needed hourly; "
                "export it by the hour or finer, as a longer log will not help"
            )

    def spans(self, values: Floats) -> Spans:
        """The channel's `values`, one a row, over time. Of rows at one time, the last counts."""
        if self.held_until_s is not None:
            return self._held(values, self.held_until_s)
        is_known = np.isfinite(values)
        times_s, values = self.times_s[is_known], values[is_known]
        is_last = np.diff(times_s, append=np.inf) > 0
        conflicts = ~is_last & (np.diff(values, append=0) != 0)
        if conflicts.sum() > _MOST_CONFLICTING_SHARE * len(values):
            first, second = self.cells.lines[is_known][np.argmax(conflicts) :][:2]
            raise UserError(
                f"{self.table.path}, lines {first} and {second}: two values of {self.name!r} at "
                "one time, as in many rows; keep one home's rows, and times with their seconds"
            )
        self.require_rows_every(times_s[is_last])
        return sampled(times_s[is_last], values[is_last])

    def _held(self, values: Floats, until_s: float) -> Spans:
        starts_s, ends_s = self.times_s.copy(), np.append(self.times_s[1:], until_s)
        read_at = np.full_like(values, np.nan)
        # A statistic is stamped with the end of its hour, and an hour without one is a gap.
        hours = slice(self.statistics_rows)
        starts_s[hours], ends_s[hours] = self.times_s[hours] - HOUR_S, self.times_s[hours]
        read_at[hours] = 0.5
        return Spans(starts_s, ends_s, values, read_at)
