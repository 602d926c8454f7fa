"""Units of temperature, orders of dates, and the range of possible weather.

Commands import this for their options, so it loads no heavy library.
"""

import re
from typing import Literal

TemperatureUnit = Literal["c", "f", "k"]
DateOrder = Literal["dmy", "mdy", "ymd"]

OUTDOOR_RANGE_C = (-70, 60)
MOST_SOLAR_W_M2 = 1600
TEMPERATURE_SIGNS: dict[TemperatureUnit, str] = {"c": "°C", "f": "°F", "k": "K"}

# As the grey-box literature spells it, for `symbol_of`.
OUTDOOR_SYMBOLS = frozenset(("ta", "tout", "text", "tamb", "toutdoor"))

_UNIT_WORDS: dict[TemperatureUnit, set[str]] = {
    "f": {"f", "degf", "fahrenheit"},
    "k": {"k", "kelvin"},
    "c": {"c", "degc", "celsius"},
}


def temperature_unit_in(words: set[str]) -> TemperatureUnit | None:
    """The unit that the words of a column's name state, if any."""
    return next((unit for unit, names in _UNIT_WORDS.items() if words & names), None)


def symbol_of(name: str) -> str:
    """A column's name without its unit and punctuation: "T_out (°C)" is tout."""
    return re.sub(r"[(\[].*|_(c|f|w|kw)$|[\W_]", "", name.lower())
