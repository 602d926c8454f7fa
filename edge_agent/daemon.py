"""The control loop: one thread that listens, decides, commands and reports."""

import json
import logging
import signal
import socket
import time
from contextlib import nullcontext
from dataclasses import replace
from datetime import tzinfo
from queue import SimpleQueue
from zoneinfo import ZoneInfo

from heatpilot.edge_agent import observer, owner, status
from heatpilot.edge_agent.clock import Clock, Now
from heatpilot.edge_agent.discovery import announcements
from heatpilot.edge_agent.heartbeat import Heartbeat
from heatpilot.edge_agent.inputs import payloads
from heatpilot.edge_agent.inputs.fetch import Fetcher, services
from heatpilot.edge_agent.inputs.payloads import BadPayload, Message
from heatpilot.edge_agent.inputs.readings import Inputs, Readings
from heatpilot.edge_agent.mqtt_client import Inbox, MqttClient, read_once
from heatpilot.edge_agent.ota import probation
from heatpilot.edge_agent.ota.updater import Updater
from heatpilot.edge_agent.outputs import heating
from heatpilot.edge_agent.outputs.writer import Writers
from heatpilot.edge_agent.planning.home import Moment
from heatpilot.edge_agent.planning.planner import Planner
from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.setup import ActorWatch, SettingsWatch, Setup
from heatpilot.edge_agent.state import Probation
from heatpilot.edge_agent.step import StepResult, step
from heatpilot.edge_agent.store import Store
from heatpilot.shared import topics
from heatpilot.shared.steps import STEP_S

_LONGEST_READ_S = 0.1
_LONGEST_SLEEP_S = 2.0
_ROLLOUT_POLL_S = 0.05
# Time for retained messages to arrive, and the least time between two decisions.
_SETTLE_S = 1.0
_OWNERS_TOPICS = topics.SET_MODE, topics.SET_TARGET, topics.SET_AWAY_UNTIL, topics.SET_HOT_WATER_BY

log = logging.getLogger(__name__)


