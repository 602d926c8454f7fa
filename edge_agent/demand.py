"""The house's heat demand, from measured days. The fallback heats by it when the room is unknown.

Lift is how far the room is above outdoors. Over a whole day, in means,

    lift = modulation (a + b outdoor) + gains + c sun - time constant x warming per hour

is fitted by least squares, with a prior from the actor's house or else from a typical one.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent.state import Demand, Five
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY

_TYPICAL_FULL_LIFT_K = 35.0
_GAINS_K, _GAINS_STD_K = 2.5, 2.0
_DAY_NOISE_K = 1.2
_KEPT_PER_DAY = 1 - 1 / 120
# On milder days the gains do most of the heating, so those say little about the pump.
_LEAST_MODULATION, _MILD_LIFT_K, _WINTER_LIFT_K = 0.02, 6.0, 16.0
_SMOOTHING_H = 3.0


class HeatBalance(NamedTuple):
    """The fitted terms of the module's equation."""

    full_lift_k: float  # at 0 °C
    full_lift_per_k: float  # a pump gives more in mild weather
    gains_k: float
    solar_k_per_w_m2: float
    time_constant_h: float

    def lift_k(self, modulation: float, outdoor_c: float, solar_w_m2: float) -> float:
        """What this heat would hold for good."""
        unheated_k = self.gains_k + self.solar_k_per_w_m2 * solar_w_m2
        return modulation * self._full_lift_at(outdoor_c) + unheated_k

    def holding(self, room_c: float, outdoor_c: float, solar_w_m2: float) -> float:
        """The modulation that holds `room_c` for good, from 0 to 1."""
        lacking_k = room_c - outdoor_c - self.lift_k(0.0, outdoor_c, solar_w_m2)
        return min(max(lacking_k / self._full_lift_at(outdoor_c), 0.0), 1.0)

    def _full_lift_at(self, outdoor_c: float) -> float:
        return max(self.full_lift_k + self.full_lift_per_k * outdoor_c, self.full_lift_k / 2)


def heat_balance(demand: Demand, modulation_per_k: float | None) -> HeatBalance:
    """`modulation_per_k` is the figure of the actor's house, if it was made for one."""
    return _fitted(demand.normal_matrix, demand.moments, modulation_per_k)


def measured(
    demand: Demand,
    balance: HeatBalance,
    *,
    room_c: float,
    outdoor_c: float,
    solar_w_m2: float,
    modulation: float,
) -> Demand:
    """With one more step, all of whose figures must be measurements."""
    before_c = room_c if demand.smooth_room_c is None else demand.smooth_room_c
    warming_k_per_h = (room_c - before_c) / _SMOOTHING_H
    terms = (modulation, modulation * outdoor_c, 1.0, solar_w_m2, -warming_k_per_h)
    a, b, c, d, e = (total + term for total, term in zip(demand.day_sums, terms, strict=True))
    demand = Demand(
        demand.steps + 1,
        (a, b, c, d, e),
        demand.lift_sum_k + room_c - outdoor_c,
        before_c + warming_k_per_h * STEP_H,
        demand.normal_matrix,
        demand.moments,
    )
    return _with_day_closed(demand, balance) if demand.steps >= STEPS_PER_DAY else demand


def interrupted(demand: Demand) -> Demand:
    """After a step that was not measured. The day's sums wait, but not the room's course."""
    return demand if demand.smooth_room_c is None else replace(demand, smooth_room_c=None)


def _with_day_closed(demand: Demand, balance: HeatBalance) -> Demand:
    day, lift_k = np.divide(demand.day_sums, demand.steps), demand.lift_sum_k / demand.steps
    demand = replace(demand, steps=0, day_sums=Demand.day_sums, lift_sum_k=0.0)
    if day[0] < _LEAST_MODULATION or lift_k < _MILD_LIFT_K:
        return demand
    # Once the house is known, a day with a stove or an open door counts for less.
    is_known = demand.normal_matrix[2][2] >= 3
    error_k = abs(lift_k - day @ balance)
    weight = (2 * _DAY_NOISE_K / error_k) ** 2 if is_known and error_k > 2 * _DAY_NOISE_K else 1.0
    normal_matrix = _KEPT_PER_DAY * np.array(demand.normal_matrix) + weight * np.outer(day, day)
    moments = _KEPT_PER_DAY * np.array(demand.moments) + weight * lift_k * day
    rows = tuple(map(tuple, normal_matrix.tolist()))
    return replace(demand, normal_matrix=rows, moments=tuple(moments.tolist()))  # type: ignore[arg-type]


@lru_cache(maxsize=4)
def _fitted(
    normal_matrix: tuple[Five, ...], moments: Five, modulation_per_k: float | None
) -> HeatBalance:
    full_lift_k = 1 / modulation_per_k if modulation_per_k else _TYPICAL_FULL_LIFT_K
    days, heat = normal_matrix[2][2], normal_matrix[2][0]
    if days > 0 and heat > 0:
        # Pumps differ tenfold in size, which no normal prior covers. So cold days first move its
        # centre towards their own ratio of lift to heat.
        trust = np.interp(moments[2] / days, (_MILD_LIFT_K, _WINTER_LIFT_K), (0, 1))
        ratio_k = max(moments[2] - _GAINS_K * days, days) / heat
        full_lift_k *= (ratio_k / full_lift_k) ** trust
    prior = np.array([full_lift_k, 0.012 * full_lift_k, _GAINS_K, 0.02, 80.0])
    prior_std = np.array([0.3 * full_lift_k, 0.01 * full_lift_k, _GAINS_STD_K, 0.015, 50.0])
    precision = (_DAY_NOISE_K / prior_std) ** 2
    terms = np.linalg.solve(normal_matrix + np.diag(precision), moments + precision * prior)
    lowest = (5.0, -0.01 * full_lift_k, -3.0, 0.0, 15.0)
    highest = (1000.0, 0.04 * full_lift_k, 10.0, 0.1, 300.0)
    return HeatBalance(*np.clip(terms, lowest, highest).tolist())
