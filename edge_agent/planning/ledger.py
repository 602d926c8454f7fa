"""The accounts: what the pump cost, and what the model says that it would have cost left alone."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import ConfigDict, with_config

from heatpilot.shared.steps import STEP_H

_KEPT_DAYS = 62
_DOUBTED_SHARE_OF_SAVING = 0.15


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


def cost_of(power_kw: float, spare_kw: float, price: float, export_price: float) -> float:
    """Of a step. Spare PV that the pump uses costs what its export would have earned."""
    bought_kw = max(power_kw - max(spare_kw, 0.0), 0.0)
    return STEP_H * (price * bought_kw + export_price * (power_kw - bought_kw))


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
