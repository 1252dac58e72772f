"""File formats, told by their first bytes, and the tables in each."""

import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from starsweep.errors import StarsweepError
from starsweep.files import require_file
from starsweep.readers.binary import FORMATS, fits_hdus, require_size
from starsweep.readers.table import Table
from starsweep.readers.text import read_text

# What astropy, h5py, NumPy and the unpackers raise on a damaged file.
_DAMAGE = (
    *(OSError, EOFError, zlib.error, zipfile.BadZipFile, ValueError, TypeError, LookupError),
    *(AttributeError, AssertionError, RuntimeError, ArithmeticError, Warning),
)
_LONGEST_CAUSE = 300  # characters, as a library may quote the file
# By a regular expression for their first bytes.
_UNREAD = {
    rb"(?s)\x93NUMPY|PK\x03\x04.{26}[ -~]+\.npy": "NumPy arrays; save them as a table",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or zip archive; save it as CSV, or unpack it",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x9d": "compressed, but not by gzip; unpack it",
    rb"[\xef\xbb\xbf \r\n]*<": "a web page or other markup, not data; did a download fail?",
}


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Start every error from the block with `source`, including a library's on a damaged file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # real files break the FITS and VO standards freely
            yield
    except StarsweepError as error:
        raise StarsweepError(f"{source}: {error}") from error
    except UnicodeDecodeError as error:
        raise StarsweepError(
            f"{source}: not {', '.join(FORMATS)} or UTF-8 text; save text as UTF-8"
        ) from error
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE]
        raise StarsweepError(f"{source}: cannot be read; is it damaged? ({cause})") from error


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open(path: Path) -> IO[bytes]:
    if not _is_gzipped(path):
        return path.open("rb")
    content = io.BytesIO()
    with gzip.open(path) as file:
        while block := file.read(2**24):
            content.write(block)
            require_size(content.tell())
    content.seek(0)
    return content


def existing(path: str | Path) -> Path:
    path = Path(path).expanduser()
    require_file(path)
    return path


def file_format(path: Path) -> str:
    with gzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
        start = file.read(4096)
    for name, form in FORMATS.items():
        if re.match(form.start, start):
            return name
    for mark, cause in _UNREAD.items():
        if re.match(mark, start):
            raise StarsweepError(cause)
    return "text"


@contextmanager
def open_fits(path: Path) -> Iterator[Any]:
    with _open(path) as file, fits_hdus(file) as hdus:
        yield hdus


def read_tables(path: Path, expected: Iterable[str] = ()) -> list[Table]:
    """The tables in a file: at least one, with rows. `expected` are names that the user gave."""
    if form := FORMATS.get(file_format(path)):
        with _open(path) as content:
            tables = form.read(content)
    else:
        require_size(path.stat().st_size)
        with io.TextIOWrapper(_open(path), encoding="utf-8-sig") as file:
            tables = [read_text(file, expected)]
    if not (tables := [table for table in tables if len(table)]):
        raise StarsweepError("it holds no table with any rows")
    return tables
