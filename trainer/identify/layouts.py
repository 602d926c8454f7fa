"""The networks that a log is fitted with, from one node to five, and what houses can be like."""

from typing import NamedTuple

import numpy as np

from heatpilot.trainer.identify.predictor import GreyBoxModel
from heatpilot.trainer.sim.rc_network import GROUND, OUTSIDE, Link, Network, Node

# The first node is the one that is measured. The ground is no node, as its temperature is fixed.
Layout = tuple[str, ...]
_NODES: tuple[Layout, ...] = (
    ("room",),
    ("room", "fabric"),
    ("room", "fabric", "emitter"),
    ("room", "fabric", "contents"),
    ("room", "fabric", "contents", "emitter"),
    ("sensor", "room", "fabric", "contents", "emitter"),
)
LAYOUTS = (*_NODES, *((*nodes, GROUND) for nodes in _NODES[1:]))


class Range(NamedTuple):
    """A parameter's bounds, and a weak prior that settles what the log leaves open."""

    lowest: float
    usual: float
    highest: float
    spread: float  # a standard deviation, of the logarithm where `lowest` is positive

    @property
    def is_logarithmic(self) -> bool:
        return self.lowest > 0


# Sizes are in units of a first estimate of the heat loss, so they hold for any size of house:
# a capacity is in hours, and a gain in kelvin. A name begins with the node that needs it.
RANGES = {
    "room loss": Range(0.2, 1.1, 8, 0.7),
    "room capacity_h": Range(0.05, 8, 600, 2),
    "room sun_k_per_kw_m2": Range(0, 15, 300, 30),
    "room gains_k": Range(0, 2, 12, 2),
    "room filter_gain": Range(0.02, 0.6, 1, 2),
    "fabric capacity_h": Range(2, 70, 1000, 1),
    "fabric link": Range(1.3, 8, 400, 1.5),
    "fabric share_of_loss": Range(0, 0.6, 1, 0.5),
    "fabric sun_k_per_kw_m2": Range(0, 5, 300, 30),
    "fabric filter_share": Range(0.002, 0.2, 1, 2),
    "fabric start_k": Range(-8, 0, 8, 1.5),
    "contents capacity_h": Range(0.2, 12, 300, 1.5),
    "contents lag_h": Range(0.05, 1, 24, 1.5),
    "contents sun_k_per_kw_m2": Range(0, 5, 300, 30),
    "contents filter_share": Range(0.002, 0.5, 1, 2),
    "contents start_k": Range(-8, 0, 8, 1.5),
    "emitter lag_h": Range(0.02, 0.4, 12, 1.5),
    "emitter share_of_heat": Range(0, 0.9, 1, 0.3),
    "sensor lag_h": Range(0.02, 0.12, 1.5, 1),
    "ground link": Range(0, 0.1, 1.5, 0.5),
    "ground temperature_c": Range(0, 12, 22, 5),
}
# For a log with little variation: the usual house, and how houses differ, as (usual, spread).
USUAL_LAYOUT = ("room", "fabric", "emitter")
USUAL_HOUSE = {
    "room capacity_h": (7, 0.5),
    "room sun_k_per_kw_m2": (11, 7),
    "room gains_k": (2, 1),
    "fabric capacity_h": (55, 0.5),
    "fabric link": (9, 0.4),
    "fabric share_of_loss": (0.55, 0.15),
    "fabric sun_k_per_kw_m2": (11, 7),
    "emitter lag_h": (0.5, 0.7),
    "emitter share_of_heat": (0.9, 0.1),
}
# A log cannot tell a hot, light emitter from a cool, heavy one, nor weigh a sensor.
_EMITTER_LINK, _SENSOR_LINK = 1.3, 0.01


def parameters_of(layout: Layout, has_sun: bool) -> list[str]:
    return [name for name in RANGES if name.split()[0] in layout and (has_sun or "sun" not in name)]


def build(layout: Layout, values: dict[str, float], unit_w_per_k: float) -> GreyBoxModel:
    def of(node: str, parameter: str) -> float:
        return values.get(f"{node} {parameter}", 0.0)

    loss, fabric_share = of("room", "loss"), of("fabric", "share_of_loss")
    names = [name for name in layout if name != GROUND]
    capacities_h = {node: of(node, "capacity_h") for node in names}
    links = {
        ("room", OUTSIDE): loss * (1 - fabric_share),
        ("room", GROUND): loss * of(GROUND, "link"),
    }
    if "fabric" in layout:
        links["room", "fabric"] = loss * of("fabric", "link")
        # In series with its link to the room, the fabric carries its share of the loss.
        links["fabric", OUTSIDE] = loss * fabric_share / (1 - fabric_share / of("fabric", "link"))
    if "contents" in layout:
        links["room", "contents"] = capacities_h["contents"] / of("contents", "lag_h")
    for node, link in ("emitter", _EMITTER_LINK), ("sensor", _SENSOR_LINK):
        if node in layout:
            links["room", node], capacities_h[node] = link, link * of(node, "lag_h")

    through_emitter = of("emitter", "share_of_heat")
    heat_shares = {"room": 1 - through_emitter, "emitter": through_emitter}
    nodes = (
        Node.model_construct(
            name=node,
            capacity_kwh_per_k=capacities_h[node] * unit_w_per_k / 1000,
            heat_share=heat_shares.get(node, 0.0),
            solar_aperture_m2=of(node, "sun_k_per_kw_m2") * unit_w_per_k / 1000,
            internal_gains_w=of(node, "gains_k") * unit_w_per_k,
        )
        for node in names
    )
    joints = (
        Link.model_construct(between=ends, w_per_k=link * unit_w_per_k)
        for ends, link in links.items()
        if link > 0
    )
    shares = [1 if node in ("room", "sensor") else of(node, "filter_share") for node in names]
    ground_c = values.get(f"{GROUND} temperature_c")
    return GreyBoxModel(
        Network.model_construct(nodes=tuple(nodes), links=tuple(joints), ground_c=ground_c),
        of("room", "filter_gain") * np.array(shares),
        np.array([of(node, "start_k") for node in names]),
    )
