"""The shape of a Gaia BP/RP spectrum. How bright it is counts as a magnitude, with the others."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.stars import StarModel, atmosphere
from starsweep.likelihood.term import Call, Term, View
from starsweep.priors.distributions import Fixed
from starsweep.settings import Settings
from starsweep.star import Star
from starsweep.state import State
from starsweep.xp.comparison import Forward, Spectra
from starsweep.xp.ilium import POOR_FIT, Fit, Hints, Ilium
from starsweep.xp.labels import COORDINATES, labels_at
from starsweep.xp.models import XpModels
from starsweep.xp.priors import FREE_RV, XpPriors


@dataclass(frozen=True)
class FittedXp:
    """A spectrum after a first fit, which tells what errors the models have for such a star."""

    forward: Forward
    fit: Fit

    @classmethod
    def of(cls, star: Star, models: XpModels, settings: Settings) -> Self:
        assert star.xp
        rv, any_rv = settings.priors.get("rv"), "rv" in {*settings.priors, *star.measurements}
        priors = {"rv": rv if isinstance(rv, Fixed) else FREE_RV} if any_rv else {}
        space = XpPriors(Settings(priors=priors), models.manifest.domain).space
        forward, hints = (
            Forward(models, settings.uses_model_error),
            np.zeros((1, 1, len(COORDINATES))),
        )
        spectra = Spectra.stack([forward.observed(star.xp, star.g_magnitude[0])])
        return cls(forward, Ilium(forward, space).fit(spectra, Hints(hints, hints)))

    @property
    def magnitude(self) -> float:
        """The star's G."""
        counts = self.forward(labels_at(self.fit.best.points))[0]
        return float(self.fit.comparison.magnitude(self.fit.comparison.residuals(counts)[1]).item())


class XpTerm(Term):
    """Each trial star is scaled to the spectrum, whose counts sum to 1."""

    name = "xp"

    def __init__(self, star: StarModel, observed: FittedXp) -> None:
        self._star, self._forward, self._fit = star, observed.forward, observed.fit
        whitener = self._fit.comparison.whitener[0].astype(float)
        inverse_sigma = np.diag(whitener)[self._fit.comparison.spectra.valid[0]]
        self._log_norm = float(np.log(inverse_sigma / np.sqrt(2 * np.pi)).sum())

    def _labels(self, state: State, suffix: str) -> dict[str, Array]:
        return atmosphere(state, suffix) | {"av": state["av"], "rv": state["rv"]}

    def _shining(self, labels: Mapping[str, Array], luminosity: Array) -> Array:
        counts, correction = self._forward(labels)
        return np.asarray(counts * (luminosity * 10 ** (0.4 * correction))[:, None])

    def _counts(self, state: State) -> Array:
        """Of all the components together, shape (1, n, bands)."""
        total = sum(
            self._shining(
                self._labels(state, suffix), state["luminosity" + suffix] / state["luminosity"]
            )
            for suffix in self._star.suffixes
        )
        return np.asarray(total, np.float32)[None]

    def _chi_square(self, state: State) -> Array:
        misses = self._fit.comparison.residuals(self._counts(state))[0][0]
        return np.asarray(np.square(misses, dtype=float).sum(axis=1))

    def log_likelihood(self, state: State) -> Array:
        return self._log_norm - 0.5 * self._chi_square(state)

    def fits_poorly(self, best: State) -> bool:
        worst = max(self._fit.chi_square[0], self._chi_square(best)[0])
        return bool(worst > POOR_FIT * self._fit.freedom[0])

    def domains(self, state: State) -> Iterator[Call]:
        for suffix in self._star.suffixes:
            yield self._forward.models.manifest.domain, self._labels(state, suffix), suffix

    def view(self, best: State) -> View:
        instrument, comparison = self._forward.models.instrument, self._fit.comparison
        flux, model = comparison.side_by_side(self._counts(best))[:, 0] / instrument.area
        return {
            "wavelength": instrument.wavelength,
            "is_bp": instrument.is_bp.astype(float),
            "flux": flux,
            "model": model,
        }
