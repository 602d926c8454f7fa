"""Through each kind of output, the saving against the pump's own curve at equal comfort."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.edge_common import TIMEZONE, house_of, mosquitto, parser
from benchmarks.tables import print_table
from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.trainer.baselines.heating_curve import HeatingCurve
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.evaluation.closed_loop import run_closed_loop
from heatpilot.trainer.evaluation.scores import cold_kelvin_hours, costs, under_band_k
from heatpilot.trainer.hil.bench import agent_settings, open_bench
from heatpilot.trainer.hil.play import play
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import Conditions, Simulation, Trajectory

DAYS = 35
LEVELS_C = np.arange(16, 24, 0.05)
ROWS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "modulation": ({}, {}),
    "flow temperature, refreshed": ({"output": "flow_temperature", "refresh": True}, {}),
    "flow temperature, 24 writes a day": ({"output": "flow_temperature"}, {}),
    "curve shift, 24 writes a day": ({"output": "curve_shift"}, {}),
    "the same, down by 1 K at a time": ({"output": "curve_shift"}, {"max_drop": 1}),
    "power cap, 24 writes a day": ({"output": "power_cap"}, {}),
    "SG-Ready, 24 writes a day": ({"output": "sg_ready"}, {}),
}


def curves(house: House, season: Season) -> Trajectory:
    """A row for each level."""
    given = Conditions(*(row.repeat(len(LEVELS_C), 0) for row in Conditions.of(house, [season])))
    control = HeatingCurve(house, LEVELS_C).controller(len(LEVELS_C))
    return run_closed_loop(Simulation(LinearPlant.of([house]), given), control)


def rows(actor: Path, house: House) -> Iterator[tuple[str, ...]]:
    season = generated_season(7003, datetime.fromisoformat("2026-01-05"), DAYS + 1, TIMEZONE)
    own = curves(house, season.cut(0, Scenario(days=DAYS).steps + HORIZON_SLOTS))
    for name, (given, output) in ROWS.items():
        scenario = Scenario(days=DAYS, foresight="day_ahead", sensor_step_k=0.1, **given)
        settings = agent_settings(actor, house, TIMEZONE, scenario)
        settings["output"] |= output
        with open_bench(settings, mosquitto=mosquitto()) as bench:
            played = play(bench, scenario, house, season)
        assert played.breakdown is None, played.breakdown
        run = played.trajectory
        equal = np.argmax(cold_kelvin_hours(own) <= cold_kelvin_hours(run))
        changes = np.count_nonzero(np.diff([step.setting for step in played.exchanges]))
        yield (
            name,
            f"{1 - costs(run).sum() / costs(own)[equal].sum():.1%}",
            f"{cold_kelvin_hours(run)[0]:.2f}",
            f"{under_band_k(run).max():.2f}",
            f"{run.indoor_c.mean():.1f} / {own.indoor_c[equal].mean():.1f}",
            f"{changes / DAYS:.0f}",
        )


def main() -> None:
    arguments = parser(__doc__).parse_args()
    header = (
        "output",
        "saving",
        "K h under the band a week",
        "worst, K",
        "mean room, ours / curve's, °C",
        "changes a day",
    )
    print_table(header, rows(arguments.actor, house_of(arguments)))


if __name__ == "__main__":
    main()
