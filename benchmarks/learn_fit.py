"""How often the ranges of a wet home's fit hold the truth, on generated homes. All is simulated.

python -m benchmarks.learn_fit [HOMES] [SEED]
"""

import sys
import time
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import numpy as np

from heatpilot.models import WET_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.guard import Limits
from heatpilot.shared.learning import LearnerSetup
from heatpilot.shared.levers import Lever
from heatpilot.trainer.algorithms.devices import TorchScope
from heatpilot.trainer.controllers.wet import GuardedWetActor, PumpAlone
from heatpilot.trainer.data.generators.weather import TEMPERATE
from heatpilot.trainer.data.logs.agent_log import read_agent_log
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.identify.wet.figures import figures_at
from heatpilot.trainer.identify.wet.record import Record
from heatpilot.trainer.pipeline.learn.wet import fit_record
from heatpilot.trainer.sim.wet.generated import random_wet_home
from heatpilot.trainer.sim.wet.scenarios import Outside, WetBatch
from heatpilot.trainer.sim.wet.tables import OPTIONAL_SENSORS
from tests.support.wet_logs import lines_of, logged_rows

ZONE, DAYS = "Europe/Berlin", 21
SHIFT = Lever(kind="curve_shift", lowest=-5, highest=5, step=1, neutral=0, writes_per_day=24)
SENSOR_SETS = {"all": OPTIONAL_SENSORS, "electricity": ("power_w",), "none": ()}


def midnight(*date):
    return datetime(*date, tzinfo=ZoneInfo(ZONE))


def setup_for(home, folder):
    return LearnerSetup(
        site="home",
        log=Path(folder) / "home.log.jsonl",
        starter=WET_ACTOR,
        takes_learned_actor=True,
        timezone=ZONE,
        schedule=home.schedule,
        limits=Limits(),
        tariff=home.tariff,
        output=home.wet.output,
        hot_water=home.wet.hot_water,
        hygiene_days=home.wet.hygiene_days,
    )


def generated_homes(rng, count):
    """Each has a curve shift, and one of the sets of sensors in turn."""
    for number in range(count):
        home = random_wet_home(rng, TEMPERATE)
        sensors = [*SENSOR_SETS.values()][number % len(SENSOR_SETS)]
        heating = home.wet.heating.model_copy(update={"sensors": sensors})
        yield home._replace(wet=home.wet.model_copy(update={"output": SHIFT, "heating": heating}))


def main(count=20, seed=0):
    rng = np.random.default_rng(seed)
    homes = list(generated_homes(rng, count))
    start = midnight(2026, 1, 5)
    seasons = [generated_season(100 * seed + n, start, DAYS + 1, ZONE) for n in range(count)]
    batch = WetBatch.of(homes, Outside.of(seasons), rng, draws_unknowns=True)
    starter = GuardedWetActor(ActorFile.load(WET_ACTOR), batch.home, batch.levers)
    for title, controller in {"a plain curve": PumpAlone(), "the starter": starter}.items():
        held, logs = [], logged_rows(batch, controller, seasons[0].start)
        for home, rows in zip(homes, logs, strict=True):
            wet, started = home.wet, time.process_time()
            with TemporaryDirectory() as folder, TorchScope(0):
                setup = setup_for(home, folder)
                log = read_agent_log(setup.log, lines_of(rows), needs_heat=False)
                fit = fit_record(setup, Record.of([log], setup.output, ZONE), None)
            truths = {
                "heat_loss_w_per_k": wet.heat_loss_w_per_k,
                "time_constant_h": 1000 * wet.thermal_mass_kwh_per_k / wet.heat_loss_w_per_k,
            }
            cells, found = [], figures_at(fit.belief.mean)
            held.append([fit.home.wet.emitter == wet.emitter])
            for name, truth in truths.items():
                low, high = fit.belief.range_of(name)
                held[-1].append(low <= truth <= high)
                cells.append(f"{truth:4.0f}: {found[name]:4.0f} ({low:4.0f} to {high:4.0f})")
            print(
                f"{len(wet.heating.sensors)} sensors  {wet.emitter:9} as {fit.home.wet.emitter:9}",
                *cells,
                f"{fit.misses['indoor_c']:.2f} K  {time.process_time() - started:.1f} s",
                sep="  ",
                flush=True,
            )
        emitters, losses, constants = np.sum(held, axis=0)
        print(
            f"On {title}, of {count}: emitters right {emitters}, heat loss in range {losses}, "
            f"time constant in range {constants}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
