"""Sets weeks aside for test and validation, and keeps their weather and prices out of training."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from heatpilot.shared.arrays import Bools
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.trainer.data.pairing import Winter
from heatpilot.trainer.data.season import Season

# Counted from the season's first Monday. None is next to another, so no forecast reaches one.
TEST_WEEKS = (3, 9, 15, 21)
VALIDATION_WEEKS = (0, 6, 12, 18, 24, 27)
MIN_WEEKS = TEST_WEEKS[0] + 1
MIN_TRAINING_RUN_DAYS = 3

_WEEK_WITH_FORECAST = STEPS_PER_WEEK + HORIZON_SLOTS


class Week(NamedTuple):
    winter: Winter
    first_step: int

    def season(self) -> Season:
        return self.winter.season.cut(self.first_step, _WEEK_WITH_FORECAST)


def weeks_through_season(winters: Sequence[Winter]) -> list[Week]:
    """One pass through the calendar, with each week from the first winter that has it."""
    weeks: dict[int, Week] = {}
    for winter in winters:
        for step in _midnights(winter):
            monday = winter.clock[step]
            day = (monday - winter.opening).days
            is_whole = monday.weekday() == 0 and step + _WEEK_WITH_FORECAST <= len(winter.season)
            is_whole = is_whole and not winter.has_gap[step : step + _WEEK_WITH_FORECAST].any()
            if is_whole and all(abs(day - taken) >= 7 for taken in weeks):
                weeks[day] = Week(winter, step)
    return [weeks[day] for day in sorted(weeks)]


def training_runs(winters: Sequence[Winter], held_out: Sequence[Week]) -> Iterator[Season]:
    """Runs of whole days. A day with a gap or a clock change is left out."""
    held_weather = [week.winter.first_weather_step + week.first_step for week in held_out]
    held_prices = [week.winter.first_price_step + week.first_step for week in held_out]
    for winter in winters:
        steps = len(winter.season)
        is_barred = winter.has_gap | _within(held_weather, winter.first_weather_step, steps)
        is_barred |= _within(held_prices, winter.first_price_step, steps)
        is_free = {
            start: end - start == STEPS_PER_DAY and not is_barred[start:end].any()
            for start, end in pairwise([*_midnights(winter), steps])
        }
        for free, run in groupby(is_free, is_free.get):
            starts = list(run)
            if free and len(starts) >= MIN_TRAINING_RUN_DAYS:
                yield winter.season.cut(starts[0], len(starts) * STEPS_PER_DAY)


def _midnights(winter: Winter) -> list[int]:
    return list(map(int, np.flatnonzero(winter.clock == winter.clock.normalize())))


def _within(week_starts: list[int], first_step: int, steps: int) -> Bools:
    into_week = np.arange(first_step, first_step + steps) - np.array(week_starts)[:, None]
    return np.asarray(((into_week >= 0) & (into_week < _WEEK_WITH_FORECAST)).any(axis=0))
