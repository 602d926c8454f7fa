"""The gate of `heatpilot learn`: whether a candidate should replace the actor in charge."""

from typing import NamedTuple, Self

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H, STEPS_PER_WEEK
from heatpilot.trainer.evaluation.metrics import cold_kelvin_hours, costs, under_band_k
from heatpilot.trainer.evaluation.wet.runs import WetScores
from heatpilot.trainer.sim.conditions import Trajectory
from heatpilot.trainer.sim.wet import comfort

_COLD, _COLDEST = "kelvin-hours under the band", "worst falls under the band"
_HOT, _TAPS = "kelvin-hours over the band", "shortfalls at the taps"
_STARTS = "extra starts"
_ALLOWED = {
    _COLD: comfort.MOST_COLD_KH_A_WEEK,
    _COLDEST: comfort.MOST_COLD_K,
    _HOT: comfort.MOST_HOT_KH_A_WEEK,
    _TAPS: 100 * comfort.MOST_MISSING_TAP_SHARE,
    _STARTS: comfort.MOST_EXTRA_STARTS_A_DAY,
}
_POINTS_PER_E_FOLD = 4.0  # of a miss past its allowance; a point is a per cent of the bill
# A new actor starts without the days of memory that the old one has, so a tie is not enough.
_LEAST_GAIN_POINTS, _STANDARD_ERRORS = 0.1, 1.5


class Showing(NamedTuple):
    """How a controller did in each of the plausible houses."""

    cost: Floats
    misses: dict[str, Floats]

    @classmethod
    def of_wet(cls, scores: WetScores, alone: WetScores) -> Self:
        misses = {
            _COLD: scores.cold_kh_per_week,
            _COLDEST: scores.coldest_k,
            _HOT: scores.hot_kh_per_week,
            _TAPS: scores.missing_tap_percent,
            _STARTS: scores.starts_per_day - alone.starts_per_day,
        }
        return cls(scores.cost_per_week, misses)

    @classmethod
    def of_linear(cls, run: Trajectory) -> Self:
        misses = {
            _COLD: cold_kelvin_hours(run),
            _COLDEST: under_band_k(run).max(1),
            _HOT: (run.indoor_c - run.upper_c).clip(min=0).mean(1) * STEP_H * STEPS_PER_WEEK,
        }
        return cls(costs(run).mean(1) * STEPS_PER_WEEK, misses)


class Succession(NamedTuple):
    """Savings are against the pump alone, in per cent of its bill, over all plausible houses."""

    saving_percent: float
    in_charge_saving_percent: float
    gain_points: float  # over the actor in charge, with discomfort charged
    objection: str  # empty if the candidate should take over

    @classmethod
    def of(cls, candidate: Showing, in_charge: Showing, alone: Showing) -> Self:
        bill = max(float(np.abs(alone.cost).mean()), 1e-9)
        # What neither rival avoids, as in a house that the sun overheats, is not held against any.
        allowed = {
            name: np.minimum(in_charge.misses[name], alone.misses[name]).clip(min=_ALLOWED[name])
            for name in candidate.misses
        }

        def points(one: Showing) -> Floats:
            excess = np.max([one.misses[name] / allowed[name] for name in allowed], axis=0)
            return np.asarray(
                100 * one.cost / bill + _POINTS_PER_E_FOLD * np.log(excess.clip(min=1))
            )

        gains = points(in_charge) - points(candidate)
        gain, error = float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains)))
        objections = []
        for name, most in allowed.items():
            ours, theirs = (np.mean(one.misses[name] / most) for one in (candidate, in_charge))
            if not ours <= max(theirs, 1):
                objections.append(f"its {name} are {ours:.2f} times what is allowed")
        if not points(candidate).mean() < points(alone).mean():
            objections.append("it does no better than no actor")
        if not gain > (needed := _LEAST_GAIN_POINTS + _STANDARD_ERRORS * error):
            objections.append(
                f"it gains {gain:z.2f} points on the actor in charge, and {needed:.2f} are needed"
            )
        savings = (
            100 * float((alone.cost - one.cost).mean()) / bill for one in (candidate, in_charge)
        )
        return cls(next(savings), next(savings), gain, "; ".join(objections))
