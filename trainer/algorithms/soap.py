"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each weight matrix's gradients.

The actor's inputs are strongly correlated, and the best control hangs on their small differences.
Adam is slower to find those, above all for an actor that serves many houses.

Along a home axis, each home has moments of its own. The eigenbasis, which is dear, is shared.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

_MOMENTUM, _VARIANCE_DECAY, _BASIS_DECAY = 0.9, 0.98, 0.98
_STEPS_PER_BASIS = 10


class _Moments(nn.Module):
    """One weight's running moments. Leading axes are a batch of matrices; a vector is a row."""

    mean: Tensor
    variance: Tensor
    row_products: Tensor
    column_products: Tensor
    row_basis: Tensor
    column_basis: Tensor

    def __init__(self, weight: Tensor, has_home_axis: bool) -> None:
        super().__init__()
        self._has_home_axis = has_home_axis
        homes, own = weight.shape[:has_home_axis], weight.shape[has_home_axis:]
        *batch, rows, columns = shape = own if len(own) > 1 else (1, *own)
        self._own_axes = tuple(range(-len(shape), 0))
        self.register_buffer("mean", weight.new_zeros(*homes, *shape))
        self.register_buffer("variance", weight.new_zeros(*homes, *shape))
        for side, size in ("row", rows), ("column", columns):
            self.register_buffer(f"{side}_products", weight.new_zeros(*batch, size, size))
            self.register_buffer(f"{side}_basis", weight.new_zeros(*batch, size, size))

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        self.row_products.lerp_(self._products(gradient.mT), 1 - _BASIS_DECAY)
        self.column_products.lerp_(self._products(gradient), 1 - _BASIS_DECAY)
        if step <= _STEPS_PER_BASIS or step % _STEPS_PER_BASIS == 0:
            self._turn_bases(is_exact=step == 1 or _may_wait(gradient))
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.variance.lerp_(self._in_basis(gradient).square_(), 1 - _VARIANCE_DECAY)
        spread = self.variance.sqrt()
        # The floor keeps rounding errors from moving weights that have no gradient.
        floor = 1e-4 * spread.mean(self._own_axes, keepdim=True) + 1e-20
        whitened = self._in_basis(self.mean).div_(spread.add_(floor))
        unbiased = (1 - _VARIANCE_DECAY**step) ** 0.5 / (1 - _MOMENTUM**step)
        return self.row_basis @ whitened.mul_(unbiased) @ self.column_basis.mT

    def _products(self, matrix: Tensor) -> Tensor:
        """The products of its columns, summed over homes."""
        rows = matrix.movedim(0, -3).flatten(-3, -2) if self._has_home_axis else matrix
        return rows.mT @ rows

    def _in_basis(self, matrix: Tensor) -> Tensor:
        return self.row_basis.mT @ matrix @ self.column_basis

    def _turn_bases(self, is_exact: bool) -> None:
        rows = _eigenvectors(self.row_products, None if is_exact else self.row_basis)
        columns = _eigenvectors(self.column_products, None if is_exact else self.column_basis)
        row_shares = (rows.mT @ self.row_basis).square()
        self.variance = row_shares @ self.variance @ (self.column_basis.mT @ columns).square()
        self.row_basis, self.column_basis = rows, columns


def _may_wait(tensor: Tensor) -> bool:
    """Whether an exact eigenbasis is cheap. On a GPU, it makes the host wait for all work."""
    return tensor.is_cpu


def _eigenvectors(products: Tensor, guess: Tensor | None) -> Tensor:
    """The eigenvectors: exact, or by one step of orthogonal iteration from a guess."""
    if guess is None:
        vectors: Tensor = torch.linalg.eigh(products.double()).eigenvectors
    else:
        stretched = products.double() @ guess.double()
        largest_first = (guess * stretched).sum(-2, keepdim=True).argsort(descending=True)
        vectors = torch.linalg.qr(stretched.take_along_dim(largest_first, -1)).Q
    return vectors.float().contiguous()


class Soap(nn.Module):
    """The optimiser. It is a module, so that its state is saved with the networks'."""

    steps: Tensor

    def __init__(self, weights: Iterable[Tensor], homes: int = 1) -> None:
        super().__init__()
        self.weights, self._homes = [weight for weight in weights if weight.requires_grad], homes
        self.moments = nn.ModuleList(_Moments(weight, homes > 1) for weight in self.weights)
        # On the CPU whatever the weights' device, as reading it from a GPU would wait for it.
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        """Moves the weights. The gradient is normalised, so one violent batch cannot undo all."""
        step = int(self.steps.add_(1))
        rows = [gradient.reshape(self._homes, -1) for gradient in gradients]
        size = torch.stack([row.norm(dim=1) for row in rows]).norm(dim=0)[:, None] + 1e-12
        for weight, row, moments in zip(self.weights, rows, self.moments, strict=True):
            assert isinstance(moments, _Moments)
            # A home whose gradient is not finite must not spoil the basis of the others.
            gradient = (row / size).nan_to_num_(0, 0, 0).reshape_as(moments.mean)
            weight.sub_(moments.direction(gradient, step).view_as(weight), alpha=learning_rate)
