"""What a play leaves behind: junit.xml, report.html and steps.csv."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from matplotlib.axes import Axes

from heatpilot.shared.files import write_together
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.trainer.hil.checks import Check, under_band_k
from heatpilot.trainer.hil.play import Played
from heatpilot.trainer.pages import charts
from heatpilot.trainer.pages.page import render_page

FILES = ("junit.xml", "report.html", "steps.csv")
_COLUMNS = "indoor_c", "modulation", "electricity_kwh", "price", "lower_c", "upper_c", "outdoor_c"


def write_reports(folder: Path, played: Played, checks: Sequence[Check]) -> None:
    contents = (_junit(played, checks), _page(played, checks), _steps(played))
    paths = (folder / name for name in FILES)
    try:
        write_together(dict(zip(paths, map(str.encode, contents), strict=True)))
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None


def _junit(played: Played, checks: Sequence[Check]) -> str:
    failures = sum(not check.passed for check in checks)
    counts = {"tests": str(len(checks)), "failures": str(failures), "time": f"{played.seconds:.3f}"}
    suite = ElementTree.Element("testsuite", counts, name="heatpilot hil")
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname="hil", name=check.name)
        # XML cannot hold control characters, even escaped.
        detail = "".join(filter(str.isprintable, check.detail))
        if check.passed:
            ElementTree.SubElement(case, "system-out").text = detail
        else:
            ElementTree.SubElement(case, "failure", message=detail)
    return ElementTree.tostring(suite, "unicode", xml_declaration=True)


def _steps(played: Played) -> str:
    """Numbers only: nothing that the agent said can become a spreadsheet's formula."""
    with io.StringIO() as file:
        table = csv.writer(file)
        switches = ("fan", "pump") if any(step.switches for step in played.exchanges) else ()
        table.writerow(["time", *_COLUMNS, "under_actor", "faults", *switches])
        columns = np.concatenate([played.trajectory[name] for name in _COLUMNS]).T.tolist()
        for exchange, row in zip(played.exchanges, columns, strict=True):
            under_actor = int(exchange.status.get("mode") == "actor")
            more = under_actor, len(exchange.faults), *exchange.switches
            table.writerow([exchange.time.isoformat(), *row, *more])
        return file.getvalue()


def _page(played: Played, checks: Sequence[Check]) -> str:
    under_k = under_band_k(played.trajectory)
    faults = sorted(played.scenario.all_faults(), key=lambda fault: fault.at_hours)
    return render_page(
        "hil.html",
        played=played,
        checks=checks,
        causes=Counter(str(step.status.get("cause", "outage")) for step in played.exchanges),
        faults=[(f, under_k[f.steps.start : f.steps.stop].max(initial=0)) for f in faults],
        chart=played.exchanges and _chart(played),
    )


@charts.chart(9.6, 2.0, 1.1, 0.8)
def _chart(panels: Sequence[Axes], played: Played) -> None:
    room, modulation, price = panels
    run = played.trajectory
    days = np.arange(1, len(played.exchanges) + 1) / STEPS_PER_DAY
    room.set_title("Room temperature and its band, °C; faults in orange")
    room.fill_between(days, run.lower_c[0], run.upper_c[0], step="post", color=charts.BAND, lw=0)
    room.plot(days, run.indoor_c[0], color=charts.BLUE, linewidth=1)
    modulation.set_title("Heat pump modulation, %")
    modulation.fill_between(days, 100 * run.modulation[0], step="pre", color=charts.BLUE, lw=0)
    price.set_title("Price of a kWh")
    price.step(days, run.price[0], where="pre", color=charts.INK, linewidth=0.8)
    price.set_xlabel("Days")
    for fault in played.scenario.all_faults():
        span = fault.steps.start / STEPS_PER_DAY, fault.steps.stop / STEPS_PER_DAY
        room.axvspan(*span, color=charts.ORANGE, alpha=0.2, lw=0)
    price.set_xlim(0, days[-1])
