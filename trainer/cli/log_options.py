"""The options that say how to read a house log. Each is a field of LogChoices."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from heatpilot.trainer.data.logs import choices as log_choices
from heatpilot.trainer.data.tables import notation


def _option(sentence: str, metavar: str | None = None) -> Any:
    panel = "Reading the log, where it is not recognised"
    return Option(metavar=metavar, help=sentence, case_sensitive=False, rich_help_panel=panel)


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
TemperatureUnit = Annotated[
    notation.TemperatureUnit | None, _option("Of columns that name no unit.")
]
Timezone = Annotated[
    str | None, _option("Of times that state no offset, such as Europe/Berlin or UTC.", "ZONE")
]
DateOrder = Annotated[
    notation.DateOrder | None, _option("Where day and month could be either way round.")
]
Weather = Annotated[
    Path | None, _option("Measured weather, for sun or outdoor temperature that it lacks.", "FILE")
]

_OPTIONS = {
    "indoor": Indoor,
    "outdoor": Outdoor,
    "solar": Solar,
    "heat": Heat,
    "electric": Electric,
    "mode": Mode,
    "time": Time,
    "heat_unit": HeatUnit,
    "temperature_unit": TemperatureUnit,
    "timezone": Timezone,
    "date_order": DateOrder,
    "weather": Weather,
}


def with_log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options in place of its argument `choices`, which gets their values.

    Where the command has an option of the same name, the log's is prefixed: --log-weather.
    """
    own = {name: p for name, p in signature(command).parameters.items() if name != "choices"}
    names = {field: f"log_{field}" if field in own else field for field in _OPTIONS}
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=_OPTIONS[field])
        for field, name in names.items()
    ]

    @wraps(command)
    def with_choices(**given: Any) -> None:
        choices = {field: given.pop(name, None) for field, name in names.items()}
        command(**given, choices=log_choices.LogChoices(**choices))

    parameters = [*own.values(), *added]
    with_choices.__dict__["__signature__"] = signature(command).replace(parameters=parameters)
    with_choices.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_choices
