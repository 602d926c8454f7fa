"""Is one broad source better than the nearest of several? Both get the same training in all.

The library has a source for each of two climates and three bands of envelope time constant.
"""

from statistics import fmean

import numpy as np

from benchmarks.commands import in_parallel
from benchmarks.tables import print_table
from heatpilot.models import STARTER_DIR
from heatpilot.shared.validation import read_toml
from heatpilot.trainer.algorithms.settings import FINE_TUNING, choose_settings
from heatpilot.trainer.algorithms.trainer import Trainer
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.pipeline.checkpoint import choose_source
from heatpilot.trainer.pipeline.job import Job, trainer_for
from heatpilot.trainer.research.regimes import distance, time_constants_h
from heatpilot.trainer.sim.generated_homes import GeneratedHome, generate_homes, winter_weeks
from heatpilot.trainer.tasks.linear import Validation
from heatpilot.trainer.tasks.transfer import Source, Transfer

POPULATION = generate_homes(11, 300)
TARGETS = generate_homes(12, 10)
UPDATES_A_SOURCE, TUNING_UPDATES = 250, 100


def january_c(home: GeneratedHome) -> float:
    return home.climate.mean_c - home.climate.seasonal_swing_k


def is_cold(home: GeneratedHome) -> bool:
    return january_c(home) < np.median(list(map(january_c, POPULATION)))


def cluster_centres() -> list[GeneratedHome]:
    centres = []
    for cold in False, True:
        homes = sorted(
            (h for h in POPULATION if is_cold(h) == cold),
            key=lambda h: time_constants_h(h.house)[0],
        )
        centres += [homes[len(homes) * sixth // 6] for sixth in (1, 3, 5)]
    return centres


def train_on(
    home: GeneratedHome, given: dict[str, object], transfer: Transfer | None = None
) -> Trainer:
    weeks = tuple(winter_weeks(home, 1, 24))
    split = Split(weeks[4:], weeks[:4], (), "its climate", None)
    training = trainer_for(
        Job(
            home.house,
            split,
            choose_settings(given | {"validations": 2}, home.house.name),
            transfer,
        )
    )
    list(training.run())
    return training


def make_source(home: GeneratedHome | None) -> Source:
    if home:
        training = train_on(home, {"updates": UPDATES_A_SOURCE, "practice_weeks": 256})
    else:
        budget = {"updates": len(cluster_centres()) * UPDATES_A_SOURCE, "episodes": 96, "width": 64}
        training = train_on(POPULATION[0], read_toml(STARTER_DIR / "config.toml") | budget)
    return Source(
        "source", training.best, training.learner.critics.state_dict(), home and home.house
    )


def transfer_to(case: tuple[GeneratedHome, Source]) -> tuple[CurvePoint, CurvePoint]:
    """The source unchanged, and after a short full transfer."""
    home, source = case
    tuned = train_on(home, FINE_TUNING | {"updates": TUNING_UPDATES}, Transfer(source)).best
    test = Validation.of_house(home.house, winter_weeks(home, 2, 4))
    before, after = (CurvePoint.of(test.run(actor), test.mpc) for actor in (source.actor, tuned))
    return before, after


def main() -> None:
    centres, houses = cluster_centres(), [home.house for home in POPULATION]
    broad, *narrow = in_parallel(make_source, [None, *centres])

    def nearest(home: GeneratedHome) -> Source:
        ranks = [
            (is_cold(c) != is_cold(home), distance(c.house, home.house, houses)) for c in centres
        ]
        return narrow[ranks.index(min(ranks))]

    choices = {
        "the nearest of six": list(map(nearest, TARGETS)),
        "one broad source": [broad] * len(TARGETS),
        "the starter (trained longer)": [choose_source(None)] * len(TARGETS),
    }
    rows = []
    for name, sources in choices.items():
        stages = zip(*in_parallel(transfer_to, zip(TARGETS, sources, strict=True)), strict=True)
        cells = (
            f"{fmean(p.cost_gap_percent for p in points):.1f} / "
            f"{fmean(p.out_of_band_percent for p in points):.2f}"
            for points in stages
        )
        rows.append((name, *cells))
    print_table(
        ("source", "unchanged: gap / out of band, %", f"after {TUNING_UPDATES} updates"), rows
    )


if __name__ == "__main__":
    main()
