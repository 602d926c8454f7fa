"""The default update: short-horizon actor-critic (SHAC, Xu et al. 2022) with SAC's entropy term.

It is SAC's model-based form (SAC-SVG, Amos et al. 2021): the actor's gradient passes through T
steps of the plant, so the critics are values V(s), and there is no replay. With the discount g,
the temperature alpha and the task's potential Phi:

    r'_t = r_t + g Phi(s_t+1) - Phi(s_t)                           shaping keeps the best policy
    V'(s) = min_i V_target,i(s) - alpha log pi(a | s)
    G = sum_t<T g^t (r'_t - alpha log pi(a_t | s_t)) + g^T V'(s_T)

    actor's loss = -G
    critics' loss = huber(dV/ds . p - (g^-t dG/ds_t - dPhi/ds) . p)    for each pulse p of heat
                    + 0.001 huber(V(s_t) - TD(lambda) return)
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from heatpilot.shared.spec import Signals
from heatpilot.trainer.algorithms.experience import PROBE_STRIDE, Experience
from heatpilot.trainer.algorithms.learner import Learner
from heatpilot.trainer.sim.rollout import instants
from heatpilot.trainer.sim.wrappers import Tensors

_LAMBDA_PER_STEP = 0.97
# The actor uses only the critics' slope, which their level must not be fitted against.
LEVEL_WEIGHT = 1e-3
_ALL = slice(None)


def update(learner: Learner, run: Experience, progress: float, lr_scale: float) -> None:
    """One step of actor and critics, from a rollout that carries gradients."""
    policy, window, discount = learner.actor, run.window, learner.settings.discount
    potential = window.potential(run.states, _ALL)
    reward = window.reward(run.outcomes, progress) + discount * potential[1:] - potential[:-1]
    log_prob = policy.log_prob(run.sample, run.noise, run.features)

    last = slice(-1, None)
    discounts = _powers(discount, len(log_prob), reward)
    closing = learner.soft_value(_critic_inputs(run, last), log_prob[last])[0]
    soft_return = discounts[:-1] @ (reward - learner.entropy_cost(log_prob[:-1]))
    soft_return = soft_return + discounts[-1] * closing
    actor_loss = policy.auxiliary_loss(run.features, window.forecasts) - soft_return.mean()

    weights = learner.actor_optimiser.weights
    sought = [*weights, *run.probes.values()]
    gradients = torch.autograd.grad(actor_loss, sought, materialize_grads=True)
    by_probe = Signals(zip(run.probes, gradients[len(weights) :], strict=True))
    return_slopes = by_probe.map(lambda gradient: -gradient * len(soft_return))

    critic_loss = LEVEL_WEIGHT * level_loss(learner, run, reward, log_prob)
    critic_loss = critic_loss + slope_loss(learner, run, return_slopes)
    learner.step(gradients[: len(weights)], critic_loss, log_prob, lr_scale)


def level_loss(learner: Learner, run: Experience, reward: Tensor, log_prob: Tensor) -> Tensor:
    """Fits V to TD(lambda) returns, at every few steps."""
    stride = math.gcd(len(reward), PROBE_STRIDE)
    with torch.no_grad():
        inputs = _critic_inputs(run, slice(None, None, stride))
        values = learner.soft_value(inputs[1:], log_prob[stride::stride])
        returns = lambda_returns(reward, values, learner.settings.discount)
    predicted = learner.critics.forward(inputs[:-1])
    return functional.smooth_l1_loss(predicted, returns.expand_as(predicted), beta=3)


def slope_loss(learner: Learner, run: Experience, return_slopes: Tensors) -> Tensor:
    """Fits dV/ds to the rollout's gradient dG/ds, less the potential's, along each pulse.

    Returns vary with the weather far more than with the state, so they say little about the slope.
    """
    window, probed = run.window, slice(0, -1, PROBE_STRIDE)
    with torch.no_grad():
        state, inputs = run.states.map(lambda series: series[probed]), _critic_inputs(run, probed)
        discounts = _powers(learner.settings.discount, len(run.sample), inputs)[probed, None]
        obs, potential = window.privileged_obs(state, probed), window.potential(state, probed)
        moves, targets = [], []
        for pulse in instants(window.pulses):
            moved = state.replace(**{name: state[name] + pulse[name] for name in pulse})
            parts = (
                (return_slopes[name] * pulse[name]).view(*potential.shape, -1) for name in pulse
            )
            gain = torch.cat([*parts], dim=-1).sum(-1) / discounts
            targets.append(gain - (window.potential(moved, probed) - potential))
            moves.append(window.privileged_obs(moved, probed) - obs)
    slopes = learner.critics.slopes(inputs)[..., : obs.shape[-1]]
    predicted = (slopes[:, None] * torch.stack(moves)).sum(-1)
    return functional.smooth_l1_loss(predicted, torch.stack(targets).expand_as(predicted), beta=1)


def lambda_returns(rewards: Tensor, values: Tensor, discount: float) -> Tensor:
    """The return from the start of each of N equal stretches of `rewards` (T, B).

    `values` (N, B) are those at the stretches' ends. The last one closes the return, as an
    episode's end is only a time limit.
    """
    stride = len(rewards) // len(values)
    sums = _powers(discount, stride, rewards) @ rewards.reshape(len(values), stride, -1)
    returns = [values[-1]]
    for earned, value in zip(sums.flip(0), values.flip(0), strict=True):
        returns.append(
            earned + discount**stride * value.lerp(returns[-1], _LAMBDA_PER_STEP**stride)
        )
    return torch.stack(returns[:0:-1])


def _critic_inputs(run: Experience, at: slice) -> Tensor:
    privileged = run.window.privileged_obs(run.states.map(lambda series: series[at]), at)
    return torch.cat([privileged, run.window.forecasts.forecast[at]], dim=-1)


def _powers(discount: float, count: int, beside: Tensor) -> Tensor:
    powers: Tensor = discount ** torch.arange(count, device=beside.device)
    return powers
