"""The one definition of convergence."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.sim.conditions import Trajectory

MOST_OUT_OF_BAND_PERCENT = 1.0


def point_at(
    run: Trajectory, mpc: Trajectory, update: int, steps: int, seconds: float
) -> CurvePoint:
    return replace(CurvePoint.of(run, mpc), update=update, simulated_steps=steps, seconds=seconds)


def converged_at(
    curve: Sequence[CurvePoint],
    gap_percent: float,
    out_of_band_percent: float = MOST_OUT_OF_BAND_PERCENT,
) -> CurvePoint | None:
    """The point from which the cost gap and the comfort both hold to the end."""
    since = None
    for point in curve:
        holds = (
            point.cost_gap_percent <= gap_percent
            and point.out_of_band_percent <= out_of_band_percent
        )
        since = (since or point) if holds else None
    return since


def mean_curve(curves: Sequence[Sequence[CurvePoint]]) -> list[CurvePoint]:
    return [
        CurvePoint(*np.mean([astuple(p) for p in points], axis=0))
        for points in zip(*curves, strict=True)
    ]


def steps_of(point: CurvePoint | None) -> str:
    return f"{point.simulated_steps:,.0f}" if point else "never"
