"""Sends the levers' values over MQTT: writes, refreshes, and the hand-back as a will."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from heatpilot.edge_agent import lever
from heatpilot.edge_agent.inputs import payloads
from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.lever import Write
from heatpilot.edge_agent.mqtt_client import MqttClient
from heatpilot.edge_agent.settings import DeviceLever, Settings
from heatpilot.edge_agent.state import Device, State
from heatpilot.shared import topics
from heatpilot.shared.steps import STEP_S

_COMMAND_LIFE_S = STEP_S + 60


class LeverWriter:
    """One lever's topic, and the connection that holds its will."""

    def __init__(self, settings: Settings, output: DeviceLever, client: MqttClient) -> None:
        self.output, self._client, self._broker = output, client, settings.broker
        self._topic = output.topic or topics.topic(settings.site, topics.command(output.kind))
        self._will_id = f"heatpilot-{settings.site}.{output.kind}"
        # A connection has one will, so the hand-back has a connection of its own.
        self.will_client: MqttClient | None = None
        self._refreshed: str | None = None
        self._refresh_at_s = self._expires_s = 0.0
        self._session = client.sessions

    def has_lost_will(self) -> bool:
        """Whether the broker may have sent the will since the last call. It is not armed again."""
        if not (self.will_client and self.will_client.has_been_lost):
            return False
        self._disarm()
        self._refreshed = None
        return True

    def send(self, write: Write) -> None:
        """The will is armed before the lever leaves the pump's own setting."""
        if write.will is not None:
            self._arm(self.output.payload(write.will))
        self._refreshed = None
        if write.send is not None:
            payload, is_hand_back = self.output.payload(write.send), write.will is None
            self._client.publish(self._topic, payload, retain=is_hand_back and self.output.retains)
            if self.output.refresh_s and not (self.output.expires and write.handed_back):
                self._refreshed, self._session = payload, self._client.sessions
                self._refresh_at_s = time.monotonic() + self.output.refresh_s
                self._expires_s = time.monotonic() + _COMMAND_LIFE_S
        # Without a connection the hand-back was not sent, and the will must stand in for it.
        if write.will is None and self._client.is_up:
            self._disarm()

    def refresh(self) -> float:
        """Sends the current value again if that is due. Returns how long it can be left alone."""
        now_s = time.monotonic()
        if now_s > self._expires_s or self._session != self._client.sessions:
            self._refreshed = None
        if self._refreshed is None:
            return STEP_S
        if now_s >= self._refresh_at_s:
            self._client.publish(self._topic, self._refreshed)
            self._refresh_at_s = now_s + (self.output.refresh_s or math.inf)
        return self._refresh_at_s - now_s

    def hand_back(self, value: float | None) -> None:
        """At exit, over whichever connection is up."""
        if self.will_client and self.will_client.is_up and not self._client.is_up:
            self.will_client.close()
        elif value is not None:
            self._client.publish(
                self._topic, self.output.payload(value), retain=self.output.retains
            )
        self._disarm()

    def _arm(self, payload: str) -> None:
        will = Message(self._topic, payload.encode(), self.output.retains)
        if not (self.will_client and self.will_client.will == will):
            self._disarm()
            self.will_client = MqttClient(self._broker, self._will_id, will=will)
            self.will_client.maintain()

    def _disarm(self) -> None:
        if self.will_client:
            self.will_client.close(last_words=False)
        self.will_client = None


class Writers:
    """The writers of all levers. Each method that takes the state returns it with their news."""

    def __init__(self, settings: Settings, client: MqttClient) -> None:
        self._client = client
        self._writers = {
            field: LeverWriter(settings, output, client)
            for field, output in settings.levers.items()
        }
        self._offline_bridges: set[str] = set()
        self.interruptions = 0  # each is a reason to decide anew

    @property
    def will_clients(self) -> list[MqttClient]:
        return [writer.will_client for writer in self._writers.values() if writer.will_client]

    @property
    def problem(self) -> str | None:
        return "the pump's bridge is offline" if self._offline_bridges else None

    def send(self, writes: dict[str, Write]) -> None:
        for field, write in writes.items():
            self._writers[field].send(write)

    def refresh(self) -> float:
        return min((writer.refresh() for writer in self._writers.values()), default=STEP_S)

    def after_restart(self, state: State) -> State:
        """A run that ended without handing back has left that to its wills."""
        return self._changed(state, lever.after_will, lambda writer: True)

    def after_lost_wills(self, state: State) -> State:
        return self._changed(state, lever.after_will, LeverWriter.has_lost_will)

    def after_reconnection(self, state: State) -> State:
        return self._changed(state, lever.after_outage, lambda writer: True)

    def after_home_assistant_started(self, state: State) -> State:
        """A topic of our own is most likely served by an automation there."""
        return self._changed(state, lever.after_outage, lambda writer: not writer.output.topic)

    def after_bridge_said(self, state: State, message: Message) -> State:
        if "offline" in payloads.text_of(message.payload).lower():
            self._offline_bridges.add(message.topic)
            return state
        was_away = message.topic in self._offline_bridges or not message.retained
        self._offline_bridges.discard(message.topic)
        return self._changed(
            state,
            lever.after_outage,
            lambda writer: was_away and writer.output.availability_topic == message.topic,
        )

    def hand_back(self, state: State) -> State:
        for field, writer in self._writers.items():
            device = getattr(state, field)
            if device.written is not None or device.must_repeat:
                writer.hand_back(lever.own_value(writer.output, device))
                device = replace(lever.after_will(device), must_repeat=not self._client.is_up)
                changes: dict[str, Any] = {field: device}
                state = replace(state, **changes)
        return state

    def must_sync(self, before: State, after: State) -> bool:
        """The owner's setting and the write budget must outlive a power cut."""
        for field, writer in self._writers.items():
            old, new = getattr(before, field), getattr(after, field)
            is_spent = new.spent_writes > old.spent_writes and not writer.output.refresh_s
            if is_spent or (new.own_setting != old.own_setting and not writer.output.expires):
                return True
        return False

    def _changed(
        self,
        state: State,
        change: Callable[[Device], Device],
        applies: Callable[[LeverWriter], bool],
    ) -> State:
        changes: dict[str, Any] = {
            field: change(getattr(state, field))
            for field, writer in self._writers.items()
            if applies(writer)
        }
        self.interruptions += len(changes)
        return replace(state, **changes) if changes else state
