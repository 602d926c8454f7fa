"""What the policy carries from step to step: running means, and what its quantizer still owes."""

from typing import Self

import torch
from torch import Tensor, nn

from heatpilot.trainer.sim.wrappers import Tensors, straight_through

INDOOR, APPLIED, OUTDOOR, SOLAR, REPEATED = range(5)
SIGNALS = 5
RATES = torch.tensor([1.0, 0.5, 0.2, 0.06, 0.02, 0.005])
HISTORY = SIGNALS * len(RATES)

_OLDEST_STEPS = 1000.0
# A pulse overshoots what is owed by so many steps, which halves the starts. At exactly a half,
# a saturated actor would sit on the threshold.
_PULSE_HYSTERESIS_STEPS = 0.45
_MOST_OWED_STEPS = 2.0


def is_repeated(memory: Tensors, indoor_c: Tensor) -> Tensor:
    """1 where the room reads as it did last. Only a coarse or stuck sensor does so."""
    return (memory["means"].detach()[:, INDOOR, :1] == indoor_c.detach()).float()


def remember(memory: Tensors, signals: Tensor, kept: Tensor) -> tuple[Tensor, Tensors]:
    """The history, which is each running mean less its signal now, and the next memory.

    `means` is (B, SIGNALS, rates), over spans from one step to two days. `kept` is 1 - RATES.
    """
    signals, age_steps = signals[..., None], memory["age_steps"]
    history = (memory["means"] - signals) * age_steps.clamp(max=1)
    next_age = age_steps + 1
    # While a mean is younger than its span, it is the plain mean of all that it has seen.
    means = torch.addcmul(signals, history, torch.minimum(age_steps / next_age, kept))
    return history, memory.replace(means=means, age_steps=next_age.clamp(max=_OLDEST_STEPS))


class Quantizer(nn.Module):
    """Rounds the modulation to a few levels, or turns it into pulses at full speed."""

    gaps: Tensor  # between the levels
    carry: Tensor  # 1 where what rounding leaves is owed to the next step, else 0

    def __init__(self, count: int = 2, carries: bool = False) -> None:
        super().__init__()
        self.register_buffer("gaps", torch.tensor([count - 1.0]))
        self.register_buffer("carry", torch.tensor([float(carries)]))

    @classmethod
    def pulses(cls) -> Self:
        """On or off, so that the mean over an hour or two is what was wanted."""
        return cls(2, carries=True)

    def forward(self, wanted: Tensor, applied: Tensor, owed: Tensor) -> tuple[Tensor, Tensor]:
        """The level, with the gradient of `wanted`, and what is owed now. All are (B, 1)."""
        left = (owed - applied).clamp(-_MOST_OWED_STEPS, _MOST_OWED_STEPS)
        owed = wanted.detach() + self.carry * left.detach()
        inertia = self.carry * _PULSE_HYSTERESIS_STEPS * (2 * applied.detach() - 1)
        level = ((owed + inertia).clamp(0, 1) * self.gaps).round() / self.gaps
        return straight_through(level, wanted), owed
