"""`heatpilot fit`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option

from heatpilot.shared.validation import UserError
from heatpilot.trainer.cli import log_options

_UNLOGGED = "What a log may not show"


def _unlogged(sentence: str, metavar: str | None = None, **limits: Any) -> Any:
    return Option(metavar=metavar, help=sentence, rich_help_panel=_UNLOGGED, **limits)


def fit(
    context: Context,
    log: Annotated[
        list[Path],
        Argument(
            help="Home Assistant's history.csv, ecobee's export, the agent's log or a CSV. "
            "Sensors may have a file each: give them all, or their folder."
        ),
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
    column: log_options.Column = None,
    indoor: log_options.Indoor = None,
    outdoor: log_options.Outdoor = None,
    solar: log_options.Solar = None,
    heat: log_options.Heat = None,
    electric: log_options.Electric = None,
    mode: log_options.Mode = None,
    time: log_options.Time = None,
    heat_unit: log_options.HeatUnit = None,
    temperature_unit: log_options.TemperatureUnit = None,
    timezone: log_options.Timezone = None,
    date_order: log_options.DateOrder = None,
    weather: log_options.Weather = None,
) -> None:
    """Find your house's model in two weeks or more of its history.

    Example: heatpilot fit history.csv --out house.toml
    """
    from heatpilot.trainer.cli.console import note, show
    from heatpilot.trainer.identify import fitted_house
    from heatpilot.trainer.identify.report import summary_text

    report = fitted_house.report_beside(out, overwrite)
    if any(a.exists() and b.exists() and a.samefile(b) for a in (out, report) for b in log):
        raise UserError(f"{out}: would replace the log; choose another --out")
    choices = log_options.choices_in(context)
    fitted = fitted_house.fit(
        log, like=like, capacity_kw=capacity_kw, cop=cop, emitter=emitter, tell=note, **choices
    )
    fitted.save(out, overwrite=overwrite)
    show("\n".join((summary_text(fitted.fit), *fitted.caveats)))
    show(f"House:  {out}\nReport: {report}")
