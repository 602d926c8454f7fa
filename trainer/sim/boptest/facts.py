"""What BOPTEST publishes about `bestest_hydronic_heat_pump`. The twin and the client share it."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.shared.arrays import Floats
from heatpilot.shared.schedule import Period, Schedule
from heatpilot.shared.validation import UserError

PeriodName = Literal["peak", "typical"]
TariffName = Literal["constant", "dynamic", "highly_dynamic"]
NameT = TypeVar("NameT", PeriodName, TariffName)

AREA_M2 = 192.0
YEAR_DAYS = 365
PERIOD_DAYS = 14
WARM_UP_DAYS = 7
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


class Kpis(NamedTuple):
    """BOPTEST's KPIs since the start, under its own names."""

    cost_tot: float  # EUR/m2
    tdis_tot: float  # K h
    ener_tot: float  # kWh/m2
    emis_tot: float  # kg CO2/m2
    pele_tot: float  # kW/m2


def period_named(text: str) -> PeriodName:
    return _named(text, TEST_DAYS, "period")


def tariff_named(text: str | None) -> TariffName:
    return "highly_dynamic" if text is None else _named(text, PRICE_POINTS, "tariff")


def _named(text: str, names: Iterable[NameT], kind: str) -> NameT:
    """BOPTEST's own name for a period will do too."""
    plain = re.sub("[ -]", "_", str(text).strip().lower())
    plain = plain.removesuffix("_day").removesuffix("_heat")
    for name in names:
        if name == plain:
            return name
    raise UserError(f"{text!r} is no {kind}; give {' or '.join(names)}")


def hour_of_week(time_s: Floats) -> Floats:
    """Hours since Monday. Time 0 is Tuesday 1 January, 00:00, and clocks never change."""
    return (time_s / 3600 + 24) % 168


def is_occupied(time_s: Floats) -> Floats:
    hour = hour_of_week(time_s)
    return 1.0 - ((hour < 5 * 24) & (hour % 24 >= 7) & (hour % 24 < 20))


def checked_commands(commands: Floats) -> Floats:
    """The commands (B, A), clipped to 0..1 as BOPTEST would. Its check lets a NaN through."""
    if commands.shape[1] not in (1, ALL_ACTUATORS) or not np.isfinite(commands).all():
        raise ValueError(f"a command is 1 or {ALL_ACTUATORS} finite numbers, not {commands[0, :5]}")
    return np.minimum(np.maximum(commands, 0.0), 1.0)
