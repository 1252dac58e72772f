"""A spectrum's exact likelihood, with its continuum marginalised."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.spectra import Component, Spectrograph, components, spectrum_labels
from starsweep.forward.stars import StarModel
from starsweep.likelihood.term import Call, Term, View
from starsweep.spectroscopy.continuum import PixelLikelihood
from starsweep.spectroscopy.pixels import Pixels
from starsweep.state import State
from starsweep.wavelengths import instrument_sigma

_CHUNK = 200_000  # pixels × stars: what fits in a core's cache
_ROUNDING = 0.005  # RMS, in ln L: not much more than single precision loses anyway
# A fit is poor if what it leaves, beyond the noise, is over this share of the lines it explains...
_POOR_SHARE = 0.5
_HARMLESS_MISFIT = 0.02  # ...and over this much of the continuum.


@dataclass(frozen=True)
class SpectrumTerm(Term):
    """`tag` ends the names of this spectrum's own parameters: "", "_2", "_3"..."""

    star: StarModel
    pixels: Pixels
    spectrograph: Spectrograph
    likelihood: PixelLikelihood
    tag: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", "spectrum" + self.tag)

    def _models(self, state: State) -> Iterator[Array]:
        """Normalised flux (pixels, stars), for a few of the stars at a time."""
        blur = None
        if (resolution := state.get("resolution" + self.tag)) is not None:
            blur = instrument_sigma(resolution) ** 2 - instrument_sigma(self.pixels.resolution) ** 2
        light = components(self.star, state, self.pixels.emulator, "vrad" + self.tag)
        rounding = _ROUNDING / float(np.linalg.norm(self.likelihood.gain))
        spectrograph, light = self.spectrograph.narrowed(light, rounding)
        step = max(8, _CHUNK // max(spectrograph.basis.size, len(self.pixels.flux)))
        for start in range(0, len(state["teff"]), step):
            rows = slice(start, start + step)
            some = (Component(*(part[rows] for part in each)) for each in light)
            yield spectrograph(*some, blur=None if blur is None else blur[rows])

    def log_likelihood(self, state: State) -> Array:
        return np.concatenate([self.likelihood(models) for models in self._models(state)])

    def domains(self, state: State) -> Iterator[Call]:
        for suffix in self.star.suffixes:
            yield self.pixels.emulator.card.domain, spectrum_labels(state, suffix), suffix
            # The photometry sets the ratio of two stars' light.
            if len(self.star.suffixes) > 1:
                domain = self.star.models.manifest.photometry.domain
                yield domain, self.star.photometry_labels(state, suffix), suffix

    def note(self) -> str:
        used = self.pixels.observed_wavelength
        given = np.concatenate([each.wavelength for each in self.pixels.spectra])
        first, last = used.min(), used.max()
        outside = np.count_nonzero((given < first - 1e-6) | (given > last + 1e-6))
        dropped = sum(each.dropped for each in self.pixels.spectra)
        changes = [f"fitted over {first:.0f}–{last:.0f} Å"]
        changes += [f"{outside} pixels beyond that left out"] if outside else []
        changes += [f"{dropped} bad or masked pixels left out"] if dropped else []
        if self.pixels.correlation > 1:
            resolution = instrument_sigma(1.0) / np.median(self.pixels.sigma)
            changes.append(f"smoothed to R = {resolution:.0f}")
        return f"{self.name} " + ", ".join(changes) if len(changes) > 1 else ""

    def view(self, best: State) -> View:
        model = next(self._models(best))[:, 0]
        continuum = self.likelihood.best_continuum(model)
        return {
            "wavelength": self.pixels.observed_wavelength,
            "flux": self.pixels.flux,
            "error": self.likelihood.sigma,
            "continuum": continuum,
            "model": continuum * model,
        }

    def fits_poorly(self, best: State) -> bool:
        view = self.view(best)
        # Squares are capped, so that a few spikes do not condemn a fit.
        misfit = np.square((view["flux"] - view["model"]) / view["continuum"])
        misfit = np.minimum(misfit, np.quantile(misfit, 0.995)).mean()
        noise = np.mean(np.square(self.pixels.noise / view["continuum"]))
        excess = misfit - noise * (1 + 5 * np.sqrt(2 / len(view["flux"])))
        lines = np.var(view["model"] / view["continuum"])
        return bool(excess > max(_POOR_SHARE**2 * lines, _HARMLESS_MISFIT**2, noise))
