"""Priors on a star's mass, broadening and companion."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np
from scipy.special import ndtr

from starsweep.arrays import Array
from starsweep.priors.distributions import Bounded, Cauchy, Distribution, LogUniform, Values

_BREAK_MASS = 0.5
_SLOPES = (1.3, 2.3)


@dataclass(frozen=True)
class Kroupa(Bounded, Distribution):
    """The initial mass function of Kroupa (2001), MNRAS 322, 231."""

    low: float = 0.08
    high: float = 100.0

    def __post_init__(self) -> None:
        self._require(0 < self.low < self.high < inf, "it needs 0 < low < high, both finite")

    @cached_property
    def _counts(self) -> tuple[float, float]:
        """The integral of the unscaled density from the break to `low`, and over the support."""
        mass = np.array(self.support) / _BREAK_MASS
        power = 1 - np.where(mass < 1, *_SLOPES)
        first, last = (mass**power - 1) / power
        return first, last - first

    def _log_density(self, x: Array, star: Values) -> Array:
        log_mass = np.log(x / _BREAK_MASS)
        log_norm = np.log(self._counts[1] * _BREAK_MASS)
        return np.asarray(-np.where(log_mass < 0, *_SLOPES) * log_mass - log_norm)

    def quantile(self, share: Array) -> Array:
        count = self._counts[0] + share * self._counts[1]
        power = 1 - np.where(count < 0, *_SLOPES)
        return np.asarray(_BREAK_MASS * (1 + power * count) ** (1 / power))

    def proposal(self, low: float, high: float) -> Distribution:
        return LogUniform(low, high)


@dataclass(frozen=True)
class SlowRotation(Bounded):
    """Broadening (km/s) that is flat, then falls by a sigmoid: sooner for giants (log g < 3.5)."""

    giants: float = 7.0
    dwarfs: float = 10.0
    low: float = 0.0
    high: float = 15.0

    def _log_density(self, x: Array, star: Values) -> Array:
        knees = np.array([self.giants, self.dwarfs])
        areas = np.logaddexp(0, knees - self.low) - np.logaddexp(0, knees - self.high)
        kind = (star["logg"] >= 3.5).astype(int)
        return np.asarray(-np.logaddexp(0, x - knees[kind]) - np.log(areas)[kind])


@dataclass(frozen=True)
class TypicalAlpha(Bounded):
    """[α/Fe] near the Galaxy's sequence, with tails that allow any star.

    A Cauchy peak at 0.02 ± 0.05 for [Fe/H] ≥ 0 moves evenly to 0.32 ± 0.1 at −1 and below.
    """

    low: float = -0.2
    high: float = 0.6

    def _terms(self, star: Values) -> tuple[Array, Array, Array, Array]:
        poor = np.clip(-star["feh_initial" if "feh_initial" in star else "feh"], 0, 1)
        centre, scale = 0.02 + 0.3 * poor, 0.05 + 0.05 * poor
        first, last = (np.arctan((end - centre) / scale) for end in self.support)
        return centre, scale, first, last - first

    def _log_density(self, x: Array, star: Values) -> Array:
        centre, scale, _, span = self._terms(star)
        return np.asarray(-np.log((scale + np.square(x - centre) / scale) * span))

    def quantile(self, share: Array, star: Values) -> Array:
        centre, scale, first, span = self._terms(star)
        return np.asarray(centre + scale * np.tan(first + share * span))

    def from_normal(self, normal: Array, star: Values) -> Array:
        return self.quantile(ndtr(normal), star)


VELOCITY_DIFFERENCE = Cauchy(0.0, 20.0, -300.0, 300.0)  # km/s, between the stars of a binary
