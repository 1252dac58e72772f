"""Files of ready-made spectra: C3K's, The Payne's training sets, and a plain HDF5 layout."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import h5py
import numpy as np
from pydantic import Field

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.files import require_file
from starsweep.readers.formats import naming
from starsweep.readers.table import plain
from starsweep.wavelengths import Medium
from starsweep_grids.foreign_files import open_foreign, open_npz, read_wavelengths
from starsweep_grids.named_files import FileSet, NamedPath


class ReadyGrid(FileSet):
    """A recipe's `[spectra.grid]`. The other keys are for what the files do not say themselves."""

    labels: tuple[str, ...] | None = None
    wavelength: NamedPath | None = None
    medium: Medium | None = None
    resolution: Annotated[float, Field(ge=500)] | None = None
    select: dict[str, float] = Field(default_factory=dict)

    def located(self, folder: Path) -> Self:
        wavelength = self.wavelength and folder / self.wavelength.expanduser()
        return super().located(folder).model_copy(update={"wavelength": wavelength})


@dataclass(frozen=True)
class Library:
    """An open file. `labels` has shape (n, labels); `flux` reads normalised (rows, pixels)."""

    layout: str
    labels: Array
    pixels: int
    flux: Callable[[slice, slice], Array]
    names: tuple[str, ...] | None = None
    wavelength: Array | None = None
    medium: Medium | None = None
    resolution: float | None = None

    @property
    def unstated(self) -> list[str]:
        """The keys of `ReadyGrid` that a recipe must give."""
        keys = {"labels": self.names, "wavelength": self.wavelength, "medium": self.medium}
        return [key for key, x in (keys | {"resolution": self.resolution}).items() if x is None]


def _table(file: Any, name: str) -> Any:
    if name not in file or getattr(table := file[name], "ndim", 0) != 2:
        raise StarsweepError(f"it needs a table '{name}' of two dimensions")
    if table.dtype.kind not in "fiu":
        raise StarsweepError(f"'{name}' must hold numbers")
    return table


def _ratio(flux: Any, continuum: Any) -> Callable[[slice, slice], Array]:
    if continuum is not None and continuum.shape != flux.shape:
        raise StarsweepError(f"its continua have shape {continuum.shape}, not {flux.shape}")

    def read(rows: slice, pixels: slice) -> Array:
        values = np.asarray(flux[rows, pixels], dtype=float)
        with np.errstate(invalid="ignore", divide="ignore"):
            return values if continuum is None else values / continuum[rows, pixels]

    return read


def _c3k(file: Any, name: str) -> Library:
    rows, spectra = file["parameters"][:], _table(file, "spectra")
    if len(rows.dtype.names or ()) < 4 or "wavelengths" not in file:
        raise StarsweepError("a C3K file needs wavelengths, and four fields in its parameters")
    labels = np.column_stack([rows[field] for field in rows.dtype.names[:4]]).astype(float)
    labels[:, 0] = 10 ** labels[:, 0]
    names: tuple[str, ...] = ("teff", "logg", "feh", "afe")
    if vmic := re.search(r"vt(\d\d)", name):
        labels, names = np.c_[labels, np.full(len(labels), int(vmic[1]) / 10)], (*names, "vmic")
    flux = _ratio(spectra, _table(file, "continuua"))
    wavelength = np.asarray(file["wavelengths"][:], dtype=float)
    return Library("C3K", labels, spectra.shape[1], flux, names, wavelength, "vacuum", np.inf)


def _plain(file: Any) -> Library:
    """The documented layout, which Starsweep's own grids have too."""
    stated = json.loads(file.attrs.get("recipe", "{}")) | dict(file.attrs)
    flux = _table(file, "flux")
    continuum = _table(file, "continuum") if "continuum" in file else None
    names, medium, resolution = (stated.get(key) for key in ("label_names", "medium", "resolution"))
    if medium is not None and (medium := str(plain(medium)).lower()) not in ("air", "vacuum"):
        raise StarsweepError(f"its medium is '{medium}', not 'air' or 'vacuum'")
    return Library(
        "HDF5",
        np.asarray(_table(file, "labels")[:], dtype=float),
        flux.shape[1],
        _ratio(flux, continuum),
        None if names is None else tuple(str(plain(name)) for name in np.atleast_1d(names)),
        np.asarray(file["wavelength"][:], dtype=float) if "wavelength" in file else None,
        medium,
        None if resolution is None else float(resolution),
    )


