"""What Starsweep understands of a file, as labelled lines."""

import zipfile
from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.bands import BANDS
from starsweep.errors import StarsweepError
from starsweep.quantities import QUANTITIES
from starsweep.readers.catalogue import own_xp, read_catalogue
from starsweep.readers.describe_models import Lines, describe_models
from starsweep.readers.describe_xp import describe_xp
from starsweep.readers.dialect import NUMBER
from starsweep.readers.formats import existing, file_format, naming, open_fits, read_tables
from starsweep.readers.images import images
from starsweep.readers.names import CATALOGUE, key
from starsweep.readers.options import SpectrumOptions
from starsweep.readers.order import UnknownUnitError
from starsweep.readers.photometry import band_columns, listed_quantities, read_photometry
from starsweep.readers.spectra import chosen_orders, file_orders, read_file
from starsweep.readers.table import Table, plain
from starsweep.readers.tabular import holds_spectrum
from starsweep.settings import Settings
from starsweep.spectrum import NEEDS, Spectrum

_ROWS_CHECKED = 20
_TOOLKIT = {"text": "starsweep.inspect"} | dict.fromkeys(
    ("HDF5", "npz"), "starsweep.inspect.arrays"
)
# These let the pixels of any spectrum be counted; they are never shown.
_STAND_INS = SpectrumOptions(medium="air", resolution=1000)


def describe(path: Path, options: SpectrumOptions, columns: Mapping[str, str]) -> Lines:
    """(label, text) for a user's data or settings, a model set or Starsweep's HDF5."""
    if models := describe_models(path):
        return models
    path = existing(path)
    if path.suffix.lower() == ".toml":
        changed = Settings.read(path).model_dump(mode="json", exclude_defaults=True)
        return iter([("kind", "settings"), *((k, str(v)) for k, v in changed.items())])
    if not columns and (described := _by_toolkit(path, options)):
        return iter(described)
    with naming(path):
        if lines := _network(path) or _stamp(path):
            return iter(lines)
        if options.specutils_format or (not columns and _has_images(path)):
            return _spectrum(path, options)
        tables = read_tables(path, [*options.named_columns(), *columns])
        if not (columns or options.named_columns()) and (xp := own_xp(tables, ())):
            return describe_xp(xp)
        if not columns and _is_photometry(tables[0]):
            return _photometry(path)
        if not columns and (rows := listed_quantities(tables[0])):
            return _measurements(rows)
        if not columns and any(_is_spectrum(table, options) for table in tables):
            return _spectrum(path, options)
    return _catalogue(path, options, columns)


def _by_toolkit(path: Path, options: SpectrumOptions) -> list[tuple[str, str]]:
    """What only the toolkit reads, such as a line list or a grid. Empty for any other file."""
    with naming(path):
        kind = "npz" if path.suffix.lower() == ".npz" else file_format(path)
        if kind not in _TOOLKIT or options.named_columns() or (kind == "HDF5" and _stamp(path)):
            return []
    found = (each.load()(path, options.medium) for each in entry_points(group=_TOOLKIT[kind]))
    return next(filter(None, found), [])


def _has_images(path: Path) -> bool:
    if file_format(path) != "FITS":
        return False
    with open_fits(path) as hdus:
        # TOPCAT keeps a table's description as bytes in the first image.
        return any("VOTMETA" not in hdu.header for hdu in images(hdus))


def _is_photometry(table: Table) -> bool:
    columns = band_columns(table)
    return bool(columns) and (table.has_header or not NUMBER.fullmatch(table.row(0, columns)[0]))


def _is_spectrum(table: Table, options: SpectrumOptions) -> bool:
    return not table.has_header or holds_spectrum(table, options) or bool(options.named_columns())


def _network(path: Path) -> list[tuple[str, str]]:
    """Another program's, told by the names of its weights. Empty for any other file."""
    names: list[str] = []
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
    elif file_format(path) == "HDF5" and path.suffix != ".gz":
        import h5py

        with h5py.File(path) as file:
            file.visit(names.append)
    if not any(name == "w_array_0" or name.endswith(".weight") for name in names):
        return []
    return [
        ("kind", "neural network, as MINESweeper, ThePayne and The Payne save them"),
        ("holds", _listed(names)),
        ("a fit needs", "a model set, which starsweep import makes from it"),
    ]


def _stamp(path: Path) -> list[tuple[str, str]]:
    if file_format(path) != "HDF5" or path.suffix == ".gz":
        return []
    import h5py

    with h5py.File(path) as file:
        program, _, kind = str(plain(file.attrs.get("format"))).partition(" ")
        if program != "starsweep":
            return []
        contents = (f"{name} {getattr(item, 'shape', '')}".strip() for name, item in file.items())
        return [
            ("kind", f"Starsweep {kind} file"),
            ("format version", str(file.attrs.get("format_version"))),
            ("holds", _listed(contents)),
        ]


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items) or "none"


