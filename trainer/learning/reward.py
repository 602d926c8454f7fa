"""The learner's reward. Money is counted in steps of a house's usual demand at the usual price."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from heatpilot.trainer.learning.devices import constant_on
from heatpilot.trainer.learning.rollout import Rollout
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.tapes import PRICE_RANKS
from heatpilot.trainer.learning.traits import TRAITS
from heatpilot.trainer.plants.house import USUAL_LIFT_K

READOUT_SCALES = torch.tensor([1 / 30, 1, 1, 1])
HINTS = len(READOUT_SCALES) + TRAITS + 2
WORTH_HINT, EXCESS_PRICE_HINT = -2, -1

_REFERENCE_C = 20.0
_COMFORT_RISES_UNTIL = 0.8  # of the training's progress
# With faulty inputs small misses cannot be foreseen. At the full price, the margin kept against
# them would cost more than they do.
_FAULTY_COMFORT_SHARE = 0.4


class Rewards(NamedTuple):
    reward: Tensor  # (T, B)
    hints: Tensor  # (T + 1, B, HINTS): truths that the critics see, and the actor does not


def rewards_of(run: Rollout, settings: Settings, progress: float) -> Rewards:
    """Cost, discomfort and roughness, shaped by the worth of the heat that the house stores.

    Heat bought now and the heat that it saves later almost cancel. The shaping takes that part
    out. In the default mode it is a potential, which leaves the best policy as it is.
    """
    course = run.course
    homes, price, day_mean_c = course.homes, course.price_truths[..., 0], course.day_mean_c
    freezing_kw, freezing_kwh = homes.plant.at_full_load(torch.zeros_like(homes.usual_modulation))
    cost = price[:-1] * run.electricity_kwh / (freezing_kwh * homes.usual_modulation)
    changes = run.modulation.diff(dim=0, prepend=run.modulation[:1]) / homes.usual_modulation

    demand = ((_REFERENCE_C - day_mean_c) / USUAL_LIFT_K).clamp(min=0)
    today_kw, today_kwh = homes.plant.at_full_load(day_mean_c)
    worth = _marginal_price(course.price_truths[..., 1:], demand * homes.usual_modulation)
    # Heat is cheaper at a better COP, and worth nothing when none is needed.
    worth *= today_kwh / today_kw * freezing_kw / freezing_kwh * (4 * demand).clamp(max=1)
    settled = homes.plant.steady_state(torch.full_like(day_mean_c, _REFERENCE_C), day_mean_c)
    readouts = ((run.state - settled)[..., None] * homes.readouts).sum(-2)
    if settings.is_model_free:
        # The worth's own changes are left out: over one step they are noise that hides the action.
        shaping = worth[:-1] * (run.state.diff(dim=0) * homes.readouts[..., 0]).sum(-1)
    else:
        potential = worth * readouts[..., 0]
        shaping = settings.discount * potential[1:] - potential[:-1]
    # This does not depend on the actor. It keeps the critics' values small.
    shaping = shaping + (worth * demand)[:-1]
    first, last = settings.first_comfort_price, settings.last_comfort_price
    comfort_price = first * (last / first) ** min(progress / _COMFORT_RISES_UNTIL, 1)
    roughness = settings.roughness_price * changes.abs()
    reward = shaping - cost - _discomfort(run, comfort_price, settings.comfort_softness) - roughness

    above_band_k = readouts[..., 1:] + _REFERENCE_C - course.band_c[..., :1]
    hints = [
        torch.cat([readouts[..., :1], above_band_k], dim=-1)
        * constant_on(price.device, READOUT_SCALES),
        homes.traits.expand(*price.shape, -1),
        torch.stack([worth, price - worth], dim=-1),
    ]
    return Rewards(reward, torch.cat(hints, dim=-1))


def _discomfort(run: Rollout, price_per_k: float, softness: float) -> Tensor:
    """Linear from just inside the band, as a square is too soft there, and steeper further out."""
    indoor_c, (lower_c, upper_c) = run.state[1:, :, 0], run.course.band_c[:-1].unbind(-1)
    miss_k = torch.maximum(lower_c - indoor_c, indoor_c - upper_c)
    # No actor can hold the room closer than its sensor reads.
    width_k = softness / price_per_k + 0.15 * run.course.sensor.resolution_k[:, 0]
    near = width_k * functional.softplus(miss_k / width_k + 1)
    far = functional.smooth_l1_loss(
        miss_k.relu(), torch.zeros_like(miss_k), reduction="none", beta=0.5
    )
    return price_per_k * (
        torch.where(run.course.is_faulty, _FAULTY_COMFORT_SHARE, 1.0) * near + 2 * far
    )


def _marginal_price(ranked: Tensor, duty: Tensor) -> Tensor:
    """What the dearest slot costs, if the pump runs flat out in the cheapest `duty` of a day."""
    position = duty.clamp(0, 0.999).sqrt()[..., None] * (len(PRICE_RANKS) - 1)
    below = position.long()
    cheaper, dearer = ranked.gather(-1, below), ranked.gather(-1, below + 1)
    return torch.lerp(cheaper, dearer, position.frac())[..., 0]
