"""What the emulator still gets wrong in each pixel, from missing lines and from LTE.

A star's residuals are taken to be like those of the reference stars whose lines are like its own:
ridge regression on the depth of its model spectrum. That is linear in the emulator's coefficients,
so it costs a fit nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starsweep.arrays import Array
from starsweep.models.calibration import PixelError
from starsweep.models.emulators import SpectrumEmulator

SHARED = 0.1  # RMS residual that alike stars share, over the RMS depth of their lines
OWN = 0.05  # The same, for what is each star's own.
_LEAST_ERROR = 0.003
_UNSEEN = 1e6  # variance


class Residuals(NamedTuple):
    """One star's, on the emulator's pixels. `noise` is a variance, infinite where unobserved."""

    depth: Array
    values: Array
    noise: Array


def _regress(depth: Array, values: Array, noise: Array) -> tuple[Array, Array, Array]:
    """Each (stars, pixels): the templates, the variance expected of a star's miss when it is left
    out, and the share of a star's own variance that is the models'. That miss is the product of
    the first two."""
    likeness = depth @ depth.T / depth.shape[1]
    wrong = OWN**2 * np.diag(likeness)[:, None]
    own = np.minimum(noise, _UNSEEN) + _LEAST_ERROR**2 + wrong
    inverse = np.linalg.inv(SHARED**2 * likeness + own.T[..., None] * np.eye(len(depth)))
    return np.einsum("pst,tp->sp", inverse, values), 1 / np.einsum("pss->sp", inverse), wrong / own


def fit_pixel_error(emulator: SpectrumEmulator, stars: Sequence[Residuals]) -> PixelError:
    depth, values, noise = map(np.array, zip(*stars, strict=True))
    templates, expected, weights = _regress(depth, values, noise)
    to_depth = np.eye(len(emulator.basis), 1) - emulator.basis
    misses = np.square(templates) * expected
    variance = (np.sum(weights * np.minimum(misses, 25), axis=0) + 1) / (weights.sum(axis=0) + 1)
    mixing = SHARED**2 * to_depth @ depth.T / depth.shape[1]
    return PixelError(mixing, templates, variance / variance.mean())


def pixel_scatter(stars: Sequence[Residuals]) -> float:
    """The median star's RMS miss beyond its noise when it is left out, over its RMS depth."""
    depth, values, noise = map(np.array, zip(*stars, strict=True))
    templates, expected, _ = _regress(depth, values, noise)
    excess = np.mean(np.square(templates * expected) - noise, axis=1, where=noise < 1)
    return round(float(np.median(np.sqrt(excess.clip(0) / np.square(depth).mean(axis=1)))), 4)


def with_change(error: PixelError, flux: Array) -> PixelError:
    """With `flux` (pixels,) added to every spectrum."""
    mixing = np.hstack([error.mixing, np.eye(len(error.mixing), 1)])
    return error._replace(mixing=mixing, templates=np.vstack([error.templates, flux]))
