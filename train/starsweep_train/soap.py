"""The SOAP optimiser (Vyas et al. 2024): Adam, in the eigenbases of each layer's gradients."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from starsweep_train.algebra import product

_MEMORY = 0.95  # of both of Adam's moments
_GRAM_EVERY, _GRAM_MEMORY = 4, 0.9
_REFRESH_EVERY = 40
_EARLY = 200  # steps, in which the bases change quickly and are refreshed with every Gram matrix
_WIDEST = 2048
_SIDES = ("rows", "columns")


def _rotated(matrix: Tensor, state: dict[str, Any], *, back: bool = False) -> Tensor:
    if (rows := state.get("rows")) is not None:
        matrix = product(rows if back else rows.T, matrix)
    if (columns := state.get("columns")) is not None:
        matrix = product(matrix, columns.T if back else columns)
    return matrix


def _grams(gradient: Tensor, sides: Iterable[str]) -> dict[str, Tensor]:
    views = {"rows": gradient, "columns": gradient.T}
    return {side: product(views[side], views[side].T) for side in sides}


def _start(gradient: Tensor) -> dict[str, Any]:
    state: dict[str, Any] = {"mean": torch.zeros_like(gradient), "step": 0}
    state["square"] = torch.zeros_like(gradient)
    if gradient.ndim == 2:
        sides = [side for side, n in zip(_SIDES, gradient.shape, strict=True) if n <= _WIDEST]
        for side, gram in _grams(gradient, sides).items():
            # Apple's GPUs have no float64, and most versions of torch have no QR for them.
            vectors = torch.linalg.eigh(gram.cpu().double()).eigenvectors
            state[f"{side}_gram"], state[side] = (
                gram,
                vectors.flip(1).to(gram.dtype).to(gram.device),
            )
    return state


def _refresh(state: dict[str, Any], sides: Iterable[str]) -> None:
    """One power iteration towards each Gram matrix's eigenvectors."""
    mean = _rotated(state["mean"], state, back=True)
    for side in sides:
        power = product(state[f"{side}_gram"], state[side])
        order = (state[side] * power).sum(dim=0).argsort(descending=True)
        state["square"] = state["square"].index_select(_SIDES.index(side), order)
        ordered = power[:, order].cpu() if power.is_mps else power[:, order]
        state[side] = torch.linalg.qr(ordered).Q.contiguous().to(power.device)
    state["mean"] = _rotated(mean, state)


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    step = state["step"] = state["step"] + 1
    rotated = _rotated(gradient, state)
    state["mean"].lerp_(rotated, 1 - _MEMORY)
    state["square"].mul_(_MEMORY).addcmul_(rotated, rotated, value=1 - _MEMORY)
    size = state["square"].mul(1 - _MEMORY**step).add_(1e-24).sqrt_()
    direction = _rotated(state["mean"] / size, state, back=True)
    if step % _GRAM_EVERY == 0 and (sides := [side for side in _SIDES if side in state]):
        for side, gram in _grams(gradient, sides).items():
            state[f"{side}_gram"].lerp_(gram, 1 - _GRAM_MEMORY)
        if step % _REFRESH_EVERY == 0 or step < _EARLY:
            _refresh(state, sides)
    return direction


class Soap(torch.optim.Optimizer):
    """It keeps the momentum rotated and seldom updates the Gram matrices, which halves its cost."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weights in group["params"]:
                    if weights.grad is None:
                        continue
                    if state := self.state[weights]:
                        weights.sub_(_direction(weights.grad, state), alpha=group["lr"])
                    else:
                        state.update(_start(weights.grad))
        return loss
