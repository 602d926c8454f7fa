"""The one rollout loop of training and validation. Gradients flow through the plant."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from heatpilot.shared.guard import PumpState, limit_pump
from heatpilot.trainer.learning.actor import Actor, Decision, Known, Moment
from heatpilot.trainer.learning.course import Course
from heatpilot.trainer.learning.episodes import Episodes
from heatpilot.trainer.learning.home_axis import for_each_run
from heatpilot.trainer.learning.homes import PumpTensors
from heatpilot.trainer.learning.levels import stand_in
from heatpilot.trainer.learning.memory import Memory
from heatpilot.trainer.plants.gateway import Sensor
from heatpilot.trainer.plants.plant import Plant

PROBE_STRIDE = 8
_MAX_GRADIENT = 30.0
_MOST_COMPILED_VARIANTS = 64


class Rollout(NamedTuple):
    """What an actor made of a course. Each is (T + 1, B, ...) unless it says otherwise."""

    course: Course
    sensed: Tensor
    unit: Tensor
    sample: Tensor  # the action before the squash
    state: Tensor
    evidence: Tensor
    # Zeros, added to the state at every stride. Their gradient is what a change of state is worth.
    probes: Tensor
    modulation: Tensor  # (T, B)
    electricity_kwh: Tensor  # (T, B)


class _Standing(NamedTuple):
    """All that one step hands to the next."""

    state: Tensor
    step_ago_c: Tensor
    applied: Tensor
    limited: Tensor  # what the pump was told, which a lost command does not change
    steps_since_switch: Tensor
    memory: Memory


def roll_out(
    actor: Actor, course: Course, episodes: Episodes, compiled: bool = False
) -> tuple[Rollout, Episodes]:
    """The rollout, and the episodes after it."""
    plant, limits, drive = course.homes.plant, course.homes.limits(), course.drive
    steps, runs = len(course.forecast) - 1, len(episodes.step)
    told = for_each_run(actor.told, runs)
    known = actor.know(
        told.lerp(course.homes.traits, episodes.is_told) if actor.estimator else told
    )
    now = _Standing(
        episodes.state,
        episodes.step_ago_c,
        episodes.applied,
        episodes.applied,
        episodes.steps_since_switch[:, None],
        episodes.memory,
    )
    probed = len(range(0, steps, PROBE_STRIDE))
    probes = now.state.new_zeros(probed, *now.state.shape, requires_grad=True)
    decide, advance = _compiled_halves() if compiled else (_decide, _advance)

    foresights = actor.look_ahead(course.forecast)
    jitters = course.action_noise * actor.log_std_of(runs).exp()
    sights = course.forecast, course.band_c, course.sensor_noise, foresights, jitters
    records, commands = [], []
    for step, sight in enumerate(zip(*sights, strict=True)):
        reached = now.state
        if step % PROBE_STRIDE == 0 and step < steps:
            now = now._replace(state=reached + probes[step // PROBE_STRIDE])
        decision, sample = decide(actor, known, course.sensor, now, *sight)
        records.append((decision.sensed, decision.unit, sample, reached, decision.memory.evidence))
        if step == steps:
            break
        if sample.requires_grad:
            sample.register_hook(_clip)
        met = course.command_arrives[step], drive.drift[step], drive.full_heat[step]
        decided = now._replace(memory=decision.memory)
        now, command = advance(actor, plant, limits, decided, sample, decision.unit, *met)
        commands.append(command)

    sensed, unit, sample, states, evidence = map(torch.stack, zip(*records, strict=True))
    sent = torch.stack(commands)
    modulation, kwh = sent[..., 0], plant.metered_kwh(states[:-1], sent, drive.full_kwh[:-1])
    rollout = Rollout(course, sensed, unit, sample, states, evidence, probes, modulation, kwh)
    return rollout, episodes._replace(
        step=episodes.step + steps,
        state=now.state.detach(),
        step_ago_c=now.step_ago_c,
        applied=now.applied.detach(),
        steps_since_switch=now.steps_since_switch[:, 0],
        **{name: kept.detach() for name, kept in now.memory._asdict().items()},
    )


def _decide(
    actor: Actor,
    known: Known,
    sensor: Sensor,
    now: _Standing,
    forecast: Tensor,
    band_c: Tensor,
    sensor_noise: Tensor,
    foresight: Tensor,
    jitter: Tensor,
) -> tuple[Decision, Tensor]:
    indoor_c = now.state[:, :1]
    read_c = sensor.read(indoor_c.detach(), now.step_ago_c, sensor_noise)
    moment = Moment(forecast, stand_in(read_c, indoor_c), now.applied, band_c)
    decision = actor.forward(moment, now.memory, foresight, known)
    return decision, decision.mean + jitter


def _advance(
    actor: Actor,
    plant: Plant,
    limits: PumpTensors | None,
    now: _Standing,
    sample: Tensor,
    unit: Tensor,
    arrives: Tensor,
    drift: Tensor,
    full_heat: Tensor,
) -> tuple[_Standing, Tensor]:
    applied, others, memory = actor.command(sample, unit, now.applied, now.memory)
    pump: Any = PumpState(now.limited, now.steps_since_switch)  # type: ignore[arg-type]
    if limits:
        pump = limit_pump(limits, pump, applied.detach(), xp=torch)  # type: ignore[arg-type]
        applied = stand_in(pump.modulation, applied)
    applied = applied * arrives
    command = applied if others is None else torch.cat([applied, others], dim=1)
    state = plant.step(now.state, command, drift, full_heat)
    room_c = now.state.detach()[:, :1]
    then = _Standing(state, room_c, applied, pump.modulation, pump.steps_since_switch, memory)
    return then, command


@cache
def _compiled_halves() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """A step is compiled in two halves, so that the gradient can be clipped between them."""
    # Each size of batch is compiled anew, and past this limit a fleet's would run unfused.
    torch._dynamo.config.recompile_limit = _MOST_COMPILED_VARIANTS
    return torch.compile(_decide, dynamic=False), torch.compile(_advance, dynamic=False)


def _clip(gradient: Tensor) -> Tensor:
    """A high-gain house can make one episode's gradient explode, and drown all the others."""
    return gradient.clamp(-_MAX_GRADIENT / len(gradient), _MAX_GRADIENT / len(gradient))
