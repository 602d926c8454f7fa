"""Finds a layout's parameters by least squares on forecasts from one step to a day ahead."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from heatpilot.shared.arrays import Bools, Floats, Ints
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.identify.history import History
from heatpilot.trainer.identify.layouts import RANGES, USUAL_HOUSE, Layout, build, parameters_of
from heatpilot.trainer.identify.predictor import GreyBoxModel, Prediction
from heatpilot.trainer.sim.house import HEAT, OUTDOOR, SOLAR

_HORIZON_STEPS = (1, 2, 4, 10, 24, 48, 96)
_MOST_FORECASTS = 2500  # for each horizon
# ForecastSample overlap, so a day of them weighs as much as this many independent ones.
_EVIDENCE_PER_DAY = 24
# A thermostat answers heat that nobody logged, and so biases long forecasts. A horizon's weight
# is its length to this power.
_HORIZON_WEIGHT_EXPONENT = -0.5
_LEAST_ERROR_K = 0.01
# Where the room hardly moves, that bias is most of what the forecasts show, so they count for less.
_EVIDENCE_PER_DAY_BESIDE_USUAL = 2
_ROUNDS, _MOST_TRIALS, _TOLERANCE = 3, 25, 1e-3
_LEAST_LIFT_K = 3.0
_NUDGE = 1e-4


class ForecastSample:
    """A sample of the forecasts that end in the marked steps."""

    def __init__(self, history: History, among: Bools) -> None:
        self.history, self.days = history, among.sum() / STEPS_PER_DAY
        self.ends: dict[int, Ints] = {}
        for steps in _HORIZON_STEPS:
            ends = np.flatnonzero(among & history.can_score(steps))
            # An odd stride meets every quarter of the hour.
            stride = max(steps // 4, len(ends) // _MOST_FORECASTS) | 1
            if len(ends):
                self.ends[steps] = ends[:: min(stride, 11)]

    def residuals_k(self, model: GreyBoxModel) -> list[Floats]:
        prediction, indoor_c = Prediction.of(model, self.history), self.history.indoor_c
        return [prediction.at(ends, steps) - indoor_c[ends] for steps, ends in self.ends.items()]

    def errors_k(self, model: GreyBoxModel) -> Floats:
        return np.hypot(
            [np.sqrt(np.mean(miss**2)) for miss in self.residuals_k(model)], _LEAST_ERROR_K
        )

    def typical_error_k(self, model: GreyBoxModel) -> float:
        """The geometric mean of the errors over the horizons."""
        return float(np.exp(np.log(self.errors_k(model)).mean()))


@dataclass(frozen=True)
class Estimate:
    """A layout's fitted parameters and their covariance."""

    layout: Layout
    unit_w_per_k: float
    point: dict[str, float]  # with the logarithms of the parameters that have them
    covariance: Floats

    def model(self, point: Floats | None = None) -> GreyBoxModel:
        at = self.point.values() if point is None else point.tolist()
        values = {
            name: float(np.exp(value)) if RANGES[name].is_logarithmic else value
            for name, value in zip(self.point, at, strict=True)
        }
        return build(self.layout, values, self.unit_w_per_k)

    def std_errors(self, measure: Callable[[GreyBoxModel], Floats]) -> Floats:
        """The standard error of each of a model's measures, to first order."""
        centre = np.array(list(self.point.values()))
        nudges = _NUDGE * np.sign(_ranges(list(self.point))[[0, 2]].mean(axis=0) - centre + 1e-12)
        nudged = np.array([measure(self.model(point)) for point in centre + np.diag(nudges)])
        slopes = (nudged - measure(self.model())) / nudges[:, None]
        return np.asarray(np.sqrt(np.diag(slopes.T @ self.covariance @ slopes)))


