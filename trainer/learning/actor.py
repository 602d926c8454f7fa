"""The actor: a squashed Gaussian over modulation, from only what a gateway can measure."""

import math
from collections.abc import Mapping
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from heatpilot.shared.actuators import RUNNING_MODULATION
from heatpilot.trainer.learning import memory as remembered
from heatpilot.trainer.learning.estimator import EVIDENCE, Estimator
from heatpilot.trainer.learning.forecast_features import FORECAST_FEATURES, PRICE_FEATURES
from heatpilot.trainer.learning.home_axis import affine, by_home, by_run, for_each_run, stacked
from heatpilot.trainer.learning.levels import Levels
from heatpilot.trainer.learning.memory import HISTORY, Memory
from heatpilot.trainer.learning.tensor_file import under
from heatpilot.trainer.learning.traits import IS_TOLD, TRAITS, modulation_unit

_MEASURED = HISTORY + 7  # the parts of `sensed` that come before the traits
_SENSED = _MEASURED + TRAITS
_SHARPNESS, _GAIN = 4.0, 2.0
_HALF_ON = 0.17  # squashed, it is a half
_WEATHER_NOW = slice(PRICE_FEATURES, PRICE_FEATURES + 2)
_IS_APPLIED = torch.eye(remembered.SIGNALS)[remembered.APPLIED, :, None].bool()


class Moment(NamedTuple):
    """What the actor is given at one step, apart from its memory."""

    forecast: Tensor  # (B, FORECAST_FEATURES)
    indoor_c: Tensor  # (B, 1)
    applied: Tensor  # (B, 1), by the compressor
    band_c: Tensor  # (B, 2)


class Known(NamedTuple):
    """What follows from a house's traits, and lasts for as long as they do."""

    traits: Tensor  # (B, TRAITS), or zeros where they must be estimated
    unusual: Tensor  # how far they lie from the usual ones
    unit: Tensor  # (B, 1), of modulation
    applied_scale: Tensor
    history_scale: Tensor


class Decision(NamedTuple):
    sensed: Tensor  # with the forecast, all that the network saw
    mean: Tensor  # (B, A), before the squash
    unit: Tensor  # (B, A), of modulation
    memory: Memory


