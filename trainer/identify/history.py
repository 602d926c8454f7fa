"""A log made ready for a model: inputs without holes, and the forecasts that may be scored."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from heatpilot.shared.arrays import Bools, Floats, Ints
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.data.logs.house_log import HouseLog

_BRIDGED_HEAT_STEPS = 2
_BRIDGED_WEATHER_STEPS = 3 * STEPS_PER_HOUR
# After the log's start or a gap, a model's unmeasured nodes need so long to find their level.
_SETTLING_STEPS = 6 * STEPS_PER_HOUR


@dataclass(frozen=True)
class History:
    indoor_c: Floats  # NaN where it was not read, or where the step before was diverted
    inputs: Floats  # (4, steps): heat_kw, outdoor_c, solar_w_m2 and 1, with gaps filled
    sound_steps: Ints  # for how many steps before each reading the inputs have been known

    @classmethod
    def of(cls, log: HouseLog, heat_kw: Floats) -> Self:
        """Heat that goes to defrosting or hot water does not reach the room."""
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


def _fill(series: Floats, bridged_steps: int) -> tuple[Floats, Bools]:
    """A line across short holes, and the neighbouring days' level across the long ones."""
    steps, is_known = np.arange(len(series)), np.isfinite(series)
    bridged = np.interp(steps, steps[is_known], series[is_known])
    is_deep = minimum_filter1d(~is_known, bridged_steps + 1)
    is_gap = maximum_filter1d(is_deep, bridged_steps + 2) & ~is_known
    level = uniform_filter1d(series[is_known], STEPS_PER_DAY)
    return np.where(is_gap, np.interp(steps, steps[is_known], level), bridged), is_gap
