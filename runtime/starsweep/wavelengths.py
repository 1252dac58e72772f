"""Air and vacuum, Doppler shifts and logarithmic wavelength grids. Wavelengths are in Å."""

from typing import Literal

import numpy as np

from starsweep.arrays import Array

Medium = Literal["air", "vacuum"]

LIGHT_SPEED = 299_792.458  # km/s
FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))


def _refractive_index(vacuum: Array) -> Array:
    """Of standard air (Morton 2000, ApJS 130, 403), as VALD uses it."""
    wavenumber2 = (1e4 / vacuum) ** 2
    return np.asarray(
        1 + 8.34254e-5 + 2.406147e-2 / (130 - wavenumber2) + 1.5998e-4 / (38.9 - wavenumber2)
    )


def convert_medium(wavelength: Array, source: Medium, target: Medium) -> Array:
    """Wavelengths given in `source`, as they are in `target`. Valid above 2000 Å."""
    if source == target:
        return wavelength
    if target == "air":
        return wavelength / _refractive_index(wavelength)
    vacuum = wavelength
    for _ in range(3):
        vacuum = wavelength * _refractive_index(vacuum)
    return vacuum


def log_grid(first: float, last: float, step: float) -> Array:
    """Wavelengths from `first` to at least `last`, `step` km/s apart."""
    count = int(np.ceil(np.log(last / first) * LIGHT_SPEED / step)) + 1
    return first * np.exp(np.arange(count) * step / LIGHT_SPEED)


def velocity_scale(wavelength: Array) -> Array:
    """c ln λ in km/s: the axis on which a Doppler shift is a translation."""
    return LIGHT_SPEED * np.log(wavelength)


def instrument_sigma(resolution: float | Array) -> Array:
    """The Gaussian σ in km/s of a line whose FWHM is λ / `resolution`."""
    return np.asarray(LIGHT_SPEED / FWHM_PER_SIGMA / resolution)
