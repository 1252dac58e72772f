"""Gaussian pixels under a Chebyshev continuum, which is linear and so marginalised exactly."""

from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev
from scipy.linalg import block_diag

from starsweep.arrays import Array
from starsweep.likelihood.term import log_gaussian_norm
from starsweep.spectroscopy.pixels import Pixels

_PRIOR_WIDTH = 0.5  # of each coefficient, in units of the median continuum
_PIXELS_PER_TERM = 10


def _orders(pixels: Pixels) -> list[slice]:
    starts = np.flatnonzero(np.diff(pixels.order, prepend=-1, append=-1)).tolist()
    return [slice(*pair) for pair in pairwise(starts)]


def _by_order(pixels: Pixels, values: Array) -> Array:
    """For each pixel, the median over its order."""
    parts = (values[rows] for rows in _orders(pixels))
    return np.concatenate([np.full(len(part), np.median(part)) for part in parts])


class PixelLikelihood:
    """ln L of normalised models, given each pixel's `sigma` and a first `continuum`.

    The fitted continuum is that one plus a series of `degree` for each order; None adds nothing.
    Working in differences from it keeps single precision good enough at any S/N.
    """

    def __init__(self, pixels: Pixels, sigma: Array, continuum: Array, degree: int | None) -> None:
        self.sigma, self._continuum = sigma, continuum
        self.data = (pixels.flux / sigma).astype(np.float32)
        self.gain = (continuum / sigma).astype(np.float32)
        self.log_norm = log_gaussian_norm(sigma)
        orders = _orders(pixels)
        size = int(np.median([len(sigma[rows]) for rows in orders]))
        terms = 0 if degree is None else min(degree, size // _PIXELS_PER_TERM) + 1
        self._level, self._shape = _by_order(pixels, np.abs(continuum)), (len(orders), terms)
        x = [np.interp(w, w[[0, -1]], [-1, 1]) for w in map(pixels.wavelength.__getitem__, orders)]
        series = chebyshev.chebvander(np.concatenate(x), 2 * terms)
        unit = (_PRIOR_WIDTH * self._level / sigma)[:, None]

        def blocks(columns: Array) -> Array:
            return np.asarray(block_diag(*(columns[rows] for rows in orders)), dtype=np.float32)

        self._design = blocks(unit * series[:, :terms])
        # Tᵢ Tⱼ = (Tᵢ₊ⱼ + T|ᵢ₋ⱼ|) / 2, so a few moments give every product.
        self._moment_design = blocks(unit**2 * series / 2)
        i, j = np.indices((terms, terms))
        self._sum, self._difference = i + j, np.abs(i - j)

    def _solve(self, models: Array) -> tuple[Array, Array, Array, Array]:
        """Residuals (pixels, n); and the series' pull (n, terms), optimum and precision."""
        residuals = models * -self.gain[:, None]
        residuals += self.data[:, None]
        pull = ((residuals * models).T @ self._design).astype(float)
        moments = (np.square(models).T @ self._moment_design).astype(float)
        moments = moments.reshape(len(pull), self._shape[0], -1)
        precision = (
            moments[..., self._sum] + moments[..., self._difference] + np.eye(len(self._sum))
        )
        optimum = np.linalg.solve(precision, pull.reshape(len(pull), *self._shape, 1))
        return residuals, pull, optimum.reshape(pull.shape), precision

    def __call__(self, models: Array) -> Array:
        """From models (pixels, n) to shape (n,)."""
        residuals, pull, optimum, precision = self._solve(models)
        chi_square = np.einsum("pn,pn->n", residuals, residuals) - (pull * optimum).sum(axis=1)
        log_det = np.linalg.slogdet(precision)[1].sum(axis=1)
        return np.asarray(self.log_norm - 0.5 * (chi_square + log_det))

    def residuals(self, models: Array) -> Array:
        """In σ, under each model's best continuum, shape (pixels, n)."""
        residuals, _, optimum, _ = self._solve(models)
        return np.asarray(residuals - models * (self._design @ optimum.T))

    def best_continuum(self, model: Array) -> Array:
        """For one model. It is kept above zero, even if the data are all noise."""
        continuum = self._continuum + self.sigma * (
            self._design @ self._solve(model[:, None])[2][0]
        )
        return np.asarray(np.maximum(continuum, 0.01 * self._level))

    def absorbers(self, model: Array) -> tuple[Array, float]:
        """A (pixels, terms), such that the continuum of `model` absorbs A Aᵀ r of r; and ln det."""
        design = self._design * model[:, None].astype(float)
        root = np.linalg.cholesky(design.T @ design + np.eye(design.shape[1]))
        return design @ np.linalg.inv(root).T, 2 * float(np.log(root.diagonal()).sum())

    def project(self, vectors: Array, model: Array) -> tuple[Array, float]:
        """`vectors` (pixels, k), in σ, less what the continuum of `model` absorbs; and ln det."""
        absorbers, log_det = self.absorbers(model)
        return vectors - absorbers @ (absorbers.T @ vectors), log_det


def flat_likelihood(pixels: Pixels, degree: int | None, model_error: float) -> PixelLikelihood:
    """Before any model is known: its continuum runs through the flux, lines and all."""
    flat = np.ones_like(pixels.flux)
    size = _by_order(pixels, np.abs(pixels.flux))
    level = np.maximum(_by_order(pixels, pixels.flux), size / 2 + 1e-300)
    if degree is None:
        return PixelLikelihood(pixels, np.hypot(pixels.noise, model_error), flat, None)
    rough = PixelLikelihood(pixels, np.hypot(pixels.noise, 0.1 * level), level, degree)
    continuum = rough.best_continuum(flat)
    return PixelLikelihood(
        pixels, np.hypot(pixels.noise, model_error * continuum), continuum, degree
    )
