"""ILIUM (Bailer-Jones 2010, MNRAS 403, 96): Newton–Raphson steps from the nearest templates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from starsweep.arrays import Array
from starsweep.xp.comparison import Comparison, Forward, Spectra
from starsweep.xp.labels import ESTIMATED, USUAL_RV, labels_at
from starsweep.xp.newton import DIFFERENCES, Residuals, Solution, Space, minimise

# Reddened hot stars look like cool ones, and giants like dwarfs, so each kind gives a start.
# A kind is its range in Teff and its templates' values of log g.
_KINDS = (
    (3000, 3900, (4.9,)),
    (4000, 6800, (4.5,)),
    (7000, 9000, (4.1,)),
    (9300, 15_000, (4.1,)),
    (3000, 4200, (1.0,)),
    (4300, 7000, (2.6,)),
)
IS_GIANT = np.array([gravities[0] < 3.5 for *_, gravities in _KINDS])
_TEMPLATE_TEFFS, _TEMPLATE_FEH, _TEMPLATE_AVS = 12, (-2.2, -0.8, 0.0), 25
_TEMPLATE_ERROR = 0.05
# A guess far wider than the stars' spread, which only keeps a fit to poor data finite.
_CENTRE = np.array([np.log(5500), 4.0, -0.5, 2.0, USUAL_RV])
_WIDTH = np.array([0.6, 2.0, 1.3, 6.0, 0.8])
# The steps from every start, and how many starts go on from there. Aeneas needs each one's mode.
_THOROUGH, _QUICK, _LAST_STEPS = (5, 1), (1, 3), 4
POOR_FIT = 2.5  # χ² for each degree of freedom

Extra = Callable[[Array, Array, Array], Array]  # points, correction, scale → one more residual


class Hints(NamedTuple):
    """Gaussians on `COORDINATES`, of shapes that broadcast to (n, starts, 5)."""

    mean: Array
    weight: Array  # the inverse variance; 0 where there is none

    def times(self, other: Hints) -> Hints:
        weight = self.weight + other.weight
        moment = self.mean * self.weight + other.mean * other.weight
        return Hints(moment / np.where(weight > 0, weight, 1), weight)


class Fit(NamedTuple):
    """`comparison` has the model errors of each star's kind, widened if it fits poorly."""

    comparison: Comparison
    starts: Array  # (n, kinds, 5), where each kind's start led
    best: Solution  # (n, 1, ...)
    chi_square: Array  # (n,), of the spectrum alone, before any widening
    freedom: Array  # (n,)


@dataclass(frozen=True)
class Ilium:
    forward: Forward
    space: Space

    @cached_property
    def _templates(self) -> tuple[Array, Array, Array]:
        """Points (kinds, m, 5); their counts (bands, kinds × m), and the squares of those."""
        low, high = self.space.low[3], self.space.high[3]
        av = low + (high - low) * np.linspace(0, 1, _TEMPLATE_AVS) ** 1.3
        kinds = []
        for coolest, hottest, gravities in _KINDS:
            log_teff = np.linspace(np.log(coolest), np.log(hottest), _TEMPLATE_TEFFS)
            axes = np.meshgrid(log_teff, gravities, _TEMPLATE_FEH, av, [USUAL_RV])
            kinds.append(np.column_stack([axis.ravel() for axis in axes]))
        points = self.space.clip(np.array(kinds))
        counts = self.forward(labels_at(points.reshape(-1, points.shape[-1])))[0]
        counts = (counts / counts.sum(axis=1, keepdims=True)).T.copy()
        return points, counts, np.square(counts)

    def _nearest(self, spectra: Spectra) -> Array:
        points, counts, squares = self._templates
        variance = np.einsum("nii->ni", spectra.noise) + np.square(_TEMPLATE_ERROR * spectra.counts)
        weights = np.divide(1, variance, where=spectra.valid, out=np.zeros_like(variance))
        explained = np.square((weights * spectra.counts).astype(np.float32) @ counts)
        explained /= weights.astype(np.float32) @ squares
        nearest = explained.reshape(len(weights), *points.shape[:2]).argmax(axis=2)
        return np.asarray(points[np.arange(len(points)), nearest])

    def residuals(
        self, comparison: Comparison, hints: Hints, extra: Extra | None = None
    ) -> Residuals:
        mean, weight = hints.times(Hints(_CENTRE, _WIDTH**-2.0))
        mean, root = mean[..., None, :], np.sqrt(weight)[..., None, :]

        def at(points: Array) -> Array:
            shape = points.shape[:-1]
            counts, correction = self.forward(labels_at(points.reshape(shape[0], -1, len(_WIDTH))))
            misses, scale = comparison.residuals(counts)
            parts = [misses.reshape(*shape, -1), (points - mean) * root]
            if extra:
                parts.append(
                    extra(points, correction.reshape(shape), scale.reshape(shape))[..., None]
                )
            return np.concatenate(parts, axis=-1, dtype=np.float32)

        return at

    def slopes(self, points: Array) -> Array:
        """At points (n, 5): the counts, then their slopes in `ESTIMATED`; shape (n, 5, bands)."""
        steps = DIFFERENCES[: len(ESTIMATED)]
        offsets = np.vstack([np.zeros(len(DIFFERENCES)), np.diag(DIFFERENCES)[: len(steps)]])
        counts = self.forward(labels_at(points[:, None] + offsets))[0]
        counts[:, 1:] = (counts[:, 1:] - counts[:, :1]) / steps[:, None]
        return counts

    def fit(self, spectra: Spectra, hints: Hints, *, is_quick: bool = False) -> Fit:
        """`hints` has the shape (n, 1, 5)."""
        comparison = Comparison.blind(self.forward, spectra)
        blind = self.residuals(comparison, hints)
        steps, kept = _QUICK if is_quick else _THOROUGH
        first = minimise(blind, self.space, self._nearest(spectra), steps)
        start = minimise(blind, self.space, first.best(kept).points, _LAST_STEPS).best().points
        comparison = comparison.informed(
            self.forward, labels_at(start[:, 0]), self.slopes(start[:, 0])
        )
        best = minimise(self.residuals(comparison, hints), self.space, start, _LAST_STEPS)
        misses = comparison.residuals(self.forward(labels_at(best.points))[0])[0]
        chi_square = np.square(misses[:, 0], dtype=float).sum(axis=1)
        freedom = spectra.valid.sum(axis=1) - len(self.space.free) - 1.0
        # Chance alone does not widen the errors.
        excess = np.maximum(chi_square / (freedom + np.sqrt(2 * freedom)), 1)
        comparison = comparison.widened(np.sqrt(excess))
        best = minimise(self.residuals(comparison, hints), self.space, best.points, 0)
        starts = first.points
        starts[np.arange(len(starts)), first.chi_square.argmin(axis=1)] = best.points[:, 0]
        return Fit(comparison, starts, best, chi_square, freedom)
