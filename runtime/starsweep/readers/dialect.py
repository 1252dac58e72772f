"""Telling the form of a text table from some of its lines: separator, header and units."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

from starsweep.readers.names import ANGSTROMS_PER, is_known, key
from starsweep.readers.table import capitals

# A spreadsheet's #NAME? or #N/A starts a row, not a comment.
is_comment = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[?!][,;\s])|```)").match
_REMARK = re.compile(r'(?:"[^"]*"|[^#]|(?<!\s)#)*+')  # what comes before one
NUMBER = re.compile(r"(?i)[-+−]?(\d+[.,]?\d*|[.,]\d+)([ed][-+]?\d+)?|nan")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
BLANK = re.compile(r"[-=:,;|\s]*")
_PROSE = {"and", "in", "vs", "versus", "of", "the", "is", "are", "then", "with", "for", "against"}
_UNITS = {*ANGSTROMS_PER, "mag", "mas", "deg", "k", "kms", "dex", "pc", "kpc", "unit", "units"}


def first_filled(lines: Iterable[str]) -> list[str]:
    """Enough lines with cells to tell a table's form by."""
    filled = (line for line in lines if not is_comment(line) and not BLANK.fullmatch(line))
    return list(islice(filled, 100))


def single_spaced(line: str) -> str:
    if "#" in line and (before := _REMARK.match(line)):
        line = before[0]
    return " ".join(line.split())


def line_cells(line: str, separator: str) -> list[str]:
    """The cells of one line of the sample, where a stray quotation mark does no harm."""
    line = single_spaced(line) if separator == " " else line
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def find_separator(lines: list[str]) -> str:
    """Of the separators that most lines have, the one that splits the most lines alike."""
    bare = [re.sub(r'"[^"]*"|\s#\s.*', "x", line) for line in lines]
    counts = {s: Counter(line.count(s) for line in bare if s in line) for s in "\t;|,"}
    common = [s for s, count in counts.items() if 2 * count.total() > len(bare)]
    found = max(common, key=lambda s: max(counts[s].values()), default=" ")
    # Tabs that only line columns up, alone or among spaces, are uneven or hold several numbers.
    cells = [line.rstrip("\n").split("\t") for line in bare[: (len(bare) + 1) // 2]]
    crowded = any(re.fullmatch(r"\S+( +-?\d*\.\d+)+", c.strip()) for row in cells for c in row[1:])
    uneven = len({len(row) for row in cells}) > 1 and any("" in row[:-1] for row in cells)
    return " " if found == "\t" and (crowded or uneven) else found


def _header_cells(line: str, separator: str, width: int) -> list[str]:
    text = line.lstrip("# ").strip("\n")
    for mark in (separator, " ", ","):
        cells = line_cells(text, mark)
        if mark == " " and len(cells) != width:  # a unit in brackets belongs to the name before it
            cells = re.findall(r"\S+(?: +(?:\([^)]*\)|\[[^]]*\]))?", text)
        if len(cells) == width:
            return cells
    return line_cells(text, separator)


def _header_score(line: str, cells: list[str], width: int, expected: set[str]) -> int:
    """How much a line of words looks like the header: 0 for a title or a remark."""
    known = sum(is_known(cell) or key(cell) in expected for cell in cells)
    commented, fits = is_comment(line), len(cells) == width
    is_prose = line.split()[-len(cells) :] == cells and _PROSE.intersection(map(str.lower, cells))
    if is_prose or {"=", "-", "--"}.intersection(cells) or (commented and not (fits and known > 1)):
        return 0
    # Three unknown names might be in any order, but two can only be a wavelength and a flux.
    if known < 2 and not (fits and all(cells) and (known or width > 2)):
        return 0
    return 4 * known + 2 * (not commented) + all(cells)


def _is_data(cells: list[str], width: int) -> bool:
    """Whether a line could start a table with no header, and is not a title such as 'HD 1 run'."""
    rest = cells[1 : 2 if len(cells) == width else None]
    return bool(rest) and all(map(NUMBER.fullmatch, rest))


def find_header(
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
        elif not is_comment(line) and (names or _is_data(cells, width)):
            data.append(index)
        if len(data) > 30:
            break
    return (start, names) if names else (data[0] if data else 0, [])


def has_decimal_commas(rows: list[list[str]]) -> bool:
    """True only if no number has a point, and some comma cannot be marking thousands."""
    numbers = [cell for row in rows for cell in row if NUMBER.fullmatch(cell)]
    sure = any("," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in numbers)
    return sure and not any("." in cell for cell in numbers)


def is_units_row(cells: list[str], below: list[str]) -> bool:
    """A unit stands above a number, which a star named 'a' or 'K' does not."""
    above_numbers = (c for c, under in zip(cells, below, strict=False) if NUMBER.fullmatch(under))
    has_unit = any(re.sub(r"\W", "", cell.lower()) in _UNITS for cell in above_numbers)
    return has_unit and not any(map(NUMBER.fullmatch, cells))


def stated_keywords(lines: Iterable[str]) -> dict[str, Any]:
    """Lines above the table such as '# medium = air'."""
    pairs = (
        re.fullmatch(r"[#\s]*([\w-]+)\s*[=:]\s*'?([^\s',;]+)'?[\s,;]*", line) for line in lines
    )
    return capitals({pair[1]: pair[2] for pair in pairs if pair})
