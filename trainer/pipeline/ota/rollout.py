"""Over-the-air updates: sends each site a signed manifest, and collects its update status."""

import hashlib
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from heatpilot.shared import orders, topics
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.ids import short_id
from heatpilot.shared.orders import Manifest, Refusal, UpdateStatus
from heatpilot.shared.validation import UserError, read_bytes
from heatpilot.trainer.pipeline.ota.connection import OperatorClient, printable
from heatpilot.trainer.pipeline.ota.keys import public_text
from heatpilot.trainer.pipeline.ota.targets import NAME_RULE, is_site

_MAX_STATUS_BYTES = 10_000
_ECHO_S = 2.0


class SiteResult(NamedTuple):
    site: str
    outcome: str
    actor: str | None  # the one in charge, as the site last said
    reason: str = ""

    @property
    def is_done(self) -> bool:
        return self.outcome in ("running", "rolled_back")


class UpdateCampaign:
    """One publication or rollback. `report` hears each site's result as soon as it is known."""

    def __init__(
        self,
        connection: OperatorClient,
        key: Ed25519PrivateKey,
        report: Callable[[SiteResult], None],
    ) -> None:
        self._connection, self._key, self._report = connection, key, report
        self._public_key = public_text(key)
        self._manifests: dict[str, bytes] = {}  # as the broker holds them
        self._statuses: dict[str, UpdateStatus] = {}
        self._is_online: dict[str, bool] = {}
        self._awaited: dict[str, bytes] = {}
        self._results: dict[str, SiteResult] = {}
        connection.listener = self._hear

    def publish(self, actors: Mapping[str, Path], wait_s: float) -> list[SiteResult]:
        for site in self._look_up(actors):
            try:
                actor = read_actor(actors[site])
            except UserError as error:
                self._conclude(site, "not_sent", str(error))
                continue
            last, actor_id = self._last_manifest(site), short_id(actor)
            withdrawn = [old for old in last.withdrawn if old != actor_id] if last else []
            self._send(site, last, withdrawn, actor)
        return self._collect(wait_s)

    def roll_back(
        self, sites: Sequence[str], wait_s: float, *, all_the_way: bool
    ) -> list[SiteResult]:
        """Withdraws the actor of the last manifest. A repeat withdraws no other."""
        for site in self._look_up(sites):
            if not (last := self._last_manifest(site)):
                self._conclude(site, "not_sent", "nothing was rolled out to it with this key")
                continue
            kept = self._statuses.get(site, UpdateStatus()).kept if all_the_way else ()
            self._send(site, last, [*last.withdrawn, *kept, *filter(None, [last.actor_id])], b"")
        return self._collect(wait_s)

    def _look_up(self, sites: Iterable[str]) -> list[str]:
        valid = []
        for site in sites:
            if is_site(site):
                valid.append(site)
            else:
                self._conclude(printable(site), "not_sent", NAME_RULE)
        self._connection.subscribe(valid, (topics.ORDER, topics.ANSWER, topics.AVAILABILITY))
        return valid

    def _last_manifest(self, site: str) -> Manifest | None:
        """The site's last manifest with our signature. Its copy serves if the broker has none."""
        echo = self._statuses.get(site, UpdateStatus()).accepted.encode()
        found = []
        for message in {self._manifests.get(site, b""), echo} - {b""}:
            with suppress(Refusal):
                manifest = orders.read_unverified(message)
                orders.require_signature(message, self._public_key)
                if manifest.site == site:
                    found.append(manifest)
        return max(found, key=lambda manifest: manifest.sequence, default=None)

    def _send(
        self, site: str, last: Manifest | None, withdrawn: Sequence[str], actor: bytes
    ) -> None:
        manifest = Manifest(
            site=site,
            sequence=max(time.time_ns() // 1_000_000, last.sequence + 1 if last else 1),
            sha256=hashlib.sha256(actor).hexdigest() if actor else None,
            size=len(actor),
            withdrawn=tuple(dict.fromkeys(withdrawn))[-orders.MOST_WITHDRAWN :],
        )
        self._awaited[site] = message = orders.sign(manifest, self._key)
        self._connection.retain(site, topics.ACTOR, actor)
        self._connection.retain(site, topics.ORDER, message)

    def _collect(self, wait_s: float) -> list[SiteResult]:
        self._connection.settle()
        # MQTT 3.1.1 acknowledges even what an ACL drops, so only the echo shows that it is held.
        self._connection.wait(lambda: not self._awaited or self._holds_any(), _ECHO_S)
        if self._holds_any():
            self._connection.wait(lambda: not self._awaited, wait_s)
        for site in list(self._awaited):
            self._conclude(site, *self._why_unanswered(site))
        # A site that has its actor no longer needs the broker to hold it.
        for result in self._results.values():
            if result.outcome == "running":
                self._connection.retain(result.site, topics.ACTOR, b"")
        self._connection.settle()
        return sorted(self._results.values())

    def _holds_any(self) -> bool:
        return any(map(self._is_held, self._awaited))

    def _is_held(self, site: str) -> bool:
        return self._manifests.get(site) == self._awaited[site]

    def _why_unanswered(self, site: str) -> tuple[str, str]:
        if not self._is_held(site):
            return "not_sent", "the broker dropped the order; check the login and its ACL"
        if site not in self._is_online:
            return "pending", "never seen on this broker; check the name"
        if not self._is_online[site]:
            return "pending", "offline; it gets the order when it returns"
        if site not in self._statuses:
            return "no_answer", "online, but it has no operator_key, or the ACL drops its answers"
        if self._statuses[site].outcome == "waiting":
            return "pending", "the order reached it, but not the actor; check the broker's ACL"
        return "no_answer", "none in time; the order stands, and `heatpilot health` shows its actor"

    def _hear(self, site: str, name: str, payload: bytes) -> None:
        if name == topics.ORDER:
            self._manifests[site] = payload[: orders.MAX_ORDER_BYTES + 1]
        elif name == topics.AVAILABILITY:
            self._is_online[site] = payload == b"online"
        else:
            try:
                status = UpdateStatus.model_validate_json(payload[:_MAX_STATUS_BYTES])
            except ValueError:
                return
            self._statuses[site] = status
            is_awaited = site in self._awaited and status.outcome != "waiting"
            if is_awaited and status.order == short_id(self._awaited[site]):
                self._conclude(site, status.outcome, status.reason)

    def _conclude(self, site: str, outcome: str, reason: str) -> None:
        self._awaited.pop(site, None)
        actor = self._statuses.get(site, UpdateStatus()).actor
        self._results[site] = result = SiteResult(site, outcome, actor, printable(reason))
        self._report(result)


def read_actor(path: Path) -> bytes:
    """An actor file's content. One that an agent would refuse is refused here."""
    content = read_bytes(path, orders.MAX_SENT_ACTOR_BYTES)
    _try_once(content, path)
    return content


@lru_cache(maxsize=1)
def _try_once(content: bytes, path: Path) -> None:
    ActorFile(content, path)
