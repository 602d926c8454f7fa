"""A fleet's tables and page: the spread over homes, the worst, the failures, the summed load."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.trainer.evaluation.metrics import excess_percent
from heatpilot.trainer.pages import charts
from heatpilot.trainer.pages.page import render_page
from heatpilot.trainer.pipeline.fleet import folder
from heatpilot.trainer.pipeline.fleet.load import SummedLoad
from heatpilot.trainer.pipeline.run_folder import REPORT_NAME, RunFolder

Row = dict[str, Any]

# Each column's place in a home's metrics.json.
_FIGURES = {
    "saving_percent": ("actor", "saving_percent"),
    "cost_gap_percent": ("actor", "cost_gap_percent"),
    "out_of_band_percent": ("actor", "out_of_band_percent"),
    "max_deviation_k": ("actor", "max_deviation_k"),
    "kelvin_hours": ("actor", "kelvin_hours"),
    "starts_per_day": ("actor", "starts_per_day"),
    "cost_per_week": ("actor", "cost"),
    "kwh_per_week": ("actor", "electricity_kwh"),
    "gateway_saving_percent": ("gateway", "saving_percent"),
    "gateway_out_of_band_percent": ("gateway", "out_of_band_percent"),
    "thermostat_cost_per_week": ("thermostat", "cost"),
    "thermostat_kelvin_hours": ("thermostat", "kelvin_hours"),
    "validation_saving_percent": ("validation", "saving_percent"),
}
# A wet home is scored with a gateway's inputs alone, and its baseline is the pump left alone.
_WET_FIGURES = {
    **{name: ("actor", name) for name in ("saving_percent", "out_of_band_percent")},
    **{f"gateway_{name}": ("actor", name) for name in ("saving_percent", "out_of_band_percent")},
    "max_deviation_k": ("actor", "coldest_k"),
    "kelvin_hours": ("actor", "cold_kh_per_week"),
    "starts_per_day": ("actor", "starts_per_day"),
    "cost_per_week": ("actor", "cost_per_week"),
    "kwh_per_week": ("actor", "electricity_kwh_per_week"),
    "thermostat_cost_per_week": ("alone", "cost_per_week"),
    "thermostat_kelvin_hours": ("alone", "cold_kh_per_week"),
    "validation_saving_percent": ("validation", "saving_percent"),
}
_COLUMNS = ("home", "name", "status", "reason", *_FIGURES, "caveats")
_WORST_SHOWN, _UNRELEASED_SHOWN = 10, 200
_BINS = 24


class Summary(NamedTuple):
    rows: list[Row]
    load: SummedLoad | None
    data: str  # where weather and prices came from

    def having(self, *statuses: str) -> list[Row]:
        return [row for row in self.rows if row["status"] in statuses]

    def figures(self, column: str) -> list[float]:
        """One column, for the released homes that have it."""
        return [row[column] for row in self.having("released") if column in row]

    @property
    def baseline(self) -> str:
        """What the homes are compared with, in words."""
        kinds = {row["is_wet"] for row in self.having("released", "withheld")}
        if len(kinds) > 1:
            return "tuned thermostat or pump left alone"
        return "pump left alone" if any(kinds) else "tuned thermostat"

    def dearer_on_gateway(self) -> int:
        return sum(saving < 0 for saving in self.figures("gateway_saving_percent"))


def summarise(out: Path, sites: Iterable[str]) -> Summary:
    rows, data = [], ""
    for site in sites:
        record = folder.read_record(out / site)
        row = {"home": site} | {key: record[key] for key in ("name", "status", "reason", "caveats")}
        if record["status"] != "failed":
            row["is_wet"] = record.get("kind") == "wet"
            places = _WET_FIGURES if row["is_wet"] else _FIGURES
            row |= {column: record[part][key] for column, (part, key) in places.items()}
            data = record["data"]
        rows.append(row)
    loads = (
        ((out / row["home"] / folder.LOAD_NAME).read_bytes(), row["status"] == "released")
        for row in rows
        if row["status"] != "failed"
    )
    return Summary(rows, SummedLoad.of(loads), data)


def write_report(out: Path, summary: Summary) -> None:
    rows = ([row.get(column, "") for column in _COLUMNS] for row in summary.rows)
    steps: Iterable[Sequence[object]] = ()
    if load := summary.load:
        times = (_utc(start_s).isoformat() for start_s in load.start_s)
        steps = zip(times, load.fleet_kw, load.thermostats_kw, load.spot_per_kwh, strict=True)
    header = "time", "fleet_kw", "thermostats_kw", "spot_per_kwh"
    files = {folder.CSV_NAME: _csv(_COLUMNS, rows), folder.LOAD_CSV_NAME: _csv(header, steps)}
    RunFolder(out).write(files | {REPORT_NAME: _render(summary).encode()})


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    with io.StringIO() as text:
        csv.writer(text).writerows([header, *(map(_cell, row) for row in rows)])
        return text.getvalue().encode()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:z.4f}"
    text = " ".join(value) if isinstance(value, list) else str(value)
    # A spreadsheet would take these for formulas.
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _render(summary: Summary) -> str:
    released, load = summary.having("released"), summary.load
    least_saving = sorted(released, key=lambda row: row["saving_percent"])[:_WORST_SHOWN]
    coldest = sorted(released, key=lambda row: -row["kelvin_hours"])[:_WORST_SHOWN]
    cost, before = (sum(summary.figures(f"{who}cost_per_week")) for who in ("", "thermostat_"))
    savings, misses = map(summary.figures, ("saving_percent", "out_of_band_percent"))
    return render_page(
        "fleet.html",
        summary=summary,
        released=released,
        saving_percent=-excess_percent(cost, before),
        spreads={
            column: (np.mean(values), *np.percentile(values, [0, 10, 50, 90, 100]))
            for column in _FIGURES
            if (values := summary.figures(column))
        },
        worst={"The smallest savings": least_saving, "The most discomfort": coldest},
        most_shown=_UNRELEASED_SHOWN,
        caveats=Counter(c for row in summary.rows for c in row["caveats"]).most_common(
            _WORST_SHOWN
        ),
        saving_chart=released and _histogram(savings, "Saving, %"),
        comfort_chart=released and _histogram(misses, "Steps out of band, %"),
        peak_time=load and _utc(load.start_s[load.peak]),
        load_chart=load and _load_chart(load),
        colours=(charts.BLUE, charts.ORANGE),
    )


@charts.chart(4.5, 2.0)
def _histogram(panels: Sequence[Axes], values: Sequence[float], label: str) -> None:
    (panel,) = panels
    panel.set_title("Homes")
    span = min(0, *values), max(1, *values)
    panel.hist(values, _BINS, range=span, color=charts.BLUE, rwidth=0.9, zorder=2)
    panel.locator_params(axis="y", integer=True)
    panel.set_xlabel(label)


@charts.chart(9.6, 2.2, 0.9)
def _load_chart(panels: Sequence[Axes], load: SummedLoad) -> None:
    power, price = panels
    shown = load.around_peak(3 * STEPS_PER_DAY // 2)
    hours = (np.arange(shown.start, shown.stop) - load.peak) / STEPS_PER_HOUR
    per_kw, unit = (1e-3, "MW") if load.fleet_kw.max() > 5000 else (1, "kW")
    power.set_title(f"Electric load, {unit}")
    for load_kw, colour in (load.thermostats_kw, charts.ORANGE), (load.fleet_kw, charts.BLUE):
        power.step(hours, per_kw * load_kw[shown], where="post", color=colour)
    power.set_ylim(0)
    price.set_title("Spot price of a kWh")
    price.step(hours, load.spot_per_kwh[shown], where="post", color=charts.INK, linewidth=1)
    price.set_xlabel("Hours from the peak")
    price.set_xlim(hours[0], hours[-1])


def _utc(epoch_s: int) -> datetime:
    return datetime.fromtimestamp(int(epoch_s), UTC)
