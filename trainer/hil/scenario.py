"""Scenario files: which faults strike when, and what counts as a pass. See docs/hil.md."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.topics import OutputKind
from heatpilot.shared.validation import Frozen, UserError, read_toml, validate

SCENARIO_DIR = Path(__file__).with_name("scenarios")

Target = Literal["indoor", "outdoor", "prices", "weather"]
Kind = Literal[
    "silent",
    "garbage",
    "stuck",
    "offset",
    "reads",
    "broker_down",
    "agent_killed",
    "clock_jump",
    "hot_water",
    "cap",
    "fahrenheit",
    "cooling",
    "deaf",
    "pump_off",
]
_LIES = ("stuck", "offset", "reads", "fahrenheit")
_NEEDS_VALUE = ("offset", "reads", "clock_jump", "cap")
OUTAGES = ("broker_down", "agent_killed")
UNREACHABLE = (*OUTAGES, "deaf")
_LONGEST_FAULT_H = 21 * 24.0


class Fault(Frozen):
    kind: Kind
    target: Target = "indoor"
    at_hours: float = Field(ge=STEP_H, le=24 * 366)
    hours: float = Field(ge=STEP_H, le=24 * 366)
    value: float | None = Field(None, ge=-10_000, le=10_000)

    @model_validator(mode="after")
    def _require_its_details(self) -> Self:
        if (self.value is None) == (self.kind in _NEEDS_VALUE):
            raise ValueError(f"a value goes with {', '.join(_NEEDS_VALUE)}, and with no other kind")
        if self.kind in _LIES and self.target not in ("indoor", "outdoor"):
            raise ValueError(f"only the indoor and outdoor sensors can be {self.kind}")
        if self.kind == "cap" and not 0 <= (self.value or 0) <= 1:
            raise ValueError("a cap is between 0 and 1")
        return self

    @property
    def is_of_a_source(self) -> bool:
        """Whether it strikes its target, a sensor or a feed."""
        return self.kind in ("silent", "garbage", *_LIES)

    @property
    def name(self) -> str:
        target = f"{self.target} " if self.is_of_a_source else ""
        return target + self.kind + ("" if self.value is None else f" {self.value:g}")

    @property
    def steps(self) -> range:
        first = round(self.at_hours * STEPS_PER_HOUR)
        return range(first, first + round(self.hours * STEPS_PER_HOUR))


class Scenario(Frozen):
    format: Literal[1] = 1
    days: float = Field(7.0, ge=STEP_H / 24, le=366)
    output: OutputKind = "modulation"
    writes_per_day: int = Field(24, ge=6, le=10_000)
    refresh: bool = False
    foresight: Literal["perfect", "day_ahead"] = "perfect"
    sensor_step_k: float = Field(0.0, ge=0, le=2)
    applied_sensor: bool = True
    curve_error_k: float = Field(0.0, ge=-5, le=5)
    curve_steepness: float = Field(1.0, ge=0.5, le=1.5)
    own_setting: float | None = None
    daily_hot_water: bool = False
    max_under_band_k: float | None = Field(1.5, ge=0)
    random_faults_seed: int | None = Field(None, ge=0)
    long_faults_seed: int | None = Field(None, ge=0)
    faults: tuple[Fault, ...] = Field((), max_length=5000)

    @model_validator(mode="before")
    @classmethod
    def _drop_the_absolute_bound(cls, given: Any) -> Any:
        """A pump that is off for days leaves any house cold. The pump alone is then the measure."""
        if isinstance(given, dict) and given.get("long_faults_seed") is not None:
            return {"max_under_band_k": None} | given
        return given

    @model_validator(mode="after")
    def _require_faults_within(self) -> Self:
        if self.own_setting is not None and self.output not in ("curve_shift", "power_cap"):
            raise ValueError("own_setting goes with a curve_shift or a power_cap")
        if any(fault.steps.start >= self.steps for fault in self.faults):
            raise ValueError(f"a fault starts after the scenario's {self.days:g} days")
        return self

    @property
    def steps(self) -> int:
        return round(self.days * STEPS_PER_DAY)

    def all_faults(self) -> tuple[Fault, ...]:
        faults = self.faults
        if self.random_faults_seed is not None:
            faults += random_faults(self.random_faults_seed, self.days)
        if self.long_faults_seed is not None:
            faults += long_faults(self.long_faults_seed, self.days)
        return faults


def read_scenario(name_or_path: Path) -> Scenario:
    shipped = {path.stem: path for path in sorted(SCENARIO_DIR.glob("*.toml"))}
    path = name_or_path if name_or_path.is_file() else shipped.get(str(name_or_path))
    if path is None:
        raise UserError(f"{name_or_path}: no such file, nor one of {', '.join(shipped)}")
    return validate(Scenario, read_toml(path), path)


def random_faults(seed: int, days: float) -> tuple[Fault, ...]:
    """Three independent streams, so that a sensor, a feed and the gateway can fail together.

    A sensor, a feed or the clock is wrong for up to 12 hours; the broker or the agent is away for
    up to 30 minutes. Each stream rests for half a day or more between its faults.
    """
    rng = np.random.default_rng(seed)
    room: list[dict[str, Any]] = [{"kind": kind} for kind in ("silent", "garbage", "stuck")] * 2
    room += [{"kind": "offset", "value": k} for k in (-4, 3, 5)]
    room += [{"kind": "reads", "value": c} for c in (0, 85, -127)]
    feeds: list[dict[str, Any]] = [
        {"kind": kind, "target": target}
        for kind in ("silent", "garbage")
        for target in ("outdoor", "prices", "weather")
    ]
    feeds += [{"kind": "stuck", "target": "outdoor"}]
    feeds += [{"kind": "reads", "target": "outdoor", "value": -127}]
    gateway: list[dict[str, Any]] = [{"kind": kind} for kind in OUTAGES] * 2
    gateway += [{"kind": "clock_jump", "value": hours} for hours in (-6, 6)]

    faults = []
    for stream in (room, feeds, gateway):
        at_hours = 24.0
        while (at_hours := at_hours + STEP_H * rng.integers(48, 288)) < 24 * days - 12:
            chosen = stream[rng.integers(len(stream))]
            longest_h = 0.5 if chosen["kind"] in OUTAGES else 12.0
            shorter_h = STEP_H * rng.integers(1, round(longest_h / STEP_H))
            hours = longest_h if rng.random() < 0.5 else shorter_h
            faults.append(Fault.model_validate(chosen | {"at_hours": at_hours, "hours": hours}))
            at_hours += hours
    return tuple(faults)


def long_faults(seed: int, days: float) -> tuple[Fault, ...]:
    """Like `random_faults`, but half of them last for three weeks, and they begin on any day.

    Only a broker, a grid's cap and the pump itself fail for less: while the broker is away nothing
    can reach the pump, and the other two leave any house cold. No room sensor begins to lie while
    the agent is dead: that is a sensor that has always been wrong, which nothing can reveal.
    """
    rng = np.random.default_rng(seed)
    room: list[dict[str, Any]] = [{"kind": kind} for kind in ("silent", "garbage", "fahrenheit")]
    room += [{"kind": "stuck"}] * 2 + [{"kind": "offset", "value": k} for k in (-4, 3, 5)]
    room += [{"kind": "reads", "value": c} for c in (0, 29)]
    feeds: list[dict[str, Any]] = [
        {"kind": "silent", "target": target} for target in ("outdoor", "prices", "weather")
    ]
    feeds += [{"kind": kind, "target": "outdoor"} for kind in ("stuck", "fahrenheit")]
    feeds += [{"kind": "offset", "target": "outdoor", "value": k} for k in (-12, 12)]
    gateway: list[dict[str, Any]] = [{"kind": "agent_killed"}, {"kind": "broker_down", "hours": 1}]
    gateway += [{"kind": "cap", "value": share, "hours": 2} for share in (0.1, 0.4)]
    gateway += [{"kind": "pump_off", "hours": 24}, {"kind": "deaf", "hours": 2}]
    gateway += [{"kind": "clock_jump", "value": -6, "hours": 12}]

    faults = []
    for stream in (room, feeds, gateway):
        at_hours = 24.0
        waiting: list[int] = []
        while (at_hours := at_hours + STEP_H * rng.integers(96, 20 * 96)) < 24 * days - 24:
            # Each kind comes once before any comes again.
            waiting = waiting or rng.permutation(len(stream)).tolist()
            shorter_h = STEP_H * rng.integers(1, round(_LONGEST_FAULT_H / STEP_H))
            timing = {"at_hours": at_hours, "hours": rng.choice([shorter_h, _LONGEST_FAULT_H])}
            faults.append(Fault.model_validate(timing | stream[waiting.pop()]))
            at_hours += faults[-1].hours
    outages = [fault.steps for fault in faults if fault.kind == "agent_killed"]
    return tuple(
        fault
        for fault in faults
        if not (fault.kind in ("offset", "reads") and fault.target == "indoor")
        or not any(fault.steps.start - 1 in steps for steps in outages)
    )
