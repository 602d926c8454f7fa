"""Plays a house to an agent through a broker, step by step."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from heatpilot.shared import topics
from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_S, STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.shared.wet_spec import OPTIONAL_READINGS
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.hil.bench import Bench, agent_settings, open_bench
from heatpilot.trainer.hil.feeds import Feeds
from heatpilot.trainer.hil.homes import house_home
from heatpilot.trainer.hil.played_home import PlayedHome, Pump, PumpInputs
from heatpilot.trainer.hil.pump import own_setting
from heatpilot.trainer.hil.scenario import OUTAGES, Fault, Scenario
from heatpilot.trainer.hil.wet_home import scenario_for
from heatpilot.trainer.hil.wire import TIMEOUT_S
from heatpilot.trainer.sim.conditions import Trajectory
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.rollout import rollout

_READINGS_LEAD_S = 5
_FLAGS_EVERY_STEPS = 8
_HOT_WATER_HOURS = (5.0, 5.25, 5.5, 16.0, 16.25)


class Exchange(NamedTuple):
    """What the agent said in one step."""

    time: datetime
    faults: tuple[Fault, ...]
    status: dict[str, Any]  # empty while the agent or the broker is away
    commands: tuple[float, ...]  # of modulation; NaN for what is no number
    writes: int  # to the device
    setting: float | None  # the pump's, after them; None while it ignores plain modulation
    switches: tuple[float, ...] = ()  # fan and pump, where the agent drives them
    heats_water: bool = False
    readings_c: Mapping[str, float] = {}  # as sent, by the sensor's name
    tank: float | None = None  # the tank's lever, where there is one
    tank_writes: int = 0

    @property
    def cap(self) -> float:
        return min([fault.value or 0.0 for fault in self.faults if fault.kind == "cap"] or [1])


@dataclass(frozen=True)
class Played:
    home: PlayedHome
    scenario: Scenario
    trajectory: Trajectory
    exchanges: Sequence[Exchange]
    breakdown: str | None  # why the play ended early
    seconds: float
    real_time: bool
    alone: Trajectory | None = None  # the same days with the pump left alone


def play_week(actor_path: Path, house: House, week: Season) -> Trajectory:
    """In lockstep, through the embedded broker and a real agent process."""
    scenario = Scenario(days=(len(week) - HORIZON_SLOTS) / STEPS_PER_DAY)
    scenario = scenario_for(house, scenario)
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
    home = house_home(house, season, scenario, real_time)
    return play_home(bench, scenario, home, real_time=real_time, on_step=on_step)


def play_home(
    bench: Bench,
    scenario: Scenario,
    home: PlayedHome,
    *,
    real_time: bool = False,
    on_step: Callable[[Exchange], None] = lambda exchange: None,
) -> Played:
    _require_playable(bench, {fault.kind for fault in scenario.all_faults()}, real_time)
    agent = _AgentOverMqtt(bench, scenario, home, real_time, on_step)
    simulation, exchanges = home.simulation(), agent.exchanges
    breakdown, started_s, awaited = None, time.perf_counter(), "the agent to come online"
    try:
        bench.wait_until("online")
        started_s, awaited = time.perf_counter(), ""
        rollout(simulation, agent, agent.reset(1))
    except OSError as error:
        awaited = awaited or f"step {len(exchanges)}"
        breakdown = f"waiting for {awaited} under {topics.topic(bench.wire.site, '')}: {error}"
    seconds = time.perf_counter() - started_s
    run, alone = Trajectory.of(simulation.outcomes(), home.conditions), None
    if home.can_rerun:
        simulation, pump = home.simulation(), home.new_pump()
        rollout(simulation, _LeftAlone(pump, scenario, exchanges), 0, steps=len(exchanges))
        alone = Trajectory.of(simulation.outcomes(), home.conditions)
    return Played(home, scenario, run, exchanges, breakdown, seconds, real_time, alone)


class _LeftAlone(NamedTuple):
    """A `Controller`: the pump by itself. It breaks down, heats water and is capped alike."""

    pump: Pump
    scenario: Scenario
    exchanges: Sequence[Exchange]

    def reset(self, batch: int) -> int:
        return 0

    def act(self, obs: Signals[Floats], carry: int) -> tuple[Signals[Floats], int]:
        exchange = self.exchanges[carry]
        cap = min(exchange.cap, _own_cap(exchange.faults, exchange.heats_water))
        return self.pump(PumpInputs(own_setting(self.scenario), cap=cap), obs), carry + 1


def _own_cap(faults: Sequence[Fault], heats_water: bool) -> float:
    is_idle = heats_water or any(fault.kind in ("pump_off", "cooling") for fault in faults)
    return 0.0 if is_idle else 1.0


def _require_playable(bench: Bench, kinds: set[str], real_time: bool) -> None:
    if "broker_down" in kinds and bench.broker is None:
        raise UserError("broker_down needs the harness's own broker; leave out `broker=`")
    if "agent_killed" in kinds and bench.agent is None:
        raise UserError("agent_killed needs the harness's own agent; leave out `site=`")
    if "clock_jump" in kinds and real_time:
        raise UserError("clock_jump needs lockstep; leave out `real_time=`")


class _AgentOverMqtt:
    """A `Controller`: the real agent behind a broker, and the pump that takes its commands."""

    def __init__(
        self,
        bench: Bench,
        scenario: Scenario,
        home: PlayedHome,
        real_time: bool,
        on_step: Callable[[Exchange], None],
    ) -> None:
        self.exchanges: list[Exchange] = []
        self._bench, self._wire, self._real_time = bench, bench.wire, real_time
        self._pump, self._on_step = home.new_pump(), on_step
        self._feeds = Feeds(scenario, home.conditions, home.start)
        self._scenario, self._kind = scenario, scenario.output
        self._setting = own_setting(scenario)
        self._tank_lever, self._tank = home.tank, home.tank.neutral if home.tank else None
        self._armed: set[str] = set()  # the levers whose last value was not the owner's
        self._silent_steps, self._is_fresh = 0, True
        self._switches = dict.fromkeys(topics.ACTUATORS[1 : home.actuators], 0.0)
        self._flags = {topics.CAP: 1.0, topics.HOT_WATER: 0.0, topics.COOLING: 0.0}
        self._faults_at = defaultdict(list)
        for fault in scenario.all_faults():
            for step in fault.steps:
                self._faults_at[step].append(fault)

    def reset(self, batch: int) -> int:
        return 0

    def act(self, obs: Signals[Floats], carry: int) -> tuple[Signals[Floats], int]:
        exchange = self._exchange(carry, tuple(self._faults_at.get(carry, ())), obs)
        self.exchanges.append(exchange)
        self._on_step(exchange)
        cap = _own_cap(exchange.faults, exchange.heats_water)
        return self._pump(
            PumpInputs(exchange.setting, exchange.switches, cap, exchange.tank), obs
        ), carry + 1

    def _exchange(self, index: int, faults: tuple[Fault, ...], obs: Signals[Floats]) -> Exchange:
        heard, instant = self._wire.heard, self._feeds.instant(index)
        values = {fault.kind: fault.value or 0.0 for fault in faults}
        hour = obs.hour_of_week[0] % 24
        if self._scenario.daily_hot_water and hour in _HOT_WATER_HOURS:
            values["hot_water"] = 0.0
        if self._real_time:
            self._idle_until(instant.timestamp() - _READINGS_LEAD_S)
        self._switch_processes(values)

        status = {}
        if values.keys() & OUTAGES:
            self._is_fresh = True
        else:
            self._publish(index, faults, values, obs)
            status = self._ask(instant + timedelta(hours=values.get("clock_jump", 0)))
        commands = tuple(map(_number, heard[topics.MODULATION]))
        written = heard[topics.command(self._kind)]
        for_tank = heard[topics.command(self._tank_lever.kind)] if self._tank_lever else []
        self._note_wills(is_running=bool(status))
        if "deaf" not in values:
            self._take(written)
            self._tank = _held(self._tank, for_tank)
        self._switches = {
            name: _held(last, heard[name]) or 0.0 for name, last in self._switches.items()
        }
        switches = tuple(self._switches.values())
        heard.clear()
        said = status, commands, len(written), self._setting, switches
        heats_water = "hot_water" in values or ("hot_water" in obs and obs.hot_water[0] > 0.06)
        tank = self._tank, len(for_tank)
        return Exchange(instant, faults, *said, bool(heats_water), self._feeds.readings_c, *tank)

    def _note_wills(self, *, is_running: bool) -> None:
        """A will is armed only while its lever is away from the owner's setting."""
        own: dict[str, float | None] = {self._kind: own_setting(self._scenario)}
        own |= {self._tank_lever.kind: self._tank_lever.neutral} if self._tank_lever else {}
        for kind in own.keys() - {"modulation"}:
            written = self._wire.heard[topics.command(kind)]
            if not is_running or (written and _held(None, written) == own[kind]):
                self._armed.discard(kind)
            elif written:
                self._armed.add(kind)

    def _take(self, written: Sequence[str]) -> None:
        """A receiver of plain modulation goes back to its own curve after 20 silent minutes."""
        self._silent_steps = 0 if written else self._silent_steps + 1
        has_lapsed = self._kind == "modulation" and self._silent_steps > 1
        self._setting = None if has_lapsed else _held(self._setting, written)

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
        wire = self._wire
        was_online = has_broker and wire.latest.get(topics.AVAILABILITY) == "online"
        self._bench.agent.stop(kill=True)
        if was_online:
            self._bench.wait_until("offline")
            wire.wait(lambda: all(wire.heard[topics.command(kind)] for kind in self._armed))

    def _publish(
        self, index: int, faults: tuple[Fault, ...], values: dict[Any, float], obs: Signals[Floats]
    ) -> None:
        room_c = float(obs.indoor_c[0])
        for name, payload, retain in self._feeds.posts(index, room_c, faults):
            self._wire.publish(name, payload, retain=retain)
        if self._scenario.applied_sensor:
            self._wire.publish(topics.APPLIED, repr(float(obs.applied[0, 0])))
        for name in obs.keys() & OPTIONAL_READINGS:
            if math.isfinite(value := obs[name][0]):
                self._wire.publish(topics.sensor(name), f"{value:.1f}")
        if self._tank is not None:
            self._wire.publish(topics.TANK_SETPOINT, f"{self._tank:g}")
        if self._kind != "modulation":
            self._wire.publish(topics.SETPOINT, repr(self._setting))
        flags = {topics.CAP: values.get("cap", 1.0), topics.HOT_WATER: float("hot_water" in values)}
        flags[topics.COOLING] = float("cooling" in values)
        if "hot_water" in obs:
            del flags[topics.HOT_WATER]
        for name, value in flags.items():
            if value != self._flags[name] or index % _FLAGS_EVERY_STEPS == 0 or self._is_fresh:
                self._wire.publish(name, f"{value:g}")
        self._flags, self._is_fresh = flags, False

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
            raise OSError('it is on another clock; give it clock = "mqtt", or play in real time')
        due = () if status.get("mode") == "shadow" else (topics.MODULATION, *self._switches)
        self._bench.wait(lambda: all(heard[name] for name in due))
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


def _held(last: float | None, payloads: Sequence[str]) -> float | None:
    """A device keeps the last number that it was sent."""
    return next(filter(math.isfinite, map(_number, reversed(payloads))), last)