def estimate(
    layout: Layout,
    forecasts: ForecastSample,
    start: Estimate | None = None,
    *,
    leans_on_usual: bool = False,
) -> Estimate:
    """The parameters that forecast best. `start` may be of a smaller layout, or other days."""
    history = forecasts.history
    names = parameters_of(layout, has_sun=bool(history.inputs[SOLAR].any()))
    lowest, usual, highest, spread = _ranges(names, leans_on_usual)
    first = dict(zip(names, usual.tolist(), strict=True))
    if start:
        first |= {name: start.point[name] for name in names if name in start.point}
    unit_w_per_k = start.unit_w_per_k if start else _rough_loss_w_per_k(forecasts)
    template = Estimate(layout, unit_w_per_k, first, np.zeros(0))
    counts = np.array([len(ends) for ends in forecasts.ends.values()])
    by_horizon = np.array(list(forecasts.ends), dtype=float) ** _HORIZON_WEIGHT_EXPONENT
    evidence = _EVIDENCE_PER_DAY_BESIDE_USUAL if leans_on_usual else _EVIDENCE_PER_DAY
    shares = np.sqrt(evidence * forecasts.days * by_horizon / by_horizon.sum() / counts)

    def residuals(point: Floats, weights: Floats) -> Floats:
        residuals_k = np.concatenate(forecasts.residuals_k(template.model(point)))
        return np.concatenate([residuals_k * weights, (point - usual) / spread])

    point = np.array(list(first.values()))
    errors_k = forecasts.errors_k(template.model(point))
    for _ in range(_ROUNDS):
        found = least_squares(
            residuals,
            point,
            bounds=(lowest, highest),
            x_scale=spread,
            ftol=_TOLERANCE,
            max_nfev=_MOST_TRIALS,
            args=(np.repeat(shares / errors_k, counts),),
        )
        point, before_k = found.x, errors_k
        errors_k = forecasts.errors_k(template.model(point))
        if np.allclose(errors_k, before_k, rtol=0.15):
            break
    # The search only nears a bound, such as no sun.
    for bound in lowest, highest:
        point = np.where(np.abs(point - bound) < _NUDGE * spread, bound, point)
    days = np.concatenate(list(forecasts.ends.values())) // STEPS_PER_DAY
    covariance = _covariance(np.asarray(found.jac), found.fun, days)
    return Estimate(layout, unit_w_per_k, dict(zip(names, point.tolist(), strict=True)), covariance)


def _ranges(names: list[str], leans_on_usual: bool = False) -> Floats:
    """(4, parameters): the fields of `Range`, on the scale of the search."""
    ranges = np.array([RANGES[name] for name in names], dtype=float).T
    for place, name in enumerate(names):
        if leans_on_usual and name in USUAL_HOUSE:
            ranges[[1, 3], place] = USUAL_HOUSE[name]
    is_logarithmic = [RANGES[name].is_logarithmic for name in names]
    ranges[:3, is_logarithmic] = np.log(ranges[:3, is_logarithmic])
    return ranges


def _rough_loss_w_per_k(forecasts: ForecastSample) -> float:
    history, steps = forecasts.history, forecasts.ends[1]
    lift_k = np.mean(history.indoor_c[steps] - history.inputs[OUTDOOR, steps])
    return float(1000 * history.inputs[HEAT, steps].mean() / max(lift_k, _LEAST_LIFT_K))


def _covariance(jacobian: Floats, residuals: Floats, days: Ints) -> Floats:
    """The sandwich covariance, clustered by day, as errors within a day are not independent."""
    of_log, of_priors = jacobian[: len(days)], jacobian[len(days) :]
    scores = np.zeros((days.max() + 1, jacobian.shape[1]))
    np.add.at(scores, days, of_log * residuals[: len(days), None])
    # A day's forecasts reach into the day before, so neighbours are taken together as well.
    pairs = scores[1:] + scores[:-1]
    inverse = np.linalg.inv(jacobian.T @ jacobian)
    return np.asarray(inverse @ (pairs.T @ pairs / 2 + of_priors.T @ of_priors) @ inverse)
