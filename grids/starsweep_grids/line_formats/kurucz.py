"""Kurucz's 160-column lists of atomic lines, such as gfall."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from starsweep_grids.line_formats.records import (
    EV_PER_WAVENUMBER,
    Conventions,
    Line,
    code_atoms,
    without_unsold_factor,
)
from starsweep_grids.species import species_name

_RECORD = re.compile(r"\s*\d+\.\d{4}[ \d-]{3}\.\d{3}[ \d]{3}\.\d\d[ \d-]{8}\.\d{3}[ \d]{3}\.")
_POINT = 6  # of the wavelength, F11.4; some lists have lost spaces in front of it
_REFRACTION = 2.8e-4  # of air, less 1
_AIR_FROM = 2000  # Å


@cache
def _species(code: str) -> tuple[str, int]:
    atoms, charge = code.strip().split(".")
    return species_name(code_atoms(atoms)), int(charge) + 1


def _number(cell: str) -> float:
    return float(cell.strip() or 0)


def is_kurucz(sample: list[str]) -> bool:
    return any(map(_RECORD.match, sample[:2]))


def read_kurucz(rows: Iterator[str], found: Conventions) -> Iterator[Line]:
    """The medium is the one in which the wavelengths agree with the two levels."""
    found.layout, found.isotopes_scaled = "Kurucz", False
    votes: Counter[int] = Counter()
    for count, given in enumerate(rows):
        if not _RECORD.match(given):
            if count:
                raise ValueError("its columns are not those of Kurucz's format")
            continue
        row = given.lstrip()
        row = " " * (_POINT - row.index(".")) + row
        # These hold other parameters in the columns for damping.
        if row[141:144] == "AUT" or "CONTINUUM" in row:
            found.skipped["autoionising or continuum"] += 1
            continue
        wavelength = 10 * float(row[:11])
        # Levels are in order of parity, and predicted ones are negative.
        lower, upper = sorted((abs(float(row[24:36])), abs(float(row[52:64]))))
        if wavelength > _AIR_FROM:
            votes[round(4 * (1 - wavelength * (upper - lower) / 1e8) / _REFRACTION)] += 1
        radiative, stark, waals = (_number(row[start : start + 6]) for start in (80, 86, 92))
        hyperfine, isotope = _number(row[109:115]), _number(row[118:124])
        level, log_gf = lower * EV_PER_WAVENUMBER, float(row[11:18]) + hyperfine
        damping = (radiative, without_unsold_factor(waals), stark)
        yield Line(*_species(row[18:24]), wavelength, level, log_gf, *damping, isotope)
    if votes[0] > 0.8 * votes.total():
        found.medium = "vacuum"
    elif votes[4] > 0.8 * votes.total():
        found.medium = "air"
