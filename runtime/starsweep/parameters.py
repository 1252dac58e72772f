"""Which quantities a fit samples, fixes or reports, and the prior on each."""

from collections.abc import Mapping, Sequence
from math import inf

from starsweep.errors import StarsweepError
from starsweep.forward.spectra import FASTEST_ROTATION
from starsweep.forward.stars import SECONDARY, FreeStar, Ranges, StarModel
from starsweep.priors.distributions import Distribution, Fixed, Gaussian, Prior, Uniform
from starsweep.priors.presets import preset_priors
from starsweep.priors.stellar import VELOCITY_DIFFERENCE, TypicalAlpha
from starsweep.proposals import FromPrior, Independent, Proposal
from starsweep.quantities import LABEL_ERRORS, QUANTITIES, untagged
from starsweep.settings import Settings
from starsweep.spectroscopy.pixels import FASTEST_STAR, Pixels
from starsweep.star import Star

_ANY_DISTANCE = (0.0, 1e8)  # pc
_RESOLUTIONS = (100.0, 1e6)
_HELD_WITHIN = 0.005
_NEED_TRACKS = {"feh_initial", "afe_initial", "mass_initial", "age", "eep"}
_LOGARITHMS = {"logg", "feh", "afe"}
_DISTANCES = {"distance", "parallax"}
_PLACE = {*_DISTANCES, "av", "rv", "vrad"}
_SIZES = {"radius", "luminosity", "mass", "numax", "delta_nu"}


def as_measurement(prior: Prior) -> tuple[float, float] | None:
    """The centre and half-width of a positive quantity's prior, if it is as firm as data."""
    low, high = prior.support
    if isinstance(prior, Gaussian):
        low, high = prior.mean - prior.sigma, prior.mean + prior.sigma
    return ((low + high) / 2, (high - low) / 2) if 0 < low <= high < 2 * low else None


def user_prior(settings: Settings, name: str) -> Prior | None:
    """A prior on `vrad` or `resolution` serves each spectrum that has none of its own."""
    return settings.priors.get(name, settings.priors.get(untagged(name)))


def highest_resolution(settings: Settings, tag: str) -> float | None:
    """The highest resolving power that the prior allows a spectrum; None if it has no prior."""
    prior = user_prior(settings, "resolution" + tag)
    if prior is None:
        return None
    tail = prior.mean + 6 * prior.sigma if isinstance(prior, Gaussian) else inf
    return min(prior.support[1], tail, _RESOLUTIONS[1])


