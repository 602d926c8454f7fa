"""Random series that remember their past."""

import numpy as np
from scipy.signal import lfilter

from heatpilot.shared.arrays import Floats


def red_noise(rng: np.random.Generator, shape: tuple[int, int], memory: float) -> Floats:
    """Rows of unit variance whose correlation fades over `memory` columns."""
    kept = np.exp(-1 / memory)
    shocks = rng.standard_normal(shape)
    shocks[:, 1:] *= np.sqrt(1 - kept**2)
    return np.asarray(lfilter([1.0], [1.0, -kept], shocks))


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int], memory: float) -> Floats:
    """Like `red_noise`, but with a slope that changes gently, as a passing front's does."""
    kept, inertia = np.exp(-1 / memory), np.exp(-6 / memory)
    run_up = int(memory)
    rough = red_noise(rng, (shape[0], run_up + shape[1]), memory)
    variance = (1 + kept * inertia) / (1 - kept * inertia) / (1 - inertia**2)
    return np.asarray(lfilter([variance**-0.5], [1.0, -inertia], rough))[:, run_up:]
