"""An actor's rivals in a wet home, tuned on the very weeks that they are scored on."""

from functools import partial

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.trainer.controllers.wet import (
    RULE_RANGES,
    PumpAlone,
    RuleController,
    RuleSettings,
    rule_forecasts,
)
from heatpilot.trainer.evaluation.wet.runs import WetBench, WetScores
from heatpilot.trainer.sim.wet.components import curve_flow_c
from heatpilot.trainer.sim.wet.parameters import Parameters

_CURVE_COLD_KH_A_WEEK = 1.0
_PIVOT_C = 3.0
_SLOPES = np.array([-0.16, -0.08, 0, 0.08])  # added to that of the curve that the house needs
_OFFSETS_K = np.linspace(-3.5, 7, 8)  # over what it needs at the pivot
_FINE_OFFSETS = 10
_ELITE_SHARE = 0.1


def cheapest_curves(bench: WetBench) -> Parameters:
    """The homes, each on its cheapest curve that stays within 1 K h a week under the band.

    For each slope, a coarse and then a fine search finds the lowest offset that does. Where none
    does, as the pump is too small, it takes the lowest that is nearly as warm as any.
    """
    shape = bench.homes, len(_SLOPES)
    offsets_k = np.broadcast_to(_OFFSETS_K, (*shape, len(_OFFSETS_K)))
    cold_kh = _try_curves(bench, offsets_k)[0]
    allowed_kh = np.maximum(_CURVE_COLD_KH_A_WEEK, 1.2 * cold_kh.min((1, 2), keepdims=True))
    is_warm = cold_kh <= allowed_kh
    enough_k = np.where(is_warm.any(-1), _OFFSETS_K[is_warm.argmax(-1)], _OFFSETS_K[-1])
    spacing_k = _OFFSETS_K[1] - _OFFSETS_K[0]
    offsets_k = enough_k[..., None] - spacing_k * np.arange(_FINE_OFFSETS) / _FINE_OFFSETS
    cold_kh, cost = _try_curves(bench, offsets_k)
    best = np.where(cold_kh <= allowed_kh, cost, np.inf).reshape(bench.homes, -1).argmin(1)
    offset_k = offsets_k.reshape(bench.homes, -1)[np.arange(bench.homes), best]
    each = (values.repeat(bench.stretches) for values in (offset_k, _SLOPES[best // _FINE_OFFSETS]))
    return _on_curve(bench.batch.home, bench.batch.conditions.lower_c.max(1), *each)


def _try_curves(bench: WetBench, offsets_k: Floats) -> tuple[Floats, Floats]:
    """Kelvin-hours and cost, for offsets (homes, slopes, n)."""
    homes = np.arange(bench.homes).repeat(offsets_k[0].size)
    slopes = np.broadcast_to(_SLOPES[:, None], offsets_k.shape)
    room_c = bench.batch.conditions.lower_c.max(1)[bench.rows_of(homes)]
    each = [values.ravel().repeat(bench.stretches) for values in (offsets_k, slopes)]
    clock = Signals(hour_of_week=bench.forecasts.hour_of_week)
    scores = bench.score_copies(
        homes, lambda home: _on_curve(home, room_c, *each), lambda *_: PumpAlone(), clock
    )
    cold_kh, cost = scores.cold_kh_per_week, scores.cost_per_week
    return cold_kh.reshape(offsets_k.shape), cost.reshape(offsets_k.shape)


def _on_curve(home: Parameters, room_c: Floats, offset_k: Floats, slope: Floats) -> Parameters:
    """With the curve that the house needs without sun, moved and tilted."""
    cold_c, pivot_c, mild_c = (home.needed_flow_c(_PIVOT_C + k, room_c) for k in (-8, 0, 8))
    bend = (cold_c + mild_c - 2 * pivot_c) / (2 * 8**2)
    slope = (mild_c - cold_c) / (2 * 8) + slope * (pivot_c - room_c) / 15 - 2 * bend * _PIVOT_C
    tilted = home._replace(curve_c=0, curve_slope=slope, curve_bend=bend)
    tilted = tilted._replace(curve_c=pivot_c + offset_k - curve_flow_c(tilted, _PIVOT_C))
    return tilted.map(lambda values: values.astype(np.float32))


def tuned_rules(
    bench: WetBench, curves: Parameters, alone: WetScores, candidates: int, rounds: int
) -> RuleSettings:
    """For each row, its home's cheapest rule in comfort, on the cheapest curve.

    The search is the cross-entropy method. One candidate is always the best so far, and at first
    one that does next to nothing.
    """
    rng, (low, high) = np.random.default_rng(0), np.transpose(RULE_RANGES)
    homes, each = np.arange(bench.homes).repeat(candidates), np.arange(bench.homes)
    shape = bench.homes, candidates, len(low)
    tried = rng.uniform(low, high, shape)
    tried[..., 4:6] *= rng.random((*shape[:2], 1))
    best = np.zeros((bench.homes, len(low)))
    best[:, 6:8] = curves.tank_setpoint_c[:: bench.stretches, None]
    forecasts, rival = rule_forecasts(bench.forecasts), alone.rows(homes)
    on_curves = curves.map(lambda values: values[bench.rows_of(homes)])
    for _ in range(rounds):
        tried[:, 0] = best
        settings = _settings(tried.reshape(-1, len(low)), bench)
        scores = bench.score_copies(
            homes, lambda _: on_curves, partial(RuleController, settings), forecasts
        )
        excess = scores.excess(rival)
        loss = -scores.saving_percent(rival) + 4 * np.log(excess.clip(min=1))
        best = tried[each, (loss + 100 * (excess > 1)).reshape(shape[:2]).argmin(1)]
        order = loss.reshape(shape[:2]).argsort(1)[:, : max(round(_ELITE_SHARE * candidates), 3)]
        elite = tried[each[:, None], order]
        spread = elite.std(1, keepdims=True) + 0.02 * (high - low)
        tried = rng.normal(elite.mean(1, keepdims=True), spread, shape).clip(low, high)
    return _settings(best, bench)


def _settings(table: Floats, bench: WetBench) -> RuleSettings:
    return RuleSettings(*table.repeat(bench.stretches, axis=0).T.astype(np.float32))
