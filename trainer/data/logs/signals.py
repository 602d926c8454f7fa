"""From a log's channels to its signals at each step, with a sentence on how each was read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs import air, names
from heatpilot.trainer.data.logs.channels import Channel, Unusable
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.logs.chooser import Chooser
from heatpilot.trainer.data.logs.heat import is_flag, names_diversions, read_diversion, read_sum
from heatpilot.trainer.data.logs.house_log import HouseLog, log_steps
from heatpilot.trainer.data.logs.layouts import Channels
from heatpilot.trainer.data.tables.table import listed

# A flag that is on for longer says that hot water is allowed, not that it is being made.
_MOST_DIVERTED_SHARE = 0.4
# No name but their own is recognised for these.
_BY_OWN_NAME = ("flow_c", "tank_c", "pv_w", "grid_w", "applied", "hot_water")

Roles = dict[str, list[Channel]]


def log_of(path: Path, channels: Channels, choices: LogChoices, needs_heat: bool) -> HouseLog:
    """The log that the channels hold. Any doubt about what it needs raises a UserError."""
    chooser = Chooser(path, channels.found, choices)
    roles = _choose(chooser, choices, needs_heat)
    extents = [room.spans(np.zeros(len(room.rows))) for room in roles["indoor_c"]]
    first_s, last_s = min(e.starts_s[0] for e in extents), max(e.ends_s[-1] for e in extents)
    start, edges_s = log_steps(path, first_s, last_s)

    reader = _Reader(roles, choices, edges_s, list(channels.understood))
    reader.read_temperatures_and_sun()
    heat, heat_unit = reader.read_heat(channels.found)
    reader.read_powers()
    is_diverted = reader.read_diversions(channels.found)
    reader.list_unused(chooser.unused())
    signals, is_silent = reader.signals, channels.is_silent(edges_s)
    for series in heat, *signals.values():
        series[is_silent] = np.nan
    return HouseLog(
        name=path.stem or path.resolve().name,
        start=start,
        indoor_c=signals.pop("indoor_c"),
        outdoor_c=signals.pop("outdoor_c", np.full_like(heat, np.nan)),
        heat=heat,
        heat_unit=heat_unit,
        solar_w_m2=signals.pop("solar_w_m2", None),
        electric_kw=signals["power_w"] / 1000 if "power_w" in signals else None,
        is_diverted=is_diverted,
        understood=tuple(reader.understood),
        signals=signals,
    )


def _choose(chooser: Chooser, choices: LogChoices, needs_heat: bool) -> Roles:
    """Each role's channels. Heat is the first there is of: a meter, a share, power, a state."""
    roles = {role: chooser.choose(role) for role in _BY_OWN_NAME}
    roles["mode"] = chooser.choose("mode")
    roles["outdoor_c"] = chooser.choose("outdoor_c", names.is_outdoor)
    roles["indoor_c"] = chooser.choose("indoor_c", *names.INDOOR)
    roles["solar_w_m2"] = chooser.choose("solar_w_m2", names.is_solar)
    roles["heat_w"] = [] if choices.heat else chooser.choose("heat_w")
    heat = roles["heat_w"] or chooser.choose("heat") or _stages(chooser.unused())
    heat = heat or chooser.choose("heat", names.is_delivered_heat) or roles["applied"]
    heat = heat or chooser.choose("heat", names.is_modulation)
    if choices.heat and all(map(names.is_electric, heat)):
        roles["power_w"] = heat
    else:
        roles["power_w"] = chooser.choose("power_w", names.is_electric)
    roles["heat"] = heat or roles["power_w"] or chooser.choose("heat", names.is_activity)

    chooser.require(roles["indoor_c"], "indoor_c", "indoor temperature", names.could_be_air)
    if not choices.weather:
        chooser.require(roles["outdoor_c"], "outdoor_c", "outdoor temperature", names.could_be_air)
    if needs_heat:
        chooser.require(roles["heat"], "heat", "heat", names.could_be_heat)
    chooser.refuse_doubts()
    return {role: chosen for role, chosen in roles.items() if chosen}


