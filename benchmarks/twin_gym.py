"""An outside learner with its default settings, trained and scored through gymnasium alone.

python -m benchmarks.twin_gym DATA/boptest [SEEDS]
"""

import sys
import time
from pathlib import Path

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from benchmarks.tables import print_table
from benchmarks.twin_runs import BOUNDARY_NAME

TWIN = "heatpilot.trainer.sim.gym:heatpilot/Twin-v0"
STEPS = 150_000


def scores(learner: PPO, **options: object) -> str:
    env = gymnasium.make(TWIN, **options)
    observation, truncated = env.reset()[0], False
    while not truncated:
        observation, _, _, truncated, info = env.step(
            learner.predict(observation, deterministic=True)[0]
        )
    return f"{info['cost_tot']:.3f} / {info['tdis_tot']:.1f} / {info['starts_per_day']:.1f}"


def row(boundary: Path, seed: int) -> list[str]:
    options, started = {"boundary": boundary, "discrete": True}, time.process_time()
    envs = make_vec_env(TWIN, 8, env_kwargs=options)
    learner = PPO("MlpPolicy", envs, n_steps=256, seed=seed, device="cpu").learn(STEPS)
    seconds = f"{time.process_time() - started:.0f} s"
    return [
        str(seed),
        seconds,
        *(scores(learner, period=name, **options) for name in ("peak", "typical")),
    ]


if __name__ == "__main__":
    torch.set_num_threads(1)
    boundary, seeds = Path(sys.argv[1], BOUNDARY_NAME), int((*sys.argv, "3")[2])
    headings = "seed", "CPU time", "peak: EUR/m² / K h / starts a day", "typical"
    print_table(headings, (row(boundary, seed) for seed in range(seeds)))
