"""From a star to normalised flux on observed pixels.

The emulator's basis is Fourier-transformed once. Rotation, the instrument and the Doppler shift
are then one multiplication, and the step to the observed pixels is one sparse matrix.
"""

import copy
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse, special

from starsweep.arrays import Array
from starsweep.forward.stars import StarModel
from starsweep.models.emulators import SpectrumEmulator
from starsweep.models.model_set import ModelSet
from starsweep.quantities import FURTHER_LABELS, LABEL_ERRORS
from starsweep.state import State
from starsweep.wavelengths import LIGHT_SPEED, instrument_sigma, velocity_scale

Modes = NDArray[np.complexfloating[Any]]

FASTEST_ROTATION = 400.0  # km/s
_LIMB_DARKENING = 0.6
_LINE_WIDTH = 6.0  # km/s: rotation well below this barely shows
_KERNELS = 512
_PADDING = 128  # pixels
_PHASE_BLOCK = 64


def width_of(vbroad: Array | float) -> Array:
    """A measure of broadening in which spectra change at an even pace, down to zero."""
    return np.asarray(0.5 * np.log1p(np.square(np.divide(vbroad, _LINE_WIDTH))))


def vbroad_of(width: Array | float) -> Array:
    return np.asarray(_LINE_WIDTH * np.sqrt(np.expm1(2 * np.maximum(width, 0))))


def _rotation_transfer(x: Array) -> Array:
    """The transform of Gray's rotation profile, at x = wavenumber × v sin i."""
    x = np.maximum(x, 1e-6)
    disc, limb = special.j1(x) / x, special.spherical_jn(1, x) / x
    mixed = (1 - _LIMB_DARKENING) * disc + _LIMB_DARKENING * limb
    return np.asarray(2 * mixed / (1 - _LIMB_DARKENING / 3))


class FourierBasis:
    """An emulator's basis in Fourier space. `start` and `step` are in km/s of c ln λ."""

    def __init__(self, emulator: SpectrumEmulator) -> None:
        basis, scale = emulator.basis, velocity_scale(emulator.wavelength)
        self.start, self.end = float(scale[0]), float(scale[-1])
        self.step = (self.end - self.start) / (len(scale) - 1)
        self.size = fft.next_fast_len(len(scale) + _PADDING, real=True)
        self.modes = self.transform(basis)
        self.wavenumber: Array = 2 * np.pi * fft.rfftfreq(self.size, self.step)
        self._width_step = float(width_of(FASTEST_ROTATION)) / (_KERNELS - 1)
        x = np.outer(vbroad_of(self._width_step * np.arange(_KERNELS + 1)), self.wavenumber)
        table = np.sinh(np.linspace(0, np.arcsinh(x.max()), 8192))
        self._kernels = np.interp(x, table, _rotation_transfer(table)).astype(np.float32)

    def transform(self, spectra: Array) -> Modes:
        """From the emulator's pixels (n, pixels) to modes (n, modes)."""
        # A smooth bridge from the last pixel round to the first leaves no jump to ring.
        blend = np.sin(np.linspace(0, np.pi / 2, self.size - spectra.shape[1])) ** 2
        bridge = spectra[:, -1:] * (1 - blend) + spectra[:, :1] * blend
        return np.asarray(fft.rfft(np.hstack([spectra, bridge], dtype=np.float32)))

    def rotation(self, vbroad: Array) -> Array:
        """Transfer functions, shape (n, modes)."""
        position = width_of(vbroad) / self._width_step
        below = np.minimum(position.astype(int), _KERNELS - 1)
        lower, result = self._kernels[below], self._kernels[below + 1]
        result -= lower
        result *= (position - below).astype(np.float32)[:, None]
        result += lower
        return np.asarray(result)

    def doppler(self, vrad: Array) -> Modes:
        """Phase factors (n, modes) for λ → λ (1 + v/c), each a product of a coarse and a fine."""
        angle = -1j * self.wavenumber[1] * LIGHT_SPEED * np.log1p(vrad / LIGHT_SPEED)[:, None]
        count = len(self.wavenumber)
        coarse = np.exp(angle * np.arange(0, count, _PHASE_BLOCK)).astype(np.complex64)
        fine = np.exp(angle * np.arange(_PHASE_BLOCK)).astype(np.complex64)
        return np.asarray((coarse[:, :, None] * fine[:, None]).reshape(len(vrad), -1)[:, :count])


fourier_basis = lru_cache(maxsize=8)(FourierBasis)


def _rows(weights: Array, columns: Array, size: int) -> Any:
    """A sparse matrix from (rows, taps) weights, wrapping round as the transform does."""
    starts = np.arange(len(weights) + 1) * weights.shape[1]
    entries = (weights.astype(np.float32).ravel(), columns.astype(int).ravel() % size, starts)
    return sparse.csr_array(entries, shape=(len(weights), size))


def _resampler(position: Array, variance: Array, size: int) -> Any:
    """Cubic B-spline values at fractional pixels, after a blur of `variance` (pixels²) at each."""
    cell, t = np.divmod(position, 1)
    spline = np.column_stack([(1 - t) ** 3, 4 - 6 * t**2 + 3 * t**3, 0 * t, t**3]) / 6
    spline[:, 2] = 1 - spline.sum(axis=1)
    reach = int(np.ceil(4 * np.sqrt(variance.max()) + 1)) if variance.max() > 1e-4 else 0
    # The discrete Gaussian has the exact variance even when it is narrower than a pixel.
    blur = special.ive(np.arange(-reach, reach + 1), variance[:, None])
    blur /= blur.sum(axis=1, keepdims=True)
    weights = np.zeros((len(position), 2 * reach + 4))
    for tap in range(4):
        weights[:, tap : tap + blur.shape[1]] += spline[:, tap, None] * blur
    return _rows(weights, cell[:, None] + np.arange(-reach - 1, reach + 3), size)


