"""The one definition of a forecast's error on a log."""

from collections.abc import Callable

import numpy as np

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.steps import STEPS_PER_HOUR
from heatpilot.trainer.identify.history import History

HORIZONS_H = (1, 6, 24)

# For a number of steps: the room at each step of the log, as it was foreseen so many steps before,
# from the readings until then and the heat and weather that followed.
Forecaster = Callable[[int], Floats]


def persistence(history: History) -> Forecaster:
    """The room stays as it is."""
    return lambda steps_ahead: np.roll(history.indoor_c, steps_ahead)


def rmse_k(forecaster: Forecaster, history: History, among: Bools) -> dict[int, float]:
    """For each of HORIZONS_H, over the forecasts that end in the marked steps."""
    errors_k = {}
    for hours in HORIZONS_H:
        steps = hours * STEPS_PER_HOUR
        misses_k = (forecaster(steps) - history.indoor_c)[among & history.can_score(steps)]
        errors_k[hours] = float(np.sqrt(np.mean(misses_k**2)))
    return errors_k
