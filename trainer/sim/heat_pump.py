"""A heat pump's data sheet."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import Limits, PumpLimits

# At 2.5 % a kelvin of flow temperature, for each emitter's usual span.
USUAL_LOW_FLOW_SAVING = {"radiators": 0.3, "floor": 0.15, "air": 0.15}

Points = tuple[tuple[float, float], ...]


def _constant_as_curve(given: object) -> object:
    return ((0.0, given),) if isinstance(given, int | float) else given


def _require_curve(points: Points) -> Points:
    if not points or len(dict(points)) < len(points) or min(value for _, value in points) <= 0:
        raise ValueError("give a positive number, or [outdoor_c, value] pairs, one a temperature")
    return tuple(sorted(points))


Curve = Annotated[Points, BeforeValidator(_constant_as_curve), AfterValidator(_require_curve)]


class HeatPump(PumpLimits):
    """Curves are (outdoor_c, value) points, held flat past their ends."""

    capacity_kw: Curve
    cop: Curve = ((-15.0, 2.0), (-7.0, 2.6), (2.0, 3.3), (7.0, 4.0), (15.0, 5.0))
    # The share of full-load electric power that a running pump draws whatever its output.
    part_load_loss: float = Field(0.0, ge=0, lt=1)
    # Gentle heat needs cooler water: the share of electricity that this saves as output nears zero.
    low_flow_saving: float = Field(0.0, ge=0, le=0.6)

    def capacity_kw_at(self, outdoor_c: Floats) -> Floats:
        return _interpolate(self.capacity_kw, outdoor_c)

    @property
    def freezing_capacity_kw(self) -> float:
        """The one figure that stands for the pump's size."""
        return float(self.capacity_kw_at(np.zeros(())))

    def cop_at(self, outdoor_c: Floats) -> Floats:
        return _interpolate(self.cop, outdoor_c)

    def running_share(self, modulation: Floats) -> Floats:
        """The electric power while it runs steadily, as a share of that at full modulation."""
        compressor = modulation * (1 - self.low_flow_saving * (1 - modulation))
        return compressor + self.part_load_loss * (1 - compressor)

    def guard_limits(self) -> Limits:
        return Limits(**self.model_dump(include=set(PumpLimits.model_fields)))


def _interpolate(curve: Points, outdoor_c: Floats) -> Floats:
    return np.asarray(np.interp(outdoor_c, *np.transpose(curve)))


# A step at full heat uses one kWh, so that cost is price x heat, as in the Trans-SAC paper.
IDEAL_HEATER_KW = 4.0
IDEAL_HEATER = HeatPump(capacity_kw=((0.0, IDEAL_HEATER_KW),), cop=((0.0, 1.0),))
