"""What BOPTEST publishes about `bestest_hydronic_heat_pump`. The twin and the client share it."""

from math import isfinite
from typing import Literal, NamedTuple

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.schedule import Period, Schedule
from heatpilot.trainer.plants.black_box import ALL_ACTUATORS

PeriodName = Literal["peak", "typical"]
TariffName = Literal["constant", "dynamic", "highly_dynamic"]

AREA_M2 = 192.0
DAY_S = 86_400
YEAR_DAYS = 365
WARM_UP_DAYS = 7
ZERO_C_K = 273.15
TEST_DAYS: dict[PeriodName, range] = {"peak": range(16, 30), "typical": range(108, 122)}
PRICE_POINTS: dict[TariffName, str] = {
    "constant": "PriceElectricPowerConstant",
    "dynamic": "PriceElectricPowerDynamic",
    "highly_dynamic": "PriceElectricPowerHighlyDynamic",
}
# The compressor runs above this speed. Fan and pump run from a half up.
LOWEST_SPEED = 0.01
SWITCH_ON = 0.5

# The occupants leave at 07:00, but BOPTEST scores their band for another quarter-hour.
SCHEDULE = Schedule(
    lower_c=21,
    upper_c=24,
    periods=(Period(days=("weekdays",), start="07:15", end="20:00", lower_c=15, upper_c=30),),
)


class Totals(NamedTuple):
    """BOPTEST's KPIs since the start, under its own names."""

    cost_tot: float  # EUR/m2
    tdis_tot: float  # K h
    ener_tot: float  # kWh/m2
    emis_tot: float  # kg CO2/m2
    pele_tot: float  # kW/m2


def hour_of_week(time_s: Floats) -> Floats:
    """Time 0 is Tuesday 1 January, 00:00, and clocks never change."""
    return (time_s / 3600 + 24) % 168


def is_occupied(time_s: Floats) -> Floats:
    hour = hour_of_week(time_s)
    return 1.0 - ((hour < 5 * 24) & (hour % 24 >= 7) & (hour % 24 < 20))


def checked_command(command: Floats) -> list[float]:
    """Clipped to 0..1, as BOPTEST would. Its own check lets a NaN through."""
    values = np.asarray(command, dtype=float).ravel().tolist()
    if len(values) not in (1, ALL_ACTUATORS) or not all(map(isfinite, values)):
        raise ValueError(f"a command is 1 or {ALL_ACTUATORS} finite numbers, not {values[:5]}")
    return [min(max(value, 0.0), 1.0) for value in values]
