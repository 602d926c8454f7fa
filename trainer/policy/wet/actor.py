"""The actor for wet homes: an observer that works out the home, and a network that sets levers.

It is called at every step, gathers the readings, and decides once an hour. That is as often as a
pump's write budget allows.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, smooth_l1_loss

from heatpilot.shared.spec import Signals, Spec
from heatpilot.shared.steps import STEP_H, STEPS_PER_HOUR
from heatpilot.shared.wet_spec import HEATING_KINDS, WET_SPEC
from heatpilot.trainer.policy.base import Policy, PolicyOutput, under
from heatpilot.trainer.policy.wet.context import (
    CONTEXT,
    ESTIMATES,
    MODULATION_SCALE,
    STORED_HEAT_SCALE,
    expanded,
)
from heatpilot.trainer.policy.wet.forecast import (
    FORECAST_FEATURES,
    HOURS,
    PROFILES,
    Seen,
    add_to_profiles,
    forecast_features,
    hourly,
    zero_for_nan,
)
from heatpilot.trainer.policy.wet.levers import HEADS, LEVER_FEATURES, LeverScale
from heatpilot.trainer.sim.wrappers import Tensors

_AVERAGED = ("flow_c", "power_w", "heat_w", "hot_water", "pv_w", "grid_w")
_TRACKED = 19
_MEAN_RATES = 1 / torch.tensor([3.0, 12.0, 40.0, 120.0])  # each hour
_FLAGGED = slice(0, 8)  # the tracked signals that may be missing
_OBSERVED = _TRACKED * (1 + len(_MEAN_RATES)) + 2 * 8 + 3 + LEVER_FEATURES + CONTEXT
_BELIEF = 64
_USUAL_BASE_KW = 0.35
# In the reward's unit, which is a usual hour's bill.
_OBSERVER_WEIGHT, _OVERSHOOT_PRICE, _CHANGE_PRICE = 0.02, 0.1, 0.01
_FREE_OVERSHOOT = 0.1

_MEMORY_SHAPES = {
    "gathered": (len(_AVERAGED),),
    "gathered_count": (len(_AVERAGED),),
    "steps_to_wait": (1,),
    "wanted": (2,),
    "estimates": (2,),
    "before": (6,),  # room, tank, push, price, outdoors and sun, an hour ago
    "had_before": (6,),
    "means": (_TRACKED, len(_MEAN_RATES)),
    "mean_weights": (_TRACKED, len(_MEAN_RATES)),
    "profiles": (PROFILES, HOURS),
    "profile_weights": (PROFILES, HOURS),
    "belief": (_BELIEF,),
}


class WetPolicy(Policy):
    """`decide` takes an hour's inputs, as training gives them. `forward` takes a step's."""

    context: Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.observer = nn.GRUCell(_OBSERVED, _BELIEF)
        self.estimator = nn.Linear(_OBSERVED + _BELIEF, len(ESTIMATES) + CONTEXT - 1)
        self.first = nn.Linear(_OBSERVED + _BELIEF + FORECAST_FEATURES, width)
        self.hidden = nn.ModuleList(nn.Linear(width, width) for _ in range(depth - 1))
        self.output = nn.Linear(width, HEADS)
        self.log_std = nn.Parameter(torch.full((2,), -3.0))
        self.register_buffer("context", torch.zeros(1, CONTEXT))
        with torch.no_grad():
            self.output.weight *= 0.1
            self.output.bias.zero_()
            # Half of the belief starts out changing slowly, to hold what the home is like.
            slow = _BELIEF // 2
            self.observer.bias_hh[_BELIEF : _BELIEF + slow] = torch.linspace(1, 4, slow)

    @property
    def spec(self) -> Spec:
        return WET_SPEC

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> Self:
        policy = cls(len(weights["first.weight"]), len(under("hidden.", weights)) // 2 + 1)
        # An actor file has no use for the exploration noise, and leaves it out.
        policy.load_state_dict({"log_std": policy.log_std, **weights})
        return policy

    def reset(self, batch: int) -> Tensors:
        return Signals(_MEMORY_SHAPES).map(lambda shape: self.context.new_zeros(batch, *shape))

    def decide(self, obs: Tensors, memory: Tensors) -> PolicyOutput:
        """The mean is a push on each lever. Without `context` in `obs`, it takes its own."""
        context = obs.get("context", self.context + torch.zeros_like(obs["indoor_c"][:, None]))
        has_outdoor = obs["known_hours"][:, 1:2] >= HOURS
        day_mean_c = torch.where(has_outdoor, obs["outdoor_c"], obs["outdoor_c"][:, :1]).mean(-1)
        scale = LeverScale.of(obs["heating_lever"], obs["tank_lever"], day_mean_c)
        observed, memory, base_kw = _observe(obs, memory, scale.push)
        observed = torch.cat([observed, scale.features, context], dim=1)
        belief = self.observer(observed, memory["belief"])
        ahead = forecast_features(obs, memory["profiles"], memory["profile_weights"], base_kw)
        layer = silu(self.first(torch.cat([observed, belief, ahead], dim=1)))
        for hidden in self.hidden:
            layer = layer + silu(hidden(layer))
        push = (self.output(layer)[:, None] * scale.heads).sum(-1)
        features = Signals(
            push=push,
            zero=scale.zero,
            unit=scale.unit,
            lowest=scale.lowest,
            highest=scale.highest,
            estimates=self.estimator(torch.cat([observed, belief], dim=1)),
            truths=obs.get("truths", push),
        )
        return PolicyOutput(push, features, memory.replace(belief=belief))

    def action(
        self, sample: Tensor, decision: PolicyOutput, obs: Tensors
    ) -> tuple[Tensors, Tensors]:
        """The plant clips to each lever's range, and passes the gradient straight through."""
        features = decision.features
        wanted = features["zero"] + features["unit"] * sample
        wanted = _pulled_only_inward(
            wanted, wanted < features["lowest"], wanted > features["highest"]
        )
        return Signals(heating=wanted[:, 0], tank=wanted[:, 1]), decision.memory

    def log_prob(self, sample: Tensor, noise: Tensor, features: Tensors) -> Tensor:
        return (-0.5 * noise**2 - self.log_std - 0.5 * math.log(2 * math.pi)).sum(-1)

    def auxiliary_loss(self, features: Tensors, forecasts: Tensors) -> Tensor:
        """The observer's error, and a charge for pushing past a lever's end or to and fro."""
        truths = torch.cat([features.truths, forecasts.true_context[..., 1:]], dim=-1)
        errors = smooth_l1_loss(features.estimates, truths, reduction="none").sum(-1)
        ends = (
            (end - features.zero) / features.unit for end in (features.lowest, features.highest)
        )
        within = features.push.clamp(*ends)
        beyond = ((features.push - within).abs() - _FREE_OVERSHOOT).relu().square().sum(-1)
        changes = (within.diff(dim=0).square() + 0.01).sqrt().sum(-1)
        each_run = (_OBSERVER_WEIGHT * errors + _OVERSHOOT_PRICE * beyond).sum(0)
        return (each_run + _CHANGE_PRICE * changes.sum(0)).mean()

    def forward(self, inputs: Tensors, memory: Tensor) -> tuple[Tensors, Tensor]:
        """It decides on the hour, at a cold start, or when the hour was missed, and else holds."""
        held = self.unpack(memory)
        readings = torch.stack([inputs[name] for name in _AVERAGED], dim=1)
        held = held.replace(
            gathered=held["gathered"] + zero_for_nan(readings),
            gathered_count=held["gathered_count"] + (~readings.isnan()).float(),
            steps_to_wait=held["steps_to_wait"] - 1,
        )
        # No readings give 0 / 0, which is NaN as a missing sensor is.
        means = (held["gathered"] / held["gathered_count"]).unbind(1)
        obs = hourly(inputs).replace(**dict(zip(_AVERAGED, means, strict=True)))
        push, features, decided = self.decide(obs, held)
        decided = decided.replace(
            gathered=0 * held["gathered"],
            gathered_count=0 * held["gathered_count"],
            steps_to_wait=torch.full_like(held["steps_to_wait"], STEPS_PER_HOUR),
            wanted=features["zero"] + features["unit"] * push,
            estimates=expanded(features["estimates"][:, :2]),
        )
        is_due = (inputs["hour_of_week"][:, None] % 1 < STEP_H) | (held["steps_to_wait"] <= 0)
        memory = torch.where(is_due, self.pack(decided), self.pack(held))

        kept = self.unpack(memory)
        wanted = torch.minimum(
            torch.maximum(kept["wanted"], features["lowest"]), features["highest"]
        )
        is_modulation = inputs["heating_lever"][:, :1] == HEATING_KINDS.index("modulation")
        modulation = torch.where(
            is_modulation, wanted[:, :1], kept["estimates"][:, 1:] / MODULATION_SCALE
        )
        outputs = Signals(
            heating=wanted[:, 0],
            tank=wanted[:, 1],
            modulation=modulation.clamp(0, 1),
            stored_heat_k=kept["estimates"][:, 0] / STORED_HEAT_SCALE,
        )
        return outputs, memory


