"""A policy that was learned through gymnasium, as a `Controller`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from heatpilot.trainer.controllers.actor import Stateless
from heatpilot.trainer.sim.gym_spaces import Actions, flat_observation, modulation_of


def flat_policy(
    policy: Callable[[NDArray[np.float32]], Actions], discrete: bool = False
) -> Stateless:
    """`policy` maps a batch of flat observations to actions. Put the result behind the guard."""
    return Stateless(lambda obs: modulation_of(policy(flat_observation(obs)), discrete))
