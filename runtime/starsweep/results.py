"""Tables of results, with a row for each star, in the format that the file's extension names.

Rows are written as they are read, so that a survey of any size needs little memory.
"""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from starsweep.errors import StarsweepError
from starsweep.files import atomic_path, require_file, require_version
from starsweep.quantities import unit_of

if TYPE_CHECKING:
    from astropy.table import Table

FORMAT_VERSION = 1
FORMATS = {".csv": "csv", ".ecsv": "ascii.ecsv", ".fits": "fits"}
_FORMULA = re.compile(r"'*([=@\t\r]|[+-](?![\d .]+\Z))")
_NO_INTEGER = np.iinfo(np.int64).min
_FITS_BLOCK, _FITS_ROWS_AT_ONCE = 2880, 1000

Row = Mapping[str, Any]


@dataclass
class _Column:
    """What a column's cells have in common: text if any is text, else numbers."""

    unit: str
    has_text: bool = False
    has_floats: bool = False
    has_integers: bool = False
    width: int = 1  # of the longest text, as FITS holds it

    def note(self, cell: Any) -> None:
        if isinstance(cell, float):
            self.has_floats = True
        elif isinstance(cell, int) and abs(cell) < -_NO_INTEGER:
            self.has_integers = True
        elif cell is not None:
            self.has_text, self.width = True, max(self.width, len(_ascii(cell)))

    @property
    def kind(self) -> type:
        return str if self.has_text else int if self.has_integers > self.has_floats else float

    @property
    def dtype(self) -> str:
        if self.has_text:  # 24 characters hold any number that is among the text
            return f"S{max(self.width, 24 * (self.has_floats or self.has_integers))}"
        return ">i8" if self.kind is int else ">f8"


