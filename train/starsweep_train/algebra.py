"""Matrix products, which are nearly all that training costs."""

from typing import Any

import torch
from torch import Tensor, nn

_LARGE = 4_000_000  # multiply-adds; below this, handing a product to oneDNN costs what it saves


def _suits_onednn(rows: Tensor, columns: int) -> bool:
    """It is up to three times as fast as torch's default, MKL, on processors other than Intel's."""
    return (
        rows.numel() * columns > _LARGE
        and rows.is_cpu
        and rows.dtype == torch.float32
        and torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]
        and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    )


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, for matrices that need no gradient."""
    if not _suits_onednn(left, right.shape[1]):
        return left @ right
    return nn.functional.linear(left.contiguous().to_mkldnn(), right.T).to_dense()


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return product(inputs, weight.T).add_(bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (inputs, weight), (gradient,) = ctx.saved_tensors, gradients
        return product(gradient, weight), product(gradient.T, inputs), gradient.sum(dim=0)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor, *, training: bool) -> Tensor:
    """As torch's own, which is what an exported graph gets."""
    if training and inputs.ndim == 2 and _suits_onednn(inputs, len(weight)):
        return _Linear.apply(inputs, weight, bias)  # type: ignore[no-any-return]
    return nn.functional.linear(inputs, weight, bias)


def principal_directions(rows: Tensor, count: int) -> Tensor:
    """The first right singular vectors (count, columns), by Halko et al.'s random projection.

    That costs time in proportion to the rows, and not to their square.
    """
    width = min(count + count // 2 + 10, *rows.shape)
    span = torch.randn(width, rows.shape[1], generator=torch.Generator().manual_seed(0))
    columns = rows.T.contiguous()
    for _ in range(3):
        weights = torch.linalg.qr(product(rows, span.T)).Q
        span = torch.linalg.qr(product(columns, weights)).Q.T
    scores = product(rows, span.T).double()
    rotation: Tensor = torch.linalg.eigh(scores.T @ scores).eigenvectors.flip(1)[:, :count]
    return rotation.T.float() @ span


def ridge(design: Tensor, targets: Tensor) -> Tensor:
    """Least squares (columns of design, columns of targets), damped just enough for float32."""
    design = design.double()
    gram = design.T @ design
    gram.diagonal().add_(1e-8 * gram.diagonal().mean())
    solution: Tensor = torch.linalg.solve(gram, design.T @ targets.double())
    return solution.float()
