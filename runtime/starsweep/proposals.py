"""Where trial values come from.

A proposal turns the sampler's standard normal numbers into parameters. The posterior is divided by
its density, so a proposal changes only how quickly a fit is found, never the answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from starsweep.arrays import Array
from starsweep.priors.distributions import Cauchy, Distribution, Gaussian
from starsweep.priors.stellar import TypicalAlpha
from starsweep.state import State

_TAIL_GROWTH = 0.35
_LOG_10_OVER_5 = np.log(10) / 5


class Proposal(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...

    def draw(self, normal: Array, state: State) -> Array | float:
        """Put values into `state` from `normal` (names, n), and return ln of their density."""


def heavy_tailed(normal: Array) -> tuple[Array, Array]:
    """Values that are much as given near zero but reach far out, and ln of their density."""
    stretch = np.sinh(_TAIL_GROWTH * normal)
    log_density = -0.5 * (normal**2 + np.log(2 * np.pi * (1 + stretch**2)))
    return stretch / _TAIL_GROWTH, log_density


@dataclass(frozen=True)
class Independent:
    name: str
    distribution: Distribution

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def draw(self, normal: Array, state: State) -> Array:
        state[self.name] = self.distribution.quantile(ndtr(normal[0]))
        return self.distribution.log_density(state[self.name], state)


@dataclass(frozen=True)
class FromPrior:
    """For a parameter that the data hardly move. Its density and its prior's cancel."""

    name: str
    prior: Gaussian | TypicalAlpha

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def draw(self, normal: Array, state: State) -> float:
        state[self.name] = self.prior.from_normal(normal[0], state)
        return 0.0


class Held(Independent):
    """Always the median: for a parameter that a shortcut sums over by itself."""

    def draw(self, normal: Array, state: State) -> Array:
        return super().draw(np.zeros_like(normal), state)


@dataclass(frozen=True)
class Blended:
    """A peak that widens with the secondary's light, by up to `reach`."""

    name: str
    peak: Cauchy
    reach: float

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def draw(self, normal: Array, state: State) -> Array:
        peak = self.peak
        scale = np.sqrt(peak.scale**2 + np.square(2 * self.reach * state["secondary_share"]))
        first, last = (np.arctan((end - peak.centre) / scale) for end in peak.support)
        offset = np.tan(first + ndtr(normal[0]) * (last - first))
        state[self.name] = peak.centre + scale * offset
        return np.asarray(-np.log((1 + offset**2) * scale * (last - first)))


@dataclass(frozen=True)
class ImpliedDistance:
    """Near the distance at which each trial star would look as bright as the real one.

    `clues` are functions that give a distance modulus for each star, with its inverse variance.
    """

    clues: list[tuple[Callable[[State], Array | float], float]]
    names = ("distance",)

    def draw(self, normal: Array, state: State) -> Array:
        total = sum(weight for _, weight in self.clues)
        best = sum(modulus(state) * (weight / total) for modulus, weight in self.clues)
        offset, log_density = heavy_tailed(normal[0])
        state["distance_modulus"] = best + offset / np.sqrt(total)
        log_distance = _LOG_10_OVER_5 * (state["distance_modulus"] + 5)
        state["distance"] = np.exp(log_distance)
        return np.asarray(log_density - log_distance + np.log(np.sqrt(total) / _LOG_10_OVER_5))
