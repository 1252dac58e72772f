"""A mixture of multivariate Student distributions, fitted to weighted points.

The components tile the leading coordinates. Within each, the other coordinates are linear in the
leading ones and in their features, which lets a few components follow a thin, curved posterior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import lgamma
from typing import NamedTuple, Self

import numpy as np

from starsweep.arrays import Array
from starsweep.samplers.samples import effective_size
from starsweep.samplers.umbrella import stretched

_FREEDOM = 14.0  # Tails heavier than a Gaussian's keep importance weights bounded.
# Each component has a wider twin, to reach what no fit has seen. In the leading coordinates it is
# this far, geometrically, from the component's own shape to that of all the points.
_GUARD_SHARE, _GUARD_REACH, _GUARD_WIDTH = 0.4, 0.55, 1.15
_MEAN_SHRINKAGE = 2.0
_ITERATIONS = 7
# Points' worth of the mean covariance in each component's own: leading coordinates, and the rest.
_SHRINKAGE = (8.0, 150.0)
_POINTS_PER_COMPONENT = 10.0  # for each leading coordinate


class Hint(NamedTuple):
    """The number of `leading` coordinates, and a function from them to features (n, any)."""

    leading: int
    features: Callable[[Array], Array] = lambda points: points[:, :0]

    def extended(self, points: Array) -> Array:
        """The leading coordinates, their features, then the other coordinates."""
        first, rest = np.hsplit(points, [self.leading])
        return np.hstack([first, self.features(first), rest])


def _products(points: Array) -> Array:
    """All products of two of (1, x), shape (products, n): a quadratic form is linear in these."""
    extended = np.vstack([np.ones(len(points)), points.T])
    rows, columns = np.triu_indices(len(extended))
    return np.asarray(extended[rows] * extended[columns])


def _moments(belonging: Array, products: Array, size: int, shrinkage: float) -> tuple[Array, ...]:
    """Counts (k,), means (k, size) and covariances, from each point's weight (k, n) in each."""
    rows, columns = np.triu_indices(size + 1)
    moments = np.empty((len(belonging), size + 1, size + 1))
    moments[:, rows, columns] = moments[:, columns, rows] = belonging @ products.T
    counts, means = moments[:, :1, :1], moments[:, 1:, :1] / moments[:, :1, :1]
    scatter = moments[:, 1:, 1:] - counts * means * means.mT
    within = scatter.sum(axis=0) / counts.sum() + 1e-8 * np.eye(size)
    # A mean of few points is drawn to the centre, in the directions where components hardly differ.
    between = (means * means.mT * counts).sum(axis=0) / counts.sum()
    pulls = within @ np.linalg.solve(within + between * counts / _MEAN_SHRINKAGE, means)
    covariances = (scatter + shrinkage * within) / (counts + shrinkage) + pulls * pulls.mT
    return counts.ravel(), (means - pulls)[..., 0], covariances


