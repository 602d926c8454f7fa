"""A house, the twin and BOPTEST as gymnasium environments. Importing this registers them.

They take the arguments of `Episodes` and `CaseEpisodes`. docs/gymnasium.md describes them.
"""

from collections.abc import Callable
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.validation import UserError
from heatpilot.trainer.plants.gym_case import CaseEpisodes
from heatpilot.trainer.plants.gym_spaces import Actions

ENV_ID = "heatpilot/House-v0"
TWIN_ID = "heatpilot/Twin-v0"
BOPTEST_ID = "heatpilot/Boptest-v0"

Flat = NDArray[np.float32]
Info = dict[str, Any]


class Batch(Protocol):
    """Episodes that start and end together."""

    count: int
    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]

    @property
    def finished(self) -> bool: ...

    def start(self, rng: np.random.Generator) -> None: ...

    def observe(self) -> Flat: ...

    def advance(self, actions: Actions) -> tuple[Floats, dict[str, Floats]]: ...

    def close(self) -> None: ...


class SingleEnv(gymnasium.Env[Flat, Any]):
    def __init__(self, episodes: Batch) -> None:
        self._episodes = episodes
        self.observation_space = episodes.observation_space
        self.action_space = episodes.action_space

    def close(self) -> None:
        self._episodes.close()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Flat, Info]:
        super().reset(seed=seed)
        self._episodes.start(self.np_random)
        return self._episodes.observe()[0], {}

    def step(self, action: Any) -> tuple[Flat, float, bool, bool, Info]:
        reward, terms = self._episodes.advance(action)
        info = {name: float(values[0]) for name, values in terms.items()}
        return self._episodes.observe()[0], float(reward[0]), False, self._episodes.finished, info


class BatchedEnv(VectorEnv[Flat, Actions, Any]):
    """One batched plant. The step after a truncation starts the next episodes."""

    def __init__(self, episodes: Batch) -> None:
        self._episodes = episodes
        self.num_envs = num_envs = episodes.count
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = episodes.observation_space
        self.single_action_space = episodes.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def close_extras(self, **options: Any) -> None:
        self._episodes.close()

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


class HouseEnv(SingleEnv):
    def __init__(self, render_mode: None = None, **arguments: Any) -> None:
        super().__init__(_house_episodes(1, **arguments))


def _house_episodes(count: int, **arguments: Any) -> Batch:
    from heatpilot.trainer.plants.episodes import Episodes  # it loads torch, unlike the others

    return Episodes(count, **arguments)


def _twin_episodes(count: int, **arguments: Any) -> Batch:
    if "url" in arguments:
        raise UserError(f"the twin has no url; for a server, make {BOPTEST_ID}")
    return CaseEpisodes(count, **arguments)


def _boptest_episodes(count: int, url: str = "http://127.0.0.1:8000", **arguments: Any) -> Batch:
    return CaseEpisodes(count, url=url, **arguments)


_EPISODES: dict[str, Callable[..., Batch]] = {
    ENV_ID: _house_episodes,
    TWIN_ID: _twin_episodes,
    BOPTEST_ID: _boptest_episodes,
}


def make_single(plant: str, render_mode: None = None, **arguments: Any) -> SingleEnv:
    return SingleEnv(_EPISODES[plant](1, **arguments))


def make_batched(
    plant: str, num_envs: int = 1, render_mode: None = None, **arguments: Any
) -> BatchedEnv:
    return BatchedEnv(_EPISODES[plant](num_envs, **arguments))


# Entry points are given by name, so that a spec can be saved as JSON.
for _id in _EPISODES:
    gymnasium.register(
        _id,
        entry_point=f"{__name__}:make_single",
        vector_entry_point=f"{__name__}:make_batched",
        kwargs={"plant": _id},
    )