def results_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise StarsweepError(f"{path}: results must end in {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def beside(path: Path, ending: str) -> Path:
    """A file that goes with a table of results: `stars.csv.json` with `stars.csv`."""
    return path.with_name(path.name + ending)


def _plain(cell: Any) -> Any:
    """Python's own text or number, or None for an empty cell."""
    if cell is None:
        return None
    if type(cell) not in (float, str, int):
        kind = int if isinstance(cell, Integral) else float if isinstance(cell, Real) else str
        cell = kind(cell)
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def _ascii(text: Any) -> bytes:
    """FITS allows only printable ASCII, so α is written as Python writes it: \\u03b1."""
    return str(text).encode("unicode_escape")


def _describe(rows: Iterable[Row]) -> dict[str, _Column]:
    columns: dict[str, _Column] = {}
    for row in rows:
        for name, cell in row.items():
            if name not in columns:
                columns[name] = _Column("s" if name == "cpu_seconds" else unit_of(name))
            if cell is not None:
                columns[name].note(_plain(cell))
    return columns


def _one_line(cell: Any) -> Any:
    """Readers of text tables break lines, and drop blank ones, even inside a cell."""
    return " ".join(cell.splitlines()) if isinstance(cell, str) else cell


def _csv_cell(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads it."""
    if isinstance(cell, float):
        return float(f"{cell:.10g}")
    cell = _one_line(cell)
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_csv(cells: Iterator[list[Any]], columns: dict[str, _Column], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(map(_csv_cell, row) for row in cells)


def _write_ecsv(
    cells: Iterator[list[Any]], columns: dict[str, _Column], path: Path, meta: dict[str, Any]
) -> None:
    from astropy.table import Column, Table

    empty = [Column([], name, each.kind, unit=each.unit or None) for name, each in columns.items()]
    header = io.StringIO()
    Table(empty, meta=meta).write(header, format="ascii.ecsv", delimiter=",")
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(header.getvalue().replace("\r\n", "\n"))
        # Without quotes, a name that starts with # would be a comment.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows(map(_one_line, row) for row in cells)


def _fits_cell(cell: Any, kind: type) -> Any:
    if kind is str:
        return b"" if cell is None else _ascii(cell)
    return cell if cell is not None else _NO_INTEGER if kind is int else math.nan


def _write_fits(
    cells: Iterator[list[Any]], columns: dict[str, _Column], path: Path, meta: dict[str, Any]
) -> None:
    from astropy.io import fits
    from astropy.units import Unit

    dtype = np.dtype([(name, column.dtype) for name, column in columns.items()])
    header = fits.BinTableHDU(np.empty(0, dtype), name="RESULTS").header.copy()
    for number, column in enumerate(columns.values(), 1):
        if column.unit:
            header[f"TUNIT{number}"] = Unit(column.unit).to_string("fits")
        if column.kind is int:
            header[f"TNULL{number}"] = _NO_INTEGER
    header["FORMATV"] = (meta["format_version"], "the version of Starsweep's results format")
    header["LONGSTRN"] = "OGIP 1.0"
    # These two characters have meanings of their own in a value that continues over cards.
    header["PROVENAN"] = re.sub(
        "['&]", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(meta["provenance"])
    )
    kinds = [column.kind for column in columns.values()]
    with path.open("wb") as file:
        start = file.write(fits.PrimaryHDU().header.tostring().encode())
        file.write(header.tostring().encode())
        while chunk := [
            tuple(map(_fits_cell, row, kinds, strict=True))
            for row in islice(cells, _FITS_ROWS_AT_ONCE)
        ]:
            file.write(np.array(chunk, dtype).tobytes())
            header["NAXIS2"] += len(chunk)
        file.write(bytes(-file.tell() % _FITS_BLOCK))
        file.seek(start)
        file.write(header.tostring().encode())


def write_results(rows: Iterable[Row], path: Path, provenance: Mapping[str, Any]) -> None:
    """Write `rows`, which are gone through twice. None, NaN or a missing key is an empty cell.

    Columns come in the order in which their keys first appear. CSV has no room for units and
    provenance: if there is a provenance, both go beside it, in a file whose name gains `.json`.
    """
    if iter(rows) is rows:
        raise TypeError("the rows are read twice, so they cannot be an iterator")
    kind, columns = results_format(path), _describe(rows)
    cells = ([_plain(row.get(name)) for name in columns] for row in rows)
    meta = {"format_version": FORMAT_VERSION, "provenance": json.loads(json.dumps(provenance))}
    with atomic_path(path) as temporary:
        if kind != "csv":
            (_write_fits if kind == "fits" else _write_ecsv)(cells, columns, temporary, meta)
            return
        _write_csv(cells, columns, temporary)
        if provenance:
            meta["columns"] = {
                name: {"type": column.kind.__name__, "unit": column.unit}
                for name, column in columns.items()
            }
            with atomic_path(beside(path, ".json")) as companion:
                companion.write_text(json.dumps(meta, indent=1) + "\n", encoding="utf-8")


def as_astropy(rows: Sequence[Row], provenance: Mapping[str, Any]) -> Table:
    """The table that `read_results` would give, had the rows been written."""
    from astropy.table import MaskedColumn, Table

    table = Table(meta={"format_version": FORMAT_VERSION, "provenance": dict(provenance)})
    for name, column in _describe(rows).items():
        cells = [_plain(row.get(name)) for row in rows]
        filled: Any = np.array(
            [column.kind() if cell is None else cell for cell in cells], column.kind
        )
        mask = np.array([cell is None for cell in cells])
        is_whole = column.has_text or not mask.any()
        table[name] = filled if is_whole else MaskedColumn(filled, mask=mask)
        table[name].unit = column.unit or None
    return table


def _read_csv(path: Path) -> Table:
    from astropy.table import Table

    require_file(companion := beside(path, ".json"))
    meta = json.loads(companion.read_text(encoding="utf-8"))
    columns, kinds = meta.pop("columns"), {"str": str, "int": int, "float": float}
    converters = {name: kinds[column["type"]] for name, column in columns.items()}
    table = Table.read(path, format="ascii.csv", encoding="utf-8", converters=converters)
    for name, kind in converters.items():
        if kind is str:
            table[name] = [
                text[1:] if text.startswith("'") and _FORMULA.match(text) else text
                for text in np.ma.filled(table[name], "").tolist()
            ]
        table[name].unit = columns[name]["unit"] or None
    table.meta = meta
    return table


def _read_fits(path: Path) -> Table:
    from astropy.table import Table

    table = Table.read(path, format="fits", character_as_bytes=True)
    for name in table.colnames:
        if table[name].dtype.kind == "S":
            escaped = np.asarray(np.ma.filled(table[name], b"")).tolist()
            table[name] = [text.decode("unicode_escape") for text in escaped]
    stored = table.meta
    table.meta = {"format_version": stored["FORMATV"], "provenance": json.loads(stored["PROVENAN"])}
    return table


def read_results(path: str | Path) -> Table:
    """An astropy table with units, names as they were given, and `meta["provenance"]`.

    An empty number is masked, and empty text is "".
    """
    from astropy.io.fits import VerifyError
    from astropy.table import Table

    kind = results_format(path := Path(path))
    require_file(path)
    try:
        if kind == "ascii.ecsv":
            table = Table.read(path, format=kind, encoding="utf-8")
        else:
            table = _read_fits(path) if kind == "fits" else _read_csv(path)
        found = int(table.meta["format_version"])
    except StarsweepError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError, OSError, VerifyError) as error:
        raise StarsweepError(f"{path}: not a table of Starsweep's results ({error})") from error
    require_version(path, found, FORMAT_VERSION)
    for name in table.colnames:
        if table[name].dtype.kind == "U":
            table[name] = np.asarray(np.ma.filled(table[name], ""))
    return table
