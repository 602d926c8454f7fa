"""`fit` on generated homes with unlogged occupants: how far it is off, and what it refuses."""

from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np

from benchmarks.fit_logs import UNLOGGED_DAYS, Control, thermostat_log
from benchmarks.tables import print_table
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.generators.weather import TEMPERATE
from heatpilot.trainer.data.logs.log_file import read_log
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.identify.fit import fit_log
from heatpilot.trainer.sim.generated_homes import generate_homes
from heatpilot.trainer.sim.house import HEAT, Dynamics
from tests.support.logs import write_history

HOMES, SEED = 20, 606
_FIRST_DAY = datetime.fromisoformat("2025-11-03")


def rises_k(dynamics: Dynamics, capacity_kw: float) -> np.ndarray:
    """After an hour, six hours and a day of full heat, and for good."""
    rises = dynamics.step_response_k_per_kw(96)[[3, 23, 95]]
    return capacity_kw * np.r_[rises, dynamics.steady_gains()[HEAT]]


def row(control: Control, folder: Path) -> tuple[str, ...]:
    """Every other log lacks the sun."""
    errors, doubts = [], []
    for number, home in enumerate(generate_homes(SEED, HOMES, TEMPERATE)):
        start = _FIRST_DAY + timedelta(days=5 * number)
        season = generated_season(SEED + number, start, UNLOGGED_DAYS + 14, "UTC")
        log = thermostat_log(home.house, season, control, occupants_k=1.5)
        log = log.drop(columns=["solar_irradiance"] * (number % 2))
        try:
            fit = fit_log(read_log(write_history(folder / "history.csv", log)))
        except UserError:
            continue
        capacity_kw = home.house.heat_pump.capacity_kw_at(season.outdoor_c).mean()
        found_k = rises_k(fit.network.discretise(), fit.pump.pump.freezing_capacity_kw)
        errors.append(100 * np.abs(found_k / rises_k(home.house.dynamics, capacity_kw) - 1))
        doubts.append((fit.uncertainty.first_hour_percent, fit.uncertainty.heat_loss_percent))
    if not errors:
        return control, f"0 of {HOMES}", *[""] * 5
    covered = np.sum(np.array(errors)[:, [0, -1]] <= 2 * np.array(doubts), axis=0)
    cells = (f"{np.median(each):.0f} / {each.max():.0f}" for each in np.transpose(errors))
    return control, f"{len(errors)} of {HOMES}", *cells, f"{covered[0]} / {covered[1]}"


if __name__ == "__main__":
    print("The error of the room's rise under full heat, in %: the median / the largest.\n")
    header = "1 h", "6 h", "24 h", "for good", "within two stated deviations: 1 h / for good"
    with TemporaryDirectory() as folder:
        rows = (row(control, Path(folder)) for control in get_args(Control))
        print_table(("control", "fitted", *header), rows)
