"""The plan's room against the true one, and the ledger against the true saving, through MQTT."""

import argparse
import json
from datetime import datetime

import numpy as np

from benchmarks.edge_common import TIMEZONE, mosquitto, peak_mb
from benchmarks.tables import print_table
from benchmarks.wet_homes import DEVELOPMENT_HOMES, REFERENCE_HOMES
from heatpilot.models import WET_ACTOR
from heatpilot.shared import topics
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.data.generators.weather import TEMPERATE
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.hil import checks
from heatpilot.trainer.hil.bench import agent_settings, open_bench
from heatpilot.trainer.hil.homes import house_home
from heatpilot.trainer.hil.play import play_home
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.hil.wet_home import scenario_for
from heatpilot.trainer.sim.wet.by_minute import MinuteWetPlant
from heatpilot.trainer.sim.wet.generated import random_wet_home
from heatpilot.trainer.sim.wet.parameters import Parameters, parameters_of

LEAD_STEPS = 6 * STEPS_PER_HOUR
FIRST_STEPS = 2 * STEPS_PER_DAY
START = datetime.fromisoformat("2026-01-19")


def measure(house, days, seed, actor=WET_ACTOR, draws_unknowns=False):
    """The arguments of `row`. The room's errors are those six hours ahead, by step."""
    scenario = scenario_for(house, Scenario(days=days, foresight="day_ahead"))
    season = generated_season(7300 + seed, START, days + 2, TIMEZONE)
    settings = agent_settings(actor, house, TIMEZONE, scenario) | {"plan": True}
    home, planned_c = house_home(house, season, scenario, real_time=False), []
    if draws_unknowns:
        rng = np.random.default_rng(seed)
        drawn = parameters_of(house.wet, house.heat_pump, house.schedule.lower_c, rng)
        home = home._replace(plant=MinuteWetPlant(Parameters.stack([drawn]), home.plant.levers))
    with open_bench(settings, mosquitto=mosquitto()) as bench:
        wire = bench.wire
        for name in (topics.PLAN, topics.SAVINGS):
            wire.client.subscribe(topics.topic(wire.site, name))

        def note(exchange):
            rows = json.loads(wire.latest.pop(topics.PLAN, "[]"))
            planned_c.append(rows[LEAD_STEPS - 1]["indoor_c"] if rows else np.nan)

        run = play_home(bench, scenario, home, on_step=note)
        statement = json.loads(wire.latest[topics.SAVINGS])
        agent_mb = peak_mb(bench.agent.pid)
    true_c = run.trajectory.indoor_c[0, LEAD_STEPS - 1 :]
    plans_ms = [exchange.status["plan_cpu_ms"] for exchange in run.exchanges[::STEPS_PER_HOUR]]
    errors_k = planned_c[: len(true_c)] - true_c
    return errors_k, plans_ms, agent_mb, checks.saving(run.trajectory, run.alone), statement


def random_house(seed):
    """Any lever, schedule, tariff and sensors, but always with a power meter."""
    home = random_wet_home(np.random.default_rng([7300, seed]), TEMPERATE)
    sensors = tuple({"power_w", *home.wet.heating.sensors})
    heating = home.wet.heating.model_copy(update={"sensors": sensors})
    home = home._replace(wet=home.wet.model_copy(update={"heating": heating}))
    name = f"{home.wet.emitter}, {home.wet.output.kind}, {len(sensors)} sensors"
    return DEVELOPMENT_HOMES[0].model_copy(update=home._asdict() | {"name": name})


def row(name, errors_k, plans_ms, agent_mb, true_saving, statement):
    early_k, later_k = (np.sqrt(np.nanmean(part**2)) for part in np.split(errors_k, [FIRST_STEPS]))
    cells = [name, *(f"{ms:.0f}" for ms in np.percentile(plans_ms, [50, 99])), f"{agent_mb:.0f}"]
    cells += [f"{early_k:.2f}", f"{later_k:.2f}", f"{100 * true_saving:.1f}"]
    if not statement["since"]:
        return [*cells, "none", "", ""]
    savings = (statement[key] for key in ("saving", "saving_low", "saving_high"))
    return cells + [f"{100 * saving / statement['baseline_cost']:.1f}" for saving in savings]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument(
        "--seed", type=int, default=0, help="of the first home's weather and prices"
    )
    parser.add_argument("--random", type=int, default=0, help="so many homes, with drawn physics")
    given = parser.parse_args()
    homes = [random_house(given.seed + k) for k in range(given.random)] or REFERENCE_HOMES
    header = "home", "median plan, CPU ms", "99th percentile", "agent, MB"
    header += "RMSE in the first two days, K", "RMSE after, K", "true saving, %"
    rows = (
        row(house.name, *measure(house, given.days, seed, draws_unknowns=given.random > 0))
        for seed, house in enumerate(homes, given.seed)
    )
    print_table((*header, "ledger, %", "from", "to"), rows)


if __name__ == "__main__":
    main()
