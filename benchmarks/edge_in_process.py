"""The real agent in the harness's own process, with a list for a broker. A year takes half as long.

Its decisions are those that it makes over MQTT. A broker that is down only withholds the steps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from heatpilot.edge_agent import daemon
from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.outputs import writer
from heatpilot.edge_agent.settings import Settings
from heatpilot.shared import topics

_ROOT = topics.topic("hil", "")


class _Switch:
    """Stands in for a process that the harness may kill and start."""

    def __init__(self, on_start: Callable[[], object], on_stop: Callable[[], object]) -> None:
        self._on_start, self._on_stop, self.is_started = on_start, on_stop, True

    def start(self) -> None:
        self.is_started = True
        self._on_start()

    def stop(self, kill: bool = False) -> None:
        self.is_started = False
        self._on_stop()


class _Wire:
    site = "hil"

    def __init__(self, settings: Settings) -> None:
        self.heard: defaultdict[str, list[str]] = defaultdict(list)
        self.latest = {topics.AVAILABILITY: "online"}
        self._settings, self._retained = settings, {}

    def start_agent(self) -> None:
        self._agent = daemon.Agent(self._settings)
        # State is written only at a kill, and the log never.
        self._save = self._agent._store.save
        self._agent._store.save = self._agent._store.record = lambda *args, **options: None
        self._agent._look_for_actor()
        for message in self._retained.values():
            self._agent._inbox.put(message)

    def kill_agent(self) -> None:
        self._save(self._agent._state)
        for client in self._agent._writers.will_clients:
            self.hear(client.will.topic, client.will.payload.decode())

    def client(self, *args: object, will: Message, **options: object) -> SimpleNamespace:
        health = {"sessions": 1, "is_up": True, "problem": None}
        quiet = dict.fromkeys(("maintain", "close"), lambda **options: None)
        return SimpleNamespace(will=will, publish=self.hear, **health, **quiet)

    def hear(self, topic: str, payload: str, retain: bool = False) -> None:
        self.heard[topic.removeprefix(_ROOT)].append(payload)

    def publish(self, name: str, payload: str | bytes, retain: bool = False) -> None:
        message = Message(_ROOT + name, payload if isinstance(payload, bytes) else payload.encode())
        if retain:
            self._retained[name] = message
        self._agent._inbox.put(message)
        if name == topics.CLOCK:
            self._agent._follow_played_clock(message.topic)

    def wait(self, is_done: Callable[[], object], timeout_s: float = 0) -> None:
        if not is_done():
            raise TimeoutError("the agent did not answer")

    def connect(self) -> None:
        pass


@contextmanager
def in_process_bench(settings: Mapping[str, Any]) -> Iterator[Any]:
    with TemporaryDirectory() as folder:
        wire = _Wire(Settings.model_validate({**settings, "site": "hil", "state_dir": folder}))
        with (
            patch.object(daemon, "MqttClient", wire.client),
            patch.object(writer, "MqttClient", wire.client),
        ):
            wire.start_agent()
            yield SimpleNamespace(
                wire=wire,
                agent=_Switch(wire.start_agent, wire.kill_agent),
                broker=_Switch(wire.connect, wire.connect),
                wait=wire.wait,
                wait_until=lambda availability: None,
            )
