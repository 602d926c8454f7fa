"""The harness's end of the broker."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from heatpilot.shared import topics
from heatpilot.shared.broker import Broker, Dialer
from heatpilot.shared.validation import UserError

TIMEOUT_S = 60.0


class Wire:
    """Topics are named from the site down, as in shared/topics.py."""

    def __init__(self, broker: Broker, site: str) -> None:
        self.broker, self.site, self._dialer = broker, site, Dialer(broker)
        self.heard: defaultdict[str, list[str]] = defaultdict(list)  # live messages only
        self.latest: dict[str, str] = {}  # retained ones too
        self._is_subscribed = False
        self._refusal: str | None = None
        self.client = mqtt.Client(CallbackAPIVersion.VERSION2)

    def connect(self) -> None:
        self.latest.clear()
        self._is_subscribed = False
        self.client = mqtt.Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self.client.on_connect, self.client.on_message = self._connected, self._received
        self.client.on_subscribe = lambda *_: setattr(self, "_is_subscribed", True)
        try:
            self._dialer.connect(self.client)
            self.wait(lambda: self._is_subscribed)
        except OSError as error:
            host, port = self.broker.address
            cause = self._refusal or error
            raise UserError(f"cannot use the broker at {host}:{port}: {cause}") from None

    def close(self) -> None:
        self.client.disconnect()

    def publish(self, name: str, payload: str | bytes, *, retain: bool = False) -> None:
        self.client.publish(topics.topic(self.site, name), payload, retain=retain)

    def wait(self, is_done: Callable[[], object], timeout_s: float = TIMEOUT_S) -> None:
        """Raises TimeoutError or ConnectionError."""
        deadline_s = time.monotonic() + timeout_s
        while not is_done():
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"nothing came for {timeout_s:g} s")
            if self.client.loop(0.05):
                raise ConnectionError("the broker closed the connection")

    def _connected(self, client: mqtt.Client, _: Any, flags: Any, reason: Any, *more: Any) -> None:
        if reason.is_failure:
            self._refusal = f"{reason}; check the username and password"
        else:
            names = ("command/#", topics.STATUS, topics.AVAILABILITY)
            client.subscribe([(topics.topic(self.site, name), 0) for name in names])

    def _received(self, client: mqtt.Client, _: Any, message: mqtt.MQTTMessage) -> None:
        name = message.topic.removeprefix(topics.topic(self.site, ""))
        self.latest[name] = message.payload.decode(errors="replace")
        if not message.retain:
            self.heard[name].append(self.latest[name])
