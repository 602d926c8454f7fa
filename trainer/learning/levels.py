"""Rounds the compressor's modulation to a few levels, or turns it into pulses at full speed."""

from typing import Self

import torch
from torch import Tensor, nn

# A pulse overshoots what is owed by so many steps, which halves the starts. At exactly a half,
# a saturated actor would sit on the threshold.
_PULSE_HYSTERESIS_STEPS = 0.45
_MOST_OWED_STEPS = 2.0


class Levels(nn.Module):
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
        return stand_in(level, wanted), owed


def stand_in(stepped: Tensor, smooth: Tensor) -> Tensor:
    """The first's value with the second's gradient, as rounding and switching have none."""
    return stepped + (smooth - smooth.detach()) if smooth.requires_grad else stepped
