"""Reads a house from an owner's TOML or from state-space JSON. docs/formats.md describes both."""

import json
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator

from heatpilot.shared.schedule import DEFAULT_SCHEDULE, Schedule
from heatpilot.shared.steps import STEP_S, TimezoneName
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import Frozen, UserError, explain, read_text, read_toml
from heatpilot.trainer.plants.heat_pump import IDEAL_HEATER, IDEAL_HEATER_KW, HeatPump
from heatpilot.trainer.plants.house import Dynamics, House
from heatpilot.trainer.plants.rc_network import Building, Network

FORMAT = 1
EXAMPLE_HOUSE = Path(__file__).with_name("example_house.toml")
_INPUTS = ("heat", "outdoor_c", "solar_w_m2")


class _Versioned(Frozen):
    format: int = FORMAT
    name: str | None = None

    @field_validator("format")
    @classmethod
    def _require_known_format(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"this release reads house format {FORMAT}; upgrade heatpilot")
        return version


class _OwnersFile(_Versioned):
    building: Building | None = None
    network: Network | None = None
    heat_pump: HeatPump
    tariff: Tariff = Tariff()
    schedule: Schedule = DEFAULT_SCHEDULE
    timezone: TimezoneName | None = None

    @model_validator(mode="after")
    def _require_one_description(self) -> Self:
        if (self.building is None) == (self.network is None):
            raise ValueError("describe the house under either [building] or [network]")
        return self

    def house(self, default_name: str) -> House:
        network = self.building.network() if self.building else self.network
        assert network is not None
        return House(
            name=self.name or default_name,
            dynamics=network.discretise(),
            heat_pump=self.heat_pump,
            tariff=self.tariff,
            schedule=self.schedule,
            timezone=self.timezone,
        )


class _StateSpaceFile(_Versioned):
    model_config = ConfigDict(extra="ignore")

    step_s: float = STEP_S
    inputs: tuple[str, ...] = _INPUTS
    a: tuple[tuple[float, ...], ...] = Field(alias="A")
    b: tuple[tuple[float, ...], ...] = Field(alias="B")
    c: tuple[float, ...] = Field(alias="C")

    @field_validator("c", mode="before")
    @classmethod
    def _accept_one_row_matrix(cls, given: object) -> object:
        is_row = isinstance(given, list) and len(given) == 1 and isinstance(given[0], list)
        return given[0] if isinstance(given, list) and is_row else given

    @model_validator(mode="after")
    def _require_our_inputs(self) -> Self:
        if self.step_s != STEP_S:
            raise ValueError(f"step_s is {self.step_s:g}; discretise the house for {STEP_S} s")
        if sorted(self.inputs) != sorted(_INPUTS) or any(len(row) != 3 for row in self.b):
            raise ValueError(f"B needs three columns, for the inputs {', '.join(_INPUTS)}")
        return self

    def house(self, default_name: str) -> House:
        heat, outdoor, solar = (self.inputs.index(name) for name in _INPUTS)
        b = tuple((row[heat] / IDEAL_HEATER_KW, row[outdoor], row[solar], 0.0) for row in self.b)
        dynamics = Dynamics(a=self.a, b=b, c=self.c)
        return House(name=self.name or default_name, dynamics=dynamics, heat_pump=IDEAL_HEATER)


def read_house(path: Path) -> House:
    try:
        if path.suffix.lower() == ".json":
            return _StateSpaceFile.model_validate(json.loads(read_text(path))).house(path.stem)
        return _OwnersFile.model_validate(read_toml(path)).house(path.stem)
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error)}") from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise UserError(f"{path}: not valid JSON: {error}") from None
