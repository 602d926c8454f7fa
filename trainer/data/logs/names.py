"""Which of a log's columns is which: by the user's choice, or by a name that leaves no doubt."""

import re
import shlex
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.channels import Channel
from heatpilot.trainer.data.logs.choices import Names
from heatpilot.trainer.data.tables.table import listed

Test = Callable[[Channel], bool]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TEMPERATURE = _words("temperature temp temperatur t c f degc degf celsius fahrenheit")
_INDOOR = _words("indoor indoors inside interior innen innentemperatur")
_ROOM = _words("room living livingroom zone raum raumtemperatur wohnzimmer")
_OUTDOOR = _words("outdoor outdoors outside exterior ambient außen aussen")
_OUTDOOR |= _words("außentemperatur aussentemperatur")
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
_SUN_ONLY = _words("sensor solar sun sol w kw m wm")
_PUMP = _words("heatpump hp pump compressor wärmepumpe waermepumpe warmepumpe")
_HEATING = _words("heat heating heater thermal heizung boiler burner")
_ELECTRIC = _words("electric electrical electricity elec el consumption consumed input strom")
_DELIVERED = _words("thermal output produced production delivered generated th")
_SHARE = _words("modulation duty")
_BARE = _words("sensor % percent pct frequency freq hz level fraction demand signal")
_WATER = _words("dhw warmwasser water")
_NOT_ROOM_HEAT = (
    _SETTING
    | _WATER
    | _words(
        "temperature temp c f cop aux backup cool cooling price cost mode curve fan circulation "
        "defrost enabled starts factor"
    )
)
_ACTIVITY = _words("action operation running active state status")
# The symbols of the grey-box literature, and their usual spellings.
_SYMBOLS = {
    "indoor": _words("ti yti tin tint tindoor troom"),
    "outdoor": _words("ta tout text tamb toutdoor"),
    "solar": _words("ps"),
    "heat": _words("ph qh"),
}


def _is_symbol(channel: Channel, role: str) -> bool:
    bare = re.sub(r"[(\[].*|_(c|f|w|kw)$|[\W_]", "", channel.name.lower())
    return bare in _SYMBOLS[role] and channel.is_numeric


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
    is_panels = words & {"w", "kw"} and not words & (_IRRADIANCE | {"m"})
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
    names_heat_twice = len(re.findall("heat", channel.name.lower())) > 1
    return bool(words & _PUMP and words & _AMOUNT and not (words & _DELIVERED or names_heat_twice))


def _is_delivered_heat(channel: Channel) -> bool:
    is_amount = channel.words & (_AMOUNT | _DELIVERED) and _is_about_heating(channel)
    is_heat = bool(is_amount) and channel.is_numeric and not is_electric(channel)
    return is_heat or _is_symbol(channel, "heat")


def _is_modulation(channel: Channel) -> bool:
    words = channel.words
    is_named = words & _SHARE and not words & _NOT_ROOM_HEAT
    is_bare = _is_about_heating(channel) and words <= _PUMP | _HEATING | _BARE
    return bool(is_named or is_bare) and channel.is_numeric


def is_stage(channel: Channel) -> bool:
    return {"heat", "stage"} <= channel.words and channel.is_numeric


def is_other_plant(channel: Channel) -> bool:
    """Whether it is a thermostat's run time of backup heat or cooling."""
    return "sec" in channel.words and bool(channel.words & {"aux", "cool"})


def _is_activity(channel: Channel) -> bool:
    words = channel.words
    if channel.name.startswith("climate."):
        return channel.name.endswith(".hvac_action")
    if channel.name.startswith(("switch.", "input_boolean.", "select.", "water_heater.")):
        return False
    if channel.is_numeric:
        return _is_about_heating(channel) and bool(words & {"on", "running", "active"})
    return _is_about_heating(channel) or (bool(words) and words <= _ACTIVITY | {"hvac", "sensor"})


