"""An observed spectrum, made ready for one emulator."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import ndimage, sparse

from starsweep.arrays import Array, Indices, Mask
from starsweep.errors import StarsweepError
from starsweep.masks import in_line_cores
from starsweep.models.emulators import SpectrumEmulator
from starsweep.spectrum import Spectrum
from starsweep.wavelengths import (
    LIGHT_SPEED,
    Medium,
    convert_medium,
    instrument_sigma,
    velocity_scale,
)

FEWEST_PIXELS = 30
FASTEST_STAR = 3000.0  # km/s
_RIM = 1400.0  # km/s at each end of an emulator, which a star's velocity may put out of reach
_ARRAYS = ("wavelength", "flux", "noise", "sigma", "order")
_KERNEL_REACH = 4.0  # σ
_FINEST_STEP = 0.8  # of the line spread's σ: finer pixels add cost, and no information


class NoOverlapError(StarsweepError):
    """A spectrum has too few pixels where the models are."""


def _no_overlap(spectra: Sequence[Spectrum], *emulators: SpectrumEmulator) -> NoOverlapError:
    given = np.concatenate([each.wavelength for each in spectra])
    windows = " or ".join("{:.0f}–{:.0f} Å".format(*each.card.window) for each in emulators)
    if not len(given):
        return NoOverlapError(f"{spectra[0].name}: every pixel is masked")
    return NoOverlapError(
        f"{spectra[0].name}: covers {given.min():.0f}–{given.max():.0f} Å, with under "
        f"{FEWEST_PIXELS} usable pixels in the models' range of {windows}, once its "
        "ends are kept clear for the star's velocity and broadening"
    )


@dataclass(frozen=True)
class Pixels:
    """Arrays of shape (pixels,). `wavelength` is in the emulator's medium; `sigma` is in km/s.

    `noise` is each pixel's scatter, and smoothing has spread it over `correlation` pixels.
    `resolution` is the median λ / FWHM that `sigma` was worked out from. Each of the given
    `spectra` has its own continuum, and `order` says which of them a pixel is from.
    """

    spectra: tuple[Spectrum, ...]
    emulator: SpectrumEmulator
    wavelength: Array
    flux: Array
    noise: Array
    sigma: Array
    order: Indices
    resolution: float
    correlation: float = 1.0

    @property
    def observed_wavelength(self) -> Array:
        return convert_medium(self.wavelength, self.emulator.card.medium, self.spectra[0].medium)

    def where(self, kept: Mask) -> Self:
        if np.count_nonzero(kept) < FEWEST_PIXELS:
            raise _no_overlap(self.spectra, self.emulator)
        return replace(self, **{name: getattr(self, name)[kept] for name in _ARRAYS})

    def covered(self, slowest: float, fastest: float) -> Self:
        """The pixels that the emulator covers at every velocity (km/s) between these two."""
        first, last = self.emulator.wavelength[[0, -1]]
        return self.where(
            (self.wavelength >= first * (1 + fastest / LIGHT_SPEED))
            & (self.wavelength <= last * (1 + slowest / LIGHT_SPEED))
        )

    def without_cores(self, vrad: float) -> Self:
        """Less the line cores that LTE models get wrong, in a star at `vrad` km/s."""
        rest = self.wavelength / (1 + vrad / LIGHT_SPEED)
        return self.where(~in_line_cores(rest, self.emulator.card.medium, self.sigma))


def _scatter(flux: Array) -> float:
    """The noise, from differences that smooth features cancel in (Stoehr et al. 2008)."""
    return float(1.4826 / np.sqrt(6) * np.median(np.abs(2 * flux[2:-2] - flux[:-4] - flux[4:])))


def _without_spikes(pixels: Pixels) -> Pixels:
    """Less the pixels far above the local continuum, or far below zero."""
    top = ndimage.percentile_filter(pixels.flux, 85, size=min(301, len(pixels.flux)))
    allowance = 5 * np.maximum(pixels.noise, _scatter(pixels.flux)) + 0.5 * np.abs(top)
    return pixels.where((pixels.flux < top + allowance) & (pixels.flux > -allowance))


def _degraded(pixels: Pixels) -> Pixels:
    """Smoothed to the emulator's resolution and resampled, if sharper or finer than it needs."""
    position = velocity_scale(pixels.wavelength)
    spacing = np.minimum(np.gradient(position), 3 * np.median(np.diff(position)))
    typical = float(np.median(spacing))
    emulated = float(instrument_sigma(pixels.emulator.card.resolution))
    sharpest = float(pixels.sigma.min())
    missing = np.sqrt(max(emulated**2 - sharpest**2, 0))
    step = max(typical, _FINEST_STEP * max(emulated, sharpest))
    if missing < 0.01 * emulated and step < 2 * typical:
        return pixels
    # A narrower kernel would fall between the old pixels, or let light fall between the new.
    width = max(missing, 0.7 * typical, 0.5 * step)
    centres = np.arange(position[0], position[-1], step)
    first, last = np.searchsorted(position, centres + _KERNEL_REACH * width * np.c_[[-1, 1]])
    starts = np.append(0, np.cumsum(last - first))
    row = np.repeat(np.arange(len(centres)), last - first)
    column = np.arange(starts[-1]) - starts[row] + first[row]
    distance = (position[column] - centres[row]) / width
    weights = np.exp(-0.5 * distance**2) * spacing[column] / (np.sqrt(2 * np.pi) * width)
    kernel = sparse.csr_array((weights, column, starts), shape=(len(centres), len(position)))
    # The pixels beside a gap stand in for it, which tilts their kernels: those rows go.
    total = np.maximum(kernel.sum(axis=1), 1e-9)
    tilt = np.bincount(row, weights * distance, len(centres)) / total
    return replace(
        pixels,
        wavelength=np.exp(centres / LIGHT_SPEED),
        flux=kernel @ pixels.flux / total,
        noise=np.sqrt(kernel.power(2) @ pixels.noise**2) / total,
        sigma=np.hypot(np.interp(centres, position, pixels.sigma), width),
        order=np.zeros(len(centres), dtype=int),
        correlation=2 * np.sqrt(np.pi) * width / step,
    ).where((total > 0.9) & (np.abs(tilt) < 0.1))


