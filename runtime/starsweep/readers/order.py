"""One order or arm as its file gives it, and the way from there to a Spectrum."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers.frames import header_frame, to_barycentre
from starsweep.readers.names import ANGSTROMS_PER, unit_factor
from starsweep.readers.options import ErrorKind, SpectrumOptions
from starsweep.spectrum import LOWEST_RESOLUTION, Spectrum
from starsweep.wavelengths import LIGHT_SPEED

# Where only one unit makes a stellar spectrum of these numbers. Between 912 and 3000 they could
# be ultraviolet Å or infrared nm, and from 3 to 11 µm or logarithms.
_TELLING_RANGES = {"m": (1e-7, 3e-6), "um": (0.1, 3), "nm": (100, 912), "Angstrom": (3000, 60_000)}
_RESOLUTION_KEYWORDS = "SPEC_RES SPEC_RP RESOLUTION RESOLUTI RESOLVING_POWER RPOWER"


@dataclass(frozen=True, kw_only=True)
class Order:
    """Arrays of shape (pixels,), with what the file states of them; None where it is silent."""

    wavelength: Array
    flux: Array
    error: Array | None = None
    mask: Array | None = None  # not 0 where a pixel is bad
    unit: str = ""
    error_kind: ErrorKind = "sigma"
    resolution: Array | float | None = None
    medium: str | None = None
    frame: str | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)
    label: str = ""
    target: str = ""

    def described(self, defaults: SpectrumOptions) -> Self:
        """With the medium, resolution and frame from the data, the header or else `defaults`."""
        resolutions = (self.resolution, *_header_resolutions(self.meta), defaults.resolution)
        return replace(
            self,
            medium=self.medium or _header_medium(self.meta) or defaults.medium,
            resolution=next((value for value in resolutions if value is not None), None),
            frame=self.frame or header_frame(self.meta) or defaults.frame,
        )

    def angstroms(self, options: SpectrumOptions) -> Array:
        unit = (options.wavelength_unit or self.unit).strip() or _evident_unit(self.wavelength)
        if unit in {"log10", "ln"}:
            linear = 10**self.wavelength if unit == "log10" else np.exp(self.wavelength)
            return linear * (1.0 if options.wavelength_unit else _factor(_evident_unit(linear)))
        return self.wavelength * _factor(unit)

    def sigma(self, options: SpectrumOptions) -> Array | None:
        if self.error is None:
            return None
        kind = options.error_kind or self.error_kind
        if kind == "relative":
            return self.error * np.abs(self.flux)
        return self.error ** {"sigma": 1.0, "variance": 0.5, "inverse_variance": -0.5}[kind]

    def spectrum(self, options: SpectrumOptions, name: str) -> Spectrum:
        bad = np.zeros(self.flux.shape, dtype=bool)
        if self.mask is not None:
            bad |= (np.nan_to_num(self.mask) != 0) != (options.mask_marks == "good")
        # An inverse variance of 0 says that a pixel is bad, even if all of them are.
        if (options.error_kind or self.error_kind) == "inverse_variance":
            bad |= self.error == 0
        frame, correction = to_barycentre(options, self.frame, self.meta)
        medium: Any = options.medium or self.medium
        return Spectrum(
            self.angstroms(options) * (1 + correction / LIGHT_SPEED),
            np.where(bad, np.nan, self.flux),
            self.sigma(options),
            resolution=options.resolution or self.resolution,
            medium=medium,
            frame=frame,
            name=name,
        )


class UnknownUnitError(StarsweepError):
    """Neither the file nor the numbers tell the unit of the wavelengths."""


def _header_medium(meta: Mapping[str, Any]) -> str | None:
    word = str(meta.get("MEDIUM") or meta.get("AIRORVAC") or meta.get("VACUUM")).lower()
    if word in {"air", "false", "f"}:
        return "air"
    return "vacuum" if word in {"vacuum", "vac", "true", "t"} else None


def _header_resolutions(meta: Mapping[str, Any]) -> list[float]:
    values = [str(meta.get(keyword)) for keyword in _RESOLUTION_KEYWORDS.split()]
    numbers = [float(value) for value in values if re.fullmatch(r"\d+\.?\d*(e\+?\d+)?", value)]
    return [number for number in numbers if number >= LOWEST_RESOLUTION]


def _factor(unit: str) -> float:
    return ANGSTROMS_PER.get(unit.lower()) or unit_factor(unit, "Angstrom", "the wavelength")


def _evident_unit(wavelength: Array) -> str:
    valid = wavelength[np.isfinite(wavelength) & (wavelength > 0)]
    if not valid.size:
        return "Angstrom"
    for unit, (low, high) in _TELLING_RANGES.items():
        is_near = low / 4 < valid.min() and valid.max() < high * 4
        if is_near and np.any((valid >= low) & (valid < high)):
            return unit
    raise UnknownUnitError(
        f"the unit of wavelengths from {valid.min():g} to {valid.max():g} is not stated: "
        "set wavelength_unit to Angstrom, nm, um, log10 or ln"
    )
