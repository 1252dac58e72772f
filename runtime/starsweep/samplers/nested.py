"""Nested sampling (Skilling 2006, Bayesian Analysis 1, 833) in batches.

Each round drops the lower half of the live points at once, and refills them by lock-step
differential-evolution moves (ter Braak 2006, Statistics and Computing 16, 239).
"""

import numpy as np

from starsweep.arrays import Array
from starsweep.samplers.samples import LogLikelihood, NoSupportError, Samples

_SEARCH_BATCH = 4096
_SEARCH_LIMIT = 200_000
_MOST_ROUNDS = 1000
_REMAINING_SHARE = 0.5  # of the evidence so far, which the live points may still hold at the end
_JUMP_SHARE = 0.1
_BEST_ACCEPTANCE = 0.25


def _first_points(
    log_likelihood: LogLikelihood, dimensions: int, live: int, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Up to `live` possible prior draws, their ln L, and ln of the prior's possible share."""
    points, log_l, drawn = np.empty((0, dimensions)), np.empty(0), 0
    while len(points) < live and drawn < _SEARCH_LIMIT:
        batch = rng.standard_normal((_SEARCH_BATCH if drawn else 2 * live, dimensions))
        values = log_likelihood(batch)
        possible = values > -np.inf
        points, log_l = np.vstack([points, batch[possible]]), np.append(log_l, values[possible])
        drawn += len(batch)
    if len(points) <= dimensions + 2:
        raise NoSupportError
    return points[:live], log_l[:live], float(np.log(len(points) / drawn))


class _Walker:
    """Moves copies of the live points within the prior above a threshold."""

    def __init__(self, log_likelihood: LogLikelihood, steps: int, rng: np.random.Generator) -> None:
        self._log_likelihood, self._steps, self._rng = log_likelihood, steps, rng
        self._scale = 0.3

    def __call__(
        self, live: Array, live_log_l: Array, threshold: float, count: int
    ) -> tuple[Array, Array]:
        rng, shape = self._rng, (self._steps, count)
        start = np.resize(rng.permutation(len(live)), count)
        points, log_l = live[start], live_log_l[start]
        first, offset = rng.integers(len(live), size=shape), rng.integers(1, len(live), size=shape)
        # A whole difference carries a point between modes; a range of shorter ones suits ridges.
        lengths = self._scale * np.exp(rng.uniform(-1, 1, shape))
        lengths[rng.random(shape) < _JUMP_SHARE] = 1.0
        moves = lengths[..., None] * (live[first] - live[(first + offset) % len(live)])
        accepted = 0
        for move, allowance in zip(moves, rng.exponential(2.0, shape), strict=True):
            trial = points + move
            # The prior's test comes first, as it is free.
            rows = np.flatnonzero(np.einsum("nd,nd->n", move, trial + points) < allowance)
            values = self._log_likelihood(trial[rows]) if len(rows) else np.empty(0)
            rows, values = rows[values > threshold], values[values > threshold]
            points[rows], log_l[rows] = trial[rows], values
            accepted += len(rows)
        self._scale *= np.exp(2 * (accepted / lengths.size - _BEST_ACCEPTANCE))
        return points, log_l


def nested_sample(
    log_likelihood: LogLikelihood,
    dimensions: int,
    rng: np.random.Generator,
    *,
    live: int,
    steps: int,
) -> Samples:
    """Sample with `live` points, and `steps` moves for each new one."""
    points, log_l, log_volume = _first_points(log_likelihood, dimensions, live, rng)
    walk = _Walker(log_likelihood, steps, rng)
    dead, log_weights, log_z, variance = [], [], -np.inf, 0.0
    for _ in range(_MOST_ROUNDS):
        order = np.argsort(log_l)
        points, log_l = points[order], log_l[order]
        threshold = log_l[(len(log_l) - 1) // 2]
        # Ties leave together, which keeps the volume right on a plateau.
        dropped = int(np.searchsorted(log_l, threshold, side="right"))
        remaining = log_volume + np.logaddexp.reduce(log_l) - np.log(len(log_l))
        if len(log_l) - dropped < 2 or remaining < log_z + np.log(_REMAINING_SHARE):
            break
        dead.append(points[:dropped])
        log_weights.append(log_l[:dropped] + log_volume - np.log(len(log_l)))
        log_z = np.logaddexp(log_z, np.logaddexp.reduce(log_weights[-1]))
        log_volume += np.log1p(-dropped / len(log_l))
        variance += 1 / (len(log_l) - dropped) - 1 / len(log_l)
        points, log_l = points[dropped:], log_l[dropped:]
        new_points, new_log_l = walk(points, log_l, threshold, live - len(points))
        points, log_l = np.vstack([points, new_points]), np.append(log_l, new_log_l)
    log_weights.append(log_l + log_volume - np.log(len(log_l)))
    return Samples.from_log_weights(
        np.vstack([*dead, points]), np.concatenate(log_weights), float(np.sqrt(variance))
    )
