"""FITS layouts that belong to one instrument or survey.

To add one, write a function that gives its orders, or none for any other file, and list it in
`LAYOUTS`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers.binary import Keywords, fits_tables
from starsweep.readers.images import image, image_orders, images, wcs_axis
from starsweep.readers.options import SpectrumOptions
from starsweep.readers.order import Order
from starsweep.readers.tabular import table_orders
from starsweep.values import floats
from starsweep.wavelengths import FWHM_PER_SIGMA

_LAMOST_LOW, _LAMOST_MEDIUM = 1800.0, 7500.0  # the survey's nominal resolving powers


def _lamost(hdus: Any, options: SpectrumOptions) -> list[Order]:
    meta = Keywords(hdus[0].header)
    if meta.get("TELESCOP") != "LAMOST":
        return []
    # Up to DR7, low resolution is an image whose rows are flux, ivar, wavelength and two masks.
    if hdus[0].shape[:-1] == (5,):
        flux, error, _, mask, _ = image(hdus[0])
        axis = wcs_axis(meta, flux.size) or {"wavelength": image(hdus[0])[2]}
        arrays: dict[str, Any] = axis | {"flux": flux, "error": error, "mask": mask}
        return [Order(**arrays, error_kind="inverse_variance", resolution=_LAMOST_LOW, meta=meta)]
    if not (tables := fits_tables(hdus)):
        return []
    is_low = [table.label for table in tables] == ["COADD"]
    resolution = _LAMOST_LOW if is_low else _LAMOST_MEDIUM
    return [replace(order, resolution=resolution) for order in table_orders(tables, options)]


def _sdss(hdus: Any, options: SpectrumOptions) -> list[Order]:
    """The coadd states its medium and frame only in some releases."""
    if "COADD" not in hdus or not str(hdus[0].header.get("TELESCOP")).startswith("SDSS"):
        return []
    orders = table_orders(fits_tables(hdus), options)
    return [replace(order, medium="vacuum", frame="heliocentric") for order in orders]


def _desi_resolution(wavelength: Array, diagonals: Array) -> Array:
    """R of the Gaussian through the three central diagonals of a resolution matrix."""
    middle = len(diagonals) // 2
    peak, side = diagonals[middle], (diagonals[middle - 1] + diagonals[middle + 1]) / 2
    sigma = np.gradient(wavelength) / np.sqrt(2 * np.log(peak / side))
    resolution: Array = wavelength / (FWHM_PER_SIGMA * sigma)
    return resolution


def _desi(hdus: Any, options: SpectrumOptions) -> list[Order]:
    arms = [arm for arm in "BRZ" if f"{arm}_WAVELENGTH" in hdus and f"{arm}_IVAR" in hdus]
    if not arms or "FIBERMAP" not in hdus:
        return []
    targets = [str(target) for target in hdus["FIBERMAP"].data["TARGETID"]]
    orders = []
    for row in rows_of_target(targets, options):
        for arm in arms:
            wavelength = image(hdus[f"{arm}_WAVELENGTH"])
            parts = {
                part: floats(hdus[f"{arm}_{part}"].section[row], part)
                for part in ("FLUX", "IVAR", "MASK", "RESOLUTION")
                if f"{arm}_{part}" in hdus
            }
            matrix = parts.get("RESOLUTION")
            order = Order(
                wavelength=wavelength,
                flux=parts["FLUX"],
                error=parts["IVAR"],
                error_kind="inverse_variance",
                mask=parts.get("MASK"),
                resolution=None if matrix is None else _desi_resolution(wavelength, matrix),
                medium="vacuum",
                frame="barycentric",
                label=arm,
                target=targets[row],
            )
            orders.append(order)
    return orders


def rows_of_target(targets: list[str], options: SpectrumOptions) -> list[int]:
    """Which of a file's spectra are the chosen star's. Different stars are never fitted as one."""
    distinct = list(dict.fromkeys(targets))
    if distinct == [""] or (options.target is None and len(distinct) == 1):
        return list(range(len(targets)))
    if str(options.target) not in distinct:
        cause = "set target to one" if options.target is None else f"{options.target} is not one"
        raise StarsweepError(f"it holds {len(distinct)} stars, such as {distinct[0]}: {cause}")
    return [row for row, target in enumerate(targets) if target == str(options.target)]


def _hires(hdus: Any, options: SpectrumOptions) -> list[Order]:
    """The California Planet Search's three unnamed images: counts, σ / counts and wavelength."""
    is_bare = len(images(hdus)) == 3 and len(hdus) == 3 and not hdus[1].name and not hdus[2].name
    if not is_bare or not str(hdus[0].header.get("INSTRUME")).startswith("HIRES"):
        return []
    layout: dict[str, Any] = {"flux": 0, "error": 1, "wavelength": 2}
    # Photon noise makes a relative error about 1 / √counts; an absolute one is far larger.
    if np.nanmedian(image(hdus[1]) * np.sqrt(image(hdus[0]))) < 10 < np.nanmedian(image(hdus[0])):
        layout["error_kind"] = "relative"
    orders = image_orders(hdus, SpectrumOptions(**layout | options.model_dump(exclude_none=True)))
    return [replace(order, error_kind=layout.get("error_kind", "sigma")) for order in orders]


LAYOUTS = (_lamost, _sdss, _desi, _hires)
