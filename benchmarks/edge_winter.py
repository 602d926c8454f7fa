"""A 180-day winter through Mosquitto, with seeded faults and both clock changes."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil

from benchmarks.edge_common import TIMEZONE, house_of, mosquitto, parser
from benchmarks.tables import print_table
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.topics import OUTPUT_KINDS
from heatpilot.trainer.evaluation.scores import under_band_k
from heatpilot.trainer.hil.bench import agent_settings, open_bench
from heatpilot.trainer.hil.checks import judge
from heatpilot.trainer.hil.play import Exchange, Played, play
from heatpilot.trainer.hil.scenario import Scenario, read_scenario
from heatpilot.trainer.hil.season import season_for

# The agent is killed only before this day, so that a leak has the rest of the winter to show.
LAST_KILL_DAY = 90
AFTERMATH_STEPS = 3 * STEPS_PER_HOUR


def winter(seed: int, output: str) -> Scenario:
    seeded = read_scenario(Path("winter")).model_copy(update={"random_faults_seed": seed})
    faults = tuple(
        fault
        for fault in seeded.all_faults()
        if fault.kind != "agent_killed" or fault.at_hours < 24 * LAST_KILL_DAY
    )
    changes = {"faults": faults, "random_faults_seed": None, "output": output}
    return seeded.model_copy(update=changes)


def by_fault(played: Played) -> list[tuple[str, int, str, str]]:
    """The worst during each kind of fault and the three hours after it."""
    under_k = under_band_k(played.trajectory)[0]
    over_k = np.maximum(played.trajectory.indoor_c - played.trajectory.upper_c, 0)[0]
    spans = defaultdict(list)
    is_quiet = np.ones(len(under_k), dtype=bool)
    for fault in played.scenario.faults:
        span = np.arange(len(under_k))[fault.steps.start : fault.steps.stop + AFTERMATH_STEPS]
        spans[fault.name].append(span)
        is_quiet[span] = False
    steps = {name: (len(each), np.concatenate(each)) for name, each in sorted(spans.items())}
    return [
        (name, count, f"{under_k[at].max(initial=0):.2f}", f"{over_k[at].max(initial=0):.2f}")
        for name, (count, at) in (steps | {"no fault": (0, np.flatnonzero(is_quiet))}).items()
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--output", choices=OUTPUT_KINDS, default="modulation")
    arguments = options.parse_args()
    house, scenario = house_of(arguments), winter(arguments.seed, arguments.output)
    season = season_for(scenario, None, None, TIMEZONE)
    resident_mb = {}

    def weigh(exchange: Exchange) -> None:
        if exchange.status and exchange.time.hour == exchange.time.minute == 0 and bench.agent:
            day = (exchange.time - season.start).days + 1
            resident_mb[day] = psutil.Process(bench.agent.pid).memory_info().rss / 1e6

    settings = agent_settings(arguments.actor, house, TIMEZONE, scenario)
    with open_bench(settings, mosquitto=mosquitto()) as bench:
        played = play(bench, scenario, house, season, on_step=weigh)

    checks = judge(played)
    print_table(("check", "", "detail"), ((n, "pass" if ok else "FAIL", d) for n, ok, d in checks))
    print_table(("fault", "times", "worst under the band, K", "over it, K"), by_fault(played))
    one_life_mb = [mb for day, mb in resident_mb.items() if day > LAST_KILL_DAY + 1] or [np.nan]
    offsets = {step.status["time"][-6:] for step in played.exchanges if step.status}
    in_control = np.mean([step.status.get("mode") == "actor" for step in played.exchanges])
    print(
        f"{len(played.exchanges) / STEPS_PER_DAY:g} days and {len(scenario.faults)} faults in "
        f"{played.seconds:.0f} s, at UTC{' and '.join(sorted(offsets))}; the actor was in control "
        f"for {in_control:.1%} of the steps.\nResident over the last {len(one_life_mb)} days of "
        f"one process: {one_life_mb[0]:.1f} MB at first, {one_life_mb[-1]:.1f} MB at the end."
    )
    sys.exit(not all(check.passed for check in checks))


if __name__ == "__main__":
    main()
