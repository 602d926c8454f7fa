"""Writes what `fit` and `init` make, without losing what is there."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import ValidationError

from heatpilot.shared.files import write_atomically
from heatpilot.shared.validation import UserError, explain
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import OwnersFile, require_plausible_units


def require_room(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if path.is_dir():
            raise UserError(f"{path}: is a folder; name a file")
        if path.exists() and not overwrite:
            raise UserError(f"{path}: already exists; choose another name, or give --overwrite")


def require_house_name(out: Path) -> None:
    if not out.name or out.suffix.lower() in (".json", ".html"):
        raise UserError(f"{out}: a house file is TOML; give a name such as house.toml")


def read_back(text: str, source: object) -> House:
    """Refuses a house that `transfer` would refuse to read."""
    try:
        house = OwnersFile.model_validate(tomllib.loads(text)).house("house")
    except ValidationError as error:
        raise UserError(f"{source}: {explain(error)}") from None
    require_plausible_units(house, source)
    return house


def write_texts(texts: Mapping[Path, str]) -> None:
    for path, text in texts.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text.encode())
        except OSError as error:
            raise UserError(f"{path}: cannot be written: {error.strerror}") from None
