"""The column names that leave no doubt. All others are for the user to name, with `column=`."""

import re
from collections.abc import Callable, Sequence

from heatpilot.trainer.data.logs.channels import Channel
from heatpilot.trainer.data.tables.units import OUTDOOR_SYMBOLS, symbol_of

Test = Callable[[Channel], bool]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TEMPERATURE = _words("temperature temp temperatur t c f degc degf celsius fahrenheit")
_INDOOR = _words("indoor indoors inside interior innen")
_ROOM = _words("room living livingroom zone raum wohnzimmer internal")
_OUTDOOR = _words("outdoor outdoors outside exterior external ambient außen aussen")
_SETTING = _words("set setpoint target desired soll min max low high limit offset threshold")
_AMOUNT = _words("power energy w kw wh kwh watt watts leistung")
_NOT_AIR = (
    _SETTING
    | _AMOUNT
    | _words(
        "humidity rh dew dewpoint apparent feels forecast water flow supply return coil pipe tank "
        "battery pressure co wind illuminance motion occupancy unit % floor dhw"
    )
)
_IRRADIANCE = _words("irradiance irradiation radiation ghi globalstrahlung insolation")
_NOT_IRRADIANCE = _words("direct diffuse dni dhi longwave uv forecast lux lx kwh wh")
_SUN_ONLY = _words("sensor solar sun sol w kw m m² wm")
_PUMP = _words("heatpump hp pump compressor wärmepumpe waermepumpe warmepumpe")
_HEATING = _words("heat heating heater thermal heizung boiler burner")
_ELECTRIC = _words("electric electrical electricity elec el consumption consumed input strom")
_ELECTRIC |= _words("leistungsaufnahme stromverbrauch")
_DELIVERED = _words("thermal output produced production delivered generated th")
_SHARE = _words("modulation duty")
_BARE = _words("sensor % percent pct frequency freq hz level fraction demand signal")
_WATER = _words("dhw warmwasser water")
_OTHER_HEATER = _words("aux backup buh immersion booster heizstab")
_NOT_ROOM_HEAT = (
    _SETTING
    | _OTHER_HEATER
    | _WATER
    | _words(
        "temperature temp c f cop cool cooling price cost mode curve fan circulation "
        "defrost enabled starts factor"
    )
)
_ACTIVITY = _words("action operation running active state status")
# The symbols of the grey-box literature, and their usual spellings.
_SYMBOLS = {
    "indoor": _words("ti yti tin tint tindoor troom"),
    "outdoor": OUTDOOR_SYMBOLS,
    "solar": _words("ps"),
    "heat": _words("ph qh"),
}


def _is_symbol(channel: Channel, role: str) -> bool:
    return symbol_of(channel.name) in _SYMBOLS[role] and channel.is_numeric


def _is_air(channel: Channel, place: frozenset[str]) -> bool:
    words = channel.words
    is_temperature = words & _TEMPERATURE or words <= place | {"sensor"}
    return bool(words & place and is_temperature and not words & _NOT_AIR) and channel.is_numeric


def is_outdoor(channel: Channel) -> bool:
    return _is_air(channel, _OUTDOOR) or _is_symbol(channel, "outdoor")


def _is_indoor(channel: Channel) -> bool:
    return _is_air(channel, _INDOOR) or _is_symbol(channel, "indoor")


def _is_thermostat_reading(channel: Channel) -> bool:
    """ecobee's "Current Temp (F)", or the current_temperature of a climate entity."""
    is_current = re.fullmatch(r"(climate\..*\.)?current[ _]temp.*", channel.name.lower())
    return bool(is_current) and channel.is_numeric


def _is_room(channel: Channel) -> bool:
    return _is_air(channel, _ROOM) and not channel.name.startswith("climate.")


def could_be_air(channel: Channel) -> bool:
    return bool(channel.words & _TEMPERATURE) and not channel.words & _NOT_AIR


