"""The tables that make a house file's house a wet home, and the checks across them."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from heatpilot.shared.levers import USUAL_RANGES, Lever
from heatpilot.shared.schedule import Schedule
from heatpilot.shared.validation import Frozen
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.wet.parameters import (
    USUAL_CARNOT_SHARE,
    carnot_share_of,
    design_flow_c,
    parameters_of,
)
from heatpilot.trainer.sim.wet.tables import Emitter, Heating, Pv, Tank, WetSystem

OutputKind = Literal["curve_shift", "flow_temperature", "modulation", "power_cap", "sg_ready"]

_USUAL_PACE = {"step": 1, "writes_per_day": 24}
_KINDS_WITHOUT_RANGE = ("modulation", "sg_ready")
_FLOW_HEADROOM_K = 3
_TANK_RANGE_C = 30, 70
_MOST_CURVE_SHORTFALL_K = 3


class _LeverTable(Frozen):
    """As in the agent's settings. What is left out is usual for the kind."""

    lowest: float | None = None
    highest: float | None = None
    step: float | None = None
    neutral: float | None = None
    max_drop: float | None = None
    writes_per_day: int | None = None

    def lever(self, table: str, **defaults: float) -> Lever:
        given = self.model_dump(include=set(Lever.model_fields), exclude_none=True)
        if given["kind"] in USUAL_RANGES:
            defaults |= _USUAL_PACE | USUAL_RANGES[given["kind"]]
        fields: dict[str, Any] = defaults | given
        if given["kind"] == "power_cap":
            fields.setdefault("neutral", fields["highest"])
        if fields.get("highest", 1) - fields.get("lowest", 0) < max(fields.get("step", 0), 1e-6):
            raise ValueError(f"{table}: highest must be at least a step above lowest")
        return Lever(**fields)


class OutputTable(_LeverTable):
    kind: OutputKind

    @model_validator(mode="after")
    def _require_range_only_where_there_is_one(self) -> Self:
        if self.kind in _KINDS_WITHOUT_RANGE and self.model_dump(exclude_none=True).keys() & {
            "lowest",
            "highest",
        }:
            raise ValueError(f"{self.kind} has no range; remove lowest and highest")
        return self


class HotWaterTable(_LeverTable):
    kind: Literal["tank_c", "tank_charge"] = "tank_c"
    hygiene_days: int = Field(8, ge=0, le=365)


class WetTables(Frozen):
    heating: Heating | None = None
    tank: Tank | None = None
    pv: Pv | None = None
    output: OutputTable | None = None
    hot_water: HotWaterTable | None = None

    @property
    def has_wet_tables(self) -> bool:
        return any(getattr(self, name) for name in WetTables.model_fields)

    def wet_system(
        self, pump: HeatPump, schedule: Schedule, emitter: Emitter | None, **envelope: float
    ) -> WetSystem:
        """Raises a ValueError that names the table. `emitter` is the building's, if it has one."""
        if self.output is None:
            raise ValueError(
                'say how the pump is driven: add [output] with a kind, such as kind = "curve_shift"'
            )
        heating, tank, hot_water = self.heating or Heating(), self.tank, None
        emitter = heating.emitter or emitter or "radiators"
        heating.require_suits(emitter)
        if self.hot_water:
            tank, hot_water = _tank_and_lever(tank, self.hot_water)
        has_cop = "cop" in pump.model_fields_set
        wet = WetSystem(
            **envelope,
            emitter=emitter,
            carnot_share=carnot_share_of(pump, heating.cop_flow_c)
            if has_cop
            else USUAL_CARNOT_SHARE,
            heating=heating,
            output=Lever(),
            tank=tank,
            hot_water=hot_water,
            hygiene_days=self.hot_water.hygiene_days if self.hot_water else 0,
            pv=self.pv,
        )
        is_flow = self.output.kind == "flow_temperature"
        defaults = {"highest": round(design_flow_c(wet)) + _FLOW_HEADROOM_K} if is_flow else {}
        wet = wet.model_copy(update={"output": self.output.lever("output", **defaults)})
        _require_reachable_band(wet, pump, schedule.lower_c)
        return wet


def tables_of(wet: WetSystem) -> dict[str, dict[str, Any]]:
    """The tables that give this system to another building."""
    parts = {"heating": wet.heating, "tank": wet.tank, "pv": wet.pv}
    tables = {name: part.model_dump(exclude_defaults=True) for name, part in parts.items() if part}
    tables["heating"]["emitter"] = wet.emitter
    has_range = wet.output.kind not in _KINDS_WITHOUT_RANGE
    tables["output"] = wet.output.model_dump(exclude=None if has_range else {"lowest", "highest"})
    if wet.hot_water:
        tables["hot_water"] = wet.hot_water.model_dump() | {"hygiene_days": wet.hygiene_days}
    return tables


def _tank_and_lever(tank: Tank | None, table: HotWaterTable) -> tuple[Tank, Lever]:
    """The tank's own setpoint and its lever's neutral are one figure, given in either place."""
    tank = tank or Tank()
    if table.kind == "tank_charge":
        return tank, table.lever("hot_water")
    lever = table.lever("hot_water", neutral=tank.setpoint_c)
    low_c, high_c = _TANK_RANGE_C
    if (
        lever.neutral is None
        or not low_c <= lever.lowest <= lever.neutral <= high_c >= lever.highest
    ):
        raise ValueError(
            f"hot_water: give temperatures from {low_c} to {high_c} degC, with neutral, the "
            "pump's own setpoint, at or above lowest"
        )
    if "setpoint_c" in tank.model_fields_set and tank.setpoint_c != lever.neutral:
        raise ValueError("hot_water.neutral and tank.setpoint_c differ; give only one of them")
    return tank.model_copy(update={"setpoint_c": lever.neutral}), lever


def _require_reachable_band(wet: WetSystem, pump: HeatPump, room_c: float) -> None:
    """Raises a ValueError if no setting of the lever could keep the house warm at 0 degC."""
    known, lever = parameters_of(wet, pump, room_c), wet.output
    reach_c = known.lever_follows_curve * known.curve_c + known.lever_flow_c
    reach_c = min(reach_c + known.lever_flow_k * lever.highest, known.highest_flow_c)
    needed_c = float(known.needed_flow_c(np.zeros(()), room_c))
    if reach_c < needed_c - _MOST_CURVE_SHORTFALL_K:
        raise ValueError(
            f"at 0 degC outdoors the emitters need a flow of {needed_c:.0f} degC, but the curve "
            f"and the lever reach only {reach_c:.0f}; check heating.curve, heating.design_flow_c "
            "and output.highest"
        )
