"""Arrays in files that other programs wrote, with every fault put in words."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.files import require_file
from starsweep.readers.formats import naming, read_tables
from starsweep.readers.names import key

_MOST_VALUES = 500_000_000
_MOST_UNPACKED = 16 * 2**30  # bytes: the arrays of an .npz are read whole


@contextmanager
def open_foreign(path: Path) -> Iterator[Any]:
    """An HDF5 file. An error raised inside the block is given the file's name."""
    require_file(path)
    with naming(path):
        try:
            with h5py.File(path) as file:
                yield file
        except OSError as error:
            raise StarsweepError(f"not a readable HDF5 file ({error})") from error


@contextmanager
def open_npz(path: Path) -> Iterator[Any]:
    """NumPy's archive of arrays. An error raised inside the block is given the file's name."""
    require_file(path)
    with naming(path):
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
                    raise StarsweepError(f"it unpacks to over {_MOST_UNPACKED // 2**30} GiB")
            with np.load(path, allow_pickle=False) as file:
                yield file
        except zipfile.BadZipFile as error:
            raise StarsweepError(f"not a readable .npz file ({error!s:.100})") from error


def numbers(file: Any, name: str, shape: tuple[int | None, ...] | None = None) -> Array:
    """A finite array from a mapping of arrays. None in `shape` stands for any length."""
    if name not in file or not hasattr(found := file[name], "shape"):
        raise StarsweepError(f"it has no '{name}'; at its top are {', '.join(list(file)[:20])}")
    if found.dtype.kind not in "fiu" or not 0 < (found.size or 0) <= _MOST_VALUES:
        raise StarsweepError(f"'{name}' must hold 1 to {_MOST_VALUES:,} numbers")
    if shape is not None and (
        len(shape) != found.ndim
        or any(want not in (None, size) for want, size in zip(shape, found.shape, strict=True))
    ):
        wanted = str(shape).replace("None", "any")
        raise StarsweepError(f"'{name}' has shape {found.shape}, not {wanted}")
    values = np.asarray(found[()], dtype=float)
    if not np.isfinite(values).all():
        raise StarsweepError(f"'{name}' holds values that are not finite")
    return values


def _wavelength_column(columns: Any) -> Array:
    named = [name for name in columns if len(columns) == 1 or key(name).startswith("wave")]
    if "wavelength" not in named and len(named) != 1:
        raise StarsweepError("it needs just one array or column, or one named wavelength")
    return numbers(columns, "wavelength" if "wavelength" in named else named[0], (None,))


def read_wavelengths(path: Path) -> Array:
    """From an .npz or .npy file, or a table's column or lone row."""
    if path.suffix.lower() == ".npz":
        with open_npz(path) as file:
            return _wavelength_column(file)
    require_file(path)
    with naming(path):
        if path.suffix.lower() == ".npy":
            return _wavelength_column({"wavelength": np.load(path, allow_pickle=False)})
        table = max(read_tables(path), key=len)
        columns = {name: table.numbers(name).ravel() for name in table.columns}
        if len(table) == 1 and not table.has_header:
            columns = {"wavelength": np.hstack(list(columns.values()))}
        return _wavelength_column(columns)
