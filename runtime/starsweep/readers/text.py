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
from starsweep.readers.names import ANGSTROMS_PER, is_known, key
from starsweep.readers.table import Table, capitals, yaml_header

_JOIN = "\x1f"
_SAMPLE_LINES = 3000  # the header must be among these
# A spreadsheet's #NAME? or #N/A starts a row, not a comment.
_is_comment = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[?!][,;\s])|```)").match
_REMARK = re.compile(r'(?:"[^"]*"|[^#]|(?<!\s)#)*+')  # what comes before one
NUMBER = re.compile(r"(?i)[-+−]?(\d+[.,]?\d*|[.,]\d+)([ed][-+]?\d+)?|nan")
_COMMA_NUMBER = re.compile(rf"(?i)(?<![^{_JOIN}])([-+−]?\d+),(\d+(?:e[-+]?\d+)?)(?![^{_JOIN}])")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_BLANK = re.compile(rf"[-=:,;|\s{_JOIN}]*")
_PROSE = {"and", "in", "vs", "versus", "of", "the", "is", "are", "then", "with", "for", "against"}
_UNITS = {*ANGSTROMS_PER, "mag", "mas", "deg", "k", "kms", "dex", "pc", "kpc", "unit", "units"}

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


def _single_spaced(line: str) -> str:
    if "#" in line and (before := _REMARK.match(line)):
        line = before[0]
    return " ".join(line.split())


def _split(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """Every line's cells. A comment has none."""
    lines = ("" if _is_comment(line) else line for line in lines)
    if separator == " ":
        lines = map(_single_spaced, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise StarsweepError(f"line {line} has a stray quotation mark ({error})") from error


def _cells(line: str, separator: str) -> list[str]:
    """The cells of one line of the sample, where a stray quotation mark does no harm."""
    line = _single_spaced(line) if separator == " " else line
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _separator(lines: list[str]) -> str:
    """Of the separators that most lines have, the one that splits the most lines alike."""
    bare = [re.sub(r'"[^"]*"|\s#\s.*', "x", line) for line in lines]
    counts = {s: Counter(line.count(s) for line in bare if s in line) for s in "\t;|,"}
    common = [s for s, count in counts.items() if 2 * count.total() > len(bare)]
    found = max(common, key=lambda s: max(counts[s].values()), default=" ")
    # Tabs that only line columns up, alone or among spaces, are uneven or hold several numbers.
    cells = [line.rstrip("\n").split("\t") for line in bare[len(bare) // 2 :]]
    crowded = any(re.fullmatch(r"\S+( +-?\d*\.\d+)+", c.strip()) for row in cells for c in row[1:])
    uneven = len({len(row) for row in cells}) > 1 and any("" in row[:-1] for row in cells)
    return " " if found == "\t" and (crowded or uneven) else found


def _header_cells(line: str, separator: str, width: int) -> list[str]:
    text = line.lstrip("# ").strip("\n")
    for mark in (separator, " ", ","):
        cells = _cells(text, mark)
        if mark == " " and len(cells) != width:  # a unit in brackets belongs to the name before it
            cells = re.findall(r"\S+(?: +(?:\([^)]*\)|\[[^]]*\]))?", text)
        if len(cells) == width:
            return cells
    return _cells(text, separator)


def _header_score(line: str, cells: list[str], width: int, expected: set[str]) -> int:
    """How much a line of words looks like the header: 0 for a title or a remark."""
    known = sum(is_known(cell) or key(cell) in expected for cell in cells)
    is_comment, fits = _is_comment(line), len(cells) == width
    is_prose = line.split()[-len(cells) :] == cells and _PROSE.intersection(map(str.lower, cells))
    if is_prose or (is_comment and not (fits and known > 1)):
        return 0
    # Three unknown names might be in any order, but two can only be a wavelength and a flux.
    if known < 2 and not (fits and all(cells) and (known or width > 2)):
        return 0
    return 4 * known + 2 * (not is_comment) + all(cells)


def _is_data(cells: list[str], width: int) -> bool:
    """Whether a line could start a table with no header, and is not a title such as 'HD 1 run'."""
    rest = cells[1 : 2 if len(cells) == width else None]
    return bool(rest) and all(map(NUMBER.fullmatch, rest))


def _find_header(
    sample: list[str], separator: str, width: int, expected: set[str]
) -> tuple[int, list[str]]:
    """The index of the first line below the header, and the names; none if there is no header."""
    best, start, names = 0, 0, []
    data: list[int] = []
    for index, line in enumerate(sample):
        cells = _header_cells(line, separator, width)
        if not any(map(NUMBER.fullmatch, cells)):
            # Below a row of numbers, only two known names outweigh a table with no header.
            if (score := _header_score(line, cells, width, expected)) > max(best, 7 * bool(data)):
                best, start, names = score, index + 1, cells
        elif not _is_comment(line) and (names or _is_data(cells, width)):
            data.append(index)
        if len(data) > 30:
            break
    return (start, names) if names else (data[0] if data else 0, [])


def _has_decimal_commas(rows: list[list[str]]) -> bool:
    """True only if no number has a point, and some comma cannot be marking thousands."""
    numbers = [cell for row in rows for cell in row if NUMBER.fullmatch(cell)]
    sure = any("," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in numbers)
    return sure and not any("." in cell for cell in numbers)


def _is_units_row(cells: list[str], below: list[str]) -> bool:
    """A unit stands above a number, which a star named 'a' or 'K' does not."""
    above_numbers = (c for c, under in zip(cells, below, strict=False) if NUMBER.fullmatch(under))
    has_unit = any(re.sub(r"\W", "", cell.lower()) in _UNITS for cell in above_numbers)
    return has_unit and not any(map(NUMBER.fullmatch, cells))


def _stated(lines: Iterable[str]) -> dict[str, Any]:
    """Lines above the table such as '# medium = air'."""
    pairs = (
        re.fullmatch(r"[#\s]*([\w-]+)\s*[=:]\s*'?([^\s',;]+)'?[\s,;]*", line) for line in lines
    )
    return capitals({pair[1]: pair[2] for pair in pairs if pair})


def _distinct(names: list[str]) -> list[str]:
    """A repeated name gains spaces, so that it is refused only by a reader that needs it."""
    seen: Counter[str] = Counter()
    distinct = []
    for count, name in enumerate(names, 1):
        distinct.append((name or f"column {count}") + " " * seen[name])
        seen[name] += bool(name)
    return distinct


def _first_filled(lines: list[str]) -> list[str]:
    """Enough lines with cells to tell a table's form by."""
    filled = (line for line in lines if not _is_comment(line) and not _BLANK.fullmatch(line))
    return list(islice(filled, 100))


def read_text(file: Iterator[str], expected: Iterable[str] = ()) -> TextTable:
    """Read lines of text. `expected` are column names that the user has given."""
    sample = list(islice(file, _SAMPLE_LINES))
    units: dict[str, str] = {}
    meta: dict[str, Any] = {}
    filled = _first_filled(sample)
    if not filled:
        raise StarsweepError("the file is empty")
    if sample[0].startswith("# %ECSV"):
        start = sample.index(filled[0]) + 1
        described = [line[2:].rstrip() for line in sample[1:start] if line.startswith("# ")]
        units, meta, header = yaml_header(described)
        separator = header.get("delimiter", " ")
        names = _cells(filled[0], separator)
    else:
        separator = _separator(filled)
        counts = Counter(len(_cells(line, separator)) for line in reversed(filled))
        width = counts.most_common(1)[0][0]
        start, names = _find_header(sample, separator, width, set(map(key, expected)))
        meta = _stated(sample[:start])
    has_header = bool(names)
    body = [_cells(line, separator) for line in _first_filled(sample[start:])]
    names = names or [str(count + 1) for count in range(max(map(_filled_width, body), default=0))]
    names = _distinct(names[: _filled_width(names)])
    if has_header and len(body) > 1 and _is_units_row(*body[:2]):
        units = {n: unit.strip("()[]-") for n, unit in zip(names, body[0], strict=False)}
        start = sample.index(_first_filled(sample[start:])[0], start) + 1
    rows = _split(chain(sample[start:], file), separator, start + 1)
    kept, lines, widths = _store(rows, len(names))
    if separator != "," and _has_decimal_commas(body):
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
        if _BLANK.fullmatch(row):
            continue
        if len(cells) < width or (len(cells) > width and _filled_width(cells) > width):
            widths[len(kept)] = len(cells)
        kept.append(row)
        lines.append(line)
    return kept, lines, widths
