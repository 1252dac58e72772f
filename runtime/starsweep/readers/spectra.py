"""Reading spectra from files, astropy tables and specutils."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.errors import StarsweepError, suggestion
from starsweep.readers.binary import fits_tables
from starsweep.readers.formats import existing, file_format, naming, open_fits, read_tables
from starsweep.readers.images import image_orders, images
from starsweep.readers.instruments import LAYOUTS, rows_of_target
from starsweep.readers.options import ErrorKind, SpectrumOptions
from starsweep.readers.order import Order
from starsweep.readers.table import capitals, from_astropy
from starsweep.readers.tabular import holds_spectrum, table_orders
from starsweep.spectrum import NO_PIXELS, NoUsablePixelsError, Spectrum
from starsweep.values import floats
from starsweep.wavelengths import Medium

_NO_DEFAULTS = SpectrumOptions()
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
    return read_file(path, options | {"resolution": resolution, "medium": medium})


def read_spectrum(
    path: str | Path, *, resolution: Any = None, medium: Medium | None = None, **options: Any
) -> Spectrum:
    """As `read_spectra`, for a file that holds one spectrum, or with `order` to choose one."""
    return _only(read_spectra(path, resolution=resolution, medium=medium, **options), path)


def read_file(
    path: str | Path, options: dict[str, Any], defaults: SpectrumOptions = _NO_DEFAULTS
) -> list[Spectrum]:
    """`options` override the file, which overrides the medium, resolution and frame `defaults`."""
    path = existing(path)
    found = _spectra(partial(file_orders, path), options, path, path.name, defaults)
    return [each.in_exposure(str(path)) for each in found] if len(found) > 1 else found


def convert_table(table: Any, name: str, options: dict[str, Any]) -> Spectrum:
    source = partial(table_orders, [from_astropy(table)])
    return _only(_spectra(source, options, name, name), name)


def convert_specutils(spectrum: Any, name: str, options: dict[str, Any]) -> Spectrum:
    return _only(_spectra(lambda _: [_specutils_order(spectrum)], options, name, name), name)


def file_orders(path: Path, options: SpectrumOptions) -> list[Order]:
    """The orders of a file, before anything is asked of the user."""
    if options.specutils_format:
        return _through_specutils(path, options.specutils_format)
    if file_format(path) == "FITS":
        with open_fits(path) as hdus:
            return _fits_orders(hdus, options)
    return table_orders(read_tables(path, options.named_columns()), options)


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
    return [_specutils_order(spectrum) for spectrum in SpectrumList.read(str(path), format=loader)]


def _specutils_order(spectrum: Any) -> Order:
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
    return Order(wavelength=wavelength, unit="Angstrom", **flat)


def chosen_orders(orders: list[Order], options: SpectrumOptions) -> list[Order]:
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
    read: Callable[[SpectrumOptions], list[Order]],
    given: dict[str, Any],
    source: object,
    name: str,
    defaults: SpectrumOptions = _NO_DEFAULTS,
) -> list[Spectrum]:
    # Settings cannot hold a resolution for each pixel, so it goes into the orders instead.
    per_pixel = {"resolution": given["resolution"]} if np.ndim(given.get("resolution", 0)) else {}
    options = SpectrumOptions.parse(given | dict.fromkeys(per_pixel), source)
    spectra = []
    with naming(source):
        orders = chosen_orders(read(options), options)
        for count, order in enumerate(orders, 1):
            label = f"{name} [{order.label or count}]" if len(orders) > 1 else name
            order = replace(order.described(defaults), **per_pixel)
            try:
                spectra.append(order.spectrum(options, label))
            except NoUsablePixelsError:
                continue
            except StarsweepError as error:
                raise StarsweepError(str(error).removeprefix(f"{label}: ")) from error
        if not spectra:
            raise NoUsablePixelsError(NO_PIXELS)
    return spectra


def _only(spectra: list[Spectrum], source: object) -> Spectrum:
    if len(spectra) > 1:
        raise StarsweepError(
            f"{source}: it holds {len(spectra)} orders or arms; read them all with read_spectra, "
            "or set order to one"
        )
    return spectra[0]