def _seeds(points: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Whether each point is nearest to each of `count` centres, spread as in k-means++."""
    white = stretched(points, weights)
    squares, nearest = np.einsum("nd,nd->n", white, white), np.full(len(points), 1e6)
    distances = np.empty((count, len(points)))
    for row, share in zip(distances, rng.random(count), strict=True):
        odds = np.cumsum(weights * nearest**2 + 1e-300)
        centre = np.searchsorted(odds, share * odds[-1])
        row[:] = squares + squares[centre] - 2 * (white @ white[centre])
        np.minimum(nearest, row, out=nearest)
    return np.asarray(distances.argmin(axis=0) == np.arange(count)[:, None], dtype=float)


def _tile(points: Array, counts: Array, belonging: Array) -> Array:
    """Gaussian expectation–maximisation, from and to each point's weight (k, n) in each."""
    products, size = _products(points), points.shape[1]
    rows, columns = np.triu_indices(size + 1)
    for _ in range(_ITERATIONS):
        totals = belonging.sum(axis=1)
        belonging = belonging[totals >= 1e-4 * totals.sum()]
        totals, means, covariances = _moments(belonging, products, size, _SHRINKAGE[0])
        offset = np.concatenate([-means[..., None], np.eye(size) + 0 * covariances], axis=2)
        form = offset.mT @ np.linalg.solve(covariances, offset)
        form[:, 0, 0] += np.linalg.slogdet(covariances)[1] - 2 * np.log(totals)
        log_odds = (form[:, rows, columns] * np.where(rows == columns, -0.5, -1)) @ products
        log_odds = (log_odds - log_odds.max(axis=0)).astype(np.float32)
        odds = np.exp(np.maximum(log_odds, -40, out=log_odds), out=log_odds)
        belonging = odds * (counts / odds.sum(axis=0))
    return belonging


def _towards(covariances: Array, whole: Array) -> Array:
    """Each of (k, d, d), widened part of the way to `whole` wherever that is wider."""
    roots = np.linalg.cholesky(covariances)
    inverses = np.linalg.inv(roots)
    ratios, directions = np.linalg.eigh(inverses @ whole @ inverses.mT)
    axes = roots @ directions
    return np.asarray((axes * np.maximum(ratios, 1)[:, None] ** _GUARD_REACH) @ axes.mT)


@dataclass(frozen=True)
class Mixture:
    """`shares` (k,), and in the space of `hint.extended`, `means` (k, e) and `whiteners` (k, d, e).

    A whitener takes a point's offset from the mean to d standard Student numbers. Without its
    features' columns, it is lower triangular.
    """

    hint: Hint
    shares: Array
    means: Array
    whiteners: Array

    @classmethod
    def fit(
        cls, hint: Hint, points: Array, counts: Array, most: int, rng: np.random.Generator
    ) -> Self:
        """At most `most` components, and no more than the points can support.

        `counts` (n,) are how many independent points each is worth.
        """
        leading = hint.leading
        extended = hint.extended(points)
        origin = np.average(extended, axis=0, weights=counts)
        scale = np.sqrt(np.average((extended - origin) ** 2, axis=0, weights=counts)) + 1e-12
        unit, size = (extended - origin) / scale, extended.shape[1]
        count = int(np.clip(effective_size(counts) / (_POINTS_PER_COMPONENT * leading), 1, most))
        first = unit[:, :leading]
        belonging = _tile(first, counts, _seeds(first, counts, count, rng) * counts)
        products = _products(unit)
        (totals, means, loose), (_, _, firm) = (
            _moments(belonging, products, size, shrinkage) for shrinkage in _SHRINKAGE
        )
        whiteners = np.linalg.inv(np.linalg.cholesky(firm + 1e-6 * np.eye(size)))
        whiteners = np.concatenate([whiteners, whiteners / _GUARD_WIDTH])
        own = loose[:, :leading, :leading]
        whole = (first.T * counts) @ first / counts.sum() + 1e-8 * np.eye(leading)
        both = np.concatenate([own, _GUARD_WIDTH**2 * _towards(own, whole)])
        whiteners[:, :leading, :leading] = np.linalg.inv(np.linalg.cholesky(both))
        rows = np.r_[:leading, size - points.shape[1] + leading : size]
        shares = totals / totals.sum()
        shares = np.r_[(1 - _GUARD_SHARE) * shares, _GUARD_SHARE * (shares + 1 / len(shares)) / 2]
        return cls(
            hint, shares, np.tile(origin + scale * means, (2, 1)), whiteners[:, rows] / scale
        )

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points (count, d), and ln of the density at each."""
        dimensions, leading = self.whiteners.shape[1], self.hint.leading
        steps = rng.standard_normal((count, dimensions))
        steps *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (count, 1)))
        ends = np.cumsum(rng.multinomial(count, self.shares)).tolist()
        groups = [slice(*pair) for pair in pairwise([0, *ends])]

        size = self.means.shape[1]
        known, extended = size - dimensions + leading, np.empty((count, size))
        roots = np.linalg.inv(self.whiteners[:, :leading, :leading])
        for rows, mean, root in zip(groups, self.means, roots, strict=True):
            extended[rows, :leading] = mean[:leading] + steps[rows, :leading] @ root.T
        extended[:, leading:known] = self.hint.features(extended[:, :leading])
        roots = np.linalg.inv(self.whiteners[:, leading:, known:])
        for rows, mean, whitener, root in zip(
            groups, self.means, self.whiteners, roots, strict=True
        ):
            taken = (extended[rows, :known] - mean[:known]) @ whitener[leading:, :known].T
            extended[rows, known:] = mean[known:] + (steps[rows, leading:] - taken) @ root.T
        return np.delete(extended, slice(leading, known), axis=1), self._log_density(extended)

    def _log_density(self, extended: Array) -> Array:
        (count, dimensions, size), leading = self.whiteners.shape, self.hint.leading
        origin = self.shares @ self.means
        shifts = self.whiteners @ (origin - self.means)[..., None]
        matrices = np.concatenate([self.whiteners, shifts], axis=2).astype(np.float32)
        columns = np.vstack([(extended - origin).T, np.ones(len(extended))], dtype=np.float32)
        distances = np.empty((count, len(extended)), dtype=np.float32)
        for matrix, row in zip(matrices, distances, strict=True):
            white = matrix @ columns
            np.einsum("dn,dn->n", white, white, out=row)
        square = self.whiteners[..., np.r_[:leading, size - dimensions + leading : size]]
        log_heights = np.log(np.diagonal(square, axis1=1, axis2=2)).sum(axis=1)
        heights, power = np.exp(log_heights - log_heights.max()), (_FREEDOM + dimensions) / 2
        log_shapes = -power * np.log1p(distances / _FREEDOM)
        total = (self.shares * heights) @ np.exp(log_shapes, dtype=float)
        norm = lgamma(power) - lgamma(_FREEDOM / 2) - dimensions / 2 * np.log(np.pi * _FREEDOM)
        return np.asarray(norm + log_heights.max() + np.log(total))
