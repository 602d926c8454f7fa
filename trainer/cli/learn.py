"""`heatpilot learn`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from heatpilot.shared.validation import UserError
from heatpilot.trainer.cli import log_options


def learn(
    context: Context,
    config: Annotated[
        Path | None,
        Option(metavar="EDGE_TOML", help="The agent's settings. HEATPILOT_ variables count too."),
    ] = None,
    history: Annotated[
        list[Path] | None,
        Option(
            metavar="LOG",
            help="Weeks from before the agent, in any file that `fit` reads. Repeat it for more.",
        ),
    ] = None,
    column: log_options.Column = None,
    time: log_options.Time = None,
    temperature_unit: log_options.TemperatureUnit = None,
    timezone: log_options.Timezone = None,
    date_order: log_options.DateOrder = None,
    weather: log_options.Weather = None,
) -> None:
    """Learn the home from the agent's log, and put a better actor in charge if there is one.

    Example: heatpilot learn --config edge.toml
    """
    from heatpilot.trainer.cli.console import note, show
    from heatpilot.trainer.data.logs.log_file import LogChoices, read_log
    from heatpilot.trainer.pipeline.learn import round as one_round
    from heatpilot.trainer.pipeline.learn.site import read_setup

    choices = log_options.choices_in(context)
    if not history and (given := [name for name, value in choices.items() if value]):
        raise UserError(f"`{given[0]}=` says how to read a history; give `history=` too")
    setup, imported = read_setup(config), None
    if history:
        choices["timezone"] = timezone or setup.timezone
        imported = read_log(history, LogChoices(**choices), needs_heat=not setup.is_wet)
        for sentence in imported.understood:
            note(sentence)
    one_round.learn(setup, imported, show)
