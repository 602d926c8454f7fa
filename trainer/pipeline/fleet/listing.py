"""Finds the homes in a folder or table, and gives each the name of its folder and MQTT site."""

import hashlib
import os
import re
import unicodedata
from pathlib import Path

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.tables.table import listed
from heatpilot.trainer.pipeline.fleet.entry import LOG_SUFFIXES, Entry
from heatpilot.trainer.pipeline.fleet.table import Listing, read_home_table
from heatpilot.trainer.sim.house_file import HOUSE_SUFFIXES

MAX_HOMES = 200_000
_MOST_SITE_LETTERS = 64


def list_homes(source: Path) -> tuple[dict[str, Entry], list[str]]:
    """Each home by its site, and notes on what was left out."""
    if source.is_file() and source.suffix.lower() in HOUSE_SUFFIXES:
        raise UserError(f"{source}: is one house; name its folder, or use heatpilot transfer")
    entries, notes = _read_folder(source) if source.is_dir() else read_home_table(source)
    if not entries:
        raise UserError(f"{source}: holds no homes: no house file, log or row was found")
    if len(entries) > MAX_HOMES:
        raise UserError(f"{source}: lists more than {MAX_HOMES:,} homes; split the fleet")
    # Some file systems ignore letter case.
    namesakes: dict[str, list[Entry]] = {}
    for entry in entries:
        namesakes.setdefault(site_of(entry.name).lower(), []).append(entry)
    return {site_of(same[0].name): _one_of(same) for same in namesakes.values()}, notes


def site_of(name: str) -> str:
    """A home's name as its folder and MQTT site."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    site = re.sub("[^A-Za-z0-9_-]+", "-", unaccented).strip("-")
    loses_letters = any(letter.isalnum() and not letter.isascii() for letter in unaccented)
    if site and len(site) <= _MOST_SITE_LETTERS and not loses_letters:
        return site
    mark = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{site[: _MOST_SITE_LETTERS - len(mark) - 1] or 'home'}-{mark}"


def _one_of(namesakes: list[Entry]) -> Entry:
    """The only entry of a name. Of several, any might be the true house, so none is trained."""
    first = namesakes[0]
    if len(namesakes) == 1:
        return first
    places = " and ".join(entry.place for entry in namesakes[:3])
    problem = f"{places}: are all named {site_of(first.name)}; rename or remove all but one"
    return Entry(first.name, first.place, problem=problem)


def _read_folder(folder: Path) -> Listing:
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise UserError(f"{folder}: {error.strerror}") from None
    entries, others = [], []
    for path in paths:
        if path.suffix.lower() in HOUSE_SUFFIXES + LOG_SUFFIXES and not path.is_dir():
            entries.append(Entry(os.fsencode(path.stem).decode(errors="replace"), str(path), path))
        else:
            others.append(path.name)
    return Listing(entries, [f"Not a house file or log: {listed(others, 5)}."] if others else [])
