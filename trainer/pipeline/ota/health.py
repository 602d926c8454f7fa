"""The fleet's health, from what its sites have left on the broker."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from heatpilot.shared import topics
from heatpilot.shared.steps import STEP_S
from heatpilot.trainer.pipeline.ota.connection import OperatorClient, printable
from heatpilot.trainer.pipeline.ota.targets import is_site

# Worst first.
Condition = Literal["cold", "offline", "missing", "silent", "fallback", "warning", "healthy"]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
_OVERDUE_S = STEP_S + 300
_MAX_STATUS_BYTES = 20_000
_MOST_SHOWN = 5

Text = Annotated[str, AfterValidator(printable)]


class _Status(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    time: AwareDatetime
    sent_s: float | None = Field(None, ge=0, le=1e11)
    mode: Text
    cause: Text = ""
    actor: Text | None = None
    indoor_c: float | None = None
    under_band_k: float = Field(0.0, le=1000)
    problems: list[Text] = Field(default_factory=list)


class SiteHealth(NamedTuple):
    site: str
    condition: Condition
    detail: str
    mode: str | None = None
    actor: str | None = None
    indoor_c: float | None = None
    age_s: int | None = None
    problems: Sequence[str] = ()


def survey(connection: OperatorClient, expected: Sequence[str]) -> list[SiteHealth]:
    """The health of the expected sites, or else of all that the broker knows. Worst first."""
    sites = list(expected or filter(is_site, connection.list_sites()))
    heard: defaultdict[str, dict[str, bytes]] = defaultdict(dict)

    def hear(site: str, name: str, payload: bytes) -> None:
        heard[name][site] = payload[:_MAX_STATUS_BYTES]

    connection.listener = hear
    connection.subscribe(list(filter(is_site, sites)), (topics.AVAILABILITY, topics.STATUS))
    availability, status, now_s = heard[topics.AVAILABILITY], heard[topics.STATUS], time.time()
    fleet = (health_of(printable(s), availability.get(s), status.get(s), now_s) for s in sites)
    return sorted(fleet, key=lambda health: (CONDITIONS.index(health.condition), health.site))


def health_of(
    site: str, availability: bytes | None, payload: bytes | None, now_s: float
) -> SiteHealth:
    """A site's health, from its retained availability and status."""
    if not availability and not payload:
        return SiteHealth(site, "missing", "never seen on this broker")
    is_online = availability == b"online"
    try:
        status = _Status.model_validate_json(payload or b"")
    except ValueError:
        detail = "its status cannot be read" if payload else "it has sent no status"
        return SiteHealth(site, "silent" if is_online else "offline", detail)
    # `time` may be a played clock's, and is all that an older agent sends.
    age_s = round(now_s - (status.sent_s or status.time.timestamp()))
    condition, detail = _condition(status, is_online, age_s)
    facts = (status.mode, status.actor, status.indoor_c, age_s, status.problems)
    return SiteHealth(site, condition, detail, *facts)


def _condition(status: _Status, is_online: bool, age_s: int) -> tuple[Condition, str]:
    if not is_online or age_s > _OVERDUE_S:
        return "silent" if is_online else "offline", f"last decision {_span(age_s)} ago"
    if status.under_band_k > topics.COLD_K:
        return "cold", f"{status.under_band_k:.1f} K under the band, in mode {status.mode}"
    problems = printable("; ".join(status.problems))
    if status.mode == "fallback":
        return "fallback", problems or status.cause
    if age_s < -_OVERDUE_S:
        return "warning", f"its clock is {_span(-age_s)} ahead"
    return ("warning", problems) if status.problems else ("healthy", "")


def _span(seconds: int) -> str:
    if seconds < 2 * 3600:
        return f"{max(seconds, 0) // 60} min"
    return f"{seconds // 3600} h" if seconds < 2 * 86400 else f"{seconds // 86400} days"


def count(fleet: Sequence[SiteHealth]) -> dict[str, int]:
    counts = Counter(health.condition for health in fleet)
    return {condition: counts[condition] for condition in CONDITIONS}


def summary(fleet: Sequence[SiteHealth], most_rows: int | None) -> Iterator[str]:
    """The lines of a screenful, for any size of fleet. Without `most_rows`, each site has one."""
    conditions = ", ".join(f"{n:,} {condition}" for condition, n in count(fleet).items() if n)
    yield f"{len(fleet):,} {'site' if len(fleet) == 1 else 'sites'}: {conditions}"
    yield "Modes:  " + _commonest(Counter(health.mode for health in fleet if health.mode))
    yield "Actors: " + _commonest(Counter(health.actor for health in fleet if health.actor))
    # A problem names its site's own topic, which would make each look different.
    problems = Counter(
        problem
        for health in fleet
        for problem in {re.sub(r"heatpilot/[\w-]+/", "", text) for text in health.problems}
    )
    if shared := [(text, n) for text, n in problems.most_common(_MOST_SHOWN) if n > 1]:
        yield "\nProblems that sites share:"
        yield from (f"{n:>7,}  {text}" for text, n in shared)

    is_long = most_rows is not None and len(fleet) > most_rows
    rows = [health for health in fleet if health.condition != "healthy" or not is_long]
    width = max((len(health.site) for health in rows[:most_rows]), default=0)
    if rows:
        yield ""
    for site, condition, detail, _, actor, *_ in rows[:most_rows]:
        yield f"{site:{width}}  {condition:8}  {actor or '-':12.12}  {detail}".rstrip()
    if most_rows is not None and len(rows) > most_rows:
        yield f"and {len(rows) - most_rows:,} more that need attention; `all=` lists every site"


def _commonest(counts: Counter[str]) -> str:
    parts = [f"{name:.20} ({n:,})" for name, n in counts.most_common(_MOST_SHOWN)]
    if len(counts) > _MOST_SHOWN:
        parts.append(f"and {len(counts) - _MOST_SHOWN:,} more")
    return ", ".join(parts) or "none"
