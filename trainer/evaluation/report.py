"""report.html: what an actor saves, at what comfort, and on what evidence."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.trainer.evaluation import report_charts, summary_text
from heatpilot.trainer.evaluation.metrics import (
    NOTICEABLE_KELVIN_HOURS,
    OUT_OF_BAND_K,
    CurvePoint,
    costs,
    excess_percent,
    metrics,
)
from heatpilot.trainer.evaluation.results import Comparison, Contender
from heatpilot.trainer.pages import charts
from heatpilot.trainer.pages.page import render_page
from heatpilot.trainer.sim.heat_pump import IDEAL_HEATER

_NAMES: dict[Contender, str] = {
    "actor": "Actor",
    "gateway": "Actor, imperfect inputs",
    "thermostat": "Tuned thermostat",
    "mpc": "MPC",
}


def render_report(comparison: Comparison, curve: Sequence[CurvePoint]) -> str:
    scores, weeks = comparison.scores, comparison.weeks
    contenders = [contender for contender in _NAMES if contender in scores]
    savings: dict[Contender, Floats] = {
        c: _weekly_saving_percent(comparison, c) for c in contenders if c != "thermostat"
    }
    # Of two middle weeks, the less flattering.
    middle = int(np.argsort(savings["actor"])[(len(weeks) - 1) // 2])
    finite = (point for point in curve if isfinite(point.score))
    best = min(finite, key=lambda point: point.score, default=None)
    season = comparison.season
    # The headline is what an owner would get, so it is from imperfect inputs where they were run.
    ours: Contender = "gateway" if season else "actor"
    saving = season.against["thermostat"].percent if season else comparison.saving_percent()
    extra_kelvin_hours = scores[ours].kelvin_hours - scores["thermostat"].kelvin_hours
    return render_page(
        "report.html",
        comparison=comparison,
        names={contender: _NAMES[contender] for contender in contenders},
        colours=report_charts.COLOURS,
        band_colour=charts.BAND,
        answer=summary_text,
        ours=scores[ours],
        saving=saving,
        is_negligible=abs(saving) < summary_text.NEGLIGIBLE_SAVING_PERCENT,
        is_less_comfortable=extra_kelvin_hours > NOTICEABLE_KELVIN_HOURS,
        has_ideal_heater=comparison.house.heat_pump == IDEAL_HEATER,
        has_money=summary_text.has_money(comparison.house),
        out_of_band_k=OUT_OF_BAND_K,
        unavoidable=metrics(comparison.runs["mpc"]),
        first_days=[report_charts.first_day(week) for week in weeks],
        middle=middle,
        week_chart=report_charts.week_chart(comparison.runs, middle, weeks[middle]),
        saving_chart=report_charts.saving_chart(savings, weeks),
        curve=curve,
        best=best,
        learning_chart=best and report_charts.learning_chart(curve, best),
    )


def _weekly_saving_percent(comparison: Comparison, contender: Contender) -> Floats:
    runs = comparison.runs[contender], comparison.runs["thermostat"]
    bills, thermostat_bills = (costs(run).sum(axis=1) for run in runs)
    return -np.array(list(map(excess_percent, bills, thermostat_bills)))
