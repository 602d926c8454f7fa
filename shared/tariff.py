"""What a household pays for a kilowatt-hour, and what it is paid for one that it exports."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, NamedTuple, Self
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.schedule import WeeklyTimes
from heatpilot.shared.steps import STEP_S, STEPS_PER_HOUR, STEPS_PER_WEEK, hours_of_week
from heatpilot.shared.validation import Frozen

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES, start=1)
    for spelling in (name, name[:3], str(number))
}
_ALL_MONTHS = tuple(range(1, 13))
# Prices in these are a few tenths a kWh, so a fee of several units was meant in cents.
_CURRENCIES_WITH_CENTS = ("EUR", "GBP", "CHF", "USD")
_HIGHEST_FEE_IN_THOSE = 2.0


class LocalTimes(NamedTuple):
    """The local calendar at the start of each step."""

    month: Ints  # 1 to 12
    hour_of_week: Floats

    @classmethod
    def of_steps(cls, start_epoch_s: float, count: int, timezone: str) -> Self:
        zone = ZoneInfo(timezone)
        moments = (datetime.fromtimestamp(start_epoch_s + k * STEP_S, zone) for k in range(count))
        months = np.array([moment.month for moment in moments], dtype=int)
        return cls(months, hours_of_week(start_epoch_s, count, timezone))


def _month_numbers(given: object) -> list[int]:
    months = set()
    for span in given if isinstance(given, list | tuple) else str(given).split(","):
        ends = [_MONTH_NUMBERS.get(end.strip(), 0) for end in str(span).lower().split("-", 1)]
        if 0 in ends:
            raise ValueError(f'{span!r} is not a month; use "jan", "oct-mar" or [1, 2, 12]')
        months |= {(ends[0] - 1 + later) % 12 + 1 for later in range((ends[-1] - ends[0]) % 12 + 1)}
    if not months:
        raise ValueError("name at least one month")
    return sorted(months)


class FeePeriod(WeeklyTimes):
    """A fee that replaces the usual one at these times."""

    months: Annotated[tuple[int, ...], BeforeValidator(_month_numbers)] = _ALL_MONTHS
    fee_per_kwh: float


class Tariff(Frozen):
    """Import costs (spot x factor + fee) x VAT. The defaults leave a price as it is.

    Where periods overlap, the later one holds.
    """

    spot_factor: float = Field(1.0, ge=0)
    fee_per_kwh: float = 0.0
    vat_percent: float = Field(0.0, ge=0, le=100)
    # These are stored only where they are set, so that other houses keep their fingerprints.
    export_per_kwh: float = Field(0.0, exclude_if=lambda price: not price)
    export_spot_factor: float = Field(0.0, ge=0, le=2, exclude_if=lambda factor: not factor)
    currency: str | None = Field(None, pattern=r"^[A-Z]{3}$", exclude_if=lambda name: not name)
    periods: tuple[FeePeriod, ...] = Field((), max_length=200, exclude_if=lambda given: not given)

    @model_validator(mode="after")
    def _require_one_unit(self) -> Self:
        fees = [self.fee_per_kwh, *(period.fee_per_kwh for period in self.periods)]
        largest = max(map(abs, [*fees, self.export_per_kwh]))
        if self.currency in _CURRENCIES_WITH_CENTS and largest > _HIGHEST_FEE_IN_THOSE:
            raise ValueError(
                f"{largest:g} {self.currency} a kWh looks like cents; write {largest / 100:g}"
            )
        if not self.currency and self.export_per_kwh > _HIGHEST_FEE_IN_THOSE + 2 * max(fees):
            raise ValueError(
                f"export_per_kwh is far above the fee; if it is in cents, write "
                f"{self.export_per_kwh / 100:g}, and if not, name the currency"
            )
        return self

    def all_in(self, spot_per_kwh: Floats, times: LocalTimes | None = None) -> Floats:
        """The price of import. Without `times` it has the year's mean fee, for rough estimates."""
        fee: Floats | float = self.fee_per_kwh
        if self.periods and times is None:
            fee = float(_fee_table(self).mean())
        elif self.periods and times is not None:
            step = (times.hour_of_week * STEPS_PER_HOUR).astype(int) % STEPS_PER_WEEK
            fee = _fee_table(self)[times.month - 1, step]
        return (spot_per_kwh * self.spot_factor + fee) * (1 + self.vat_percent / 100)

    def export_price(self, spot_per_kwh: Floats) -> Floats:
        return spot_per_kwh * self.export_spot_factor + self.export_per_kwh


@lru_cache(maxsize=16)
def _fee_table(tariff: Tariff) -> Floats:
    """(12, steps of a week)."""
    fees = np.full((12, STEPS_PER_WEEK), tariff.fee_per_kwh)
    for period in tariff.periods:
        fees[np.ix_(np.array(period.months) - 1, period.steps_of_week())] = period.fee_per_kwh
    return fees
