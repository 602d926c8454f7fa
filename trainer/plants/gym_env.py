"""The house as a gymnasium environment, single and batched. Importing this registers it.

Both take the arguments of `Episodes`. docs/gymnasium.md describes them.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.trainer.plants import gym_spaces
from heatpilot.trainer.plants.episodes import Episodes
from heatpilot.trainer.plants.gym_spaces import Actions

ENV_ID = "heatpilot/House-v0"

Flat = NDArray[np.float32]
Info = dict[str, Any]


class HouseEnv(gymnasium.Env[Flat, Any]):
    def __init__(self, render_mode: None = None, **arguments: Any) -> None:
        self._episodes = Episodes(1, **arguments)
        self.observation_space = gym_spaces.observation_space()
        self.action_space = gym_spaces.action_space(self._episodes.settings.discrete)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Flat, Info]:
        super().reset(seed=seed)
        self._episodes.start(self.np_random)
        return self._episodes.observe()[0], {}

    def step(self, action: Any) -> tuple[Flat, float, bool, bool, Info]:
        reward, terms = self._episodes.advance(action)
        info = {name: float(values[0]) for name, values in terms.items()}
        return self._episodes.observe()[0], float(reward[0]), False, self._episodes.finished, info


class HouseVectorEnv(VectorEnv[Flat, Actions, Any]):
    """One batched plant. The step after a truncation starts the next episodes."""

    def __init__(self, num_envs: int = 1, render_mode: None = None, **arguments: Any) -> None:
        self._episodes = Episodes(num_envs, **arguments)
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = gym_spaces.observation_space()
        self.single_action_space = gym_spaces.action_space(self._episodes.settings.discrete)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Flat, Info]:
        super().reset(seed=seed)
        self._episodes.start(self.np_random)
        return self._episodes.observe(), {}

    def step(self, actions: Actions) -> tuple[Flat, Floats, Bools, Bools, Info]:
        reward: Floats = np.zeros(self.num_envs)
        terms: dict[str, Floats] = {}
        if self._episodes.finished:
            self._episodes.start(self.np_random)
        else:
            reward, terms = self._episodes.advance(actions)
        masks = {f"_{name}": np.ones(self.num_envs, dtype=bool) for name in terms}
        terminated = np.zeros(self.num_envs, dtype=bool)
        truncated = np.full(self.num_envs, self._episodes.finished)
        return self._episodes.observe(), reward, terminated, truncated, {**terms, **masks}


gymnasium.register(
    ENV_ID, entry_point=f"{__name__}:HouseEnv", vector_entry_point=f"{__name__}:HouseVectorEnv"
)
