"""report.html for a wet home: the owner's saving first, and the researcher's tables below."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
from matplotlib.axes import Axes

from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.evaluation.report_charts import first_day
from heatpilot.trainer.evaluation.wet import summary_text
from heatpilot.trainer.evaluation.wet.compare import WetComparison
from heatpilot.trainer.evaluation.wet.runs import WetScores
from heatpilot.trainer.pages import charts
from heatpilot.trainer.pages.page import render_page
from heatpilot.trainer.sim.wet import comfort


def render_wet_report(comparison: WetComparison, curve: Sequence[CurvePoint]) -> str:
    actor, alone = (WetScores.of(comparison.runs[name], 1) for name in ("actor", "alone"))
    weekly_percent = actor.saving_percent(alone)
    # Of two middle weeks, the less flattering.
    middle = int(np.argsort(weekly_percent)[(len(weekly_percent) - 1) // 2])
    return render_page(
        "wet_report.html",
        comparison=comparison,
        text=summary_text,
        comfort=comfort,
        colours={"actor": charts.BLUE, "alone": charts.ORANGE, "band": charts.BAND},
        weekly=list(zip(map(first_day, comparison.weeks), weekly_percent, strict=True)),
        middle=middle,
        week_chart=_week_chart(comparison, middle),
        curve=curve,
    )


@charts.chart(9.6, 1.5, 0.8, 0.8, 1.0, 0.8, 0.6)
def _week_chart(panels: Sequence[Axes], comparison: WetComparison, row: int) -> None:
    room, price, lever, power, tank, outdoor = panels
    actor, alone = (comparison.runs[name].map(lambda x: x[row]) for name in ("actor", "alone"))
    days = np.arange(len(actor.price)) / STEPS_PER_DAY
    titles = (
        "Room temperature, °C",
        "Price of a kWh",
        f"The actor's lever: {comparison.house.wet_home().wet.output.kind.replace('_', ' ')}",
        "The pump's electricity, and spare PV in green, kW",
        "Tank, °C" if comparison.house.wet_home().wet.tank else "Flow, °C",
        "Outdoor temperature, °C",
    )
    water = "tank_c" if comparison.house.wet_home().wet.tank else "flow_c"
    room.fill_between(days, actor.lower_c, actor.upper_c, step="post", color=charts.BAND, lw=0)
    spare_kw = (actor.pv_kw - actor.base_kw).clip(min=0)
    power.fill_between(days, spare_kw, step="post", color=charts.GREEN, alpha=0.3, lw=0)
    for run, colour, width in (alone, charts.ORANGE, 0.8), (actor, charts.BLUE, 1.3):
        room.plot(days, run.indoor_c, color=colour, lw=width)
        power.step(days, run.electricity_kwh / STEP_H, where="post", color=colour, lw=0.7 * width)
        tank.plot(days, run[water], color=colour, lw=width)
    price.step(days, actor.price, where="post", color=charts.INK, lw=1)
    lever.step(days, actor.heating, where="post", color=charts.BLUE, lw=1.3)
    outdoor.plot(days, actor.outdoor_c, color=charts.GREY, lw=1)

    midnights = np.arange(np.ceil(days[-1]))
    dates = (first_day(comparison.weeks[row]) + timedelta(days=day) for day in midnights)
    outdoor.set_xticks(midnights + 0.5, [f"{day:%a} {day.day} {day:%b}" for day in dates])
    outdoor.set_xlim(0, len(midnights))
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title)
        panel.locator_params(axis="y", nbins=4)