def _overlap(wavelength: Array, medium: Medium, emulator: SpectrumEmulator) -> int:
    first, last = convert_medium(emulator.wavelength[[0, -1]], emulator.card.medium, medium)
    return int(np.count_nonzero((wavelength >= first) & (wavelength <= last)))


def _serving(spectrum: Spectrum, emulators: Sequence[SpectrumEmulator]) -> list[SpectrumEmulator]:
    """Of emulators whose windows overlap, only the one that covers most of the spectrum."""
    chosen: list[SpectrumEmulator] = []
    for each in sorted(emulators, key=lambda x: -_overlap(spectrum.wavelength, spectrum.medium, x)):
        if not any(_overlap(each.wavelength, each.card.medium, x) > FEWEST_PIXELS for x in chosen):
            chosen.append(each)
    return [each for each in emulators if each in chosen]


def _prepared(spectrum: Spectrum, emulator: SpectrumEmulator, resolution: float | None) -> Pixels:
    """`resolution` replaces the spectrum's median one."""
    if _overlap(spectrum.wavelength, spectrum.medium, emulator) < FEWEST_PIXELS:
        raise _no_overlap([spectrum], emulator)
    stated = float(np.median(spectrum.resolution))
    resolution = resolution or stated
    pixels = Pixels(
        (spectrum,),
        emulator,
        convert_medium(spectrum.wavelength, spectrum.medium, emulator.card.medium),
        spectrum.flux,
        np.zeros_like(spectrum.flux) if spectrum.error is None else spectrum.error,
        instrument_sigma(spectrum.resolution * resolution / stated),
        np.zeros(len(spectrum.flux), dtype=int),
        resolution,
    ).covered(FASTEST_STAR, -FASTEST_STAR)
    if not np.ptp(pixels.flux):
        raise StarsweepError(f"{spectrum.name}: the flux is the same in every pixel")
    if spectrum.error is None:
        # Lines add to this estimate, but the first fit would only add their misfit in turn.
        pixels = replace(pixels, noise=np.full_like(pixels.flux, _scatter(pixels.flux)))
    return _degraded(_without_spikes(pixels))


def _joined(orders: list[Pixels]) -> Pixels:
    orders = sorted(orders, key=lambda each: float(each.wavelength[0]))
    orders = [replace(each, order=each.order + number) for number, each in enumerate(orders)]
    arrays: dict[str, Any] = {n: np.concatenate([getattr(x, n) for x in orders]) for n in _ARRAYS}
    spectra, correlation = (x.spectra[0] for x in orders), max(x.correlation for x in orders)
    return replace(orders[0], spectra=tuple(spectra), correlation=correlation, **arrays)


def _is_clear_of_the_rim(pixels: Pixels) -> bool:
    try:
        pixels.covered(-_RIM, _RIM)
    except NoOverlapError:
        return False
    return True


def usable_pixels(
    spectra: Sequence[Spectrum],
    emulators: Sequence[SpectrumEmulator],
    resolution: Callable[[int], float | None] = lambda _: None,
) -> list[Pixels]:
    """One for each exposure and emulator, less the spectra that no emulator covers.

    `resolution` may replace the stated one, given a place in the result.
    """
    exposures: dict[object, list[Spectrum]] = {}
    for index, spectrum in enumerate(spectra):
        exposures.setdefault(spectrum.exposure or index, []).append(spectrum)
    found: list[Pixels] = []
    for orders in exposures.values():
        by_emulator: dict[SpectrumEmulator, list[Pixels]] = {}
        for spectrum in orders:
            for emulator in _serving(spectrum, emulators):
                place = len(found) + [*by_emulator, emulator].index(emulator)
                with suppress(NoOverlapError):
                    pixels = _prepared(spectrum, emulator, resolution(place))
                    by_emulator.setdefault(emulator, []).append(pixels)
        found += map(_joined, by_emulator.values())
    if spectra and not found:
        raise _no_overlap(spectra, *emulators)
    # A spectrum on the rim may yet lose all of its pixels, which must not end the others' fit.
    return list(filter(_is_clear_of_the_rim, found)) or found
