"""The network: a perceptron on forecast features, running means and the house's context."""

import math
from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from heatpilot.shared.actuators import RUNNING_MODULATION
from heatpilot.shared.spec import Signals, Spec, format_1_spec
from heatpilot.trainer.policy.base import Policy, PolicyOutput, under
from heatpilot.trainer.policy.home_axis import affine, by_home, by_run, for_each_run, stacked
from heatpilot.trainer.policy.v1.context import (
    CONTEXT_SIZE,
    EVIDENCE,
    IS_GIVEN,
    ContextEstimator,
    modulation_unit,
)
from heatpilot.trainer.policy.v1.features import (
    FORECAST_FEATURES,
    PRICE_FEATURES,
    forecast_features,
)
from heatpilot.trainer.policy.v1.memory import (
    APPLIED,
    HISTORY,
    RATES,
    REPEATED,
    SIGNALS,
    Quantizer,
    is_repeated,
    remember,
)
from heatpilot.trainer.sim.wrappers import Tensors

_MEASURED = HISTORY + 7  # the features that come before the context
_SENSED = _MEASURED + CONTEXT_SIZE
_SHARPNESS, _GAIN = 4.0, 2.0
_HALF_ON = 0.17  # squashed, it is a half
_WEATHER_NOW = slice(PRICE_FEATURES, PRICE_FEATURES + 2)
_IS_APPLIED = torch.eye(SIGNALS)[APPLIED, :, None].bool()