class Parameters:
    """The parameters of a fit to `star`, whose usable spectra are `spectra`, keyed by tag.

    `free` has the limits of what is sampled, `fixed` the values of what is not, and `priors`
    every factor of the prior, on sampled and derived quantities alike.
    """

    def __init__(
        self,
        star: Star,
        model: StarModel,
        settings: Settings,
        spectra: Mapping[str, Pixels],
        bands: Sequence[str],
    ) -> None:
        self._star, self._model, self._settings = star, model, settings
        self._known = {*star.measured, *settings.priors}
        self._has_light, self._has_spectra = bool(bands), bool(spectra)
        self._sees_vmic = any("vmic" in each.emulator.card.labels for each in spectra.values())
        self.model_limits = self._model_limits(spectra)
        self.fixed: dict[str, float] = {}
        if "av" not in self.model_limits:
            self.fixed |= {"av": 0.0, "rv": 3.1}
        self.stated = self._chosen_priors()
        self.priors = {n: prior.for_star(n, star.coordinates) for n, prior in self.stated.items()}
        self.free: Ranges = {}
        for name, limits in self.model_limits.items():
            self._sample_or_fix(name, limits)
        for name, prior in self.priors.items():
            if isinstance(prior, Fixed):
                scale = 1.0 if name in _LOGARITHMS else abs(prior.value)
                self.priors[name] = Gaussian(prior.value, _HELD_WITHIN * (scale or 1.0))
        for term in star.terms:
            if lacking := [name for name in term.quantities if not self.has(name)]:
                raise StarsweepError(f"{term.name} needs {lacking[0]}, which this fit has not")

    def _model_limits(self, spectra: Mapping[str, Pixels]) -> Ranges:
        limits = dict(self._model.sampled)
        if isinstance(self._model, FreeStar):
            limits["radius"] = (1e-4, 1e5)
        else:
            limits["track_error"] = (-inf, inf)
        if self._has_light or self._known & {"av", "rv"}:
            dust = self._model.models.manifest.photometry.domain.ranges
            limits |= {"av": dust["av"], "rv": dust["rv"]}
        if self._has_light or (spectra and SECONDARY in self._model.suffixes):
            limits["colour_error"] = (-inf, inf)
        limits["distance"] = _ANY_DISTANCE
        for tag, pixels in spectra.items():
            limits |= dict.fromkeys(LABEL_ERRORS.values(), (-inf, inf))
            domain = pixels.emulator.card.domain
            limits |= {"vmic": domain.ranges["vmic"], **domain.further}
            limits["vbroad"] = (0.0, FASTEST_ROTATION - 1)
            limits["vrad" + tag] = (-FASTEST_STAR, FASTEST_STAR)
            if user_prior(self._settings, "resolution" + tag):
                limits["resolution" + tag] = (_RESOLUTIONS[0], pixels.resolution)
        return limits

    def has(self, name: str) -> bool:
        """Whether the fit has this quantity at all."""
        return name in self.model_limits or name in self._model.rules

    def _defaults(self) -> dict[str, Prior]:
        settings = self._settings
        found = preset_priors(settings.preset, has_coordinates=self._star.coordinates is not None)
        for name in self._star.measurements.keys() & {"av", "rv"}:
            del found[name]  # The star's own value takes the place of any guess.
        if not isinstance(self._model, FreeStar):
            del found["radius"]
        for name in ("feh", "afe"):
            if (prior := found.pop(name + "_initial", None)) and name not in settings.priors:
                found[name if isinstance(self._model, FreeStar) else name + "_initial"] = prior
        return found | self._model.discrepancy.priors() | {"vrad_difference": VELOCITY_DIFFERENCE}

    def _chosen_priors(self) -> dict[str, Prior]:
        on_tracks = not isinstance(self._model, FreeStar)
        if not on_tracks and (needing := self._known & _NEED_TRACKS):
            raise StarsweepError(f"{min(needing)} needs tracks, but this fit has a free atmosphere")
        defaults, chosen = self._defaults(), {}
        for name in dict.fromkeys([*self.model_limits, *defaults, *self._settings.priors]):
            prior = user_prior(self._settings, name) or defaults.get(untagged(name))
            if prior and self.has(name):
                chosen[name] = prior
        if on_tracks and self._model.models.tracks.surface_is_initial:
            for name in ("feh", "afe"):
                if name in chosen and name + "_initial" not in chosen:
                    chosen[name + "_initial"] = chosen.pop(name)
        return chosen

    def _sample_or_fix(self, name: str, limits: tuple[float, float]) -> None:
        prior = self.priors.get(name)
        support = prior.support if prior else limits
        low, high = max(support[0], limits[0]), min(support[1], limits[1])
        if low > high or (low == high and not isinstance(prior, Fixed)):
            raise StarsweepError(
                f"the prior on {name} allows only {support[0]:g} to {support[1]:g}, "
                f"but the models cover {limits[0]:g} to {limits[1]:g}"
            )
        if isinstance(prior, Fixed):
            self.fixed[name] = prior.value
            del self.priors[name]
        else:
            self.free[name] = (low, high)

    @property
    def limits(self) -> Ranges:
        return self.free | {name: (value, value) for name, value in self.fixed.items()}

    def blind_proposal(self, name: str) -> Proposal:
        """A proposal that knows nothing of the data."""
        prior = self.priors.get(name)
        if prior and prior.support == self.free[name]:
            if isinstance(prior, Gaussian) and name.endswith("_error"):
                return FromPrior(name, prior)
            if isinstance(prior, TypicalAlpha) and name.startswith("afe"):
                return FromPrior(name, prior)
        return Independent(name, self.spread(name))

    def spread(self, name: str) -> Distribution:
        """A distribution that covers all that the prior allows."""
        prior, limits = self.priors.get(name), self.free[name]
        return prior.proposal(*limits) if prior else Uniform(*limits)

    @property
    def reported(self) -> list[str]:
        """The quantities that the data can tell anything of; all, if there are no data."""
        measured, free_atmosphere = self._star.measured, isinstance(self._model, FreeStar)
        sees_star = self._has_light or self._has_spectra or bool(measured - _PLACE)
        has_data = sees_star or bool(measured)
        known = measured | {
            name for name, prior in self._settings.priors.items() if as_measurement(prior)
        }
        # The angular diameter, distance and radius are tied: any two give the third.
        angle = self._has_light or "angular_diameter" in known
        size = not free_atmosphere or bool(known & _SIZES)
        distance = bool(known & _DISTANCES) or not has_data
        hidden = {*self.fixed, *(n for n, prior in self.stated.items() if isinstance(prior, Fixed))}
        hidden |= set() if self._sees_vmic else {"vmic"}
        if angle + size + distance < 2:
            hidden |= set() if angle else {"angular_diameter"}
            hidden |= set() if size else _SIZES
            hidden |= set() if distance else _DISTANCES
        if has_data and not self._has_light:
            hidden |= {"av", "rv"} - measured
        if has_data and not sees_star:
            hidden |= QUANTITIES.keys() - _PLACE
        extras = [name for name in self.free if not name.endswith("_error")]
        extras += [name + SECONDARY for name in (*QUANTITIES, *extras)]
        return [
            name
            for name in dict.fromkeys([*QUANTITIES, *extras])
            if self.has(name) and name not in hidden
        ]
