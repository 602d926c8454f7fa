"""Draws the README's picture: the starter and a tuned thermostat where prices vary the most."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from benchmarks.paper import paper_split, real_home
from heatpilot.models import STARTER_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.evaluation.runs import run_actor, run_thermostat, tune_thermostat
from heatpilot.trainer.pages import charts
from heatpilot.trainer.sim.conditions import Conditions, Trajectory

DAYS = slice(STEPS_PER_DAY, 4 * STEPS_PER_DAY)  # Tuesday to Thursday
PICTURE = Path(__file__).parents[1] / "docs" / "three-days.svg"


@charts.chart(8.4, 0.55, 0.75, 1.05)
def three_days(panels: Sequence[Axes], actor: Trajectory, thermostat: Trajectory) -> None:
    price, heat, room = panels
    shown = actor.price[:, DAYS].std(axis=1).argmax(), DAYS
    days = np.arange(len(actor.price[shown])) / STEPS_PER_DAY
    price.set_title("Day-ahead price, ct/kWh")
    price.step(days, 100 * actor.price[shown], where="post", color=charts.INK, linewidth=1)
    heat.set_title("Heat, % of the most")
    room.set_title("Room, °C, in its comfort band")
    band_c = actor.lower_c[shown], actor.upper_c[shown]
    room.fill_between(days, *band_c, step="post", color=charts.BAND, linewidth=0)
    for name, run, colour in (
        ("thermostat", thermostat, charts.ORANGE),
        ("heatpilot", actor, charts.BLUE),
    ):
        heat.step(days, 100 * run.modulation[shown], where="post", color=colour, label=name)
        room.plot(days, run.indoor_c[shown], color=colour)
    heat.legend(loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2)
    room.set_xticks([0.5, 1.5, 2.5], ["Tuesday", "Wednesday", "Thursday"])
    room.set_xlim(0, 3)


if __name__ == "__main__":
    house, split = real_home("18"), paper_split()
    weeks = Conditions.of(house, split.test)
    tuned = run_thermostat(house, weeks, tune_thermostat(house, split.validation))
    PICTURE.write_text(three_days(run_actor(ActorFile.load(STARTER_ACTOR), house, weeks), tuned))
