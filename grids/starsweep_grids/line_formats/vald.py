"""VALD's long and short formats, from "extract all", "extract element" or "extract stellar"."""

import re
from collections.abc import Iterator
from functools import cache

from starsweep_grids.line_formats.records import (
    EV_PER_WAVENUMBER,
    Conventions,
    Line,
    without_unsold_factor,
)
from starsweep_grids.species import atomic_numbers, log_isotope_share, species_name

_HEADER = re.compile(r"\s*(?:Elm|Spec) Ion\s+WL(?:_(air|vac))?\((.*?)\)")
_RECORD = re.compile(r"""\s*['"]([A-Z][A-Za-z\d]*) +(\d+)['"]\s*,""")
# After the species: wavelength, lower level, log gf, and radiative, Stark and Waals damping.
_LONG, _SHORT, _SHORT_STELLAR = (0, 2, 1, 9, 10, 11), (0, 1, 2, 3, 4, 5), (0, 1, 3, 4, 5, 6)
_FURTHER_ROWS = 3  # of the long format: two terms, then the references
_ISOTOPE = re.compile(r"\((\d+)\)([A-Z][a-z]?\d?)")
_SCALING = re.compile(r"\s*\* oscillator strengths were (NOT )?scaled")
_ANGSTROMS = {"A": 1.0, "nm": 10.0}


@cache
def _name(formula: str) -> str:
    return species_name(atomic_numbers(formula))


def _with_isotopes(line: Line, references: str) -> Line:
    """The references end with a formula such as (48)Ti(16)O."""
    found = _ISOTOPE.findall(references)
    pairs = [(number, int(mass)) for mass, name in found for number in atomic_numbers(name)]
    if not pairs:
        return line
    return line._replace(isotope_share=log_isotope_share(*zip(*pairs, strict=True)))


def _header(rows: Iterator[str], found: Conventions) -> tuple[str, tuple[int, ...], str]:
    """The header's row, which columns to read, and the unit of wavelength."""
    for row in rows:
        if header := _HEADER.match(row):
            break
        if "Output was truncated" in row:
            raise ValueError(
                "VALD cut this extract short; ask for it in parts, or delete this warning to use "
                "the lines that it has"
            )
        if _RECORD.match(row):
            raise ValueError("VALD's header, which gives the units, is missing above this line")
    else:
        raise ValueError("VALD's header is missing")
    medium, unit = header.groups()
    energy = re.search(r"(?:E_low|Excit)\((eV|cm\^?-1)\)", row)
    if not energy or not (unit in _ANGSTROMS or unit.startswith("cm")):
        raise ValueError("the header must give wavelengths in A, nm or cm^-1, and eV or cm^-1")
    columns = _LONG if "E_low" in row else _SHORT_STELLAR if "Vmic" in row else _SHORT
    found.layout = f"VALD {'long' if columns is _LONG else 'short'}"
    found.layout += ", extract stellar" if "depth" in row else ", extract all"
    found.medium = "air" if medium == "air" else "vacuum" if medium else None
    found.excitation_factor = 1.0 if energy[1] == "eV" else EV_PER_WAVENUMBER
    return row, columns, unit


def is_vald(sample: list[str]) -> bool:
    return any(_HEADER.match(row) or _RECORD.match(row) for row in sample)


def read_vald(rows: Iterator[str], found: Conventions) -> Iterator[Line]:
    header, columns, unit = _header(rows, found)
    line, references, further = None, "", 0
    for row in rows:
        if record := _RECORD.match(row):
            if line:
                yield _with_isotopes(line, references)
            cells = row[record.end() :].split(",")
            place, level, log_gf, radiative, stark, waals = (float(cells[i]) for i in columns)
            wavelength = place * _ANGSTROMS[unit] if unit in _ANGSTROMS else 1e8 / place
            damping = (radiative, without_unsold_factor(waals), stark)
            line = Line(_name(record[1]), int(record[2]), wavelength, level, log_gf, *damping, 0)
            references, further = row, _FURTHER_ROWS if columns is _LONG else 0
        elif scaling := _SCALING.match(row):
            if found.isotopes_scaled == bool(scaling[1]):
                raise ValueError("it joins extracts with and without isotope scaling")
            found.isotopes_scaled, further = not scaling[1], 0
        elif _HEADER.match(row) and row.split() != header.split():
            raise ValueError("a second extract with other columns; keep it in a file of its own")
        elif further:
            references, further = row, further - 1
    if line:
        yield _with_isotopes(line, references)
