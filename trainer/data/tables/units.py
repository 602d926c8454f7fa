"""The units of temperature that names state, and what weather is possible."""

from heatpilot.trainer.data.tables.notation import TemperatureUnit

OUTDOOR_RANGE_C = (-70, 60)
MOST_SOLAR_W_M2 = 1600
TEMPERATURE_SIGNS: dict[TemperatureUnit, str] = {"c": "°C", "f": "°F", "k": "K"}

_UNIT_WORDS: dict[TemperatureUnit, set[str]] = {
    "f": {"f", "degf", "fahrenheit"},
    "k": {"k", "kelvin"},
    "c": {"c", "degc", "celsius"},
}


def temperature_unit_in(words: set[str]) -> TemperatureUnit | None:
    return next((unit for unit, names in _UNIT_WORDS.items() if words & names), None)
