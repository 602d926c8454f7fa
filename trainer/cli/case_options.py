"""The options that go with `--boptest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from heatpilot.shared.validation import UserError

Period = Annotated[
    str | None, Option(metavar="peak|typical", help="With --boptest: the 14 days that are run.")
]
Tariff = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="With --boptest: constant, dynamic or highly_dynamic.",
        show_default="highly_dynamic",
    ),
]


def boundary_for(
    boundary: Path | None, building: Path | None, weather: Path | None, prices: Path | None
) -> Path | None:
    """Refuses what only a house takes. `--weather` may name the twin's boundary file."""
    if building:
        raise UserError("--boptest takes the place of --building; leave out one of them")
    if prices:
        raise UserError("the test case has prices of its own; leave out --prices")
    if boundary and weather:
        raise UserError("--boundary and --weather both name the twin's boundary file; give one")
    return boundary or weather


def refuse_without_case(**options: object) -> None:
    for name, given in options.items():
        if given is not None:
            raise UserError(f"--{name} goes with --boptest; add --boptest twin, or a server's URL")


def chosen_case(
    boptest: str | None,
    boundary: Path | None,
    building: Path | None,
    weather: Path | None,
    prices: Path | None,
    resume: bool,
) -> tuple[str, Path | None] | None:
    """The target and its boundary file, or None where the options name a house."""
    if not boptest:
        refuse_without_case(boundary=boundary)
        return None
    if resume:
        raise UserError("a run on BOPTEST cannot be resumed, as its plant is gone; start it anew")
    return boptest, boundary_for(boundary, building, weather, prices)
