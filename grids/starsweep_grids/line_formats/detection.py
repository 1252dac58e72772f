"""Telling a line list's format from its first rows. This needs none of the extras."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Literal

from starsweep.errors import StarsweepError

Format = Literal["VALD", "Kurucz", "MOOG", "Turbospectrum"]

VALD_HEADER = re.compile(r"\s*(?:Elm|Spec) Ion\s+WL(?:_(air|vac))?\((.*?)\)")
VALD_RECORD = re.compile(r"""\s*['"]([A-Z][A-Za-z\d]*) +(\d+)['"]\s*,""")
KURUCZ_RECORD = re.compile(r"\s*\d+\.\d{4}[ \d-]{3}\.\d{3}[ \d]{3}\.\d\d[ \d-]{8}\.\d{3}[ \d]{3}\.")
TURBOSPECTRUM_HEADER = re.compile(r"\s*'\s*(\d+)\.?(\d*)\s*'[\s,]*(\d+)[\s,]+(\d+)")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_MOOG_SPECIES = re.compile(r"0*([1-9]\d?|[1-9]\d?(?!00)\d\d|10108)(\.[0-5]\d{0,5})?")
_SAMPLE = 40  # rows
_LONGEST_ROW = 10_000


class Rows(Iterator[str]):
    """The rows of a text that are not blank or comments. `number` is the latest one's, from 1."""

    def __init__(self, rows: Iterator[str]) -> None:
        self._rows, self.number = rows, 0

    def __next__(self) -> str:
        while True:
            row = next(self._rows)
            self.number += 1
            if len(row) >= _LONGEST_ROW:
                raise StarsweepError(f"line {self.number} has over {_LONGEST_ROW:,} characters")
            if row.lstrip()[:1] not in ("", "#"):
                return row


@contextmanager
def open_rows(path: Path) -> Iterator[Rows]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    # Only titles and references hold anything but ASCII.
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        yield Rows(iter(lambda: file.readline(_LONGEST_ROW), ""))


def moog_cells(row: str) -> list[str]:
    """The first five numbers, from columns ten wide or free format. Empty for any other row."""
    free = row.replace(",", " ").split()[:5]
    fixed = [row[start : start + 10].strip() for start in range(0, 50, 10)]
    # Fixed columns may be blank, and may run together.
    for cells in (fixed,) if fixed[:4] == free[:4] else (free, fixed):
        if len(cells) >= 4 and all(map(_NUMBER.fullmatch, cells[:4])):
            return [*cells[:4], next(filter(_NUMBER.fullmatch, cells[4:]), "0")]
    return []


def _is_moog(rows: list[str]) -> bool:
    """Strict enough to pass over a spectrum in four columns."""
    table = [moog_cells(row) for row in rows[1:]]
    return (
        all(cells and _MOOG_SPECIES.fullmatch(cells[1]) for cells in table)
        and any(float(cells[1]) >= 2 for cells in table)
        and any(-30 < float(cells[3]) < 0 and "." in cells[3] for cells in table)
    )


def detect_format(path: Path) -> Format | None:
    with open_rows(path) as rows:
        sample = list(islice(rows, _SAMPLE))
    if any(VALD_HEADER.match(row) or VALD_RECORD.match(row) for row in sample):
        return "VALD"
    if any(map(TURBOSPECTRUM_HEADER.match, sample[:2])):
        return "Turbospectrum"
    if any(map(KURUCZ_RECORD.match, sample[:2])):
        return "Kurucz"
    return "MOOG" if _is_moog(sample) else None
