"""Wet homes: the actors beside the pump left alone, a tuned rule, EMHASS and the optimum.

    python -m benchmarks.wet rivals starter transfer optimum table --out DIR
    python -m benchmarks.wet emhass table --out DIR --emhass-python VENV/bin/python
    python -m benchmarks.wet generated speed

Each part keeps its scores in DIR, and `table` prints what is there. It needs
HEATPILOT_REFERENCE_DATA, and `optimum` needs casadi. A seed draws the taps, draughts and forecast
errors, and for `transfer` also the training.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.tables import mean_and_range, print_table
from benchmarks.wet_emhass import Tuning, run_emhass
from benchmarks.wet_homes import DEVELOPMENT_HOMES, REFERENCE_HOMES, transferred, winter_weeks
from heatpilot.models import WET_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.trainer.controllers.wet import PumpAlone, RuleController, rule_forecasts
from heatpilot.trainer.data.generators.weather import TEMPERATE
from heatpilot.trainer.evaluation.wet.rivals import cheapest_curves, tuned_rules
from heatpilot.trainer.evaluation.wet.runs import WetBench, WetScores
from heatpilot.trainer.sim.house_file import EXAMPLE_WET_HOME
from heatpilot.trainer.sim.wet.generated import random_wet_home
from heatpilot.trainer.sim.wet.scenarios import Outside

HOUSES, SEEDS = REFERENCE_HOMES + DEVELOPMENT_HOMES, 3
UNSEEN_SEED = 9001


def bench_of(seed: int, houses=HOUSES) -> WetBench:
    return WetBench.of([house.wet_home() for house in houses], Outside.of(winter_weeks()), seed)


def keep(out: Path, name: str, scores: list[WetScores]) -> None:
    """One for each seed."""
    (out / f"{name}.json").write_text(json.dumps(np.array(scores, float).tolist()))


def kept(out: Path, name: str) -> list[WetScores]:
    path = out / f"{name}.json"
    return (
        [WetScores(*np.array(one)) for one in json.loads(path.read_text())] if path.exists() else []
    )


def rivals(given) -> None:
    alone, rule = [], []
    for bench in map(bench_of, range(SEEDS)):
        curves = cheapest_curves(bench)
        alone.append(WetScores.of(bench.run(PumpAlone(), home=curves), bench.stretches))
        settings = tuned_rules(bench, curves, alone[-1], candidates=64, rounds=5)
        tuned = RuleController(settings, curves, bench.batch.levers)
        run = bench.run(tuned, rule_forecasts(bench.forecasts), curves)
        rule.append(WetScores.of(run, bench.stretches))
    keep(given.out, "alone", alone)
    keep(given.out, "rule", rule)


def starter(given) -> None:
    file = ActorFile.load(WET_ACTOR)
    benches = map(bench_of, range(SEEDS))
    keep(given.out, "starter", [WetScores.of(b.run_actor(file), b.stretches) for b in benches])


def transfer(given) -> None:
    scores = []
    for seed in range(SEEDS):
        bench, each = bench_of(seed), []
        for number, house in enumerate(HOUSES):
            run = bench.only(number).run_actor(transferred(house, seed))
            each.append(WetScores.of(run, bench.stretches))
        scores.append(WetScores(*np.hstack(each)))
        keep(given.out, "transfer", scores)


def emhass(given) -> None:
    """On the first seed alone. Each try moves its margins towards what comfort allows."""
    bench, tunings = bench_of(0), [Tuning()] * len(REFERENCE_HOMES)
    for attempt in range(given.emhass_tries):
        for number, tuning in enumerate(tunings):
            if not kept(given.out, name := f"emhass-{number}-{attempt}"):
                keep(
                    given.out, name, [run_emhass(bench.only(number), [tuning], given.emhass_python)]
                )
            (scores,) = kept(given.out, name)
            print(HOUSES[number].name, tuning, *np.round(scores, 2).ravel(), flush=True)
            tunings[number] = tuning.after(
                scores.cold_kh_per_week[0], scores.missing_tap_percent[0]
            )


def best_emhass(out: Path, number: int, alone: WetScores) -> str:
    """The saving of its best try in comfort, or else of the one nearest to that."""
    theirs = alone.rows(np.array([number]))
    tries = [kept(out, path.stem)[0] for path in out.glob(f"emhass-{number}-*.json")]
    ranked = sorted((max(t.excess(theirs)[0], 1), -t.saving_percent(theirs)[0]) for t in tries)
    if not ranked:
        return ""
    excess, loss = ranked[0]
    return f"{-loss:.1f}" if excess == 1 else f"{-loss:.1f}, out of comfort"


def optimum(given) -> None:
    """For the first seed alone."""
    from benchmarks.wet_optimum import optimal_cost_per_week

    (given.out / "optimum.json").write_text(json.dumps(optimal_cost_per_week(bench_of(0)).tolist()))


def speed(given) -> None:
    """In CPU time, which other work on the machine disturbs less."""
    command = [
        "transfer",
        "--building",
        EXAMPLE_WET_HOME,
        "--out",
        given.out / "run",
        "--overwrite",
    ]
    subprocess.run([Path(sys.executable).with_name("heatpilot"), *command], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    file, times_s = ActorFile.load(WET_ACTOR), []
    obs, memory = file.spec.typical_inputs(), file.empty_memory()
    for _ in range(5000):
        started_s = time.thread_time()
        _, memory = file.act(obs, memory)
        times_s.append(time.thread_time() - started_s)
    median_ms, p99_ms = 1000 * np.quantile(times_s, [0.5, 0.99])
    print(f"transfer: {used.ru_utime + used.ru_stime:.0f} s")
    print(f"a decision: {median_ms:.2f} ms, and {p99_ms:.2f} ms at the 99th percentile")


def table(given) -> None:
    alone, names = kept(given.out, "alone"), ("rule", "starter", "transfer")
    scores = {name: found for name in names if (found := kept(given.out, name))}
    columns = {"bill a week": [f"{cost:.0f}" for cost in alone[0].cost_per_week]}
    for name, seeds in scores.items():
        pairs = list(zip(seeds, alone, strict=False))
        savings = np.array([ours.saving_percent(theirs) for ours, theirs in pairs]).T
        held = np.array([ours.holds_comfort(theirs) for ours, theirs in pairs]).sum(0)
        columns[f"{name}, %"] = list(map(mean_and_range, savings))
        columns[f"{name}, seeds in comfort"] = held
    columns["EMHASS, %"] = [best_emhass(given.out, k, alone[0]) for k in range(len(HOUSES))]
    if (path := given.out / "optimum.json").exists():
        best = 100 * (1 - np.array(json.loads(path.read_text())) / alone[0].cost_per_week)
        columns["optimum, %"] = [f"{percent:.1f}" for percent in best]
    print_table(["home", *columns], zip((h.name for h in HOUSES), *columns.values(), strict=True))
    for name, seeds in {"alone": alone, **scores}.items():
        print(f"{name}, each seed:")
        by_field = zip(WetScores._fields, np.swapaxes(seeds, 0, 1), strict=True)
        rows = (
            (field, *(" ".join(f"{x:.2f}" for x in home) for home in values.T))
            for field, values in by_field
        )
        print_table(["", *(house.name for house in HOUSES)], rows)


def generated(given) -> None:
    """The starter in homes with every lever, tariff and sensor, whose hidden figures are drawn."""
    rng = np.random.default_rng(UNSEEN_SEED)
    homes = [random_wet_home(rng, TEMPERATE) for _ in range(200)]
    weeks = winter_weeks()
    bench = WetBench.of(homes, Outside.of(weeks), UNSEEN_SEED, draws_unknowns=True)
    curves = cheapest_curves(bench)
    alone, as_set = (
        WetScores.of(bench.run(PumpAlone(), home=h), len(weeks)) for h in (curves, None)
    )
    rows = []
    for curve, home in ("the cheapest", curves), ("as it was set", bench.batch.home):
        moved = bench._replace(batch=bench.batch._replace(home=home))
        actor = WetScores.of(moved.run_actor(ActorFile.load(WET_ACTOR)), len(weeks))
        saving, held = actor.saving_percent(alone), actor.holds_comfort(alone)
        kinds = np.array([home.wet.output.kind for home in homes])
        for kind in "any", *np.unique(kinds):
            chosen = (kinds == kind) | (kind == "any")
            figures = (f"{x:.1f}" for x in np.quantile(saving[chosen], [0, 0.5, 1]))
            rows.append(
                (
                    curve,
                    kind,
                    chosen.sum(),
                    *figures,
                    (saving[chosen] < 0).sum(),
                    held[chosen].sum(),
                )
            )
        keep(given.out, f"generated, {curve}", [actor, alone, as_set])
    print_table(
        ("curve", "lever", "homes", "least, %", "median", "most", "dearer", "in comfort"), rows
    )


if __name__ == "__main__":
    PARTS = {
        f.__name__: f for f in (rivals, starter, transfer, emhass, optimum, table, generated, speed)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--out", type=Path, default=Path("runs/wet"))
    parser.add_argument("--emhass-python", type=Path)
    parser.add_argument("--emhass-tries", type=int, default=3)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        PARTS[part](arguments)
