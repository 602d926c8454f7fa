"""An MQTT client that reconnects by itself. It has no thread: the agent's loop drives it."""

import logging
import random
import select
import socket
import ssl
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from heatpilot.edge_agent.inputs.payloads import MAX_PAYLOAD_BYTES, Message
from heatpilot.shared.broker import Broker, Dialer

KEEPALIVE_S = 30
_FIRST_RETRY_S, _LONGEST_RETRY_S, _LONGEST_RIVAL_RETRY_S = 0.1, 4.0, 20.0
_SHORT_SESSION_S, _SHORT_SESSION_MESSAGES = 60, 100
_RIVAL_AFTER_DROPS = 4
_GOODBYE_S = 2.0
_MESSAGES_PER_TOPIC = 32

log = logging.getLogger(__name__)


class MqttClient:
    def __init__(
        self,
        broker: Broker,
        client_id: str,
        *,
        will: Message | None = None,
        subscriptions: Sequence[str] = (),
        on_message: Callable[[Message], None] = lambda message: None,
    ) -> None:
        self._broker, self._client_id, self.will = broker, client_id, will
        self._subscriptions, self._on_message = subscriptions, on_message
        self._dialer = Dialer(broker)
        self._client: mqtt.Client | None = None
        self._retry_at_s = self._up_since_s = 0.0
        self._failures = self._drops = self._session_messages = 0
        self._refusal: str | None = None
        self.is_up = False
        self.sessions = 0
        self.has_been_lost = False  # after it was opened, so that its will may have been sent
        self.failure: str | None = None

    @property
    def problem(self) -> str | None:
        is_recent = time.monotonic() - self._up_since_s < _SHORT_SESSION_S
        if self._drops >= _RIVAL_AFTER_DROPS and is_recent:
            return f"the broker keeps dropping {self._client_id}; does another agent use this site?"
        return self._refusal

    def publish(self, topic: str, payload: str | bytes, *, retain: bool = False) -> None:
        """Never queued for later: by then a command would be stale."""
        if self._client and self.is_up:
            self._client.publish(topic, payload, retain=retain)

    def close(self, *, last_words: bool = True) -> None:
        """Says what the will would have said, and leaves."""
        if (client := self._client) and self.is_up and self.will and last_words:
            sent = client.publish(self.will.topic, self.will.payload, 1, self.will.retained)
            deadline_s = time.monotonic() + _GOODBYE_S
            while sent.rc == 0 and not sent.is_published() and time.monotonic() < deadline_s:
                if client.loop(0.1):
                    break
        if client:
            client.disconnect()
        self._client, self.is_up = None, False

    def maintain(self) -> float:
        """Connects or pings if that is due. Returns how long it can be left alone."""
        if self._client is None and time.monotonic() >= self._retry_at_s:
            self._connect()
        elif self._client:
            self._client.loop_misc()
            if self._client.want_write():
                self._client.loop_write()
        if self._client and self._client.socket() is None:
            self._lose(self.failure or "the connection was closed; check the port, and TLS")
        return KEEPALIVE_S if self._client else max(self._retry_at_s - time.monotonic(), 0)

    def _connect(self) -> None:
        # A new client each time, so that nothing of the old session can be sent again.
        client = mqtt.Client(
            CallbackAPIVersion.VERSION2, self._client_id, reconnect_on_failure=False
        )
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_message = self._received
        if self.will:
            client.will_set(self.will.topic, self.will.payload, 1, self.will.retained)
        try:
            self._dialer.connect(client, KEEPALIVE_S)
        except OSError as error:
            self._lose(str(error))
        else:
            self._client, self.failure = client, None

    def _lose(self, cause: str) -> None:
        self.has_been_lost |= self._client is not None
        if self.is_up:
            was_short = time.monotonic() - self._up_since_s < _SHORT_SESSION_S
            was_short &= self._session_messages < _SHORT_SESSION_MESSAGES
            self._failures, self._drops = 0, self._drops + 1 if was_short else 1
            delay_s = min(_FIRST_RETRY_S * 3 ** min(self._drops - 1, 9), _LONGEST_RIVAL_RETRY_S)
            log.warning("%s", self.problem or "lost the broker")
        else:
            self._failures, self._drops = self._failures + 1, 0
            delay_s = min(_FIRST_RETRY_S * 2 ** min(self._failures, 9), _LONGEST_RETRY_S)
            if self._failures == 1:
                log.warning("cannot reach the broker at %s:%d: %s", *self._broker.address, cause)
        self._client, self.is_up, self.failure = None, False, cause
        self._retry_at_s = time.monotonic() + delay_s * random.uniform(0.5, 1)

    def _connected(self, client: mqtt.Client, _: Any, flags: Any, reason: Any, *more: Any) -> None:
        if reason.is_failure:
            self.failure = f"it refused the agent ({reason}); check username and password"
        elif self._subscriptions:
            client.subscribe([(topic, 0) for topic in self._subscriptions])
        else:
            self._subscribed(client, None, 0, [])

    def _subscribed(self, client: mqtt.Client, _: Any, mid: int, reasons: Any, *more: Any) -> None:
        answers = zip(self._subscriptions, reasons, strict=False)
        refused = [topic for topic, reason in answers if reason.is_failure]
        self._refusal = f"the broker's ACL refuses {', '.join(refused)}" if refused else None
        self.is_up, self._up_since_s, self._session_messages = True, time.monotonic(), 0
        self.sessions += 1

    def _received(self, client: Any, _: Any, message: mqtt.MQTTMessage) -> None:
        self._session_messages += 1
        # One byte too many is enough to have it refused.
        payload = bytes(message.payload[: MAX_PAYLOAD_BYTES + 1])
        self._on_message(Message(message.topic, payload, bool(message.retain)))


def read_once(
    links: Sequence[MqttClient], timeout_s: float, wake: Sequence[socket.socket] = ()
) -> bool:
    """Waits for traffic, and takes at most one packet from each link. False if there was none."""
    clients: dict[Any, mqtt.Client] = {
        sock: link._client for link in links if link._client and (sock := link._client.socket())
    }
    # TLS may hold bytes that the operating system no longer sees.
    ready: list[Any] = [
        sock for sock in clients if isinstance(sock, ssl.SSLSocket) and sock.pending()
    ]
    ready = ready or select.select([*clients, *wake], [], [], timeout_s)[0]
    for sock in clients.keys() & ready:
        clients[sock].loop_read()
    return any(sock in clients for sock in ready)


class Inbox:
    """Messages that wait for the control loop. Of a flood on a topic, it keeps the newest."""

    def __init__(self) -> None:
        self._waiting: defaultdict[str, deque[Message]] = defaultdict(deque)
        self._bytes: defaultdict[str, int] = defaultdict(int)

    def __contains__(self, topic: str | None) -> bool:
        return topic in self._waiting

    def put(self, message: Message) -> None:
        topic, queue = message.topic, self._waiting[message.topic]
        while queue and (
            len(queue) >= _MESSAGES_PER_TOPIC or self._bytes[topic] > MAX_PAYLOAD_BYTES
        ):
            self._bytes[topic] -= len(queue.popleft().payload)
        queue.append(message)
        self._bytes[topic] += len(message.payload)

    def take(self, topic: str) -> deque[Message]:
        self._bytes.pop(topic, None)
        return self._waiting.pop(topic, deque())

    def take_all(self) -> list[Message]:
        return [message for topic in list(self._waiting) for message in self.take(topic)]