class Actor(nn.Module):
    """With an `advisor`, it is given that fixed actor's proposal as one more input."""

    told: Tensor  # (homes, TRAITS)
    usual_traits: Tensor
    kept: Tensor
    is_applied: Tensor

    def __init__(
        self,
        width: int,
        depth: int,
        estimates_house: bool,
        advisor: "Actor | None" = None,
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
        self.levels: Levels | None = None
        self.estimator = Estimator() if estimates_house else None
        self.advisor = advisor
        self.register_buffer("told", torch.zeros(1, TRAITS))
        self.register_buffer("usual_traits", torch.zeros(1, TRAITS))
        self.register_buffer("kept", 1 - remembered.RATES, persistent=False)
        self.register_buffer("is_applied", _IS_APPLIED, persistent=False)
        with torch.no_grad():
            # Trained on one house, an actor learns nothing about traits, and must ignore them.
            self.from_sensed.weight[:, _MEASURED:_SENSED] = 0
            self.output.weight *= 0.3
            self.output.bias.fill_(_HALF_ON)
            self.output.bias[0] = -0.5

    @property
    def actuators(self) -> int:
        return self.output.out_features

    @property
    def homes(self) -> int:
        return int(self.told.shape[0])

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> "Actor":
        """Its shape is read from the weights. Misfits raise a KeyError or RuntimeError."""
        advisor = under("advisor.", weights)
        actor = cls(
            width=len(weights["from_sensed.weight"]),
            depth=len(under("hidden.", weights)) // 2 + 1,
            estimates_house=bool(under("estimator.", weights)),
            advisor=cls.from_weights(advisor).requires_grad_(False) if advisor else None,
            actuators=len(weights["output.weight"]),
        )
        actor.levels = Levels() if under("levels.", weights) else None
        # An actor file has no use for the exploration noise, and leaves it out.
        noise = {name: kept for name, kept in actor.state_dict().items() if "log_std" in name}
        actor.load_state_dict(noise | dict(weights))
        return actor

    def for_homes(self, traits: Tensor) -> "Actor":
        """A copy for each row of `traits`, along a home axis."""
        several = stacked(self, len(traits))
        several.told = traits.clone()
        return several

    def of_home(self, home: int) -> "Actor":
        """A copy of one home's actor, on the CPU."""
        if self.homes == 1:
            return deepcopy(self).cpu()
        weights = self.state_dict() | {"told": self.told[home, None]}
        weights |= {name: w[home] for name, w in self.named_parameters() if w.requires_grad}
        # A new actor draws its weights, which must not shift the numbers that training draws.
        with torch.random.fork_rng(devices=[]):
            return Actor.from_weights(weights)

    def empty_memory(self, batch: int) -> Memory:
        estimates = self.estimator or (self.advisor and self.advisor.estimator)
        owed = int(self.levels is not None)
        return Memory.empty(batch, EVIDENCE if estimates else 0, owed, self.told.device)

    def log_std_of(self, runs: int) -> Tensor:
        return self.log_std if self.homes == 1 else for_each_run(self.log_std, runs)

    def know(self, traits: Tensor) -> Known:
        unit = modulation_unit(traits)
        scale = 0.5 / unit
        history_scale = torch.where(self.is_applied, scale[..., None], 1.0)
        return Known(traits, traits - self.usual_traits, unit, scale, history_scale)

    def look_ahead(self, forecast: Tensor) -> Tensor:
        """The forecast's share of the first layer. With a home axis, it is laid out `by_home`."""
        if self.from_forecast.weight.dim() == 2:
            return self.from_forecast.forward(forecast)
        rows = by_home(forecast.flatten(0, -2), self.homes)
        layer = affine(rows, self.from_forecast.weight, self.from_forecast.bias)
        return torch.unflatten(layer, 1, (*forecast.shape[:-2], -1)).movedim(0, -3)

    def forward(self, now: Moment, memory: Memory, foresight: Tensor, known: Known) -> Decision:
        weather = now.forecast[:, _WEATHER_NOW]
        signals = [now.indoor_c, now.applied, weather, memory.is_repeated(now.indoor_c)]
        history, next_memory = memory.remember(signal := torch.cat(signals, dim=1), self.kept)
        repeated_share = next_memory.means.detach()[:, remembered.REPEATED, -2:-1]

        if self.estimator:
            with torch.no_grad():
                evidence = self.estimator.gather(memory.evidence, history, signal)
                guess = self.estimator.forward(evidence).clamp(-5, 5)
                known = self.know(torch.lerp(guess, known.traits, known.traits[:, IS_TOLD]))
            next_memory = next_memory._replace(evidence=evidence)
        unit = known.unit

        inside_k = now.indoor_c - now.band_c
        parts = [
            (history * known.history_scale).flatten(1),
            inside_k / 2,
            torch.tanh(4 * inside_k),
            now.applied * known.applied_scale,
            torch.tanh(8 * repeated_share),
            2 * torch.rsqrt(next_memory.age_steps[:, 0]),
            known.unusual,
        ]
        if self.advisor:
            with torch.no_grad():
                advice = self.advisor.decide_alone(now, memory)
            parts.append(squash(advice.mean, advice.unit) / unit)
            next_memory = next_memory._replace(evidence=advice.memory.evidence)
        sensed = torch.cat(parts, dim=1)
        if self.actuators > 1:
            unit = functional.pad(unit, (0, self.actuators - 1), value=1.0)
        return Decision(sensed, self.mean(foresight, sensed), unit, next_memory)

    def decide_alone(self, now: Moment, memory: Memory) -> Decision:
        """As its file would: with its own view of the forecast and of the house."""
        known = self.know(self.told + torch.zeros_like(now.applied))
        return self.forward(now, memory, self.look_ahead(now.forecast), known)

    def mean(self, foresight: Tensor, sensed: Tensor) -> Tensor:
        has_home_axis = self.output.weight.dim() > 2
        layer = by_home(sensed, self.homes) if has_home_axis else sensed
        layer = functional.silu(affine(layer, self.from_sensed.weight, foresight))
        for hidden in self.hidden:
            assert isinstance(hidden, nn.Linear)
            layer = functional.silu(affine(layer, hidden.weight, hidden.bias))
        # As products with a vector, these are several times quicker than the layer's own.
        if has_home_axis:
            return by_run((layer * self.output.weight).sum(-1, True) + self.output.bias[:, None])
        if self.actuators == 1:
            return (layer @ self.output.weight[0] + self.output.bias)[:, None]
        return self.output.forward(layer)

    def command(
        self, sample: Tensor, unit: Tensor, applied: Tensor, memory: Memory
    ) -> tuple[Tensor, Tensor | None, Memory]:
        """The compressor's modulation (B, 1), and any fan and pump as a `Plant` takes them."""
        others = None
        if self.coupling is not None:
            either_way = [sample[:, 1:] - self.coupling, sample[:, 1:] + self.coupling]
            others = squash(torch.cat(either_way, dim=1), unit[:, 1:2])
            sample, unit = sample[:, :1], unit[:, :1]
        compressor = squash(sample, unit)
        if self.levels:
            compressor, owed = self.levels.forward(compressor, applied, memory.owed)
            memory = memory._replace(owed=owed)
        return compressor, others, memory

    def send(
        self, sample: Tensor, unit: Tensor, applied: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        """(B, A), as a real plant takes it: fan and pump are on or off."""
        compressor, others, memory = self.command(sample, unit, applied, memory)
        # A runtime's tanh may overshoot by a rounding error.
        compressor = compressor.clamp(0, 1)
        if others is None:
            return compressor, memory
        switches = torch.where(compressor > RUNNING_MODULATION, others[:, 2:], others[:, :2])
        return torch.cat([compressor, switches.round()], dim=1), memory


def squash(sample: Tensor, unit: Tensor) -> Tensor:
    """Onto 0..1. Unlike a bare tanh it is linear in small modulations, as the best control is."""
    return torch.tanh(functional.softplus(sample, beta=_SHARPNESS) * (_GAIN * unit))


def log_probability(sample: Tensor, noise: Tensor, log_std: Tensor, unit: Tensor) -> Tensor:
    """(..., 1), of the modulation in its unit. `sample` is the mean plus `noise` deviations."""
    gaussian = -0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi)
    inner = functional.softplus(sample, beta=_SHARPNESS) * (_GAIN * unit)
    log_tanh_slope = 2 * (math.log(2) - inner - functional.softplus(-2 * inner))
    each = gaussian - functional.logsigmoid(_SHARPNESS * sample) - math.log(_GAIN) - log_tanh_slope
    return each.sum(-1, keepdim=True)
