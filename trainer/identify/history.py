"""A log made ready for a model: inputs without holes, and its days split by their use."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from heatpilot.shared.arrays import Bools, Floats, Ints
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.sim.house import HEAT

_BRIDGED_HEAT_STEPS = 2
_BRIDGED_WEATHER_STEPS = 3 * STEPS_PER_HOUR
# After the log's start or a gap, a model's unmeasured nodes need so long to find their level.
_SETTLING_STEPS = 6 * STEPS_PER_HOUR
_MOST_BLOCK_DAYS = 35
_FITTING_SHARE, _CHOOSING_SHARE = 0.55, 0.2
# Further than this from any heating it is summer, with open windows that no model knows of.
_NEAR_HEATING_DAYS = 3


@dataclass(frozen=True)
class History:
    """The room's readings and a model's inputs at each step of a log."""

    indoor_c: Floats  # NaN where it was not read, or where the step before was diverted
    inputs: Floats  # (4, steps): heat_kw, outdoor_c, solar_w_m2 and 1, with gaps filled
    sound_steps: Ints  # for how many steps before each reading the inputs have been known

    @classmethod
    def of(cls, log: HouseLog, heat_kw: Floats) -> Self:
        """The history of a log. Heat for defrosting or hot water does not reach the room."""
        steps = np.arange(len(heat_kw))
        solar_w_m2 = np.zeros(len(steps)) if log.solar_w_m2 is None else log.solar_w_m2
        filled, is_gap = zip(
            _fill(np.where(log.is_diverted, 0, heat_kw), _BRIDGED_HEAT_STEPS),
            _fill(log.outdoor_c, _BRIDGED_WEATHER_STEPS),
            _fill(solar_w_m2, _BRIDGED_WEATHER_STEPS),
            strict=True,
        )
        follows_gap = np.r_[True, np.any(is_gap, axis=0)[:-1]]
        return cls(
            np.where(np.r_[False, log.is_diverted[:-1]], np.nan, log.indoor_c),
            np.array([*filled, np.ones(len(steps))]),
            steps - np.maximum.accumulate(steps * follows_gap),
        )

    def can_score(self, steps_ahead: int) -> Bools:
        """The readings that can be held against a forecast made `steps_ahead` before them."""
        is_read = np.isfinite(self.indoor_c)
        is_settled = self.sound_steps >= steps_ahead + _SETTLING_STEPS
        return np.asarray(is_read & np.roll(is_read, steps_ahead) & is_settled)


class Days(NamedTuple):
    """Masks of the steps that fit a model, choose its order, and are held out to score it.

    A forecast belongs to the step at which it ends.
    """

    fitting: Bools
    choosing: Bools
    held_out: Bools

    @property
    def usable(self) -> Bools:
        return self.fitting | self.choosing | self.held_out


def usable_days(history: History) -> Ints:
    """The days, counted from the log's start, that are near heating and mostly without gaps."""
    day = np.arange(len(history.indoor_c)) // STEPS_PER_DAY
    is_heated = np.bincount(day, history.inputs[HEAT] * (history.sound_steps > 0)) > 0
    is_whole = np.bincount(day, history.can_score(1)) >= STEPS_PER_DAY / 3
    return np.flatnonzero(is_whole & maximum_filter1d(is_heated, 2 * _NEAR_HEATING_DAYS + 1))


def split_days(history: History) -> Days:
    """The usable days, split in order of time.

    A long log is cut into blocks first, so that each part has each season.
    """
    usable = usable_days(history)
    ends = np.cumsum([_FITTING_SHARE, _CHOOSING_SHARE])
    blocks = np.array_split(usable, ceil(len(usable) / _MOST_BLOCK_DAYS))
    parts = zip(
        *(np.split(days, np.rint(ends * len(days)).astype(int)) for days in blocks), strict=True
    )
    day = np.arange(len(history.indoor_c)) // STEPS_PER_DAY
    return Days(*(np.isin(day, np.concatenate(part)) for part in parts))


def _fill(series: Floats, bridged_steps: int) -> tuple[Floats, Bools]:
    """The series without holes, and where it had gaps.

    Short holes get a straight line, and gaps the level of the neighbouring days.
    """
    steps, is_known = np.arange(len(series)), np.isfinite(series)
    bridged = np.interp(steps, steps[is_known], series[is_known])
    is_deep = minimum_filter1d(~is_known, bridged_steps + 1)
    is_gap = maximum_filter1d(is_deep, bridged_steps + 2) & ~is_known
    level = uniform_filter1d(series[is_known], STEPS_PER_DAY)
    return np.where(is_gap, np.interp(steps, steps[is_known], level), bridged), is_gap
