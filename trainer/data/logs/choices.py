"""What the user may say about a house log, where the file leaves it open."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.tables.units import DateOrder, TemperatureUnit

HeatUnit = Literal["kw", "w", "kwh", "wh", "modulation", "percent", "seconds", "relative"]
# A column or entity, a pattern such as "*_TEMP", or several of either.
Names = str | Sequence[str] | None

_TEMPERATURE, _POWER = get_args(TemperatureUnit), ("w", "kw", "wh", "kwh")
# The units that each signal may come in. Its name implies the first.
SIGNAL_UNITS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("indoor_c", "outdoor_c", "flow_c", "tank_c"), _TEMPERATURE),
    **dict.fromkeys(("power_w", "heat_w", "pv_w", "grid_w"), _POWER),
    "applied": ("modulation", "percent", "seconds", "relative"),
    "solar_w_m2": ("w/m2", "kw/m2"),
    "hot_water": (),  # in place of a unit, the state that means hot water
}


@dataclass(frozen=True)
class LogChoices:
    """How to read a log. Whatever is None is recognised from the file."""

    column: Names = None  # each as SIGNAL=COLUMN[:UNIT]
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

    def columns(self) -> list[tuple[str, str]]:
        """Each `column` as its signal and the rest. One text may hold several, between `;`."""
        given = [self.column] if isinstance(self.column, str) else self.column or ()
        pairs = []
        for text in (part for one in given for part in re.split(r";(?=\s*\w+=)", one)):
            signal, _, rest = map(str.strip, text.partition("="))
            if signal.lower() not in SIGNAL_UNITS or not rest:
                raise UserError(
                    f"`column={text[:80]}`: write SIGNAL=COLUMN or SIGNAL=COLUMN:UNIT, where "
                    f"SIGNAL is one of {', '.join(SIGNAL_UNITS)}"
                )
            pairs.append((signal.lower(), rest))
        return pairs

    def __post_init__(self) -> None:
        self.columns()
        kinds = {
            "heat_unit": HeatUnit,
            "temperature_unit": TemperatureUnit,
            "date_order": DateOrder,
        }
        for name, kind in kinds.items():
            if getattr(self, name) not in (None, *get_args(kind)):
                raise UserError(f"`{name}=` must be one of {', '.join(get_args(kind))}")
