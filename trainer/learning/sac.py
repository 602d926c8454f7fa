"""Soft actor-critic. The actor's loss is unrolled through the plant, or model-free not at all."""

import math
from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from heatpilot.trainer.learning.actor import Actor, log_probability, squash
from heatpilot.trainer.learning.critics import Critics
from heatpilot.trainer.learning.devices import constant_on
from heatpilot.trainer.learning.home_axis import for_each_run
from heatpilot.trainer.learning.replay import Experience, Replay
from heatpilot.trainer.learning.reward import READOUT_SCALES, WORTH_HINT, rewards_of
from heatpilot.trainer.learning.rollout import PROBE_STRIDE, Rollout
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.soap import Soap

_TRACE_PER_STEP = 0.97
_REPLAY_BATCH = 512
_TARGET_RATE = 0.2
_LOWEST_TEMPERATURE, _HIGHEST_TEMPERATURE = 3e-4, 1e-2
_WARM_UP_UPDATES = 10
# An unrolled actor uses only the critics' slope, which their level must not be fitted against.
_LEVEL_WEIGHT_BESIDE_SLOPE = 1e-3


class Sac(nn.Module):
    """It learns on the device of its networks, and for as many homes as they have."""

    log_temperature: Tensor

    def __init__(self, actor: Actor, critics: Critics, settings: Settings) -> None:
        super().__init__()
        self.actor, self.critics, self.settings = actor, critics, settings
        self.targets = deepcopy(critics).requires_grad_(False)
        each_home = actor.log_std.shape[:-1]
        first = actor.told.new_full(each_home, math.log(10 * _LOWEST_TEMPERATURE))
        self.register_buffer("log_temperature", first)
        self.actor_optimiser = Soap(actor.parameters(), actor.homes)
        self.critic_optimiser = Soap(critics.parameters(), actor.homes)
        self.replay = Replay()

    def update(self, rollout: Rollout, number: int) -> None:
        """`rollout` carries gradients, unless learning is model-free."""
        progress = number / self.settings.updates
        pace = min(1, (number + 1) / _WARM_UP_UPDATES) * (1 - progress)
        taken, estimator = self._experience(rollout, progress), self.actor.estimator
        guessing = estimator.loss(rollout.evidence, rollout.course.homes.traits) if estimator else 0
        if self.settings.is_model_free:
            self.replay.add(taken.detach())
            self.update_from_steps(self.replay.sample(_REPLAY_BATCH), pace, guessing)
            return

        actor_loss = guessing - self._soft_return(taken, self.settings.steps).mean()
        sought = [*self.actor_optimiser.weights, rollout.probes]
        *gradients, by_probes = torch.autograd.grad(actor_loss, sought, materialize_grads=True)
        slope_loss = self._slope_loss(taken, rollout, -by_probes * by_probes.shape[1])
        critic_loss = _LEVEL_WEIGHT_BESIDE_SLOPE * self._level_loss(taken, taken) + slope_loss
        self._descend(gradients, critic_loss, taken, pace)

    def update_from_steps(
        self, taken: Experience, pace: float = 1.0, other_loss: Tensor | float = 0.0
    ) -> None:
        """The model-free update, from single steps of any origin. `pace` scales its size."""
        fresh = self._act_anew(taken)
        actor_loss = other_loss - self._soft_return(fresh, 0).mean()
        weights = self.actor_optimiser.weights
        gradients = torch.autograd.grad(actor_loss, weights, materialize_grads=True)
        self._descend(gradients, self._level_loss(taken, fresh), fresh, pace)

    def _descend(
        self, actor_gradients: Sequence[Tensor], critic_loss: Tensor, fresh: Experience, pace: float
    ) -> None:
        critic_gradients = torch.autograd.grad(critic_loss, self.critic_optimiser.weights)
        self.actor_optimiser.descend(actor_gradients, pace * self.settings.learning_rate)
        self.critic_optimiser.descend(critic_gradients, pace * self.settings.critic_learning_rate)
        self._follow(fresh.log_probability)

    def _experience(self, run: Rollout, progress: float) -> Experience:
        reward, hints = rewards_of(run, self.settings, progress)
        log_std = self.actor.log_std_of(reward.shape[1])
        return Experience(
            run.course.forecast,
            run.sensed,
            hints,
            run.unit,
            # With as little noise as unrolling needs, critics could not learn what an action does.
            squash(run.sample, run.unit)
            if self.settings.is_model_free
            else torch.zeros_like(run.unit),
            log_probability(run.sample, run.course.action_noise, log_std, run.unit),
            nn.functional.pad(reward, (0, 0, 1, 0))[..., None],
        )

    def _act_anew(self, past: Experience) -> Experience:
        """The same instants, with what the actor would do there now."""
        foresight = self.actor.look_ahead(past.forecast.flatten(0, 1))
        mean = self.actor.mean(foresight, past.sensed.flatten(0, 1)).view_as(past.unit)
        noise = torch.randn_like(mean)
        sample = mean + noise * self.actor.log_std.exp()
        return past._replace(
            modulation=squash(sample, past.unit),
            log_probability=log_probability(sample, noise, self.actor.log_std, past.unit),
        )

    def _entropy_cost(self, seen: Experience) -> Tensor:
        log_probabilities = seen.log_probability[..., 0]
        temperatures = self.log_temperature.exp().view(-1)
        return for_each_run(temperatures, log_probabilities.shape[-1]) * log_probabilities

    def _soft_value(self, critics: Critics, seen: Experience) -> Tensor:
        return critics.forward(seen).amin(0) - self._entropy_cost(seen)

    def _soft_return(self, run: Experience, steps: int) -> Tensor:
        """The soft rewards of the first `steps`, closed by the critics."""
        rewards = run.reward[1 : steps + 1, :, 0] - self._entropy_cost(run)[:steps]
        discounts = _powers(self.settings.discount, steps + 1, rewards)
        closing = self._soft_value(self.targets, run.at(steps))
        return discounts[:-1] @ rewards + discounts[-1] * closing

    def _level_loss(self, taken: Experience, fresh: Experience) -> Tensor:
        """Against TD(lambda) returns, which over a single step are SAC's usual targets."""
        steps = len(taken.reward) - 1
        stride = math.gcd(steps, PROBE_STRIDE)
        with torch.no_grad():
            values = self._soft_value(self.targets, fresh.at(slice(stride, None, stride)))
            returns = lambda_returns(taken.reward[1:, :, 0], values, self.settings.discount)
        predicted = self.critics.forward(taken.at(slice(0, steps, stride)).detach())
        return nn.functional.smooth_l1_loss(predicted, returns.expand_as(predicted), beta=3)

    def _slope_loss(self, taken: Experience, run: Rollout, state_worth: Tensor) -> Tensor:
        """Against what a pulse of heat was worth in the rollout, less the shaping's own guess.

        Returns vary with the weather far more than with the house's state. Fitted to them alone,
        the critics' slope is so wrong that the actor is better off without critics.
        """
        probed = slice(0, -1, PROBE_STRIDE)
        seen = taken.at(probed).detach()
        discounts = _powers(self.settings.discount, len(taken.reward), state_worth)[probed]
        readouts, pulses = run.course.homes.readouts, run.course.homes.pulses
        moves = readouts.mT @ pulses  # (B, readouts, pulses)
        found = ((state_worth / discounts[:, None, None])[..., None] * pulses).sum(-2)
        found -= seen.hints[..., WORTH_HINT, None] * moves[:, 0]
        scales = constant_on(found.device, READOUT_SCALES)
        slopes = self.critics.slopes(seen)[..., : len(scales)] * scales
        predicted = (slopes[..., None] * moves).sum(-2)
        return nn.functional.smooth_l1_loss(predicted, found.expand_as(predicted), beta=1)

    @torch.no_grad()
    def _follow(self, log_probabilities: Tensor) -> None:
        """The targets follow the critics, and the temperature the entropy."""
        for target, critic in zip(
            self.targets.parameters(), self.critics.parameters(), strict=True
        ):
            target.lerp_(critic, _TARGET_RATE)
        entropy = -log_probabilities.reshape(-1, *self.log_temperature.shape).mean(0)
        shortfall = (self.settings.target_entropy - entropy).clamp(-1, 1)
        self.log_temperature.add_(shortfall, alpha=0.02)
        self.log_temperature.clamp_(math.log(_LOWEST_TEMPERATURE), math.log(_HIGHEST_TEMPERATURE))


def lambda_returns(rewards: Tensor, values: Tensor, discount: float) -> Tensor:
    """The return from the start of each of N equal stretches of `rewards` (T, B).

    `values` (N, B) are those at the stretches' ends. The last one closes the return, as an
    episode's end is only a time limit.
    """
    stride = len(rewards) // len(values)
    sums = _powers(discount, stride, rewards) @ rewards.reshape(len(values), stride, -1)
    returns = [values[-1]]
    for earned, value in zip(sums.flip(0), values.flip(0), strict=True):
        returns.append(earned + discount**stride * value.lerp(returns[-1], _TRACE_PER_STEP**stride))
    return torch.stack(returns[:0:-1])


def _powers(discount: float, count: int, beside: Tensor) -> Tensor:
    powers: Tensor = discount ** torch.arange(count, device=beside.device)
    return powers
