"""Extra attention for the points that lie far from the rest: tails, and small modes."""

import numpy as np

from starsweep.arrays import Array

_FARTHEST = 3.0  # squared distance at which the excess stops growing
_LEAST_BEND = 0.02
_TAIL = 2.5  # times the mean squared distance


class Umbrella:
    """How many times more densely than their weight to keep points (Torrie & Valleau 1977)."""

    def __init__(self, points: Array, shares: Array) -> None:
        self._centre = shares @ points / shares.sum()
        away, dimensions = points - self._centre, points.shape[1]
        covariance = (away.T * shares) @ away / shares.sum()
        covariance += np.diag(1e-6 * np.diag(covariance) + 1e-18)
        self._whitener = np.linalg.cholesky(np.linalg.inv(covariance) / (2 * dimensions + 4))

    def __call__(self, points: Array) -> Array:
        white = (points - self._centre) @ self._whitener
        square = np.minimum(np.einsum("nd,nd->n", white, white), _FARTHEST)
        return np.asarray(1 + square * square * square)


def stretched(points: Array, weights: Array) -> Array:
    """Whitened, then stretched along the directions in which they are least like a Gaussian."""
    size, shares = points.shape[1], weights / weights.sum()
    points = points - shares @ points
    scale = (points.T * shares) @ points + 1e-8 * np.eye(size)
    white = points @ np.linalg.cholesky(np.linalg.inv(scale))
    # Far points are drawn in, or they alone would set the third moments.
    tame = white / np.sqrt(1 + np.square(white).mean(axis=1, keepdims=True) / 4)
    tame -= shares @ tame
    skew = np.array([(tame.T * (shares * column)) @ tame for column in tame.T]).reshape(size, -1)
    bend = skew @ skew.T
    return np.asarray(white @ np.linalg.cholesky(bend + _LEAST_BEND * np.eye(size)))


def tail_excess(points: Array, weights: Array) -> Array:
    """How many times more than its weight each point should count, to train a proposal."""
    squares = np.square(stretched(points, weights)).sum(axis=1)
    return np.asarray(
        1 + np.minimum(squares / np.average(squares, weights=weights) / _TAIL, 5) ** 2
    )