def _span(values: Any, form: str) -> str:
    low, high = (format(end(values), form) for end in (np.min, np.max))
    return low if low == high else f"{low} to {high}"


def _spectrum(path: Path, options: SpectrumOptions) -> Lines:
    with naming(path):
        orders = chosen_orders(file_orders(path, options), options)
        orders = [order.described(SpectrumOptions()) for order in orders]
        unstated = [
            name
            for name in NEEDS
            if getattr(options, name) is None and any(getattr(o, name) is None for o in orders)
        ]
        needs = [f"{NEEDS[name]}: give --{name}" for name in unstated]
        try:
            orders[0].angstroms(options)
        except UnknownUnitError as error:
            options = options.model_copy(update={"wavelength_unit": "Angstrom"})
            unstated.append("wavelength_unit")
            needs.append(str(error))
    spectra = read_file(path, options.model_dump(), _STAND_INS)
    yield "kind", "spectrum" + (f" in {len(spectra)} orders or arms" if len(spectra) > 1 else "")
    yield from _pixels(spectra, unstated)
    if options.medium and orders[0].medium not in {None, options.medium}:
        yield "note", f"the file says {orders[0].medium}, which the given medium overrides"
    for need in needs or ["nothing more"]:
        yield "a fit needs", need


def _pixels(spectra: list[Spectrum], unstated: list[str]) -> Lines:
    def joined(name: str) -> Any:
        return np.concatenate([getattr(spectrum, name) for spectrum in spectra])

    flux, dropped = joined("flux"), sum(spectrum.dropped for spectrum in spectra)
    unit = "(unit not stated)" if "wavelength_unit" in unstated else "Å"
    yield "pixels", f"{flux.size} usable, {dropped} dropped"
    yield "wavelengths", f"{_span(joined('wavelength'), '.3f')} {unit}"
    yield "flux", f"{_span(flux, '.5g')}, median {np.median(flux):.5g}"
    ratios = [s.flux / s.error for s in spectra if s.error is not None]
    yield "errors", f"median S/N {np.median(np.concatenate(ratios)):.1f}" if ratios else "none"
    stated = {"medium": spectra[0].medium, "resolution": _span(joined("resolution"), ".0f")}
    for name, text in stated.items():
        yield name, "not stated" if name in unstated else text
    yield "frame", spectra[0].frame


def _photometry(path: Path) -> Lines:
    photometry = read_photometry(path)
    yield "kind", f"photometry in {len(photometry)} bands"
    for band, (magnitude, error) in photometry.items():
        system = BANDS[band].system if band in BANDS else "not a standard band"
        yield band, f"{magnitude:g}{f' ± {error:g}' if error else ', no error'} ({system})"
    others = [band for band in photometry if band not in BANDS]
    if others:
        yield "a fit needs", f"a model set that has {_listed(others)}, to use them"
    else:
        yield "a fit needs", "nothing more" if photometry else "at least one magnitude"


def _measurements(rows: list[tuple[str, list[float]]]) -> Lines:
    meanings = {word: name for name in QUANTITIES for word in CATALOGUE[name].split()}
    yield "kind", "measurements of one star"
    for name, (value, error) in rows:
        if key(name) in meanings:
            yield name, f"--measure {meanings[key(name)]}={value},{error}"
    yield "not recognised", _listed(name for name, _ in rows if key(name) not in meanings)
    yield "a fit needs", "those of the options above that it should use"


def _catalogue(path: Path, options: SpectrumOptions, columns: Mapping[str, str]) -> Lines:
    catalogue = read_catalogue(path, columns=columns, options=options)
    found, checked = catalogue.layout.columns, range(min(len(catalogue), _ROWS_CHECKED))

    def shown(meanings: Iterable[str]) -> str:
        return _listed(m if found[m] == m else f"{m} (from {found[m]})" for m in meanings)

    bands, measured = catalogue.layout.bands, [name for name in found if name in QUANTITIES]
    others = [m for m in found if not m.startswith((*bands, *measured))]
    bare = [b for b in bands if not any(m.startswith(f"{b}_") for m in found)]
    yield "kind", f"catalogue of {len(catalogue)} stars"
    yield "first names", _listed(catalogue.entry(index).name for index in checked[:3])
    yield "bands", shown(bands)
    if bare:
        yield "with no errors", _listed(bare)
    yield "measurements", shown(measured)
    yield "other columns", shown(others)
    yield "unused columns", _listed(catalogue.unused_columns)
    yield from (("note", note) for note in catalogue.notes)
    faults = []
    for index in checked:
        try:
            catalogue.entry(index).star()
        except StarsweepError as error:
            faults.append(str(error))
    yield "checked", f"the first {len(checked)} rows, of which {len(faults)} cannot be fitted"
    for need in faults[:5] or ["nothing more"]:
        yield "a fit needs", need
