"""The options of the commands that talk to a fleet's broker."""

from pathlib import Path
from typing import Annotated

from typer import Option

Sites = Annotated[
    list[str] | None,
    Option("--site", metavar="NAME", help="Only these sites. Put commas between names."),
]
BrokerAddress = Annotated[
    str | None,
    Option("--broker", metavar="HOST:PORT", help="Else the --config's, or localhost:1883."),
]
BrokerConfig = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="TOML with an agent's broker table, for a login and TLS. "
        "HEATPILOT_BROKER__ variables outrank it.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON in place of text.")]