def is_diversion_flag(channel: Channel) -> bool:
    words = channel.words
    is_named = words & {"defrost", "defrosting", "dhw", "abtauen"} or {"hot", "water"} <= words
    is_setting = channel.name.startswith(("switch.", "water_heater.")) or "enabled" in words
    return bool(is_named and not is_setting and not words & (_TEMPERATURE | _AMOUNT | _SETTING))


def could_name_mode(channel: Channel) -> bool:
    is_named = channel.words & (_ACTIVITY | {"mode", "valve"})
    return (
        bool(is_named) and not channel.is_numeric and not channel.name.startswith("water_heater.")
    )


# Each role's tests, the most telling first.
INDOOR: Sequence[Test] = (_is_indoor, _is_thermostat_reading, _is_room)
HEAT: Sequence[Test] = (_is_delivered_heat, _is_modulation, is_electric, _is_activity)


class Chooser:
    """Gives each role its channels. It gathers all doubts, so that one message can name them."""

    def __init__(self, path: Path, channels: list[Channel]) -> None:
        self._path, self._channels = path, channels
        self._taken: set[str] = set()
        self._doubts: list[str] = []
        self._lacking: list[tuple[str, str, Test]] = []

    def choose(self, option: str, names: Names, tests: Sequence[Test]) -> list[Channel]:
        if names:
            chosen = self.named(option, names)
        else:
            free = [channel for channel in self._channels if channel.name not in self._taken]
            chosen = next(filter(None, (list(filter(test, free)) for test in tests)), [])
            if len(chosen) > 1:
                self._doubts.append(f"give `{option}=` one of {_offer(chosen, option)}")
        self._taken |= {channel.name for channel in chosen}
        return chosen

    def named(self, option: str, names: str | Sequence[str]) -> list[Channel]:
        chosen: dict[int, Channel] = {}
        for given in [names] if isinstance(names, str) else names:
            for name in [given] if self._matching(given) else given.split(","):
                if not (matches := self._matching(name)):
                    raise UserError(
                        f"{self._path}: has no values under {name!r}; give `{option}=` one of "
                        f"{listed([channel.name for channel in self._channels], most=40)}"
                    )
                chosen |= {id(channel): channel for channel in matches}
        return list(chosen.values())

    def require(self, chosen: list[Channel], option: str, what: str, is_likely: Test) -> None:
        if not chosen:
            self._lacking.append((option, what, is_likely))

    def refuse_doubts(self) -> None:
        free = [channel for channel in self._channels if channel.name not in self._taken]
        doubts = list(self._doubts)
        for option, what, is_likely in self._lacking:
            candidates = list(filter(is_likely, free)) or free
            cure = f"give `{option}=` one of {_offer(candidates, option)}"
            cure = cure if candidates else "add it to the log"
            other_cure = ", or give `weather=`" if option == "outdoor" else ""
            doubts.append(f"no name says {what}: {cure}{other_cure}")
        if doubts:
            raise UserError("\n  ".join([f"{self._path}: not sure which column is which", *doubts]))

    def _matching(self, name: str) -> list[Channel]:
        name = name.strip().lower()
        by_name = [(channel.name.lower(), channel) for channel in self._channels]
        rules: list[Callable[[str], bool]] = [
            lambda known: known == name,
            lambda known: name in (known.partition(".")[2], re.sub(r"\s*[(\[].*", "", known)),
            lambda known: fnmatchcase(known, name),
        ]
        matches = ([channel for known, channel in by_name if fits(known)] for fits in rules)
        return next(filter(None, matches), [])


def _offer(candidates: list[Channel], option: str) -> str:
    """Their names, and a pattern for those that differ only in a number."""
    names = [channel.name for channel in candidates]
    patterns = [re.sub("[0-9]+", "*", name) for name in names]
    shared = [p for p in dict.fromkeys(patterns) if patterns.count(p) > 1]
    several = f", or all like {shlex.quote(shared[0])}" if shared else ", or several"
    return listed(names) + (several if option in ("indoor", "heat") and len(names) > 1 else "")
