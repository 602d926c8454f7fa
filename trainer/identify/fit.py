"""From a log to a model of its house. docs/fit.md explains the method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from heatpilot.shared.steps import STEP_S
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.identify import identifiability
from heatpilot.trainer.identify.estimate import Estimate, ForecastSample, estimate
from heatpilot.trainer.identify.history import Days, History, split_days, usable_days
from heatpilot.trainer.identify.layouts import LAYOUTS, USUAL_LAYOUT, Layout
from heatpilot.trainer.identify.predictor import Prediction, persistence, rmse_k
from heatpilot.trainer.identify.preprocess import with_heat_on_time, without_patchy_sun
from heatpilot.trainer.identify.pump import FittedPump, fit_pump
from heatpilot.trainer.identify.summary import KeyFigures, as_uncertainty, std_errors_percent
from heatpilot.trainer.sim.house import HEAT
from heatpilot.trainer.sim.rc_network import GROUND, Network
from heatpilot.trainer.sim.uncertainty import Uncertainty

ForecasterName = Literal["fitted model", "one-state model", "persistence"]

# The factor by which each must lower the error on the choosing days. The ground costs more, as it
# changes what the model says of weather that the log did not have.
_NODE_PENALTY, _GROUND_PENALTY = 1.005, 1.05

_NO_SUN = (
    "The log has no sun, or too little of it, so the house gets none: its mean is in the internal "
    "gains. `weather=` can supply it."
)
_GROUND = (
    "Apart from its loss to outdoors, it loses {:.0f} W for each kelvin over {:.1f} °C to the "
    "ground, a cellar or rooms that were not logged."
)
_LATE = "The room warms before the heat is logged, so the heat was taken as {} minutes earlier."
_USUAL = (
    "The log shows the heat loss, but hardly how fast the house warms, so that is mostly a usual "
    "house's, with a wide uncertainty. A setback of 2 to 3 K each night would show it."
)
_REPEATING = (
    "A day ahead, yesterday's reading is nearer than the model. That is usual where a thermostat "
    "repeats each day, and makes up for heat that nobody logged."
)


@dataclass(frozen=True)
class Fit:
    """A fitted network and pump, with the evidence for them."""

    log: HouseLog
    history: History
    days: Days
    pump: FittedPump
    heat_late_steps: int  # in the log; `history` has it on time
    choices_k: dict[Layout, float]  # each layout's typical error on the choosing days
    layout: Layout
    # These two come from the chosen layout before it had seen the held-out days.
    prediction: Prediction
    held_out_rmse_k: dict[ForecasterName, dict[int, float]]  # by the hours ahead
    # These come from all days.
    network: Network
    figures: KeyFigures
    uncertainty: Uncertainty
    leans_on_usual: bool = False  # the log had too little variation to do without a prior

    @property
    def caveats(self) -> tuple[str, ...]:
        errors_k = self.held_out_rmse_k
        caveats = list(self.pump.caveats)
        if self.leans_on_usual:
            caveats.append(_USUAL)
        if self.network.ground_c is not None:
            caveats.append(_GROUND.format(self.figures.ground_loss_w_per_k, self.network.ground_c))
        if self.log.solar_w_m2 is None:
            caveats.append(_NO_SUN)
        if self.heat_late_steps:
            caveats.append(_LATE.format(self.heat_late_steps * STEP_S // 60))
        if errors_k["persistence"][24] < errors_k["fitted model"][24]:
            caveats.append(_REPEATING)
        return tuple(caveats)


def fit_log(log: HouseLog, given_pump: Mapping[str, Any] | None = None) -> Fit:
    """Identifies a house from its log. A log that says nothing raises a UserError.

    `given_pump` holds settings of [heat_pump].
    """
    identifiability.require_recordings(log)
    log = without_patchy_sun(log)
    pump = fit_pump(log, given_pump or {})
    history = History.of(log, pump.heat_kw)
    identifiability.require_days(log, len(usable_days(history)))
    days = split_days(history)
    try:
        identifiability.require_variation(log, history, days)
        return _free_fit(log, pump, days)
    except identifiability.InconclusiveError:
        if not identifiability.heat_follows_weather(history, days):
            raise
    return _fit_near_usual(log, pump, history, days)


def _fit_near_usual(log: HouseLog, pump: FittedPump, history: History, days: Days) -> Fit:
    """One layout, with the usual house as a firm prior."""
    seen = ForecastSample(history, days.fitting | days.choosing)
    chosen = estimate(USUAL_LAYOUT, seen, leans_on_usual=True)
    prediction, held_out = _try_on_held_out(chosen, estimate(LAYOUTS[0], seen), history, days)
    everything = ForecastSample(history, days.usable)
    final = estimate(USUAL_LAYOUT, everything, chosen, leans_on_usual=True)
    network = final.model().network
    figures = KeyFigures.of(network)
    identifiability.require_a_building(log, figures, pump.has_true_sizes)
    knows_sun = log.solar_w_m2 is not None
    return Fit(
        log,
        history,
        days,
        pump,
        0,
        {USUAL_LAYOUT: ForecastSample(history, days.choosing).typical_error_k(chosen.model())},
        USUAL_LAYOUT,
        prediction,
        held_out,
        network,
        figures,
        as_uncertainty(std_errors_percent(final), figures, knows_sun, leans_on_usual=True),
        leans_on_usual=True,
    )


def _try_on_held_out(
    chosen: Estimate, simplest: Estimate, history: History, days: Days
) -> tuple[Prediction, dict[ForecasterName, dict[int, float]]]:
    prediction = Prediction.of(chosen.model(), history)
    return prediction, {
        "fitted model": rmse_k(prediction.ahead, history, days.held_out),
        "one-state model": rmse_k(
            Prediction.of(simplest.model(), history).ahead, history, days.held_out
        ),
        "persistence": rmse_k(persistence(history), history, days.held_out),
    }


def _free_fit(log: HouseLog, pump: FittedPump, days: Days) -> Fit:
    """The layout that forecasts best, with priors that hardly count."""
    late_steps, history = with_heat_on_time(log, pump.heat_kw, days)
    candidates = _estimate_each_layout(ForecastSample(history, days.fitting))
    choosing = ForecastSample(history, days.choosing)
    choices_k = {one.layout: choosing.typical_error_k(one.model()) for one in candidates}
    best = min(candidates, key=lambda one: choices_k[one.layout] * _penalty(one.layout))

    seen = ForecastSample(history, days.fitting | days.choosing)
    chosen, simplest = (estimate(one.layout, seen, one) for one in (best, candidates[0]))
    prediction, held_out = _try_on_held_out(chosen, simplest, history, days)

    everything = ForecastSample(history, days.usable)
    final = estimate(chosen.layout, everything, chosen)
    identifiability.require_heat_to_matter(
        log,
        everything.typical_error_k(final.model()),
        ForecastSample(_with_even_heat(history, days), days.usable).typical_error_k(final.model()),
    )
    network = final.model().network
    figures = KeyFigures.of(network)
    identifiability.require_a_building(log, figures, pump.has_true_sizes)
    std_errors = std_errors_percent(final)
    identifiability.require_confidence(log, std_errors)
    identifiability.require_skill(log, held_out["fitted model"], held_out["persistence"])

    return Fit(
        log,
        history,
        days,
        pump,
        late_steps,
        choices_k,
        final.layout,
        prediction,
        held_out,
        network,
        figures,
        as_uncertainty(std_errors, figures, log.solar_w_m2 is not None, leans_on_usual=False),
    )


def _estimate_each_layout(forecasts: ForecastSample) -> list[Estimate]:
    """Fits each layout, starting from the best smaller one. One node is too crude a start."""
    found: list[Estimate] = []
    for layout in LAYOUTS:
        smaller = (one for one in found[1:] if set(one.layout) < set(layout))
        start = min(smaller, key=lambda one: forecasts.typical_error_k(one.model()), default=None)
        found.append(estimate(layout, forecasts, start))
    return found


def _penalty(layout: Layout) -> float:
    return math.prod(_GROUND_PENALTY if part == GROUND else _NODE_PENALTY for part in layout)


def _with_even_heat(history: History, days: Days) -> History:
    inputs = history.inputs.copy()
    inputs[HEAT] = np.mean(inputs[HEAT, days.usable])
    return replace(history, inputs=inputs)
