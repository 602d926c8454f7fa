"""How training on a linear task starts: from nothing, or from another home's policy."""

from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn

from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.critics import Critics
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.algorithms.trainer import Trainer
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.policy.home_axis import stacked
from heatpilot.trainer.policy.v1.features import FORECAST_FEATURES
from heatpilot.trainer.policy.v1.memory import Quantizer
from heatpilot.trainer.policy.v1.network import PolicyV1
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.tasks.homes import PRIVILEGED_SIZE
from heatpilot.trainer.tasks.linear import LinearTask

_MODEL_FREE_LOG_STD, _TRAINED_LOG_STD = -1.0, -4.5


class Source(NamedTuple):
    """A trained policy to start from."""

    name: str
    actor: Policy
    critics: dict[str, Tensor]  # empty where only the actor file was at hand
    house: House | None  # None for a policy that was trained for any house


class Regime(NamedTuple):
    """How much of a source is kept. By default all of it is copied and tuned, as in Trans-SAC."""

    name: str = "full"
    trains: bool = True
    copies_weights: bool = True  # else the source only advises a new policy
    freezes_lower_layers: bool = False


class Transfer(NamedTuple):
    source: Source
    regime: Regime = Regime()


class ActionSpec(NamedTuple):
    """What a policy drives, and in what steps."""

    actuators: int = 1
    quantizer: Quantizer | None = None


CONTINUOUS_COMPRESSOR = ActionSpec()


def start_training(
    task: LinearTask,
    settings: TrainingSettings,
    transfer: Transfer | None = None,
    actions: ActionSpec = CONTINUOUS_COMPRESSOR,
) -> Trainer:
    networks = partial(first_networks, settings, task.contexts, transfer, actions)
    if not transfer:
        return Trainer(task, settings, networks)
    return Trainer(task, settings, networks, transfer.source.actor, trains=transfer.regime.trains)


def first_networks(
    settings: TrainingSettings, contexts: Tensor, transfer: Transfer | None, actions: ActionSpec
) -> tuple[PolicyV1, Critics]:
    """`contexts` has a row for its house, or for each along a home axis."""
    is_for_any_house = settings.generated_homes > 0
    source: Any = None
    if transfer and not isinstance(source := deepcopy(transfer.source.actor), PolicyV1):
        raise UserError(f"{transfer.source.name}: its network does not drive modulation alone")
    copies = transfer is not None and transfer.regime.copies_weights
    if source and copies:
        policy = source
        nn.init.constant_(policy.log_std, _TRAINED_LOG_STD)
        if not is_for_any_house:
            policy.estimator = None
    else:
        advisor = source.requires_grad_(False) if source else None
        policy = PolicyV1(
            settings.width, settings.depth, is_for_any_house, advisor, actions.actuators
        )
        policy.usual_traits[:] = 0 if is_for_any_house else contexts[0]
    policy.told[:] = 0 if is_for_any_house else contexts[0]
    policy.levels = deepcopy(actions.quantizer)

    critics = Critics(PRIVILEGED_SIZE + FORECAST_FEATURES + 2 * actions.actuators)
    if settings.is_model_free:
        # Without a model, only noise shows what another action would have done.
        nn.init.constant_(policy.log_std, _MODEL_FREE_LOG_STD)
    if transfer and copies and transfer.source.critics:
        critics.load_state_dict(transfer.source.critics)
    if transfer and transfer.regime.freezes_lower_layers:
        lower = policy.from_forecast, policy.from_sensed, policy.hidden[:-1]
        for layer in (*lower, critics.weights[0], critics.biases[0]):
            layer.requires_grad_(False)
    if len(contexts) == 1:
        return policy, critics
    if (
        not transfer
        or transfer.regime != Regime()
        or actions.actuators > 1
        or settings.is_model_free
    ):
        raise ValueError("homes train together only by full transfer, in the default mode")
    return policy.for_homes(contexts), stacked(critics, len(contexts))