def _stages(channels: list[Channel]) -> list[Channel]:
    """A thermostat's stages that ever ran. ecobee calls a furnace auxiliary, even the only one."""
    stages = list(filter(names.is_stage, channels))
    furnaces = [c for c in filter(names.is_other_plant, channels) if "aux" in c.words]
    running = ([c for c in kind if np.nanmax(c.numbers) > 0] for kind in (stages, furnaces))
    return next(filter(None, running), stages[:1])


def _names(channels: list[Channel]) -> list[str]:
    return [channel.name for channel in channels]


class _Reader:
    """Reads the chosen channels into `signals`, and says how in `understood`."""

    def __init__(
        self, roles: Roles, choices: LogChoices, edges_s: Floats, understood: list[str]
    ) -> None:
        self._roles, self._choices, self._edges_s = roles, choices, edges_s
        self._used: set[str] = set()
        self.signals: dict[str, Floats] = {}
        self.understood = understood

    def read_temperatures_and_sun(self) -> None:
        unit, edges_s = self._choices.temperature_unit, self._edges_s
        indoor_c, room_unit, meaning = air.read_rooms(self._roles["indoor_c"], unit, edges_s)
        self.signals["indoor_c"] = indoor_c
        self._say("Indoor", self._roles["indoor_c"], meaning)

        def water(channel: Channel, is_at_start: bool) -> tuple[Floats, str]:
            spans, meaning = air.read_water(channel, unit)
            return spans.at(edges_s[:-1]) if is_at_start else spans.mean(edges_s), meaning

        readers: dict[str, tuple[str, Callable[[Channel], tuple[Floats, str]]]] = {
            "outdoor_c": (
                "Outdoor",
                lambda c: air.read_outdoor(c, unit, room_unit, indoor_c, edges_s),
            ),
            "solar_w_m2": ("Sun", lambda c: air.read_solar(c, edges_s)),
            "flow_c": ("Flow", lambda c: water(c, is_at_start=False)),
            "tank_c": ("Tank", lambda c: water(c, is_at_start=True)),
        }
        for signal, (title, read) in readers.items():
            if not (chosen := self._roles.get(signal)):
                continue
            with self._if_usable(title, chosen, is_wanted=signal in ("outdoor_c", "solar_w_m2")):
                values, meanings = zip(*map(read, chosen), strict=True)
                self.signals[signal] = np.mean(values, axis=0)
                self._say(title, chosen, meanings[0])

    def read_heat(
        self, channels: list[Channel]
    ) -> tuple[Floats, Literal["kw", "electric_kw", "modulation"]]:
        if not (heaters := self._roles.get("heat")):
            return np.full(len(self._edges_s) - 1, np.nan), "modulation"
        heater_names, unit = _names(heaters), self._choices.heat_unit
        signals = ("heat_w", "power_w", "applied")
        signal = next(
            (s for s in signals if _names(self._roles.get(s, [])) == heater_names), "heat"
        )
        # What `column=` did not give to a signal may still turn out to be a share.
        is_open = not heaters[0].implied_unit and (unit or signal != "power_w")
        heat = read_sum(heaters, "heat" if is_open else signal, unit, self._edges_s)
        is_electric = signal == "power_w" and heat.is_kw
        if not heat.is_kw and signal == "power_w":
            del self._roles["power_w"]
        title = "Heat, going by the electricity used" if is_electric else "Heat"
        self._say(title, heaters, heat.meaning, is_sum=heat.is_kw)
        if heat.is_kw and self._choices.heat and "power_w" not in self._roles:
            self.understood.append(
                "That is taken as the heat delivered. If it is the pump's electricity, give "
                "`column=power_w=COLUMN` in place of `heat=`."
            )
        measured = "power_w" if is_electric else "heat_w" if heat.is_kw else "applied"
        self.signals[measured] = heat.by_step * (1000 if heat.is_kw else 1)

        for other in filter(names.is_other_plant, channels):
            ran = other.spans(np.sign(other.numbers)).mean(self._edges_s) > 0
            if ran.any() and other.name not in _names(heaters):
                heat.by_step[ran] = np.nan
                self._say("Gaps", [other], f"in {ran.sum():,} steps, as its heat is not known")
        return heat.by_step, "electric_kw" if is_electric else "kw" if heat.is_kw else "modulation"

    def read_powers(self) -> None:
        titles = {"power_w": "Electricity", "applied": "Modulation", "pv_w": "PV", "grid_w": "Grid"}
        for signal, title in titles.items():
            if signal in self.signals or not (chosen := self._roles.get(signal)):
                continue
            with self._if_usable(title, chosen, is_wanted=signal == "power_w"):
                total = read_sum(chosen, signal, None, self._edges_s)
                self.signals[signal] = total.by_step * (1000 if total.is_kw else 1)
                self._say(title, chosen, total.meaning, is_sum=total.is_kw)

    def read_diversions(self, channels: list[Channel]) -> Bools:
        """The steps with any defrost or hot water in them."""
        flags = self._roles.get("hot_water", [])
        given = {channel.name: channel for channel in (*self._roles.get("mode", ()), *flags)}
        found = [
            channel
            for channel in ([] if "mode" in self._roles else channels)
            if channel.name not in given
            and not names.is_setting(channel)
            and (
                names_diversions(channel) or (names.is_diversion_flag(channel) and is_flag(channel))
            )
        ]
        is_diverted = np.zeros(len(self._edges_s) - 1, dtype=bool)
        for channel in *given.values(), *found:
            is_hot_water = channel.name in _names(flags) or names.names_hot_water(channel)
            is_given = bool(channel.implied_unit or self._choices.mode)
            with self._if_usable(title := "Defrost or hot water", [channel], is_wanted=is_given):
                in_all, hot_water = read_diversion(channel, is_hot_water, self._edges_s)
                if not is_given and np.mean(in_all > 0) >= _MOST_DIVERTED_SHARE:
                    continue
                is_diverted |= in_all > 0
                self._say(title, [channel], f"in {np.sum(in_all > 0):,} steps")
                if hot_water is not None:
                    before = self.signals.get("hot_water", np.nan)
                    self.signals["hot_water"] = np.fmax(before, hot_water)
        return is_diverted

    def list_unused(self, unchosen: list[Channel]) -> None:
        unused = [channel for channel in unchosen if channel.name not in self._used]
        if unused:
            self.understood.append(
                f"Not understood, and so not used: {listed(_names(unused), most=30)}. Say what "
                "one is with `column=SIGNAL=COLUMN`."
            )
        meters = list(filter(names.could_be_power, unused))
        if meters and "power_w" not in self._roles:
            self.understood.append(
                f"Electricity: not found. If it is one of {listed(_names(meters))}, give "
                "`column=power_w=COLUMN`."
            )

    @contextmanager
    def _if_usable(self, title: str, chosen: list[Channel], is_wanted: bool) -> Iterator[None]:
        """Leaves out, with the reason, a signal that tells nothing or that nobody asked for."""
        try:
            yield
        except UserError as error:
            is_needed = chosen is self._roles.get("outdoor_c") and not self._choices.weather
            is_mendable = not isinstance(error, Unusable)
            if is_needed or (is_mendable and (is_wanted or chosen[0].implied_unit)):
                raise
            self.understood.append(f"{title} is left out: {error}.")

    def _say(self, title: str, used: list[Channel], meaning: str, is_sum: bool = False) -> None:
        several = f"the {'sum' if is_sum else 'mean'} of " if len(used) > 1 else ""
        self.understood.append(f"{title}: {several}{listed(_names(used))}, {meaning}.")
        self._used.update(_names(used))
