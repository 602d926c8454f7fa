"""`heatpilot fit`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from heatpilot.trainer.cli.log_options import with_log_options
from heatpilot.trainer.data.logs.choices import LogChoices

_UNLOGGED = "What a log may not show"
_MOST_CAPACITY_KW = 1000


def _unlogged(sentence: str, metavar: str | None = None, **limits: Any) -> Any:
    return Option(metavar=metavar, help=sentence, rich_help_panel=_UNLOGGED, **limits)


@with_log_options
def fit(
    log: Annotated[
        Path,
        Argument(help="Home Assistant's history.csv, ecobee's export, the agent's log or a CSV."),
    ],
    out: Annotated[
        Path, Option(metavar="FILE", help="The house file. Its report goes beside it, as .html.")
    ],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace both files.")] = False,
    like: Annotated[
        Path | None, _unlogged("Take pump, tariff, schedule and clock from this house.", "FILE")
    ] = None,
    capacity_kw: Annotated[float | None, _unlogged("The pump's heat at full output.", "KW")] = None,
    cop: Annotated[float | None, _unlogged("Its heat over its electricity.", "RATIO")] = None,
    emitter: Annotated[
        Literal["radiators", "floor", "air"] | None,
        _unlogged("Sets the usual efficiency loss of a burst of heat.", case_sensitive=False),
    ] = None,
    *,
    choices: LogChoices,
) -> None:
    """Find your house's model in two weeks or more of its history.

    Example: heatpilot fit history.csv --out house.toml
    """
    from heatpilot.shared.validation import UserError
    from heatpilot.trainer.cli.console import note, show
    from heatpilot.trainer.data.logs.log_file import read_log
    from heatpilot.trainer.identify import files
    from heatpilot.trainer.identify.fit import fit_log
    from heatpilot.trainer.identify.house_text import house_toml, summary
    from heatpilot.trainer.identify.household import Household
    from heatpilot.trainer.identify.pump import known_of_pump
    from heatpilot.trainer.identify.report import render_fit_report
    from heatpilot.trainer.sim.heat_pump import USUAL_LOW_FLOW_SAVING
    from heatpilot.trainer.sim.house_file import read_house

    files.require_house_name(out)
    report = out.with_suffix(".html")
    if log.resolve() in (out.resolve(), report.resolve()):
        raise UserError(f"{out}: would replace the log; choose another --out")
    files.require_room((out, report), overwrite)

    if capacity_kw is not None and capacity_kw >= _MOST_CAPACITY_KW:
        raise UserError("--capacity-kw: looks like watts; give it in kW, such as 8")
    household, pump = Household(), {}
    if like:
        known = read_house(like)
        household, pump = Household.of(known), known_of_pump(known)
    stated = {
        "capacity_kw": capacity_kw,
        "cop": cop,
        "low_flow_saving": emitter and USUAL_LOW_FLOW_SAVING[emitter],
    }
    pump |= {name: value for name, value in stated.items() if value is not None}

    house_log = read_log(log, choices)
    note("\n".join(house_log.understood))
    fitted = fit_log(house_log, pump)

    household = household.on_clock_of_log(choices.timezone)
    text = house_toml(fitted, household)
    files.read_back(text, f"{log}: the fitted house is not plausible, so no model was written")
    files.write_texts({report: render_fit_report(fitted, household), out: text})
    show("\n".join((summary(fitted), *fitted.caveats, *household.caveats)))
    show(f"House:  {out}\nReport: {report}")
