"""Every version of the network that a stored actor or checkpoint may name."""

from collections.abc import Mapping

import torch
from torch import Tensor

from heatpilot.shared.actor_file import ActorInfo
from heatpilot.shared.validation import UserError
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.policy.v1.network import PolicyV1

NETWORKS: dict[str, type[Policy]] = {"v1": PolicyV1}


def load_policy(info: ActorInfo, weights: Mapping[str, Tensor], source: object) -> Policy:
    """The network that the metadata names, with these weights."""
    name = info.spec_for(1).network
    if name not in NETWORKS:
        raise UserError(
            f"{source}: network {name!r}, but this release trains {', '.join(NETWORKS)}; "
            "upgrade heatpilot"
        )
    try:
        # A new network draws its weights, which must not shift anyone's random numbers.
        with torch.random.fork_rng(devices=[]):
            return NETWORKS[name].from_weights(weights)
    except (KeyError, RuntimeError):
        raise UserError(
            f"{source}: its network is not one that heatpilot can train further"
        ) from None
