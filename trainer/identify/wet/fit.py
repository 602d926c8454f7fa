"""The most probable figures of a wet home, given its log and a prior, and how sure they are."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.validation import UserError
from heatpilot.trainer.identify.wet.figures import (
    MOST_DEVIATIONS,
    POPULATION,
    USUAL_FLOW_OVER_ROOM_K,
    Belief,
    figures_at,
    home_with,
    parameters_with,
)
from heatpilot.trainer.identify.wet.record import Record
from heatpilot.trainer.identify.wet.replay import Replay
from heatpilot.trainer.sim.wet.tables import Emitter, WetHome

_NUDGE = 0.02
_NUDGES = _NUDGE * np.eye(len(POPULATION) + 1, len(POPULATION), k=-1)
_MOST_REPLAYS, _LONGEST_STEP, _SHORTEST_STEP = 10, 1.5, 0.05
_FREEDOM = 4  # of Student's t, under which a stove or an open window counts for little
# Wind and habits last for days, and show in all sensors at once, so a miss tells only so much.
_TRUST = 0.25
_MAD_TO_DEVIATION = 1.48
# No sensor is believed more closely than this. The tank's is a share of its heat.
_LEAST_MISSES = {"indoor_c": 0.04, "flow_c": 0.3, "heat_w": 60, "power_w": 20, "tank_c": 0.2}
# The model is simpler than a home, and meters err. No length of log removes these deviations.
# The mass is the least sure: in simulated homes it is often half off, whatever the curvature says.
_OWN_ERRORS = {"heat_loss_w_per_k": 0.14, "time_constant_h": 0.6}
_MODEL_ERRORS = np.array([_OWN_ERRORS.get(name, 0.25) for name in POPULATION])
_WORST_MISSES = {"indoor_c": 0.6, "flow_c": 6.0}
_WORST_METER_SHARE = 0.6
# One miss in so many counts as new, when the two kinds of emitter are compared.
_MISSES_PER_FACT = 6

Misses = dict[str, Floats]


class WetFit(NamedTuple):
    home: WetHome  # with the most probable figures
    belief: Belief
    misses: dict[str, float]  # each sensor's typical one
    surprise: float  # how improbable the log and the figures are together


def fit_wet_home(record: Record, known: WetHome, prior: Callable[[Emitter], Belief]) -> WetFit:
    """Tries radiators and a floor. Raises a UserError if no plausible home explains the log."""
    fits = []
    for emitter in USUAL_FLOW_OVER_ROOM_K:
        home = known._replace(wet=known.wet.model_copy(update={"emitter": emitter}))
        fits.append(_fit(Replay(record, home.wet), home, prior(emitter)))
    best = min(fits, key=lambda fit: fit.surprise)
    _require_skill(best, record)
    return best


class _Noise(NamedTuple):
    """How one sensor's misses scatter."""

    size: float
    weight: float  # of each miss: under 1, as it partly repeats the one before
    readings: int

    @classmethod
    def of(cls, name: str, misses: Floats) -> Self:
        """`misses` is (stretches, blocks)."""
        count = int(np.isfinite(misses).sum())
        size = _MAD_TO_DEVIATION * float(np.nanmedian(np.abs(misses))) if count > 1 else 0
        size = max(size, _LEAST_MISSES[name])
        usual = np.nan_to_num(misses).clip(-3 * size, 3 * size)
        alike = np.sum(usual[:, 1:] * usual[:, :-1]) / max(np.sum(usual**2), 1e-12)
        alike = float(np.clip(alike, 0, 0.95))
        return cls(size, _TRUST * (1 - alike) / (1 + alike), count)

    def residuals(self, misses: Floats) -> Floats:
        """(homes, misses), such that half their squares are the log's negative log-likelihood."""
        sizes = misses[:, np.isfinite(misses[0])] / self.size
        squares = self.weight * (_FREEDOM + 1) * np.log1p(sizes**2 / _FREEDOM)
        return np.asarray(np.sign(sizes) * np.sqrt(squares))


def _fit(replay: Replay, known: WetHome, prior: Belief) -> WetFit:
    """Gauss-Newton, with the noise estimated anew at each step, which scipy's solvers do not allow.

    One replay has a point and its nudged neighbours, and so gives the slopes too.
    """
    whitener = np.linalg.inv(np.linalg.cholesky(prior.covariance))

    def misses_near(point: Floats) -> Misses:
        tried = map(figures_at, point + _NUDGES)
        misses = replay.misses([parameters_with(home_with(known, one), one) for one in tried])
        return {name: values for name, values in misses.items() if np.isfinite(values).any()}

    def residuals(point: Floats, misses: Misses, noises: dict[str, _Noise]) -> Floats:
        of_log = [noise.residuals(misses[name]) for name, noise in noises.items()]
        return np.hstack([*of_log, (point + _NUDGES - prior.mean) @ whitener.T])

    bound, reach = MOST_DEVIATIONS - _NUDGE, _LONGEST_STEP
    point = prior.mean.clip(-bound, bound)
    misses = misses_near(point)
    for replays in range(1, _MOST_REPLAYS + 1):
        noises = {name: _Noise.of(name, values[0]) for name, values in misses.items()}
        near = residuals(point, misses, noises)
        slopes = (near[1:] - near[0]) / _NUDGE
        covariance = np.linalg.inv(slopes @ slopes.T)
        step = (point - covariance @ slopes @ near[0]).clip(-bound, bound) - point
        length = float(np.abs(step).max())
        if min(length, reach) < _SHORTEST_STEP or replays == _MOST_REPLAYS:
            break
        tried = point + step * min(reach / length, 1)
        tried_misses = misses_near(tried)
        if np.sum(residuals(tried, tried_misses, noises)[0] ** 2) < np.sum(near[0] ** 2):
            point, misses = tried, tried_misses
        else:
            reach = min(reach, length) / 3
    of_log = (
        sum(noise.readings * np.log(noise.size) for noise in noises.values()) / _MISSES_PER_FACT
    )
    return WetFit(
        home_with(known, figures_at(point)),
        Belief(point, covariance + np.diag(_MODEL_ERRORS**2)),
        {name: noise.size for name, noise in noises.items() if name != "tank_c"},
        float(of_log + np.sum(near[0, -len(point) :] ** 2) / 2),
    )


def _require_skill(fit: WetFit, record: Record) -> None:
    if "indoor_c" not in fit.misses:
        raise UserError("the room's readings have too many gaps to try a model on")
    for name, miss in fit.misses.items():
        mean = float(np.nanmean(record.reading(name)[record.scored]))
        if not miss <= _WORST_MISSES.get(name, _WORST_METER_SHARE * mean):
            raise UserError(
                f"no plausible home explains {name}: the best is typically off by {miss:.3g}, "
                f"where it reads {mean:.3g} on average. Check that sensor and its unit, and "
                "whether a thermostat or a timer overrules the pump's curve"
            )
