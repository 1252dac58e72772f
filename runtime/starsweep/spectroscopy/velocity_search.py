"""A search of every radial velocity at once, by matched filters in Fourier space."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from starsweep.arrays import Array
from starsweep.forward.spectra import Modes, Spectrograph
from starsweep.models.emulators import SpectrumEmulator
from starsweep.spectroscopy.continuum import flat_likelihood
from starsweep.spectroscopy.pixels import Pixels
from starsweep.wavelengths import LIGHT_SPEED

_DWARFS = ((3900, 4.7), (4900, 4.5), (6200, 4.2), (7500, 4.0), (11_000, 4.0))
_KIEL_POINTS = (*_DWARFS, (4100, 1.2), (4900, 2.4))
_METALLICITIES = (-3.2, -1.8, 0.0)
_BROADENINGS = (3.0, 25.0, 90.0)  # km/s
_CONTINUUM_SCALE = 400.0  # km/s: broader features are left to the continuum
_CREDIBLE = 40.0  # Δχ² from the best velocity, beyond which none can matter
_STRONG = 150.0
_MODEL_ERROR = 0.03
_OVERSAMPLING = 4


@dataclass(frozen=True)
class VelocitySearch:
    """`score` is the χ² that the best template gains at each of the rising `velocities` (km/s)."""

    velocities: Array
    score: Array
    labels: dict[str, float]  # of the best template
    vbroad: float
    line_width: float  # km/s

    @property
    def best(self) -> float:
        return float(self.velocities[self.score.argmax()])

    @property
    def credible(self) -> tuple[float, float]:
        """The range of all velocities that might be right."""
        candidates = self.velocities[self.score > self.score.max() - _CREDIBLE]
        return float(candidates[0]), float(candidates[-1])

    @property
    def found_lines(self) -> bool:
        """Whether there is a clear peak, and only one."""
        low, high = self.credible
        return bool(self.score.max() > _CREDIBLE and high - low < 8 * self.line_width)

    @property
    def is_strong(self) -> bool:
        """Whether the peak is so strong that the likelihood near it is roughly Gaussian."""
        return bool(self.score.max() > _STRONG)

    @property
    def is_clear(self) -> bool:
        return self.found_lines and self.is_strong


@lru_cache(maxsize=8)
def _templates(emulator: SpectrumEmulator) -> tuple[dict[str, Array], Array]:
    teff, logg, feh = np.array([(*point, z) for point in _KIEL_POINTS for z in _METALLICITIES]).T
    wanted = {"teff": teff, "logg": logg, "feh": feh, "afe": 0.2 + 0 * feh, "vmic": 1.5 + 0 * feh}
    labels = emulator.card.domain.clip(wanted)
    return labels, emulator.coefficients(labels)


def _correlate(spectrograph: Spectrograph, values: Array, modes: Modes, *, size: int) -> Array:
    """Σ values × template over the pixels, for `size` even shifts of templates (..., modes)."""
    weights = fft.rfft((spectrograph.resampler.T @ values).astype(np.float32))
    return np.asarray(fft.irfft(weights * modes.conj(), size) * (size / spectrograph.basis.size))


def tabulate(spectrograph: Spectrograph, values: Array, modes: Modes, velocities: Array) -> Array:
    """Σ values × template over the pixels, for templates (..., modes): shape (..., velocities)."""
    basis = spectrograph.basis
    size = _OVERSAMPLING * basis.size
    table = _correlate(spectrograph, values, modes, size=size)
    shifts = LIGHT_SPEED * np.log1p(velocities / LIGHT_SPEED)
    cell, along = np.divmod(shifts * _OVERSAMPLING / basis.step, 1)
    below, above = (table[..., (cell.astype(int) + end) % size] for end in (0, 1))
    return np.asarray(below + along * (above - below))


def search_velocity(pixels: Pixels, low: float, high: float) -> VelocitySearch:
    """Search between two velocities in km/s."""
    pixels = pixels.covered(0, 0)
    spectrograph = Spectrograph(pixels.emulator, pixels.wavelength, pixels.sigma)
    basis, (labels, coefficients) = spectrograph.basis, _templates(pixels.emulator)
    flat = flat_likelihood(pixels, 7, _MODEL_ERROR)
    data = flat.data - flat.gain
    data = np.clip(data, *np.array([-8, 4]) * max(1.5 * np.median(np.abs(data)), 1))

    high_pass = -np.expm1(-0.5 * (_CONTINUUM_SCALE * basis.wavenumber) ** 2).astype(np.float32)
    filters = basis.rotation(np.array(_BROADENINGS)) * high_pass
    modes = spectrograph.rest_modes(coefficients)[:, None] * filters
    squares = fft.rfft(np.square(fft.irfft(modes, basis.size)))
    reach = LIGHT_SPEED * np.log1p(np.array([low, high]) / LIGHT_SPEED) / basis.step
    shifts = np.arange(np.floor(reach[0]) - 1, np.ceil(reach[1]) + 2).astype(int)
    match = _correlate(spectrograph, data * flat.gain, modes, size=basis.size)[..., shifts]
    power = _correlate(spectrograph, flat.gain**2, squares, size=basis.size)[..., shifts]
    gain = np.maximum(match, 0) ** 2 / np.maximum(power, 1e-4 * power.max(axis=-1, keepdims=True))

    # The errors may be wrong, so χ² is scaled by what the best template leaves.
    total = float(data @ data)
    unit = max(total - gain.max(), 1e-3 * total) / len(data) * pixels.correlation
    template, broadening, _ = np.unravel_index(gain.argmax(), gain.shape)
    return VelocitySearch(
        velocities=LIGHT_SPEED * np.expm1(shifts * basis.step / LIGHT_SPEED),
        score=gain.max(axis=(0, 1)).astype(float) / unit,
        labels={name: float(values[template]) for name, values in labels.items()},
        vbroad=_BROADENINGS[broadening],
        line_width=float(np.hypot(np.median(pixels.sigma), 0.5 * _BROADENINGS[broadening] + 2)),
    )
