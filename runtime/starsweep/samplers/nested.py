"""Nested sampling (Skilling 2006, Bayesian Analysis 1, 833) in batches.

Each round drops the lower half of the live points at once, copies the rest, and moves them all by
lock-step differential-evolution moves (ter Braak 2006, Statistics and Computing 16, 239). Points
far from the rest are kept in excess, with less weight, so that chance does not lose a small mode.
"""

from typing import NamedTuple

import numpy as np

from starsweep.arrays import Array, Indices
from starsweep.samplers.samples import WALL, LogLikelihood, NoSupportError, Samples, resample
from starsweep.samplers.umbrella import Umbrella

_SEARCH_BATCH = 4096
_SEARCH_LIMIT = 200_000
_WALL_LIMIT = 10_000  # draws, after which a run starts from points behind the wall too
_MOST_WALL_ROUNDS = 60
_MOST_ROUNDS = 1000
_REMAINING_SHARE = 1.0  # of the evidence so far, which the live points may still hold at the end
_JUMP_SHARE = 0.1
_BEST_ACCEPTANCE = 0.25


class NestedRun(NamedTuple):
    """Points (n, dimensions), each with its ln prior volume and its ln L."""

    points: Array
    log_volumes: Array
    log_l: Array
    log_z_error: float

    def samples(self, power: float = 1.0) -> Samples:
        """The posterior, had the likelihood been raised to a `power`."""
        log_weights = self.log_volumes + power * self.log_l
        return Samples.from_log_weights(self.points, log_weights, self.log_z_error)


def _first_points(
    log_likelihood: LogLikelihood, dimensions: int, live: int, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Up to `live` possible prior draws, their ln L, and ln of the prior's possible share."""
    points, log_l, drawn = np.empty((0, dimensions)), np.empty(0), 0
    while (
        np.sum(log_l > (WALL if drawn < _WALL_LIMIT else -np.inf)) < live and drawn < _SEARCH_LIMIT
    ):
        batch = rng.standard_normal((_SEARCH_BATCH if drawn else 2 * live, dimensions))
        values = log_likelihood(batch)
        possible = values > -np.inf
        points, log_l = np.vstack([points, batch[possible]]), np.append(log_l, values[possible])
        drawn += len(batch)
    if np.count_nonzero(inside := log_l > WALL) >= live:
        points, log_l = points[inside], log_l[inside]
    if len(points) <= dimensions + 2:
        raise NoSupportError
    return points[:live], log_l[:live], float(np.log(len(points) / drawn))


class _Walker:
    """Moves copies of the live points within the prior above a threshold."""

    def __init__(self, log_likelihood: LogLikelihood, steps: int, rng: np.random.Generator) -> None:
        self._log_likelihood, self._steps, self._rng = log_likelihood, steps, rng
        self._scale = 0.3

    def _moves(self, live: Array, starts: Indices) -> Array:
        """Differences between live points, shape (steps, starts, dimensions)."""
        rng, shape = self._rng, (self._steps, len(starts))
        # A walker's own start would draw it towards the others, and so is left out.
        pairs = (starts + rng.integers(1, len(live), size=(2, *shape))) % len(live)
        # A whole difference carries a point between modes; a range of shorter ones suits ridges.
        lengths = self._scale * np.exp(rng.uniform(-1, 1, shape))
        lengths[rng.random(shape) < _JUMP_SHARE] = 1.0
        return np.asarray(lengths[..., None] * (live[pairs[0]] - live[pairs[1]]))

    def __call__(
        self, live: Array, live_log_l: Array, starts: Indices, threshold: float, umbrella: Umbrella
    ) -> tuple[Array, Array]:
        def log_density(points: Array) -> Array:
            return np.asarray(
                np.log(umbrella(points)) - 0.5 * np.einsum("nd,nd->n", points, points)
            )

        points, log_l, moves = live[starts], live_log_l[starts], self._moves(live, starts)
        current, accepted = log_density(points), 0
        for move, allowance in zip(moves, self._rng.exponential(1.0, moves.shape[:2]), strict=True):
            trial = points + move
            # The prior's test comes first, as it is free.
            density = log_density(trial)
            rows = np.flatnonzero(current - density < allowance)
            values = self._log_likelihood(trial[rows]) if len(rows) else np.empty(0)
            rows, values = rows[values > threshold], values[values > threshold]
            points[rows], log_l[rows], current[rows] = trial[rows], values, density[rows]
            accepted += len(rows)
        self._scale *= np.exp(2 * (accepted / (self._steps * len(starts)) - _BEST_ACCEPTANCE))
        return points, log_l


def nested_sample(
    log_likelihood: LogLikelihood,
    dimensions: int,
    rng: np.random.Generator,
    *,
    live: int,
    steps: int,
) -> NestedRun:
    """Sample with `live` points, and `steps` moves for each in a round."""
    points, log_l, log_volume = _first_points(log_likelihood, dimensions, live, rng)
    walk, shares = _Walker(log_likelihood, steps, rng), np.full(len(points), 1 / len(points))
    dead, log_z, variance = [], -np.inf, 0.0
    for number in range(_MOST_ROUNDS):
        if number > _MOST_WALL_ROUNDS and log_l.max() < WALL:
            raise NoSupportError
        threshold = float(np.quantile(log_l, 0.5, method="lower"))
        # Ties leave together, which keeps the volume right on a plateau.
        kept, log_volumes = log_l > threshold, log_volume + np.log(shares)
        each = log_l + log_volumes
        if kept.sum() < 2 or np.logaddexp.reduce(each) < log_z + np.log(_REMAINING_SHARE):
            break
        dead.append((points[~kept], log_volumes[~kept], log_l[~kept]))
        log_z = np.logaddexp(log_z, np.logaddexp.reduce(each[~kept]))
        log_volume += np.log(shares[kept].sum())
        variance += 1 / kept.sum() - 1 / len(kept)
        # Fitted to the very points that it weighs, it would drain their tails round by round.
        umbrella = Umbrella(points[~kept], shares[~kept])
        points, log_l = points[kept], log_l[kept]
        rows = resample(shares[kept] * umbrella(points), live, rng)
        points, log_l = walk(points, log_l, rows, threshold, umbrella)
        shares = 1 / umbrella(points)
        shares /= shares.sum()
    dead.append((points, log_volume + np.log(shares), log_l))
    points, log_volumes, log_l = map(np.concatenate, zip(*dead, strict=True))
    return NestedRun(points, log_volumes, log_l, float(np.sqrt(variance)))
