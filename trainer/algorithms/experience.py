"""Runs a policy through a window of episodes, and keeps what the updates learn from."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor

from heatpilot.shared.spec import Signals
from heatpilot.trainer.algorithms.task import Window
from heatpilot.trainer.policy.base import Policy, PolicyOutput, under
from heatpilot.trainer.sim.rollout import Simulation, rollout, stack
from heatpilot.trainer.sim.wrappers import Tensors, Wrapper

PROBE_STRIDE = 8
MAX_GRADIENT = 30.0
_MOST_COMPILED_VARIANTS = 64


class Experience(NamedTuple):
    """Series are (T + 1, B, ...), unless they say otherwise."""

    window: Window
    states: Tensors
    outcomes: Tensors  # (T, B)
    features: Tensors
    sample: Tensor  # the action before the squash
    noise: Tensor  # that it holds, in standard deviations
    # Zeros (N, B, ...), added to the state every PROBE_STRIDE steps. Their gradient is dG/ds.
    probes: Tensors
    memory: Tensors  # (B, ...), after the last step


def collect(
    policy: Policy,
    window: Window,
    state: Tensors,
    memory: Tensors,
    *,
    explores: bool = True,
    compiled: bool = False,
) -> Experience:
    """One `rollout`. Unless gradients are off, they flow through all of it."""
    instants, runs, _ = window.forecasts.forecast.shape
    log_std = policy.log_std_of(runs)
    draw = torch.randn if explores else torch.zeros
    noise = draw(instants, runs, log_std.shape[-1], device=log_std.device)
    forecasts = policy.prepare(window.forecasts).replace(exploration=noise * log_std.exp())
    plant = _CompiledPlant(window.plant) if compiled else window.plant
    explorer = _Explorer(policy, compiled)

    count = len(range(0, instants - 1, PROBE_STRIDE))
    zeros = {name: state[name].new_zeros(count, *state[name].shape) for name in window.pulses}
    probes = Signals(zeros).map(lambda probe: probe.requires_grad_(torch.is_grad_enabled()))

    def probe(simulation: Simulation[Tensor]) -> None:
        number, steps_past = divmod(simulation.step_index, PROBE_STRIDE)
        if not steps_past:
            now = simulation.state
            simulation.state = now.replace(**{n: now[n] + probes[n][number] for n in probes})

    simulation = Simulation(plant, window.disturbances, forecasts, state)
    actions, memory = rollout(simulation, explorer, memory, before_step=probe)
    # The last instant closes the return. The next window decides there again.
    actions.append(explorer.act(simulation.observe(), memory)[0])
    recorded = [name for name in actions[0] if name.startswith("policy.")]
    steps = stack([Signals({name: action[name] for name in recorded}) for action in actions])
    features, states = Signals(under("policy.", steps)), stack(simulation.states)
    outcomes = simulation.outcomes(states)
    return Experience(
        window, states, outcomes, features, features.pop("sample"), noise, probes, memory
    )


class _Explorer:
    """The policy as a `Controller`, with noise. Each action carries its sample and features."""

    def __init__(self, policy: Policy, compiled: bool) -> None:
        self._policy, self.reset = policy, policy.reset
        # They are compiled apart, so that the gradient can be clipped between them.
        halves: Any = type(policy).decide, type(policy).action
        self._decide: Callable[..., PolicyOutput]
        self._action: Callable[..., tuple[Tensors, Tensors]]
        self._decide, self._action = map(_compiled, halves) if compiled else halves

    def act(self, obs: Tensors, carry: Tensors) -> tuple[Tensors, Tensors]:
        decision = self._decide(self._policy, obs, carry)
        sample = decision.mean + obs["exploration"]
        if sample.requires_grad:
            sample.register_hook(_clip)  # type: ignore[no-untyped-call]
        action, memory = self._action(self._policy, sample, decision, obs)
        for name, values in (*decision.features.items(), ("sample", sample)):
            action[f"policy.{name}"] = values
        return action, memory


def _clip(gradient: Tensor) -> Tensor:
    """Limits each run's gradient. A high-gain house's can explode, and drown all the others."""
    return gradient.clamp(-MAX_GRADIENT / len(gradient), MAX_GRADIENT / len(gradient))


class _CompiledPlant(Wrapper):
    def step(self, state: Tensors, action: Tensors, now: Tensors) -> Tensors:
        return cast(Tensors, _compiled(Wrapper.step)(self, state, action, now))


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    # Each size of batch is compiled anew, and past the limit a fleet's would run unfused.
    options: dict[str, Any] = {"dynamic": False, "recompile_limit": _MOST_COMPILED_VARIANTS}
    return torch.compile(function, **options)
