"""A heat pump left to itself: its flow temperature follows the weather, blind to price and room."""

from dataclasses import dataclass

import numpy as np
import torch

from heatpilot.shared.actor_file import Observation
from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import PumpState, limit_pump
from heatpilot.trainer.evaluation.closed_loop import Controller, run_closed_loop
from heatpilot.trainer.evaluation.scores import cold_kelvin_hours
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import (
    Conditions,
    Simulation,
    Trajectory,
    stack_rows,
    take_rows,
)

# Water this much warmer than the room gives off the pump's full output.
FULL_OUTPUT_SPAN_K = 30.0
_LEVELS_K = np.arange(-3, 3, 0.1)  # over the band's highest lower limit


@dataclass(frozen=True)
class HeatingCurve:
    """A perfectly commissioned curve: without sun, it holds the room at `level_c` for good."""

    house: House
    level_c: Floats | float

    def flow_c(self, outdoor_c: Floats) -> Floats:
        holding = self.house.holding_modulation(self.level_c, outdoor_c)
        return self.level_c + FULL_OUTPUT_SPAN_K * np.clip(holding, 0, 1)

    def controller(self, batch: int) -> Controller:
        pump = PumpState.at_rest(batch)

        def control(seen: Observation) -> Floats:
            nonlocal pump
            wanted = modulation_for(self.flow_c(seen.outdoor_c[:, 0]), seen.indoor_c)
            pump = limit_pump(self.house.heat_pump, pump, wanted)
            return pump.modulation

        return control


@torch.inference_mode()
def run_lowest_curve(house: House, conditions: Conditions, cold_hours: float) -> Trajectory:
    """The lowest level that leaves no more than so many kelvin-hours a week under the band."""
    weeks, levels_c = len(conditions.price), conditions.lower_c.max() + _LEVELS_K
    control = HeatingCurve(house, levels_c.repeat(weeks)).controller(len(levels_c) * weeks)
    simulation = Simulation(LinearPlant.of([house]), stack_rows([conditions] * len(levels_c)))
    runs = run_closed_loop(simulation, control)
    cold = cold_kelvin_hours(runs).reshape(-1, weeks).mean(axis=1)
    first = weeks * int(np.argmax(cold <= max(cold_hours, cold.min())))
    return take_rows(runs, slice(first, first + weeks))


def modulation_for(flow_c: Floats, indoor_c: Floats) -> Floats:
    """What it takes to keep the water at `flow_c`."""
    return np.clip((flow_c - indoor_c) / FULL_OUTPUT_SPAN_K, 0, 1)
