"""The page on a sequence of tasks: learning curves, scores and forgetting."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.pages import charts
from heatpilot.trainer.pages.page import render_page
from heatpilot.trainer.research.continual.results import Curves, TaskResult, error_growth_percent
from heatpilot.trainer.research.continual.settings import BlackBoxSettings
from heatpilot.trainer.research.continual.world_model import ERROR_HORIZON_H

_COLOURS = {"model-based": charts.BLUE, "model-free": charts.ORANGE}
_TICK_DAYS = 0, 2, 7, 14, 28, 70, 140, 420, 1400, 4200, 14_000


def render_report(stages: list[TaskResult], settings: BlackBoxSettings, plants: list[str]) -> str:
    return render_page(
        "continual.html",
        stages=stages,
        settings=settings,
        plants=plants,
        growths={task: error_growth_percent(stages, task) for task in stages[-1].errors_k},
        curve_chart=_curve_chart,
        colours=_COLOURS,
        baseline_colour=charts.GREY,
        horizon_h=ERROR_HORIZON_H,
        steps_per_day=STEPS_PER_DAY,
    )


@charts.chart(4.5, 1.15, 1.15)
def _curve_chart(panels: Sequence[Axes], curves: Curves, month: str) -> None:
    cost, discomfort = panels
    cost.set_title(f"{month}: cost, {curves.cost_unit}")
    discomfort.set_title(f"{month}: discomfort, K h")
    for panel, score in (cost, "cost"), (discomfort, "discomfort_k_h"):
        panel.axhline(getattr(curves.baseline[month], score), color=charts.GREY, ls="--", lw=1)
        for learner, points in curves.learners.items():
            days = [point.real_steps / STEPS_PER_DAY for point in points]
            values = [getattr(point.marks[month], score) for point in points]
            panel.plot(days, values, "o-", color=_COLOURS[learner], markersize=3, clip_on=False)
        panel.locator_params(axis="y", nbins=4)
    charts.compress_large_values(discomfort, linear_up_to=10)
    discomfort.set_ylim(bottom=0)

    last_day = max(points[-1].real_steps for points in curves.learners.values()) / STEPS_PER_DAY
    discomfort.set_xscale("symlog", linthresh=2, linscale=0.3)
    discomfort.set_xticks(_TICK_DAYS, map(str, _TICK_DAYS))
    discomfort.set_xlim(0, 1.1 * max(last_day, 2))
    discomfort.minorticks_off()
    discomfort.set_xlabel("Days of real steps")
