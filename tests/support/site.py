"""A real broker, a real agent process, and a house's side of the talk between them."""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from heatpilot.shared import topics
from heatpilot.trainer.hil.bench import Bench
from heatpilot.trainer.hil.processes import LOOPBACK, LocalBroker, agent_environment, agent_process
from heatpilot.trainer.hil.wire import Wire
from tests.support.actors import steady, write_actor

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")
MONDAY_NOON = datetime(2026, 1, 12, 12, tzinfo=UTC)


class Site:
    def __init__(self, folder, mosquitto=MOSQUITTO, broker_config="", name="home", **login):
        self.folder = folder
        self.broker = LocalBroker(folder, mosquitto, broker_config)
        self.broker.start()
        self.wire = Wire(self.broker.login(**login), name)
        self.agents = []
        self.time = MONDAY_NOON
        self.actor = write_actor(folder / "actor.onnx", steady(0.4))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in (*self.agents, self.broker):
            process.stop(kill=True)

    def settings(self, broker=None, **more):
        address = {"broker__host": LOOPBACK, "broker__port": self.broker.port}
        own = {"actor": self.actor, "state_dir": self.folder / "state", "timezone": "UTC"}
        login = {f"broker__{key}": value for key, value in (broker or {}).items()}
        return own | address | login | {"clock": "mqtt", "site": self.wire.site} | more

    def start(self, wait=True, **more):
        if not self.wire.client.is_connected():
            self.wire.connect()
        log = self.folder / f"agent-{len(self.agents)}.log"
        self.agent = agent_process(self.settings(**more), log)
        self.agents.append(self.agent)
        self.agent.start()
        if wait:
            self.wait_until("online")

    def stop(self, kill=False):
        code = self.agent.stop(kill=kill)
        self.wait_until("offline")
        return code

    def command(self, *arguments, **more):
        """Runs heatpilot-edge to its end."""
        environment = agent_environment(self.settings(**more))
        command = [sys.executable, "-m", "heatpilot.edge_agent", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)

    def wait(self, is_done):
        Bench(self.wire, self.broker, self.agent if self.agent.is_started else None).wait(is_done)

    def wait_until(self, availability):
        self.wait(lambda: self.wire.latest.get(topics.AVAILABILITY) == availability)

    def wait_for_log(self, text):
        """Works without a broker."""
        deadline_s = time.monotonic() + 60
        while text not in self.agent.log.read_text():
            assert time.monotonic() < deadline_s, self.agent.log.read_text()
            time.sleep(0.02)

    def status_where(self, is_it):
        statuses = self.wire.heard[topics.STATUS]
        self.wait(lambda: statuses and is_it(json.loads(statuses[-1])))
        return json.loads(statuses[-1])

    def step(self, indoor_c=20.5, outdoor_c=0.0):
        """Publishes the readings that are not None, and a tick. Returns the status."""
        self.wire.heard.clear()
        for name, value in ((topics.INDOOR, indoor_c), (topics.OUTDOOR, outdoor_c)):
            if value is not None:
                self.wire.publish(name, str(value))
        self.wire.publish(topics.CLOCK, self.time.isoformat())
        status = self.status_where(lambda s: datetime.fromisoformat(s["time"]) == self.time)
        self.time += timedelta(minutes=15)
        return status

    def listen(self, topic):
        """The list into which the payloads of a topic outside the site will arrive."""
        payloads, acknowledged = [], []
        client = self.wire.client
        client.message_callback_add(topic, lambda *args: payloads.append(args[-1].payload.decode()))
        client.on_subscribe = lambda *_: acknowledged.append(True)
        client.subscribe(topic)
        self.wire.wait(lambda: acknowledged)
        return payloads


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site
