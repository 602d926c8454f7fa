"""The report of a fit: predicted against measured temperature, and what was found."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
from matplotlib.axes import Axes

from heatpilot.shared.parameter_names import as_options
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.identify.fit import Fit
from heatpilot.trainer.pages import charts
from heatpilot.trainer.pages.page import render_page
from heatpilot.trainer.sim.house import HEAT, OUTDOOR

_MOST_CHART_DAYS = 9


def summary_text(fit: Fit) -> str:
    """The fit in a few lines, for the terminal."""
    figures, percents, errors_k = fit.figures, fit.uncertainty, fit.held_out_rmse_k
    rows = {"Error on held-out days, K": [f"{hours} h" for hours in errors_k["persistence"]]}
    rows |= {f"  {name}": [f"{k:.2f}" for k in row.values()] for name, row in errors_k.items()}
    return "\n".join(
        (
            f"The model has {', '.join(fit.layout)}. It loses {figures.heat_loss_w_per_k:.0f} W/K "
            f"(+-{percents.heat_loss_percent:g} %) and holds {figures.thermal_mass_kwh_per_k:.1f} "
            f"kWh/K (+-{percents.thermal_mass_percent:g} %).\n",
            *(f"{name:26}" + "".join(f"{cell:>7}" for cell in row) for name, row in rows.items()),
            "",
        )
    )


def render_fit_report(fit: Fit, name: str, caveats: Sequence[str]) -> str:
    """The HTML page. Its reader is at the command line, so parameters become options."""
    log = replace(fit.log, understood=tuple(map(as_options, fit.log.understood)))
    return render_page(
        "fit.html",
        fit=replace(fit, log=log),
        name=name,
        days={name: int(part.sum()) // STEPS_PER_DAY for name, part in fit.days._asdict().items()},
        caveats=list(map(as_options, caveats)),
        colours={"Measured": charts.INK, "Predicted": charts.BLUE},
        chart_svg=_held_out_chart(fit),
    )


@charts.chart(9.6, 2.3, 0.8, 0.8)
def _held_out_chart(panels: Sequence[Axes], fit: Fit) -> None:
    """Draws the last held-out days, each as foreseen from the reading before its start."""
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
