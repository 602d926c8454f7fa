"""The one rollout loop of training and validation. Gradients flow through the plant."""

from typing import NamedTuple

import torch
from torch import Tensor

from heatpilot.shared.guard import PumpState, limit_pump
from heatpilot.trainer.learning.actor import Actor, Moment, squash
from heatpilot.trainer.learning.episodes import Episodes
from heatpilot.trainer.learning.homes import Homes
from heatpilot.trainer.learning.tapes import BAND_TRUTHS, PRICE_TRUTHS, WEATHER_TRUTHS, Tapes
from heatpilot.trainer.plants.gateway import Sensor

PROBE_STRIDE = 8

_MAX_GRADIENT = 30.0


class Rollout(NamedTuple):
    """T steps of B episodes. What exists at the last instant too is (T + 1, B, ...)."""

    homes: Homes
    sensor: Sensor
    is_faulty: Tensor  # (B,)
    price_truths: Tensor
    weather_truths: Tensor
    band_c: Tensor
    forecast: Tensor
    sensed: Tensor
    unit: Tensor
    noise: Tensor
    sample: Tensor  # the action before the squash
    state: Tensor
    evidence: Tensor
    # Zeros, added to the state now and then. Their gradient is what a change of state is worth.
    probes: Tensor
    modulation: Tensor  # (T, B)
    electricity_kwh: Tensor  # (T, B)


def roll_out(
    actor: Actor, homes: Homes, tapes: Tapes, episodes: Episodes, steps: int, explore: bool
) -> tuple[Rollout, Episodes]:
    """The rollout, and the episodes after it."""
    homes, batch = homes.select(episodes.home), len(episodes.home)
    instants = episodes.step + torch.arange(steps + 1)[:, None]
    price, weather, band = (
        tape.flatten(0, 1)
        .index_select(0, (row * tape.shape[1] + instants).flatten())
        .view(steps + 1, batch, -1)
        for tape, row in zip(tapes[:3], episodes.rows.T, strict=True)
    )
    forecast = torch.cat(
        [price[..., PRICE_TRUTHS:], weather[..., WEATHER_TRUTHS:], band[..., BAND_TRUTHS:]], dim=-1
    )
    band_c = band[..., :BAND_TRUTHS]
    drift, full_heat, full_kwh = homes.plant.drive(weather[..., 0], weather[..., 1])
    power, unknown_gains, lost_share = episodes.mishaps.T[..., None]
    noise, sensor_noise, gains = torch.randn(3, steps + 1, batch, 1)
    gains = gains[::8].repeat_interleave(8, dim=0)[: steps + 1] * unknown_gains
    drift = torch.addcmul(drift, full_heat, gains * homes.usual_modulation[:, None])
    full_heat = full_heat * power
    arrives = (torch.rand(steps + 1, batch, 1) >= lost_share).float()
    noise = noise * explore

    sensor, limits = Sensor(*episodes.sensor.T[..., None]), homes.limits()
    told = torch.lerp(actor.told, homes.traits, episodes.is_told)
    state, step_ago_c, applied = episodes.state, episodes.step_ago_c, episodes.applied
    pump = PumpState(applied[:, 0].double().numpy(), episodes.steps_since_switch.numpy())
    memory, records = episodes.memory, []
    probes = torch.zeros(-(-steps // PROBE_STRIDE), *state.shape, requires_grad=True)
    each_step = actor.look_ahead(forecast), noise * actor.log_std.exp()
    for step, (foresight, jitter) in enumerate(zip(*each_step, strict=True)):
        reached = state
        if step % PROBE_STRIDE == 0 and step < steps:
            state = state + probes[step // PROBE_STRIDE]
        indoor_c = state[:, :1]
        true_c = indoor_c.detach()
        read_c = indoor_c + (sensor.read(true_c, step_ago_c, sensor_noise[step]) - true_c)
        now = Moment(forecast[step], read_c, applied, band_c[step])
        decision = actor.forward(now, memory, foresight, told)
        sample = decision.mean + jitter
        records.append(
            (decision.sensed, decision.unit, sample, reached, decision.memory.evidence, applied)
        )
        if step == steps:
            break

        if sample.requires_grad:
            # A high-gain house can make one episode's gradient explode, and drown all others.
            sample.register_hook(
                lambda gradient: gradient.clamp(-_MAX_GRADIENT / batch, _MAX_GRADIENT / batch)
            )
        applied = squash(sample, decision.unit)
        if limits:
            # The pump's limits are steps, so the gradient passes them as if they were not there.
            pump = limit_pump(limits, pump, applied.detach().numpy()[:, 0])
            applied = applied + (
                torch.from_numpy(pump.modulation[:, None]).float() - applied.detach()
            )
        applied = applied * arrives[step]
        state = homes.plant.step(state, applied, drift[step], full_heat[step])
        memory, step_ago_c = decision.memory, true_c

    sensed, unit, samples, states, evidence, modulation = map(
        torch.stack, zip(*records, strict=True)
    )
    modulation = modulation[1:, :, 0]
    rollout = Rollout(
        homes,
        sensor,
        episodes.mishaps[:, 1] > 0,
        price[..., :PRICE_TRUTHS],
        weather[..., :WEATHER_TRUTHS],
        band_c,
        forecast,
        sensed,
        unit,
        noise,
        samples,
        states,
        evidence,
        probes,
        modulation,
        homes.plant.electricity_kwh(modulation, full_kwh[:-1]),
    )
    return rollout, episodes._replace(
        step=episodes.step + steps,
        state=state.detach(),
        step_ago_c=step_ago_c,
        applied=applied.detach(),
        steps_since_switch=torch.from_numpy(pump.steps_since_switch),
        means=memory.means.detach(),
        age_steps=memory.age_steps,
        evidence=memory.evidence,
    )
