"""An actor's scores in the course of its training."""

from dataclasses import dataclass
from typing import Self

from heatpilot.trainer.evaluation.scores import (
    cost_gap_percent,
    deviation_k,
    score,
    selection_score,
)
from heatpilot.trainer.plants.simulation import Trajectory


@dataclass(frozen=True)
class CurvePoint:
    """The actor on the validation weeks, at one moment of its training."""

    update: int
    simulated_steps: int
    seconds: float
    cost_gap_percent: float
    out_of_band_percent: float
    max_deviation_k: float
    score: float  # the gap plus a charge for discomfort: the actor with the lowest is kept

    @classmethod
    def of(cls, run: Trajectory, mpc: Trajectory, update: int, steps: int, seconds: float) -> Self:
        scores = score(run, deviation_k(mpc))
        gap = cost_gap_percent(run, mpc)
        comfort = scores.out_of_band_percent, scores.max_deviation_k
        return cls(update, steps, seconds, gap, *comfort, selection_score(run, mpc))
