"""Priors on the extinction Av, in magnitudes."""

import io
import warnings
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from scipy.special import log_ndtr

from starsweep.arrays import Array
from starsweep.errors import StarsweepError, needs_extra
from starsweep.priors.distributions import (
    Bounded,
    Cauchy,
    Coordinates,
    Distribution,
    Gaussian,
    Prior,
    Values,
)

# Av for a unit of each map: Schlafly & Finkbeiner (2011), which is 0.86 of SFD's own scale.
_AV_PER_UNIT = {"sfd": 0.86 * 3.1, "bayestar": 2.742}
_LEAST_SIGMA = {"sfd": 0.001, "bayestar": 0.03}
_DISTANCES = np.geomspace(10, 60_000, 120)  # pc


@dataclass(frozen=True)
class TypicalDust(Bounded):
    """Little dust near the Sun and more beyond, with a tail that allows any cloud.

    The density is ∝ (s + Av)⁻³, where s is 0.005 within the Local Bubble (60 pc), and then grows
    by 0.7 mag a kpc up to 1.5 kpc.
    """

    low: float = 0.0
    high: float = 10.0

    def _terms(self, distance: Array) -> tuple[Array, Array, Array]:
        scale = 0.005 + 0.7e-3 * (np.clip(distance, 60, 1500) - 60)
        first = 1 / np.square(scale + self.low)
        return scale, first, first - 1 / np.square(scale + self.high)

    def _log_density(self, x: Array, star: Values) -> Array:
        scale, _, span = self._terms(star["distance"])
        return np.asarray(np.log(2 / span) - 3 * np.log(scale + x))

    def quantile(self, share: Array, star: Values) -> Array:
        scale, first, span = self._terms(star["distance"])
        return np.asarray((first - share * span) ** -0.5 - scale)

    def proposal(self, low: float, high: float) -> Distribution:
        return Cauchy(0.0, 0.4, low, high)


@lru_cache(maxsize=2)
def _open_map(name: str, path: str | None) -> Any:
    try:
        # dustmaps prints its own page on a missing map, and warns of a file that it does not need.
        with needs_extra("dust"), redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Configuration file not found")
            if name == "sfd":
                from dustmaps.sfd import SFDQuery

                return SFDQuery(map_dir=path)
            from dustmaps.bayestar import BayestarQuery

            return BayestarQuery(map_fname=path, max_samples=1)
    except OSError as error:
        raise StarsweepError(
            f"cannot read the {name} dust map ({error}); fetch it with dustmaps.{name}.fetch(), "
            "give its path, or give the star's av"
        ) from error


@dataclass(frozen=True)
class DustMap(Prior):
    """A Gaussian of relative `width` about a map's value: SFD's total, or Bayestar's at the star.

    `path` is the map's folder (SFD) or file (Bayestar), if not where dustmaps keeps it.
    """

    map: Literal["sfd", "bayestar"] = "sfd"
    path: str | None = None
    width: float = 0.15

    def __post_init__(self) -> None:
        if self.map not in _AV_PER_UNIT or not self.width > 0:
            raise StarsweepError(f"{self}: map must be 'sfd' or 'bayestar', and width positive")

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def _log_density(self, x: Array, star: Values) -> Array:
        raise StarsweepError("a dust map is a prior only for a given star: call for_star first")

    def for_star(self, quantity: str, coordinates: Coordinates) -> Prior:
        if quantity != "av":
            raise StarsweepError(f"a dust map is a prior on av, not on {quantity}")
        if coordinates is None:
            raise StarsweepError("the dust map needs the star's ra and dec; or give the star's av")
        from astropy import units
        from astropy.coordinates import SkyCoord

        ra, dec = (np.full(len(_DISTANCES), angle) * units.deg for angle in coordinates)
        sightline = SkyCoord(ra, dec, distance=_DISTANCES * units.pc)
        options = {"mode": "best"} if self.map == "bayestar" else {}
        reddening = _open_map(self.map, self.path and str(self.path))(sightline, **options)
        av = _AV_PER_UNIT[self.map] * np.asarray(reddening, dtype=float)
        if not np.isfinite(av).all():
            raise StarsweepError(f"the {self.map} dust map does not cover ra, dec = {coordinates}")
        sigma = np.hypot(self.width * av, _LEAST_SIGMA[self.map])
        return Gaussian(av[0], sigma[0], low=0.0) if self.map == "sfd" else _Sightline(av, sigma)


@dataclass(frozen=True, eq=False)
class _Sightline(Prior):
    av: Array  # at `_DISTANCES`
    sigma: Array

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def _log_density(self, x: Array, star: Values) -> Array:
        mean, sigma = (np.interp(star["distance"], _DISTANCES, y) for y in (self.av, self.sigma))
        return np.asarray(-0.5 * ((x - mean) / sigma) ** 2 - np.log(sigma) - log_ndtr(mean / sigma))

    def proposal(self, low: float, high: float) -> Distribution:
        return Cauchy(0.0, float(self.av[-1]) + 0.05, low, high)
