"""What a survey like H3 (Conroy et al. 2019) would see of given stars."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.forward.spectra import Spectrograph, components, spectrum_labels
from starsweep.forward.stars import StarModel
from starsweep.models.emulators import SpectrumEmulator
from starsweep.spectrum import Spectrum
from starsweep.star import Star
from starsweep.state import State
from starsweep.wavelengths import LIGHT_SPEED, instrument_sigma

BAND_ERRORS = {
    **dict.fromkeys(("PS_g", "PS_r", "PS_i", "PS_z"), 0.01),
    **dict.fromkeys(("GaiaDR3_G", "GaiaDR3_BP", "GaiaDR3_RP"), 0.003),
    **dict.fromkeys(("2MASS_J", "2MASS_H", "2MASS_Ks", "WISE_W1", "WISE_W2"), 0.03),
}
_MARGIN = 1250.0  # km/s, left at each end of the emulator's range for shifts and broadening


@dataclass(frozen=True)
class Telescope:
    """`snr` is per pixel, and 0 takes no spectrum. `parallax_error` is in mas.

    `window` (Å) is by default all that the emulator covers at any velocity of the default prior.
    """

    model: StarModel
    snr: float
    parallax_error: float = 0.04
    pixels: int = 3000
    resolution: float = 32_000
    window: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.snr <= 1e5:
            raise StarsweepError(f"the S/N must be between 0 and 100,000, not {self.snr}")
        if not self.bands:
            raise StarsweepError(f"mocks need models with some of {', '.join(BAND_ERRORS)}")

    @cached_property
    def emulator(self) -> SpectrumEmulator | None:
        return self.model.discrepancy.emulators[0] if self.snr else None

    @cached_property
    def bands(self) -> list[str]:
        return [band for band in BAND_ERRORS if band in self.model.models.photometry.bands]

    @cached_property
    def _spectrograph(self) -> tuple[Array, float, Spectrograph]:
        assert self.emulator
        card = self.emulator.card
        window = self.window or np.multiply(card.window, 1 + np.r_[_MARGIN, -_MARGIN] / LIGHT_SPEED)
        if window[0] >= window[1]:
            raise StarsweepError("the models' range is too narrow for mock spectra")
        wavelength = np.linspace(window[0], window[1], self.pixels)
        resolution = min(self.resolution, card.resolution)
        sigma = instrument_sigma(np.full(self.pixels, resolution))
        return wavelength, resolution, Spectrograph(self.emulator, wavelength, sigma)

    def measure(self, stars: State, rng: np.random.Generator | None) -> State:
        """The stars with `observed_magnitudes` (n, bands) and `observed_parallax` (n,).

        Magnitudes also scatter by the floors that a fit assumes. With no `rng` there is no noise.
        """
        columns = [self.model.models.photometry.bands.index(band) for band in self.bands]
        magnitudes = stars["absolute_magnitudes"][:, columns] + stars["distance_modulus"][:, None]
        floor, parallax = self.model.discrepancy.floor, stars["parallax"]
        if rng:
            scatter = [np.hypot(BAND_ERRORS[band], floor(band)) for band in self.bands]
            magnitudes = rng.normal(magnitudes, scatter)
            parallax = rng.normal(parallax, self.parallax_error)
        observed = {"observed_magnitudes": magnitudes, "observed_parallax": parallax}
        return self.model.state(stars | observed)

    def _spectrum(self, star: State, name: str, rng: np.random.Generator | None) -> Spectrum:
        assert self.emulator
        card = self.emulator.card
        if not all(card.domain.contains(spectrum_labels(star, s))[0] for s in self.model.suffixes):
            raise StarsweepError(f"{name} is outside the spectrum emulator's range")
        wavelength, resolution, spectrograph = self._spectrograph
        flux = spectrograph(*components(self.model, star, self.emulator, "vrad"))[:, 0]
        error = np.full(self.pixels, 1 / self.snr)
        if rng:
            shape = self.emulator.error_shape_at(wavelength, star["vrad"][0])
            wrong = self.model.discrepancy.card.pixels**2 * np.mean(np.square(1 - flux))
            flux = rng.normal(flux, np.sqrt(error**2 + wrong * shape))
        return Spectrum(
            wavelength, flux, error, resolution=resolution, medium=card.medium, name=name
        )

    def record(self, star: State, name: str, rng: np.random.Generator | None) -> Star:
        """All the data of one measured star."""
        magnitudes = zip(self.bands, star["observed_magnitudes"][0].tolist(), strict=True)
        return Star(
            name=name,
            spectra=[self._spectrum(star, name, rng)] if self.emulator else [],
            photometry={band: (magnitude, BAND_ERRORS[band]) for band, magnitude in magnitudes},
            parallax=(float(star["observed_parallax"][0]), self.parallax_error),
        )

    def observe(
        self, values: Mapping[str, float], rng: np.random.Generator | None, name: str = "mock"
    ) -> tuple[Star, State]:
        """The data and state of a star with these parameters, and the models' mean errors."""
        usual = {"rv": 3.1, **dict.fromkeys(self.model.discrepancy.priors(), 0.0)}
        state = self.model.state({key: np.array([x]) for key, x in {**usual, **values}.items()})
        for suffix in self.model.suffixes:
            labels = self.model.photometry_labels(state, suffix)
            if not self.model.models.manifest.photometry.domain.contains(labels)[0]:
                raise StarsweepError(f"{name} is outside the models' range")
        return self.record(self.measure(state, rng), name, rng), state
