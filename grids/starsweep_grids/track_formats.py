"""Tracks as others publish them: MIST's .track.eep files, and MINESweeper's HDF5 file."""

import bz2
import gzip
import lzma
import re
import tarfile
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers.formats import naming
from starsweep_grids.foreign_files import open_foreign

# MIST puts an interpolated track, with this ending, beside each one that it could not finish.
EEP_NAME = re.compile(r".*\.track\.eep(?P<interpolated>_INTERP)?(\.gz|\.xz|\.bz2)?", re.IGNORECASE)
ARCHIVE_NAME = re.compile(r".*\.(txz|tgz|tar(\.gz|\.xz|\.bz2)?)", re.IGNORECASE)
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_LONGEST_HEADER = 100  # lines
_EEP_COLUMNS = ("star_age", "log_Teff", "log_L", "star_mass")
_EEP_SURFACE = ("surface_h1", "surface_fe56", "surface_mg24")
_TABLE_COLUMNS = ("EEP", "initial_mass", "initial_[Fe/H]", "log_age", *_EEP_COLUMNS[1:])
_MOST_ROWS = 50_000_000


class Track(NamedTuple):
    """`values` (points, 4 or 6): ln(age / Gyr), log Teff, log L and mass, then how far the
    surface [Fe/H] and [α/Fe] are from the initial ones, if the file says."""

    source: str
    rotation: float  # v / v_crit
    feh: float
    afe: float
    mass: float
    eep: Array
    values: Array
    interpolated: bool = False


def _header(lines: Iterator[str]) -> tuple[dict[str, str], list[str], str]:
    """The values that stand under their names, the columns' names, and the first row."""
    comments: list[list[str]] = []
    line = ""
    for line in filter(str.strip, islice(lines, _LONGEST_HEADER)):
        if not line.lstrip().startswith("#"):
            break
        comments.append(line.strip("# \t\r\n").split())
    facts: dict[str, str] = {}
    for names, values in pairwise(comments):
        if {"[Fe/H]", "initial_mass"} & set(names):
            facts |= dict(zip(names, values, strict=False))
    if not {"[Fe/H]", "initial_mass", "N_pts"} <= facts.keys():
        raise StarsweepError("not a MIST track: its header lacks [Fe/H], initial_mass or N_pts")
    return facts, comments[-1], line


def _require_columns(wanted: Iterable[str], names: Iterable[str]) -> None:
    if missing := [name for name in wanted if name not in set(names)]:
        raise StarsweepError(f"it has no column {', '.join(missing)}")


def _read_eep(text: IO[bytes], source: str, last_eep: float) -> Track:
    lines = (line.decode("utf-8-sig") for line in text)
    facts, names, first = _header(lines)
    _require_columns(_EEP_COLUMNS, names)
    wanted = [*_EEP_COLUMNS, *(_EEP_SURFACE if set(_EEP_SURFACE) <= set(names) else ())]
    count = min(int(facts["N_pts"]), int(last_eep))
    rows = [first, *islice(filter(str.strip, lines), count - 1)]
    if len(rows) < count or len(rows[-1].split()) != len(names):
        raise StarsweepError(f"it is cut short, as its header promises {facts['N_pts']} rows")
    values = np.loadtxt(rows, usecols=[names.index(name) for name in wanted], ndmin=2)
    values[:, 0] = np.log(values[:, 0] / 1e9)
    if len(wanted) > len(_EEP_COLUMNS):
        # The first row is a young, fully mixed star, which has the initial composition.
        logs = np.log10(np.maximum(values[:, 4:], 1e-30))
        values = np.column_stack([values[:, :4], np.diff(logs - logs[0])])
    labels = (float(facts.get(name, 0)) for name in ("v/vcrit", "[Fe/H]", "[a/Fe]", "initial_mass"))
    rotation, feh, afe, mass = (round(label, 4) for label in labels)
    interpolated = bool((match := EEP_NAME.fullmatch(source)) and match["interpolated"])
    return Track(source, rotation, feh, afe, mass, np.arange(1.0, count + 1), values, interpolated)


def _read_archive(path: Path, last_eep: float) -> Iterator[Track]:
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            if member.isfile() and is_track_name(member.name):
                text = archive.extractfile(member)
                assert text
                with naming(member.name):
                    yield _read_eep(text, f"{path}/{member.name}", last_eep)


def _split_table(table: Any, source: str, rotation: float) -> Iterator[Track]:
    names = table.dtype.names or ()
    _require_columns(_TABLE_COLUMNS, names)
    if table.size > _MOST_ROWS:
        raise StarsweepError(f"a table has over {_MOST_ROWS:,} rows")
    rows = table[:]
    column = {name: rows[name].astype(float) for name in names if rows[name].dtype.kind in "fiu"}
    feh, afe = column["initial_[Fe/H]"], column.get("initial_[a/Fe]", np.zeros(len(rows)))
    values = [np.log(10) * (column["log_age"] - 9), *(column[name] for name in _EEP_COLUMNS[1:])]
    if "[Fe/H]" in column:
        values += [column["[Fe/H]"] - feh, column.get("[a/Fe]", afe) - afe]
    points = np.column_stack(values)
    labels = np.column_stack([feh, afe, column["initial_mass"]]).round(4)
    if not np.isfinite(labels).all():
        raise StarsweepError("an initial mass or composition is not finite")
    order = np.lexsort((column["EEP"], *labels.T))
    for own in np.split(order, np.flatnonzero(np.diff(labels[order], axis=0).any(axis=1)) + 1):
        if len(own):
            initial_feh, initial_afe, mass = labels[own[0]].tolist()
            yield Track(
                source, rotation, initial_feh, initial_afe, mass, column["EEP"][own], points[own]
            )


def _read_minesweeper(path: Path) -> Iterator[Track]:
    """Its `Agewgt` is not read: the weight is the slope of the interpolated age itself."""
    with open_foreign(path) as file:
        if "index" not in file:
            keys = ", ".join(list(file)[:20])
            raise StarsweepError(f"not MINESweeper's tracks, as it has no 'index' but {keys}")
        for name in file["index"].asstr()[:]:
            with naming(name):
                rotation = float(parts[2]) if len(parts := name.split("/")) == 3 else 0.0
                yield from _split_table(file[name], f"{path}/{name}", rotation)


def is_track_name(name: str) -> bool:
    """Whether a file that was found in a folder or an archive is one of MIST's tracks."""
    return bool(EEP_NAME.fullmatch(name)) and not Path(name).name.startswith(".")


def read_tracks(path: Path, last_eep: float) -> Iterator[Track]:
    """Every track in a file, at least as far as `last_eep`."""
    if h5py.is_hdf5(path):
        yield from _read_minesweeper(path)
        return
    with naming(path):
        try:
            if ARCHIVE_NAME.fullmatch(path.name):
                yield from _read_archive(path, last_eep)
            else:
                with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as text:
                    yield _read_eep(text, str(path), last_eep)
        except (lzma.LZMAError, tarfile.TarError) as error:
            raise StarsweepError(f"cannot be unpacked; is it damaged? ({error})") from error