def _payne(file: Any) -> Library:
    spectra, labels = _table(file, "spectra"), _table(file, "labels").T.astype(float)
    wavelength = file["wavelength"].astype(float) if "wavelength" in file else None
    return Library("The Payne", labels, spectra.shape[1], _ratio(spectra, None), None, wavelength)


def is_library(path: Path) -> bool:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return {"labels.npy", "spectra.npy"} <= set(archive.namelist())
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        names = set(file)
    return {"parameters", "spectra"} <= names or {"labels", "flux"} <= names


@contextmanager
def open_library(path: Path) -> Iterator[Library]:
    """As the file states it. An error raised inside the block is given the file's name."""
    require_file(path)
    with naming(path):
        if not is_library(path):
            raise StarsweepError(
                "not a grid of spectra: it must be HDF5 with parameters and spectra (C3K) or with "
                "labels and flux, or a whole .npz with labels and spectra (The Payne)"
            )
    is_payne = zipfile.is_zipfile(path)
    with (open_npz if is_payne else open_foreign)(path) as file:
        if is_payne:
            library, rows = _payne(arrays := dict(file)), len(arrays["spectra"])
        elif "parameters" in file:
            library, rows = _c3k(file, path.name), len(file["spectra"])
        else:
            library, rows = _plain(file), len(file["flux"])
        if len(library.labels) != rows or not rows:
            raise StarsweepError(f"it has {rows} spectra, and labels for {len(library.labels)}")
        yield library


def completed(library: Library, grid: ReadyGrid) -> Library:
    """With what the recipe says of it, which wins."""
    library = replace(
        library,
        names=grid.labels or library.names,
        wavelength=read_wavelengths(grid.wavelength) if grid.wavelength else library.wavelength,
        medium=grid.medium or library.medium,
        resolution=grid.resolution or library.resolution,
    )
    if library.names is None or library.wavelength is None or library.unstated:
        raise StarsweepError(f"the recipe's grid table must give its {', '.join(library.unstated)}")
    if not len(set(library.names)) == len(library.names) == library.labels.shape[1]:
        raise StarsweepError(f"its {library.labels.shape[1]} labels need a different name each")
    if library.wavelength.shape != (library.pixels,) or not np.all(np.diff(library.wavelength) > 0):
        raise StarsweepError(f"its {library.pixels:,} pixels need as many rising wavelengths")
    return library


def describe_library(path: Path, _medium: Medium | None) -> list[tuple[str, str]]:
    """(label, text) pairs for `starsweep inspect`, or none if the file is of another kind."""
    with naming(path):
        if not is_library(path):
            return []
    with open_library(path) as library:
        count, columns = library.labels.shape
        names = library.names or [f"label {number + 1}" for number in range(columns)]
        spans = (
            "{:.5g} to {:.5g}".format(*np.nanpercentile(x, [0, 100])) for x in library.labels.T
        )
        pixels, needs = library.wavelength, ", ".join(library.unstated)
        return [
            ("kind", f"grid of spectra ({library.layout})"),
            ("spectra", f"{count:,}, of {library.pixels:,} pixels"),
            (
                "wavelengths",
                "not stated" if pixels is None else f"{pixels[0]:.3f} to {pixels[-1]:.3f} Å",
            ),
            ("medium", library.medium or "not stated"),
            ("resolution", f"{library.resolution:g}" if library.resolution else "not stated"),
            *zip(names, spans, strict=False),
            ("a recipe needs", f"its {needs}" if needs else "nothing more"),
        ]
