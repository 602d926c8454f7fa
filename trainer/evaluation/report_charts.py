"""The charts of the report."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from math import ceil
from zoneinfo import ZoneInfo

import numpy as np
from matplotlib.axes import Axes

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.evaluation.results import Contender
from heatpilot.trainer.pages import charts
from heatpilot.trainer.sim.conditions import Trajectory

COLOURS: dict[Contender, str] = {
    "actor": charts.BLUE,
    "gateway": charts.SKY,
    "thermostat": charts.ORANGE,
    "mpc": charts.GREEN,
}
_IN_WEEK_CHART: tuple[Contender, ...] = ("mpc", "thermostat", "actor")
_WITH_MODULATION: tuple[Contender, ...] = ("actor", "thermostat")
_MOST_LABELS = 7


def first_day(week: Season) -> date:
    return week.start.astimezone(ZoneInfo(week.timezone)).date()


@charts.chart(9.6, 2.0, 0.9, 0.75, 0.75, 0.6)
def week_chart(
    panels: Sequence[Axes], runs: Mapping[Contender, Trajectory], row: int, week: Season
) -> None:
    """One row of each run. The actor's is drawn on top, with the conditions that it met."""
    room, price, *modulations, outdoor = panels
    actor = runs["actor"]
    edges = np.arange(actor.price.shape[1] + 1) / STEPS_PER_DAY
    starts, ends = edges[:-1], edges[1:]

    room.set_title("Room temperature, °C")
    band_c = actor.lower_c[row], actor.upper_c[row]
    room.fill_between(ends, *band_c, step="post", color=charts.BAND, linewidth=0)
    for contender in _IN_WEEK_CHART:
        width = 1.5 if contender == "actor" else 0.9
        room.plot(ends, runs[contender].indoor_c[row], color=COLOURS[contender], linewidth=width)
    for panel, contender in zip(modulations, _WITH_MODULATION, strict=True):
        panel.set_title(f"The {contender}'s modulation, %")
        percent = 100 * runs[contender].modulation[row]
        panel.fill_between(starts, percent, step="post", color=COLOURS[contender], linewidth=0)
        panel.set_ylim(0, 100)
    price.set_title("Price of a kWh")
    price.step(starts, actor.price[row], where="post", color=charts.INK, linewidth=1)
    outdoor.set_title("Outdoor temperature, °C")
    outdoor.plot(starts, actor.outdoor_c[row], color=charts.GREY, linewidth=1)

    days = np.arange(np.ceil(edges[-1]))
    dates = (first_day(week) + timedelta(days=day) for day in days)
    outdoor.set_xticks(days + 0.5, [f"{day:%a} {day.day} {day:%b}" for day in dates])
    outdoor.set_xlim(0, edges[-1])
    for panel in panels:
        across = panel.get_xaxis_transform()
        panel.vlines(days[1:], 0, 1, transform=across, color=charts.GREY, alpha=0.16, lw=0.8)
        panel.locator_params(axis="y", nbins=5 if panel is room else 3)


@charts.chart(4.5, 2.55)
def saving_chart(
    panels: Sequence[Axes], savings_percent: Mapping[Contender, Floats], weeks: Sequence[Season]
) -> None:
    (panel,) = panels
    panel.set_title("Saving against the thermostat, %")
    places, width = np.arange(len(weeks)), 0.78 / len(savings_percent)
    for number, (contender, percent) in enumerate(savings_percent.items()):
        left = places - 0.39 + number * width
        panel.bar(left, percent, 0.9 * width, align="edge", color=COLOURS[contender], zorder=2)
    panel.axhline(0, color=charts.GREY, linewidth=0.8)
    labelled = slice(None, None, ceil(len(weeks) / _MOST_LABELS))
    labels = [f"{day.day} {day:%b}" for day in map(first_day, weeks)]
    panel.set_xticks(places[labelled], labels[labelled])
    panel.set_xlabel("Week from")


@charts.chart(4.5, 1.43, 0.7)
def learning_chart(panels: Sequence[Axes], curve: Sequence[CurvePoint], kept: CurvePoint) -> None:
    gap, band = panels
    gap.set_title("Cost above MPC, %")
    band.set_title("Steps out of band, %")
    band.set_xlabel("Seconds of training")
    seconds = [point.seconds for point in curve]
    for panel, score in ((gap, "cost_gap_percent"), (band, "out_of_band_percent")):
        panel.axhline(0, color=charts.GREY, linewidth=0.8)
        panel.plot(seconds, [getattr(point, score) for point in curve], color=charts.BLUE)
        panel.plot(kept.seconds, getattr(kept, score), "o", color=charts.INK, clip_on=False)
        panel.locator_params(axis="y", nbins=4 if panel is gap else 2)
    charts.compress_large_values(gap, linear_up_to=10)
