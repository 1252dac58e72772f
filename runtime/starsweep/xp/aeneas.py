"""Aeneas (Bailer-Jones 2011, MNRAS 411, 435): the posterior, with or without a parallax.

A point is the free ones of `COORDINATES`, then how far the distance modulus is from the one that
the HR diagram and the parallax agree on. The parallax is Gaussian as it was measured.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.stars import SUN_BOLOMETRIC, SUN_TEFF
from starsweep.priors.distributions import Prior
from starsweep.xp.hr_diagram import GIANTS_BELOW, bolometric_magnitude
from starsweep.xp.ilium import IS_GIANT, Fit, Hints, Ilium
from starsweep.xp.labels import COORDINATES, labels_at
from starsweep.xp.metropolis import Mixture, sample
from starsweep.xp.newton import minimise
from starsweep.xp.priors import DERIVED, log_prior, mock_log_weight

# `tension` is how far the distance is from the HR diagram's, in σ.
SAMPLED = (*COORDINATES, *DERIVED, "chi_square", "tension")
_CLEAR_PARALLAX = 3.0  # S/N above which it points to a modulus
_MAGNITUDE_TAILS = 5  # degrees of freedom: binaries and young stars are overluminous
_MODULUS_PER_LN = 5 / np.log(10)
# What stands in for the priors while the modes are found: log g of dwarfs and of giants, the
# scatter of their absolute magnitudes, and the Av of a star with almost no dust.
_GRAVITIES, _GRAVITY_WIDTHS, _MAGNITUDE_WIDTH, _LITTLE_DUST = (4.5, 2.7), (0.5, 1.2), 0.35, 0.04
_MODE_STEPS = 4


@dataclass(frozen=True)
class Aeneas:
    """For a batch of n stars. `parallax` and `magnitude` (G) are (n, 2): value and σ.

    σ is infinite for a parallax that is not to be used, and a magnitude is NaN if the spectrum's
    own is to be.
    """

    ilium: Ilium
    fit: Fit
    hints: Hints
    parallax: Array
    magnitude: Array
    priors: Sequence[Mapping[str, Prior]]
    measured: Mapping[str, Array]  # (n, 2) like `parallax`, for any of `SAMPLED`
    is_mock: bool

    @cached_property
    def _implied(self) -> tuple[Array, Array]:
        """The modulus (n, 1) that the parallax points to, and its inverse variance."""
        value, error = self.parallax.T[..., None]
        is_clear = value > _CLEAR_PARALLAX * error
        modulus = 10 - 5 * np.log10(np.where(is_clear, value, 1))
        return modulus, is_clear * np.square(value / error / _MODULUS_PER_LN)

    def _apparent(self, scale: Array) -> Array:
        given = self.magnitude[:, :1]
        return np.where(np.isnan(given), self.fit.comparison.magnitude(scale), given)

    def _modes(self) -> Mixture:
        """About the best fit of each kind of star, and the best fit with little dust."""
        best, diagram = self.fit.best.points, self.ilium.forward.models.hr_diagram
        starts = np.concatenate([self.fit.starts, best], axis=1)
        is_giant = np.hstack([np.tile(IS_GIANT, (len(best), 1)), best[..., 1] < GIANTS_BELOW])
        mean, weight = np.zeros((2, *starts.shape))
        mean[..., 1] = np.take(_GRAVITIES, is_giant.astype(int))
        weight[..., 1] = np.take(_GRAVITY_WIDTHS, is_giant.astype(int)) ** -2
        weight[:, -1, 3] = 0 if self.is_mock else _LITTLE_DUST**-2
        modulus, modulus_weight = (each[..., None] for each in self._implied)
        root = np.sqrt(modulus_weight / (1 + modulus_weight * _MAGNITUDE_WIDTH**2))

        def modulus_miss(points: Array, correction: Array, scale: Array) -> Array:
            log_mass = diagram.typical_mass(points[..., 0], is_giant[..., None])
            absolute = bolometric_magnitude(np.exp(points[..., 0]), points[..., 1], log_mass)
            apparent = self._apparent(scale.reshape(len(scale), -1)).reshape(scale.shape)
            return np.asarray((apparent + correction - absolute - modulus) * root)

        hints = self.hints.times(Hints(mean, weight))
        residuals = self.ilium.residuals(self.fit.comparison, hints, modulus_miss)
        modes = minimise(residuals, self.ilium.space, starts, _MODE_STEPS)
        # At half strength, since the true priors may prefer another mode.
        weights = np.exp((modes.chi_square.min(axis=1, keepdims=True) - modes.chi_square) / 4)
        means = np.pad(modes.points[..., self.ilium.space.free], ((0, 0), (0, 0), (0, 1)))
        roots = np.tile(np.eye(means.shape[2]), (*weights.shape, 1, 1))
        roots[..., :-1, :-1] = np.linalg.cholesky(np.linalg.inv(modes.curvature))
        return Mixture(weights / weights.sum(axis=1, keepdims=True), means, roots)

    def _place(self, values: dict[str, Array], masses: Array, bolometric: Array, z: Array) -> Array:
        """Add the distance and size to `values`, and give ln of their density in z."""
        expected = bolometric - bolometric_magnitude(values["teff"], values["logg"], masses[0])
        variance = np.square(2.5 * masses[1]) + np.square(self.magnitude[:, 1:])
        implied, weight = self._implied
        spread = (weight + 1 / variance) ** -0.5
        modulus = (implied * weight + expected / variance) * np.square(spread) + spread * z
        values["tension"] = (modulus - expected) / np.sqrt(variance)
        log_distance = (modulus + 5) / _MODULUS_PER_LN
        values["distance"] = np.exp(log_distance)
        values["parallax"] = 1000 / values["distance"]
        values["luminosity"] = np.exp(2 * (SUN_BOLOMETRIC + modulus - bolometric) / _MODULUS_PER_LN)
        values["radius"] = np.sqrt(values["luminosity"]) * np.square(SUN_TEFF / values["teff"])
        tails = np.log1p(np.square(values["tension"]) / _MAGNITUDE_TAILS)
        jacobian = log_distance + 0.5 * np.log(np.square(spread) / variance)
        return np.asarray(jacobian - (_MAGNITUDE_TAILS + 1) / 2 * tails)

    def _target(self, free: Array) -> tuple[Array, Array]:
        space, forward = self.ilium.space, self.ilium.forward
        points = np.empty((len(COORDINATES), *free.shape[:2])).transpose(1, 2, 0)
        points[:], points[..., space.free] = space.low, free[..., :-1]
        values = labels_at(points)
        counts, correction = forward(values)
        misses, scale = self.fit.comparison.residuals(counts)
        values["chi_square"] = np.einsum("nmb,nmb->nm", misses, misses)
        diagram = forward.models.hr_diagram.at(points)
        total = self._place(values, diagram[1:], self._apparent(scale) + correction, free[..., -1])
        total += diagram[0] - 0.5 * values["chi_square"] + log_prior(self.priors, values)
        if self.is_mock:
            total += mock_log_weight(values["luminosity"])
        for name, given in (*self.measured.items(), ("parallax", self.parallax)):
            total -= 0.5 * np.square((values[name] - given[:, :1]) / given[:, 1:])
        is_possible = space.contains(points) & (scale > 0) & np.isfinite(total)
        derived = np.stack([values[name] for name in SAMPLED], axis=-1, dtype=np.float32)
        derived[~is_possible] = np.nan
        return np.where(is_possible, total, -np.inf), derived

    def samples(self, seeds: Sequence[int], rounds: int) -> Array:
        """Of `SAMPLED`, shape (n, rounds, chains, quantities). NaN for a star ruled out."""
        # Trials far outside the models overflow, and are then ruled out.
        with np.errstate(all="ignore"):
            found = sample(self._target, self._modes(), seeds, rounds)
        found[np.isnan(found[..., 0]).any(axis=(1, 2))] = np.nan
        return found
