"""What one round of `learn` gains, beside an actor that was told the true house. All is simulated.

Each home runs for three weeks, and is then scored on six others, against its cheapest curve.

python -m benchmarks.learn_saving [SEED] [CASE ...]
"""

import sys
import time
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.learn_fit import DAYS, ZONE, midnight, setup_for
from heatpilot.models import WET_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.trainer.algorithms.devices import TorchScope
from heatpilot.trainer.algorithms.settings import choose_settings
from heatpilot.trainer.controllers.wet import GuardedWetActor, PumpAlone
from heatpilot.trainer.data.logs.agent_log import read_agent_log
from heatpilot.trainer.data.sources import generated_season, load_split
from heatpilot.trainer.evaluation.wet.rivals import cheapest_curves
from heatpilot.trainer.evaluation.wet.runs import WetBench, WetScores
from heatpilot.trainer.pipeline.job import Job, start_job
from heatpilot.trainer.pipeline.learn.site import actor_in_charge
from heatpilot.trainer.pipeline.learn.wet import wet_candidate
from heatpilot.trainer.policy.export import export_actor
from heatpilot.trainer.sim.wet.scenarios import Outside, WetBatch
from heatpilot.trainer.tasks.transfer import Transfer
from heatpilot.trainer.tasks.wet.training import WET_FINE_TUNING
from tests.support.wet import wet_house
from tests.support.wet_logs import lines_of, logged_rows

FLOOR = {"building": {"heat_loss_w_per_k": 130}, "pv": {"peak_kw": 9}}
RADIATORS = {
    "building": {"emitter": "radiators", "heat_loss_w_per_k": 205},
    "heating": {"design_flow_c": 47},
    "heat_pump": {"capacity_kw": [[-10, 8.0], [7, 10.0]]},
    "pv": None,
}
UNMETERED = {"heating": RADIATORS["heating"] | {"sensors": ["tank_c"]}}
# Each has its home, and whether the pump ran alone on its curve.
CASES = {
    "radiators": (RADIATORS, False),
    "floor": (FLOOR, False),
    "radiators-curve": (RADIATORS, True),
    "floor-curve": (FLOOR, True),
    "radiators-unmetered": (RADIATORS | UNMETERED, False),
}
WEEKS = 6


def main(seed=0, *cases):
    seed, starter = int(seed), ActorFile.load(WET_ACTOR)
    settings = choose_settings({"seed": seed}, "", WET_FINE_TUNING)
    season = generated_season(seed, midnight(2025, 11, 10), DAYS + 1, ZONE)
    starts = midnight(2025, 12, 1), midnight(2026, 1, 12), midnight(2026, 2, 23)
    tests = [generated_season(900 + n, at, WEEKS * 7 // 3 + 1, ZONE) for n, at in enumerate(starts)]
    told = {}
    for case in cases or CASES:
        tables, is_alone = CASES[case]
        house = wet_house(**tables)
        home = house.wet_home()
        batch = WetBatch.of([home], Outside.of([season]), np.random.default_rng(seed))
        driver = PumpAlone() if is_alone else GuardedWetActor(starter, batch.home, batch.levers)
        (rows,) = logged_rows(batch, driver, season.start)
        started = time.process_time()
        with TemporaryDirectory() as folder, TorchScope(seed):
            setup = setup_for(home, folder)
            log = read_agent_log(setup.log, lines_of(rows), needs_heat=False)
            in_charge = actor_in_charge(setup)
            candidate = wet_candidate(setup, [log], in_charge, settings, print)
        print(f"{case}: {time.process_time() - started:.0f} CPU s, {candidate.verdict}")

        bench = WetBench.of([home], Outside.of(tests), seed)
        if (key := repr(tables)) not in told:
            with TorchScope(seed):
                job = Job(house, load_split(None, None, ZONE), settings, Transfer(in_charge.source))
                trainer, info = start_job(job)
                trainer.run_to_end()
            true = ActorFile(export_actor(trainer.best, info), "")
            runs = (
                bench.run(PumpAlone(), home=cheapest_curves(bench)),
                *map(bench.run_actor, (starter, true)),
            )
            told[key] = [WetScores.of(run, len(tests)) for run in runs]
        learned = WetScores.of(bench.run_actor(ActorFile(candidate.content, "")), len(tests))
        alone, *rivals = told[key]
        for name, scores in zip(("starter", "told", "learned"), (*rivals, learned), strict=True):
            print(
                f"  {name:8} saves {scores.saving_percent(alone)[0]:5.1f} %, with "
                f"{scores.cold_kh_per_week[0]:.2f} K h a week under the band, "
                f"{scores.missing_tap_percent[0]:.2f} % of tap heat missing, and its largest "
                f"miss at {scores.excess(alone)[0]:.2f} of the allowance",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
