"""The Trans-SAC paper's SAC, DQN and PPO, through Stable-Baselines3.

Settings that the paper does not print are the library's defaults.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from time import perf_counter
from typing import Any

from heatpilot.shared.steps import STEPS_PER_WEEK
from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.devices import TorchScope
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.sim.gym import ENV_ID, make_single
from heatpilot.trainer.sim.gym_spaces import flat_policy
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.plant import Stateless

try:
    from stable_baselines3 import DQN, PPO, SAC
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.logger import Logger
except ModuleNotFoundError:
    raise UserError(
        'Stable-Baselines3 is not installed; in a clone, run: pip install ".[baselines]"'
    ) from None

# Is handed the steps and the seconds of training so far, and the deterministic policy.
Watcher = Callable[[int, float, Stateless], object]

_LEARNERS: dict[str, tuple[Callable[..., BaseAlgorithm], list[int], dict[str, Any]]] = {
    "sac": (SAC, [256, 256], {"ent_coef": "auto"}),
    "dqn": (DQN, [64, 64], {"exploration_fraction": 0.1, "exploration_final_eps": 0.05}),
    "ppo": (PPO, [64, 64], {"n_steps": STEPS_PER_WEEK, "batch_size": STEPS_PER_WEEK}),
}
_ENDLESS_STEPS = 10**12


@dataclass(frozen=True)
class Span:
    """So much training: it ends with the steps or the seconds, whichever run out first."""

    steps: float = inf
    seconds: float = inf

    def __post_init__(self) -> None:
        if not 0 < min(self.steps, self.seconds) < inf:
            raise UserError("a span of training needs a positive number of steps or of seconds")

    def share_used(self, steps: int, seconds: float) -> float:
        return max(steps / self.steps, seconds / self.seconds)


def train_baseline(
    algorithm: str,
    house: House,
    seasons: Sequence[Season] | None,
    budget: Span,
    *,
    seed: int = 0,
    source: BaseAlgorithm | None = None,
    watcher: Watcher = lambda *_: None,
    every: Span | None = None,
) -> BaseAlgorithm:
    """Starts from the weights of `source`, a learner that this returned earlier, if there is one.

    `watcher` is called before the first step, at `every`, and at the end. Its time is not counted.
    """
    if (algorithm := algorithm.lower()) not in _LEARNERS:
        raise UserError(f"{algorithm!r} is no baseline; give {', '.join(_LEARNERS)}")
    build, layers, settings = _LEARNERS[algorithm]
    env = make_single(ENV_ID, building=house, seasons=seasons, discrete=algorithm == "dqn")
    with TorchScope(seed):
        layout = {"net_arch": layers}
        learner = build("MlpPolicy", env, policy_kwargs=layout, seed=seed, device="cpu", **settings)
        learner.set_logger(Logger(None, []))  # the default one leaves a folder behind
        if source is not None:
            _copy_weights(source, learner)
        return learner.learn(_ENDLESS_STEPS, _Timekeeper(budget, every or budget, watcher))


def controller_for(learner: BaseAlgorithm) -> Stateless:
    """The learner's deterministic policy as a controller. It follows the changing weights."""
    return flat_policy(
        lambda flat: learner.predict(flat, deterministic=True)[0], isinstance(learner, DQN)
    )


def _copy_weights(source: BaseAlgorithm, learner: BaseAlgorithm) -> None:
    """Copies the networks and SAC's temperature. Optimisers and replay start anew."""
    if type(source) is not type(learner):
        raise UserError(f"{type(learner).__name__} cannot start from {type(source).__name__}")
    learner.policy.load_state_dict(source.policy.state_dict())
    if isinstance(learner, SAC) and isinstance(source, SAC):
        assert learner.log_ent_coef is not None
        assert source.log_ent_coef is not None
        learner.log_ent_coef.data.copy_(source.log_ent_coef.data)


class _Timekeeper(BaseCallback):
    """Ends training with the budget, and calls the watcher with the clock stopped."""

    def __init__(self, budget: Span, every: Span, watcher: Watcher) -> None:
        super().__init__()
        self._budget, self._every, self._watcher = budget, every, watcher
        self._watched_steps, self._watched_s, self._resumed_s = 0, 0.0, perf_counter()

    def _on_training_start(self) -> None:
        if isinstance(self.model, DQN):
            # Its own schedule counts steps, which a budget of seconds does not know beforehand.
            epsilon = self.model.exploration_schedule
            self.model.exploration_schedule = lambda _: epsilon(1 - self._share_of_budget())
        self._watch(0.0)

    def _on_step(self) -> bool:
        steps, seconds = self.num_timesteps, self._seconds()
        is_over = self._budget.share_used(steps, seconds) >= 1
        since = steps - self._watched_steps, seconds - self._watched_s
        if is_over or self._every.share_used(*since) >= 1:
            self._watch(seconds)
        return not is_over

    def _watch(self, seconds: float) -> None:
        self._watcher(self.num_timesteps, seconds, controller_for(self.model))
        self._watched_steps, self._watched_s = self.num_timesteps, seconds
        self._resumed_s = perf_counter()

    def _seconds(self) -> float:
        return self._watched_s + perf_counter() - self._resumed_s

    def _share_of_budget(self) -> float:
        return self._budget.share_used(self.num_timesteps, self._seconds())
