"""A heat pump that obeys one kind of output, and follows its own curve when left alone."""

from typing import Any

import numpy as np

from heatpilot.shared.guard import PumpState, limit_pump
from heatpilot.shared.topics import OutputKind
from heatpilot.trainer.baselines.heating_curve import HeatingCurve, modulation_for
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.plants.house import House

NEUTRAL = {"flow_temperature": 0.0, "curve_shift": 0.0, "power_cap": 100.0, "sg_ready": 2.0}
_SG_BLOCK, _SG_RECOMMEND, _SG_RECOMMEND_K = 1.0, 3.0, 5.0
_CURVE_MARGIN_K = 0.5
# A cap can only take heat away, so the curve under it is set high.
_CAP_HEADROOM_K = 5.0


def curve_level_c(house: House) -> float:
    bands = (house.schedule, *house.schedule.periods)
    return max(band.lower_c for band in bands) + _CURVE_MARGIN_K


def output_settings(scenario: Scenario, house: House) -> dict[str, Any]:
    """What an agent needs under [output] to drive this pump."""
    if scenario.output == "modulation":
        return {}
    settings = {"kind": scenario.output, "writes_per_day": scenario.writes_per_day}
    settings |= {"neutral": 0, "highest": 50} if scenario.output == "flow_temperature" else {}
    settings |= {"refresh_s": 30} if scenario.refresh else {}
    return settings | {"curve_room_c": min(max(curve_level_c(house), 15), 26)}


class SimulatedPump:
    def __init__(self, kind: OutputKind, house: House) -> None:
        self.kind = kind
        self.setting = NEUTRAL.get(kind, 0.0)
        self._curve = HeatingCurve(house, curve_level_c(house))
        self._limits = house.heat_pump
        self._state = PumpState.at_rest()

    def run(self, indoor_c: float, outdoor_c: float) -> float:
        """The modulation over the coming step."""
        if self.kind == "modulation":
            return min(max(self.setting, 0.0), 1.0)
        flow_c, cap = self._curve.flow_c(np.array(outdoor_c)), 1.0
        if self.kind == "flow_temperature" and self.setting != NEUTRAL[self.kind]:
            flow_c = np.array(self.setting)
        elif self.kind == "curve_shift":
            flow_c = flow_c + self.setting
        elif self.kind == "power_cap":
            flow_c, cap = flow_c + _CAP_HEADROOM_K, self.setting / 100
        elif self.kind == "sg_ready":
            flow_c = flow_c + _SG_RECOMMEND_K * (self.setting == _SG_RECOMMEND)
            cap = float(self.setting != _SG_BLOCK)
        wanted = np.minimum(modulation_for(flow_c, np.array(indoor_c)), cap)
        self._state = limit_pump(self._limits, self._state, wanted)
        return float(self._state.modulation)
