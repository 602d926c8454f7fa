"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each weight matrix's gradients.

The actor's inputs are strongly correlated, and the best control hangs on their small differences.
Adam is slower to find those, above all for an actor that serves many houses.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

_MOMENTUM, _VARIANCE_DECAY, _BASIS_DECAY = 0.9, 0.98, 0.98
_STEPS_PER_BASIS = 10


class _Moments(nn.Module):
    """Of one weight's gradient. Leading axes are a batch of matrices, and a vector is one row."""

    mean: Tensor
    variance: Tensor
    row_products: Tensor
    column_products: Tensor
    row_basis: Tensor
    column_basis: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        *batch, rows, columns = shape = weight.shape if weight.dim() > 1 else (1, len(weight))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.zeros(shape))
        for side, size in ("row", rows), ("column", columns):
            self.register_buffer(f"{side}_products", torch.zeros(*batch, size, size))
            self.register_buffer(f"{side}_basis", torch.zeros(*batch, size, size))

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        self.row_products.lerp_(gradient @ gradient.mT, 1 - _BASIS_DECAY)
        self.column_products.lerp_(gradient.mT @ gradient, 1 - _BASIS_DECAY)
        if step <= _STEPS_PER_BASIS or step % _STEPS_PER_BASIS == 0:
            self._turn_bases()
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.variance.lerp_(self._in_basis(gradient).square_(), 1 - _VARIANCE_DECAY)
        spread = self.variance.sqrt()
        # The floor keeps rounding errors from moving weights that have no gradient.
        whitened = self._in_basis(self.mean).div_(spread.add_(1e-4 * spread.mean() + 1e-20))
        unbiased = (1 - _VARIANCE_DECAY**step) ** 0.5 / (1 - _MOMENTUM**step)
        return self.row_basis @ whitened.mul_(unbiased) @ self.column_basis.mT

    def _in_basis(self, matrix: Tensor) -> Tensor:
        return self.row_basis.mT @ matrix @ self.column_basis

    def _turn_bases(self) -> None:
        rows, columns = _eigenvectors(self.row_products), _eigenvectors(self.column_products)
        row_shares = (rows.mT @ self.row_basis).square()
        self.variance = row_shares @ self.variance @ (self.column_basis.mT @ columns).square()
        self.row_basis, self.column_basis = rows, columns


def _eigenvectors(products: Tensor) -> Tensor:
    vectors: Tensor = torch.linalg.eigh(products.double()).eigenvectors
    return vectors.float().contiguous()


class Soap(nn.Module):
    """A module, so that its state is saved as tensors along with the networks'."""

    steps: Tensor

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        self.weights = [weight for weight in weights if weight.requires_grad]
        self.moments = nn.ModuleList(map(_Moments, self.weights))
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def descend(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        """Only the gradient's direction counts, so one violent batch cannot undo the others."""
        step, size = int(self.steps.add_(1)), nn.utils.get_total_norm(gradients) + 1e-12
        for weight, gradient, moments in zip(self.weights, gradients, self.moments, strict=True):
            assert isinstance(moments, _Moments)
            direction = moments.direction(gradient.reshape_as(moments.mean) / size, step)
            weight.sub_(direction.view_as(weight), alpha=learning_rate)
