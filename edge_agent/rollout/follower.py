"""Follows an operator's orders. All that is slow runs on a thread, and never delays a decision."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

from heatpilot.edge_agent.payloads import Message
from heatpilot.edge_agent.rollout import vetting
from heatpilot.edge_agent.rollout.shelf import Record, Shelf
from heatpilot.edge_agent.setup import ActorWatch
from heatpilot.edge_agent.store import Store
from heatpilot.shared import topics
from heatpilot.shared.ids import short_id
from heatpilot.shared.orders import Answer, Outcome, Refusal, read_unverified

_KEPT_ACTORS = 2
_REST_AFTER_REFUSAL_S = 0.5

log = logging.getLogger(__name__)


class _Change(NamedTuple):
    record: Record
    actors: ActorWatch


class _Objection(NamedTuple):
    order: str
    outcome: Outcome
    reason: str


class Rollout:
    """`actors` is replaced only by `advance`, which the control loop calls between decisions."""

    def __init__(self, actors: ActorWatch, store: Store, operator_key: str) -> None:
        self._site, self._key, self._shelf = actors.settings.site, operator_key, Shelf(store)
        self.actors = actors
        self._record, self.actors = self._first_usable(self._shelf.load(operator_key))
        self._objection: _Objection | None = None
        self._order = self._actor = b""
        self._has_news = False
        self._failure: tuple[str, str] | None = None
        self._results: SimpleQueue[_Change | _Objection] = SimpleQueue()
        self._is_working = False
        self._rest_until_s = 0.0

    @property
    def is_busy(self) -> bool:
        return self._is_working or self._has_news or self._failure is not None

    @property
    def in_charge(self) -> str | None:
        """The id of the rolled-out actor, if one is running."""
        return next(iter(self._record.kept), None)

    @property
    def sequence(self) -> int:
        return self._record.sequence

    @property
    def answer(self) -> Answer:
        record = self._record
        last = short_id(record.accepted.encode()) if record.accepted else None
        order, outcome, reason = self._objection or (last, record.outcome, record.reason)
        return Answer(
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
            self._failure = self.in_charge, fault

    def advance(self) -> bool:
        """Takes up finished work, or starts the next. Whether the answer has changed."""
        if not self._results.empty():
            return self._finish(self._results.get())
        if self._is_working:
            return False
        if self._failure:
            failure, self._failure = self._failure, None
            self._start(partial(self._revert, *failure))
        elif self._has_news and time.monotonic() >= self._rest_until_s:
            self._has_news = False
            # The broker repeats the last order at each connection.
            if self._order in (b"", self._record.accepted.encode()):
                objection, self._objection = self._objection, None
                return objection is not None
            self._start(partial(self._follow, self._order, self._actor))
        return False

    def _start(self, job: Callable[[], _Change | _Objection]) -> None:
        self._is_working = True
        threading.Thread(target=lambda: self._results.put(job()), daemon=True).start()

    def _finish(self, result: _Change | _Objection) -> bool:
        self._is_working = False
        if isinstance(result, _Objection):
            self._objection, self._rest_until_s = result, time.monotonic() + _REST_AFTER_REFUSAL_S
        else:
            self._objection, self._failure = None, None
            self._record, self.actors = result
        log.info("%s", self.problem or f"roll-out: actor {self.actors.setup.actor_id} in charge")
        return True

    def _follow(self, message: bytes, actor: bytes) -> _Change | _Objection:
        try:
            order = read_unverified(message)
            vetting.require_fit(order, self._site, self._record.sequence)
            if order.actor_id and not actor:
                return _Objection(short_id(message), "waiting", "its actor is not on the broker")
            if order.actor_id:
                vetting.require_ordered(order, actor)
            vetting.vet(message, actor if order.actor_id else b"", self._key)

            kept = [old for old in self._record.kept if old not in order.withdrawn]
            record = Record(
                operator_key=self._key,
                sequence=order.sequence,
                accepted=message.decode(),
                outcome="running" if order.actor_id else "rolled_back",
                kept=tuple(filter(None, dict.fromkeys([order.actor_id, *kept])))[:_KEPT_ACTORS],
            )
            return self._install(record, actor) if order.actor_id else self._step_back(record)
        except Exception as error:  # Refusal as a rule; the thread must always bring a result
            self._shelf.prune(self._record)
            return _Objection(short_id(message), "refused", f"{error!s:.300}")

    def _install(self, record: Record, actor: bytes) -> _Change:
        actors = self._watch(record.kept[0])
        try:
            self._shelf.add(record.kept[0], actor)
            if not actors.look():
                raise Refusal(actors.problem)
            self._shelf.save(record)
        except OSError as error:
            raise Refusal(f"cannot store the actor: {error.strerror}; check state_dir") from None
        return _Change(record, actors)

    def _revert(self, actor_id: str, fault: str) -> _Change:
        return self._step_back(_without(self._record, actor_id, fault))

    def _step_back(self, record: Record) -> _Change:
        """Takes effect even if the disk fails."""
        change = self._first_usable(record)
        try:
            self._shelf.save(change.record)
        except OSError as error:
            log.warning("cannot record the rollback: %s", error.strerror)
        return change

    def _first_usable(self, record: Record) -> _Change:
        """The newest kept actor that is whole and loads, else the gateway's own."""
        for actor_id in record.kept:
            actors = self._watch(actor_id)
            if actors.look() and actors.setup.actor_id == actor_id:
                return _Change(record, actors)
            record = _without(record, actor_id, "its file is damaged or missing")
        actors = self._watch(None)
        actors.look()
        return _Change(record, actors)

    def _watch(self, actor_id: str | None) -> ActorWatch:
        path = self._shelf.path(actor_id) if actor_id else None
        return ActorWatch(self.actors.settings, self.actors.own_info, path)


def _without(record: Record, actor_id: str, fault: str) -> Record:
    kept = tuple(other for other in record.kept if other != actor_id)
    reason = f"actor {actor_id} was withdrawn, as {fault}"
    return record.model_copy(update={"kept": kept, "outcome": "reverted", "reason": reason})
