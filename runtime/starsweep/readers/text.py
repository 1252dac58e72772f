"""Text tables as people and spreadsheets save them: CSV, ECSV and columns between spaces.

A row is kept as one string and split on demand, so that a million fit in memory, long IDs stay
text, and a bad cell troubles only whoever reads it.
"""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers.dialect import (
    BLANK,
    find_header,
    find_separator,
    first_filled,
    has_decimal_commas,
    is_comment,
    is_units_row,
    line_cells,
    single_spaced,
    stated_keywords,
)
from starsweep.readers.names import key
from starsweep.readers.table import Table, yaml_header

_JOIN = "\x1f"  # the unit separator, which counts as white space
_SAMPLE_LINES = 3000  # the header must be among these
_COMMA_NUMBER = re.compile(rf"(?i)(?<![^{_JOIN}])([-+−]?\d+),(\d+(?:e[-+]?\d+)?)(?![^{_JOIN}])")
# The default, 128 KiB, is too little for a cell that holds a whole spectrum.
csv.field_size_limit(max(csv.field_size_limit(), 2**26))

Row = tuple[int, list[str]]  # line number, cells


@dataclass(frozen=True)
class _Columns(Mapping[str, list[str]]):
    places: dict[str, int]
    rows: list[str]

    def __getitem__(self, name: str) -> list[str]:
        place = self.places[name]
        padding = _JOIN * place
        return [(row + padding).split(_JOIN, place + 1)[place].strip() for row in self.rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


@dataclass(frozen=True)
class TextTable(Table):
    columns: _Columns
    lines: Sequence[int] = ()
    widths: Mapping[int, int] = field(default_factory=dict)  # of rows that do not fit the header

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, index: int) -> str:
        return f"line {self.lines[index]}"

    def row(self, index: int, names: Sequence[str]) -> list[Any]:
        cells = self.columns.rows[index].split(_JOIN) + [""] * len(self.columns)
        return [cells[self.columns.places[name]].strip() for name in names]

    def numbers(self, name: str) -> Array:
        place, rows = self.columns.places[name], self.columns.rows
        try:
            return np.loadtxt(rows, delimiter=_JOIN, usecols=place, comments=None, ndmin=1)
        except ValueError:
            return super().numbers(name)

    def fault(self, index: int | None = None) -> str:
        index = next(iter(self.widths), None) if index is None else index
        if index is None or index not in self.widths:
            return ""
        return f"{self.where(index)} has {self.widths[index]} cells, not {len(self.columns)}"


def _split(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """Every line's cells. A comment has none."""
    lines = ("" if is_comment(line) else line for line in lines)
    if separator == " ":
        lines = map(single_spaced, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise StarsweepError(f"line {line} has a stray quotation mark ({error})") from error


def _distinct(names: list[str]) -> list[str]:
    """A repeated name gains spaces, so that it is refused only by a reader that needs it."""
    seen: Counter[str] = Counter()
    distinct = []
    for count, name in enumerate(names, 1):
        distinct.append((name or f"column {count}") + " " * seen[name])
        seen[name] += bool(name)
    return distinct


def _below_next_row(lines: list[str], start: int) -> int:
    return lines.index(first_filled(lines[start:])[0], start) + 1


def read_text(file: Iterator[str], expected: Iterable[str] = ()) -> TextTable:
    """Read lines of text. `expected` are column names that the user has given."""
    sample = list(islice(file, _SAMPLE_LINES))
    units: dict[str, str] = {}
    meta: dict[str, Any] = {}
    # The last lines of the sample are rows, however long a preamble is.
    if not (last := first_filled(reversed(sample))):
        raise StarsweepError("the file is empty")
    if sample[0].startswith("# %ECSV"):
        start = _below_next_row(sample, 0)
        described = [line[2:].rstrip() for line in sample[1:start] if line.startswith("# ")]
        units, meta, header = yaml_header(described)
        separator = header.get("delimiter", " ")
        names = line_cells(sample[start - 1], separator)
    else:
        separator = find_separator(last)
        counts = Counter(len(line_cells(line, separator)) for line in last)
        width = counts.most_common(1)[0][0]
        start, names = find_header(sample, separator, width, set(map(key, expected)))
        meta = stated_keywords(sample[:start]) | {"COMMENT": "".join(sample[:start])}
    has_header = bool(names)
    body = [line_cells(line, separator) for line in first_filled(sample[start:])]
    names = names or [str(count + 1) for count in range(max(map(_filled_width, body), default=0))]
    names = _distinct(names[: _filled_width(names)])
    if has_header and len(body) > 1 and is_units_row(*body[:2]):
        units = {n: unit.strip("()[]-") for n, unit in zip(names, body[0], strict=False)}
        start = _below_next_row(sample, start)
    rows = _split(chain(sample[start:], file), separator, start + 1)
    kept, lines, widths = _store(rows, len(names))
    if separator != "," and has_decimal_commas(body):
        for index, row in enumerate(kept):
            kept[index] = _COMMA_NUMBER.sub(r"\1.\2", row)
    columns = _Columns({name: place for place, name in enumerate(names)}, kept)
    return TextTable(columns, units, meta, "", has_header, lines, widths)


def _filled_width(cells: list[str]) -> int:
    return max((count for count, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _store(rows: Iterator[Row], width: int) -> tuple[list[str], Sequence[int], dict[int, int]]:
    kept: list[str] = []
    lines, widths = array("L"), {}
    for line, cells in rows:
        row = _JOIN.join(cells)
        if BLANK.fullmatch(row):
            continue
        if len(cells) < width or (len(cells) > width and _filled_width(cells) > width):
            widths[len(kept)] = len(cells)
        kept.append(row)
        lines.append(line)
    return kept, lines, widths
