"""A mixture of multivariate Student distributions, fitted to weighted points."""

from dataclasses import dataclass
from math import lgamma
from typing import Self

import numpy as np

from starsweep.arrays import Array
from starsweep.samplers.samples import effective_size

_FREEDOM = 12.0  # Tails heavier than a Gaussian's keep importance weights bounded.
_GUARD_SHARE, _GUARD_WIDTH = 0.08, 1.8
_SHRINKAGE = 3.0  # points' worth of the mean covariance, in each component's own


def _products(points: Array) -> Array:
    """All products of two of (1, x): a quadratic form in x is linear in these."""
    extended = np.column_stack([np.ones(len(points)), points])
    rows, columns = np.triu_indices(extended.shape[1])
    return np.asarray(extended[:, rows] * extended[:, columns])


@dataclass(frozen=True)
class Mixture:
    """`shares` (k,), `means` (k, d) and the scale matrices `scales` (k, d, d)."""

    shares: Array
    means: Array
    scales: Array

    @classmethod
    def seed(cls, points: Array, weights: Array, count: int, rng: np.random.Generator) -> Self:
        """`count` alike components, spread over the points as in k-means++."""
        scale = np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))
        scale += np.diag(1e-6 * np.diag(scale) + 1e-14)
        white = points @ np.linalg.cholesky(np.linalg.inv(scale))
        chosen, nearest = [], np.full(len(points), 1e6)
        for _ in range(count):
            odds = weights * nearest**2 + 1e-300
            chosen.append(rng.choice(len(points), p=odds / odds.sum()))
            nearest = np.minimum(nearest, np.square(white - white[chosen[-1]]).sum(axis=1))
        return cls(np.full(count, 1 / count), points[chosen], np.tile(scale, (count, 1, 1)))

    def _distances(self, products: Array, origin: Array) -> tuple[Array, Array]:
        """Squared Mahalanobis distances (k, n), and ln(share / √det) of shape (k, 1)."""
        count, dimensions = self.means.shape
        identity = np.tile(np.eye(dimensions), (count, 1, 1))
        offset = np.concatenate([(origin - self.means)[..., None], identity], axis=2)
        form = offset.mT @ np.linalg.solve(self.scales, offset)
        rows, columns = np.triu_indices(dimensions + 1)
        distances = (form[:, rows, columns] * np.where(rows == columns, 1, 2)) @ products.T
        log_heights = np.log(self.shares) - 0.5 * np.linalg.slogdet(self.scales)[1]
        return np.maximum(distances, 0, out=distances), log_heights[:, None]

    def fitted(self, points: Array, weights: Array, iterations: int) -> "Mixture":
        """The mixture after some steps of Gaussian expectation–maximisation."""
        origin, dimensions = np.average(points, axis=0, weights=weights), points.shape[1]
        products, mixture = _products(points - origin), self
        counts = weights / weights.sum() * effective_size(weights)
        rows, columns = np.triu_indices(dimensions + 1)
        jitter = np.diag(1e-8 * np.average((points - origin) ** 2, axis=0, weights=weights) + 1e-16)
        for _ in range(iterations):
            distances, log_heights = mixture._distances(products, origin)
            log_belonging = (log_heights - 0.5 * distances).astype(np.float32)
            belonging = np.exp(np.maximum(log_belonging - log_belonging.max(axis=0), -60))
            sums = (belonging * (counts / belonging.sum(axis=0))) @ products
            sums = sums[sums[:, 0] >= min(0.5, sums[:, 0].max())]
            moments = np.empty((len(sums), dimensions + 1, dimensions + 1))
            moments[:, rows, columns] = moments[:, columns, rows] = sums
            sizes, means = moments[:, :1, :1], moments[:, 1:, :1] / moments[:, :1, :1]
            scatter = moments[:, 1:, 1:] - sizes * means * means.mT
            scatter += _SHRINKAGE * scatter.sum(axis=0) / sizes.sum()
            scales = scatter / (sizes + _SHRINKAGE) + jitter
            mixture = Mixture(sizes.ravel() / sizes.sum(), origin + means[..., 0], scales)
        return mixture

    def guarded(self) -> "Mixture":
        """With a light, wider twin of each component, to reach what the fit has not seen."""
        even = (self.shares + 1 / len(self.shares)) / 2
        return Mixture(
            np.concatenate([(1 - _GUARD_SHARE) * self.shares, _GUARD_SHARE * even]),
            np.vstack([self.means, self.means]),
            np.concatenate([self.scales, _GUARD_WIDTH**2 * self.scales]),
        )

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        steps = rng.standard_normal((count, self.means.shape[1]))
        steps *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (count, 1)))
        groups = np.split(steps, np.cumsum(rng.multinomial(count, self.shares))[:-1])
        parts = zip(self.means, np.linalg.cholesky(self.scales), groups, strict=True)
        return np.vstack([mean + group @ root.T for mean, root, group in parts])

    def log_density(self, points: Array) -> Array:
        origin, dimensions = self.shares @ self.means, self.means.shape[1]
        distances, log_heights = self._distances(_products(points - origin), origin)
        power = (_FREEDOM + dimensions) / 2
        terms = log_heights - power * np.log1p(distances / _FREEDOM)
        highest = terms.max(axis=0)
        norm = lgamma(power) - lgamma(_FREEDOM / 2) - dimensions / 2 * np.log(np.pi * _FREEDOM)
        return np.asarray(norm + highest + np.log(np.exp(terms - highest).sum(axis=0)))
