"""The real steps that a plant has shown."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from heatpilot.shared.actor_file import Observation
from heatpilot.shared.actuators import RUNNING_MODULATION
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H
from heatpilot.trainer.data.logs.house_log import HouseLog

NEUTRAL_LOWER_C = 18.0


class Record(NamedTuple):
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
    def of_step(cls, before: Observation, electricity_kwh: float, after: Observation) -> Floats:
        """One row, for `of_rows`."""
        now = before.outdoor_c, before.solar_w_m2, before.lower_c, before.upper_c, before.price
        slots = [series[0, 0] for series in now]
        return np.array([after.indoor_c[0], *after.applied[0], electricity_kwh, *slots])

    @classmethod
    def of_rows(cls, rows: Sequence[Floats]) -> Self:
        table = torch.tensor(np.array(rows), dtype=torch.float32)
        return cls(table[:, 0], table[:, 1:4], *table[:, 4:].T)

    @classmethod
    def of_log(cls, log: HouseLog) -> Self:
        """The most heat in the log counts as full modulation. Without a meter, so does its cost."""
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
        return cls.of_rows(list(np.column_stack(columns)))

    @property
    def steps(self) -> int:
        return len(self.indoor_c)

    def cut(self, first: int, end: int) -> "Record":
        return Record(*(series[first:end] for series in self))
