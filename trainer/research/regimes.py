"""The Trans-SAC paper's regimes of transfer, and its distance between homes of any order."""

from collections.abc import Sequence

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.trainer.sim.generated_homes import generate_homes
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.tasks.transfer import Regime, Source

REGIMES = {
    regime.name: regime
    for regime in (
        Regime("zero-shot", trains=False),
        Regime("independent", copies_weights=False),
        Regime("frozen", freezes_lower_layers=True),
        Regime(),
    )
}

_POPULATION = 200
# Envelope, interior and mass. The paper gives the heater and the sensor no weight.
_WEIGHTS = np.array([0.90, 0.07, 0.03])


def time_constants_h(house: House) -> Floats:
    """The three slowest, with zeros for those that a house of low order lacks."""
    slowest = house.dynamics.time_constants_h()[: len(_WEIGHTS)]
    return np.pad(slowest, (0, len(_WEIGHTS) - len(slowest)))


def distance(one: House, other: House, population: Sequence[House]) -> float:
    """The distance of two houses' time constants, in standard deviations over `population`."""
    spread_h = np.std([time_constants_h(house) for house in population], axis=0)
    apart = (time_constants_h(one) - time_constants_h(other)) / np.maximum(spread_h, 1e-9)
    return float(np.sqrt(_WEIGHTS @ apart**2))


def describe_choice(source: Source, house: House) -> str:
    """A sentence on the source of a transfer, and on how far this house lies from its own."""
    envelope_h = time_constants_h(house)[0]
    if source.house is None:
        school = "homes of every kind" if getattr(source.actor, "estimator", None) else "one plant"
        return (
            f"Starting from {source.name}, which was trained on {school}. This house's slowest "
            f"time constant is {envelope_h:.0f} h."
        )
    apart = distance(source.house, house, [home.house for home in generate_homes(0, _POPULATION)])
    return (
        f"Starting from {source.name}, at a distance of {apart:.2f}: its house's slowest time "
        f"constant is {time_constants_h(source.house)[0]:.0f} h, and this one's {envelope_h:.0f} h."
    )