class PolicyV1(Policy):
    """Drives the compressor, and with three actuators a fan and a pump.

    Its `obs` are `indoor_c`, `applied`, the `forecast` features and the present `band_c` (B, 2).
    With an `advisor`, it is given that fixed policy's proposal as one more input. The names of its
    weights and buffers are stored in released files.
    """

    told: Tensor  # (homes, CONTEXT_SIZE): the context that it is given, or zeros if it has none
    usual_traits: Tensor  # the context that its weights are centred on
    kept: Tensor
    is_applied: Tensor

    def __init__(
        self,
        width: int,
        depth: int,
        estimates_house: bool,
        advisor: "PolicyV1 | None" = None,
        actuators: int = 1,
    ) -> None:
        super().__init__()
        # The first layer is in two parts, as the forecast's is worked out for all steps at once.
        self.from_forecast = nn.Linear(FORECAST_FEATURES, width)
        self.from_sensed = nn.Linear(_SENSED + (advisor is not None), width, bias=False)
        self.hidden = nn.ModuleList(nn.Linear(width, width) for _ in range(depth - 1))
        self.output = nn.Linear(width, actuators)
        self.log_std = nn.Parameter(torch.full((actuators,), -3.0))
        # How strongly fan and pump follow the compressor.
        self.coupling = nn.Parameter(torch.zeros(actuators - 1)) if actuators > 1 else None
        self.levels: Quantizer | None = None
        self.estimator = ContextEstimator() if estimates_house else None
        self.advisor = advisor
        self.register_buffer("told", torch.zeros(1, CONTEXT_SIZE))
        self.register_buffer("usual_traits", torch.zeros(1, CONTEXT_SIZE))
        self.register_buffer("kept", 1 - RATES, persistent=False)
        self.register_buffer("is_applied", _IS_APPLIED, persistent=False)
        with torch.no_grad():
            # Trained on one house, it learns nothing about the context, and must ignore it.
            self.from_sensed.weight[:, _MEASURED:_SENSED] = 0
            self.output.weight *= 0.3
            self.output.bias.fill_(_HALF_ON)
            self.output.bias[0] = -0.5

    @property
    def actuators(self) -> int:
        return self.output.out_features

    @property
    def spec(self) -> Spec:
        return format_1_spec(self.actuators)

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> Self:
        advisor = under("advisor.", weights)
        policy = cls(
            width=len(weights["from_sensed.weight"]),
            depth=len(under("hidden.", weights)) // 2 + 1,
            estimates_house=bool(under("estimator.", weights)),
            advisor=cls.from_weights(advisor).requires_grad_(False) if advisor else None,
            actuators=len(weights["output.weight"]),
        )
        policy.levels = Quantizer() if under("levels.", weights) else None
        # An actor file has no use for the exploration noise, and leaves it out.
        noise = {name: kept for name, kept in policy.state_dict().items() if "log_std" in name}
        policy.load_state_dict(noise | dict(weights))
        return policy

    def for_homes(self, contexts: Tensor) -> Self:
        """A copy for each row of `contexts`, along a home axis."""
        several = stacked(self, len(contexts))
        several.told = contexts.clone()
        return several

    def of_home(self, home: int) -> Self:
        if self.homes == 1:
            return super().of_home(home)
        weights = self.state_dict() | {"told": self.told[home, None]}
        weights |= {name: w[home] for name, w in self.named_parameters() if w.requires_grad}
        with torch.random.fork_rng(devices=[]):
            return self.from_weights(weights)

    def reset(self, batch: int) -> Tensors:
        estimates = self.estimator or (self.advisor and self.advisor.estimator)
        shapes = {
            "means": (SIGNALS, len(RATES)),
            "age_steps": (1, 1),
            "evidence": (EVIDENCE if estimates else 0,),
            "owed": (int(self.levels is not None),),
        }
        return Signals({name: self.told.new_zeros(batch, *shape) for name, shape in shapes.items()})

    def prepare(self, forecasts: Tensors) -> Tensors:
        """A policy that estimates is given the `true_context` where `context_given` is 1."""
        instants, runs, _ = forecasts.forecast.shape
        context = for_each_run(self.told, runs)
        if self.estimator:
            context = context.lerp(forecasts.true_context[0], forecasts.context_given[0])
        lasting = self._scales(context).map(lambda part: part.expand(instants, *part.shape))
        embedding = self._embed(forecasts.forecast)
        return lasting.replace(
            forecast=forecasts.forecast, band_c=forecasts.band_c, embedding=embedding
        )

    def decide(self, obs: Tensors, memory: Tensors) -> PolicyOutput:
        indoor_c, applied, scales = obs["indoor_c"][:, None], obs["applied"], obs
        weather = obs["forecast"][:, _WEATHER_NOW]
        signals = torch.cat([indoor_c, applied, weather, is_repeated(memory, indoor_c)], dim=1)
        history, next_memory = remember(memory, signals, self.kept)
        repeated_share = next_memory["means"].detach()[:, REPEATED, -2:-1]

        features = Signals[Tensor]()
        if self.estimator:
            with torch.no_grad():
                evidence = self.estimator.gather(memory["evidence"], history, signals)
                estimate, given = self.estimator.forward(evidence).clamp(-5, 5), obs["context"]
                scales = self._scales(torch.lerp(estimate, given, given[:, IS_GIVEN]))
            next_memory["evidence"] = features["evidence"] = evidence
        unit = scales["unit"]

        inside_k = indoor_c - obs["band_c"]
        parts = [
            (history * scales["history_scale"]).flatten(1),
            inside_k / 2,
            torch.tanh(4 * inside_k),
            applied * scales["applied_scale"],
            torch.tanh(8 * repeated_share),
            2 * torch.rsqrt(next_memory["age_steps"][:, 0]),
            scales["centred_context"],
        ]
        if self.advisor:
            with torch.no_grad():
                advice = self.advisor.decide_alone(obs, memory)
            parts.append(squash(advice.mean, advice.features.unit) / unit)
            next_memory["evidence"] = advice.memory.evidence
        if self.actuators > 1:
            unit = functional.pad(unit, (0, self.actuators - 1), value=1.0)
        features["sensed"], features["unit"] = torch.cat(parts, dim=1), unit
        return PolicyOutput(self._mean(obs["embedding"], features["sensed"]), features, next_memory)

    def decide_alone(self, obs: Tensors, memory: Tensors) -> PolicyOutput:
        """One step without `prepare`, knowing only the context that it holds."""
        scales = self._scales(self.told + torch.zeros_like(obs.applied))
        return self.decide(obs.replace(**scales, embedding=self._embed(obs.forecast)), memory)

    def action(
        self, sample: Tensor, decision: PolicyOutput, obs: Tensors
    ) -> tuple[Tensors, Tensors]:
        """`switches` (B, 4) are fan and pump if the compressor rests, and then if it runs."""
        action, unit, memory = Signals[Tensor](), decision.features["unit"], decision.memory
        if self.coupling is not None:
            either_way = [sample[:, 1:] - self.coupling, sample[:, 1:] + self.coupling]
            action["switches"] = squash(torch.cat(either_way, dim=1), unit[:, 1:2])
            sample, unit = sample[:, :1], unit[:, :1]
        action["modulation"] = squash(sample, unit)
        if self.levels:
            action["modulation"], owed = self.levels.forward(
                action.modulation, obs.applied, memory.owed
            )
            memory = memory.replace(owed=owed)
        return action, memory

    def commands(
        self, sample: Tensor, decision: PolicyOutput, obs: Tensors
    ) -> tuple[Tensor, Tensors]:
        """The action as a real plant takes it: (B, A), with fan and pump on or off."""
        action, memory = self.action(sample, decision, obs)
        # A runtime's tanh may overshoot by a rounding error.
        compressor = action.modulation.clamp(0, 1)
        if self.coupling is None:
            return compressor, memory
        resting, running = action.switches[:, :2], action.switches[:, 2:]
        switches = torch.where(compressor > RUNNING_MODULATION, running, resting)
        return torch.cat([compressor, switches.round()], dim=1), memory

    def forward(self, inputs: Tensors, memory: Tensor) -> tuple[Tensors, Tensor]:
        obs = obs_of(inputs)
        decision = self.decide_alone(obs, self.unpack(memory))
        modulation, next_memory = self.commands(decision.mean, decision, obs)
        return Signals(modulation=modulation), self.pack(next_memory)

    def log_prob(self, sample: Tensor, noise: Tensor, features: Tensors) -> Tensor:
        return squashed_log_prob(sample, noise, self.log_std_of(sample.shape[-2]), features.unit)

    def auxiliary_loss(self, features: Tensors, forecasts: Tensors) -> Tensor | float:
        if not self.estimator:
            return 0.0
        return self.estimator.loss(features.evidence, forecasts.true_context[0])

    def mean_of(self, features: Tensors) -> Tensor:
        embedding = self._embed(features.forecast.flatten(0, 1))
        return self._mean(embedding, features.sensed.flatten(0, 1)).view_as(features.unit)

    def critic_action(self, sample: Tensor, features: Tensors) -> Tensor:
        return squash(sample, features.unit) / features.unit

    def _scales(self, context: Tensor) -> Tensors:
        """What follows from a context, and lasts for as long as it does."""
        unit = modulation_unit(context)
        scale = 0.5 / unit
        return Signals(
            context=context,
            centred_context=context - self.usual_traits,
            unit=unit,
            applied_scale=scale,
            history_scale=torch.where(self.is_applied, scale[..., None], 1.0),
        )

    def _embed(self, forecast: Tensor) -> Tensor:
        """The forecast's share of the first layer. With a home axis, it is laid out `by_home`."""
        if self.from_forecast.weight.dim() == 2:
            return self.from_forecast.forward(forecast)
        rows = by_home(forecast.flatten(0, -2), self.homes)
        layer = affine(rows, self.from_forecast.weight, self.from_forecast.bias)
        return torch.unflatten(layer, 1, (*forecast.shape[:-2], -1)).movedim(0, -3)

    def _mean(self, embedding: Tensor, sensed: Tensor) -> Tensor:
        has_home_axis = self.output.weight.dim() > 2
        layer = by_home(sensed, self.homes) if has_home_axis else sensed
        layer = functional.silu(affine(layer, self.from_sensed.weight, embedding))
        for hidden in self.hidden:
            assert isinstance(hidden, nn.Linear)
            layer = functional.silu(affine(layer, hidden.weight, hidden.bias))
        # As products with a vector, these are several times quicker than the layer's own.
        if has_home_axis:
            return by_run((layer * self.output.weight).sum(-1, True) + self.output.bias[:, None])
        if self.actuators == 1:
            return (layer @ self.output.weight[0] + self.output.bias)[:, None]
        return self.output.forward(layer)


def obs_of(inputs: Tensors) -> Tensors:
    """What `decide_alone` takes, from the inputs of an actor file."""
    return Signals(
        forecast=forecast_features(inputs),
        indoor_c=inputs.indoor_c,
        applied=inputs.applied[:, :1],
        band_c=torch.cat([inputs.lower_c[:, :1], inputs.upper_c[:, :1]], dim=1),
    )


def squash(sample: Tensor, unit: Tensor) -> Tensor:
    """Maps a sample onto 0..1. Unlike tanh it is linear near zero, as the best control is."""
    return torch.tanh(functional.softplus(sample, beta=_SHARPNESS) * (_GAIN * unit))


def squashed_log_prob(sample: Tensor, noise: Tensor, log_std: Tensor, unit: Tensor) -> Tensor:
    """The log density of the modulation in its unit, summed over actuators."""
    gaussian = -0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi)
    inner = functional.softplus(sample, beta=_SHARPNESS) * (_GAIN * unit)
    log_tanh_slope = 2 * (math.log(2) - inner - functional.softplus(-2 * inner))
    each = gaussian - functional.logsigmoid(_SHARPNESS * sample) - math.log(_GAIN) - log_tanh_slope
    return each.sum(-1)
