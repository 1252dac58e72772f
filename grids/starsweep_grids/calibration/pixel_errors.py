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


def fit_pixel_error(emulator: SpectrumEmulator, stars: Sequence[Residuals]) -> PixelError:
    depth, values, noise = map(np.array, zip(*stars, strict=True))
    likeness = depth @ depth.T / depth.shape[1]
    own = np.minimum(noise, _UNSEEN) + _LEAST_ERROR**2 + OWN**2 * np.diag(likeness)[:, None]
    inverse = np.linalg.inv(SHARED**2 * likeness + own.T[..., None] * np.eye(len(stars)))
    templates = np.einsum("pst,tp->sp", inverse, values)
    to_depth = np.eye(len(emulator.basis), 1) - emulator.basis
    # Each star's miss when it is left out, over the variance expected of that, sets the shape.
    misses = np.square(templates) / np.einsum("pss->sp", inverse)
    weights = OWN**2 * np.diag(likeness)[:, None] / own
    variance = (np.sum(weights * np.minimum(misses, 25), axis=0) + 1) / (weights.sum(axis=0) + 1)
    mixing = SHARED**2 * to_depth @ depth.T / depth.shape[1]
    return PixelError(mixing, templates, variance / variance.mean())


def with_change(error: PixelError, flux: Array) -> PixelError:
    """With `flux` (pixels,) added to every spectrum."""
    mixing = np.hstack([error.mixing, np.eye(len(error.mixing), 1)])
    return error._replace(mixing=mixing, templates=np.vstack([error.templates, flux]))
