"""A quick likelihood for a spectrum whose velocity is known roughly.

With the continuum projected out, χ² is a quadratic form in the emulator's coefficients. At the best
velocity and broadening, it is kept for all directions in which plausible spectra differ. Its change
with those two is kept for the main few, as a Chebyshev series.
"""

import numpy as np
from numpy.polynomial import chebyshev

from starsweep.arrays import Array
from starsweep.forward.spectra import Modes, spectrum_labels, vbroad_of, width_of
from starsweep.likelihood.spectrum import SpectrumTerm
from starsweep.state import State

_SPAN, _DIRECTIONS = 48, 12
_FARTHEST = 8.0  # σ: spectra that fit worse than this get no more say in the directions


def span_of(differences: Array, count: int) -> Array:
    """Orthonormal rows (count, k) that best hold `differences` (n, k), small and large alike."""
    unit = differences / np.maximum(np.linalg.norm(differences, axis=1, keepdims=True), 1e-12)
    return np.asarray(np.linalg.svd(unit.astype(float), full_matrices=False).Vh[:count])


def main_directions(gram: Array, differences: Array, count: int) -> tuple[Array, Array]:
    """The `count` directions in which `differences` (n, k) are largest under the metric `gram`.

    Gives the directions (count, k), and the matrix (k, count) that takes coefficients to them.
    """
    sizes = np.sqrt(np.maximum(np.einsum("nk,nk->n", differences @ gram, differences), 1e-12))
    differences = differences * np.minimum(1, _FARTHEST / sizes)[:, None]
    values, vectors = np.linalg.eigh(differences @ gram @ differences.T)
    kept = np.flatnonzero(values > 1e-9 * values[-1])[-count:]
    directions = (vectors[:, kept] / np.sqrt(values[kept])).T @ differences
    return directions, gram @ directions.T


class _Axis:
    """Chebyshev nodes between two limits, and the weights that interpolate from them."""

    def __init__(self, ends: Array, scale: float) -> None:
        low, high = ends
        self._count = 1 if high == low else min(4 + round((high - low) / scale), 12)
        self._middle, self._half = (low + high) / 2, max(high - low, 1e-9) / 2
        unit = chebyshev.chebpts1(self._count)
        self.nodes = self._middle + self._half * unit
        self.to_series = np.linalg.inv(chebyshev.chebvander(unit, self._count - 1))

    def series(self, x: Array) -> Array:
        """Shape (n, nodes)."""
        angle = np.arccos(np.clip((x - self._middle) / self._half, -1, 1)).astype(np.float32)
        return np.asarray(np.cos(angle[:, None] * np.arange(self._count, dtype=np.float32)))


class NearPeak:
    """`plausible` (n, k) are coefficients that might fit, the best first. Velocities: km/s."""

    def __init__(
        self,
        term: SpectrumTerm,
        plausible: Array,
        *,
        best: tuple[float, float],
        vrad: tuple[float, float],
        vbroad: tuple[float, float],
    ) -> None:
        self._term, self._centre = term, plausible[0]
        line_width = float(np.hypot(np.median(term.pixels.sigma), 0.5 * vbroad[0] + 2))
        self._vrad = _Axis(np.array(vrad), scale=line_width)
        self._width = _Axis(width_of(np.array(vbroad)), scale=0.6)

        span = span_of(plausible - self._centre, _SPAN)
        self._to_span = span.T.astype(np.float32)
        whole = self._gram(self._modes(span), *best)
        directions, reduce = main_directions(whole[1:, 1:], self._away(plausible), _DIRECTIONS)
        self.directions: Array = directions @ span
        modes = self._modes(self.directions)
        at_best = self._gram(modes, *best)
        nodes = [
            [self._gram(modes, velocity, vbroad_of(width)) - at_best for width in self._width.nodes]
            for velocity in self._vrad.nodes
        ]
        series = np.einsum("av,bw,vwij->abij", self._vrad.to_series, self._width.to_series, nodes)
        self._change = series.reshape(-1, at_best.size).astype(np.float32)
        self._reduce = np.pad(reduce, [(0, 0), (1, 0)]).astype(np.float32)
        # The constant is large, so it stays out of single precision.
        self.peak = term.likelihood.log_norm - 0.5 * whole[0, 0]
        self._slope, self._curvature = 2 * whole[0, 1:], whole[1:, 1:]

    def _away(self, coefficients: Array) -> Array:
        return np.asarray((coefficients - self._centre) @ self._to_span)

    def _modes(self, directions: Array) -> Modes:
        return self._term.spectrograph.rest_modes(np.vstack([self._centre, directions]))

    def _gram(self, modes: Modes, vrad: float, vbroad: float | Array) -> Array:
        """χ² + ln det as a quadratic form in 1 and the amounts of each direction."""
        spectrograph, likelihood = self._term.spectrograph, self._term.likelihood
        transfer = spectrograph.transfer(np.array([vrad]), np.array([vbroad]))
        models = spectrograph.on_pixels(modes * transfer)
        residuals = models * -likelihood.gain[:, None].astype(float)
        residuals[:, 0] += likelihood.data
        projected, log_det = likelihood.project(residuals, models[:, 0])
        gram = residuals.T @ projected
        gram[0, 0] += log_det
        return np.asarray(gram)

    def at(self, coefficients: Array, vrad: Array, vbroad: Array) -> tuple[Array, Array]:
        """ln L (n,); and 1, then the amount of each of `directions`, shape (n, 1 + directions)."""
        away = self._away(coefficients)
        chi_square = np.einsum("nk,nk->n", away @ self._curvature + self._slope, away)
        amounts = away @ self._reduce
        amounts[:, 0] = 1
        velocity, width = self._vrad.series(vrad), self._width.series(width_of(vbroad))
        forms = (velocity[:, :, None] * width[:, None]).reshape(len(away), -1) @ self._change
        forms = forms.reshape(*amounts.shape, -1)
        chi_square += np.einsum("ni,ni->n", np.einsum("nij,nj->ni", forms, amounts), amounts)
        return self.peak - 0.5 * chi_square, amounts

    def __call__(self, state: State) -> Array:
        coefficients = self._term.pixels.emulator.coefficients(spectrum_labels(state))
        return self.at(coefficients, state["vrad" + self._term.tag], state["vbroad"])[0]
