"""IRAF's multispec dispersion functions and its bands (Valdes 1993, ASP Conf. Ser. 52, 467)."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, legendre

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers.options import Place, SpectrumOptions

_CARD_WIDTH = 68  # a card's trailing spaces count, but FITS readers strip them


def _attributes(meta: Mapping[str, Any], axis: int) -> str:
    keywords = [keyword for keyword in meta if re.fullmatch(rf"WAT{axis}_?\d+", keyword)]
    keywords.sort(key=lambda keyword: int(keyword[4:].strip("_")))
    return "".join(str(meta[keyword]).ljust(_CARD_WIDTH) for keyword in keywords)


def iraf_unit(meta: Mapping[str, Any]) -> str:
    found = re.search(r"units=\s*(\w+)", _attributes(meta, 1))
    return found[1] if found else ""


def _function(kind: int, numbers: list[float], pixel: Array) -> tuple[Array, list[float]]:
    """One non-linear dispersion function at `pixel`, and the numbers that follow it."""
    count, first, last = int(numbers[0]), numbers[1], numbers[2]
    if not 0 < count < len(numbers):
        raise StarsweepError(f"a multispec function of {count} terms has {len(numbers)} numbers")
    along = (pixel - first) / (last - first) if kind < 5 else pixel
    if kind in {1, 2}:
        series = chebyshev.chebval if kind == 1 else legendre.legval
        return series(2 * along - 1, numbers[3 : 3 + count]), numbers[3 + count :]
    if kind in {3, 4}:
        from scipy.interpolate import BSpline

        # Uniform B-splines of `count` pieces; IRAF's cubic basis is 6 times the usual one.
        degree, scale = (3, 6) if kind == 3 else (1, 1)
        end = 3 + count + degree
        spline = BSpline(np.arange(-degree, count + degree + 1), numbers[3:end], degree)
        return scale * spline(along * count), numbers[end:]
    if kind == 5:
        end = 1 + count
        return np.interp(pixel, np.arange(1, end), numbers[1:end]), numbers[end:]
    raise StarsweepError(f"multispec function type {kind} is not read; linearise it with dispcor")


def _dispersion(numbers: list[float], pixel: Array) -> Array:
    kind, start, step, count, redshift = numbers[2:7]
    if kind not in {0, 1, 2}:
        raise StarsweepError("the multispec orders have no wavelength calibration")
    wavelength = start + step * (pixel - 1) if kind < 2 else np.zeros(pixel.shape)
    rest = numbers[9:] if kind == 2 else []
    while rest:
        weight, offset, function = rest[:3]
        values, rest = _function(int(function), rest[3:], pixel)
        wavelength = wavelength + weight * (offset + values)
    wavelength = (10**wavelength if kind == 1 else wavelength) / (1 + redshift)
    return np.where(np.arange(pixel.size) < count, wavelength, np.nan)


def multispec_wavelengths(meta: Mapping[str, Any], pixels: int) -> Array:
    """The wavelengths of every order, of shape (orders, pixels)."""
    physical = (np.arange(1, pixels + 1) - meta.get("LTV1", 0)) / meta.get("LTM1_1", 1)
    orders = re.findall(r'spec\d+\s*=\s*"([^"]*)"', _attributes(meta, 2))
    if not orders:
        raise StarsweepError("a multispec file, but its WAT2 keywords describe no orders")
    return np.array([_dispersion(list(map(float, text.split())), physical) for text in orders])


def bands(
    cube: Array, meta: Mapping[str, Any], options: SpectrumOptions
) -> tuple[Array, Array | None]:
    """The flux and σ among the planes of `cube`, which the BANDID keywords describe."""
    described = [str(meta.get(f"BANDID{count + 1}", "")).lower() for count in range(len(cube))]

    def choose(place: Place, start: str) -> Array | None:
        if place is None:
            return next(
                (cube[i] for i, text in enumerate(described) if re.match(start, text)), None
            )
        if str(place).isdigit() and 0 < int(place) <= len(cube):
            return np.asarray(cube[int(place) - 1])
        if str(place).lower() != "none":
            raise StarsweepError(f"no band '{place}': give a number from 1 to {len(cube)}")
        return None

    flux = cube[0] if len(cube) == 1 else choose(options.flux, "spectrum|object|flux")
    if flux is None:
        raise StarsweepError(f"cannot tell which of {len(cube)} bands is the star's: set flux")
    return flux, choose(options.error, "sigma|noise|error")
