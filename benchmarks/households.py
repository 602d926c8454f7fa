"""On the test-only series, Aachen's weather and Austria's quarter-hourly prices.

First the five real homes as in the paper, then houses with a real pump and a retail tariff.
"""

from functools import cache

from benchmarks.commands import RUNS, SEEDS, in_parallel, run_command
from benchmarks.paper import HOMES, print_scores, real_home, reference_data
from benchmarks.starter import after_first_day
from benchmarks.tables import mean_and_range, print_table
from benchmarks.transfer import transferred
from heatpilot.models import STARTER_ACTOR
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation.compare import compare
from heatpilot.trainer.evaluation.results import Comparison
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house

# Each is the example house with these words replaced.
HOUSEHOLDS = {
    "radiators": {},
    "floor": {'= "radiators"': '= "floor"', "saving = 0.3": "saving = 0.15"},
    "radiators-any-flow": {"saving = 0.3": "saving = 0"},
}


@cache
def unseen_split() -> Split:
    weather = reference_data() / "weather" / "DEU_Aachen_2022_actual_DWD.epw"
    prices = reference_data() / "prices" / "at_15min_2025-10_2026-04_clean.csv"
    return load_split(weather, prices, "Europe/Vienna")


def on_real_home(home: str) -> tuple[Comparison, list[Comparison]]:
    house, split = real_home(home), unseen_split()
    tuned = [compare(transferred(home, seed).actor(), house, split) for seed in SEEDS]
    return after_first_day(STARTER_ACTOR, house, split), tuned


def on_household(name: str) -> list[tuple[str, ...]]:
    text, path = EXAMPLE_HOUSE.read_text(), RUNS / f"{name}.toml"
    for old, new in HOUSEHOLDS[name].items():
        text = text.replace(old, new)
    path.write_text(text)
    house = read_house(path)
    runs = [
        run_command(f"transfer-{name}-{s}", "transfer", "--building", path, "--seed", s)
        for s in SEEDS
    ]
    actors = {
        "transfer": [compare(run.actor(), house, unseen_split()) for run in runs],
        "starter": [after_first_day(STARTER_ACTOR, house, unseen_split())],
    }
    return [
        (
            f"{name}, {actor}",
            mean_and_range([c.saving_percent() for c in compared]),
            mean_and_range([c.saving_percent("gateway") for c in compared]),
            f"{compared[0].saving_percent('mpc'):.1f}",
            " / ".join(
                f"{max(c.scores[who].kelvin_hours for c in compared):.2f}"
                for who in ("actor", "gateway", "thermostat")
            ),
        )
        for actor, compared in actors.items()
    ]


def main() -> None:
    starter, tuned = zip(*in_parallel(on_real_home, HOMES), strict=True)
    print("transfer\n")
    print_scores(dict(zip(HOMES, tuned, strict=True)))
    print("starter, after its first day\n")
    print_scores({home: [run] for home, run in zip(HOMES, starter, strict=True)})
    print_table(
        (
            "household, actor",
            "saving, %",
            "with imperfect inputs, %",
            "MPC's, %",
            "K h a week: actor / imperfect / thermostat",
        ),
        [row for rows in in_parallel(on_household, HOUSEHOLDS) for row in rows],
    )


if __name__ == "__main__":
    main()
