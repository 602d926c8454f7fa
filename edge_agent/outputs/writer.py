"""Sends a lever's values over MQTT: writes, refreshes, and the hand-back as a will."""

import math
import time

from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.mqtt_client import MqttClient
from heatpilot.edge_agent.outputs.lever import Write
from heatpilot.edge_agent.settings import DeviceLever, Settings
from heatpilot.shared import topics
from heatpilot.shared.steps import STEP_S

_COMMAND_LIFE_S = STEP_S + 60


class LeverWriter:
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
