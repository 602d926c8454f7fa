"""What the user may say about a house log, where the file leaves it open."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.tables.units import DateOrder, TemperatureUnit

HeatUnit = Literal["kw", "w", "kwh", "wh", "modulation", "percent", "seconds", "relative"]
# A column or entity, a pattern such as "*_TEMP", or several of either.
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class LogChoices:
    """How to read a log. Whatever is None is recognised from the file."""

    indoor: Names = None  # several are averaged
    outdoor: Names = None
    solar: Names = None
    heat: Names = None  # several are added, or averaged if they are shares
    electric: Names = None
    mode: Names = None  # marks defrost or hot water
    time: str | None = None
    heat_unit: HeatUnit | None = None
    temperature_unit: TemperatureUnit | None = None  # of columns that name none
    timezone: str | None = None  # of times that state no offset
    date_order: DateOrder | None = None
    weather: Path | str | None = None  # supplies the sun or outdoor temperature that the log lacks

    def __post_init__(self) -> None:
        kinds = {
            "heat_unit": HeatUnit,
            "temperature_unit": TemperatureUnit,
            "date_order": DateOrder,
        }
        for name, kind in kinds.items():
            if getattr(self, name) not in (None, *get_args(kind)):
                raise UserError(f"`{name}=` must be one of {', '.join(get_args(kind))}")
