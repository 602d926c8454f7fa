"""The real steps that a plant has shown."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from heatpilot.shared.actuators import RUNNING_MODULATION, with_switches
from heatpilot.shared.steps import STEP_H
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.sim.conditions import Trajectory

NEUTRAL_LOWER_C = 18.0


class Recording(NamedTuple):
    """An unbroken run of N steps. Only the room and the electricity may be NaN, where unknown."""

    indoor_c: Tensor  # (N,), at the step's end
    applied: Tensor  # (N, 3)
    electricity_kwh: Tensor
    outdoor_c: Tensor
    solar_w_m2: Tensor
    lower_c: Tensor
    upper_c: Tensor
    price: Tensor

    @classmethod
    def of_run(cls, run: Trajectory) -> Self:
        """From a trajectory's first row."""
        applied = with_switches(run.get("applied", run.modulation[..., None]))
        return cls(
            *(torch.tensor(run.replace(applied=applied)[name][0]).float() for name in cls._fields)
        )

    @classmethod
    def of_log(cls, log: HouseLog) -> Self:
        """From a log. Its most heat counts as full modulation, and without a meter as full cost."""
        modulation = np.where(log.is_diverted, 0, log.heat)
        if log.heat_unit != "modulation":
            modulation = modulation / np.nanmax(modulation)
        electric_kw = modulation if log.electric_kw is None else log.electric_kw
        solar_w_m2 = np.zeros_like(modulation) if log.solar_w_m2 is None else log.solar_w_m2
        inputs = pd.DataFrame(np.c_[modulation, log.outdoor_c, solar_w_m2])
        is_known = inputs.notna().all(axis=1).to_numpy()
        modulation, outdoor_c, solar_w_m2 = inputs.interpolate(limit_direction="both").to_numpy().T
        running, flat = modulation > RUNNING_MODULATION, np.ones_like(modulation)
        columns = (
            np.where(is_known, np.append(log.indoor_c[1:], np.nan), np.nan),
            *(modulation, running, running),
            np.where(log.is_diverted, np.nan, electric_kw * STEP_H),
            *(outdoor_c, solar_w_m2, NEUTRAL_LOWER_C * flat, NEUTRAL_LOWER_C * flat, flat),
        )
        table = torch.tensor(np.column_stack(columns), dtype=torch.float32)
        return cls(table[:, 0], table[:, 1:4], *table[:, 4:].T)

    @property
    def steps(self) -> int:
        return len(self.indoor_c)

    def cut(self, first: int, end: int) -> "Recording":
        return Recording(*(series[first:end] for series in self))
