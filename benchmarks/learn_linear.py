"""A round of `learn` on a linear home's history, scored on the true home. All is simulated.

python -m benchmarks.learn_linear CONTROL HOME_NUMBER ...
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fit_accuracy import HOMES, SEED
from benchmarks.fit_logs import UNLOGGED_DAYS, thermostat_log
from benchmarks.learn_fit import midnight
from heatpilot.models import STARTER_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.trainer.data.generators.weather import TEMPERATE
from heatpilot.trainer.data.logs.log_file import read_log
from heatpilot.trainer.data.sources import generated_season, load_split
from heatpilot.trainer.evaluation.metrics import metrics
from heatpilot.trainer.evaluation.runs import run_actor
from heatpilot.trainer.pipeline.learn.round import learn
from heatpilot.trainer.pipeline.learn.site import read_setup
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.generated_homes import generate_homes
from tests.support.logs import write_history


def main(control, *numbers):
    homes = generate_homes(SEED, HOMES, TEMPERATE)
    for number in map(int, numbers):
        house = homes[number].house
        season = generated_season(SEED + number, midnight(2025, 12, 1), UNLOGGED_DAYS + 21, "UTC")
        with TemporaryDirectory() as folder:
            (config := Path(folder) / "edge.toml").write_text('state_dir = "."\ntimezone = "UTC"')
            setup = read_setup(config).model_copy(
                update={"tariff": house.tariff, "schedule": house.schedule}
            )
            log = thermostat_log(house, season, control, occupants_k=1.5)
            history, started = write_history(Path(folder) / "history.csv", log), time.process_time()
            learned = learn(setup, read_log(history), print)
            print(f"Home {number}: {time.process_time() - started:.0f} CPU s")
            weeks = Conditions.of(house, load_split(None, None, "UTC").test)
            for name, path in {"starter": STARTER_ACTOR, "learned": learned}.items():
                if path:
                    scores = metrics(run_actor(ActorFile.load(path), house, weeks, on_gateway=True))
                    print(
                        f"  {name}: costs {scores.cost:.2f} a week, with {scores.kelvin_hours:.2f} "
                        f"K h out of band, and {scores.max_deviation_k:.2f} K at worst",
                        flush=True,
                    )


if __name__ == "__main__":
    main(*sys.argv[1:])
