"""What an actor for a wet home reads and drives: actor format 2. docs/formats.md describes it."""

from types import ModuleType

import numpy as np

from heatpilot.shared.levers import LONGEST_PAUSE_STEPS, Array, Lever, LeverLimits, LeverState
from heatpilot.shared.spec import Signal, Spec, format_1_spec
from heatpilot.shared.steps import HORIZON_SLOTS

# A lever's kind reaches the actor as its place in one of these.
HEATING_KINDS = ("curve_shift", "flow_temperature", "modulation", "power_cap", "sg_ready")
TANK_KINDS = ("none", "tank_c", "tank_charge")
LEVER_COLUMNS = ("kind", "value", "lowest", "highest", "neutral", "step", "spent", "paused")
NO_TANK_LEVER = Lever(kind="tank_c")

OPTIONAL_READINGS = {
    "flow_c": "degC",
    "tank_c": "degC",
    "power_w": "W",
    "heat_w": "W",
    "pv_w": "W",
    "grid_w": "W",
    "hot_water": "",
}

_SLOTS, _COLUMNS = (HORIZON_SLOTS,), (len(LEVER_COLUMNS),)
# It has no fixed levers: their kinds and ranges are inputs.
WET_SPEC = Spec(
    inputs=(
        *(signal for signal in format_1_spec().inputs if signal.name != "applied"),
        Signal(name="export_price", unit="per kWh", shape=_SLOTS),
        Signal(name="pv_forecast_w", unit="W", shape=_SLOTS, optional=True),
        *(Signal(name=name, unit=unit, optional=True) for name, unit in OPTIONAL_READINGS.items()),
        Signal(name="heating_lever", shape=_COLUMNS),
        Signal(name="tank_lever", shape=_COLUMNS),
    ),
    outputs=(
        Signal(name="heating"),
        Signal(name="tank"),
        Signal(name="modulation", shape=(1,)),
        Signal(name="stored_heat_k", unit="K"),
    ),
    levers={},
    network="wet-1",
)


def is_wet(spec: Spec) -> bool:
    """Whether an actor has these inputs and outputs, whatever its network."""
    names = [signal.name for signal in (*spec.inputs, *spec.outputs)]
    return names == [signal.name for signal in (*WET_SPEC.inputs, *WET_SPEC.outputs)]


def lever_reading(
    kind: Array, limits: LeverLimits, state: LeverState, xp: ModuleType = np
) -> Array:
    """(..., 8): an actor's input for a lever. Each argument has the shape of `state.value`."""
    spent = state.spent_writes / limits.burst_writes
    paused = state.pause_steps / LONGEST_PAUSE_STEPS
    range_ = limits.lowest, limits.highest, limits.neutral, limits.step
    return xp.stack([kind, state.value, *range_, spent, paused], -1)
