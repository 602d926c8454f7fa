"""Resistor-capacitor networks, and the usual one for a house that an owner can describe."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from scipy.linalg import expm

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H
from heatpilot.shared.validation import Frozen
from heatpilot.trainer.sim.house import CONSTANT, MAX_STATES, OUTDOOR, Dynamics

OUTSIDE, GROUND = "outdoor", "ground"
MAX_LINKS = 2000

ApertureM2 = Annotated[float, Field(ge=0, le=10_000)]
GainsW = Annotated[float, Field(ge=0, le=1_000_000)]


class Node(Frozen):
    name: str
    capacity_kwh_per_k: float = Field(gt=0)
    heat_share: float = Field(0.0, ge=0, le=1)
    solar_aperture_m2: ApertureM2 = 0.0
    internal_gains_w: GainsW = 0.0


class Link(Frozen):
    between: tuple[str, str]
    w_per_k: float = Field(gt=0)


class Network(Frozen):
    """The first node is the one whose temperature is measured and kept in band."""

    nodes: tuple[Node, ...] = Field(min_length=1, max_length=MAX_STATES)
    links: tuple[Link, ...] = Field(max_length=MAX_LINKS)
    # With it, links may lead to GROUND: a cellar, the soil or neighbours, whatever the weather.
    ground_c: float | None = Field(None, ge=-10, le=30)

    @property
    def surroundings(self) -> list[str]:
        return [OUTSIDE] if self.ground_c is None else [OUTSIDE, GROUND]

    @model_validator(mode="after")
    def _require_connections(self) -> Self:
        names = [node.name for node in self.nodes] + self.surroundings
        if len(set(names)) < len(names):
            taken = " or ".join(map(repr, self.surroundings))
            raise ValueError(f"each node needs a name of its own, other than {taken}")
        for link in self.links:
            if len(set(link.between) & set(names)) != 2:
                raise ValueError(f"link {link.between} must join two of: {', '.join(names)}")
        reached = {OUTSIDE}
        for _ in names:
            reached.update(*(link.between for link in self.links if reached & set(link.between)))
        if stranded := [name for name in names if name not in reached]:
            raise ValueError(f"no links lead from {', '.join(stranded)} to {OUTSIDE!r}")
        if not np.isclose(sum(node.heat_share for node in self.nodes), 1, atol=0.011):
            raise ValueError("the nodes' heat_share must add up to 1")
        return self

    @property
    def capacities_kwh_per_k(self) -> Floats:
        return np.array([node.capacity_kwh_per_k for node in self.nodes])

    def flows_kw(self) -> Floats:
        """(nodes, nodes + 4): the heat into each node, for one unit of each node and input."""
        order = len(self.nodes)
        index = {OUTSIDE: order + OUTDOOR, GROUND: order + CONSTANT}
        index |= {node.name: row for row, node in enumerate(self.nodes)}
        units = [1.0] * (order + CONSTANT) + [self.ground_c or 0.0]
        flows_kw = np.zeros((order + 4, order + 4))
        for row, node in enumerate(self.nodes):
            solar, internal = node.solar_aperture_m2 / 1000, node.internal_gains_w / 1000
            flows_kw[row, order:] = node.heat_share, 0, solar, internal
        for link in self.links:
            one, other = (index[name] for name in link.between)
            for row, column in (one, other), (other, one):
                flows_kw[row, row] -= link.w_per_k / 1000
                flows_kw[row, column] += link.w_per_k / 1000 * units[column]
        return flows_kw[:order]

    def discretise(self) -> Dynamics:
        """Exact for inputs that are held over the step."""
        order = len(self.nodes)
        rates = np.pad(self.flows_kw() / self.capacities_kwh_per_k[:, None], ((0, 4), (0, 0)))
        step = expm(rates * STEP_H)[:order]
        a, b, c = step[:, :order], step[:, order:], np.eye(order)[0]
        return Dynamics(a=a.tolist(), b=b.tolist(), c=c.tolist())


# An emitter's output for each kelvin over the room, as a multiple of the house's heat loss,
# and the hours that it takes to cool.
_EMITTERS = {"air": (2.0, 0.05), "radiators": (1.3, 0.5), "floor": (5.0, 3.0)}
_ROOM_SHARE_OF_MASS = 0.12
_ROOM_SHARE_OF_LOSS = 0.45
_ROOM_TO_FABRIC_PER_LOSS = 9.0


class Building(Frozen):
    """What an owner can find out. It stands for a network of room, fabric and emitter."""

    heat_loss_w_per_k: float = Field(ge=10, le=100_000)
    thermal_mass_kwh_per_k: float = Field(ge=0.1, le=5_000)
    emitter: Annotated[
        Literal["radiators", "floor", "air"], BeforeValidator(lambda given: str(given).lower())
    ] = "radiators"
    solar_aperture_m2: ApertureM2 = 0.0
    internal_gains_w: GainsW = 0.0

    def network(self) -> Network:
        loss, mass = self.heat_loss_w_per_k, self.thermal_mass_kwh_per_k
        output_per_loss, cooling_h = _EMITTERS[self.emitter]
        room_to_fabric = _ROOM_TO_FABRIC_PER_LOSS * loss
        # In series with the link to the room, the fabric loses the rest of the stated total.
        fabric_to_outside = 1 / (1 / ((1 - _ROOM_SHARE_OF_LOSS) * loss) - 1 / room_to_fabric)
        nodes = (
            Node(
                name="room",
                capacity_kwh_per_k=_ROOM_SHARE_OF_MASS * mass,
                solar_aperture_m2=self.solar_aperture_m2 / 2,
                internal_gains_w=self.internal_gains_w,
            ),
            Node(
                name="fabric",
                capacity_kwh_per_k=(1 - _ROOM_SHARE_OF_MASS) * mass,
                solar_aperture_m2=self.solar_aperture_m2 / 2,
            ),
            Node(
                name="emitter",
                capacity_kwh_per_k=output_per_loss * loss / 1000 * cooling_h,
                heat_share=1,
            ),
        )
        links = (
            Link(between=("room", OUTSIDE), w_per_k=_ROOM_SHARE_OF_LOSS * loss),
            Link(between=("room", "fabric"), w_per_k=room_to_fabric),
            Link(between=("fabric", OUTSIDE), w_per_k=fabric_to_outside),
            Link(between=("emitter", "room"), w_per_k=output_per_loss * loss),
        )
        return Network(nodes=nodes, links=links)
