"""A thin disc, thick disc and halo along the line of sight (Cargile et al. 2020)."""

from dataclasses import dataclass

import erfa
import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.priors.distributions import (
    Coordinates,
    Gaussian,
    Prior,
    Tabulated,
    Uniform,
    Values,
)

FARTHEST = 300_000.0  # pc, beyond the Galaxy's virial radius
YOUNGEST, OLDEST = 0.01, 14.0  # Gyr
_SUN_RADIUS, _SUN_HEIGHT = 8.2, 0.025  # kpc
_DISTANCES = np.append(0, np.geomspace(0.5, FARTHEST, 400))
_GAPS = np.diff(_DISTANCES)
_OLD_METALLICITIES = (Gaussian(-0.7, 0.4), Gaussian(-1.6, 0.5))
_METALLICITY_SPAN = 4.5  # dex


def _profiles(radius: Array, height: Array) -> Array:
    flattening = 0.8 - 0.6 * np.exp(1 - np.sqrt(radius**2 + height**2 + 6**2) / 6)
    halo = (radius**2 + (height / flattening) ** 2 + 0.5**2) ** (-4.2 / 2)
    thin, thick = (np.exp(-radius / r - np.abs(height) / z) for r, z in ((2.6, 0.3), (2.0, 0.9)))
    return np.array([thin, thick, halo])


def number_densities(ra: float, dec: float, distance: Array) -> Array:
    """Stars per volume in each component, shape (3, n); the thin disc has 1 at the Sun."""
    longitude, latitude = erfa.icrs2g(np.radians(ra), np.radians(dec))
    x, y, z = np.outer(erfa.s2c(longitude, latitude), distance / 1000)
    local = _profiles(np.array([_SUN_RADIUS]), np.array([_SUN_HEIGHT]))
    shares = np.array([[1.0], [0.04], [0.005]])
    return np.asarray(shares * _profiles(np.hypot(_SUN_RADIUS - x, y), z + _SUN_HEIGHT) / local)


@dataclass(frozen=True)
class Galaxy(Prior):
    """For `distance`, `age` or `feh`. `youngest` (Gyr) is where the ages start.

    `thin_feh` is the thin disc's mean and σ, and a share of `strays` may have any [Fe/H].
    `halo_strays` replaces that share for the halo.
    """

    youngest: float = YOUNGEST
    thin_feh: tuple[float, float] = (-0.2, 0.3)
    strays: float = 0.0
    halo_strays: float | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.strays < 1 and 0 <= (self.halo_strays or 0) < 1):
            raise StarsweepError(f"{self}: strays must be a share from 0 to under 1")

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, FARTHEST

    def _log_density(self, x: Array, star: Values) -> Array:
        raise StarsweepError("the Galaxy is a prior only for a given star: call for_star first")

    def for_star(self, quantity: str, coordinates: Coordinates) -> Prior:
        if quantity not in ("distance", "age", "feh", "feh_initial"):
            raise StarsweepError(f"the Galaxy is a prior on distance, age or feh, not {quantity}")
        if coordinates is None:
            raise StarsweepError(f"the Galaxy prior on {quantity} needs the star's ra and dec")
        densities = number_densities(*coordinates, _DISTANCES)
        if quantity == "distance":
            return Tabulated(_DISTANCES.tolist(), densities.sum(axis=0) * _DISTANCES**2)
        span = (self.youngest, OLDEST)
        ages = (Uniform(*span), Gaussian(10, 2, *span), Gaussian(12, 2, *span))
        metals = () if quantity == "age" else (Gaussian(*self.thin_feh), *_OLD_METALLICITIES)
        in_halo = self.strays if self.halo_strays is None else self.halo_strays
        strays = np.c_[[self.strays, self.strays, in_halo]]
        return _Populations(densities / densities.sum(axis=0), ages, metals, strays)


@dataclass(frozen=True, eq=False)
class _Populations(Prior):
    """Age given the distance, or if there are `metals`, [Fe/H] given both."""

    shares: Array  # (3, distances)
    ages: tuple[Prior, ...]
    metals: tuple[Prior, ...]
    strays: Array  # (3, 1)

    @property
    def support(self) -> tuple[float, float]:
        return (-np.inf, np.inf) if self.metals else self.ages[0].support

    def _log_density(self, x: Array, star: Values) -> Array:
        # Searching for the cell is most of an interpolation's cost, so it is done once.
        cell = np.searchsorted(_DISTANCES[1:-1], star["distance"])
        along = (star["distance"] - _DISTANCES[cell]) / _GAPS[cell]
        shares = self.shares.take(cell, axis=1)
        shares += along.clip(0, 1) * np.diff(self.shares).take(cell, axis=1)
        if not self.metals or "age" in star:
            age = np.clip(star["age"], *self.ages[0].support)
            shares *= np.exp([each.log_density(age, star) for each in self.ages])
        if not self.metals:
            return np.asarray(np.log(shares.sum(axis=0)))
        densities = np.exp([each.log_density(x, star) for each in self.metals])
        densities = (1 - self.strays) * densities + self.strays / _METALLICITY_SPAN
        return np.asarray(np.log((shares * densities).sum(axis=0) / shares.sum(axis=0)))
