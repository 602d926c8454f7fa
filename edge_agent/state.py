"""What the agent carries from one decision to the next, and across restarts."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, with_config

from heatpilot.edge_agent.settings import OwnerMode

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Kelvin = Annotated[float, Field(ge=-1000, le=1000)]
Triple = tuple[float, float, float]
LOWEST_TARGET_C, HIGHEST_TARGET_C = 15.0, 25.0


@dataclass(frozen=True)
class Response:
    """See response.py."""

    lagged: Triple | None = None
    unread: Triple = (0.0, 0.0, 0.0)  # how far `lagged` has moved since the last new reading
    worth_k: Triple = (0.0, 0.0, 0.0)
    covariance: tuple[Triple, Triple, Triple] | None = None


@dataclass(frozen=True)
class Room:
    """A rough model of the room, fitted as the agent runs. room.py explains it."""

    reading_c: Kelvin | None = None
    unchanged_steps: Count = 0
    estimate_c: Kelvin | None = None
    quick_k: Kelvin = 0.0
    usual_surprise_k: Kelvin = 0.0
    offset_k: Kelvin = 0.0
    offset_steps: Count = 0
    learned_steps: Count = 0
    heat_sum: Annotated[float, Field(ge=0)] = 0.0
    lift_sum_k: Annotated[float, Field(ge=0)] = 0.0
    response: Response = Response()


@dataclass(frozen=True)
class Step:
    """The controller at the border between two steps."""

    memory: tuple[float, ...] = ()
    applied: tuple[Share, ...] = ()  # the best guess, for when no sensor says
    modulation: Share = 0.0
    steps_since_switch: Count = 96
    thermostat_integral: Kelvin = 0.0
    missed_steps: Count = 0
    takeover_steps_left: Count = 0
    held_steps: Count = 0
    outdoor_c: Kelvin = 0.0
    room: Room = Room()


@dataclass(frozen=True)
class Owner:
    configured_mode: OwnerMode = "auto"
    mode: OwnerMode = "auto"
    mode_after_boost: OwnerMode = "auto"
    boost_steps_left: Count = 0
    target_c: Annotated[float, Field(ge=LOWEST_TARGET_C, le=HIGHEST_TARGET_C)] | None = None


@dataclass(frozen=True)
class Device:
    written: float | None = None
    spent_writes: Annotated[float, Field(ge=0)] = 0.0
    blocked_steps: Count = 0


@dataclass(frozen=True)
class Probation:
    """A rolled-out actor's faults since the order with this sequence. See rollout/probation.py."""

    actor_id: str | None = None
    sequence: int = 0
    heating_steps: Count = 0
    clean_steps: Count = 0
    strikes: Count = 0
    last_fault: str = ""


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass(frozen=True)
class State:
    format: Literal[1] = 1
    decisions: int = 0
    epoch_s: float | None = None  # of the last decision
    actor_id: str | None = None
    # A second decision within a step starts from `opening` again, so that time passes only once.
    opening: Step = Step()
    closing: Step = Step()
    owner: Owner = Owner()
    device: Device = Device()
    probation: Probation = Probation()
    dwell_from_s: Annotated[float | None, Field(exclude=True)] = None  # on the steady clock
