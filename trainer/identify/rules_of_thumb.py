"""A house file and the agent's settings from what an owner knows, by rules of thumb."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import tomlkit
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from tomlkit.items import Table

from heatpilot.shared.feeds import bidding_zone
from heatpilot.shared.schedule import Period, Schedule
from heatpilot.shared.steps import TimezoneName
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import Frozen, UserError, explain
from heatpilot.trainer.data.series.downloads import parse_place
from heatpilot.trainer.identify import house_toml as toml
from heatpilot.trainer.identify.house_toml import Household
from heatpilot.trainer.sim.heat_pump import USUAL_LOW_FLOW_SAVING, HeatPump
from heatpilot.trainer.sim.usual_building import UsualBuilding
from heatpilot.trainer.sim.wet.house_tables import OutputKind
from heatpilot.trainer.sim.wet.tables import USUAL_DESIGN_FLOW_C

_LEAST_LOSS_PER_M2, _MOST_LOSS_PER_M2 = 0.1, 8.0
_TAPS_KWH_PER_PERSON = 1.5  # a day
_BAND_WIDTH_K = 3
_COLD_DAY_LIFT_K = 25
_NO_LEVER = (
    "The house is for a pump that takes a modulation, which few do. For a curve shift or another "
    "lever, and for hot water and PV, give `lever=`."
)
# Beyond these a fee is in cents. The fetched prices are in euros, and crowns are worth less.
_MOST_FEE_IN_EUROS, _MOST_FEE = 1, 5


def _as_parameter(name: re.Match[str]) -> str:
    return f"`{name[0]}=`" if name[0] in HomeFacts.model_fields else name[0]


def _read_place(given: object) -> object:
    return parse_place(given) if isinstance(given, str) else given


class HomeFacts(Frozen):
    """What an owner knows of their home, as `heatpilot init` asks for it."""

    floor_area: float = Field(ge=15, le=5000)
    built: int | None = Field(ge=1000, le=2100)
    yearly_heat_kwh: float | None = Field(gt=0)
    degree_days: float = Field(ge=300, le=10_000)
    construction: Literal["masonry", "timber"]
    emitter: Literal["radiators", "floor", "air"]
    capacity_kw: float = Field(ge=0.5, le=500)
    min_modulation: float | None = Field(ge=0, le=1)
    place: Annotated[tuple[float, float] | None, BeforeValidator(_read_place)]
    timezone: TimezoneName | None
    zone: Annotated[str, AfterValidator(bidding_zone)] | None
    fee: float | None = Field(ge=-1)
    vat: float | None = Field(ge=0, le=100)
    room_c: float = Field(ge=12, le=26)
    night_c: float | None = Field(ge=10, le=26)
    lever: OutputKind | None = None
    design_flow_c: float | None = Field(None, ge=26, le=60)
    tank_litres: float | None = Field(None, ge=50, le=2000)
    people: int = Field(3, ge=1, le=40)
    pv_kw: float | None = Field(None, gt=0, le=200)
    export: float | None = Field(None, ge=-1)
    currency: str | None = Field(None, pattern=r"^[A-Za-z]{3}$")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(dict(given))
        except ValidationError as error:
            message = re.sub(r"(?<!\S)\w+(?=: )", _as_parameter, explain(error))
            raise UserError(message) from None

    @classmethod
    def answer(cls, name: str, text: str) -> object:
        """One field's value, from what was typed at a prompt."""
        field = cls.model_fields[name]
        if name in ("emitter", "lever"):
            text = text.lower()
        elif name not in ("place", "zone", "timezone"):
            text = text.rstrip("% ") if name == "vat" else text
            if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", text):
                raise UserError("that could be thousands or decimals; write it like 15000 or 8.5")
            text = text.replace(",", ".")
        try:
            return TypeAdapter(field.rebuild_annotation()).validate_python(text)
        except ValidationError as error:
            raise UserError(explain(error)) from None

    @model_validator(mode="after")
    def _require_usual_units(self) -> Self:
        if not _LEAST_LOSS_PER_M2 <= self.loss_w_per_k / self.floor_area <= _MOST_LOSS_PER_M2:
            raise ValueError(
                "the yearly heat does not suit the floor area; give kWh of heat and m2, such as "
                "15000 and 140"
            )
        if max(self.fee or 0, self.export or 0) >= (_MOST_FEE_IN_EUROS if self.zone else _MOST_FEE):
            currency = "euros, as the zone's prices are" if self.zone else "whole units"
            raise ValueError(f"give fee and export in {currency}: 0.15, not 15 cents")
        return self

    @property
    def loss_w_per_k(self) -> float:
        if self.yearly_heat_kwh:
            return 1000 * self.yearly_heat_kwh / (24 * self.degree_days)
        return self.usual_figures["heat_loss_w_per_k"]

    @property
    def usual_figures(self) -> dict[str, float]:
        usual = UsualBuilding(
            floor_area_m2=self.floor_area, year_built=self.built, construction=self.construction
        )
        return usual.figures()

    @property
    def flow_c(self) -> float:
        return self.design_flow_c or USUAL_DESIGN_FLOW_C[self.emitter]

    @property
    def lever_tables(self) -> dict[str, dict[str, Any]]:
        """[output] and [hot_water], which house and agent share. Any wet fact implies a lever."""
        if not (self.lever or self.design_flow_c or self.tank_litres or self.pv_kw):
            return {}
        output: dict[str, Any] = {"kind": self.lever or "curve_shift"}
        if self.lever == "flow_temperature":
            output |= {"highest": self.flow_c + 3, "neutral": self.flow_c}
        tables = {"output": output}
        if self.tank_litres:
            tables["hot_water"] = {"lowest": 40, "highest": 55, "neutral": 50}
        return tables

    @property
    def household(self) -> Household:
        upper_c = self.room_c + _BAND_WIDTH_K
        periods = []
        if self.night_c is not None and self.night_c < self.room_c:
            periods = [Period(start="23:00", end="06:00", lower_c=self.night_c, upper_c=upper_c)]
        currency = self.currency or ("EUR" if self.zone and self.lever_tables else None)
        tariff = Tariff(
            fee_per_kwh=self.fee or 0,
            vat_percent=self.vat or 0,
            export_per_kwh=self.export or 0,
            currency=currency and currency.upper(),
        )
        return Household(
            timezone=self.timezone,
            tariff=None if tariff == Tariff() else tariff,
            schedule=Schedule(lower_c=self.room_c, upper_c=upper_c, periods=tuple(periods)),
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        cold_day_kw = self.loss_w_per_k * _COLD_DAY_LIFT_K / 1000
        too_small = (
            f"A cold day would need {cold_day_kw:.1f} kW, more than the pump gives. If it does "
            "keep the house warm, the heat loss is too high: give `yearly_heat_kwh=`, or fit a log."
        )
        caveats = self.household.caveats
        if not self.lever_tables and self.emitter != "air":
            caveats += (_NO_LEVER,)
        return (*caveats, too_small) if cold_day_kw > self.capacity_kw else caveats


def estimated_house_toml(facts: HomeFacts) -> str:
    """A house file with the rules of thumb's figures, each with its origin beside it."""
    area_m2 = facts.floor_area
    building = {
        "emitter": facts.emitter,
        **facts.usual_figures,
        "heat_loss_w_per_k": round(facts.loss_w_per_k),
    }
    origins = {
        "heat_loss_w_per_k": f"{facts.yearly_heat_kwh:g} kWh in {facts.degree_days:g} degree days"
        if facts.yearly_heat_kwh
        else f"usual for {area_m2:g} m2 from {facts.built}",
        "thermal_mass_kwh_per_k": f"usual for {facts.construction}",
        "solar_aperture_m2": "usual for the floor area",
        "internal_gains_w": "usual for the floor area",
    }
    uncertainty = {
        "heat_loss_percent": 20 if facts.yearly_heat_kwh else 35,
        "thermal_mass_percent": 40,
        "first_hour_percent": 30,
        "solar_percent": 50,
    }
    pump = {
        "capacity_kw": facts.capacity_kw,
        "cop": HeatPump.model_fields["cop"].default,
        "low_flow_saving": USUAL_LOW_FLOW_SAVING[facts.emitter],
        "min_modulation": facts.min_modulation,
    }
    pump_origins = {
        "cop": "usual for air to water; see your data sheet",
        "low_flow_saving": f"usual for {facts.emitter}",
    }
    parts = {
        "building": toml.table(building, notes=origins),
        "uncertainty": toml.table(uncertainty, toml.UNCERTAINTY_REMARK),
        "heat_pump": toml.pump_table(pump, pump_origins),
    }
    if facts.lever_tables:
        parts = {"building": parts["building"], **_wet_tables(facts)}
    origin = "Estimated by rules of thumb. To measure it: heatpilot fit LOG `like=THIS_FILE`"
    return toml.house_toml(facts.household, parts, [origin])


def _wet_tables(facts: HomeFacts) -> dict[str, Table]:
    pump = {"capacity_kw": facts.capacity_kw, "min_modulation": facts.min_modulation}
    flow = "at -10 degC outdoors" if facts.design_flow_c else f"usual for {facts.emitter}"
    tables = {
        "heat_pump": toml.table(pump),
        "heating": toml.table({"design_flow_c": facts.flow_c}, notes={"design_flow_c": flow}),
    }
    if facts.tank_litres:
        tank = {
            "litres": facts.tank_litres,
            "taps_kwh_per_day": _TAPS_KWH_PER_PERSON * facts.people,
            "weekly_disinfection": False,
        }
        notes = {
            "taps_kwh_per_day": f"usual for {facts.people} people",
            "weekly_disinfection": "true if the pump heats it to 60 degC each week",
        }
        tables["tank"] = toml.table(tank, notes=notes)
    if facts.pv_kw:
        tables["pv"] = toml.table({"peak_kw": facts.pv_kw})
    return tables | {name: toml.table(table) for name, table in facts.lever_tables.items()}


def agent_toml(facts: HomeFacts) -> str:
    """The agent's settings: in shadow mode, so that it commands nothing."""
    document = tomlkit.document()
    check = "heatpilot-edge check `config=FILE`"
    toml.add_comment(document, f"Settings of heatpilot-edge. After each change: {check}")
    head = {"site": "home", "mode": "shadow", "timezone": facts.timezone, "actor": "run/actor.onnx"}
    notes = {
        "mode": 'decides and records, but commands nothing; "auto" takes control',
        "actor": "from `heatpilot transfer`; it holds your schedule",
    }
    toml.add_settings(document, head, notes)
    document["broker"] = broker = toml.table({"host": "localhost"})
    toml.add_comment(broker, 'username = "heatpilot"', 'password_file = "mqtt_password"')
    toml.add_example(
        document,
        "The room is read from heatpilot/home/sensor/indoor_c, unless you name a sensor:",
        {"sensors": {"indoor": {"preset": "zigbee2mqtt", "device": "living_room"}}},
    )
    if facts.zone:
        prices = {"preset": "energy-charts", "zone": facts.zone}
        document["prices"] = toml.table(prices, "Spot prices in euros, fetched each hour.")
    if tariff := facts.household.tariff:
        remark = "Remove this table if your price feed already has the fees and VAT."
        document["tariff"] = toml.table(
            tariff.model_dump(exclude_defaults=True), f"{toml.TARIFF_REMARK} {remark}"
        )
    if facts.place:
        place = dict(zip(("latitude", "longitude"), facts.place, strict=True))
        document["weather"] = toml.table({"preset": "open-meteo"} | place, "Fetched each hour.")
    remark = "How the pump is driven. docs/devices.md has the presets."
    for name, table in facts.lever_tables.items():
        document[name] = toml.table(table, remark if name == "output" else "The tank's setpoint.")
    if not facts.lever_tables:
        output = {"preset": "heishamon-shift", "flow_at_full_c": facts.flow_c}
        toml.add_example(document, remark, {"output": output})
    return document.as_string()
