"""A house, the twin and BOPTEST as gymnasium environments. Importing this registers them.

They take the arguments of `house_problem` and `CaseProblem`. docs/gymnasium.md describes them.
"""

from collections.abc import Callable
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.validation import UserError
from heatpilot.trainer.sim.gym_case import CaseProblem
from heatpilot.trainer.sim.gym_spaces import Actions
from heatpilot.trainer.sim.rollout import Simulation

ENV_ID = "heatpilot/House-v0"
TWIN_ID = "heatpilot/Twin-v0"
BOPTEST_ID = "heatpilot/Boptest-v0"

Flat = NDArray[np.float32]
Info = dict[str, Any]


class Problem(Protocol):
    """How a plant is put to an outside learner: its episodes, spaces and reward."""

    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]

    def start(self, rng: np.random.Generator) -> Simulation[Floats]: ...

    def encode(self, obs: Signals[Floats]) -> Flat:
        """The flat observation. It is asked once for each instant, in order."""

    def decode(self, actions: Actions, obs: Signals[Floats]) -> Signals[Floats]: ...

    def reward(self, deviation_k: Floats, cost: Floats) -> tuple[Floats, Floats]:
        """Its terms for comfort and for cost."""

    def final_info(self, simulation: Simulation[Floats]) -> dict[str, Floats]: ...

    def close(self) -> None: ...


class _Episodes:
    """The adapter: a batch of episodes that start and end together."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def start(self, rng: np.random.Generator) -> Flat:
        self.simulation = self.problem.start(rng)
        self._obs = self.simulation.observe()
        return self.problem.encode(self._obs)

    def step(self, actions: Actions) -> tuple[Flat, Floats, dict[str, Floats]]:
        """The observation, the reward, and its terms with what lies behind them."""
        simulation, before = self.simulation, self._obs
        simulation.step(self.problem.decode(actions, before))
        outcome, self._obs = simulation.last_outcome(), simulation.observe()
        terms = {
            name: outcome[name].copy() for name in ("indoor_c", "modulation", "electricity_kwh")
        }
        # A wet home's plant knows its own bill, with PV, and how far its taps ran cold.
        terms["cost"] = outcome.get("cost", outcome.electricity_kwh * before.price[:, 0])
        inside_c = outcome.indoor_c.clip(before.lower_c[:, 0], before.upper_c[:, 0])
        deviation_k = np.abs(outcome.indoor_c - inside_c) + outcome.get("tap_shortfall_k", 0)
        comfort, cost = self.problem.reward(deviation_k, terms["cost"])
        terms = {"comfort_reward": comfort, "cost_reward": cost, **terms}
        if simulation.finished:
            terms |= self.problem.final_info(simulation)
        return self.problem.encode(self._obs), comfort + cost, terms


class SingleEnv(gymnasium.Env[Flat, Any]):
    def __init__(self, problem: Problem) -> None:
        self._episodes = _Episodes(problem)
        self.observation_space = problem.observation_space
        self.action_space = problem.action_space

    def close(self) -> None:
        self._episodes.problem.close()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Flat, Info]:
        super().reset(seed=seed)
        return self._episodes.start(self.np_random)[0], {}

    def step(self, action: Any) -> tuple[Flat, float, bool, bool, Info]:
        obs, reward, terms = self._episodes.step(action)
        info = {name: float(values[0]) for name, values in terms.items()}
        return obs[0], float(reward[0]), False, self._episodes.simulation.finished, info


class BatchedEnv(VectorEnv[Flat, Actions, Any]):
    """One batched plant. The step after a truncation starts the next episodes."""

    def __init__(self, problem: Problem, num_envs: int) -> None:
        self._episodes, self.num_envs = _Episodes(problem), num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = problem.observation_space
        self.single_action_space = problem.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def close_extras(self, **options: Any) -> None:
        self._episodes.problem.close()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Flat, Info]:
        super().reset(seed=seed)
        return self._episodes.start(self.np_random), {}

    def step(self, actions: Actions) -> tuple[Flat, Floats, Bools, Bools, Info]:
        reward: Floats = np.zeros(self.num_envs)
        terms: dict[str, Floats] = {}
        if self._episodes.simulation.finished:
            obs = self._episodes.start(self.np_random)
        else:
            obs, reward, terms = self._episodes.step(actions)
        masks = {f"_{name}": np.ones(self.num_envs, dtype=bool) for name in terms}
        terminated = np.zeros(self.num_envs, dtype=bool)
        truncated = np.full(self.num_envs, self._episodes.simulation.finished)
        return obs, reward, terminated, truncated, {**terms, **masks}


def _house_problem(count: int, **arguments: Any) -> Problem:
    from heatpilot.trainer.sim.gym_house import house_problem  # only this loads torch

    return house_problem(count, **arguments)


def _twin_problem(count: int, **arguments: Any) -> Problem:
    if "url" in arguments:
        raise UserError(f"the twin has no url; for a server, make {BOPTEST_ID}")
    return CaseProblem(count, **arguments)


def _boptest_problem(count: int, url: str = "http://127.0.0.1:8000", **arguments: Any) -> Problem:
    return CaseProblem(count, url=url, **arguments)


_PROBLEMS: dict[str, Callable[..., Problem]] = {
    ENV_ID: _house_problem,
    TWIN_ID: _twin_problem,
    BOPTEST_ID: _boptest_problem,
}


def make_single(plant: str, render_mode: None = None, **arguments: Any) -> SingleEnv:
    return SingleEnv(_PROBLEMS[plant](1, **arguments))


def make_batched(
    plant: str, num_envs: int = 1, render_mode: None = None, **arguments: Any
) -> BatchedEnv:
    return BatchedEnv(_PROBLEMS[plant](num_envs, **arguments), num_envs)


# Entry points are given by name, so that a spec can be saved as JSON.
for _id in _PROBLEMS:
    gymnasium.register(
        _id,
        entry_point=f"{__name__}:make_single",
        vector_entry_point=f"{__name__}:make_batched",
        kwargs={"plant": _id},
    )
