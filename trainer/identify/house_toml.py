"""Writes the parts of a house file as TOML with comments, for its owner to read and edit."""

import textwrap
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import tomlkit
from pydantic import ValidationError
from tomlkit import TOMLDocument
from tomlkit.items import Item, Table

from heatpilot.shared.files import write_together
from heatpilot.shared.parameter_names import as_options
from heatpilot.shared.schedule import DEFAULT_SCHEDULE, Schedule
from heatpilot.shared.steps import TimezoneName
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import Frozen, UserError, explain
from heatpilot.trainer.data.logs.times import known_zone
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import FORMAT, OwnersFile, require_plausible_units
from heatpilot.trainer.sim.wet.house_tables import tables_of
from heatpilot.trainer.sim.wet.tables import WetSystem

UNCERTAINTY_REMARK = "One standard deviation. Training practises on houses that are this far off."
TARIFF_REMARK = "You pay (spot + fee) x VAT."
_COMMENT_WIDTH = 98
_NO_TARIFF = "No tariff is set, so savings are on bare spot prices, and larger than on your bill."
_NO_SCHEDULE = (
    "No schedule is set, so the room may fall to 18 degC at night, and to 17 degC on weekdays "
    "from 08:00 to 18:00."
)


class Household(Frozen):
    """The part of a house file that no log shows: its name, clock, tariff, schedule and levers."""

    name: str | None = None
    timezone: TimezoneName | None = None
    tariff: Tariff | None = None
    schedule: Schedule | None = None
    wet: WetSystem | None = None

    @classmethod
    def of(cls, house: House) -> Self:
        return cls(
            name=house.name,
            timezone=house.timezone,
            tariff=None if house.tariff == Tariff() else house.tariff,
            schedule=None if house.schedule == DEFAULT_SCHEDULE else house.schedule,
            wet=house.wet,
        )

    def on_clock_of_log(self, zone: str | None) -> Self:
        """With the log's time zone, if it has none. A log in UTC says nothing of the owners'."""
        if self.timezone or not zone or "/" not in zone or zone.lower().startswith("etc/"):
            return self
        return self.model_copy(update={"timezone": known_zone(zone)})

    @property
    def caveats(self) -> tuple[str, ...]:
        unset = {_NO_TARIFF: self.tariff is None, _NO_SCHEDULE: self.schedule is None}
        return tuple(caveat for caveat, applies in unset.items() if applies)


def house_toml(household: Household, parts: Mapping[str, Item], remarks: Iterable[str] = ()) -> str:
    """A house file with `remarks` on top. A missing tariff or schedule gets an example."""
    document = tomlkit.document()
    add_comment(document, *remarks)
    head = {"format": FORMAT, "name": household.name, "timezone": household.timezone}
    add_settings(document, head)
    document.update(parts)
    if household.wet:
        document.update({name: table(part) for name, part in tables_of(household.wet).items()})
    if household.tariff:
        document["tariff"] = table(
            household.tariff.model_dump(exclude_defaults=True), TARIFF_REMARK
        )
    else:
        example = {"tariff": {"fee_per_kwh": 0.15, "vat_percent": 19}}
        add_example(document, f"{_NO_TARIFF} {TARIFF_REMARK} For example:", example)
    if household.schedule:
        document["schedule"] = table(household.schedule.model_dump(exclude_defaults=True))
    else:
        example = {"schedule": {"lower_c": 20, "upper_c": 23}}
        add_example(document, f"{_NO_SCHEDULE} To keep it warm:", example)
    return document.as_string()


def table(
    settings: Mapping[str, object], remark: str = "", notes: Mapping[str, str] | None = None
) -> Table:
    """A table that begins with `remark`, and has `notes` beside its settings."""
    made = tomlkit.table()
    add_comment(made, remark)
    add_settings(made, settings, notes)
    return made


def pump_table(settings: Mapping[str, Any], notes: Mapping[str, str]) -> Table:
    """The [heat_pump] table, with a curve of one point as a plain number."""
    written = {}
    for name in dict.fromkeys(("capacity_kw", "cop", *HeatPump.model_fields)):
        value = settings.get(name)
        is_point = isinstance(value, list | tuple) and len(value) == 1
        written[name] = settings[name][0][1] if is_point else value
    return table(written, notes=notes)


def add_settings(
    target: TOMLDocument | Table,
    settings: Mapping[str, object],
    notes: Mapping[str, str] | None = None,
) -> None:
    """Adds those that are not None, each with its note beside it."""
    for name, value in settings.items():
        if value is not None:
            item = _item(value)
            target.add(name, item.comment(notes[name]) if notes and name in notes else item)


def add_comment(target: TOMLDocument | Table, *paragraphs: str) -> None:
    """Adds wrapped comments. Their reader is at the command line, so parameters become options."""
    for paragraph in paragraphs:
        for line in textwrap.wrap(as_options(_printable(paragraph)), _COMMENT_WIDTH):
            target.add(tomlkit.comment(line))


def add_example(document: TOMLDocument, remark: str, settings: Mapping[str, Any]) -> None:
    """Adds settings as comments, for the owner to fill in."""
    document.add(tomlkit.nl())
    add_comment(document, remark, *tomlkit.dumps(settings).splitlines())


def read_back(text: str, source: object) -> House:
    """The house in a house file's text. Refuses one that `transfer` would refuse to read."""
    try:
        house = OwnersFile.model_validate(tomllib.loads(text)).house("house")
    except ValidationError as error:
        raise UserError(f"{source}: {explain(error)}") from None
    require_plausible_units(house, source)
    return house


def require_room(paths: Iterable[Path], overwrite: bool) -> None:
    """Refuses paths at which a folder stands, or a file that may not be replaced."""
    for path in paths:
        if path.is_dir():
            raise UserError(f"{path}: is a folder; name a file")
        if path.exists() and not overwrite:
            raise UserError(f"{path}: already exists; choose another name, or give `overwrite=`")


def write_texts(texts: Mapping[Path, str]) -> None:
    """Writes all of the files or none."""
    try:
        for path in texts:
            path.parent.mkdir(parents=True, exist_ok=True)
        # A file's name, which a text may quote, can hold bytes that are not text.
        write_together({path: text.encode(errors="replace") for path, text in texts.items()})
    except OSError as error:
        raise UserError(f"{error.filename}: cannot be written: {error.strerror}") from None


def _item(value: Any) -> Item:
    """Tables within a table are written inline, one to a line, as the docs show them."""
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update({name: _item(part) for name, part in value.items() if part is not None})
        return inline
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array.multiline(any(isinstance(part, dict) for part in value))
    if isinstance(value, float):
        value = float(f"{value:.12g}")
    item: Item = tomlkit.item(_printable(value) if isinstance(value, str) else value)
    return item


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
