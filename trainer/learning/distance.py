"""The Trans-SAC paper's distance between homes, for homes of any order."""

from collections.abc import Sequence

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.trainer.plants.house import House

# Envelope, interior and mass. The paper gives the heater and the sensor no weight.
_WEIGHTS = np.array([0.90, 0.07, 0.03])


def time_constants_h(house: House) -> Floats:
    """The three slowest, with zeros for those that a house of low order lacks."""
    slowest = house.dynamics.time_constants_h()[: len(_WEIGHTS)]
    return np.pad(slowest, (0, len(_WEIGHTS) - len(slowest)))


def distance(one: House, other: House, population: Sequence[House]) -> float:
    """Each time constant counts in standard deviations over the `population`."""
    spread_h = np.std([time_constants_h(house) for house in population], axis=0)
    apart = (time_constants_h(one) - time_constants_h(other)) / np.maximum(spread_h, 1e-9)
    return float(np.sqrt(_WEIGHTS @ apart**2))
