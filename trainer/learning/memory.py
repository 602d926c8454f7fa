"""The actor's memory: running means of what it has sensed, from the last step to two days."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

INDOOR, APPLIED, OUTDOOR, SOLAR, REPEATED = range(5)
SIGNALS = 5
RATES = torch.tensor([1.0, 0.5, 0.2, 0.06, 0.02, 0.005])
HISTORY = SIGNALS * len(RATES)

_OLDEST_STEPS = 1000.0


class Memory(NamedTuple):
    """All zeros is a cold start."""

    means: Tensor  # (B, SIGNALS, rates)
    age_steps: Tensor  # (B, 1, 1)
    evidence: Tensor  # (B, E): the estimator's share, which is empty for a known house
    owed: Tensor  # (B, 1), the modulation that rounding to levels has left; empty without levels

    @classmethod
    def empty(
        cls, batch: int, evidence: int, owed: int, device: torch.device | None = None
    ) -> Self:
        shapes = (SIGNALS, len(RATES)), (1, 1), (evidence,), (owed,)
        return cls(*(torch.zeros(batch, *shape, device=device) for shape in shapes))

    def unpack(self, flat: Tensor) -> "Memory":
        """`flat` holds a memory that is laid out as this one."""
        means, age_steps = flat[:, :HISTORY], flat[:, HISTORY : HISTORY + 1, None]
        end = HISTORY + 1 + int(self.evidence.shape[1])
        evidence, owed = flat[:, HISTORY + 1 : end], flat[:, end:]
        return Memory(means.reshape(-1, SIGNALS, len(RATES)), age_steps, evidence, owed)

    def pack(self) -> Tensor:
        return torch.cat([self.means.flatten(1), self.age_steps[:, 0], *self[2:]], dim=1)

    def is_repeated(self, indoor_c: Tensor) -> Tensor:
        """Only a coarse or stuck sensor reads the same twice, and it calls for a wider margin."""
        return (self.means.detach()[:, INDOOR, :1] == indoor_c.detach()).float()

    def remember(self, signals: Tensor, kept: Tensor) -> tuple[Tensor, Self]:
        """The history, which is each mean less its signal now, and the next memory.

        `kept` is 1 - RATES.
        """
        signals = signals[..., None]
        history = (self.means - signals) * self.age_steps.clamp(max=1)
        next_age = self.age_steps + 1
        # While a mean is younger than its span, it is the plain mean of all that it has seen.
        means = torch.addcmul(signals, history, torch.minimum(self.age_steps / next_age, kept))
        return history, self._replace(means=means, age_steps=next_age.clamp(max=_OLDEST_STEPS))
