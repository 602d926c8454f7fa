"""The report of a fit: predicted against measured temperature, and what was found."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from matplotlib.axes import Axes

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.identify.fit import Fit
from heatpilot.trainer.identify.household import Household
from heatpilot.trainer.pages import charts
from heatpilot.trainer.pages.page import render_page
from heatpilot.trainer.sim.house import HEAT, OUTDOOR

_MOST_CHART_DAYS = 9


def render_fit_report(fit: Fit, household: Household) -> str:
    return render_page(
        "fit.html",
        fit=fit,
        name=household.name or fit.log.name,
        days={name: int(part.sum()) // STEPS_PER_DAY for name, part in fit.days._asdict().items()},
        caveats=fit.caveats + household.caveats,
        colours={"Measured": charts.INK, "Predicted": charts.BLUE},
        chart_svg=_held_out_chart(fit),
    )


@charts.chart(9.6, 2.3, 0.8, 0.8)
def _held_out_chart(panels: Sequence[Axes], fit: Fit) -> None:
    """The last held-out days. Each is foreseen from the reading before its start."""
    room, heat, outdoor = panels
    marked = np.flatnonzero(fit.days.held_out)
    days = np.unique(marked // STEPS_PER_DAY)[-_MOST_CHART_DAYS:]
    history = fit.history
    for place, day in enumerate(days):
        steps = marked[marked // STEPS_PER_DAY == day]
        ahead = steps % STEPS_PER_DAY + 1
        x = place + ahead / STEPS_PER_DAY
        is_sound = history.sound_steps[steps] >= ahead
        room.plot(x, history.indoor_c[steps], color=charts.INK, linewidth=1)
        room.plot(x, np.where(is_sound, fit.prediction.at(steps, ahead), np.nan), color=charts.BLUE)
        percent = 100 * history.inputs[HEAT, steps] / fit.pump.pump.freezing_capacity_kw
        heat.fill_between(x, percent, step="post", color=charts.ORANGE, linewidth=0)
        outdoor.plot(x, history.inputs[OUTDOOR, steps], color=charts.GREY, linewidth=1)

    room.set_title("Room temperature, °C")
    heat.set_title("Heat, % of the pump's size")
    outdoor.set_title("Outdoor temperature, °C")
    dates = (fit.log.start + timedelta(days=day + 0.5) for day in days.tolist())
    outdoor.set_xticks(np.arange(len(days)) + 0.5, [f"{d:%a} {d.day} {d:%b}" for d in dates])
    outdoor.set_xlim(0, len(days))
    for panel in panels:
        across = panel.get_xaxis_transform()
        panel.vlines(range(1, len(days)), 0, 1, transform=across, color=charts.GREY, lw=0.3)
        panel.locator_params(axis="y", nbins=5 if panel is room else 3)
