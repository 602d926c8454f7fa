"""The one rollout loop of training and validation. Gradients flow through the plant."""

from typing import NamedTuple

import torch
from torch import Tensor

from heatpilot.shared.guard import PumpState, limit_pump
from heatpilot.trainer.learning.actor import Actor, Moment
from heatpilot.trainer.learning.course import Course
from heatpilot.trainer.learning.episodes import Episodes
from heatpilot.trainer.learning.levels import stand_in

PROBE_STRIDE = 8
_MAX_GRADIENT = 30.0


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


def roll_out(actor: Actor, course: Course, episodes: Episodes) -> tuple[Rollout, Episodes]:
    """The rollout, and the episodes after it."""
    plant, limits, drive = course.homes.plant, course.homes.limits(), course.drive
    steps, told = len(course.forecast) - 1, actor.told.expand(len(episodes.step), -1)
    if actor.estimator:
        told = told.lerp(course.homes.traits, episodes.is_told)
    state, step_ago_c, applied = episodes.state, episodes.step_ago_c, episodes.applied
    pump = PumpState(applied[:, 0].double().numpy(), episodes.steps_since_switch.numpy())
    memory, records, commands = episodes.memory, [], []
    probes = torch.zeros(len(range(0, steps, PROBE_STRIDE)), *state.shape, requires_grad=True)

    foresights, jitters = (
        actor.look_ahead(course.forecast),
        course.action_noise * actor.log_std.exp(),
    )
    for step, (foresight, jitter) in enumerate(zip(foresights, jitters, strict=True)):
        reached = state
        if step % PROBE_STRIDE == 0 and step < steps:
            state = state + probes[step // PROBE_STRIDE]
        indoor_c = state[:, :1]
        read_c = course.sensor.read(indoor_c.detach(), step_ago_c, course.sensor_noise[step])
        now = Moment(
            course.forecast[step], stand_in(read_c, indoor_c), applied, course.band_c[step]
        )
        sensed, mean, unit, next_memory = actor.forward(now, memory, foresight, told)
        sample = mean + jitter
        records.append((sensed, unit, sample, reached, next_memory.evidence))
        if step == steps:
            break

        if sample.requires_grad:
            sample.register_hook(_clip)
        applied, others, memory = actor.command(sample, unit, applied, next_memory)
        if limits:
            pump = limit_pump(limits, pump, applied.detach().numpy()[:, 0])
            applied = stand_in(torch.from_numpy(pump.modulation[:, None]).float(), applied)
        applied = applied * course.command_arrives[step]
        commands.append(applied if others is None else torch.cat([applied, others], dim=1))
        state = plant.step(state, commands[-1], drive.drift[step], drive.full_heat[step])
        step_ago_c = indoor_c.detach()

    sensed, unit, sample, states, evidence = map(torch.stack, zip(*records, strict=True))
    sent = torch.stack(commands)
    modulation, kwh = sent[..., 0], plant.metered_kwh(states[:-1], sent, drive.full_kwh[:-1])
    rollout = Rollout(course, sensed, unit, sample, states, evidence, probes, modulation, kwh)
    return rollout, episodes._replace(
        step=episodes.step + steps,
        state=state.detach(),
        step_ago_c=step_ago_c,
        applied=applied.detach(),
        steps_since_switch=torch.from_numpy(pump.steps_since_switch),
        means=memory.means.detach(),
        age_steps=memory.age_steps,
        evidence=memory.evidence,
        owed=memory.owed,
    )


def _clip(gradient: Tensor) -> Tensor:
    """A high-gain house can make one episode's gradient explode, and drown all the others."""
    return gradient.clamp(-_MAX_GRADIENT / len(gradient), _MAX_GRADIENT / len(gradient))
