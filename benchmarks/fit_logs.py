"""Logs of simulated homes under an ordinary setback thermostat."""

from typing import Literal

import numpy as np
import pandas as pd

from heatpilot.shared.steps import STEPS_PER_DAY, hours_of_week
from heatpilot.trainer.data.generators.noise import red_noise
from heatpilot.trainer.data.local_time import STEP
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.sim.house import HEAT, House
from tests.support.logs import ENTITIES

# The last two give a fit little to go by: a steady room, and heat that follows only the weather.
Control = Literal["setback", "on/off setback", "no setback", "heating curve"]
DAY_C, NIGHT_C = 21.0, 18.0
UNLOGGED_DAYS = 3
_HABIT_STEPS = 16


def thermostat_log(
    house: House, season: Season, control: Control = "setback", occupants_k: float = 0.0
) -> pd.DataFrame:
    """21 degC from 06:00 to 22:00, else 18, read to 0.1 K. The season's first days are not logged.

    Occupants add heat that is not logged. `occupants_k` is its deviation, as a lasting rise.
    """
    a, b, c = (np.array(matrix) for _, matrix in house.dynamics)
    capacity_kw = house.heat_pump.capacity_kw_at(season.outdoor_c)
    hour = hours_of_week(season.start.timestamp(), len(season), season.timezone) % 24
    wanted_c = np.where((hour >= 6) & (hour < 22) | (control == "no setback"), DAY_C, NIGHT_C)
    by_curve = house.holding_modulation(DAY_C - 0.5, season.outdoor_c).clip(0, 1).round(3)
    # A proportional band of 1 K, or as much wider as an oversized heater needs to be steady.
    band_k = max(1.0, house.dynamics.step_response_k_per_kw(2)[-1] * capacity_kw.max())
    habits = red_noise(np.random.default_rng(0), (1, len(season)), _HABIT_STEPS)[0]
    unlogged_kw = habits * occupants_k / house.dynamics.steady_gains()[HEAT]

    outdoor_c = season.outdoor_c[:STEPS_PER_DAY].mean()
    holding_kw = house.holding_modulation(DAY_C - 1, outdoor_c) * capacity_kw[0]
    state = np.linalg.solve(np.eye(len(a)) - a, b @ [holding_kw, outdoor_c, 0, 1])
    read_c, modulation, integral = np.zeros(len(season)), np.zeros(len(season)), 0.0
    for step in range(len(season)):
        read_c[step] = round(c @ state, 1)
        under_k = wanted_c[step] - read_c[step]
        if control == "heating curve":
            modulation[step] = by_curve[step]
        elif control == "on/off setback":
            modulation[step] = under_k > (-0.25 if modulation[step - 1] else 0.25)
        else:
            modulation[step] = round(np.clip(integral + under_k / band_k, 0, 1), 3)
            integral += (modulation[step] - integral) / 8
        heat_kw = modulation[step] * capacity_kw[step] + unlogged_kw[step]
        state = a @ state + b @ [heat_kw, season.outdoor_c[step], season.solar_w_m2[step], 1]

    columns = read_c, season.outdoor_c.round(1), season.solar_w_m2.round(), modulation
    times = pd.date_range(season.start, periods=len(season), freq=STEP)
    return pd.DataFrame(np.transpose(columns), times, ENTITIES)[UNLOGGED_DAYS * STEPS_PER_DAY :]
