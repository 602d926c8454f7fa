"""The agent's inputs and its pure step, without a process or a broker."""

import json
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

from heatpilot.edge_agent.clock import Clock
from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.inputs.readings import Inputs
from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.setup import ActorWatch
from heatpilot.edge_agent.state import State
from heatpilot.edge_agent.step import step
from heatpilot.shared import topics
from tests.support.site import MONDAY_NOON


def price_rows(start, values, minutes=60):
    times = [(start + timedelta(minutes=minutes * k)).isoformat() for k in range(len(values) + 1)]
    return json.dumps(
        [{"start": times[k], "end": times[k + 1], "value": v} for k, v in enumerate(values)]
    )


class InProcessAgent:
    def __init__(self, actor, time=MONDAY_NOON, **settings):
        self.settings = Settings.model_validate({"actor": actor, "timezone": "UTC"} | settings)
        self.actors = ActorWatch(self.settings)
        self.inputs, self.clock, self.state = Inputs(self.settings), Clock(None), State()
        self.time, self.inbox, self.writes = time, [], []

    def hear(self, topic, payload, retained=False):
        topic = topic if topic in self.inputs.receivers else topics.topic("home", topic)
        self.inbox.append(Message(topic, str(payload).encode(), retained))

    def own(self, **choices):
        self.state = replace(self.state, owner=replace(self.state.owner, **choices))

    def step(self, indoor_c=20.5, outdoor_c=0.0, minutes=15):
        for name, value in ((topics.INDOOR, indoor_c), (topics.OUTDOOR, outdoor_c)):
            if value is not None:
                self.hear(name, value)
        self.actors.look()
        setup, now = self.actors.setup, self.clock.from_message(self.time.timestamp())
        while self.inbox:
            self.inputs.receive(self.inbox.pop(0), now, ZoneInfo(setup.timezone))
        self.seen = self.inputs.readings(now, setup.timezone)
        result = step(setup, self.state, self.seen, now)
        self.state, self.decision = result.state, result.decision
        self.write, self.tank_write = map(result.writes.get, ("device", "tank"))
        if self.write:
            self.writes.append(self.write.send)
        self.time += timedelta(minutes=minutes)
        problems = result.problems + self.inputs.refusals(now)
        return result.row.model_dump() | {"reason": result.reason, "problems": problems}
