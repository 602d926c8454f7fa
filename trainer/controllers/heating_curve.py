"""A heat pump left to itself: its flow temperature follows the weather, blind to price and room."""

from dataclasses import dataclass

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.trainer.sim.house import House

# Water this much warmer than the room gives off the pump's full output.
FULL_OUTPUT_SPAN_K = 30.0


@dataclass(frozen=True)
class HeatingCurve:
    """A perfectly commissioned curve: without sun, it holds the room at `level_c` for good."""

    house: House
    level_c: Floats | float

    def flow_c(self, outdoor_c: Floats) -> Floats:
        holding = self.house.holding_modulation(self.level_c, outdoor_c)
        return self.level_c + FULL_OUTPUT_SPAN_K * np.clip(holding, 0, 1)

    def reset(self, batch: int) -> None:
        return None

    def act(self, obs: Signals[Floats], carry: None) -> tuple[Signals[Floats], None]:
        wanted = modulation_for(self.flow_c(obs.outdoor_c[:, 0]), obs.indoor_c)
        return Signals(modulation=wanted[:, None]), None


def modulation_for(flow_c: Floats, indoor_c: Floats) -> Floats:
    """What it takes to keep the water at `flow_c`."""
    return np.clip((flow_c - indoor_c) / FULL_OUTPUT_SPAN_K, 0, 1)
