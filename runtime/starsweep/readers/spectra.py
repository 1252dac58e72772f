"""Reading spectra from files, astropy tables and specutils."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.errors import StarsweepError, suggestion
from starsweep.readers.formats import (
    existing,
    file_format,
    fits_tables,
    naming,
    open_fits,
    read_tables,
)
from starsweep.readers.images import image_orders, images
from starsweep.readers.instruments import LAYOUTS, rows_of_target
from starsweep.readers.options import ErrorKind, SpectrumOptions
from starsweep.readers.order import Order
from starsweep.readers.table import capitals, from_astropy
from starsweep.readers.tabular import holds_spectrum, table_orders
from starsweep.spectrum import NoUsablePixelsError, Spectrum
from starsweep.values import floats
from starsweep.wavelengths import Medium

_UNCERTAINTIES: dict[str, ErrorKind] = {
    "std": "sigma",
    "var": "variance",
    "ivar": "inverse_variance",
}


def read_spectra(
    path: str | Path, *, resolution: Any = None, medium: Medium | None = None, **options: Any
) -> list[Spectrum]:
    """The spectra in a file, one for each order or arm that has usable pixels.

    The keywords are those of `SpectrumOptions`, and override the file. `resolution` is λ / FWHM:
    a number, or one for each pixel.
    """
    path = existing(path)
    parsed, per_pixel = _parse(options | {"resolution": resolution, "medium": medium}, path)
    with naming(path):
        orders = read_orders(path, parsed)
    return _spectra(orders, parsed, per_pixel, path, path.name)


def read_spectrum(
    path: str | Path, *, resolution: Any = None, medium: Medium | None = None, **options: Any
) -> Spectrum:
    """As `read_spectra`, for a file that holds one spectrum, or with `order` to choose one."""
    return _only(read_spectra(path, resolution=resolution, medium=medium, **options), path)


def convert_table(table: Any, name: str, options: dict[str, Any]) -> Spectrum:
    parsed, per_pixel = _parse(options, name)
    with naming(name):
        orders = _chosen(table_orders([from_astropy(table)], parsed), parsed)
    return _only(_spectra(orders, parsed, per_pixel, name, name), name)


def convert_specutils(spectrum: Any, name: str, options: dict[str, Any]) -> Spectrum:
    parsed, per_pixel = _parse(options, name)
    with naming(name):
        orders = _chosen(_specutils_orders(spectrum), parsed)
    return _only(_spectra(orders, parsed, per_pixel, name, name), name)


def read_orders(path: Path, options: SpectrumOptions) -> list[Order]:
    """The chosen orders of a file, before anything is asked of the user."""
    if options.specutils_format:
        orders = _through_specutils(path, options.specutils_format)
    elif file_format(path) == "FITS":
        with open_fits(path) as hdus:
            orders = _fits_orders(hdus, options)
    else:
        orders = table_orders(read_tables(path, options.named_columns()), options)
    return _chosen(orders, options)


def _fits_orders(hdus: Any, options: SpectrumOptions) -> list[Order]:
    for layout in LAYOUTS:
        if orders := layout(hdus, options):
            return orders
    tables = [table for table in fits_tables(hdus) if len(table)]
    if images(hdus) and not any(holds_spectrum(table, options) for table in tables):
        return image_orders(hdus, options)
    if not tables:
        raise StarsweepError("it holds no data")
    return table_orders(tables, options)


def _through_specutils(path: Path, loader: str) -> list[Order]:
    from astropy.io import registry
    from specutils import SpectrumList

    if loader not in (known := list(registry.get_formats(SpectrumList, "Read")["Format"])):
        raise StarsweepError(f"specutils has no format '{loader}'; {suggestion(loader, known)}")
    spectra = SpectrumList.read(str(path), format=loader)
    return [order for spectrum in spectra for order in _specutils_orders(spectrum)]


def _specutils_orders(spectrum: Any) -> list[Order]:
    meta = capitals(spectrum.meta.get("header") or {}) | capitals(spectrum.meta)
    arrays = {"flux": floats(spectrum.flux, "flux")}
    if spectrum.mask is not None:
        arrays["mask"] = floats(spectrum.mask, "mask")
    kind = getattr(spectrum.uncertainty, "uncertainty_type", "std")
    if kind not in _UNCERTAINTIES:
        raise StarsweepError("its uncertainty is not a standard deviation or (inverse) variance")
    if spectrum.uncertainty is not None:
        unit = spectrum.flux.unit ** {"std": 1, "var": 2, "ivar": -2}[kind]
        arrays["error"] = floats(spectrum.uncertainty.quantity, "uncertainty", unit)
    wavelength = floats(spectrum.spectral_axis, "the spectral axis", "Angstrom")
    if arrays["flux"].size != wavelength.size:
        raise StarsweepError(f"its flux has shape {arrays['flux'].shape}: give one spectrum")
    flat: dict[str, Any] = {name: array.ravel() for name, array in arrays.items()}
    medium = "air" if "AWAV" in str(meta.get("CTYPE1")) else None
    flat |= {"error_kind": _UNCERTAINTIES[kind], "medium": medium, "meta": meta}
    return [Order(wavelength=wavelength, unit="Angstrom", **flat)]


def _parse(options: dict[str, Any], source: object) -> tuple[SpectrumOptions, Any]:
    """The options, and apart from them a resolution for each pixel, which settings cannot hold."""
    per_pixel = options["resolution"] if np.ndim(options.get("resolution", 0)) else None
    options = options | ({} if per_pixel is None else {"resolution": None})
    return SpectrumOptions.parse(options, source), per_pixel


def _chosen(orders: list[Order], options: SpectrumOptions) -> list[Order]:
    orders = [orders[row] for row in rows_of_target([order.target for order in orders], options)]
    if options.order is None:
        return orders
    wanted = str(options.order).lower()
    chosen = [order for order in orders if order.label.lower() in {wanted, f"order {wanted}"}]
    chosen = chosen or [order for count, order in enumerate(orders, 1) if str(count) == wanted]
    if not chosen:
        labels = ", ".join(order.label or "1" for order in orders)
        raise StarsweepError(f"no order '{options.order}' among {labels}")
    return chosen


def _spectra(
    orders: list[Order], options: SpectrumOptions, per_pixel: Any, source: object, name: str
) -> list[Spectrum]:
    spectra = []
    with naming(source):
        for count, order in enumerate(orders, 1):
            label = f"{name} [{order.label or count}]" if len(orders) > 1 else name
            order = order if per_pixel is None else replace(order, resolution=per_pixel)
            try:
                spectra.append(order.spectrum(options, label))
            except NoUsablePixelsError:
                continue
            except StarsweepError as error:
                raise StarsweepError(str(error).removeprefix(f"{label}: ")) from error
        if not spectra:
            raise StarsweepError("no usable pixels: all are masked, zero or not finite")
    return spectra


def _only(spectra: list[Spectrum], source: object) -> Spectrum:
    if len(spectra) > 1:
        raise StarsweepError(
            f"{source}: it holds {len(spectra)} orders or arms; read them all with read_spectra, "
            "or set order to one"
        )
    return spectra[0]
