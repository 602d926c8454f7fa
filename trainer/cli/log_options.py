"""The options that say how to read a house log. Each is named as its field of LogChoices."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from heatpilot.trainer.data.logs import choices as log_choices
from heatpilot.trainer.data.tables import units


def _option(sentence: str, metavar: str | None = None) -> Any:
    panel = "Reading the log, where it is not recognised"
    return Option(metavar=metavar, help=sentence, case_sensitive=False, rich_help_panel=panel)


Column = Annotated[
    list[str] | None,
    _option(
        f"Says what a column is, such as power_w=Strom:kW. Repeat it for each. SIGNAL is one of "
        f"{', '.join(log_choices.SIGNAL_UNITS)}.",
        "SIGNAL=COLUMN[:UNIT]",
    ),
]
Indoor = Annotated[
    list[str] | None,
    _option("The room's column or entity. Several, or a pattern like 'T*', are averaged.", "NAME"),
]
Outdoor = Annotated[str | None, _option("The outdoor temperature.", "NAME")]
Solar = Annotated[str | None, _option("Horizontal irradiance, in W/m2 or kW/m2.", "NAME")]
Heat = Annotated[
    list[str] | None,
    _option("Heat as power, energy, modulation or a state word. Several are added.", "NAME"),
]
Electric = Annotated[str | None, _option("The pump's electric power or energy.", "NAME")]
Mode = Annotated[str | None, _option("What marks defrost or hot water.", "NAME")]
Time = Annotated[str | None, _option("The time at which a row starts.", "NAME")]
HeatUnit = Annotated[
    log_choices.HeatUnit | None,
    _option("Modulation is 0 to 1. Relative is any signal that grows with the heat."),
]
TemperatureUnit = Annotated[units.TemperatureUnit | None, _option("Of columns that name no unit.")]
Timezone = Annotated[
    str | None, _option("Of times that state no offset, such as Europe/Berlin or UTC.", "ZONE")
]
DateOrder = Annotated[
    units.DateOrder | None, _option("Where day and month could be either way round.")
]
Weather = Annotated[
    Path | None, _option("Measured weather, for sun or outdoor temperature that it lacks.", "FILE")
]


def choices_in(context: Context) -> dict[str, Any]:
    """The values of these options in a command."""
    return {field.name: context.params.get(field.name) for field in fields(log_choices.LogChoices)}
