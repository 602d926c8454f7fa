"""How far a house file may be off, and the houses that it might therefore really be."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.linalg import hadamard

from heatpilot.shared.validation import Frozen
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.rc_network import Network

MAX_UNCERTAIN_NODES = 20
MOST_PERCENT = 100

Percent = Annotated[float, Field(ge=0, le=MOST_PERCENT)]

# Eight houses, in which each figure is as often high as low, whatever any two others are.
_SIGNS = hadamard(8)[:, [1, 2, 4, 7]]


class Uncertainty(Frozen):
    """A house file's errors: one standard deviation each, as a factor of 1 + percent / 100."""

    heat_loss_percent: Percent = 0.0
    thermal_mass_percent: Percent = 0.0
    first_hour_percent: Percent = 0.0  # of the room's rise in an hour of heat
    solar_percent: Percent = 0.0

    def vary(self, network: Network) -> list[Network]:
        factors = 1 + np.array([percent for _, percent in self]) / 100
        if (factors == 1).all():
            return []
        return [_scaled(network, *row) for row in (factors**_SIGNS).tolist()]


def plausible_houses(house: House) -> list[House]:
    """The house itself, then others that its uncertainty allows. Always the same ones."""
    others = ({"dynamics": dynamics, "other_dynamics": ()} for dynamics in house.other_dynamics)
    return [house, *(house.model_copy(update=other) for other in others)]


def _scaled(network: Network, loss: float, mass: float, first_hour: float, solar: float) -> Network:
    """The heaviest node holds the mass. The others, and the inner links, set the first hour."""
    heaviest = max(network.nodes, key=lambda node: node.capacity_kwh_per_k)
    nodes = [
        node.model_copy(
            update={
                "capacity_kwh_per_k": node.capacity_kwh_per_k
                * (mass if node is heaviest else 1 / first_hour),
                "solar_aperture_m2": node.solar_aperture_m2 * solar,
            }
        )
        for node in network.nodes
    ]
    outer = set(network.surroundings)
    links = [
        link.model_copy(
            update={"w_per_k": link.w_per_k * (loss if outer & {*link.between} else 1 / first_hour)}
        )
        for link in network.links
    ]
    return network.model_copy(update={"nodes": tuple(nodes), "links": tuple(links)})
