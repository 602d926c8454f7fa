"""A listed home's house: from its file, its row or its log."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Literal, NamedTuple

from heatpilot.shared.parameter_names import as_options, respell
from heatpilot.shared.validation import UserError, read_bytes, validate
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.logs.log_file import LOG_LIMITS, read_log
from heatpilot.trainer.identify.fitted_house import house_from_log, pump_settings
from heatpilot.trainer.identify.house_toml import Household, house_toml, read_back, table
from heatpilot.trainer.pipeline.fleet.entry import Entry
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house import MAX_NAME_LETTERS, House
from heatpilot.trainer.sim.house_file import read_house, require_plausible_units

_COLUMNS = {"emitter", *HeatPump.model_fields, *(field.name for field in fields(LogChoices))}


class Found(NamedTuple):
    """A listed home's house."""

    house: House
    text: str | None = None  # its house file, where it came without one
    caveats: tuple[str, ...] = ()


def house_of(entry: Entry, like: House | None) -> Found:
    """The house of any home but a log. A row's cells outrank its house file, or else `like`."""
    _refuse_cells(entry, "log", "is only for a log")
    if entry.file is None:
        if not entry.part("building"):
            raise UserError(f"{entry.place}: names no file, and gives no heat_loss_w_per_k")
        household = _household(entry, like)
        pump = pump_settings(like) | entry.part("heat_pump")
        parts = {"building": table(entry.part("building")), "heat_pump": table(pump)}
        text = house_toml(household, parts)
        return Found(read_back(text, entry.place), text, household.caveats)

    _refuse_cells(entry, "building", "cannot change a house file")
    house = read_house(entry.file)
    household, pump = _household(entry, house), house.heat_pump.model_dump()
    changes = {name: value for name, value in household if value and name != "name"}
    changes["heat_pump"] = validate(HeatPump, pump | entry.part("heat_pump"), entry.place)
    require_plausible_units(house := house.model_copy(update=changes), entry.place)
    return Found(house)


def timezone_of(entry: Entry, like: House | None) -> str | None:
    return (_household(entry, like) if entry.is_log else house_of(entry, like).house).timezone


def contents_of(entry: Entry) -> list[bytes]:
    """A log's files, for a worker that may be on another machine."""
    for path in entry.files:
        if not path.is_file():
            raise UserError(f"{path}: no such file")
    return [read_bytes(path, LOG_LIMITS.bytes) for path in entry.files]


def fit_house(entry: Entry, like: House | None, contents: Sequence[bytes]) -> Found:
    """The house of a home that is listed with a log. `contents` are those of its files."""
    _refuse_cells(entry, "building", "is found from the log", but="emitter")
    assert entry.file
    household = _household(entry, like)
    choices = entry.part("log") | entry.part("clock")
    for name in choices.keys() & {"heat_unit", "temperature_unit", "date_order"}:
        choices[name] = choices[name].lower()
    try:
        pump = pump_settings(like, entry.part("building").get("emitter")) | entry.part("heat_pump")
        files = dict(zip(entry.files, contents, strict=True))
        fitted = house_from_log(read_log(entry.file, LogChoices(**choices), files), household, pump)
    except UserError as error:
        raise UserError(_with_columns(str(error))) from None
    return Found(fitted.house, fitted.toml, tuple(map(_with_columns, fitted.caveats)))


def _with_columns(message: str) -> str:
    """The message with its parameters spelt as the columns of a fleet's table, where they are."""
    return respell(
        message,
        lambda name: f"the table's column {name}" if name in _COLUMNS else as_options(f"`{name}=`"),
    )


def _household(entry: Entry, base: House | None) -> Household:
    household = Household.of(base) if base else Household()
    given = dict(household) | {"name": entry.name[:MAX_NAME_LETTERS]}
    if tariff := entry.part("tariff"):
        given["tariff"] = dict(household.tariff or {}) | tariff
    if band := entry.part("schedule"):
        given["schedule"] = band
    zone = entry.part("clock").get("timezone")
    if zone and not entry.is_log:
        given["timezone"] = zone
    household = validate(Household, given, entry.place)
    try:
        logs_own = household.model_copy(update={"timezone": None}).on_clock_of_log(zone)
    except UserError as error:
        raise UserError(f"{entry.place}: {_with_columns(str(error))}") from None
    return logs_own if logs_own.timezone else household


def _refuse_cells(entry: Entry, part: Literal["building", "log"], why: str, but: str = "") -> None:
    for name in sorted(entry.part(part).keys() - {but}):
        raise UserError(f"{entry.place}: {name} {why}; leave its cell empty")
