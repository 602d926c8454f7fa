"""A fitted network's key figures, by which a person can judge it, and their standard errors."""

from typing import NamedTuple, Self

import numpy as np

from heatpilot.shared.steps import STEPS_PER_HOUR
from heatpilot.trainer.identify.estimate import Estimate
from heatpilot.trainer.sim.house import HEAT, OUTDOOR, SOLAR
from heatpilot.trainer.sim.rc_network import Network
from heatpilot.trainer.sim.uncertainty import MOST_PERCENT, Uncertainty

# However well the days agree, no house is exactly linear, nor the same all winter.
_LEAST_PERCENT = 3
# Sun that was not logged comes each day with the thermostat's rise, and is partly taken for heat.
_LEAST_PERCENT_WITHOUT_SUN = 12
# Days can agree on a bias, which their scatter does not show.
_BIAS_ALLOWANCE = 1.5
# Of a house that is mostly the usual one, in the order of `Uncertainty`.
_LEAST_PERCENTS_OF_USUAL = (15, 60, 80, 50)


class KeyFigures(NamedTuple):
    heat_loss_w_per_k: float  # to outdoors
    thermal_mass_kwh_per_k: float
    first_hour_k_per_kw: float
    solar_aperture_m2: float
    six_hours_k_per_kw: float
    ground_loss_w_per_k: float  # to a fixed temperature, whatever the weather

    @classmethod
    def of(cls, network: Network) -> Self:
        dynamics = network.discretise()
        gains, rises = dynamics.steady_gains(), dynamics.step_response_k_per_kw(6 * STEPS_PER_HOUR)
        return cls(
            1000 * gains[OUTDOOR] / gains[HEAT],
            network.capacities_kwh_per_k.sum(),
            rises[STEPS_PER_HOUR - 1],
            1000 * gains[SOLAR] / gains[HEAT],
            rises[-1],
            0 if network.ground_c is None else 1000 * (1 - gains[OUTDOOR]) / gains[HEAT],
        )


def std_errors_percent(estimate: Estimate) -> KeyFigures:
    """Each figure's standard error, in per cent of the figure."""
    std_errors = estimate.std_errors(lambda model: np.array(KeyFigures.of(model.network)))
    shares = std_errors / np.maximum(KeyFigures.of(estimate.model().network), 1e-9)
    return KeyFigures(*(100 * shares).tolist())


def as_uncertainty(
    std_errors: KeyFigures, figures: KeyFigures, knows_sun: bool, leans_on_usual: bool
) -> Uncertainty:
    """The uncertainty for the house file: the standard errors, widened and bounded."""
    least = _LEAST_PERCENT if knows_sun else _LEAST_PERCENT_WITHOUT_SUN
    percents = np.clip(_BIAS_ALLOWANCE * np.array(std_errors), least, MOST_PERCENT)
    floors = _LEAST_PERCENTS_OF_USUAL if leans_on_usual else 0
    loss, mass, first_hour, solar = np.maximum(percents[:4], floors).round()
    return Uncertainty(
        heat_loss_percent=loss,
        thermal_mass_percent=mass,
        first_hour_percent=first_hour,
        solar_percent=solar if figures.solar_aperture_m2 else 0,
    )
