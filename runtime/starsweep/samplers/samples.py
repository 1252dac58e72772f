"""What every sampler takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from starsweep.arrays import Array, Indices

# Points (n, dimensions) → ln L (n,), which is -inf where a point is impossible.
LogLikelihood = Callable[[Array], Array]
# Values below this are impossible too, but rise towards the possible points, which may be rare.
WALL = -1e12


class NoSupportError(Exception):
    """No point with a likelihood above zero could be found."""


def effective_size(weights: Array) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))


def resample(weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling: `count` rising indices, each as frequent as its weight asks."""
    total = np.cumsum(weights)
    return np.asarray(np.searchsorted(total, (np.arange(count) + rng.random()) / count * total[-1]))


@dataclass(frozen=True)
class Samples:
    """`points` (n, dimensions), `weights` (n,) that sum to one, and the evidence."""

    points: Array
    weights: Array
    log_z: float
    log_z_error: float

    @classmethod
    def from_log_weights(cls, points: Array, log_weights: Array, log_z_error: float) -> Self:
        """From weights whose sum is the evidence. Points of no weight are dropped."""
        highest = log_weights.max()
        if highest < WALL / 10:
            raise NoSupportError
        weights = np.exp(log_weights - highest)
        total, kept = weights.sum(), weights > 0
        return cls(points[kept], weights[kept] / total, float(highest + np.log(total)), log_z_error)

    @classmethod
    def from_importance(cls, points: Array, log_ratios: Array) -> Self:
        """From independent draws, with ln(prior × likelihood / the density they came from)."""
        samples = cls.from_log_weights(points, log_ratios - np.log(len(points)), 0.0)
        variance = max(1 / samples.ess - 1 / len(points), 0.0)
        return replace(samples, log_z_error=float(np.sqrt(variance)))

    @property
    def ess(self) -> float:
        return effective_size(self.weights)

    def thinned(self, count: int, rng: np.random.Generator) -> Samples:
        """At most `count` distinct points: heavy ones stay, light ones are drawn by lot."""
        return self if len(self.weights) <= count else self.ranked(rng)(count)

    def ranked(self, rng: np.random.Generator) -> Callable[[int], Samples]:
        """A function that thins to any count. Its smaller results begin its larger ones.

        This is the priority sampling of Duffield, Lund & Thorup (2007), J. ACM 54, 32.
        """
        priorities = self.weights / (1 - rng.random(len(self.weights)))
        order = np.argsort(-priorities)
        points, weights = self.points[order], self.weights[order]
        levels = np.append(priorities[order], 0)

        def first(count: int) -> Samples:
            kept = np.maximum(weights[:count], levels[min(count, len(order))])
            return replace(self, points=points[:count], weights=kept / kept.sum())

        return first

    def reweighted(self, log_ratios: Array) -> Self:
        """The samples of a likelihood that is exp(`log_ratios`) times theirs."""
        with np.errstate(divide="ignore"):
            log_weights = np.log(self.weights) + log_ratios
        log_gain = float(np.logaddexp.reduce(log_weights))
        weights = np.exp(log_weights - log_gain)
        error = np.hypot(self.log_z_error, np.linalg.norm(weights - self.weights))
        return type(self)(self.points, weights, self.log_z + log_gain, float(error))
