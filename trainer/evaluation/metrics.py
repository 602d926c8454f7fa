"""Cost, comfort and smoothness of a trajectory, whatever its plant and controller."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from heatpilot.shared.actuators import is_start
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.trainer.sim.conditions import Trajectory

OUT_OF_BAND_K = 0.01
# A week's extra discomfort past which a saving is no longer "at the same comfort".
NOTICEABLE_KELVIN_HOURS = 1.0
_POINTS_PER_PERCENT_OUT_OF_BAND = 2.0
_POINTS_PER_KELVIN_HOUR = 4.0


@dataclass(frozen=True)
class Metrics:
    """The scores of a run. Amounts are for a mean week."""

    cost: float
    electricity_kwh: float
    out_of_band_percent: float
    max_deviation_k: float
    kelvin_hours: float
    roughness: float  # the mean change of modulation a step
    starts_per_day: float


def costs(run: Trajectory) -> Floats:
    """The cost of each step."""
    return run.electricity_kwh * run.price


def under_band_k(run: Trajectory) -> Floats:
    return np.maximum(run.lower_c - run.indoor_c, 0)


def deviation_k(run: Trajectory) -> Floats:
    return np.maximum(under_band_k(run), run.indoor_c - run.upper_c)


def cold_kelvin_hours(run: Trajectory) -> Floats:
    """Kelvin-hours under the band in a mean week, for each row."""
    return np.asarray(under_band_k(run).mean(axis=1) * STEP_H * STEPS_PER_WEEK)


def metrics(run: Trajectory, unavoidable_k: Floats | float = 0.0) -> Metrics:
    """A run's scores. Discomfort counts only past `unavoidable_k`, MPC's own miss at each step."""
    missed_k = np.maximum(deviation_k(run) - unavoidable_k, 0)
    starts = is_start(run.modulation[:, :-1], run.modulation[:, 1:])
    return Metrics(
        cost=float(costs(run).mean() * STEPS_PER_WEEK),
        electricity_kwh=float(run.electricity_kwh.mean() * STEPS_PER_WEEK),
        out_of_band_percent=float(100 * (missed_k > OUT_OF_BAND_K).mean()),
        max_deviation_k=float(missed_k.max()),
        kelvin_hours=float(missed_k.mean() * STEP_H * STEPS_PER_WEEK),
        roughness=float(np.abs(np.diff(run.modulation)).mean()),
        starts_per_day=float(starts.mean() * STEPS_PER_DAY),
    )


def excess_percent(cost: float, reference_cost: float) -> float:
    """How much dearer than the reference: the cost gap against MPC, or minus the saving."""
    return 100 * (cost - reference_cost) / max(abs(reference_cost), 1e-9)


def cost_gap_percent(run: Trajectory, reference: Trajectory) -> float:
    return excess_percent(metrics(run).cost, metrics(reference).cost)


def selection_score(run: Trajectory, mpc: Trajectory) -> float:
    """The cost gap in percent, plus a charge for discomfort. The lowest wins."""
    scores = metrics(run, deviation_k(mpc))
    return (
        cost_gap_percent(run, mpc)
        + _POINTS_PER_PERCENT_OUT_OF_BAND * scores.out_of_band_percent
        + _POINTS_PER_KELVIN_HOUR * scores.kelvin_hours
    )


@dataclass(frozen=True)
class CurvePoint:
    """A policy's scores on the validation weeks, at one moment of its training."""

    update: int
    simulated_steps: int
    seconds: float
    cost_gap_percent: float
    out_of_band_percent: float
    max_deviation_k: float
    score: float  # the gap plus a charge for discomfort: the policy with the lowest is kept

    @classmethod
    def of(cls, run: Trajectory, mpc: Trajectory) -> Self:
        """At update 0. The trainer fills in the moment."""
        scores = metrics(run, deviation_k(mpc))
        comfort = scores.out_of_band_percent, scores.max_deviation_k
        return cls(0, 0, 0.0, cost_gap_percent(run, mpc), *comfort, selection_score(run, mpc))
