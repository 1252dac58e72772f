"""Magnitudes, with Gaussian errors."""

from collections.abc import Iterator, Mapping

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.stars import StarModel
from starsweep.likelihood.term import Call, Term, View, is_improbable, log_gaussian_norm
from starsweep.state import State


class PhotometryTerm(Term):
    """`magnitudes` maps bands that the models have to (magnitude, error), floors included."""

    name = "photometry"

    def __init__(self, star: StarModel, magnitudes: Mapping[str, tuple[float, float]]) -> None:
        self._star, self._card = star, star.models.manifest.photometry
        self.bands = tuple(magnitudes)
        self._columns = np.array([list(self._card.bands).index(band) for band in self.bands])
        self.magnitude, self.error = np.array(list(magnitudes.values())).T
        self._weights = self.error**-2
        self._log_norm = log_gaussian_norm(self.error)
        self.modulus_weight = float(self._weights.sum())

    def _moduli(self, state: State) -> Array:
        """The distance modulus that each band implies, shape (n, bands)."""
        return np.asarray(self.magnitude - state["absolute_magnitudes"].take(self._columns, axis=1))

    def best_modulus(self, state: State) -> Array:
        """Shape (n,). Its inverse variance is `modulus_weight`."""
        return np.asarray(self._moduli(state) @ self._weights / self.modulus_weight)

    def colour_misses(self, magnitudes: Array) -> Array:
        """In σ, at the best distance, for `magnitudes` (n, the models' bands): shape (n, bands)."""
        moduli = self.magnitude - magnitudes.take(self._columns, axis=1)
        best = moduli @ self._weights / self.modulus_weight
        return np.asarray((moduli - best[:, None]) / self.error)

    def residuals(self, state: State) -> Array:
        """Observed less modelled, shape (n, bands)."""
        return self._moduli(state) - state["distance_modulus"][:, None]

    def _chi_square(self, state: State) -> Array:
        return np.asarray(np.square(self.residuals(state)) @ self._weights)

    def log_likelihood(self, state: State) -> Array:
        return self._log_norm - 0.5 * self._chi_square(state)

    def fits_poorly(self, best: State) -> bool:
        return is_improbable(self._chi_square(best)[0], len(self.bands))

    def domains(self, state: State) -> Iterator[Call]:
        for suffix in self._star.suffixes:
            yield self._card.domain, self._star.photometry_labels(state, suffix), suffix

    def view(self, best: State) -> View:
        cards = [self._card.bands[band] for band in self.bands]
        return {
            "band": np.char.encode(self.bands),
            "wavelength": np.array([card.wavelength for card in cards]),
            "zero_point": np.array([card.zero_point for card in cards]),
            "magnitude": self.magnitude,
            "error": self.error,
            "model": self.magnitude - self.residuals(best)[0],
        }
