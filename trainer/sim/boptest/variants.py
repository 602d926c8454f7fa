"""Twins that differ from the fitted one, to show that an actor does not lean on its errors."""

from typing import NamedTuple

import numpy as np

from heatpilot.trainer.sim.boptest.network import Parameters

_LOSSES = ("zone-outdoor", "lining-shell", "walls-shell", "subfloor-ground")
_FLOOR = ("slab-screed", "screed-zone")


class Variant(NamedTuple):
    """Factors on the fitted parameters."""

    heat_loss: float = 1.0
    mass: float = 1.0
    floor_conductance: float = 1.0
    sun: float = 1.0
    heat: float = 1.0  # the compressor's
    power: float = 1.0

    def building(self, fitted: Parameters) -> Parameters:
        factors = dict.fromkeys(_LOSSES, self.heat_loss)
        factors |= dict.fromkeys(_FLOOR, self.floor_conductance)
        links, gains = fitted.conductance_w_k.items(), fitted.gain.items()
        changed = {
            "capacity_kj_k": {node: self.mass * kj for node, kj in fitted.capacity_kj_k.items()},
            "conductance_w_k": {link: factors.get(link, 1) * w_k for link, w_k in links},
            "gain": {name: w * (self.sun if name.endswith("_sun") else 1) for name, w in gains},
        }
        return fitted.model_copy(update=changed)


def random_variants(count: int, spread: float = 0.1, seed: int = 0) -> list[Variant]:
    """Each factor is uniform within 1 ± `spread`."""
    shape = count, len(Variant._fields)
    factors = np.random.default_rng(seed).uniform(1 - spread, 1 + spread, shape)
    return [Variant(*row) for row in factors.tolist()]
