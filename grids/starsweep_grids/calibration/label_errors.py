"""How far the labels that a spectrum sees are from the star's own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, optimize

from starsweep.arrays import Array
from starsweep.models.calibration import TRAITS, ErrorCard, Trend, traits
from starsweep.models.emulators import SpectrumEmulator
from starsweep.quantities import LABEL_ERRORS
from starsweep.settings import Settings
from starsweep.spectroscopy.first_fit import VMIC
from starsweep.spectroscopy.pixels import usable_pixels
from starsweep_grids.calibration.comparison import free_fit
from starsweep_grids.calibration.references import Reference, known_labels

_MOST_SPECTRA = 3  # of a star: more would not lessen the errors that they share
_MOST_MEMBERS = 4  # of a cluster
_CAUTIOUS = np.array([getattr(ErrorCard(), name).sigma["constant"] for name in LABEL_ERRORS])
# The prior on each label's ln(σ / cautious σ), each trait's ln scale, the shared factor, and a
# further ln scale for log g in metal-poor stars. LTE fails most in those, and their Mg b wings
# give a wrong gravity wherever Mg strays from the other α elements.
_TRAIT_SCALES = [0.5 * (trait == "metal_poor") for trait in TRAITS[1:]]
_PRIOR_MEAN = np.r_[[-0.5] * VMIC, _TRAIT_SCALES, 0.7, 0.7, 0.7, 0.0, 1.0]
_PRIOR_WIDTH = 0.5


class Miss(NamedTuple):
    """A group's apparent less known labels (4,), the variance (4, 4) of that, and its traits."""

    labels: Array
    variance: Array
    traits: Array


def _miss(reference: Reference, emulator: SpectrumEmulator) -> Miss:
    known, errors = known_labels(reference.truth)
    fit = free_fit(usable_pixels(reference.star.spectra, [emulator]), Settings().degree)[1]
    variance = fit.covariance[:VMIC, :VMIC] + np.diag(errors[:VMIC] ** 2)
    kind = traits(np.exp(known[:1]), known[1:2], known[2:3])[:, 0]
    return Miss(fit.point[:VMIC] - known[:VMIC], variance, kind)


def measure_misses(group: Sequence[Reference], emulator: SpectrumEmulator) -> list[Miss]:
    """One for a star. A cluster's members differ in their abundances, so a few count apart."""
    if not group[0].in_cluster:
        found = [_miss(each, emulator) for each in group[:_MOST_SPECTRA]]
        return [Miss(*(np.mean(part, axis=0) for part in zip(*found, strict=True)))]
    found = [_miss(each, emulator) for each in group[: _MOST_SPECTRA * _MOST_MEMBERS]]
    found.sort(key=lambda each: each.labels[1])
    parts = np.array_split(np.arange(len(found)), _MOST_MEMBERS)
    return [found[part[len(part) // 2]] for part in parts if len(part)]


def _unpack(values: Array) -> tuple[Array, Array]:
    """σ (traits, labels) as a product of two scales, and a correlation from one shared factor."""
    by_label, by_trait, loadings = np.split(values[:-1], [VMIC, -VMIC])
    correlation = np.outer(np.tanh(loadings), np.tanh(loadings))
    np.fill_diagonal(correlation, 1)
    sigma = np.outer(np.exp(np.r_[0, by_trait]), _CAUTIOUS * np.exp(by_label))
    sigma[TRAITS.index("metal_poor"), 1] *= np.exp(values[-1])
    return sigma, correlation


def _covariances(values: Array, misses: Sequence[Miss]) -> tuple[Array, Array, Array]:
    """Of the trends' slopes, of the misses with the slopes, and of the misses.

    The slopes are expected to be as large as the scatter about them.
    """
    sigma, correlation = _unpack(values)
    kinds = np.array([each.traits for each in misses])
    slopes = linalg.block_diag(*(correlation * np.outer(row, row) for row in sigma))
    design = np.kron(kinds, np.eye(VMIC))
    scatter = np.sqrt(kinds**2 @ sigma**2)
    own = [
        correlation * np.outer(row, row) + each.variance
        for row, each in zip(scatter, misses, strict=True)
    ]
    return slopes, design @ slopes, design @ slopes @ design.T + linalg.block_diag(*own)


def fit_label_errors(misses: Sequence[Miss]) -> dict[str, Any]:
    """The label trends and `correlation` of an `ErrorCard`, by greatest marginal posterior."""
    observed = np.concatenate([each.labels for each in misses])

    def cost(values: Array) -> float:
        root = np.linalg.cholesky(_covariances(values, misses)[2])
        white = np.r_[
            linalg.solve_triangular(root, observed, lower=True),
            (values - _PRIOR_MEAN) / _PRIOR_WIDTH,
        ]
        return float(white @ white / 2 + np.log(np.diag(root)).sum())

    best = optimize.minimize(cost, _PRIOR_MEAN, method="L-BFGS-B", tol=1e-6).x
    slopes, cross, total = _covariances(best, misses)
    gain = np.linalg.solve(total, cross).T
    sigma, correlation = _unpack(best)
    means = (gain @ observed).reshape(sigma.shape)
    sigma = np.sqrt(sigma**2 + np.diag(slopes - gain @ cross).reshape(sigma.shape))
    trends = {name: trend(means[:, i], sigma[:, i]) for i, name in enumerate(LABEL_ERRORS)}
    return {**trends, "correlation": correlation.round(3).tolist()}


def trend(means: Array, sigmas: Array) -> Trend:
    """From coefficients in the order of `TRAITS`."""
    mean, sigma = (dict(zip(TRAITS, x.round(4).tolist(), strict=False)) for x in (means, sigmas))
    return Trend(mean=mean, sigma=sigma)
