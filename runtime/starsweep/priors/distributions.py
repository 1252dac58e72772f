"""Priors that depend on nothing but their own quantity."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from starsweep.arrays import Array
from starsweep.errors import StarsweepError

Values = Mapping[str, Array]
Coordinates = tuple[float, float] | None


class Prior(ABC):
    """A density that is zero outside `support`. It may depend on the star's other quantities."""

    @property
    @abstractmethod
    def support(self) -> tuple[float, float]: ...

    @abstractmethod
    def _log_density(self, x: Array, star: Values) -> Array:
        """Inside the support. It need not be normalised, but must be equally so for all stars."""

    def log_density(self, x: Array, star: Values) -> Array:
        low, high = self.support
        return np.where((x >= low) & (x <= high), self._log_density(x, star), -inf)

    def proposal(self, low: float, high: float) -> Distribution:
        """What to draw trial values from, between limits that lie inside the support."""
        return Uniform(low, high)

    def for_star(self, quantity: str, coordinates: Coordinates) -> Prior:
        """The prior on `quantity` for a star at (ra, dec) in degrees."""
        return self


class Distribution(Prior):
    """A normalised prior that can be drawn from."""

    @abstractmethod
    def quantile(self, share: Array) -> Array: ...


class Bounded(Prior):
    """A prior whose fields `low` and `high` are its support."""

    low: float
    high: float

    def __post_init__(self) -> None:
        self._require(self.low < self.high, "low must be less than high")

    def _require(self, condition: object, cause: str) -> None:
        if not condition:
            raise StarsweepError(f"{self}: {cause}")

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class Fixed(Prior):
    """One value. A quantity that is derived, not sampled, is held to within 0.5% or 0.005 dex."""

    value: float

    def __post_init__(self) -> None:
        if not np.isfinite(self.value):
            raise StarsweepError(f"{self}: the value must be finite")

    @property
    def support(self) -> tuple[float, float]:
        return self.value, self.value

    def _log_density(self, x: Array, star: Values) -> Array:
        return np.zeros_like(x)


@dataclass(frozen=True)
class Uniform(Bounded, Distribution):
    low: float
    high: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(np.isfinite(self.high - self.low), "the limits must be finite")

    def _log_density(self, x: Array, star: Values) -> Array:
        return np.asarray(-np.log(self.high - self.low))

    def quantile(self, share: Array) -> Array:
        return self.low + share * (self.high - self.low)


@dataclass(frozen=True)
class LogUniform(Bounded, Distribution):
    low: float
    high: float

    def __post_init__(self) -> None:
        self._require(0 < self.low < self.high < inf, "it needs 0 < low < high, both finite")

    def _log_density(self, x: Array, star: Values) -> Array:
        return np.asarray(-np.log(x * np.log(self.high / self.low)))

    def quantile(self, share: Array) -> Array:
        return np.asarray(self.low * np.exp(share * np.log(self.high / self.low)))

    def proposal(self, low: float, high: float) -> Distribution:
        return LogUniform(low, high)


@dataclass(frozen=True)
class Gaussian(Bounded, Distribution):
    """A normal distribution, truncated if `low` or `high` is given."""

    mean: float
    sigma: float
    low: float = -inf
    high: float = inf

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(0 < self.sigma < inf, "sigma must be positive")
        self._require(np.isfinite(self.mean), "the mean must be finite")

    @cached_property
    def _tail(self) -> tuple[float, float, float]:
        """A sign that puts the support in the precise lower tail; ln Φ at its start; ln mass."""
        sign = -1.0 if self.low > self.mean else 1.0
        start, end = np.sort(log_ndtr(sign * (np.array(self.support) - self.mean) / self.sigma))
        return sign, start, end + np.log(-np.expm1(start - end))

    def _log_density(self, x: Array, star: Values) -> Array:
        log_norm = self._tail[2] + np.log(self.sigma * np.sqrt(2 * np.pi))
        return np.asarray(-0.5 * np.square((x - self.mean) / self.sigma) - log_norm)

    def quantile(self, share: Array) -> Array:
        sign, start, log_mass = self._tail
        below = np.logaddexp(start, log_mass + np.log(share if sign > 0 else 1 - share))
        return np.asarray(self.mean + sign * self.sigma * ndtri_exp(np.minimum(below, 0)))

    def from_normal(self, normal: Array, star: Values) -> Array:
        """The values that have the same ranks as these standard normal numbers."""
        if self.support == (-inf, inf):
            return self.mean + self.sigma * normal
        return self.quantile(ndtr(normal))

    def proposal(self, low: float, high: float) -> Distribution:
        return replace(self, sigma=2 * self.sigma, low=low, high=high)


