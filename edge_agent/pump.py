"""The agent's hold on a real device: writing, refreshing, and handing control back."""

import time
from dataclasses import replace

from heatpilot.edge_agent import outputs
from heatpilot.edge_agent.controller import Decision
from heatpilot.edge_agent.inputs import Readings
from heatpilot.edge_agent.link import Link
from heatpilot.edge_agent.payloads import Message
from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.state import State
from heatpilot.shared import topics
from heatpilot.shared.steps import STEP_S

_COMMAND_LIFE_S = STEP_S + 60


class Pump:
    def __init__(self, settings: Settings, link: Link) -> None:
        self._settings, self._output, self._link = settings, settings.output, link
        default_topic = topics.topic(settings.site, topics.command(self._output.kind))
        self._topic = self._output.topic or default_topic
        # A connection has one will, so the hand-back has a connection of its own.
        self.will_links: list[Link] = []
        self.problem: str | None = None
        self._sessions: tuple[int, int] | None = None
        self._repeated: str | None = None
        self._repeat_at_s = self._expires_s = 0.0

    @property
    def sessions(self) -> tuple[int, int]:
        """Changes whenever the will may have been sent."""
        return self._link.sessions, sum(max(link.sessions - 1, 0) for link in self.will_links)

    def command(self, state: State, decision: Decision, seen: Readings) -> State:
        if state.owner.mode == "shadow":
            self.hand_back()
            return replace(state, device=replace(state.device, written=None))
        for name, value in zip(topics.ACTUATORS, decision.commands, strict=False):
            self._link.publish(topics.topic(self._settings.site, name), repr(value))
        if self._output.kind == "modulation":
            return state

        device = state.device
        if self._sessions != self.sessions:
            device, self._sessions = replace(device, written=None), self.sessions
        plan = outputs.plan_write(self._output, device, decision, seen)
        self.problem = plan.problem
        if seen.ready:
            self._leave_a_will()
        else:
            self.hand_back(silently=True)
        self._repeated = None if plan.send is None else outputs.payload(self._output, plan.send)
        self._repeat_at_s, self._expires_s = 0.0, time.monotonic() + _COMMAND_LIFE_S
        self.refresh()
        closing = state.closing
        if plan.applied is not None and seen.busy_with is None:
            closing = replace(closing, applied=(plan.applied, *closing.applied[1:]))
        return replace(state, device=plan.device, closing=closing)

    def refresh(self) -> float:
        """Sends the current value if that is due. Returns how long it can be left alone."""
        now_s = time.monotonic()
        if now_s > self._expires_s or self._sessions != self.sessions:
            self._repeated = None
        if self._repeated is None:
            return STEP_S
        if now_s >= self._repeat_at_s:
            self._link.publish(self._topic, self._repeated)
            self._repeat_at_s = now_s + (self._output.refresh_s or float("inf"))
        return self._repeat_at_s - now_s

    def hand_back(self, *, silently: bool = False) -> None:
        self._repeated = None
        while self.will_links:
            link = self.will_links.pop()
            if link.will and not link.is_up and not silently:
                self._link.publish(link.will.topic, link.will.payload)
            link.close(last_words=not silently)

    def _leave_a_will(self) -> None:
        if not self.will_links and self._output.neutral is not None:
            will = Message(
                self._topic, outputs.payload(self._output, self._output.neutral).encode()
            )
            client_id = f"heatpilot-{self._settings.site}.will"
            self.will_links.append(Link(self._settings.broker, client_id, will=will))
            self.will_links[0].maintain()