class _InwardGradient(torch.autograd.Function):
    """The identity. A lever at its end cannot give more, however much that would be worth."""

    @staticmethod
    def forward(context: Any, wanted: Tensor, is_under: Tensor, is_over: Tensor) -> Tensor:
        context.save_for_backward(is_under, is_over)
        return wanted.view_as(wanted)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        is_under, is_over = context.saved_tensors
        return gradient * ~torch.where(gradient > 0, is_under, is_over), None, None


_pulled_only_inward: Callable[[Tensor, Tensor, Tensor], Tensor] = _InwardGradient.apply


def _observe(obs: Tensors, memory: Tensors, push: Tensor) -> tuple[Tensor, Tensors, Tensor]:
    """The hour's readings and their running means, the next memory, and the household's load."""
    flow_c, power_w, heat_w, hot_water, pv_w, grid_w = (obs[name] for name in _AVERAGED)
    room_c, tank_c, lower_c = obs["indoor_c"], obs["tank_c"], obs["lower_c"][:, 0]
    knows_price, _, knows_sun = (obs["known_hours"] > 0).unbind(1)
    price = torch.where(knows_price, obs["price"][:, 0], torch.nan)
    solar = torch.where(knows_sun, obs["solar_w_m2"][:, 0] / 1000, torch.nan)
    now = torch.stack([room_c, tank_c, push[:, 0], price, obs["outdoor_c"][:, 0], solar], dim=1)
    before = torch.where(memory["had_before"] > 0, memory["before"], torch.nan)
    *_, price_before, outdoor_before_c, solar_before = before.detach().unbind(1)
    rise_k, tank_rise_k, push_rise = zero_for_nan(now - before)[:, :3].unbind(1)
    rise = torch.tanh(3 * rise_k)

    base_kw = (grid_w - power_w + zero_for_nan(pv_w)) / 1000
    exported_kw = torch.where(base_kw.isnan(), -grid_w / 1000, -base_kw)
    # Without its own meter, PV shows as export.
    pv_kw = torch.where(exported_kw > 0, exported_kw + _USUAL_BASE_KW, 0 * exported_kw)
    pv_kw = torch.where(pv_w.isnan(), pv_kw, pv_w / 1000)
    tank_fall_k = (-tank_rise_k.detach()).clamp(0, 12)
    seen = Seen(
        price_before,
        outdoor_before_c,
        pv_kw,
        pv_kw * solar_before,
        solar_before**2 + 0 * pv_kw,
        tank_fall_k,
    )
    profiles = add_to_profiles(
        memory["profiles"], memory["profile_weights"], seen, obs["hour_of_week"]
    )

    above_k, known_tank_c = room_c - lower_c, torch.where(tank_c.isnan(), 50.0, tank_c)
    tracked = [
        push[:, 0],
        (flow_c - 30) / 8,
        (tank_c - 47) / 5,
        power_w / 1200,
        heat_w / 4000,
        4 * hot_water,
        5 * solar_before,
        torch.where(pv_w.isnan(), torch.nan, base_kw),
        push[:, 1],
        (room_c - 20.5) / 1.5,
        (obs["outdoor_c"][:, 0] - 4) / 7,
        2 * torch.tanh(above_k / 2),
        (15 * (0.05 - above_k.detach())).clamp(0, 8),
        (44 - known_tank_c.detach()).clamp(0, 12) / 3,
        tank_fall_k / 1.5,
        2 * rise,
        2 * rise.abs(),
        4 * rise.detach() * push_rise.detach().clamp(-1, 1),
        15 * rise.detach() * zero_for_nan(solar_before),
    ]
    values = torch.stack(tracked, dim=1)
    is_known, values = ~values.isnan(), zero_for_nan(values).clamp(-8, 8)
    rates = is_known[..., None] * _MEAN_RATES
    weights = memory["mean_weights"] + rates * (1 - memory["mean_weights"])
    means = torch.lerp(memory["means"], values[..., None], rates / weights.clamp(min=1e-6))
    observed = [
        values,
        means.flatten(1),
        is_known[:, _FLAGGED].float(),
        weights[:, _FLAGGED, 2],
        torch.stack(
            [
                torch.tanh(4 * above_k),
                torch.tanh(2 * (room_c - obs["upper_c"][:, 0] + 0.5)),
                torch.log(1 + zero_for_nan(pv_kw).clamp(min=0)),
            ],
            dim=1,
        ),
    ]
    usual_base_kw = torch.where(weights[:, 7, 2:3] > 0, means[:, 7, 2:3], _USUAL_BASE_KW).detach()
    memory = memory.replace(
        before=zero_for_nan(now),
        had_before=(~now.isnan()).float(),
        means=means,
        mean_weights=weights,
        profiles=profiles[0],
        profile_weights=profiles[1],
    )
    return torch.cat(observed, dim=1), memory, usual_base_kw
