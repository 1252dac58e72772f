"""Arrays in files that other programs wrote, with every fault put in words."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.files import require_file
from starsweep.readers.formats import naming

_MOST_VALUES = 500_000_000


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
