"""Atomic writing, hashing and versioned HDF5 files."""

import hashlib
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from starsweep.errors import StarsweepError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary path that replaces `path` if the block succeeds, and is removed if not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays, because libraries take the format from it.
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_file(path: Path) -> None:
    if not path.is_file():
        raise StarsweepError(f"{path}: {'not a file' if path.exists() else 'no such file'}")


def require_folder(folder: Path) -> None:
    """Refuse, before any work, a folder that could not be made or written to."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise StarsweepError(f"{nearest}: not a folder")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise StarsweepError(f"{folder}: cannot be written to ({error.strerror})") from error


def require_version(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise StarsweepError(
            f"{path}: format version {found} is newer than this Starsweep reads ({newest}); "
            "upgrade Starsweep"
        )


@contextmanager
def create_hdf5(path: Path, kind: str, version: int) -> Iterator[Any]:
    """Write an HDF5 file atomically, stamped with its kind and format version."""
    import h5py

    with atomic_path(path) as temporary, h5py.File(temporary, "w") as file:
        file.attrs["format"] = f"starsweep {kind}"
        file.attrs["format_version"] = version
        yield file


@contextmanager
def open_hdf5(path: Path, kind: str, newest_version: int) -> Iterator[Any]:
    """Open a file that `create_hdf5` wrote, refusing another kind or a newer version."""
    import h5py

    require_file(path)
    try:
        file = h5py.File(path)
    except OSError as error:
        raise StarsweepError(f"{path}: not a readable HDF5 file ({error})") from error
    with file:
        if file.attrs.get("format") != f"starsweep {kind}":
            raise StarsweepError(f"{path}: not a Starsweep {kind} file")
        require_version(path, int(file.attrs["format_version"]), newest_version)
        yield file
