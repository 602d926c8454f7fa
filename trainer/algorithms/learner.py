"""What SAC and its model-based form share: networks, optimisers and the entropy's temperature."""

import math
from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from heatpilot.trainer.algorithms.critics import Critics
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.algorithms.soap import Soap
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.policy.home_axis import for_each_run

_TARGET_RATE = 0.2
_TEMPERATURE_RATE = 0.02
_LOWEST_TEMPERATURE, _HIGHEST_TEMPERATURE = 3e-4, 1e-2


class Learner(nn.Module):
    """It learns on the device of its networks, and for as many homes as they have."""

    log_temperature: Tensor

    def __init__(self, actor: Policy, critics: Critics, settings: TrainingSettings) -> None:
        super().__init__()
        self.actor, self.critics, self.settings = actor, critics, settings
        self.targets = deepcopy(critics).requires_grad_(False)
        first = actor.log_std.new_full(actor.log_std.shape[:-1], math.log(10 * _LOWEST_TEMPERATURE))
        self.register_buffer("log_temperature", first)
        self.actor_optimiser = Soap(actor.parameters(), actor.homes)
        self.critic_optimiser = Soap(critics.parameters(), actor.homes)

    def entropy_cost(self, log_prob: Tensor) -> Tensor:
        """alpha log pi, for log probabilities (..., B)."""
        return for_each_run(self.log_temperature.exp().view(-1), log_prob.shape[-1]) * log_prob

    def soft_value(self, critic_inputs: Tensor, log_prob: Tensor) -> Tensor:
        """The lower target critic's value, less alpha log pi."""
        return self.targets.forward(critic_inputs).amin(0) - self.entropy_cost(log_prob)

    def step(
        self,
        actor_gradients: Sequence[Tensor],
        critic_loss: Tensor,
        log_prob: Tensor,
        lr_scale: float,
    ) -> None:
        """Moves actor and critics. Then the targets follow those, and alpha the entropy."""
        settings = self.settings
        critic_gradients = torch.autograd.grad(critic_loss, self.critic_optimiser.weights)
        self.actor_optimiser.step(actor_gradients, lr_scale * settings.learning_rate)
        self.critic_optimiser.step(critic_gradients, lr_scale * settings.critic_learning_rate)
        with torch.no_grad():
            for target, critic in zip(
                self.targets.parameters(), self.critics.parameters(), strict=True
            ):
                target.lerp_(critic, _TARGET_RATE)
            entropy = -log_prob.reshape(-1, *self.log_temperature.shape).mean(0)
            shortfall = (settings.target_entropy - entropy).clamp(-1, 1)
            self.log_temperature.add_(shortfall, alpha=_TEMPERATURE_RATE)
            self.log_temperature.clamp_(
                math.log(_LOWEST_TEMPERATURE), math.log(_HIGHEST_TEMPERATURE)
            )
