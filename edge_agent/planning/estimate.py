"""Learns the house model from measurements, a step at a time, with an extended Kalman filter.

Its vector holds the house's state and then its figures, the positive ones as logarithms. It starts
from a usual house, and uses whichever sensors there are.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent.planning.house import (
    Ambient,
    Drive,
    Figures,
    HouseState,
    advance,
    settled,
)
from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import STEPS_PER_DAY

# Each figure's usual value, and its spread over homes. That of a positive one is of its logarithm.
_USUAL, _SPREAD = np.transpose(
    Figures(
        loss_kw_per_k=(0.17, 0.5),
        fabric_h=(60, 0.6),
        room_h=(8, 0.7),
        coupling=(9, 0.5),
        emitter_h=(1.5, 0.8),
        emitter_k_per_k=(0.5, 0.6),
        flow_k_per_k=(0.25, 0.4),
        sun_k_per_kw_m2=(22, 0.5),
        capacity_k=(48, 0.25),
        carnot_share=(0.42, 0.12),
        flow_k_per_shift=(1, 0.25),
        damping_h=(2.5, 0.8),
        gains_k=(2.5, 0.6),
        noon_gains_k=(0, 0.7),
        evening_gains_k=(0, 0.7),
        curve_room_c=(20.5, 1.2),
        curve_tilt=(0, 0.12),
        flow_sensor_error_k=(0, 0.7),
        standby_kw=(0.03, 0.03),
    )
)
_STATES, _POSITIVE = len(HouseState._fields), Figures._fields.index("gains_k")
SIZE = _STATES + len(Figures._fields)
_USUAL[:_POSITIVE] = np.log(_USUAL[:_POSITIVE])
_MOST_SPREADS = 5.0
_FIRST_SPREAD = np.array(HouseState(0.2, 0.6, 5.0, 1.0, 1.0))
_STEP_NOISE = np.array(HouseState(0.015, 0.003, 0.05, 0.45, 0.0))
_FORGOTTEN_PER_STEP = 1 / (400 * STEPS_PER_DAY)
_UNEVEN_K = 9.0
_ODD_SPREADS = 3.0
_NUDGE = 1e-3
# The vector itself, then with each entry nudged, and last with the pump's unevenness nudged.
_NUDGES = _NUDGE * np.eye(SIZE + 1, SIZE + 2, k=1)


class Measured(NamedTuple):
    """At a step's end; heat and power are its means. NaN is unknown."""

    room_c: float
    heat_kw: float = math.nan
    power_kw: float = math.nan
    flow_c: float = math.nan


class FilterState(NamedTuple):
    mean: Floats
    covariance: Floats

    @property
    def house(self) -> HouseState:
        return HouseState(*self.mean[:_STATES].tolist())

    @property
    def figures(self) -> Figures:
        return Figures(*map(float, _figures(self.mean)))

    @property
    def knows_size(self) -> bool:
        """Whether a meter or a fitted house has said what its heat comes to in kW."""
        return bool(self.covariance[_STATES, _STATES] < (0.6 * _SPREAD[0]) ** 2)


def first(room_c: float, outdoor_c: float, curve_room_c: float) -> FilterState:
    mean = np.concatenate([np.zeros(_STATES), _USUAL])
    mean[_STATES + Figures._fields.index("curve_room_c")] = curve_room_c
    usual = FilterState(mean, np.diag(np.concatenate([_FIRST_SPREAD, _SPREAD]) ** 2))
    return after_gap(usual, room_c, outdoor_c)


def after_gap(estimate: FilterState, room_c: float, outdoor_c: float) -> FilterState:
    """The figures still hold, but the state must be found anew."""
    mean, covariance = estimate.mean.copy(), estimate.covariance.copy()
    mean[:_STATES] = settled(estimate.figures, room_c, outdoor_c)
    covariance[:_STATES] = covariance[:, :_STATES] = 0
    covariance[:_STATES, :_STATES] = np.diag(_FIRST_SPREAD**2)
    return FilterState(mean, covariance)


def told(estimate: FilterState, figures: Mapping[str, float]) -> FilterState:
    """With another source's positive figures, each taken for a measurement of half the spread."""
    places = np.array([Figures._fields.index(name) for name in figures], dtype=int)
    rows, values = _STATES + places, np.log(list(figures.values()))
    return _conditioned(*estimate, rows, values, _SPREAD[places] / 2)


def updated(
    estimate: FilterState, around: Ambient, drive: Drive, heating_share: float, seen: Measured
) -> FilterState:
    """After one more step."""
    variants = np.append(estimate.mean, 0.0)[:, None] + _NUDGES
    figures = _figures(variants[:SIZE])
    house, output = advance(
        figures, HouseState(*variants[:_STATES]), around, drive, heating_share, variants[SIZE]
    )
    meters = output.heat_kw, output.power_kw, output.flow_c + figures.flow_sensor_error_k
    ends = np.concatenate([house, variants[_STATES:SIZE], meters])
    mean, slopes = ends[:, 0], (ends[:, 1:] - ends[:, :1]) / _NUDGE
    by_vector, by_unevenness = slopes[:, :SIZE], _UNEVEN_K * slopes[:, SIZE:]
    covariance = by_vector @ estimate.covariance @ by_vector.T + by_unevenness * by_unevenness.T
    # Houses change, so each figure's doubt creeps back, but never past that of the start.
    regained = np.maximum(_SPREAD**2 - estimate.covariance.diagonal()[_STATES:], 0)
    covariance += np.diag(np.concatenate([_STEP_NOISE**2, _FORGOTTEN_PER_STEP * regained, [0] * 3]))

    loss = figures.loss_kw_per_k[0]
    errors = np.array([0.06, 0.1 + 3 * loss, 0.04 + loss, 2.5])
    values = np.array(seen)
    known = ~np.isnan(values)
    rows = np.array([0, SIZE, SIZE + 1, SIZE + 2])
    return _conditioned(mean, covariance, rows[known], values[known], errors[known])


def _conditioned(
    mean: Floats, covariance: Floats, rows: Ints, values: Floats, errors: Floats
) -> FilterState:
    """Given measurements of these rows. A far one counts for less, as it may be a fault."""
    surprises, cross = values - mean[rows], covariance[:, rows]
    noise = np.maximum(errors**2, (surprises / _ODD_SPREADS) ** 2 - cross[rows].diagonal())
    gain = np.linalg.solve(cross[rows] + np.diag(noise), cross[:SIZE].T).T
    mean, covariance = (
        mean[:SIZE] + gain @ surprises,
        covariance[:SIZE, :SIZE] - gain @ cross[:SIZE].T,
    )
    reach = _MOST_SPREADS * _SPREAD
    mean[_STATES:] = np.minimum(np.maximum(mean[_STATES:], _USUAL - reach), _USUAL + reach)
    return FilterState(mean, (covariance + covariance.T) / 2)


def _figures(vector: Floats) -> Figures:
    return Figures(*np.exp(vector[_STATES : _STATES + _POSITIVE]), *vector[_STATES + _POSITIVE :])
