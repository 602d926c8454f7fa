"""The operator's MQTT client."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from ssl import SSLCertVerificationError
from typing import Any, Self

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import BaseModel

from heatpilot.shared import topics
from heatpilot.shared.broker import Broker, Dialer
from heatpilot.shared.configuration import configure
from heatpilot.shared.validation import UserError

# Mosquitto drops what exceeds 1,000 waiting messages, so sites are asked for in batches.
_BATCH_TOPICS = 500
_UNACKNOWLEDGED_MESSAGES = 16
_LISTINGS = 4
_TIMEOUT_S = 30.0
# Brokers other than Mosquitto may send retained messages after a later acknowledgement.
_QUIET_S = 0.25
_LONGEST_TEXT = 300

Listener = Callable[[str, str, bytes], None]  # site, topic below it, payload


class _OperatorSettings(BaseModel):
    """The broker table of a settings file. Other keys are ignored, so that an agent's serves."""

    broker: Broker | None = None


def choose_broker(config: Path | None, host_and_port: str | None) -> Broker:
    broker = configure(_OperatorSettings, config).broker
    if config and not broker:
        raise UserError(f"{config}: has no [broker] table")
    broker = broker or Broker()
    return broker if host_and_port is None else broker.at(host_and_port)


def printable(text: str) -> str:
    """A site's text as one short line, with nothing that a terminal would obey."""
    head = text[:_LONGEST_TEXT]
    if not head.isprintable():
        head = "".join(letter if letter.isprintable() else "?" for letter in head)
    return f"{head}..." if len(text) > _LONGEST_TEXT else head


class OperatorClient:
    """A connection to the broker, on which any failure is a UserError.

    `listener` hears each message, retained or live.
    """

    def __init__(self, broker: Broker) -> None:
        self.listener: Listener = lambda site, name, payload: None
        self._dialer, self._place = Dialer(broker), "the broker at {}:{}".format(*broker.address)
        self._unacknowledged: set[int] = set()
        self._refusal: str | None = None
        self._heard_s = 0.0
        self._client = client = mqtt.Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.on_connect, client.on_message = self._connected, self._received
        client.on_subscribe = self._subscribed
        client.on_publish = client.on_unsubscribe = self._acknowledged

    def __enter__(self) -> Self:
        try:
            self._dialer.connect(self._client)
        except OSError as error:
            cure = "check `broker=` or [broker], and that it is running"
            if isinstance(error, SSLCertVerificationError):
                cure = "use the host name in its certificate, and set ca_file to its authority's"
            raise UserError(f"cannot reach {self._place}: {error}; {cure}") from None
        self._require(self._client.is_connected)
        return self

    def __exit__(self, *error: object) -> None:
        self._client.disconnect()

    def wait(self, is_done: Callable[[], object], timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not is_done() and time.monotonic() < deadline_s:
            if self._client.loop(0.05) or self._refusal:
                cause = "closed the connection; check the port, TLS and its limit on packet size"
                raise UserError(f"{self._place} {self._refusal or cause}")

    def retain(self, site: str, name: str, payload: bytes) -> None:
        """Publishes a retained message on a site's topic."""
        self._require(lambda: len(self._unacknowledged) < _UNACKNOWLEDGED_MESSAGES)
        sent = self._client.publish(topics.topic(site, name), payload, qos=1, retain=True)
        self._unacknowledged.add(sent.mid)

    def subscribe(self, sites: Sequence[str], names: Sequence[str]) -> None:
        """Subscribes, and returns once the retained messages have been heard."""
        wanted = [topics.topic(site, name) for site in sites for name in names]
        for first in range(0, len(wanted), _BATCH_TOPICS):
            self._subscribe(wanted[first : first + _BATCH_TOPICS])
        self.settle()

    def list_sites(self) -> set[str]:
        """The sites that have an availability on the broker.

        A broker may drop part of a long list without a word, so it is asked again, with one known
        site as an end mark, until two lists agree.
        """
        everyone, listener = topics.topic("+", topics.AVAILABILITY), self.listener
        heard: list[str] = []
        known: set[str] = set()
        self.listener = lambda site, name, payload: heard.append(site) if payload else None
        for _ in range(_LISTINGS):
            marks, heard[:] = heard[:1], []
            self._subscribe([everyone, *(topics.topic(s, topics.AVAILABILITY) for s in marks)])
            self.settle()
            if set(heard) == known and all(heard.count(site) > 1 for site in marks):
                self._unsubscribe(everyone)
                self.listener = listener
                return known
            known = set(heard)
        raise UserError(f"{self._place} drops part of the list of sites; raise max_queued_messages")

    def settle(self) -> None:
        """Returns once all is acknowledged, and the broker has sent what it had."""
        self._require(lambda: not self._unacknowledged)
        self._heard_s = time.monotonic()
        self.wait(lambda: time.monotonic() - self._heard_s > _QUIET_S, _TIMEOUT_S)

    def _subscribe(self, wanted: Sequence[str]) -> None:
        self._unacknowledged.add(self._client.subscribe([(topic, 0) for topic in wanted])[1] or 0)
        # Changes nothing, but its acknowledgement comes after the retained messages.
        self._unsubscribe(topics.topic("-", "-"))

    def _unsubscribe(self, topic: str) -> None:
        self._unacknowledged.add(self._client.unsubscribe(topic)[1] or 0)
        self._require(lambda: not self._unacknowledged)

    def _require(self, is_done: Callable[[], object]) -> None:
        """Waits for as long as the broker keeps sending."""
        while not is_done():
            heard_s = self._heard_s
            self.wait(is_done, _TIMEOUT_S)
            if not is_done() and heard_s == self._heard_s:
                cure = "check the port and TLS, or raise its max_queued_messages"
                raise UserError(f"{self._place} did not answer in {_TIMEOUT_S:g} s; {cure}")

    def _connected(self, client: Any, _: Any, flags: Any, reason: Any, *more: Any) -> None:
        if reason.is_failure:
            self._refusal = f"refused the login ({reason}); check username and password"

    def _subscribed(self, client: Any, _: Any, mid: int, reasons: Any, *more: Any) -> None:
        self._unacknowledged.discard(mid)
        if any(reason.is_failure for reason in reasons):
            self._refusal = "refused a subscription; check its ACL"

    def _acknowledged(self, client: Any, _: Any, mid: int, *more: Any) -> None:
        self._unacknowledged.discard(mid)

    def _received(self, client: Any, _: Any, message: mqtt.MQTTMessage) -> None:
        if message.retain:
            self._heard_s = time.monotonic()
        _, site, name = message.topic.split("/", 2)
        self.listener(site, name, bytes(message.payload))
