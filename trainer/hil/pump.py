"""An ordinary heat pump with a weather curve, which takes one kind of output.

It is written apart from the agent's idea of a pump: its emitters are not linear, its curve is a
straight line that may be set wrong, and none of its figures is the agent's.
"""

from typing import Any

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import PumpState, limit_pump
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.hil.played_home import PumpInputs
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.sim.house import House

_FLOW_RESET, _FULL_POWER_PERCENT = 0.0, 100.0
SG_BLOCK, SG_NORMAL, SG_RECOMMEND = 1.0, 2.0, 3.0
_SG_RECOMMEND_K = 3.5
# The flow over the room at which the emitters give off all that the pump makes, at 0 °C outdoors.
_FULL_OUTPUT_K, _EMITTER_EXPONENT = 26.0, 1.25
_HIGHEST_FLOW_C = 55.0
_CURVE_POINTS_C = np.array([-8.0, 10.0])
_CURVE_MARGIN_K = 0.7
_HEATING_LIMIT_C = 16.5


def own_setting(scenario: Scenario) -> float | None:
    """What the owner has set. Plain modulation has no such value."""
    by_default = {
        "flow_temperature": _FLOW_RESET,
        "curve_shift": 0.0,
        "power_cap": _FULL_POWER_PERCENT,
        "sg_ready": SG_NORMAL,
    }
    return by_default.get(scenario.output) if scenario.own_setting is None else scenario.own_setting


def output_settings(scenario: Scenario) -> dict[str, Any]:
    """What an owner would put under [output], who knows little of this pump."""
    if scenario.output == "modulation":
        return {}
    settings: dict[str, Any] = {"kind": scenario.output, "writes_per_day": scenario.writes_per_day}
    if scenario.output == "flow_temperature":
        settings |= {"neutral": _FLOW_RESET, "highest": 50}
    return settings | ({"refresh_s": 30} if scenario.refresh else {})


class SimulatedPump:
    def __init__(self, scenario: Scenario, house: House) -> None:
        self._kind, self._limits = scenario.output, house.heat_pump
        self._capacity_kw = house.heat_pump.freezing_capacity_kw
        self._own_shift_k = scenario.own_setting or 0.0
        self._state, self._mean_outdoor_c = PumpState.at_rest(), np.nan

        bands = (house.schedule, *house.schedule.periods)
        room_c = max(band.lower_c for band in bands) + _CURVE_MARGIN_K + scenario.curve_error_k
        needed = house.holding_modulation(room_c, _CURVE_POINTS_C).clip(0.0, None)
        needed *= house.heat_pump.capacity_kw_at(_CURVE_POINTS_C) / self._capacity_kw
        flows_c = room_c + _FULL_OUTPUT_K * needed ** (1 / _EMITTER_EXPONENT)
        self._slope, self._flow_at_zero_c = np.polyfit(_CURVE_POINTS_C, flows_c, 1)
        self._slope *= scenario.curve_steepness

    def __call__(self, given: PumpInputs, obs: Signals[Floats]) -> Signals[Floats]:
        modulation = self.run(given.setting, obs.indoor_c[0], obs.outdoor_c[0, 0], given.cap)
        return Signals(modulation=np.array([[modulation]]))

    def run(self, setting: float | None, indoor_c: float, outdoor_c: float, cap: float) -> float:
        """The modulation over the coming step. With no `setting` it follows its own curve."""
        if np.isnan(self._mean_outdoor_c):
            self._mean_outdoor_c = outdoor_c
        self._mean_outdoor_c += (outdoor_c - self._mean_outdoor_c) / STEPS_PER_DAY
        if self._kind == "modulation" and setting is not None:
            modulation = min(max(setting, 0.0), 1.0, cap)
            self._state = PumpState(np.array(modulation), self._state.steps_since_switch)
            return modulation

        flow_c = self._flow_at_zero_c + self._slope * outdoor_c
        is_on = self._mean_outdoor_c < _HEATING_LIMIT_C
        if self._kind == "flow_temperature" and setting not in (None, _FLOW_RESET):
            flow_c, is_on = setting, True
        elif self._kind == "curve_shift" and setting is not None:
            flow_c += setting - self._own_shift_k
        elif self._kind == "power_cap" and setting is not None:
            cap = min(cap, setting / _FULL_POWER_PERCENT)
        elif self._kind == "sg_ready":
            flow_c += _SG_RECOMMEND_K if setting == SG_RECOMMEND else 0.0
            is_on &= setting != SG_BLOCK
        over_room_k = max(min(flow_c, _HIGHEST_FLOW_C) - indoor_c, 0.0) if is_on else 0.0
        heat_kw = self._capacity_kw * (over_room_k / _FULL_OUTPUT_K) ** _EMITTER_EXPONENT
        wanted = np.minimum(heat_kw / self._limits.capacity_kw_at(np.array(outdoor_c)), 1.0)
        self._state = limit_pump(self._limits, self._state, wanted, cap)
        return float(self._state.modulation)
