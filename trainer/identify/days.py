"""Which days of a log fit a model, which choose its order, and which are held out to score it."""

from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from heatpilot.shared.arrays import Bools, Ints
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.identify.history import History
from heatpilot.trainer.sim.house import HEAT

_MOST_BLOCK_DAYS = 35
_FITTING_SHARE, _CHOOSING_SHARE = 0.55, 0.2
# Further than this from any heating it is summer, with open windows that no model knows of.
_NEAR_HEATING_DAYS = 3


class Days(NamedTuple):
    """Each marks steps of the log. A forecast belongs to the step at which it ends."""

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
    """In order of time. A long log is cut into blocks first, so that each part has each season."""
    usable = usable_days(history)
    ends = np.cumsum([_FITTING_SHARE, _CHOOSING_SHARE])
    blocks = np.array_split(usable, ceil(len(usable) / _MOST_BLOCK_DAYS))
    parts = zip(
        *(np.split(days, np.rint(ends * len(days)).astype(int)) for days in blocks), strict=True
    )
    day = np.arange(len(history.indoor_c)) // STEPS_PER_DAY
    return Days(*(np.isin(day, np.concatenate(part)) for part in parts))