@dataclass(frozen=True)
class Cauchy(Bounded, Distribution):
    """A peak with heavy tails, truncated."""

    centre: float
    scale: float
    low: float
    high: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(0 < self.scale < inf, "scale must be positive")

    @cached_property
    def _angles(self) -> tuple[float, float]:
        first, last = np.arctan((np.array(self.support) - self.centre) / self.scale)
        return first, last - first

    def _log_density(self, x: Array, star: Values) -> Array:
        spread = 1 + np.square((x - self.centre) / self.scale)
        return np.asarray(-np.log(spread * (self.scale * self._angles[1])))

    def quantile(self, share: Array) -> Array:
        return self.centre + self.scale * np.tan(self._angles[0] + share * self._angles[1])

    def proposal(self, low: float, high: float) -> Distribution:
        return replace(self, low=low, high=high)


@dataclass(frozen=True)
class Tabulated(Distribution):
    """A `density` at rising `values`, joined by straight lines and zero beyond the ends."""

    values: Sequence[float]
    density: Sequence[float]

    def __post_init__(self) -> None:
        values, density = np.array(self.values, dtype=float), np.array(self.density, dtype=float)
        if values.ndim != 1 or len(values) < 2 or values.shape != density.shape:
            raise StarsweepError("a tabulated prior needs two or more values, each with a density")
        if not (np.isfinite(values).all() and np.all(np.diff(values) > 0)):
            raise StarsweepError("the values of a tabulated prior must be finite and rising")
        if not (density.min() >= 0 and 0 < density.max() < inf):
            raise StarsweepError("a tabulated density must be finite, not negative, and not all 0")
        object.__setattr__(self, "values", tuple(values.tolist()))
        object.__setattr__(self, "density", tuple(density.tolist()))

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        x, density = np.array(self.values), np.array(self.density)
        below = np.append(0, np.cumsum(np.diff(x) * (density[1:] + density[:-1]) / 2))
        return x, density / below[-1], below / below[-1]

    @property
    def support(self) -> tuple[float, float]:
        return self.values[0], self.values[-1]

    def _log_density(self, x: Array, star: Values) -> Array:
        return np.asarray(np.log(np.interp(x, *self._table[:2])))

    def quantile(self, share: Array) -> Array:
        x, density, below = self._table
        cell = np.clip(np.searchsorted(below, share) - 1, 0, len(x) - 2)
        start, area = density[cell], share - below[cell]
        slope = (density[cell + 1] - start) / (x[cell + 1] - x[cell])
        end = np.sqrt(np.maximum(start**2 + 2 * slope * area, 0))
        return np.asarray(x[cell] + 2 * area / np.maximum(start + end, 1e-300))

    def proposal(self, low: float, high: float) -> Distribution:
        x, density, _ = self._table
        knots = np.r_[low, x[(x > low) & (x < high)], high]
        # The root flattens the table, so that data can pull a fit into its thin parts.
        return Tabulated(knots.tolist(), (np.sqrt(np.interp(knots, x, density)) + 1e-300).tolist())


@dataclass(frozen=True)
class Function(Bounded):
    """Any function from an array of values to the natural log of their density."""

    function: Callable[[Any], Any]
    low: float = -inf
    high: float = inf

    def _log_density(self, x: Array, star: Values) -> Array:
        inside = (x >= self.low) & (x <= self.high) & np.isfinite(x)
        result = np.full(x.shape, -inf)
        try:
            result[inside] = self.function(x[inside])
        except (TypeError, ValueError) as error:
            raise StarsweepError(
                f"{self}: it must take an array and give one of the same shape ({error})"
            ) from error
        self._require(np.all(result < inf), "it gave NaN or +inf; give -inf for impossible values")
        return result
