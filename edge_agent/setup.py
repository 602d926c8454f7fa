"""The actor in charge, and the limits and schedule that come with it."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from heatpilot.edge_agent.settings import HotWater, Output, Settings
from heatpilot.models import STARTER_ACTOR, WET_ACTOR
from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.shared.guard import Limits
from heatpilot.shared.spec import format_1_spec
from heatpilot.shared.steps import zone_named
from heatpilot.shared.validation import UserError, validate
from heatpilot.shared.wet_spec import is_wet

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
    """Loads the actor whenever its file changes. A bad file leaves the last good one in charge."""

    def __init__(self, settings: Settings, remembered: ActorInfo | None = None) -> None:
        self.settings = settings
        self.own_info = remembered or ActorInfo()
        self.turn_to(None)

    def turn_to(self, path: Path | None) -> None:
        """Lets the actor go. The next look is at `path`, or else at the configured file."""
        self._is_chosen = bool(path or self.settings.actor)
        starter = WET_ACTOR if self.settings.levers else STARTER_ACTOR
        self.path = path or self.settings.actor or starter
        self.setup = self._setup(None, self.own_info)
        self.problem: str | None = None
        self._seen: object = "nothing yet"

    def look(self) -> bool:
        """Whether a new actor has taken over."""
        try:
            stat = self.path.stat()
            seen = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        except OSError:
            seen = None
        if seen == self._seen:
            return False
        self._seen = seen
        try:
            actor = ActorFile.load(self.path)
            if actor.actuators not in (1, ALL_ACTUATORS):
                raise UserError(f"{self.path}: made for {actor.actuators} actuators, not 1 or 3")
            lacking = {s.name for s in actor.spec.inputs if not s.optional} - _FORMAT_1_INPUTS
            if lacking and not is_wet(actor.spec):
                names = ", ".join(sorted(lacking))
                raise UserError(f"{self.path}: it needs {names}; upgrade heatpilot")
            self.setup = self._setup(actor, actor.info)
        except UserError as error:
            self.problem = f"{error!s:.300}"
            return False
        self.own_info, self.problem = actor.info, None
        log.info("actor %s loaded from %s", actor.id, self.path)
        return True

    def _setup(self, actor: ActorFile | None, info: ActorInfo) -> Setup:
        settings = self.settings
        limits = info.limits.model_dump() | settings.limits.model_dump(exclude_unset=True)
        chosen = {
            "limits": validate(Limits, limits, f"{self.path} with the configured limits"),
            "schedule": settings.schedule or info.schedule,
            "thermostat": settings.thermostat or info.thermostat,
        }
        # The starter actor was not made for this house, so its time zone says nothing.
        timezone = settings.timezone or (self._is_chosen and info.timezone) or _system_timezone()
        info = info.model_copy(update=chosen)
        return Setup(actor, info, timezone, settings.away_c, settings.output, settings.hot_water)


def _system_timezone() -> str:
    name = os.environ.get("TZ") or str(Path("/etc/localtime").resolve())
    try:
        return zone_named(name.removeprefix(":").rpartition("zoneinfo/")[2])
    except ValueError:
        return "UTC"
