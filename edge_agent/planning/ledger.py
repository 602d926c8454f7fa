"""The accounts: what the pump cost, and what the model says that it would have cost left alone."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, with_config

from heatpilot.shared.steps import STEP_H

_KEPT_DAYS = 62
_DOUBTED_SHARE_OF_SAVING = 0.25


@dataclass(frozen=True)
class Sums:
    """Over the steps that had a price and a metered power."""

    hours: float = 0.0
    electricity_kwh: float = 0.0
    cost: float = 0.0
    baseline_cost: float = 0.0
    doubt: float = 0.0  # by how much the baseline may be off, whatever the saving

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass(frozen=True)
class Ledger:
    format: Literal[1] = 1
    since: str | None = None
    total: Sums = Sums()
    days: dict[str, Sums] = field(default_factory=dict)  # by local date, the oldest first


class Rates(NamedTuple):
    """What electricity costs the pump in one step."""

    spare_kw: float  # of PV, which costs what its export would have earned
    price: float
    export_price: float

    def cost(self, power_kw: float) -> float:
        bought_kw = max(power_kw - max(self.spare_kw, 0.0), 0.0)
        return STEP_H * (self.price * bought_kw + self.export_price * (power_kw - bought_kw))


class Load(NamedTuple):
    """The pump's power in one step. House and tank take turns, so PV covers each by itself."""

    house_kw: float
    tank_kw: float
    tank_share: float

    @property
    def mean_kw(self) -> float:
        return (1 - self.tank_share) * self.house_kw + self.tank_share * self.tank_kw

    def cost(self, rates: Rates) -> float:
        share = self.tank_share
        return (1 - share) * rates.cost(self.house_kw) + share * rates.cost(self.tank_kw)


def entered(ledger: Ledger, start: str, step: Sums) -> Ledger:
    """With the step that began at the local ISO time `start`."""
    date = start[:10]
    days = ledger.days | {date: ledger.days.get(date, Sums()) + step}
    if len(days) > _KEPT_DAYS:
        del days[next(iter(days))]
    return replace(ledger, since=ledger.since or start, total=ledger.total + step, days=days)


def statement(ledger: Ledger, currency: str | None, notes: list[str]) -> dict[str, Any]:
    """The payload of `savings`. Until a step has been counted, its figures are null."""
    total = _figures(ledger.total)
    return {
        "since": ledger.since,
        **(total if ledger.since else dict.fromkeys(total)),
        "currency": currency,
        "method": "modelled",
        "notes": notes,
        "days": [{"date": date, **_figures(sums)} for date, sums in ledger.days.items()],
    }


def _figures(sums: Sums) -> dict[str, float]:
    saving = sums.baseline_cost - sums.cost
    doubt = sums.doubt + _DOUBTED_SHARE_OF_SAVING * abs(saving)
    return {
        "cost": round(sums.cost, 3),
        "baseline_cost": round(sums.baseline_cost, 3),
        "saving": round(saving, 2),
        "saving_low": round(saving - doubt, 2),
        "saving_high": round(saving + doubt, 2),
        "electricity_kwh": round(sums.electricity_kwh, 1),
        "hours": sums.hours,
    }
