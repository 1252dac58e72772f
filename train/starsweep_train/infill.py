"""Spectra between those of a grid, from a Gaussian process.

A network that sees only a few thousand spectra strays between them. A Gaussian process does not,
but is too slow to fit stars with, so it makes further examples for the network.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from starsweep.progress import track
from starsweep_train.algebra import product
from starsweep_train.places import Places

_MARGIN = 0.003  # in flux, between a pixel's extremes and the ends of its logit
_NEIGHBOURS = 512
_TUNING_STEPS = 300
_TUNING_PIXELS = 128
_TUNING_RATE = 0.04
_LEAST_NUGGET = 1e-11


def _matern(first: Tensor, second: Tensor) -> Tensor:
    """Of order 5/2, between points (n, axes) and (m, axes) that are in length scales."""
    square = first.square().sum(dim=1)[:, None] + second.square().sum(dim=1)
    square = torch.addmm(5 * square, first, second.T, alpha=-10).clamp_min(1e-30)
    distance = square.sqrt()
    return (1 + distance + square / 3) * (-distance).exp()


class _Metric(torch.nn.Module):
    """A linear map of features to points, and the noise that the process allows for."""

    def __init__(self, lengths: Tensor) -> None:
        super().__init__()
        self.log_lengths = torch.nn.Parameter(lengths.log())
        self.mixing = torch.nn.Parameter(
            torch.zeros(len(lengths), len(lengths), dtype=lengths.dtype)
        )
        self.log_nugget = torch.nn.Parameter(torch.tensor(math.log(1e-8), dtype=lengths.dtype))

    def forward(self, features: Tensor) -> Tensor:
        scaled = features / self.log_lengths.exp()
        return scaled + scaled @ self.mixing / math.sqrt(len(self.mixing))

    def factor(self, points: Tensor) -> Tensor:
        """The lower Cholesky factor of the points' covariance."""
        covariance = torch.cat([_matern(part, points) for part in torch.split(points, 1024)])
        covariance.diagonal().add_(self.log_nugget.exp() + _LEAST_NUGGET)
        factor: Tensor = torch.linalg.cholesky(covariance)
        return factor


def _tune(
    metric: _Metric, features: Tensor, logits: Tensor, to_flux: Callable[..., Tensor]
) -> None:
    """Minimise the leave-one-out error in flux, on one neighbourhood of the grid at a time."""
    steps = min(_TUNING_STEPS, len(features))
    optimiser = torch.optim.Adam(metric.parameters(), _TUNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    for _ in track(range(steps), "Tuning the interpolation", steps):
        points = metric(features)
        centre = points[int(torch.randint(len(points), ()))]
        near = (points - centre).norm(dim=1).argsort()[:_NEIGHBOURS]
        pixels = torch.randperm(logits.shape[1])[:_TUNING_PIXELS]
        values = logits[:, pixels][near].double()
        precision = torch.cholesky_inverse(metric.factor(points[near]))
        misses = precision @ (values - values.mean(dim=0)) / precision.diagonal()[:, None]
        errors = (to_flux(values - misses, pixels) - to_flux(values, pixels)).abs().mean(dim=1)
        optimiser.zero_grad()
        torch.autograd.backward((errors + 1e-9).sqrt().mean().log())
        optimiser.step()
        schedule.step()


class Interpolator:
    """Through spectra (n, pixels) at `places`. It works on the logit of each pixel's flux,
    which is nearly linear in the labels for weak and saturated lines alike."""

    def __init__(self, places: Places, features: Tensor, flux: Tensor) -> None:
        self._floor = flux.amin(dim=0).clamp_max(0) - _MARGIN
        self._span = flux.amax(dim=0).clamp_min(1) + _MARGIN - self._floor
        logits = (flux - self._floor).div_(self._span).logit_()
        self._metric = _Metric(torch.as_tensor(np.asarray(places.lengths, dtype=float)))
        _tune(self._metric, features, logits, self._flux)
        self._metric.requires_grad_(False)
        self._points = self._metric(features)
        self._factor, self._mean = self._metric.factor(self._points), logits.mean(dim=0)
        # Half of the inverse goes to each side of the product, which can then be in float32.
        for part in torch.split(logits.sub_(self._mean), 1024, dim=1):
            part[:] = torch.linalg.solve_triangular(self._factor, part.double(), upper=False)
        self._whitened = logits.T.contiguous().T

    def _flux(self, logits: Tensor, pixels: Tensor | slice = slice(None)) -> Tensor:
        return self._floor[pixels] + self._span[pixels] * logits.sigmoid()

    def __call__(self, features: Tensor) -> Tensor:
        """Flux (m, pixels), for the features of `places`."""
        points = self._metric(features)
        covariance = torch.cat([_matern(part, self._points) for part in points.split(32)])
        weights = torch.linalg.solve_triangular(self._factor, covariance.T, upper=False)
        return self._flux(product(weights.T.float(), self._whitened).add_(self._mean))
