"""What the agent carries from one decision to the next, and across restarts."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, with_config

from heatpilot.edge_agent.settings import OwnerMode

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Kelvin = Annotated[float, Field(ge=-1000, le=1000)]
Epoch = Annotated[float, Field(ge=0, le=10**10)]
Triple = tuple[float, float, float]
Five = tuple[float, float, float, float, float]
LOWEST_TARGET_C, HIGHEST_TARGET_C = 15.0, 25.0


@dataclass(frozen=True)
class Response:
    """The Kalman filter of the room's quick answer to heat. See observer.py."""

    lagged: Triple | None = None
    unread: Triple = (0.0, 0.0, 0.0)  # how far `lagged` has moved since the last new reading
    worth_k: Triple = (0.0, 0.0, 0.0)
    covariance: tuple[Triple, Triple, Triple] | None = None


@dataclass(frozen=True)
class Room:
    """The room's estimate, and what is known of its sensor. See observer.py."""

    reading_c: Kelvin | None = None
    unchanged_steps: Count = 0
    estimate_c: Kelvin | None = None
    quick_k: Kelvin = 0.0
    trend_k_per_step: Kelvin = 0.0
    usual_surprise_k: Kelvin = 0.0
    learned_steps: Count = 0
    response: Response = Response()
    resolution_k: Kelvin = 0.5
    longest_still_steps: Annotated[float, Field(ge=0)] = 0.0
    excursion_k: Kelvin = 0.0  # the furthest that the estimate has been from a still reading
    rise_k: Kelvin = 0.0  # and the furthest above it
    mean_reading_c: Kelvin | None = None
    offset_k: Kelvin = 0.0  # a leap that is put down to the sensor
    offset_steps: Count = 0
    leapt_to_c: Kelvin = 0.0
    hot_steps: Count = 0
    is_stuck: bool = False


@dataclass(frozen=True)
class Demand:
    """The sums behind the regression of demand.py: those of today, and of the days before."""

    steps: Count = 0
    day_sums: Five = (0.0,) * 5
    lift_sum_k: float = 0.0
    smooth_room_c: Kelvin | None = None
    normal_matrix: tuple[Five, Five, Five, Five, Five] = ((0.0,) * 5,) * 5
    moments: Five = (0.0,) * 5


@dataclass(frozen=True)
class Outdoors:
    """The running means of the weather, and how its two sources agree. See outdoors.py."""

    known_steps: Count = 0
    mean_c: Kelvin = 0.0
    mean_solar_w_m2: Annotated[float, Field(ge=0)] = 0.0
    unknown_steps: Count = 0
    sensor_c: Kelvin | None = None
    forecast_c: Kelvin | None = None
    unchanged_steps: Count = 0
    suspect: Literal["sensor", "forecast"] | None = None
    disagreeing_steps: Count = 0


@dataclass(frozen=True)
class Symptoms:
    """Evidence that builds up over hours. See health.py."""

    cold_steps: Count = 0
    warm_steps: Count = 0
    excess_modulation: Annotated[float, Field(ge=-1, le=1)] = 0.0


@dataclass(frozen=True)
class Hygiene:
    """What the tank's sensor has shown. See outputs/hot_water.py."""

    steps_since_hot: Count | None = None  # None if it has never been seen to disinfect
    tank_c: Kelvin | None = None
    unchanged_steps: Count = 0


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
    is_summer: bool = False
    room: Room = Room()
    demand: Demand = Demand()
    outdoors: Outdoors = Outdoors()
    symptoms: Symptoms = Symptoms()
    hygiene: Hygiene = Hygiene()
    rooms_heard: tuple[int, ...] = ()


@dataclass(frozen=True)
class Owner:
    """The owner's choices."""

    configured_mode: OwnerMode = "auto"
    mode: OwnerMode = "auto"
    mode_after_boost: OwnerMode = "auto"
    boost_steps_left: Count = 0
    target_c: Annotated[float, Field(ge=LOWEST_TARGET_C, le=HIGHEST_TARGET_C)] | None = None
    away_until_s: Epoch | None = None
    hot_water_by_s: Epoch | None = None

    @property
    def choices(self) -> tuple[object, ...]:
        """What a power cut must not undo."""
        return self.mode, self.target_c, self.away_until_s, self.hot_water_by_s


@dataclass(frozen=True)
class Device:
    """What is known of one lever of the pump. See lever.py."""

    written: float | None = None  # None while the pump has its own setting
    spent_writes: Annotated[float, Field(ge=0)] = 0.0
    blocked_steps: Count = 0
    lever: str | None = None  # its kind and topic, as all else holds for that lever only
    own_setting: float | None = None  # the owner's, as read back
    recent_values: tuple[float, ...] = ()  # ours, which a late read-back may still show
    steps_since_write: Count = 96
    must_repeat: bool = False  # the last write may not have arrived
    retained: float | None = None  # the hand-back that the broker keeps


@dataclass(frozen=True)
class Probation:
    """A rolled-out or learned actor's faults since it took over. See ota/probation.py."""

    actor_id: str | None = None
    sequence: int = 0  # of the order that brought it
    heating_steps: Count = 0
    clean_steps: Count = 0
    strikes: Count = 0
    last_fault: str = ""


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass(frozen=True)
class State:
    format: Literal[2] = 2
    decisions: int = 0
    epoch_s: float | None = None  # of the last decision
    actor_id: str | None = None
    # A second decision within a step starts from `opening` again, so that time passes only once.
    opening: Step = Step()
    closing: Step = Step()
    owner: Owner = Owner()
    device: Device = Device()
    tank: Device = Device()
    probation: Probation = Probation()
    withdrawn: tuple[str, ...] = ()  # the ids of learned actors that failed their probation
    withdrawn_s: float | None = None  # when the last one did
    withdrawn_for: str = ""
    dwell_from_s: Annotated[float | None, Field(exclude=True)] = None  # on the steady clock


_FORMAT_1_STEPS = 288  # its two sums faded over so many


def _from_format_1(given: Any) -> Any:
    """Format 1 knew the heat demand as two sums. They become one day of the regression.

    Under a device output they were sums of the agent's own guesses, and are left behind.
    """
    if not isinstance(given, dict) or given.get("format", 1) != 1:
        return given
    try:
        was_guessed = given.get("device", {}).get("written") is not None
        for step in filter(None, map(given.get, ("opening", "closing"))):
            heat, lift_k = (step.get("room", {}).get(key, 0) for key in ("heat_sum", "lift_sum_k"))
            if heat and not was_guessed and lift_k > 10 * _FORMAT_1_STEPS:
                day = (heat / _FORMAT_1_STEPS, 0.0, 1.0, 0.0, 0.0)
                step["demand"] = {
                    "normal_matrix": [[row * column for column in day] for row in day],
                    "moments": [row * lift_k / _FORMAT_1_STEPS for row in day],
                }
    except (AttributeError, TypeError) as error:
        raise ValueError("not a state") from error
    return given | {"format": 2}


StoredState = Annotated[State, BeforeValidator(_from_format_1)]
