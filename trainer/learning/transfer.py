"""How a learner starts: from nothing, or from a source in one of the Trans-SAC paper's regimes."""

from copy import deepcopy
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from heatpilot.trainer.learning.actor import Actor
from heatpilot.trainer.learning.critics import Critics
from heatpilot.trainer.learning.home_axis import stacked
from heatpilot.trainer.learning.levels import Levels
from heatpilot.trainer.learning.sac import Sac
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.plants.house import House

Regime = Literal["zero-shot", "independent", "frozen", "full"]

_MODEL_FREE_LOG_STD, _TRAINED_LOG_STD = -1.0, -4.5


class Source(NamedTuple):
    name: str
    actor: Actor
    critics: dict[str, Tensor]  # empty where only the actor file was at hand
    house: House | None  # None for an actor that was trained for any house


class Transfer(NamedTuple):
    source: Source
    regime: Regime


class Gear(NamedTuple):
    """What an actor drives, and in what steps."""

    actuators: int = 1
    levels: Levels | None = None


CONTINUOUS_COMPRESSOR = Gear()


def start_learner(settings: Settings, traits: Tensor, transfer: Transfer | None, gear: Gear) -> Sac:
    """`traits` (homes, TRAITS) are those of its house, or of each along a home axis."""
    is_for_any_house = settings.generated_homes > 0
    copies = transfer is not None and transfer.regime != "independent"
    if transfer and copies:
        actor = deepcopy(transfer.source.actor)
        torch.nn.init.constant_(actor.log_std, _TRAINED_LOG_STD)
        if not is_for_any_house:
            actor.estimator = None
    else:
        advisor = deepcopy(transfer.source.actor).requires_grad_(False) if transfer else None
        actor = Actor(settings.width, settings.depth, is_for_any_house, advisor, gear.actuators)
        actor.usual_traits[:] = 0 if is_for_any_house else traits[0]
    actor.told[:] = 0 if is_for_any_house else traits[0]
    actor.levels = deepcopy(gear.levels)

    critics = Critics(gear.actuators)
    if settings.is_model_free:
        # Without a model, only noise shows what another action would have done.
        torch.nn.init.constant_(actor.log_std, _MODEL_FREE_LOG_STD)
    if transfer and copies and transfer.source.critics:
        critics.load_state_dict(transfer.source.critics)
    if transfer and transfer.regime == "frozen":
        lower = actor.from_forecast, actor.from_sensed, actor.hidden[:-1]
        for layer in (*lower, critics.weights[0], critics.biases[0]):
            layer.requires_grad_(False)
    if len(traits) > 1:
        if (transfer and transfer.regime) != "full" or gear.actuators > 1 or settings.is_model_free:
            raise ValueError("homes train together only by full transfer, in the default mode")
        actor, critics = actor.for_homes(traits), stacked(critics, len(traits))
    return Sac(actor.to(settings.device), critics.to(settings.device), settings)