class Component(NamedTuple):
    """One star's light: `coefficients` (n, k), and velocities (n,) in km/s."""

    coefficients: Array
    vrad: Array
    vbroad: Array


class Spectrograph:
    """Observes the emulator's spectra at `wavelength`, with a line spread of `sigma` km/s.

    Both have shape (pixels,). The wavelengths are in the emulator's medium, and no σ is below
    the emulator's own.
    """

    def __init__(self, emulator: SpectrumEmulator, wavelength: Array, sigma: Array) -> None:
        self.basis = basis = fourier_basis(emulator)
        extra = np.maximum(sigma**2 - instrument_sigma(emulator.card.resolution) ** 2, 0)
        spline_response = (2 + np.cos(basis.wavenumber * basis.step)) / 3
        transfer = np.exp(-0.5 * extra.min() * basis.wavenumber**2) / spline_response
        # Denormal numbers would slow every product with these modes a hundredfold.
        self._line_spread = np.where(transfer > 1e-9, transfer, 0).astype(np.float32)
        self.modes: Modes = basis.modes * self._line_spread
        position = (velocity_scale(wavelength) - basis.start) / basis.step
        self.resampler = _resampler(position, (extra - extra.min()) / basis.step**2, basis.size)

    def rest_modes(self, coefficients: Array) -> Modes:
        """Shape (n, modes). A real product is four times as quick as a complex one."""
        real = coefficients.astype(np.float32, copy=False) @ self.modes.view(np.float32)
        return np.asarray(real.view(np.complex64))

    def narrowed(self, light: list[Component], rounding: float) -> tuple[Self, list[Component]]:
        """The same spectra from fewer coefficients: many alike stars span little of the basis.

        `rounding` is the RMS of the flux that may be lost.
        """
        every = np.vstack([each.coefficients for each in light], dtype=float)
        if len(every) < 2 * every.shape[1]:
            return self, light
        powers, directions = np.linalg.eigh(every.T @ every / len(every) / self.basis.size)
        kept = directions[:, np.cumsum(powers) > rounding**2].astype(np.float32)
        other = copy.copy(self)
        other.modes = self.rest_modes(kept.T)
        return other, [each._replace(coefficients=each.coefficients @ kept) for each in light]

    def transfer(self, vrad: Array, vbroad: Array, blur: Array | None = None) -> Modes:
        """Shape (n, modes). `blur` (n,) is a further Gaussian variance, in (km/s)²."""
        real = self.basis.rotation(vbroad)
        if blur is not None:
            exponent = np.outer(blur, -0.5 * self.basis.wavenumber**2).astype(np.float32)
            real *= np.exp(np.maximum(exponent, -20))
        return np.asarray(self.basis.doppler(vrad) * real)

    def on_pixels(self, modes: Modes) -> Array:
        """Shape (pixels, n), float32."""
        return np.asarray(self.resampler @ fft.irfft(modes, self.basis.size).T)

    def observe(self, spectra: Array, vrad: float, vbroad: float) -> Array:
        """From any spectra on the emulator's pixels (n, its pixels) to shape (pixels, n)."""
        transfer = self.transfer(np.array([vrad]), np.array([vbroad])) * self._line_spread
        return self.on_pixels(self.basis.transform(spectra) * transfer)

    def __call__(self, *components: Component, blur: Array | None = None) -> Array:
        """The sum of the components' normalised flux, shape (pixels, n)."""
        # Reading the basis is most of the cost of a few stars, so all share one product.
        every = self.rest_modes(np.vstack([each.coefficients for each in components]))
        first, *others = each_modes = np.split(every, len(components))
        for modes, (_, vrad, vbroad) in zip(each_modes, components, strict=True):
            modes *= self.transfer(vrad, vbroad, blur)
        return self.on_pixels(sum(others, first))


def spectrum_labels(state: State, suffix: str = "") -> dict[str, Array]:
    """The labels that a spectrum sees, which the models' errors set apart from the star's."""
    seen = dict(zip(LABEL_ERRORS, state["seen_labels" + suffix].T, strict=True))
    return seen | {name: state[name] for name in ("vmic", *filter(FURTHER_LABELS.get, state))}


@lru_cache(maxsize=8)
def _flux_scale(models: ModelSet, emulator: SpectrumEmulator) -> tuple[int, Array]:
    """The band nearest the emulator's window, and the mean of each row of its basis."""
    centres = np.array([band.wavelength for band in models.manifest.photometry.bands.values()])
    return int(np.abs(centres - np.mean(emulator.card.window)).argmin()), emulator.basis.mean(
        axis=1
    )


def components(
    star: StarModel, state: State, emulator: SpectrumEmulator, velocity: str
) -> list[Component]:
    """Each star's share of the normalised spectrum. `velocity` names this spectrum's vrad."""
    each = [emulator.coefficients(spectrum_labels(state, suffix)) for suffix in star.suffixes]
    if len(each) > 1:
        # The nearest band gives the flux with lines in it; without them, that is the continuum.
        band, mean_flux = _flux_scale(star.models, emulator)
        flux = [10 ** (-0.4 * state["own_magnitudes" + end][:, band]) for end in star.suffixes]
        continuum = np.array(flux) / [coefficients @ mean_flux for coefficients in each]
        for coefficients, share in zip(each, continuum / continuum.sum(axis=0), strict=True):
            coefficients *= share[:, None].astype(np.float32)
    return [
        Component(coefficients, state[velocity + suffix], state["vbroad"])
        for coefficients, suffix in zip(each, star.suffixes, strict=True)
    ]
