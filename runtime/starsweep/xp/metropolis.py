"""Metropolis chains for many stars at once, tempered from a first guess to the posterior.

The chains start as draws from a mixture about each star's modes. In a few stages they are
reweighted towards the posterior, resampled and moved (Del Moral et al. 2006), so that each mode
keeps its weight. Moves alternate between jumps from a fit to all of a star's chains and steps
along the difference of two of them (ter Braak 2006).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from starsweep.arrays import Array, Indices

CHAINS = 160
_FIRST_DRAWS, _STAGES = 800, 6
_FEWEST_EFFECTIVE = 84  # chains that a stage may leave
_INCREMENTS = np.append(1, 0.55 ** np.arange(1, 14) ** 1.15).astype(np.float32)
_TAILS = 6  # the degrees of freedom of every proposal's t distribution

# Points (n, m, d) → ln posterior (n, m), and whatever else is wanted of each (n, m, k).
Target = Callable[[Array], tuple[Array, Array]]


class Streams:
    """A generator for each star, so that its result does not depend on its batch."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self._generators = [np.random.default_rng(seed) for seed in seeds]

    def normal(self, *shape: int) -> Array:
        return np.array([each.standard_normal(shape, np.float32) for each in self._generators])

    def uniform(self, *shape: int) -> Array:
        """Over 0, and up to 1."""
        return 1 - np.array([each.random(shape) for each in self._generators])


def _systematic(weights: Array, count: int, offsets: Array) -> Indices:
    """`count` indices for each row of weights, in proportion to them."""
    below = np.cumsum(weights, axis=1, dtype=float)
    reached = np.floor(below / below[:, -1:] * count + 1 - offsets[:, None]).clip(max=count)
    copies = np.diff(reached.astype(np.intp), axis=1, prepend=0)
    indices = np.tile(np.arange(weights.shape[1]), len(weights))
    return np.repeat(indices, copies.ravel()).reshape(len(weights), count)


def _rows(values: Array, indices: Indices) -> Array:
    return np.asarray(values[np.arange(len(values))[:, None], indices])


