"""How far each pixel can be trusted, judged from the residuals of a first fit."""

import numpy as np
from scipy.optimize import nnls

from starsweep.arrays import Array
from starsweep.spectroscopy.pixels import Pixels

_OUTLIER = 4.0  # σ
_LEAST_ERROR = 1e-4  # of the continuum
_CONTRAST = 8.0  # the most that a pixel's model variance is, over the mean
_LAGS = 6


def _correlation_length(residuals: Array) -> float:
    """Over how many pixels residuals move together; 1 unless that is clearly more."""
    power = residuals @ residuals
    excess = 2 * sum(residuals[lag:] @ residuals[:-lag] for lag in range(1, _LAGS + 1)) / power
    return float(1 + excess) if excess > 4 * np.sqrt(4 * _LAGS / len(residuals)) else 1.0


def typical_variance(residuals: Array, noise: Array, model: Array, *others: Array) -> Array:
    """The noise, a jitter, an error that grows with line depth, and any of `others`' shapes.

    It is in normalised flux. The sizes are of maximum likelihood, with outliers capped.
    """
    squares, known = residuals**2, noise**2 + _LEAST_ERROR**2
    shapes = np.column_stack([np.ones_like(model), (1 - model) ** 2, *others])
    variance = known + np.median(squares)
    for _ in range(6):
        capped = np.minimum(squares, _OUTLIER**2 * variance)
        sizes, _ = nnls(shapes / variance[:, None], (capped - known) / variance)
        variance = known + shapes @ sizes
    return np.asarray(variance)


def pixel_sigma(pixels: Pixels, model: Array, continuum: Array, vrad: float) -> Array:
    """Each pixel's σ in the likelihood, from a normalised `model` and its `continuum`.

    Outliers are widened to 1σ, and correlated residuals count only once.
    """
    residuals = pixels.flux / continuum - model
    noise, shape = pixels.noise / continuum, pixels.emulator.error_shape_at(pixels.wavelength, vrad)
    variance = typical_variance(residuals, noise, model, shape)
    # If lines that fit badly lost all of their weight, the next fit would be worse still.
    excess = variance - noise**2
    variance += np.clip(excess, excess.mean() / 2, excess.mean() * _CONTRAST) - excess
    variance = np.where(residuals**2 > _OUTLIER**2 * variance, residuals**2, variance)
    length = max(pixels.correlation, _correlation_length(residuals / np.sqrt(variance)))
    return np.asarray(continuum * np.sqrt(variance * length))
