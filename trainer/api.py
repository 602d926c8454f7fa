"""The public API. Import it from `heatpilot.trainer`; docs/python.md describes it.

A user's mistake raises a UserError, whose message names the cause and the cure.
"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.devices import TorchScope
from heatpilot.trainer.algorithms.settings import choose_settings
from heatpilot.trainer.controllers.actor import Guarded
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation.metrics import cost_gap_percent, deviation_k, metrics
from heatpilot.trainer.evaluation.runs import run_mpc
from heatpilot.trainer.identify.fitted_house import fit as fit
from heatpilot.trainer.pipeline.checkpoint import choose_source
from heatpilot.trainer.pipeline.job import (
    Job,
    compare_actor,
    default_settings,
    export_run,
    record_of,
    run_job,
)
from heatpilot.trainer.pipeline.run_folder import find_actor
from heatpilot.trainer.research.regimes import REGIMES
from heatpilot.trainer.sim import gym
from heatpilot.trainer.sim.boptest.opening import download_boundary as download_boundary
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.gym_spaces import Actions, flat_policy
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import (
    EXAMPLE_HOUSE,
    house_for,
    read_house,
    require_enough_heat,
)
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.rollout import simulate
from heatpilot.trainer.tasks.transfer import Transfer

File = Path | str
_ENV_IDS = {"house": gym.ENV_ID, "twin": gym.TWIN_ID, "boptest": gym.BOPTEST_ID}


def load_house(path: File = EXAMPLE_HOUSE) -> House:
    """Reads an owner's TOML or state-space JSON. Without a path, it is the example house."""
    return read_house(path)


def train(
    house: House | File = EXAMPLE_HOUSE,
    *,
    out: File,
    weather: File | None = None,
    prices: File | None = None,
    source: File | None = None,
    regime: str = "full",
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Writes a run to the folder `out`, and returns its scores as metrics.json holds them.

    With a `source`, such as "starter", "wet" or a run's folder, it is a transfer. `settings` are
    those of a config file. Weather and prices that are not given are generated.
    """
    if regime not in REGIMES:
        raise UserError(f"`regime={regime}`: give one of {', '.join(REGIMES)}")
    transfer = None if source is None else Transfer(choose_source(Path(source)), REGIMES[regime])
    house = _house(house)
    preset = default_settings(house, fine_tunes=bool(transfer and transfer.regime.copies_weights))
    chosen = choose_settings(settings, "the settings", preset)
    job = Job(house, _split(house, weather, prices), chosen, transfer)
    comparison = run_job(job, out, resume=resume, overwrite=overwrite)
    assert comparison is not None
    return record_of(comparison)


def evaluate(
    actor: File,
    house: House | File | None = None,
    *,
    weather: File | None = None,
    prices: File | None = None,
) -> dict[str, Any]:
    """Scores an actor beside its baselines, by default in its own house, as metrics.json does."""
    file = ActorFile.load(find_actor(Path(actor)))
    if house is None and file.spec.plant == "boptest":
        raise UserError(f"{actor}: was made for BOPTEST's case; name a house to score it in")
    house = house_for(file, None) if house is None else _house(house)
    with TorchScope(0):
        return record_of(compare_actor(file, house, _split(house, weather, prices)))


def export(run: File) -> Path:
    """Writes the best actor so far of a run, finished or not, and returns its path."""
    return export_run(Path(run))


def make_env(plant: str = "house", num_envs: int | None = None, **arguments: Any) -> Any:
    """A gymnasium environment of "house", "twin" or "boptest"; with `num_envs`, a batched one."""
    if plant not in _ENV_IDS:
        raise UserError(f"`plant={plant}`: give one of {', '.join(_ENV_IDS)}")
    if num_envs is None:
        return gymnasium.make(_ENV_IDS[plant], **arguments)
    return gymnasium.make_vec(_ENV_IDS[plant], num_envs, **arguments)


def score_policy(
    policy: Callable[[NDArray[np.float32]], Actions],
    house: House | File = EXAMPLE_HOUSE,
    *,
    discrete: bool = False,
    weather: File | None = None,
    prices: File | None = None,
) -> dict[str, float]:
    """Scores a batched policy for the house's environment, behind the guard, on the test weeks."""
    house = _house(house)
    if house.wet:
        raise UserError(f"{house.name}: is a wet home; score a policy by its environment's rewards")
    weeks = Conditions.of(house, _split(house, weather, prices).test)
    guarded = Guarded(flat_policy(policy, discrete), house.heat_pump.guard_limits())
    run, mpc = simulate(house_plant(house), guarded, weeks), run_mpc(house, weeks)
    return {
        "cost_gap_percent": cost_gap_percent(run, mpc),
        **asdict(metrics(run, deviation_k(mpc))),
    }


def _house(given: House | File) -> House:
    return given if isinstance(given, House) else read_house(given)


def _split(house: House, weather: File | None, prices: File | None) -> Split:
    split = load_split(weather, prices, house.timezone)
    require_enough_heat(house, split, house.name)
    return split