class Agent:
    """The daemon. All that it decides is decided in step.py."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = Store(settings)
        self._state = self._store.load()
        if self._state.owner.configured_mode != settings.mode:
            chosen = replace(self._state.owner, configured_mode=settings.mode, mode=settings.mode)
            self._state = replace(self._state, owner=chosen)
        self._clock = Clock(self._state.epoch_s, is_trusted=settings.trust_clock)
        self._actors = ActorWatch(settings, self._store.load_info(), self._state.withdrawn)
        self._settings_watch = SettingsWatch(settings)
        currency = settings.prices.currency or settings.tariff.currency
        self._planner = Planner(self._store, currency) if settings.plan else None
        self._heartbeat = Heartbeat(settings.heartbeat_file)
        self._updater: Updater | None = None
        self._crash_mark = probation.CrashMark(self._store.path("deciding"))
        self._updater_topics: list[str] = []
        if settings.operator_key:
            self._start_updater(settings.operator_key)
        if self._crash_mark.was_set and self._state.probation.actor_id:
            self._set_probation(probation.after_crash(self._state.probation))
            self._store.save(self._state, sync=True)

        self._inputs = Inputs(settings)
        for name in _OWNERS_TOPICS:
            self._inputs.receivers[self._topic(name)].append(self._hear_owner)
        self._inputs.receivers[f"{settings.discovery_prefix}/status"].append(self._hear_birth)
        for bridge_topic in {lever.availability_topic for lever in settings.levers.values()}:
            if bridge_topic:
                self._inputs.receivers[bridge_topic].append(self._hear_bridge)
        self._inbox = Inbox()
        self._clock_topic = self._topic(topics.CLOCK) if settings.clock == "mqtt" else None
        self._client = MqttClient(
            settings.broker,
            f"heatpilot-{settings.site}",
            will=Message(self._topic(topics.AVAILABILITY), b"offline", retained=True),
            subscriptions=[
                *self._inputs.receivers,
                *filter(None, [self._clock_topic]),
                *self._updater_topics,
            ],
            on_message=self._inbox.put,
        )
        self._writers = Writers(settings, self._client)
        self._state = self._writers.after_restart(self._state)
        self._fetched: SimpleQueue[Message] = SimpleQueue()
        self._fetchers = [
            Fetcher(
                service,
                self._inputs.topics_of[service.name][0],
                self._store.path(f"{service.name}.json"),
                self._fetched,
            )
            for service in services(settings)
        ]
        self._greeted_sessions = 0
        self._quiet_until_s = 0.0
        self._decided_on: object = None
        self._told: object = None
        self._is_stopping = False

    def run(self) -> None:
        """Until SIGTERM or SIGINT. However it ends, the pump gets its control back."""
        wake, waker = socket.socketpair()
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno())
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: setattr(self, "_is_stopping", True))
        self._look_for_actor()
        try:
            while not self._is_stopping:
                self._listen(wake)
                self._follow_orders()
                if self._clock_topic:
                    self._follow_played_clock(self._clock_topic)
                else:
                    self._follow_system_clock()
                # Only a turn that made whatever decision was due gets this far.
                self._heartbeat.beat()
        finally:
            self._state = self._writers.hand_back(self._state)
            self._client.close()
            self._store.save(self._state, sync=True)
            if self._planner:
                self._planner.save()

    def _listen(self, wake: socket.socket) -> None:
        clients = [self._client, *self._writers.will_clients]
        waits_s = [client.maintain() for client in clients]
        self._state = self._writers.after_lost_wills(self._state)
        into_step_s = (time.time() - self._settings.lag_s) % STEP_S
        waits_s += [self._writers.refresh(), _LONGEST_SLEEP_S, STEP_S - into_step_s]
        if self._updater and self._updater.is_busy:
            waits_s.append(_ROLLOUT_POLL_S)
        if (quiet_s := self._quiet_until_s - time.monotonic()) > 0:
            waits_s.append(quiet_s)
        if read_once(clients, min(waits_s), [wake]):
            deadline_s = time.monotonic() + _LONGEST_READ_S
            while self._clock_topic not in self._inbox and time.monotonic() < deadline_s:
                if not read_once(clients, 0):
                    break
        while not self._fetched.empty():
            self._inbox.put(self._fetched.get())
        if self._client.is_up and self._client.sessions != self._greeted_sessions:
            if self._greeted_sessions:
                self._state = self._writers.after_reconnection(self._state)
            self._greeted_sessions = self._client.sessions
            self._quiet_until_s = time.monotonic() + _SETTLE_S
            self._announce()
            log.info("online as %s at %s:%d", self._settings.site, *self._settings.broker.address)

    def _start_updater(self, operator_key: str) -> None:
        self._updater = Updater(self._actors, self._store, operator_key)
        # In this order, so that the retained actor arrives before its order.
        self._updater_topics = [self._topic(topics.ACTOR), self._topic(topics.ORDER)]
        self._take_up_actor()

    def _follow_orders(self) -> None:
        if not (updater := self._updater):
            return
        for topic in self._updater_topics:
            for message in self._inbox.take(topic):
                updater.hear(message)
        if updater.advance():
            self._take_up_actor()
            self._answer()

    def _take_up_actor(self) -> None:
        """One that was rolled out or learned is on probation."""
        actors, updater, current = self._actors, self._updater, self._state.probation
        self._store.save_info(actors.own_info)
        fresh = Probation(actors.setup.actor_id if actors.is_learned else None)
        if updater and updater.in_charge:
            fresh = Probation(updater.in_charge, updater.sequence)
        if (current.actor_id, current.sequence) != (fresh.actor_id, fresh.sequence):
            self._set_probation(fresh)

    def _set_probation(self, standing: Probation) -> None:
        self._state = replace(self._state, probation=standing)
        if not (standing.actor_id and probation.has_failed(standing)):
            return
        if self._updater and self._updater.in_charge:
            self._updater.withdraw(standing.last_fault)
        elif not standing.sequence:
            self._state = probation.after_withdrawal(self._state)
            self._store.save(self._state, sync=True)
            self._actors.withdraw_learned(standing.actor_id)
            self._actors.look()
            self._take_up_actor()

    def _answer(self) -> None:
        if self._updater:
            answer = self._updater.answer.model_dump_json()
            self._client.publish(self._topic(topics.ANSWER), answer, retain=True)

    def _follow_played_clock(self, clock_topic: str) -> None:
        """Whatever has arrived since the last tick belongs to this one."""
        for tick in self._inbox.take(clock_topic):
            try:
                text = payloads.text_of(tick.payload).strip('"')
                epoch_s = payloads.epoch_s_of(text, ZoneInfo(self._actors.setup.timezone))
            except BadPayload as error:
                log.debug("%s: %s", clock_topic, error)
                continue
            if not tick.retained:
                now = self._clock.from_message(epoch_s)
                self._take_in(now)
                self._decide(now)

    def _follow_system_clock(self) -> None:
        now = self._clock.from_system()._replace(lag_s=self._settings.lag_s)
        self._take_in(now)
        may_decide = self._client.is_up and time.monotonic() >= self._quiet_until_s
        if may_decide and self._occasion(now) != self._decided_on:
            self._decide(now)
            self._quiet_until_s = time.monotonic() + _SETTLE_S
            self._decided_on = self._occasion(now)

    def _occasion(self, now: Now) -> object:
        """A change in any of these cannot wait for the next step."""
        seen = self._inputs.readings(now, self._actors.setup.timezone)
        heard = (seen.indoor_c is None, seen.cap, seen.busy_with, seen.is_cooling)
        output = self._settings.output
        pump = output.kind != "modulation" and heating.not_ready(output, seen)
        ordered = self._updater and (self._actors.setup.actor_id, self._updater.problem)
        breaks = self._client.sessions, self._writers.interruptions
        return now.slot, now.trusted, self._state.owner, breaks, heard, pump, ordered

    def _take_in(self, now: Now) -> None:
        zone = ZoneInfo(self._actors.setup.timezone)
        for message in self._inbox.take_all():
            self._inputs.receive(message, now, zone)

    def _decide(self, now: Now) -> None:
        self._look_at_settings()
        self._look_for_actor()
        setup, before, started_s = self._actors.setup, self._state, time.perf_counter()
        seen = self._inputs.readings(now, setup.timezone)
        with self._crash_mark.deciding() if before.probation.actor_id else nullcontext():
            result = step(setup, self._state, seen, now)
        decision_ms = 1000 * (time.perf_counter() - started_s)
        self._state, decision = result.state, result.decision
        if self._state.owner.mode != "shadow":
            for name, value in zip(topics.ACTUATORS, decision.commands, strict=False):
                self._client.publish(self._topic(name), repr(value))
        self._writers.send(result.writes)
        if self._state.probation.actor_id and decision.opens_step:
            self._set_probation(probation.after_step(self._state, decision, seen.cap))
        self._store.save(self._state, sync=self._writers.must_sync(before, self._state))
        if decision.opens_step:
            self._store.record(result.row)

        started_s = time.thread_time()
        reason = self._plan(setup, seen, result, now) or result.reason
        plan_cpu_ms = 1000 * (time.thread_time() - started_s)
        problems = self._troubles() + result.problems + self._inputs.refusals(now)
        report = result.row.model_dump(exclude={"format"})
        report |= {"reason": reason, "problems": problems}
        report |= owner.requests(self._state.owner, now, ZoneInfo(setup.timezone))
        report |= {"plan_cpu_ms": round(plan_cpu_ms, 3)}
        report |= {"decision_ms": round(decision_ms, 3), "sent_s": round(time.time(), 3)}
        self._client.publish(self._topic(topics.STATUS), json.dumps(report), retain=True)
        if (news := (report["mode"], problems)) != self._told:
            self._told = news
            log.info("%s: %s", report["mode"], "; ".join(problems) or report["reason"])

    def _plan(self, setup: Setup, seen: Readings, result: StepResult, now: Now) -> str | None:
        """Publishes the plan and the ledger if they are due. The reason, if the plan shows one."""
        if not self._planner:
            return None
        present = Moment(setup, result.state, seen, result.decision)
        for name, payload in self._planner.follow(present, now, self._client.sessions).items():
            self._client.publish(self._topic(name), payload, retain=True)
        planned, write = self._planner.reason, result.writes.get("device")
        return planned and status.reason(result.state, seen, result.decision, write, planned)

    def _troubles(self) -> list[str]:
        own = (
            self._actors.problem,
            self._settings_watch.problem,
            self._planner.problem if self._planner else None,
            self._store.problem,
            self._client.problem,
            self._writers.problem,
            probation.withdrawal_notice(self._state),
        )
        fetching = (fetcher.problem for fetcher in self._fetchers)
        ordered = self._updater.problem if self._updater else None
        return list(filter(None, (*own, *fetching, ordered)))

    def _look_at_settings(self) -> None:
        if self._settings_watch.look():
            self._settings = self._inputs.settings = self._settings_watch.settings
            self._actors.follow(self._settings)
            log.info("took the changed settings from %s", self._settings.file)

    def _look_for_actor(self) -> None:
        if self._actors.look():
            self._take_up_actor()
            self._answer()

    def _announce(self) -> None:
        self._answer()
        for topic, config in announcements(self._settings) if self._settings.discovery else ():
            self._client.publish(topic, config, retain=True)
        self._client.publish(self._topic(topics.AVAILABILITY), "online", retain=True)

    def _hear_owner(self, message: Message, now: Now, zone: tzinfo) -> None:
        if message.retained:
            raise BadPayload("a retained command is ignored, as it may be long out of date")
        is_mode = message.topic.endswith(topics.SET_MODE)
        before, payload = self._state.owner, message.payload
        if is_mode:
            chosen = owner.choose_mode(before, payload)
        elif message.topic.endswith(topics.SET_TARGET):
            chosen = owner.choose_target(before, payload)
        elif message.topic.endswith(topics.SET_AWAY_UNTIL):
            chosen = owner.choose_away_until(before, payload, now, zone)
        elif self._settings.hot_water:
            chosen = owner.choose_hot_water_by(before, payload, now, zone)
        else:
            raise BadPayload("the agent leaves the tank alone; add [hot_water] to its settings")
        state = replace(self._state, owner=chosen)
        if is_mode and (chosen.mode, chosen.away_until_s) == (before.mode, before.away_until_s):
            opening, closing = (
                replace(border, room=observer.vouched_for(border.room))
                for border in (state.opening, state.closing)
            )
            state = replace(state, opening=opening, closing=closing)
        self._state = state

    def _hear_birth(self, message: Message, *_: object) -> None:
        if message.payload == b"online" and not message.retained:
            self._announce()
            self._state = self._writers.after_home_assistant_started(self._state)

    def _hear_bridge(self, message: Message, *_: object) -> None:
        self._state = self._writers.after_bridge_said(self._state, message)

    def _topic(self, name: str) -> str:
        return topics.topic(self._settings.site, name)
