"""Plays a house to an agent through a broker, step by step."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from heatpilot.shared import topics
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_S, STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.hil.bench import Bench, agent_settings, open_bench
from heatpilot.trainer.hil.feeds import Feeds
from heatpilot.trainer.hil.pump import NEUTRAL, SimulatedPump
from heatpilot.trainer.hil.scenario import OUTAGES, Fault, Scenario
from heatpilot.trainer.hil.wire import TIMEOUT_S
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.linear import LinearPlant
from heatpilot.trainer.plants.simulation import Conditions, Simulation, Trajectory

_READINGS_LEAD_S = 5


class Exchange(NamedTuple):
    """What the agent said in one step."""

    time: datetime
    faults: tuple[Fault, ...]
    status: dict[str, Any]  # empty while the agent or the broker is away
    commands: tuple[float, ...]  # of modulation; NaN for what is no number
    writes: int  # to the device
    setting: float  # the pump's, after them


@dataclass(frozen=True)
class Played:
    house: House
    scenario: Scenario
    trajectory: Trajectory
    exchanges: Sequence[Exchange]
    breakdown: str | None  # why the play ended early
    seconds: float
    real_time: bool


def play_week(actor_path: Path, house: House, week: Season) -> Trajectory:
    """In lockstep, through the embedded broker and a real agent process."""
    scenario = Scenario(days=(len(week) - HORIZON_SLOTS) / STEPS_PER_DAY)
    with open_bench(agent_settings(actor_path, house, week.timezone, scenario)) as bench:
        played = play(bench, scenario, house, week)
    if played.breakdown:
        raise UserError(f"the week through MQTT broke off: {played.breakdown}")
    return played.trajectory


def play(
    bench: Bench,
    scenario: Scenario,
    house: House,
    season: Season,
    *,
    real_time: bool = False,
    on_step: Callable[[Exchange], None] = lambda exchange: None,
) -> Played:
    faults = scenario.all_faults()
    _require_playable(bench, {fault.kind for fault in faults}, real_time)
    faults_at = defaultdict(list)
    for fault in faults:
        for step in fault.steps:
            faults_at[step].append(fault)
    season = (_starting_now(season) if real_time else season).cut(0, scenario.steps + HORIZON_SLOTS)
    stage = _Stage(bench, scenario, house, season, real_time)

    exchanges: list[Exchange] = []
    breakdown, started_s = None, time.perf_counter()
    try:
        bench.wait_until("online")
        started_s = time.perf_counter()
        while not stage.simulation.finished:
            exchanges.append(stage.step(tuple(faults_at.get(len(exchanges), ()))))
            on_step(exchanges[-1])
    except OSError as error:
        awaited = f"step {len(exchanges)}" if stage.has_begun else "the agent to come online"
        breakdown = f"waiting for {awaited} under {topics.topic(bench.wire.site, '')}: {error}"
    seconds = time.perf_counter() - started_s
    trajectory = stage.simulation.trajectory()
    return Played(house, scenario, trajectory, exchanges, breakdown, seconds, real_time)


def _require_playable(bench: Bench, kinds: set[str], real_time: bool) -> None:
    if "broker_down" in kinds and bench.broker is None:
        raise UserError("broker_down needs the harness's own broker; leave out --broker")
    if "agent_killed" in kinds and bench.agent is None:
        raise UserError("agent_killed needs the harness's own agent; leave out --site")
    if "clock_jump" in kinds and real_time:
        raise UserError("clock_jump needs lockstep; leave out --real-time")


def _starting_now(season: Season) -> Season:
    """The season's first day becomes today."""
    start = datetime.fromtimestamp(time.time() // STEP_S * STEP_S, UTC)
    local = start.astimezone(ZoneInfo(season.timezone))
    into_day = local.hour * STEPS_PER_HOUR + local.minute * 60 // STEP_S
    return replace(season.cut(into_day, len(season)), start=start)


class _Stage:
    def __init__(
        self, bench: Bench, scenario: Scenario, house: House, season: Season, real_time: bool
    ) -> None:
        self.simulation = Simulation(LinearPlant.of([house]), Conditions.of(house, [season]))
        self.has_begun = False
        self._bench, self._wire, self._real_time = bench, bench.wire, real_time
        self._feeds = Feeds(scenario, self.simulation, season.start)
        self._pump = SimulatedPump(scenario.output, house)
        self._flags = {topics.CAP: 1.0, topics.HOT_WATER: 0.0}

    def step(self, faults: tuple[Fault, ...]) -> Exchange:
        self.has_begun = True
        simulation, pump, heard = self.simulation, self._pump, self._wire.heard
        instant = self._feeds.instant(simulation.step_index)
        values = {fault.kind: fault.value or 0.0 for fault in faults}
        if self._real_time:
            self._idle_until(instant.timestamp() - _READINGS_LEAD_S)
        self._switch_processes(values)

        status = {}
        if not values.keys() & OUTAGES:
            self._publish(faults, values)
            status = self._ask(instant + timedelta(hours=values.get("clock_jump", 0)))
        commands = tuple(map(_number, heard[topics.MODULATION]))
        settings = [_number(text) for text in heard[topics.command(pump.kind)]]
        heard.clear()
        pump.setting = next(filter(math.isfinite, reversed(settings)), pump.setting)
        outdoor_c = simulation.conditions.outdoor_c[0, simulation.step_index]
        modulation = pump.run(simulation.indoor_c[0], outdoor_c)
        simulation.advance(np.array([0.0 if "hot_water" in values else modulation]))
        return Exchange(instant, faults, status, commands, len(settings), pump.setting)

    def _switch_processes(self, values: dict[Any, float]) -> None:
        broker, agent, wire = self._bench.broker, self._bench.agent, self._wire
        if broker and broker.is_started == ("broker_down" in values):
            if broker.is_started:
                broker.stop(kill=True)
            else:
                broker.start()
                wire.connect()
                self._feeds.forget()
        has_broker = broker is None or broker.is_started
        if agent and agent.is_started == ("agent_killed" in values):
            if agent.is_started:
                self._kill(has_broker)
            else:
                agent.start()
        if not values.keys() & OUTAGES:
            self._bench.wait_until("online")

    def _kill(self, has_broker: bool) -> None:
        assert self._bench.agent is not None
        wire, kind = self._wire, self._pump.kind
        was_online = has_broker and wire.latest.get(topics.AVAILABILITY) == "online"
        self._bench.agent.stop(kill=True)
        if was_online:
            self._bench.wait_until("offline")
            wire.wait(lambda: kind not in NEUTRAL or wire.heard[topics.command(kind)])

    def _publish(self, faults: tuple[Fault, ...], values: dict[Any, float]) -> None:
        for name, payload, retain in self._feeds.posts(faults):
            self._wire.publish(name, payload, retain=retain)
        self._wire.publish(topics.APPLIED, repr(float(self.simulation.applied[0])))
        if self._pump.kind in NEUTRAL:
            self._wire.publish(topics.SETPOINT, repr(self._pump.setting))
        flags = {topics.CAP: values.get("cap", 1.0), topics.HOT_WATER: float("hot_water" in values)}
        for name, value in flags.items():
            if value != self._flags[name] or values.keys() & {"cap", "hot_water"}:
                self._wire.publish(name, f"{value:g}")
        self._flags = flags

    def _ask(self, instant: datetime) -> dict[str, Any]:
        """The agent's status for this step. Its command comes before it."""
        heard = self._wire.heard
        if self._real_time:
            self._idle_until(instant.timestamp() - 1)
            heard[topics.STATUS].clear()
        else:
            self._wire.publish(topics.CLOCK, instant.isoformat())
        # An agent on its own clock may have nothing new to say until the next step.
        self._bench.wait(lambda: heard[topics.STATUS], TIMEOUT_S + STEP_S * self._real_time)
        try:
            status = dict(json.loads(heard[topics.STATUS][-1]))
            is_on_time = self._real_time or datetime.fromisoformat(status["time"]) == instant
        except (ValueError, TypeError, KeyError):
            raise OSError("its status is not JSON with a time") from None
        if not is_on_time:
            raise OSError('it is on another clock; give it clock = "mqtt", or use --real-time')
        self._bench.wait(lambda: heard[topics.MODULATION] or status.get("mode") == "shadow")
        return status

    def _idle_until(self, epoch_s: float) -> None:
        if self._bench.broker and not self._bench.broker.is_started:
            time.sleep(max(epoch_s - time.time(), 0))
        else:
            self._bench.wait(lambda: time.time() >= epoch_s, math.inf)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
