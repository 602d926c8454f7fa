"""Reads a house from an owner's TOML or from state-space JSON. docs/house.md describes both."""

import json
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, ValidationError, field_validator, model_validator

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.schedule import DEFAULT_SCHEDULE, Schedule
from heatpilot.shared.steps import STEP_H, STEP_S, STEPS_PER_DAY, STEPS_PER_WEEK, TimezoneName
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import Frozen, UserError, explain, read_text, read_toml, validate
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.sim.heat_pump import IDEAL_HEATER, IDEAL_HEATER_KW, HeatPump
from heatpilot.trainer.sim.house import CONSTANT, HEAT, SOLAR, Dynamics, House
from heatpilot.trainer.sim.rc_network import Building, Network
from heatpilot.trainer.sim.uncertainty import MAX_UNCERTAIN_NODES, Uncertainty

FORMAT = 1
HOUSE_SUFFIXES = (".toml", ".json")
EXAMPLE_HOUSE = Path(__file__).with_name("example_house.toml")
MAX_JSON_BYTES = 2_000_000

# Pumps are sized to fall short on a few days, which a house's mass or a backup heater covers.
_SHORT_DAYS_SHARE = 0.05
_LEAST_VAT_PERCENT = 2
_HIGHEST_COP = 15
_INPUTS = ("heat", "outdoor_c", "solar_w_m2")


class _HouseFile(Frozen):
    format: int = Field(FORMAT, ge=FORMAT, le=FORMAT)
    name: str | None = None
    description: str = ""
    tariff: Tariff = Tariff()
    schedule: Schedule = DEFAULT_SCHEDULE
    timezone: TimezoneName | None = None
    costs_are_relative: bool = False

    @model_validator(mode="before")
    @classmethod
    def _require_known_format(cls, given: object) -> object:
        """Comes first, as a later format's settings would otherwise be called unknown."""
        if isinstance(given, dict) and given.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
            raise ValueError(f"this release reads house format {FORMAT}; upgrade heatpilot")
        return given

    @field_validator("tariff")
    @classmethod
    def _require_percent(cls, tariff: Tariff) -> Tariff:
        if 0 < tariff.vat_percent < _LEAST_VAT_PERCENT:
            raise ValueError("vat_percent looks like a share or a factor; for 19 %, write 19")
        return tariff

    def _house_with(self, dynamics: Dynamics, heat_pump: HeatPump, default_name: str) -> House:
        return House(
            name=self.name or default_name,
            dynamics=dynamics,
            heat_pump=heat_pump,
            tariff=self.tariff,
            schedule=self.schedule,
            timezone=self.timezone,
            costs_are_relative=self.costs_are_relative,
        )


class OwnersFile(_HouseFile):
    building: Building | None = None
    network: Network | None = None
    heat_pump: HeatPump
    uncertainty: Uncertainty | None = None

    @model_validator(mode="after")
    def _require_one_description(self) -> Self:
        if (self.building is None) == (self.network is None):
            raise ValueError("describe the house under either [building] or [network]")
        if self.uncertainty and self.network and len(self.network.nodes) > MAX_UNCERTAIN_NODES:
            raise ValueError(f"[uncertainty] is for networks of up to {MAX_UNCERTAIN_NODES} nodes")
        return self

    def house(self, default_name: str) -> House:
        network = self.building.network() if self.building else self.network
        assert network is not None
        house = self._house_with(network.discretise(), self.heat_pump, default_name)
        others = self.uncertainty.vary(network) if self.uncertainty else []
        return house.model_copy(update={"other_dynamics": tuple(map(Network.discretise, others))})


class _StateSpaceFile(_HouseFile):
    states: tuple[str, ...] = ()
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
        return self._house_with(Dynamics(a=self.a, b=b, c=self.c), IDEAL_HEATER, default_name)


def read_house(path: Path | str) -> House:
    path = Path(path)
    try:
        if path.suffix.lower() == ".json":
            house = _StateSpaceFile.model_validate(_read_json(path)).house(path.stem)
        else:
            house = OwnersFile.model_validate(read_toml(path)).house(path.stem)
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error, _HouseFile.model_fields)}") from None
    require_plausible_units(house, path)
    return house


def house_for(actor: ActorFile, building: Path | None) -> House:
    """The building if one is given, else the actor's own house, else the example."""
    if building is None and actor.info.house is not None:
        return validate(House, actor.info.house, "the house in the actor's metadata")
    return read_house(building or EXAMPLE_HOUSE)


def _read_json(path: Path) -> object:
    try:
        return json.loads(read_text(path, MAX_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not valid JSON: {error}") from None


def require_plausible_units(house: House, path: object) -> None:
    gains, pump = house.dynamics.steady_gains(), house.heat_pump
    full_heat_kw = max(kw for _, kw in pump.capacity_kw)
    # Each limit is several times what a real house shows, and far below what a wrong unit gives.
    for cause, rise_k, limit_k, cure in (
        ("full heat", gains[HEAT] * full_heat_kw, 3000, "give capacity_kw in kW, or heat as 0..1"),
        ("100 W/m2 of sun", gains[SOLAR] * 100, 200, "check solar_aperture_m2, or B's last column"),
        ("internal gains", gains[CONSTANT], 50, "check internal_gains_w"),
    ):
        if not abs(rise_k) <= limit_k:
            raise UserError(f"{path}: {cause} would warm the room by {rise_k:.3g} K; {cure}")
    if max(cop for _, cop in pump.cop) > _HIGHEST_COP:
        raise UserError(f"{path}: heat_pump.cop is above {_HIGHEST_COP}; give a ratio such as 3.5")


def require_enough_heat(house: House, split: Split, source: object) -> None:
    """Refuses a heater that no controller could keep its house warm with."""
    whole_days = (
        season.outdoor_c[: len(season) // STEPS_PER_DAY * STEPS_PER_DAY]
        for season in (*split.train, *split.validation, *split.test)
    )
    days_c = np.concatenate(list(whole_days)).reshape(-1, STEPS_PER_DAY).mean(axis=1)
    wanted_c = house.schedule.band_at(np.arange(STEPS_PER_WEEK) * STEP_H)[0].max()
    needed = house.holding_modulation(wanted_c, days_c)
    if (needed > 1).mean() > _SHORT_DAYS_SHARE:
        raise UserError(
            f"{source}: the heater is too small for this climate: it cannot hold {wanted_c:g} degC "
            f"on {(needed > 1).mean():.0%} of the days. At {days_c[needed.argmax()]:.0f} degC "
            f"outdoors it would need {needed.max():.2g} times its capacity; check the capacity, "
            "the heat loss and their units"
            + ("" if split.weather_source else ", or give your own climate with `weather=`")
        )
