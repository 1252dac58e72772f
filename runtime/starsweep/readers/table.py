"""A table as the readers see it, whatever its file format."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError, suggestion
from starsweep.readers.names import key, split_unit
from starsweep.values import floats

MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---", "...", "…", "–", "—"}
_TRUTH = {"true": 1.0, "false": 0.0}


def plain(cell: Any) -> Any:
    """A cell as Python text or a number; a masked one is empty text."""
    if cell is None or cell is np.ma.masked:
        return ""
    if isinstance(cell, np.float32):
        return float(str(cell))
    cell = cell.item() if isinstance(cell, np.generic) else cell
    cell = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    return cell.strip() if isinstance(cell, str) else cell


def number(cell: Any, what: str) -> float:
    """The number in a cell, or NaN if the cell is empty."""
    try:
        return float(cell)
    except TypeError, ValueError:
        text = str(plain(cell)).lower()
    if text in MISSING or text in _TRUTH:
        return _TRUTH.get(text, math.nan)
    # Fortran's exponent, a typographic minus, and commas that a point shows to mark thousands.
    spelt = re.sub(r"(?<=[\d.])d(?=[-+]?\d)", "e", text.replace("−", "-"))
    try:
        return float(re.sub(r",(?=(\d{3},)*\d{3}\.)", "", spelt))
    except ValueError:
        marks = re.fullmatch(r"[-+]?\d[\d.,\s]+", spelt)
        advice = "; use a decimal point and no mark for thousands" if marks else ""
        shown = str(plain(cell))[:40]
        raise StarsweepError(f"{what} is '{shown}', which is not a number{advice}") from None


@dataclass(frozen=True)
class Table:
    """Named columns of equal length. The keys of `meta` are in capitals, as in a FITS header."""

    columns: Mapping[str, Any]
    units: Mapping[str, str]
    meta: Mapping[str, Any]
    label: str = ""
    has_header: bool = True

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def unit(self, name: str) -> str:
        return self.units.get(name) or split_unit(name)[1]

    def column_at(self, place: int | str) -> str:
        """The name of the column that a user gave by name, or by number from 1."""
        names = list(self.columns)
        matches = [name for name in names if name == place]
        matches += [name for name in names if key(name) == key(str(place))]
        matches += [name for count, name in enumerate(names, 1) if str(count) == str(place)]
        if not matches:
            raise StarsweepError(f"no column '{place}'; {suggestion(str(place), names)}")
        return matches[0]

    def where(self, index: int) -> str:
        return f"row {index + 1}"

    def row(self, index: int, names: Sequence[str]) -> list[Any]:
        return [plain(self.columns[name][index]) for name in names]

    def fault(self, index: int | None = None) -> str:
        """Why a row (by default, any row) cannot be trusted. Empty if it can."""
        return ""

    def numbers(self, name: str) -> Array:
        """A column, with NaN for empty cells: (rows,), or (rows, n) if its cells are arrays."""
        cells = self.columns[name]
        try:
            return floats(cells, name)
        except StarsweepError:
            rows = [self._cell_numbers(cell, name, index) for index, cell in enumerate(cells)]
        if not any(map(np.ndim, rows)):
            return floats(rows, name)
        width = max(map(np.size, rows))
        return np.array([np.append(row, [np.nan] * (width - np.size(row))) for row in rows])

    def _cell_numbers(self, cell: Any, name: str, index: int) -> Any:
        what = f"{self.where(index)}: {name}"
        if isinstance(cell, str) and cell.startswith(("(", "[")) and "," in cell:
            return np.array([number(part, what) for part in cell.strip("()[]").split(",")])
        return floats(cell, what) if np.ndim(cell) else number(cell, what)


def capitals(meta: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name).upper(): value for name, value in meta.items()}


def from_astropy(table: Any) -> Table:
    columns = {name: table[name] for name in table.colnames}
    units = {name: str(getattr(column, "unit", None) or "") for name, column in columns.items()}
    return Table({name: _bare(c) for name, c in columns.items()}, units, capitals(table.meta))


def _bare(column: Any) -> Any:
    values = getattr(column, "value", column)
    return np.ma.array(values.unmasked, mask=values.mask) if hasattr(values, "unmasked") else values


def with_masks(columns: dict[str, Any]) -> dict[str, Any]:
    """astropy stores the mask of a column in HDF5 and Parquet as another, named 'column.mask'."""
    return {
        name: np.ma.array(column, mask=columns[f"{name}.mask"])
        if f"{name}.mask" in columns
        else column
        for name, column in columns.items()
        if not (name.endswith(".mask") and name.removesuffix(".mask") in columns)
    }


def yaml_header(lines: Sequence[str]) -> tuple[dict[str, str], dict[str, Any], dict[str, Any]]:
    """The units, meta and whole header that astropy stores in ECSV, HDF5 and Parquet files."""
    from astropy.table.meta import YamlParseError, get_header_from_yaml

    try:
        header = get_header_from_yaml(lines)
        units = {column["name"]: str(column.get("unit", "")) for column in header["datatype"]}
    except (YamlParseError, KeyError, TypeError) as error:
        raise StarsweepError("the table's YAML header is damaged") from error
    return units, capitals(dict(header.get("meta") or {})), header
