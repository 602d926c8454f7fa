"""Corrections to a log before it is fitted: a patchy sun, and heat that is logged late."""

from dataclasses import replace

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.identify.estimate import ForecastSample, estimate
from heatpilot.trainer.identify.history import Days, History

_LEAST_SUN_SHARE = 0.7
_LATE_STEPS = (0, 1, 2, 4)
_PROBE = ("room", "fabric", "contents", "emitter")
# The least lateness is taken whose error is within this factor of the lowest.
_AS_GOOD = 1.15


def without_patchy_sun(log: HouseLog) -> HouseLog:
    """The log without its sun, if that is too often unknown and would make gaps of most days."""
    if log.solar_w_m2 is None:
        return log
    is_known = np.isfinite(log.solar_w_m2[np.isfinite(log.heat)])
    return log if is_known.mean() >= _LEAST_SUN_SHARE else replace(log, solar_w_m2=None)


def with_heat_on_time(log: HouseLog, heat_kw: Floats, days: Days) -> tuple[int, History]:
    """By how many steps the heat is logged late, and the history with it moved back.

    It is late where rows are stamped at their end.
    """
    histories = {
        steps: History.of(log, np.r_[heat_kw[steps:], np.full(steps, np.nan)])
        for steps in _LATE_STEPS
    }
    errors_k = {}
    for steps, history in histories.items():
        forecasts = ForecastSample(history, days.fitting)
        errors_k[steps] = forecasts.typical_error_k(estimate(_PROBE, forecasts).model())
    late_steps = next(s for s, k in errors_k.items() if k <= _AS_GOOD * min(errors_k.values()))
    return late_steps, histories[late_steps]
