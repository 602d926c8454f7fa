"""The plan's room against the true one, and the ledger against the true saving, through MQTT."""

import argparse
import json
from datetime import datetime

import numpy as np

from benchmarks.edge_common import TIMEZONE, mosquitto
from benchmarks.tables import print_table
from benchmarks.wet_homes import DEVELOPMENT_HOMES, REFERENCE_HOMES
from heatpilot.models import WET_ACTOR
from heatpilot.shared import topics
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.hil import checks
from heatpilot.trainer.hil.bench import agent_settings, open_bench
from heatpilot.trainer.hil.play import play
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.hil.wet_home import scenario_for

LEAD_STEPS = 6 * STEPS_PER_HOUR
FIRST_STEPS = 2 * STEPS_PER_DAY
START = datetime.fromisoformat("2026-01-19")


def measure(house, days, seed, actor=WET_ACTOR, **scenario):
    """The errors of the room six hours ahead, by step; the true saving; and the last statement."""
    scenario = scenario_for(house, Scenario(days=days, foresight="day_ahead", **scenario))
    season = generated_season(7300 + seed, START, days + 2, TIMEZONE)
    settings = agent_settings(actor, house, TIMEZONE, scenario) | {"plan": True}
    planned_c = []
    with open_bench(settings, mosquitto=mosquitto()) as bench:
        wire = bench.wire
        for name in (topics.PLAN, topics.SAVINGS):
            wire.client.subscribe(topics.topic(wire.site, name))

        def note(exchange):
            rows = json.loads(wire.latest.pop(topics.PLAN, "[]"))
            planned_c.append(rows[LEAD_STEPS - 1]["indoor_c"] if rows else np.nan)

        run = play(bench, scenario, house, season, on_step=note)
        statement = json.loads(wire.latest[topics.SAVINGS])
    true_c = run.trajectory.indoor_c[0, LEAD_STEPS - 1 :]
    return planned_c[: len(true_c)] - true_c, checks.saving(run.trajectory, run.alone), statement


def row(name, errors_k, true_saving, statement):
    early_k, later_k = (np.sqrt(np.nanmean(part**2)) for part in np.split(errors_k, [FIRST_STEPS]))
    cells = [name, f"{early_k:.2f}", f"{later_k:.2f}", f"{100 * true_saving:.1f}"]
    if not statement["since"]:
        return [*cells, "none", "", ""]
    savings = (statement[key] for key in ("saving", "saving_low", "saving_high"))
    return cells + [f"{100 * saving / statement['baseline_cost']:.1f}" for saving in savings]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=21)
    parser.add_argument(
        "--seed", type=int, default=0, help="of the first home's weather and prices"
    )
    parser.add_argument("--development", action="store_true", help="the homes that may be tuned on")
    given = parser.parse_args()
    homes = DEVELOPMENT_HOMES if given.development else REFERENCE_HOMES
    header = "home", "RMSE in the first two days, K", "RMSE after, K", "true saving, %"
    rows = (
        row(house.name, *measure(house, given.days, seed))
        for seed, house in enumerate(homes, given.seed)
    )
    print_table((*header, "ledger, %", "from", "to"), rows)


if __name__ == "__main__":
    main()
