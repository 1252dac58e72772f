"""Spectra that are stored as tables, in any file format."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers import names
from starsweep.readers.options import ErrorKind, Place, SpectrumOptions
from starsweep.readers.order import Order
from starsweep.readers.table import Table, plain
from starsweep.spectrum import LOWEST_RESOLUTION
from starsweep.wavelengths import FWHM_PER_SIGMA

_RVS_GRID = np.linspace(846, 870, 2401)  # nm
_RVS_RESOLUTION = 11_500.0
_SDSS_PIXEL = 1e-4 * np.log(10)  # in ln λ
_SDSS_FIBRE_BITS = 16  # the lower bits of a mask describe the whole fibre


def _choose(table: Table, place: Place, keys: Iterable[str], position: int = 0) -> str | None:
    """The column that the user named, else the one with a usual name or the usual position."""
    if str(place).lower() == "none" and place is not None:
        return None
    if place is not None:
        return table.column_at(place)
    if table.has_header:
        return names.find(table.columns, keys)
    return str(position) if 0 < position <= len(table.columns) <= 3 else None


def _is_raw_rvs(table: Table) -> bool:
    return {"source_id", "flux", "combined_transits"} <= set(map(str.lower, table.columns))


def holds_spectrum(table: Table, options: SpectrumOptions) -> bool:
    try:
        wavelength = _choose(table, options.wavelength, names.WAVELENGTH, 1)
        return bool(
            _choose(table, options.flux, names.FLUX, 2) and (wavelength or _is_raw_rvs(table))
        )
    except StarsweepError:
        return False


def table_orders(tables: Sequence[Table], options: SpectrumOptions) -> list[Order]:
    """The spectra in a file's tables. Where there are coadds, their exposures are not repeated."""
    spectra = [table for table in tables if holds_spectrum(table, options)]
    if not spectra:
        _choose(tables[0], options.wavelength, names.WAVELENGTH)  # these raise a closer cause
        _choose(tables[0], options.flux, names.FLUX)
        raise StarsweepError(
            f"cannot tell the wavelength and flux among the columns {_listed(tables[0])}: "
            "set wavelength, flux and error to their names or numbers"
        )
    coadds = [table for table in spectra if table.label.upper().startswith("COADD")]
    chosen = coadds if coadds and not isinstance(options.order, str) else spectra
    return [order for table in chosen for order in _split(table, _whole(table, options))]


def _listed(table: Table) -> str:
    return ", ".join(list(table.columns)[:12])[:200]


def wavelength_keys(options: SpectrumOptions) -> list[str]:
    """Where a file has wavelengths in both media, those in the medium that the user gave."""
    other = {"air": names.VACUUM, "vacuum": names.AIR, None: []}[options.medium]
    return sorted(names.WAVELENGTH, key=set(other).__contains__)


def _whole(table: Table, options: SpectrumOptions) -> Order:
    """All of a table as one order, whose arrays are (rows,), or (rows, pixels) for array cells."""
    if fault := table.fault():
        raise StarsweepError(fault)
    axis = _choose(table, options.wavelength, wavelength_keys(options), 1)
    flux = _choose(table, options.flux, names.FLUX, 2) or ""
    kinds = names.error_keys(flux)
    # Beside a raw and a normalised flux, a plain 'error' belongs to the usual one alone.
    if options.error is not None or names.find(table.columns, names.FLUX) in {flux, None}:
        kinds |= names.ERROR_KINDS | names.error_keys("flux")
    error = _choose(table, options.error, kinds, 3 if flux == "2" else 0)
    is_guess = error and not table.has_header and not options.error_kind
    if is_guess and re.search(r"(?i)\b(ivar|variance)", str(table.meta.get("COMMENT"))):
        raise StarsweepError(
            "the columns have no names, but a comment has a variance: set error_kind"
        )
    kind = kinds.get(names.key(error or ""), "sigma")
    kind, scale = _error_unit(table.unit(error or ""), table.unit(flux), kind)
    ucd = axis and table.meta.get(f"TUCD{list(table.columns).index(axis) + 1}")
    return Order(
        wavelength=table.numbers(axis) if axis else _RVS_GRID,
        flux=table.numbers(flux),
        error=scale * table.numbers(error) if error else None,
        error_kind=kind,
        mask=_mask(table, options),
        resolution=_resolution(table),
        meta=table.meta,
        label=table.label,
        **axis_description(axis or "", table.unit(axis or ""), str(ucd)),
    )


