"""A line list in any format, read into one form."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import repack_fields

from starsweep.errors import StarsweepError
from starsweep.readers.formats import existing, file_format, naming
from starsweep.wavelengths import Medium, convert_medium
from starsweep_grids.line_formats.formats import FORMATS, detect_format
from starsweep_grids.line_formats.records import DTYPE, Conventions, Line
from starsweep_grids.species import LineList, can_synthesise
from starsweep_grids.text_rows import Rows, open_rows

MOST_LINES = 10_000_000
_AIR_FROM = 2000.0  # Å; shorter wavelengths are always given in vacuum


@dataclass(frozen=True)
class Listing:
    """A file's `Line` records as it gives them, and its conventions."""

    records: LineList
    stated: Conventions

    def needs(self, medium: Medium | None, isotopes_scaled: bool | None) -> list[str]:
        """What a recipe must add or change, for the list to be used."""
        needs, own = [], self.stated
        if not (medium or own.medium):
            needs.append('it states no medium: give medium = "air" or "vacuum"')
        elif medium and own.medium and medium != own.medium:
            needs.append(f"its wavelengths are in {own.medium}, not in {medium}")
        unstated = isotopes_scaled is None and own.isotopes_scaled is None
        if unstated and self.records["isotope_share"].any():
            needs.append(
                "it does not say whether log gf includes each isotope's share: give "
                "isotopes_scaled = true or false"
            )
        return needs

    def lines(self, medium: Medium | None = None, isotopes_scaled: bool | None = None) -> LineList:
        """In air, with log gf including the isotope's share, in the file's order."""
        if needs := self.needs(medium, isotopes_scaled):
            raise StarsweepError(needs[0])
        lines = repack_fields(self.records[list(Line._fields[:-1])])
        if not (self.stated.isotopes_scaled if isotopes_scaled is None else isotopes_scaled):
            lines["log_gf"] += self.records["isotope_share"]
        if (medium or self.stated.medium) == "vacuum":
            rows = lines["wavelength"] > _AIR_FROM
            lines["wavelength"][rows] = convert_medium(lines["wavelength"][rows], "vacuum", "air")
        return np.asarray(lines)


def usable_lines(lines: LineList) -> tuple[LineList, Counter[str]]:
    """The lines that can be synthesised, and a count of the others by species."""
    known, natural = can_synthesise(lines), np.isfinite(lines["log_gf"])
    left = Counter(f"{name} {stage}" for name, stage in lines[~known][["species", "stage"]])
    left.update(f"{name} of no natural isotope" for name in lines["species"][known & ~natural])
    return lines[known & natural], left


def _checked(lines: Iterator[Line]) -> Iterator[Line]:
    for line in lines:
        _, stage, wavelength, level, log_gf, radiative, van_der_waals, stark, _ = line
        if not (stage > 0 and 0 < wavelength < 1e12 and -1 < level < 1e9 and -200 < log_gf < 10):
            raise ValueError("its stage, wavelength, level or log gf is impossible")
        if not (abs(radiative) < 20 and abs(stark) < 20 and -50 < van_der_waals < 1e6):
            raise ValueError("its damping constants are impossible")
        yield line


def read_rows(rows: Rows, form: str) -> Listing:
    stated = Conventions()
    try:
        lines = _checked(FORMATS[form].read(rows, stated))
        records = np.fromiter(islice(lines, MOST_LINES + 1), DTYPE)
    except (ValueError, LookupError, ArithmeticError) as error:
        cause = "it has too few columns" if isinstance(error, IndexError) else error
        raise StarsweepError(f"line {rows.number}: {cause}") from error
    if len(records) > MOST_LINES:
        raise StarsweepError(f"over the limit of {MOST_LINES:,} lines; cut it to the window")
    records["excitation"] *= stated.excitation_factor
    return Listing(records, stated)


def read_line_list(path: Path) -> Listing:
    path = existing(path)
    with naming(path):
        if (kind := file_format(path)) != "text":
            raise StarsweepError(f"{kind}, but a line list is text")
        # Any rows of numbers could be MOOG's, so a short list of them is not recognised.
        form = detect_format(path) or "MOOG"
        with open_rows(path) as rows:
            listing = read_rows(rows, form)
        if not len(listing.records):
            raise StarsweepError("it holds no lines")
    return listing


def tally(counts: Counter[str], most: int = 12) -> str:
    shown = ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(most))
    return shown + (f" and {len(counts) - most} more" if len(counts) > most else "")