def is_solar(channel: Channel) -> bool:
    words = channel.words
    is_named = words & _IRRADIANCE or (words & {"solar", "sol"} and words <= _SUN_ONLY)
    # Watts without an area come from a roof's panels.
    is_panels = words & {"w", "kw"} and not words & (_IRRADIANCE | {"m", "m²"})
    is_sun = bool(is_named and not is_panels and not words & _NOT_IRRADIANCE)
    return (is_sun and channel.is_numeric) or _is_symbol(channel, "solar")


def _is_about_heating(channel: Channel) -> bool:
    return bool(channel.words & (_PUMP | _HEATING)) and not channel.words & _NOT_ROOM_HEAT


def is_electric(channel: Channel) -> bool:
    """Whether it is the pump's electricity, as its "power" is unless called thermal or output."""
    words = channel.words
    if words & _NOT_ROOM_HEAT or not channel.is_numeric or "%" in words:
        return False
    if words & _ELECTRIC:
        return _is_about_heating(channel) or words <= _ELECTRIC | _AMOUNT | {"sensor"}
    is_heat = words & _DELIVERED or names_heat_twice(channel)
    return bool(words & _PUMP and words & _AMOUNT and not is_heat)


def names_heat_twice(channel: Channel) -> bool:
    """Whether it is the heat of a heat pump."""
    return channel.name.lower().count("heat") > 1


def could_be_power(channel: Channel) -> bool:
    words = channel.words
    return bool(words & (_AMOUNT | _ELECTRIC)) and not words & _NOT_ROOM_HEAT and channel.is_numeric


def could_be_heat(channel: Channel) -> bool:
    return not could_be_air(channel) and not channel.words & (_SETTING | _OTHER_HEATER)


def is_delivered_heat(channel: Channel) -> bool:
    is_amount = channel.words & (_AMOUNT | _DELIVERED) and _is_about_heating(channel)
    is_heat = bool(is_amount) and channel.is_numeric and not is_electric(channel)
    return is_heat or _is_symbol(channel, "heat")


def is_modulation(channel: Channel) -> bool:
    words = channel.words
    is_named = words & _SHARE and not words & _NOT_ROOM_HEAT
    is_bare = _is_about_heating(channel) and words <= _PUMP | _HEATING | _BARE
    return bool(is_named or is_bare) and channel.is_numeric


def is_stage(channel: Channel) -> bool:
    return {"heat", "stage"} <= channel.words and channel.is_numeric


def is_other_plant(channel: Channel) -> bool:
    """Whether it is a thermostat's run time of backup heat or cooling."""
    return "sec" in channel.words and bool(channel.words & {"aux", "cool"})


def is_activity(channel: Channel) -> bool:
    words = channel.words
    if channel.name.startswith("climate."):
        return channel.name.endswith(".hvac_action")
    if channel.name.startswith(("switch.", "input_boolean.", "select.", "water_heater.")):
        return False
    if channel.is_numeric:
        return _is_about_heating(channel) and bool(words & {"on", "running", "active"})
    return _is_about_heating(channel) or (bool(words) and words <= _ACTIVITY | {"hvac", "sensor"})


def is_setting(channel: Channel) -> bool:
    domains = ("switch.", "input_", "water_heater.")
    return channel.name.startswith(domains) or bool(channel.words & {"enabled", *_SETTING})


def names_hot_water(channel: Channel) -> bool:
    return bool(channel.words & {"dhw", "warmwasser"}) or {"hot", "water"} <= channel.words


def is_diversion_flag(channel: Channel) -> bool:
    is_named = channel.words & {"defrost", "defrosting", "abtauen"} or names_hot_water(channel)
    return bool(is_named and not channel.words & (_TEMPERATURE | _AMOUNT))


def is_second_heater(channel: Channel, channels: list[Channel]) -> bool:
    """Whether it is a heater or boiler in a log that has a heat pump too."""
    is_heater = channel.words & {"heater", "boiler"} and not channel.words & _PUMP
    return bool(is_heater and channel.words & _ELECTRIC) and any(c.words & _PUMP for c in channels)


# The most telling first.
INDOOR: Sequence[Test] = (_is_indoor, _is_thermostat_reading, _is_room)
