"""The twin's heat pump: a fitted map of heat and power, and the trips that protect it."""

from typing import NamedTuple

import numpy as np

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.trainer.sim.boptest.facts import LOWEST_SPEED
from heatpilot.trainer.sim.boptest.network import SLAB, SUPPLY, NetworkParameters

# Products of speed (u), the air's temperature (a) and the slab's (s).
TERMS = ("", "a", "s", "u", "ua", "us", "uu", "uua", "uus", "uaa", "uas", "uuu")
_REACHED_K = 1e-6
_FACTORS = np.array([["1uas".index(factor) for factor in term.ljust(3, "1")] for term in TERMS])


def terms(speed: Floats, air_c: Floats, slab_c: Floats) -> Floats:
    """The map's terms (terms, B), all zero while the compressor is off."""
    factors = np.array((speed > LOWEST_SPEED, speed, air_c, slab_c))
    return np.asarray(np.multiply.reduce(factors[_FACTORS], axis=1) * factors[0])


class Protection(NamedTuple):
    """The compressor's trips, each (B,). One holds until the fan or pump that it lacked runs."""

    evaporator_c: Floats
    too_cold: Bools
    too_hot: Bools

    @classmethod
    def at_rest(cls, evaporator_c: Floats) -> "Protection":
        untripped = np.zeros(len(evaporator_c), dtype=bool)
        return cls(evaporator_c, untripped, untripped)


class Compressor:
    def __init__(self, parameters: NetworkParameters, factors: Floats | float = 1.0) -> None:
        """`factors` is (2, 1) or (2, B): on heat and on power."""
        self._map, self._factors = np.array((parameters.heat_w, parameters.power_w)), factors
        self._trips = parameters.trips
        self._condenser_j_k = 1000 * parameters.capacity_kj_k["supply"]

    def run(
        self,
        before: Protection,
        speed: Floats,
        fan: Bools,
        pump: Bools,
        *,
        nodes_c: Floats,
        outdoor_c: Floats,
        duration_s: float,
    ) -> tuple[Floats, Floats, Protection]:
        """The mean heat and power in W, each (B,)."""
        air_c, slab_c = np.where(fan, outdoor_c, before.evaporator_c), nodes_c[:, SLAB]
        too_cold, too_hot = before.too_cold & ~fan, before.too_hot & ~pump
        heat_w, power_w = self._map @ terms(speed, air_c, slab_c) * self._factors
        runs = speed > LOWEST_SPEED
        if not np.count_nonzero(runs & ~(fan & pump)):
            return heat_w, power_w, Protection(air_c, too_cold, too_hot)

        # Without flow, a heat exchanger has only its own store until the protection trips.
        trips, supply_c = self._trips, nodes_c[:, SUPPLY]
        chill_k_w = ~fan * duration_s / (1000 * trips["evaporator_kj_k"])
        rise_k_w = ~pump * duration_s / self._condenser_j_k
        above_cold_k = np.maximum(air_c - trips["coldest_c"] - trips["coldest_speed_k"] * speed, 0)
        below_hot_k = np.maximum(
            trips["hottest_c"] - trips["hottest_speed_k"] * speed - supply_c, 0
        )

        # The map again, halfway to where the first estimate leads.
        air_midway_c = air_c - np.minimum((heat_w - power_w) * chill_k_w, above_cold_k) / 2
        supply_midway_c = supply_c + np.minimum(heat_w * rise_k_w, below_hot_k) / 2
        slab_c = np.where(pump, slab_c, supply_midway_c - trips["supply_speed_k"] * speed)
        heat_w, power_w = self._map @ terms(speed, air_midway_c, slab_c) * self._factors

        chill_k, rise_k = np.maximum(heat_w - power_w, 0) * chill_k_w, heat_w * rise_k_w
        freezes, boils = chill_k > above_cold_k, rise_k > below_hot_k
        share = ~(too_cold | too_hot) * np.minimum(
            np.divide(above_cold_k, chill_k, out=np.ones_like(air_c), where=freezes),
            np.divide(below_hot_k, rise_k, out=np.ones_like(air_c), where=boils),
        )
        end_c = air_c - share * chill_k
        too_cold |= freezes & (share * chill_k >= above_cold_k - _REACHED_K)
        too_hot |= boils & (share * rise_k >= below_hot_k - _REACHED_K)
        return share * heat_w, share * power_w, Protection(end_c, too_cold, too_hot)
