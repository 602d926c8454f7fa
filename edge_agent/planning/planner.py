"""Keeps the model and the ledger up to date and on disk, and says when to publish what."""

import json
import logging
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import TypeAdapter

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.planning import ledger, plan
from heatpilot.edge_agent.planning.home import DIRECT_KINDS, Home, Moment
from heatpilot.edge_agent.planning.ledger import Ledger
from heatpilot.edge_agent.store import Store
from heatpilot.shared import topics
from heatpilot.shared.steps import HOUR_S, STEP_S

_HOME, _LEDGER = TypeAdapter(Home), TypeAdapter(Ledger)
_HOME_FILE, _LEDGER_FILE = "model.json", "ledger.json"
_LONGEST_BRIDGED_S = 2 * HOUR_S
_SAVED_EVERY_HOURS = 6

log = logging.getLogger(__name__)


class Planner:
    """It only watches decisions, after they have been sent. No error of its own gets out."""

    def __init__(self, store: Store, currency: str | None) -> None:
        self._store, self._currency = store, currency
        self._home = store.read(_HOME_FILE, _HOME)
        self._ledger = store.read(_LEDGER_FILE, _LEDGER) or Ledger()
        self._last: tuple[int, Moment] | None = None
        self._slots: list[plan.Slot] = []
        self._planned_for: object = None
        self._has_failed = False
        self.problem: str | None = None
        self.reason: str | None = None  # for the last decision, if the plan shows one

    def follow(self, present: Moment, now: Now, sessions: int = 0) -> dict[str, str]:
        """The payloads that are due, by topic. A new session with the broker makes all due."""
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                self._learn(present, now)
                due = self._publications(present, now, sessions)
                self.reason = self._reason(present, now)
                return due
        except Exception as error:
            if not self._has_failed:
                log.exception("the model of the home failed")
            self.problem = f"the plan's model failed, and starts afresh ({type(error).__name__})"
            self._home, self._last, self._slots, self._has_failed = None, None, [], True
            self.reason = None
            return {topics.PLAN: "[]"}

    def save(self) -> None:
        self._store.write(_LEDGER_FILE, _LEDGER.dump_json(self._ledger))
        if self._home:
            self._store.write(_HOME_FILE, _HOME.dump_json(self._home))

    def _learn(self, present: Moment, now: Now) -> None:
        last, self._last = self._last, (now.slot, present) if now.trusted else None
        home, room_c = self._home, present.room_c
        is_current = home is not None and abs(now.epoch_s - home.epoch_s) <= _LONGEST_BRIDGED_S
        if not now.trusted or not is_current:
            if not (now.trusted and room_c is not None and present.decision.weather.is_known):
                self._last = None
                return
            home = self._home = home or Home.first_seen(room_c, present)
            home.resume(room_c, present)
        assert home is not None
        home.epoch_s = now.epoch_s
        home.heed_actor(present.setup)
        if last and last[0] == now.slot - 1 and is_current:
            if entry := home.follow(last[1], present):
                start = datetime.fromtimestamp(last[0] * STEP_S, ZoneInfo(present.setup.timezone))
                self._ledger = ledger.entered(self._ledger, start.isoformat(), entry)
        elif not last or last[0] != now.slot:
            home.see_tank(present)

    def _publications(self, present: Moment, now: Now, sessions: int) -> dict[str, str]:
        setup, state, seen, decision = present
        home, hour = self._home, int(decision.band.hour_of_week)
        can_plan = self._last and decision.indoor_c is not None and decision.weather.is_known
        occasion = hour, bool(can_plan), bool(seen.price), state.owner, setup, sessions
        if occasion == self._planned_for:
            return {}
        self._planned_for = occasion
        self._slots = plan.plan(home, present, now) if home and can_plan else []
        is_metered = bool(seen.measured.keys() & {"power_w", "heat_w"})
        knows_power = is_metered or bool(home and home.estimate.knows_size)
        payloads: dict[str, object] = {topics.PLAN: plan.rows(self._slots, knows_power=knows_power)}
        if self._ledger.since or (home and home.steps):
            payloads[topics.SAVINGS] = ledger.statement(
                self._ledger, self._currency, _notes(present)
            )
        texts = {
            topic: json.dumps(payload, separators=(",", ":"), allow_nan=False)
            for topic, payload in payloads.items()
        }
        # Before they are published, so that no sum goes back after a restart.
        if hour % _SAVED_EVERY_HOURS == 0:
            self.save()
        elif self._ledger.since:
            self._store.write(_LEDGER_FILE, _LEDGER.dump_json(self._ledger))
        self.problem = None
        return texts

    def _reason(self, present: Moment, now: Now) -> str | None:
        if present.state.owner.mode == "shadow":  # its plan is the pump's, and not the actor's
            return None
        start_s = now.slot * STEP_S
        return plan.reason([slot for slot in self._slots if slot.start.timestamp() >= start_s])


def _notes(present: Moment) -> list[str]:
    """What the accounts lack or assume."""
    setup, measured = present.setup, present.seen.measured
    notes = {
        "nothing is counted without the pump's power_w": "power_w" not in measured,
        "nothing is counted without a price": not present.seen.price,
        "without tank_c, what the tank saves is left out": setup.hot_water
        and "tank_c" not in measured,
        "the pump's own curve is taken to be set well": setup.output.kind in DIRECT_KINDS,
    }
    return [note for note, holds in notes.items() if holds]