@dataclass(frozen=True)
class Mixture:
    """Each star's t distributions: `weights` (n, k), `means` (n, k, d) and Cholesky `roots`."""

    weights: Array
    means: Array
    roots: Array

    @cached_property
    def _whitening(self) -> tuple[Array, Array, Array]:
        inverse = np.linalg.inv(self.roots)
        log_norm = np.log(np.einsum("nkii->nki", inverse)).sum(axis=2)
        heights = self.weights * np.exp(log_norm - log_norm.max(axis=1, keepdims=True))
        return inverse, inverse @ self.means[..., None], heights[..., None]

    def draw(self, count: int, streams: Streams) -> Array:
        size = self.means.shape[2]
        normal, uniform = streams.normal(count, size), streams.uniform(_TAILS // 2, count)
        normal *= np.sqrt(-_TAILS / 2 / np.log(uniform.prod(axis=1) * (1 - 1e-12)))[..., None]
        every = self.means[:, :, None] + normal[:, None] @ self.roots.transpose(0, 1, 3, 2)
        if self.weights.shape[1] == 1:
            return np.asarray(every[:, 0])
        chosen = _systematic(self.weights, count, streams.uniform(1)[:, 0])
        return np.asarray(every[np.arange(len(every))[:, None], chosen, np.arange(count)])

    def log_density(self, points: Array) -> Array:
        """Less a constant for each star."""
        inverse, centres, heights = self._whitening
        white = inverse @ np.ascontiguousarray(points.transpose(0, 2, 1))[:, None] - centres
        spread = 1 + np.einsum("nkdm,nkdm->nkm", white, white) / _TAILS
        falls = np.exp(np.log(spread) * (-(_TAILS + points.shape[2]) / 2))
        return np.asarray(np.log((heights * falls).sum(axis=1) + 1e-300))


class Chains(NamedTuple):
    points: Array  # (n, m, d)
    log_guess: Array  # (n, m)
    log_ratio: Array  # of the posterior to the guess
    derived: Array  # (n, m, k)


def _reweighted(chains: Chains, power: Array, is_last: bool, streams: Streams) -> Chains:
    """Raise `power` (n,) in place, as far as leaves enough of the chains, and resample them."""
    ratio = np.maximum(chains.log_ratio - chains.log_ratio.max(axis=1, keepdims=True), -1e20)
    increments = (1 - power)[:, None] * _INCREMENTS[: 1 if is_last else None]
    exponents = increments[..., None].astype(np.float32) * ratio[:, None].astype(np.float32)
    weights = np.exp(np.maximum(exponents, -40))
    enough = np.square(weights.sum(axis=2)) >= _FEWEST_EFFECTIVE * np.square(weights).sum(axis=2)
    enough[:, -1] = True
    stars, chosen = np.arange(len(power)), enough.argmax(axis=1)
    power += increments[stars, chosen]
    kept = _systematic(weights[stars, chosen], CHAINS, streams.uniform(1)[:, 0])
    return Chains(*(_rows(each, kept) for each in chains))


@dataclass(frozen=True)
class _Sampler:
    target: Target
    guess: Mixture
    streams: Streams

    def chains_at(self, points: Array) -> Chains:
        (log_posterior, derived), log_guess = self.target(points), self.guess.log_density(points)
        return Chains(points, log_guess, np.maximum(log_posterior - log_guess, -1e30), derived)

    def _metropolis(self, chains: Chains, power: Array, to: Array, bias: Array | float) -> Chains:
        trial = self.chains_at(to)
        gain = trial.log_guess - chains.log_guess + bias
        gain += power[:, None] * (trial.log_ratio - chains.log_ratio)
        stays = np.log(self.streams.uniform(CHAINS)) > gain
        for new, old in zip(trial, chains, strict=True):
            new[stays] = old[stays]
        return trial

    def jump(self, chains: Chains, power: Array) -> Chains:
        mean = chains.points.mean(axis=1, keepdims=True)
        centred = chains.points - mean
        covariance = centred.transpose(0, 2, 1) @ centred / CHAINS
        # A little of the guess's width, in case the chains have collapsed onto a few points.
        roots = self.guess.roots[np.arange(len(mean)), self.guess.weights.argmax(axis=1)]
        covariance += 1e-3 * roots @ roots.transpose(0, 2, 1)
        fit = Mixture(np.ones((len(mean), 1)), mean, 0.9 * np.linalg.cholesky(covariance)[:, None])
        to = fit.draw(CHAINS, self.streams)
        bias = fit.log_density(chains.points) - fit.log_density(to)
        return self._metropolis(chains, power, to, bias)

    def step(self, chains: Chains, power: Array) -> Chains:
        first, second, size = self.streams.uniform(3, CHAINS).transpose(1, 0, 2)
        ends = [
            _rows(chains.points, (each * CHAINS).astype(int) % CHAINS) for each in (first, second)
        ]
        to = chains.points + (0.2**size)[..., None] * (ends[0] - ends[1])
        return self._metropolis(chains, power, to, 0.0)


def sample(target: Target, guess: Mixture, seeds: Sequence[int], rounds: int) -> Array:
    """What `target` derives at each sample, shape (n, `rounds`, `CHAINS`, k)."""
    sampler = _Sampler(target, guess, streams := Streams(seeds))
    chains = sampler.chains_at(guess.draw(_FIRST_DRAWS, streams))
    power, kept = np.zeros(len(seeds)), []
    for stage in range(_STAGES + rounds - 1):
        if stage < _STAGES:
            chains = _reweighted(chains, power, stage == _STAGES - 1, streams)
        chains = sampler.step(sampler.jump(chains, power), power)
        kept.append(chains.derived)
    return np.stack(kept[-rounds:], axis=1)
