"""Follows an operator's orders. The slow vetting runs on a thread, while decisions go on."""

import logging
import threading
import time
from queue import SimpleQueue
from typing import NamedTuple

from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.ota import verify
from heatpilot.edge_agent.ota.actor_store import ActorStore, UpdateRecord
from heatpilot.edge_agent.setup import ActorWatch
from heatpilot.edge_agent.store import Store
from heatpilot.shared import topics
from heatpilot.shared.ids import short_id
from heatpilot.shared.orders import Manifest, Outcome, Refusal, UpdateStatus, read_unverified

_KEPT_ACTORS = 2
_REST_AFTER_REFUSAL_S = 0.5

log = logging.getLogger(__name__)


class _Vetted(NamedTuple):
    order: Manifest
    message: bytes
    actor: bytes


class _Objection(NamedTuple):
    order: str
    outcome: Outcome
    reason: str


class Updater:
    """Only `advance` changes the actor, and the control loop calls it between decisions."""

    def __init__(self, actors: ActorWatch, store: Store, operator_key: str) -> None:
        self._site, self._key, self._actor_store = (
            actors.settings.site,
            operator_key,
            ActorStore(store),
        )
        self.actors = actors
        self._record: UpdateRecord
        self._take_first_usable(self._actor_store.load(operator_key))
        self._objection: _Objection | None = None
        self._order = self._actor = b""
        self._has_news = False
        self._fault: str | None = None  # for which the actor in charge is to be withdrawn
        self._verdicts: SimpleQueue[_Vetted | _Objection] = SimpleQueue()
        self._is_vetting = False
        self._rest_until_s = 0.0

    @property
    def is_busy(self) -> bool:
        return self._is_vetting or self._has_news or self._fault is not None

    @property
    def in_charge(self) -> str | None:
        """The id of the rolled-out actor, if one is running."""
        return next(iter(self._record.kept), None)

    @property
    def sequence(self) -> int:
        return self._record.sequence

    @property
    def answer(self) -> UpdateStatus:
        record = self._record
        last = short_id(record.accepted.encode()) if record.accepted else None
        order, outcome, reason = self._objection or (last, record.outcome, record.reason)
        return UpdateStatus(
            order=order,
            outcome=outcome,
            reason=reason,
            actor=self.actors.setup.actor_id,
            kept=record.kept,
            accepted=record.accepted,
        )

    @property
    def problem(self) -> str | None:
        latest = self._objection or self._record
        return f"roll-out {latest.outcome}: {latest.reason}" if latest.reason else None

    def hear(self, message: Message) -> None:
        if message.topic.endswith(topics.ORDER):
            self._order = message.payload
        else:
            self._actor = message.payload
        self._has_news = True

    def withdraw(self, fault: str) -> None:
        if self.in_charge:
            self._fault = fault

    def advance(self) -> bool:
        """Does what is due, short of waiting for a verify. Whether the answer has changed."""
        if self._fault and self.in_charge:
            self._step_back(_without(self._record, self.in_charge, self._fault))
        elif not self._verdicts.empty():
            self._is_vetting = False
            self._heed(self._verdicts.get())
        else:
            return self._look_at_news()
        log.info("%s", self.problem or f"roll-out: actor {self.actors.setup.actor_id} in charge")
        return True

    def _look_at_news(self) -> bool:
        if self._is_vetting or not self._has_news or time.monotonic() < self._rest_until_s:
            return False
        self._has_news = False
        # The broker repeats the last order at each connection.
        if self._order in (b"", self._record.accepted.encode()):
            objection, self._objection = self._objection, None
            return objection is not None
        self._is_vetting, news = True, (self._order, self._actor)
        threading.Thread(target=lambda: self._verdicts.put(self._vet(*news)), daemon=True).start()
        return False

    def _vet(self, message: bytes, actor: bytes) -> _Vetted | _Objection:
        try:
            order = read_unverified(message)
            verify.require_fit(order, self._site, self.sequence)
            if order.actor_id and not actor:
                return _Objection(short_id(message), "waiting", "its actor is not on the broker")
            if order.actor_id:
                verify.require_ordered(order, actor)
            verify.vet(message, actor if order.actor_id else b"", self._key)
        except Exception as error:  # Refusal as a rule; the thread must always bring a verdict
            return _refused(message, error)
        return _Vetted(order, message, actor)

    def _heed(self, verdict: _Vetted | _Objection) -> None:
        if isinstance(verdict, _Objection):
            self._objection, self._rest_until_s = verdict, time.monotonic() + _REST_AFTER_REFUSAL_S
            return
        order, message, actor = verdict
        kept = [old for old in self._record.kept if old not in order.withdrawn]
        record = UpdateRecord(
            operator_key=self._key,
            sequence=order.sequence,
            accepted=message.decode(),
            outcome="running" if order.actor_id else "rolled_back",
            kept=tuple(filter(None, dict.fromkeys([order.actor_id, *kept])))[:_KEPT_ACTORS],
        )
        if not order.actor_id:
            self._step_back(record)
            return
        try:
            self._install(record, actor)
        except Refusal as refusal:
            self._actor_store.prune(self._record)
            self._take_first_usable(self._record)
            self._heed(_refused(message, refusal))

    def _install(self, record: UpdateRecord, actor: bytes) -> None:
        try:
            self._actor_store.add(record.kept[0], actor)
            if not self._load(record.kept[0]):
                raise Refusal(self.actors.problem)
            self._actor_store.save(record)
        except OSError as error:
            raise Refusal(f"cannot store the actor: {error.strerror}; check state_dir") from None
        self._record, self._objection, self._fault = record, None, None

    def _step_back(self, record: UpdateRecord) -> None:
        """Takes effect even if the disk fails."""
        self._take_first_usable(record)
        self._objection = self._fault = None
        try:
            self._actor_store.save(self._record)
        except OSError as error:
            log.warning("cannot record the rollback: %s", error.strerror)

    def _take_first_usable(self, record: UpdateRecord) -> None:
        """The newest kept actor that is whole and loads, else the gateway's own."""
        while record.kept and not self._load(record.kept[0]):
            record = _without(record, record.kept[0], "its file is damaged or missing")
        if not record.kept:
            self._load(None)
        self._record = record

    def _load(self, actor_id: str | None) -> bool:
        """The one before is let go first, as the agent has no memory to spare for two."""
        self.actors.turn_to(self._actor_store.path(actor_id) if actor_id else None)
        return self.actors.look() and actor_id in (None, self.actors.setup.actor_id)


def _refused(message: bytes, error: Exception) -> _Objection:
    return _Objection(short_id(message), "refused", f"{error!s:.300}")


def _without(record: UpdateRecord, actor_id: str, fault: str) -> UpdateRecord:
    kept = tuple(other for other in record.kept if other != actor_id)
    reason = f"actor {actor_id} was withdrawn, as {fault}"
    return record.model_copy(update={"kept": kept, "outcome": "reverted", "reason": reason})
