"""Newton–Raphson steps towards least squares, for many stars and starts at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from starsweep.arrays import Array, Indices, Mask
from starsweep.models.domain import Domain

# For ln Teff, log g, [Fe/H], Av and Rv.
DIFFERENCES = np.array([0.001, 0.01, 0.01, 0.005, 0.01])
_LONGEST_STEPS = np.array([0.15, 1.2, 1.0, 1.5, 1.0])

Residuals = Callable[[Array], Array]  # points (n, starts, m, 5) → (n, starts, m, data)


@dataclass(frozen=True)
class Space:
    """The limits of each of `COORDINATES`. One whose limits are equal is fixed."""

    low: Array
    high: Array
    domain: Domain

    @property
    def free(self) -> Indices:
        return np.flatnonzero(self.high > self.low)

    def limits(self, points: Array) -> tuple[Array, Array]:
        """At each point, as those of log g depend on Teff."""
        low, high = (np.broadcast_to(end, points.shape).copy() for end in (self.low, self.high))
        if self.high[1] > self.low[1]:
            outline = self.domain.logg_limits(
                np.exp(points[..., 0].clip(low[..., 0], high[..., 0]))
            )
            low[..., 1], high[..., 1] = np.clip(outline, self.low[1], self.high[1])
        return low, high

    def clip(self, points: Array) -> Array:
        return np.asarray(points.clip(*self.limits(points)))

    def contains(self, points: Array) -> Mask:
        low, high = self.domain.logg_limits(np.exp(points[..., 0]))
        inside: Mask = (points[..., 1] >= low) & (points[..., 1] <= high)
        for axis in self.free:
            inside &= (points[..., axis] >= self.low[axis]) & (points[..., axis] <= self.high[axis])
        return inside


class Solution(NamedTuple):
    """Each has the leading axes (n, starts). The slopes are along the free coordinates."""

    points: Array
    chi_square: Array
    gradient: Array  # of −χ²/2
    curvature: Array  # of χ²/2: the inverse of the covariance

    def best(self, count: int = 1) -> Solution:
        """Each star's best starts alone."""
        rows, starts = np.arange(len(self.points))[:, None], self.chi_square.argsort(1)[:, :count]
        return Solution(*(each[rows, starts] for each in self))


def _measure(residuals: Residuals, space: Space, points: Array) -> Solution:
    free = space.free
    offsets = np.vstack([np.zeros(len(DIFFERENCES)), np.diag(DIFFERENCES)[free]])
    found = residuals(points[:, :, None] + offsets)
    found[:, :, 1:] -= found[:, :, :1]
    found = found.astype(float) / np.append(1, DIFFERENCES[free])[:, None]
    products = found @ found.transpose(0, 1, 3, 2)
    return Solution(points, products[..., 0, 0], -products[..., 0, 1:], products[..., 1:, 1:])


def _step(now: Solution, space: Space) -> Array:
    """A coordinate that the slope presses against its limit stays there."""
    free = space.free
    points, (low, high) = now.points[..., free], (e[..., free] for e in space.limits(now.points))
    moves = ~np.where(now.gradient < 0, points <= low, points >= high)
    curvature = np.where(moves[..., None] & moves[..., None, :], now.curvature, np.eye(len(free)))
    step = np.zeros_like(now.points)
    step[..., free] = np.linalg.solve(curvature, (now.gradient * moves)[..., None])[..., 0]
    return np.asarray(step / np.maximum(np.abs(step / _LONGEST_STEPS).max(-1, keepdims=True), 1))


def minimise(residuals: Residuals, space: Space, starts: Array, steps: int) -> Solution:
    """From `starts` (n, starts, 5). A step that makes a fit worse is tried again, shorter."""
    now = _measure(residuals, space, space.clip(starts))
    length = np.ones(now.chi_square.shape)
    for _ in range(steps):
        moved = space.clip(now.points + length[..., None] * _step(now, space))
        trial = _measure(residuals, space, moved)
        better = trial.chi_square < now.chi_square
        for old, new in zip(now, trial, strict=True):
            old[better] = new[better]
        length = np.where(better, np.minimum(2 * length, 1), length / 4)
    return now
