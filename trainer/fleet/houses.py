"""A listed home's house: from its file, its row or its log."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, get_args

from heatpilot.shared.validation import UserError, validate
from heatpilot.trainer.data.logs.choices import HeatUnit, LogChoices
from heatpilot.trainer.data.logs.log_file import LOG_LIMITS, read_log
from heatpilot.trainer.data.tables.notation import DateOrder, TemperatureUnit
from heatpilot.trainer.fleet.entry import Entry
from heatpilot.trainer.identify.files import read_back
from heatpilot.trainer.identify.fit import fit_log
from heatpilot.trainer.identify.house_text import house_toml
from heatpilot.trainer.identify.household import Household
from heatpilot.trainer.identify.pump import known_of_pump
from heatpilot.trainer.identify.toml_text import table
from heatpilot.trainer.sim.heat_pump import USUAL_LOW_FLOW_SAVING, HeatPump
from heatpilot.trainer.sim.house import MAX_NAME_LETTERS, House
from heatpilot.trainer.sim.house_file import read_house, require_plausible_units

_CHOICES: dict[str, tuple[str, ...]] = {
    "heat_unit": get_args(HeatUnit),
    "temperature_unit": get_args(TemperatureUnit),
    "date_order": get_args(DateOrder),
    "emitter": tuple(USUAL_LOW_FLOW_SAVING),
}


class Found(NamedTuple):
    house: House
    text: str | None = None  # its house file, where it came without one
    caveats: tuple[str, ...] = ()


def house_of(entry: Entry, like: House | None) -> Found:
    """For all but logs. A row's cells outrank its house file, or without one `like`."""
    _refuse_cells(entry, "log", "is only for a log")
    if entry.file is None:
        if not entry.part("building"):
            raise UserError(f"{entry.place}: names no file, and gives no heat_loss_w_per_k")
        household = _household(entry, like)
        parts = (
            household.head_toml(),
            table("building", entry.part("building")),
            table("heat_pump", _pump(entry, like)),
            household.tariff_toml(),
            household.schedule_toml(),
        )
        return Found(read_back(text := "\n".join(parts), entry.place), text, household.caveats)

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
        if path.stat().st_size > LOG_LIMITS.characters:
            raise UserError(f"{path}: larger than the limit of {LOG_LIMITS.characters:,} bytes")
    return [path.read_bytes() for path in entry.files]


def fit_house(entry: Entry, like: House | None, contents: Sequence[bytes]) -> Found:
    _refuse_cells(entry, "building", "is found from the log", but="emitter")
    household, pump = _household(entry, like), _pump(entry, like)
    choices = entry.part("log") | entry.part("clock") | entry.part("building")
    for name in _CHOICES.keys() & choices.keys():
        choices[name] = choices[name].lower()
        if choices[name] not in _CHOICES[name]:
            raise UserError(f"{entry.place}: {name} must be one of {', '.join(_CHOICES[name])}")
    if emitter := choices.pop("emitter", None):
        pump |= {"low_flow_saving": USUAL_LOW_FLOW_SAVING[emitter]} | entry.part("heat_pump")

    with TemporaryDirectory() as folder:
        copies = [Path(folder, str(k), path.name) for k, path in enumerate(entry.files)]
        for copy, content in zip(copies, contents, strict=True):
            copy.parent.mkdir()
            copy.write_bytes(content)
        try:
            choices["weather"] = copies[1] if len(copies) > 1 else None
            fitted = fit_log(read_log(copies[0], LogChoices(**choices)), pump)
        except UserError as error:
            reason = str(error)
            for copy, path in zip(copies, entry.files, strict=True):
                reason = reason.replace(str(copy), str(path))
            hint = " (in a fleet, each such option is a column of its table)" * (" --" in reason)
            raise UserError(reason + hint) from None
    text = house_toml(fitted, household)
    house = read_back(text, f"{entry.place}: the fitted house is not plausible")
    return Found(house, text, (*fitted.caveats, *household.caveats))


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
        raise UserError(f"{entry.place}: {error}") from None
    return logs_own if logs_own.timezone else household


def _pump(entry: Entry, like: House | None) -> dict[str, Any]:
    return (known_of_pump(like) if like else {}) | entry.part("heat_pump")


def _refuse_cells(entry: Entry, part: Literal["building", "log"], why: str, but: str = "") -> None:
    for name in sorted(entry.part(part).keys() - {but}):
        raise UserError(f"{entry.place}: {name} {why}; leave its cell empty")
