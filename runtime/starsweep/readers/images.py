"""Spectra that are stored as FITS images, with a wavelength image or a world coordinate system."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers import names
from starsweep.readers.binary import Keywords
from starsweep.readers.iraf import bands, iraf_unit, multispec_wavelengths
from starsweep.readers.options import Place, SpectrumOptions
from starsweep.readers.order import Order
from starsweep.readers.tabular import axis_description, checked_mask, wavelength_keys
from starsweep.values import floats


def image(hdu: Any) -> Array:
    return floats(hdu.data, hdu.name)


def images(hdus: Any) -> list[Any]:
    return [hdu for hdu in hdus if hdu.is_image and hdu.shape and all(hdu.shape)]


def _choose(hdus: Any, place: Place, keys: Iterable[str]) -> Any:
    """The image that the user named, else the one with a usual name, else None."""
    if place is None:
        place = names.find(dict.fromkeys(hdu.name for hdu in images(hdus)), keys)
    if str(place).lower() == "none":
        return None
    wanted = str(place).upper()
    found = [hdu for hdu in images(hdus) if wanted in {hdu.name.upper(), str(hdus.index(hdu))}]
    if not found:
        raise StarsweepError(f"no image '{place}' among the extensions {_listed(hdus)}")
    if found[1:]:
        raise StarsweepError(
            f"{len(found)} images are named {place}, among {_listed(hdus)}: "
            "set flux, and any wavelength, error and mask, to their numbers"
        )
    return found[0]


def _listed(hdus: Any) -> str:
    return ", ".join(f"{hdus.index(hdu)} {hdu.name}".strip() for hdu in images(hdus)[:12])


def wcs_axis(meta: Mapping[str, Any], pixels: int) -> dict[str, Any] | None:
    """The wavelength, unit and medium of a linear or logarithmic first axis, if there is one."""
    scale = meta.get("CDELT1", 1 if "PC1_1" in meta else 0)
    step = meta.get("CD1_1") or float(scale) * float(meta.get("PC1_1", 1))
    kind = str(meta.get("CTYPE1", "")).upper()
    if "CRVAL1" not in meta or not step or kind.startswith(("PIXEL", "RA--", "GLON")):
        return None
    start = float(meta["CRVAL1"])
    offset = float(step) * (np.arange(1, pixels + 1) - float(meta.get("CRPIX1", 1)))
    wavelength, unit = start + offset, str(meta.get("CUNIT1") or iraf_unit(meta))
    algorithm = standard[1] if (standard := re.fullmatch(r"(?:WAVE|AWAV)-(\w{3})", kind)) else ""
    # Some programs write a logarithm in CRVAL1 under the standard's name, which takes a length.
    is_logarithm = 3 < start < 5 and unit.lower() not in {"um", "micron", "microns"}
    if meta.get("DC-FLAG") == 1 or ("LOG" in kind and is_logarithm):
        unit = "log10"
    elif algorithm == "LOG":
        wavelength = start * np.exp(offset / start)
    elif algorithm not in {"", "WAV"}:
        raise StarsweepError(f"CTYPE1 = {kind} is not read; save the wavelengths in a table")
    elif "LOG" in kind:
        unit = "ln" if 7 < start < 11 else ""
    # The standard's WAVE means vacuum, but so many files use it for air that it tells nothing.
    return {"wavelength": wavelength, "unit": unit, "medium": "air" if "AWAV" in kind else None}


def _axis(
    hdus: Any, flux: Any, meta: Mapping[str, Any], options: SpectrumOptions
) -> dict[str, Any]:
    if (hdu := _choose(hdus, options.wavelength, wavelength_keys(options))) is not None:
        unit = str(hdu.header.get("BUNIT", ""))
        return {"wavelength": image(hdu)} | axis_description(hdu.name, unit)
    if str(meta.get("CTYPE1")).startswith("MULTISPE"):
        return {"wavelength": multispec_wavelengths(meta, flux.shape[-1]), "unit": iraf_unit(meta)}
    # An image's own axis must not be completed from the primary header's.
    own = Keywords(flux.header)
    if axis := wcs_axis(own, flux.shape[-1]) or wcs_axis(meta, flux.shape[-1]):
        return axis
    raise StarsweepError(
        f"no wavelengths in the header of the extensions {_listed(hdus)}: set wavelength, flux "
        "and error to their names or numbers, or set specutils_format"
    )


def image_orders(hdus: Any, options: SpectrumOptions) -> list[Order]:
    """An order for each row of the flux image, which by default is the first."""
    first = images(hdus)[0]
    has_bands = len(first.shape) == 3 or "BANDID2" in first.header
    hdu = first if has_bands else _choose(hdus, options.flux, names.FLUX)
    hdu = first if hdu is None else hdu
    meta = Keywords(hdu.header, hdus[0].header)
    axis = _axis(hdus, hdu, meta, options)
    kinds = names.ERROR_KINDS | names.error_keys("flux")
    errors = None if has_bands else _choose(hdus, options.error, kinds)
    flux, error = bands(image(hdu), meta, options) if has_bands else (image(hdu), None)
    arrays = {"flux": flux, "wavelength": axis["wavelength"]}
    arrays["error"] = error if errors is None else image(errors)
    if (mask := _choose(hdus, options.mask, names.MASK)) is not None:
        arrays["mask"] = checked_mask(image(mask), mask.name, options)
    rows = np.atleast_2d(flux).shape
    if len(rows) > 2 or (rows[0] > 1 and axis["wavelength"].ndim == 1 and options.order is None):
        raise StarsweepError(
            f"an image of shape {hdu.shape} is not one extracted spectrum; set order to its row"
        )
    for name, array in arrays.items():
        if array is not None and np.atleast_2d(array).shape not in {rows, (1, rows[1])}:
            raise StarsweepError(f"the {name} has shape {array.shape}, but the flux {flux.shape}")
    full = {name: np.broadcast_to(a, rows) for name, a in arrays.items() if a is not None}
    kind = "sigma" if errors is None else kinds.get(names.key(errors.name), "sigma")
    described: dict[str, Any] = axis | {"error_kind": kind, "meta": meta}
    return [
        Order(**described | {name: a[row] for name, a in full.items()}, label=f"order {row + 1}")
        for row in range(rows[0])
    ]