def _error_unit(unit: str, flux_unit: str, kind: ErrorKind) -> tuple[ErrorKind, float]:
    """The kind of an error that may be a percentage, and what brings it to the unit of the flux."""
    if unit == "%":
        return "relative", 0.01
    try:
        is_comparable = kind == "sigma" and flux_unit
        return kind, names.unit_factor(unit, flux_unit, "") if is_comparable else 1.0
    except ValueError:  # brackets hold remarks as well as units
        return kind, 1.0


def axis_description(name: str, unit: str, ucd: str = "") -> dict[str, Any]:
    """The unit and medium of a column or image of wavelengths, from its name and its metadata."""
    name, words = names.key(name), set(re.findall(r"\w+", unit.lower()))
    unit = re.sub(r"(?i)\b(in )?(air|vac|vacuum)\b|,", "", unit)
    is_air = name in names.AIR or "air" in words or "obs.atmos" in ucd
    is_vacuum = name in names.VACUUM or words & {"vac", "vacuum"}
    return {
        "unit": "log10" if name in names.LOG10 else "ln" if name in names.LN else unit,
        "medium": "air" if is_air else "vacuum" if is_vacuum else None,
    }


def checked_mask(mask: Array, name: str, options: SpectrumOptions) -> Array:
    """Programs disagree on what a 1 in 'mask' means, so one that marks most pixels is queried."""
    is_clear = options.mask_marks or names.key(name) in names.BAD_PIXELS
    if not is_clear and np.mean(np.abs(mask) > 0) > 0.5:
        raise StarsweepError(f"'{name}' marks most pixels: set mask_marks to good or bad")
    return mask


def _mask(table: Table, options: SpectrumOptions) -> Array | None:
    if not (name := _choose(table, options.mask, names.MASK)):
        return None
    mask = checked_mask(table.numbers(name), name, options)
    return mask // 2**_SDSS_FIBRE_BITS if names.find(table.columns, ["wdisp"]) else mask


def _resolution(table: Table) -> Array | None:
    if sigma := names.find(table.columns, ["wdisp"]):
        resolution: Array = 1 / (FWHM_PER_SIGMA * _SDSS_PIXEL * table.numbers(sigma))
        return resolution
    if not (name := names.find(table.columns, names.RESOLUTION)):
        return None
    return resolution if np.any((resolution := table.numbers(name)) >= LOWEST_RESOLUTION) else None


def _split(table: Table, whole: Order) -> Iterator[Order]:
    """An order for each row of arrays, or for each value in columns of orders and of stars."""
    target, order = (names.find(table.columns, keys) for keys in (names.TARGET, names.ORDER))
    rows = len(whole.flux)
    stated = str(table.meta.get("SOURCE_ID") or table.meta.get("SOURCEID") or "")
    targets = [str(plain(cell)) for cell in table.columns[target]] if target else [stated] * rows
    groups: dict[tuple[str, str], Any] = {}
    if whole.flux.ndim == 2:
        labels = [f"{whole.label} row {row + 1}".strip() for row in range(rows)]
        groups = {
            (targets[row], labels[row] if rows > 1 else whole.label): row for row in range(rows)
        }
    elif target or order:
        labels = [f"order {plain(c)}" for c in table.columns[order]] if order else [""] * rows
        for row, group in enumerate(zip(targets, labels, strict=True)):
            groups.setdefault(group, []).append(row)
    else:
        groups = {(stated, whole.label): slice(None)}
    for (star, label), where in groups.items():
        arrays = {
            name: value[where] if value.ndim == whole.flux.ndim else value
            for name, value in vars(whole).items()
            if isinstance(value, np.ndarray)
        }
        yield _as_gaia_rvs(replace(whole, **arrays, target=star, label=label))  # type: ignore[arg-type]


def _as_gaia_rvs(order: Order) -> Order:
    """Gaia's mean RVS spectra are known by their grid; their files state nothing else."""
    if order.wavelength.shape != _RVS_GRID.shape or not np.allclose(order.wavelength, _RVS_GRID):
        return order
    return replace(order, unit="nm", medium="vacuum", frame="rest", resolution=_RVS_RESOLUTION)
