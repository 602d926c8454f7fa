"""A wet heating system in an owner's terms: the house file's tables. See docs/house.md."""

from itertools import pairwise
from typing import Literal, NamedTuple, Self, get_args

from pydantic import Field, field_validator, model_validator

from heatpilot.shared.levers import Lever
from heatpilot.shared.schedule import Schedule
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import Frozen
from heatpilot.trainer.sim.heat_pump import HeatPump

Emitter = Literal["radiators", "floor", "air"]
OptionalSensor = Literal["flow_c", "tank_c", "power_w", "heat_w", "pv_w", "grid_w", "hot_water"]
OPTIONAL_SENSORS: tuple[OptionalSensor, ...] = get_args(OptionalSensor)

ROOM_C, MAINS_C, TAP_C = 20.0, 10.0, 40.0
WATER_KWH_PER_LITRE_K = 0.001163
USUAL_DESIGN_FLOW_C = {"radiators": 50.0, "floor": 35.0, "air": 45.0}
_HOTTEST_FLOOR_FLOW_C = 55
_MOST_TANKFULS_A_DAY = 4


class Heating(Frozen):
    """The emitters' size, and how the pump controls itself."""

    emitter: Emitter | None = None  # for a house that is given as a [network]
    design_outdoor_c: float = Field(-10.0, ge=-35, le=5)
    # What the emitters need on such a day. It is usual for their kind, or read off the curve.
    design_flow_c: float | None = Field(None, ge=26, le=75)
    # As it is set on the pump: (outdoor_c, flow_c). Without it, the curve that the house needs.
    curve: tuple[tuple[float, float], ...] = Field((), max_length=20)
    heating_limit_c: float = Field(17.0, ge=10, le=30)
    highest_flow_c: float = Field(60.0, ge=30, le=80)
    control: Literal["degree_minutes", "flow"] = "degree_minutes"
    flow_k_per_shift: float = Field(1.0, ge=0.5, le=4)
    backup_kw: float = Field(6.0, ge=0, le=100)
    cop_flow_c: float = Field(35.0, ge=25, le=65)  # at which heat_pump.cop was measured
    sensors: tuple[OptionalSensor, ...] = OPTIONAL_SENSORS

    @field_validator("curve")
    @classmethod
    def _require_heating_curve(
        cls, given: tuple[tuple[float, float], ...]
    ) -> tuple[tuple[float, float], ...]:
        points = tuple(sorted(given))
        if len(points) == 1 or len(dict(points)) < len(points):
            raise ValueError("give two or more [outdoor_c, flow_c] pairs, one a temperature")
        if any(not (-40 <= outdoor_c <= 25 and 15 <= flow_c <= 80) for outdoor_c, flow_c in points):
            raise ValueError(
                "each pair is [outdoor_c, flow_c] in degC, with outdoors from -40 to 25 and the "
                "flow from 15 to 80, such as [[-10, 45], [15, 27]]"
            )
        if any(milder[1] > colder[1] for colder, milder in pairwise(points)):
            raise ValueError("the flow must not fall as it gets colder; check the signs")
        return points

    def require_suits(self, emitter: Emitter) -> None:
        hottest_c = max([self.design_flow_c or 0, *(flow_c for _, flow_c in self.curve)])
        if emitter == "floor" and hottest_c > _HOTTEST_FLOOR_FLOW_C:
            raise ValueError(
                f"heating: a flow of {hottest_c:g} degC would damage a floor, which needs 30 to "
                "45; check the curve and building.emitter"
            )
        if (self.design_flow_c or 0) > self.highest_flow_c:
            raise ValueError("heating: design_flow_c is above highest_flow_c; raise that too")


class Tank(Frozen):
    """The hot water tank, as the pump runs it when it is left alone."""

    litres: float = 200.0
    setpoint_c: float = Field(50.0, ge=40, le=70)
    hysteresis_k: float = Field(5.0, ge=1, le=15)
    taps_kwh_per_day: float = Field(5.0, ge=0)
    weekly_disinfection: bool = False

    @model_validator(mode="after")
    def _require_usual_size(self) -> Self:
        if not 50 <= self.litres <= 2000:
            raise ValueError(
                f"a tank holds 50 to 2000 litres, not {self.litres:g}; most 180 to 300"
            )
        holds_kwh = self.litres * WATER_KWH_PER_LITRE_K * (self.setpoint_c - MAINS_C)
        if self.taps_kwh_per_day > _MOST_TANKFULS_A_DAY * holds_kwh:
            raise ValueError(
                f"the taps would empty the tank {self.taps_kwh_per_day / holds_kwh:.0f} times a "
                "day; give taps_kwh_per_day in kWh, about 1.5 for each person"
            )
        return self


class Pv(Frozen):
    peak_kw: float = Field(gt=0)
    tilt_deg: float = Field(35.0, ge=0, le=90)
    west_deg: float = Field(0.0, ge=-90, le=90)  # from facing the noon sun; east is negative
    household_kwh_per_year: float = Field(3500.0, ge=100, le=100_000)  # without the pump

    @field_validator("peak_kw")
    @classmethod
    def _require_kilowatts(cls, given: float) -> float:
        if given > 200:
            raise ValueError(f"looks like watts; write {given / 1000:g}")
        return given


class WetSystem(Frozen):
    """All that a wet home has beyond its pump's data sheet, tariff and schedule."""

    heat_loss_w_per_k: float
    thermal_mass_kwh_per_k: float
    solar_aperture_m2: float
    internal_gains_w: float
    emitter: Emitter
    carnot_share: float
    heating: Heating
    output: Lever
    tank: Tank | None = None
    hot_water: Lever | None = None
    hygiene_days: int = 0
    pv: Pv | None = None


class WetHome(NamedTuple):
    """All of a `House` that the wet plant needs."""

    wet: WetSystem
    heat_pump: HeatPump
    tariff: Tariff
    schedule: Schedule
