"""Which of a log's channels is which: by the user's choice, or else by its name."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.channels import Channel
from heatpilot.trainer.data.logs.choices import SIGNAL_UNITS, LogChoices
from heatpilot.trainer.data.logs.names import Test, could_be_power, is_second_heater
from heatpilot.trainer.data.tables.table import listed

# The roles that have an option of their own. Heat may be `heat_w`, `power_w` or `applied`.
_OPTIONS = {
    **{"indoor_c": "indoor", "outdoor_c": "outdoor", "solar_w_m2": "solar"},
    **{"power_w": "electric", "heat": "heat", "mode": "mode"},
}
_SPELLINGS = {"%": "percent", "hz": "relative", "s": "seconds"}


class Chooser:
    """Gives each role its channels. It gathers all doubts, so that one message can name them."""

    def __init__(self, path: Path, channels: list[Channel], choices: LogChoices) -> None:
        self._path, self._channels = path, channels
        self._doubts: list[str] = []
        self._lacking: list[tuple[str, str, Test]] = []
        self._given: dict[str, list[Channel]] = {}
        for role, option in _OPTIONS.items():
            names = getattr(choices, option) or ()
            for name in [names] if isinstance(names, str) else names:
                self._give(role, self._named(name, f"`{option}=`"))
        for signal, text in choices.columns():
            self._give(signal, self._with_unit(signal, text))
        self._taken = {channel.name for given in self._given.values() for channel in given}

    def choose(self, role: str, *tests: Test) -> list[Channel]:
        """What the user gave the role, or else bears its name, or else passes the first test."""
        if role in self._given:
            return self._given[role]
        free = [c for c in self.unused() if not is_second_heater(c, self._channels)]
        if role in SIGNAL_UNITS:
            tests = (lambda channel: channel.name.lower().removeprefix("sensor.") == role, *tests)
        chosen = next(filter(None, (list(filter(test, free)) for test in tests)), [])
        if len(chosen) > 1:
            self._doubts.append(_offer(chosen, role))
        self._taken |= {channel.name for channel in chosen}
        return chosen

    def unused(self) -> list[Channel]:
        return [channel for channel in self._channels if channel.name not in self._taken]

    def require(self, chosen: list[Channel], role: str, what: str, is_likely: Test) -> None:
        if not chosen:
            self._lacking.append((role, what, is_likely))

    def refuse_doubts(self) -> None:
        doubts, free = list(self._doubts), self.unused()
        for role, what, is_likely in self._lacking:
            candidates = list(filter(is_likely, free)) or free
            cure = _offer(candidates, role) if candidates else "add it, or its file, to the log"
            other_cure = {
                "outdoor_c": ", or give `weather=`",
                "heat": "; if that is the pump's electricity, give `column=power_w=COLUMN` instead",
            }
            doubts.append(f"no name says {what}: {cure}{other_cure.get(role, '')}")
        if doubts:
            raise UserError("\n  ".join([f"{self._path}: not sure which column is which", *doubts]))

    def _give(self, role: str, channels: Iterable[Channel]) -> None:
        by_name = {channel.name: channel for channel in (*self._given.get(role, ()), *channels)}
        self._given[role] = list(by_name.values())

    def _with_unit(self, signal: str, text: str) -> list[Channel]:
        """The channels of COLUMN[:UNIT]. A column's own name may have a colon too."""
        name, _, unit = text.rpartition(":")
        if not name or self._matching(text):
            name, unit = text, ""
        channels, units = self._named(name, f"`column={signal}=`"), SIGNAL_UNITS[signal]
        unit = unit.strip().lower()
        if units and unit:
            unit = re.sub("^(°|deg)", "", _SPELLINGS.get(unit, unit)).replace("²", "2")
            if unit not in units:
                raise UserError(f"`column={signal}={text}`: its unit must be {', '.join(units)}")
        implied = units[0] if units else "share"
        return [replace(c, given_unit=unit or None, implied_unit=implied) for c in channels]

    def _named(self, given: str, option: str) -> list[Channel]:
        chosen = []
        for name in [given] if self._matching(given) else given.split(","):
            if not (matches := self._matching(name)):
                raise UserError(
                    f"{self._path}: has no values under {name!r}; give {option} one of "
                    f"{listed([channel.name for channel in self._channels], most=40)}"
                )
            chosen += matches
        return chosen

    def _matching(self, name: str) -> list[Channel]:
        name = name.strip().lower()
        rules: list[Callable[[Channel], bool]] = [
            lambda channel: channel.name.lower() == name,
            lambda channel: name in _short_names(channel),
            lambda channel: fnmatchcase(channel.name.lower(), name),
            lambda channel: (
                name in map(str.lower, (channel.table.path.stem, channel.table.path.name))
            ),
        ]
        return next(filter(None, (list(filter(rule, self._channels)) for rule in rules)), [])


def _short_names(channel: Channel) -> tuple[str, ...]:
    """Its name without a unit in brackets, without what stands before a dot, or without both."""
    name = channel.name.lower()
    bare = re.sub(r"\s*[(\[].*", "", name)
    return bare, name.partition(".")[2], bare.partition(".")[2]


def _offer(candidates: list[Channel], role: str) -> str:
    """The option for them, with a pattern if others differ from the likeliest only in a number."""
    if role == "heat":
        candidates = sorted(candidates, key=could_be_power, reverse=True)
    names = [channel.name for channel in candidates]
    pattern, *others = (re.sub("[0-9]+", "*", name) for name in names)
    several = f", or all like {shlex.quote(pattern)}" if pattern in others else ", or several"
    option = f"`{_OPTIONS[role]}=`" if role in _OPTIONS else f"`column={role}=`"
    may_be_several = others and role in ("indoor_c", "heat")
    return f"give {option} one of {listed(names)}{several if may_be_several else ''}"
