"""`heatpilot evaluate --boptest`. It is kept apart from a house's scoring, which loads torch."""

import json
from pathlib import Path

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.spec import Signals
from heatpilot.shared.validation import read_toml, validate
from heatpilot.trainer.cli.console import note, notes, results, table_of_figures
from heatpilot.trainer.evaluation.kpis import case_settings, run_period
from heatpilot.trainer.sim.boptest.facts import TEST_DAYS, period_named, tariff_named
from heatpilot.trainer.sim.boptest.opening import open_case
from heatpilot.trainer.sim.boptest.points import PRESET, Points
from heatpilot.trainer.sim.boptest.twin import Twin

FORMAT = 1

# Each KPI's heading and decimals.
_COLUMNS = {
    "cost_tot": ("cost_tot\nEUR/m²", 3),
    "tdis_tot": ("tdis_tot\nK h", 2),
    "ener_tot": ("ener_tot\nkWh/m²", 3),
    "emis_tot": ("emis_tot\nkg/m²", 3),
    "pele_tot": ("pele_tot\nkW/m²", 4),
    "starts_per_day": ("Starts\na day", 1),
}
_NAMES = {"actor": "Actor", "baseline": "Built-in PI"}

Scores = dict[str, dict[str, Signals[float]]]  # by period, then by controller


def evaluate_on_case(
    actor: ActorFile,
    target: str,
    period: str | None,
    tariff: str | None,
    boundary: Path | None,
    points_file: Path | None,
    *,
    as_json: bool,
) -> None:
    periods = list(TEST_DAYS) if period is None else [period_named(period)]
    tariff = tariff_named(tariff)
    points = validate(Points, read_toml(points_file), points_file) if points_file else PRESET
    case_settings(actor)
    scores: Scores = {}
    with (
        notes.status("Opening the case") as status,
        open_case(target, boundary, tariff, points=points, tell=note) as case,
    ):
        for name in periods:
            for key, controller in ("actor", actor), ("baseline", None):
                status.update(f"{_NAMES[key]}, {name} period")
                scores.setdefault(name, {})[key] = run_period(case, controller, name)
    data = points.case
    if isinstance(case, Twin):
        data = boundary.name if boundary else "generated weather and prices"
    if as_json:
        facts = {"format": FORMAT, "plant": case.name, "data": data, "tariff": tariff}
        print(json.dumps({**facts, "periods": scores}, indent=2))
    else:
        _print_scores(f"On {case.name}, with {data}; {tariff.replace('_', ' ')} tariff", scores)


def _print_scores(title: str, scores: Scores) -> None:
    table = table_of_figures(["Period", ""], (heading for heading, _ in _COLUMNS.values()))
    savings = []
    for period, both in scores.items():
        for key, kpis in both.items():
            cells = (f"{kpis[kpi]:.{places}f}" for kpi, (_, places) in _COLUMNS.items())
            table.add_row(period, _NAMES[key], *cells)
        if (baseline := both["baseline"].cost_tot) > 0:
            savings.append(f"{100 * (1 - both['actor'].cost_tot / baseline):.1f} % {period}")
    results.print(title, table, f"Saving against the built-in PI: {', '.join(savings) or 'none'}")
