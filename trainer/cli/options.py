"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Building = Annotated[
    Path | None,
    Option(metavar="FILE", help="The house: an owner's TOML or state-space JSON."),
]
Boptest = Annotated[
    str | None,
    Option(metavar="URL|twin", help="In place of a house: a BOPTEST server, or the built-in twin."),
]
Boundary = Annotated[
    Path | None,
    Option(metavar="FILE", help="The twin's weather and prices as CSV. Else they are generated."),
]
Weather = Annotated[
    Path | None,
    Option(metavar="FILE", help="EPW, PVGIS, Open-Meteo or CSV. Without it, weather is generated."),
]
Prices = Annotated[
    Path | None,
    Option(metavar="FILE", help="A day-ahead price download. Without it, prices are generated."),
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the actor and its report.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Training settings as TOML.")]
Seed = Annotated[
    int | None,
    Option(metavar="N", min=0, max=2**31, help="Gives the same actor again.", show_default="0"),
]
Device = Annotated[
    str | None,
    Option(metavar="cpu|cuda", help="Where the networks train.", show_default="cpu"),
]
Resume = Annotated[bool, Option("--resume", help="Go on from the run's last checkpoint.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a run that is already there.")]
