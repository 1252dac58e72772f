"""An observed spectrum."""

import copy
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from starsweep.arrays import Array, Mask
from starsweep.errors import StarsweepError, suggestion
from starsweep.values import floats
from starsweep.wavelengths import Medium

Frame = Literal["barycentric", "heliocentric", "topocentric", "rest", "unknown"]

MOST_PIXELS = 20_000_000
LOWEST_RESOLUTION = 10  # anything lower is a line width given by mistake
_PLACEHOLDERS = (-99, -999, -9999, -99999)  # for a missing flux
NO_PIXELS = "no usable pixels: all are masked, zero or not finite"
NEEDS = {
    "medium": "the medium, 'air' or 'vacuum' (a guess could shift the velocity by 83 km/s)",
    "resolution": "the resolution, R = λ / FWHM",
}


class NoUsablePixelsError(StarsweepError):
    """Every pixel of a spectrum was dropped."""


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Spectrum:
    """The usable pixels of a spectrum, in order of wavelength. Each array has shape (pixels,).

    Plain wavelengths are in Å; quantities are converted. `error` is σ, in the unit of `flux`, or
    None. `resolution` is λ / FWHM: one number, or one for each pixel. `frame` is the frame of the
    wavelengths. `dropped` counts the given pixels that were unusable, repeated or masked.
    Spectra with the same `exposure`, such as an echelle's orders, share one velocity in a fit.
    """

    wavelength: Array
    flux: Array
    error: Array | None
    resolution: Array
    medium: Medium
    frame: str
    name: str
    exposure: str | None
    dropped: int

    def __init__(
        self,
        wavelength: Any,
        flux: Any,
        error: Any = None,
        *,
        resolution: Any,
        medium: Medium,
        frame: str = "unknown",
        name: str = "spectrum",
        exposure: str | None = None,
    ) -> None:
        try:
            _check_description(resolution, medium, frame)
            given = _as_rows(wavelength, flux, error, resolution)
            pixels = _merge_repeats(_usable(given))
        except StarsweepError as cause:
            raise type(cause)(f"{name}: {cause}") from cause
        errors = None if np.isnan(pixels[2, 0]) else pixels[2]
        self.__setstate__(
            {"wavelength": pixels[0], "flux": pixels[1], "error": errors, "resolution": pixels[3]}
            | {"medium": medium, "frame": frame, "name": name, "exposure": exposure}
            | {"dropped": given.shape[1] - pixels.shape[1]}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        for key, value in state.items():
            if isinstance(value, np.ndarray):
                value = np.ascontiguousarray(value)
                value.flags.writeable = False
            object.__setattr__(self, key, value)

    def __repr__(self) -> str:
        span = f", {self.wavelength[0]:.1f}–{self.wavelength[-1]:.1f} Å" if self.flux.size else ""
        return f"<Spectrum {self.name}: {self.flux.size} pixels{span}, {self.medium}>"

    def select(self, keep: Mask) -> Self:
        """The pixels where `keep` (pixels,) is true, which may be none."""
        arrays = {key: v[keep] for key, v in vars(self).items() if isinstance(v, np.ndarray)}
        selected = copy.copy(self)
        selected.__setstate__(arrays | {"dropped": self.dropped + int((~keep).sum())})
        return selected

    def in_exposure(self, exposure: str) -> Self:
        other = copy.copy(self)
        other.__setstate__({"exposure": exposure})
        return other

    @staticmethod
    def from_specutils(spectrum: Any, *, name: str = "spectrum", **options: Any) -> Spectrum:
        """From a specutils spectrum. `options` are `SpectrumOptions`, and override its meta."""
        from starsweep.readers.spectra import convert_specutils

        return convert_specutils(spectrum, name, options)

    @staticmethod
    def from_table(table: Any, *, name: str = "spectrum", **options: Any) -> Spectrum:
        """From an astropy table. `options` are `SpectrumOptions`, and override its meta."""
        from starsweep.readers.spectra import convert_table

        return convert_table(table, name, options)


def _check_description(resolution: Any, medium: str | None, frame: str) -> None:
    stated = {"medium": medium, "resolution": resolution}
    if missing := [NEEDS[key] for key, value in stated.items() if value is None]:
        raise StarsweepError(f"give {' and '.join(missing)}")
    for what, value, known in (("medium", medium, Medium), ("frame", frame, Frame)):
        if value not in get_args(known):
            hint = suggestion(str(value), get_args(known))
            raise StarsweepError(f"unknown {what} '{value}'; {hint}")


def _as_rows(wavelength: Any, flux: Any, error: Any, resolution: Any) -> Array:
    """Wavelength, flux, error (NaN for none) and resolution, of shape (4, pixels)."""
    rows = {
        "wavelength": floats(wavelength, "wavelength", "Angstrom"),
        "flux": floats(flux, "flux"),
        "error": floats(error, "error", getattr(flux, "unit", None) or None),
        "resolution": floats(resolution, "resolution", ""),
    }
    shape = rows["wavelength"].shape
    if len(shape) != 1:
        raise StarsweepError(f"wavelength has shape {shape}; make one Spectrum for each order")
    if shape[0] > MOST_PIXELS:
        raise StarsweepError(f"{shape[0]:,} pixels are more than the limit of {MOST_PIXELS:,}")
    for what, row in rows.items():
        if row.shape != shape and (row.ndim or what == "flux"):
            raise StarsweepError(f"{what} has shape {row.shape}, but wavelength has {shape}")
    if not np.any(np.isfinite(rows["resolution"]) & (rows["resolution"] >= LOWEST_RESOLUTION)):
        raise StarsweepError(f"the resolution is R = λ / FWHM, at least {LOWEST_RESOLUTION}")
    return np.array(np.broadcast_arrays(*rows.values()))


def _in_gap(flux: Array) -> Mask:
    """Exact zeros fill gaps and bad pixels, but a lone one among whole counts is a measurement."""
    zero: Mask = flux == 0
    if np.any(flux[np.isfinite(flux)] % 1):
        return zero
    padded = np.pad(zero, 1)
    return zero & (padded[:-2] | padded[2:])


def _usable(pixels: Array) -> Array:
    pixels = pixels[:, np.argsort(pixels[0], kind="stable")]
    valid = np.isfinite(pixels)
    valid[1] &= ~np.isin(pixels[1], _PLACEHOLDERS)
    valid[[0, 2]] &= pixels[[0, 2]] > 0
    good = valid[0] & valid[1] & ~_in_gap(pixels[1]) & valid[3] & (pixels[3] >= LOWEST_RESOLUTION)
    if np.any(good & valid[2]):
        good &= valid[2]
    else:
        pixels[2] = np.nan
    if not good.any():
        raise NoUsablePixelsError(NO_PIXELS)
    return pixels[:, good]


def _merge_repeats(pixels: Array) -> Array:
    """Copies of a pixel count once; different fluxes at one wavelength are averaged by weight."""
    if np.all(np.diff(pixels[0]) > 0):
        return pixels
    pixels = pixels[:, np.lexsort(pixels[2::-1])]
    is_new = np.diff(pixels[:2], prepend=np.nan).any(axis=0)
    wavelength, flux, error, resolution = pixels[:, is_new]
    starts = np.flatnonzero(np.diff(wavelength, prepend=np.nan))
    least = np.minimum.reduceat(error, starts)
    # Weights relative to the best pixel's cannot overflow, whatever the unit of flux.
    weight = np.nan_to_num(np.repeat(least, np.diff(starts, append=flux.size)) / error, nan=1) ** 2
    total = np.add.reduceat(weight, starts)
    mean = np.add.reduceat(weight * flux, starts) / total
    return np.array([wavelength[starts], mean, least / np.sqrt(total), resolution[starts]])
