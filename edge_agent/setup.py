"""The actor in charge, and the limits and schedule that come with it or with the settings."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from heatpilot.edge_agent.settings import HotWater, Output, Settings, load_settings
from heatpilot.models import STARTER_ACTOR, WET_ACTOR
from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.shared.guard import Limits
from heatpilot.shared.ids import short_id
from heatpilot.shared.spec import format_1_spec
from heatpilot.shared.steps import zone_named
from heatpilot.shared.validation import UserError, validate
from heatpilot.shared.wet_spec import is_wet

LEARNED, LEARNED_BEFORE = "learned.onnx", "learned-before.onnx"
LEARNED_REJECTED = "learned-rejected.onnx"
_LIVE_SETTINGS = {"schedule", "tariff", "away_c"}
_FORMAT_1_INPUTS = {signal.name for signal in format_1_spec().inputs}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    """All that a step needs besides its readings and state."""

    actor: ActorFile | None
    info: ActorInfo  # with the user's settings on top
    timezone: str
    away_c: float
    output: Output
    hot_water: HotWater | None

    @cached_property
    def drives_levers(self) -> bool:
        """Whether the actor's wishes are the levers' own values, and not a modulation."""
        return self.actor is not None and is_wet(self.actor.spec)

    @property
    def actor_id(self) -> str | None:
        return self.actor.id if self.actor else None


class ActorWatch:
    """Loads the actor whenever its file changes. A bad file leaves the last good one in charge.

    Where none is named, it takes the newest learned actor that is usable, and else the starter.
    """

    def __init__(
        self, settings: Settings, remembered: ActorInfo | None = None, withdrawn: Iterable[str] = ()
    ) -> None:
        self.settings = settings
        self.own_info = remembered or ActorInfo()
        self._withdrawn = set(withdrawn)
        self._learned = [settings.state_path(name) for name in (LEARNED, LEARNED_BEFORE)]
        self.turn_to(None)

    @property
    def is_learned(self) -> bool:
        return self.setup.actor is not None and not self._is_chosen and self.path in self._learned

    def turn_to(self, path: Path | None) -> None:
        """Lets the actor go. The next look is at `path`, or else at the gateway's own files."""
        chosen = path or self.settings.actor
        starter = WET_ACTOR if self.settings.levers else STARTER_ACTOR
        self._is_chosen = chosen is not None
        self._candidates = [chosen] if chosen else [*self._learned, starter]
        self.path = self._candidates[-1]
        self.setup = self._setup(None, self.own_info)
        self.problem: str | None = None
        self._seen: object = "nothing yet"

    def look(self) -> bool:
        """Whether a new actor has taken over."""
        versions = [_version(path) for path in self._candidates]
        if versions == self._seen:
            return False
        self._seen, self.problem = versions, None
        for path, version in zip(self._candidates, versions, strict=True):
            if version is None and path != self._candidates[-1]:
                continue
            try:
                actor = _usable_actor(path)
                if actor.id in self._withdrawn and path != self._candidates[-1]:
                    continue
                self.setup = self._setup(actor, actor.info)
            except UserError as error:
                self.problem = self.problem or f"{error!s:.300}"
                continue
            self.path, self.own_info = path, actor.info
            log.info("actor %s loaded from %s", actor.id, path)
            return True
        return False

    def follow(self, settings: Settings) -> None:
        """For settings that differ only in what can change without a restart."""
        self.settings = settings
        self.setup = self._setup(self.setup.actor, self.own_info)

    def withdraw_learned(self, actor_id: str) -> None:
        """Takes effect even if the disk fails. The files then tell `learn` which is in charge."""
        self._withdrawn.add(actor_id)
        newest, before = self._learned
        with suppress(OSError):
            if short_id(newest.read_bytes()) == actor_id:
                newest.replace(self.settings.state_path(LEARNED_REJECTED))
                before.replace(newest)
        if self.is_learned:
            self.turn_to(None)

    def _setup(self, actor: ActorFile | None, info: ActorInfo) -> Setup:
        settings = self.settings
        limits = info.limits.model_dump() | settings.limits.model_dump(exclude_unset=True)
        chosen = {
            "limits": validate(Limits, limits, "the actor with the configured limits"),
            "schedule": settings.schedule or info.schedule,
            "thermostat": settings.thermostat or info.thermostat,
        }
        # The starter actor was not made for this house, so its time zone says nothing.
        timezone = settings.timezone or (self._is_chosen and info.timezone) or _system_timezone()
        info = info.model_copy(update=chosen)
        return Setup(actor, info, timezone, settings.away_c, settings.output, settings.hot_water)


class SettingsWatch:
    """Reads the settings' file again whenever it changes. A bad file changes nothing."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.problem: str | None = None
        self._seen = settings.file and _version(settings.file)

    def look(self) -> bool:
        """Whether the schedule, the tariff or `away_c` has changed."""
        file, before = self.settings.file, self.settings
        if file is None or (version := _version(file)) == self._seen:
            return False
        # An editor may be halfway through writing it.
        if version and not version[1]:
            return False
        self._seen = version
        try:
            saved = load_settings(file)
        except Exception as error:  # UserError as a rule; no file may stop the heating
            self.problem = f"{error!s:.300}; the settings from before still hold"
            return False
        changed = {name: value for name, value in saved if value != getattr(before, name)}
        live = changed.keys() & _LIVE_SETTINGS
        # Prices that have been heard, and the ledger, are in the old currency.
        if saved.tariff.currency != before.tariff.currency:
            live.discard("tariff")
        waiting = ", ".join(sorted(changed.keys() - live))
        self.problem = (
            f"restart the agent for the change of {waiting} in {file}" if waiting else None
        )
        self.settings = before.model_copy(update={name: changed[name] for name in live})
        return bool(live)


def _version(path: Path) -> tuple[int, ...] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _usable_actor(path: Path) -> ActorFile:
    actor = ActorFile.load(path)
    if actor.actuators not in (1, ALL_ACTUATORS):
        raise UserError(f"{path}: made for {actor.actuators} actuators, not 1 or 3")
    lacking = {s.name for s in actor.spec.inputs if not s.optional} - _FORMAT_1_INPUTS
    if lacking and not is_wet(actor.spec):
        raise UserError(f"{path}: it needs {', '.join(sorted(lacking))}; upgrade heatpilot")
    return actor


def _system_timezone() -> str:
    name = os.environ.get("TZ") or str(Path("/etc/localtime").resolve())
    try:
        return zone_named(name.removeprefix(":").rpartition("zoneinfo/")[2])
    except ValueError:
        return "UTC"
