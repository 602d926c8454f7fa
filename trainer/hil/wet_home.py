"""A wet home for the harness: the plant that steps by the minute, with its tank, PV and meters."""

from typing import Any

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import PumpLimits
from heatpilot.shared.spec import Signals
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.hil.played_home import PlayedHome, PumpInputs
from heatpilot.trainer.hil.pump import SG_NORMAL, own_setting
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.wet.by_minute import MinuteWetPlant
from heatpilot.trainer.sim.wet.interface import sensor_errors
from heatpilot.trainer.sim.wet.scenarios import Outside, WetBatch

_HOUSEHOLD_SEED = 7004


def scenario_for(house: House, scenario: Scenario) -> Scenario:
    """A wet home has its own lever and curve, makes its own hot water, and does not break down."""
    if house.wet is None:
        return scenario
    lever = house.wet.output
    if "output" in scenario.model_fields_set and scenario.output != lever.kind:
        raise UserError(
            f"the scenario's output is {scenario.output}, but the house's is {lever.kind}; "
            "leave output out of the scenario"
        )
    unplayed = ("hot_water", "cooling", "pump_off")
    changes = {
        "output": lever.kind,
        "own_setting": lever.neutral if lever.kind in ("curve_shift", "power_cap") else None,
        "writes_per_day": lever.writes_per_day or scenario.writes_per_day,
        "applied_sensor": False,
        "daily_hot_water": False,
        "faults": tuple(fault for fault in scenario.all_faults() if fault.kind not in unplayed),
        "random_faults_seed": None,
        "long_faults_seed": None,
    }
    return scenario.model_copy(update=changes)


def wet_settings(house: House) -> dict[str, Any]:
    """The agent's tables for the levers and the tariff that the house file names."""
    assert house.wet is not None
    lever, tank = house.wet.output, house.wet.hot_water
    settings: dict[str, Any] = {"tariff": house.tariff.model_dump(mode="json"), "limits": {}}
    if lever.kind != "modulation":
        reset = {"neutral": 0} if lever.kind == "flow_temperature" else {}
        settings["output"] = lever.model_dump(exclude_none=True) | reset
    if tank:
        hygiene = {"hygiene_days": house.wet.hygiene_days}
        settings["hot_water"] = tank.model_dump(exclude_none=True) | hygiene
    return settings


def wet_home(house: House, season: Season, scenario: Scenario) -> PlayedHome:
    assert house.wet is not None
    rng = np.random.default_rng(_HOUSEHOLD_SEED)
    batch = WetBatch.of([house.wet_home()], Outside.of([season]), rng)
    conditions = batch.conditions.replace(spot_per_kwh=season.spot_per_kwh[None])
    is_read = np.broadcast_to(batch.has_sensors, (conditions.steps + 1, *batch.has_sensors.shape))
    never = np.zeros((conditions.steps + 1, 1, 2))
    errors = Signals(sensor_errors=sensor_errors(rng, is_read), is_overridden=never)
    # The agent has rationed its writes, so the pump takes whatever comes.
    limits, nothing = batch.levers.limits, 0 * batch.levers.limits.step
    limits = limits._replace(
        step=nothing, max_drop=nothing + 1e3, burst_writes=nothing + 1e9, pauses=nothing
    )
    plant = MinuteWetPlant(batch.home, batch.levers._replace(limits=limits))
    kind, own = scenario.output, own_setting(scenario)

    def pump(given: PumpInputs, obs: Signals[Floats]) -> Signals[Floats]:
        heating = np.nan if given.setting in (None, own) else given.setting or 0.0
        heating -= SG_NORMAL if kind == "sg_ready" else 0.0
        tank = np.nan if given.tank is None else given.tank
        return Signals(heating=np.array([heating]), tank=np.array([tank]))

    facts = house.name, PumpLimits(), season.start, conditions, plant, lambda: pump
    return PlayedHome(*facts, unseen=errors, tank=house.wet.hot_water)
