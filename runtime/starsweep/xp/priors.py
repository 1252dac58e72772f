"""What is believed of a star before its BP/RP spectrum is seen."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.models.domain import Domain
from starsweep.priors.distributions import (
    Coordinates,
    Fixed,
    Gaussian,
    LogUniform,
    Prior,
    Tabulated,
    Uniform,
)
from starsweep.priors.dust import TypicalDust
from starsweep.priors.galaxy import FARTHEST, Galaxy, number_densities
from starsweep.settings import Settings
from starsweep.xp.labels import COORDINATES, USUAL_RV, as_coordinate
from starsweep.xp.newton import Space

DERIVED = ("distance", "parallax", "radius", "luminosity")
FREE_RV = Uniform(2.3, 5.5)
MOCK_FEH = Gaussian(-0.5, 1.1, -2.5, 0.5)
MOCK_AV = Tabulated([0, 0.9999, 1, 10], [0.2775, 0.2775, 0.0803, 0.0803])  # 28% are under 1
# Share, mean and σ of the thin disc, the thick disc and the halo. The halo's share is generous, so
# that stars that were picked for being rare are not pulled in.
_POPULATIONS = ((0.78, -0.05, 0.22), (0.13, -0.55, 0.35), (0.09, -1.6, 0.9))
_MOCK_TILT, _MOCK_BRIGHTEST = 0.6, 5.0  # solar luminosities


def mock_log_weight(luminosity: Array) -> Array:
    """How much commoner a star is in the simulations than in a volume."""
    return np.asarray(_MOCK_TILT * np.log(np.minimum(luminosity, _MOCK_BRIGHTEST)))


@cache
def galactic_metallicities() -> Tabulated:
    feh = np.linspace(-5, 1, 241)
    parts = (share * np.exp(Gaussian(*rest).log_density(feh, {})) for share, *rest in _POPULATIONS)
    return Tabulated(feh.tolist(), np.sum(list(parts), axis=0).tolist())


@cache
def _galactic_distances() -> Tabulated:
    """Averaged over the sky."""
    distance, places = np.geomspace(0.1, FARTHEST, 200), np.arange(150) + 0.5
    sky = zip(places * 137.508 % 360, np.degrees(np.arcsin(2 * places / 150 - 1)), strict=True)
    density = sum(number_densities(ra, dec, distance).sum(axis=0) for ra, dec in sky)
    return Tabulated(distance.tolist(), (density * distance**2).tolist())


def _defaults(preset: str) -> dict[str, Prior]:
    if preset == "mock":
        return {"feh": MOCK_FEH, "distance": LogUniform(1e-3, 1e7), "av": MOCK_AV}
    if preset != "default":
        raise StarsweepError(f"BP/RP alone takes the preset default or mock, not {preset}")
    return {"feh": galactic_metallicities(), "distance": _galactic_distances(), "av": TypicalDust()}


@dataclass(frozen=True)
class XpPriors:
    """They multiply the HR diagram."""

    settings: Settings
    domain: Domain

    @cached_property
    def stated(self) -> dict[str, Prior]:
        own = {n: p for n, p in self.settings.priors.items() if n in (*COORDINATES, *DERIVED)}
        for name in own.keys() & set(DERIVED):
            if isinstance(own[name], Fixed):
                raise StarsweepError(f"BP/RP alone cannot fix {name}; give it a narrow Gaussian")
        return _defaults(self.settings.preset) | {"rv": Fixed(USUAL_RV)} | own

    @cached_property
    def space(self) -> Space:
        limits = []
        for name in COORDINATES:
            (low, high), prior = self.domain.ranges[name], self.stated.get(name)
            if isinstance(prior, Galaxy):  # Its limits are a distance's until it meets a star.
                prior = prior.for_star(name, (0.0, 0.0))
            least, most = prior.support if prior else (low, high)
            if least > high or most < low:
                raise StarsweepError(
                    f"the prior on {name} allows only {least:g} to {most:g}, "
                    f"but the models cover {low:g} to {high:g}"
                )
            limits.append(as_coordinate(name, np.clip((least, most), low, high)))
        lows, highs = np.array(limits, float).T
        space = Space(lows, highs, self.domain)
        if not len(space.free):
            raise StarsweepError("every parameter is fixed, so there is nothing to fit")
        return space

    def for_star(self, coordinates: Coordinates, measured: Container[str]) -> dict[str, Prior]:
        """A star's own Av takes the place of any guess."""
        return {
            name: prior.for_star(name, coordinates)
            for name, prior in self.stated.items()
            if not isinstance(prior, Fixed) and not (name == "av" and name in measured)
        }


def log_prior(priors: Sequence[Mapping[str, Prior]], values: Mapping[str, Array]) -> Array:
    """Of values (n, m), under each star's priors. Stars that share one are taken together."""
    total = np.zeros(values["teff"].shape)
    groups: dict[tuple[str, int], list[int]] = {}
    for star, own in enumerate(priors):
        for name, prior in own.items():
            groups.setdefault((name, id(prior)), []).append(star)
    for (name, _), stars in groups.items():
        rows = slice(None) if len(stars) == len(priors) else stars
        part = {key: each[rows].ravel() for key, each in values.items()}
        total[rows] += priors[stars[0]][name].log_density(part[name], part).reshape(len(stars), -1)
    return total
