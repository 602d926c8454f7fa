"""Model-free soft actor-critic (Haarnoja et al. 2018), as in both papers, from replayed steps.

With the discount g, the temperature alpha, and a' drawn anew from the policy:

    Q'(s) = min_i Q_target,i(s, a') - alpha log pi(a' | s)

    actor's loss = -Q'(s_t)
    critics' loss = huber(Q(s_t, a_t) - (r_t + g Q'(s_t+1)))

On a simulated house, the reward also credits the heat that a step stored: see `transitions`.
"""

from operator import itemgetter

import torch
from torch import Tensor
from torch.nn import functional

from heatpilot.shared.spec import Signals
from heatpilot.trainer.algorithms.experience import Experience
from heatpilot.trainer.algorithms.learner import Learner
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.sim.wrappers import Tensors

BATCH = 512
_CAPACITY = 100_000


def update(
    learner: Learner, batch: Tensors, lr_scale: float = 1.0, auxiliary_loss: Tensor | float = 0.0
) -> None:
    """One step of actor and critics, from a sample of a `ReplayBuffer`."""
    policy = learner.actor
    mean = policy.mean_of(batch)
    noise = torch.randn_like(mean)
    sample = mean + noise * policy.log_std.exp()
    log_prob = policy.log_prob(sample, noise, batch)
    fresh = _critic_inputs(batch, policy.critic_action(sample, batch))

    actor_loss = auxiliary_loss - learner.soft_value(fresh[0], log_prob[0]).mean()
    weights = learner.actor_optimiser.weights
    gradients = torch.autograd.grad(actor_loss, weights, materialize_grads=True)

    with torch.no_grad():
        following = learner.soft_value(fresh[1], log_prob[1])
        target = batch.reward[1, :, 0] + learner.settings.discount * following
    predicted = learner.critics.forward(_critic_inputs(batch, batch.action)[0])
    critic_loss = functional.smooth_l1_loss(predicted, target.expand_as(predicted), beta=3)
    learner.step(gradients, critic_loss, log_prob, lr_scale)


def transitions(policy: Policy, run: Experience, progress: float) -> Tensors:
    """A rollout for a `ReplayBuffer`. The shaping is Phi(s_t+1) - Phi(s_t), both priced at t.

    The price's own change is left out, since over one step it is noise that hides the action.
    """
    window, earlier = run.window, slice(-1)
    before, after = (run.states.map(itemgetter(part)) for part in (earlier, slice(1, None)))
    stored = window.potential(after, earlier) - window.potential(before, earlier)
    reward = window.reward(run.outcomes, progress) + stored
    return run.features.replace(
        forecast=window.forecasts.forecast,
        privileged_obs=window.privileged_obs(run.states, slice(None)),
        action=policy.critic_action(run.sample, run.features),
        reward=functional.pad(reward, (0, 0, 1, 0))[..., None],
    )


def _critic_inputs(batch: Tensors, action: Tensor) -> Tensor:
    # Its product with the price is most of what an action does.
    priced = action * batch.privileged_obs[..., -1:]
    return torch.cat([batch.privileged_obs, batch.forecast, action / 2, priced], dim=-1)


class ReplayBuffer:
    """A ring of single steps, each with the instant after it, so none spans a wrap or a restart."""

    def __init__(self, capacity: int = _CAPACITY) -> None:
        self._capacity, self._added = capacity, 0
        self._steps = torch.empty(0)
        self._widths: dict[str, int] = {}

    def add(self, series: Tensors) -> None:
        """Each is (T + 1, B, n). An instant's `reward` is that of the step that led to it."""
        joined = torch.cat([*series.values()], dim=-1)
        steps = torch.stack([joined[:-1], joined[1:]], dim=2).flatten(0, 1)[-self._capacity :]
        if not self._added:
            self._widths = series.map(lambda values: values.shape[-1])
            self._steps = steps.new_empty(self._capacity, *steps.shape[1:])
        places = self._added + torch.arange(len(steps), device=steps.device)
        self._steps[places % self._capacity] = steps
        self._added += len(steps)

    def sample(self, count: int) -> Tensors:
        """Each is (2, count, n): an instant, and the next."""
        rows = torch.randint(min(self._added, self._capacity), (count,), device=self._steps.device)
        steps = self._steps.index_select(0, rows).transpose(0, 1)
        parts = steps.split_with_sizes([*self._widths.values()], -1)
        return Signals(zip(self._widths, parts, strict=True))
