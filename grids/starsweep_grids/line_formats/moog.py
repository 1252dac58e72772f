"""MOOG's lists: a title, then wavelength, species, level, log gf, damping and more."""

import math
import re
from collections.abc import Iterator
from functools import cache

from starsweep_grids.line_formats.records import EV_PER_WAVENUMBER, Conventions, Line, code_atoms
from starsweep_grids.species import log_isotope_share, species_name

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_SPECIES = re.compile(r"0*([1-9]\d?|[1-9]\d?(?!00)\d\d|10108)(\.[0-5]\d{0,5})?")
_HIGHEST_LEVEL = 1000  # eV, of an atom or first ion. A list with higher values is in cm⁻¹.
_LARGEST_C6, _LARGEST_WIDTH = 1e-15, 1e-4  # Larger values are factors on Unsöld's estimate.
_HYDROGEN_SPEED = 1.46e6  # cm/s, the mean at 10,000 K relative to a heavy atom


@cache
def _species(code: str) -> tuple[str, int, float]:
    """26.1 is Fe II, 56.1137 is ¹³⁷Ba II and 112.00124 is ¹H with ²⁴Mg."""
    whole, _, decimals = code.partition(".")
    atoms, digits = code_atoms(whole), decimals.ljust(5, "0")
    masses = [digits[1:4]] if len(atoms) == 1 else [digits[1:3], digits[3:5]] * (len(atoms) == 2)
    if len(atoms) == 1 and int(masses[0]) > 3 * atoms[0]:
        masses = [digits[1:3]]  # as in 3.006, for ⁶Li
    return species_name(atoms), int(digits[0]) + 1, log_isotope_share(atoms, map(int, masses))


def _van_der_waals(given: float) -> float:
    """The column holds C6, a width per hydrogen atom, the logarithm of either, or a factor."""
    value = 10**given if given < 0 else given
    if 0 < value < _LARGEST_C6:
        return math.log10(17 * value**0.4 * _HYDROGEN_SPEED**0.6)
    return math.log10(value) if 0 < value < _LARGEST_WIDTH else 0.0


def _cells(row: str) -> list[str]:
    """The first five numbers, from columns ten wide or free format. Empty for any other row."""
    free = row.replace(",", " ").split()[:5]
    fixed = [row[start : start + 10].strip() for start in range(0, 50, 10)]
    # Fixed columns may be blank, and may run together.
    for cells in (fixed,) if fixed[:4] == free[:4] else (free, fixed):
        if len(cells) >= 4 and all(map(_NUMBER.fullmatch, cells[:4])):
            return [*cells[:4], next(filter(_NUMBER.fullmatch, cells[4:]), "0")]
    return []


def is_moog(sample: list[str]) -> bool:
    """Strict enough to pass over a spectrum in four columns."""
    table = [_cells(row) for row in sample[1:]]
    return (
        all(cells and _SPECIES.fullmatch(cells[1]) for cells in table)
        and any(float(cells[1]) >= 2 for cells in table)
        and any(-30 < float(cells[3]) < 0 and "." in cells[3] for cells in table)
    )


def read_moog(rows: Iterator[str], found: Conventions) -> Iterator[Line]:
    found.layout, found.isotopes_scaled = "MOOG", False
    for count, row in enumerate(rows):
        if not (cells := _cells(row)):
            if count:
                raise ValueError("it is not a line in VALD, Kurucz, MOOG or Turbospectrum format")
            continue
        name, stage, share = _species(cells[1])
        wavelength, _, level, log_gf, damping = map(float, cells)
        if level > _HIGHEST_LEVEL and stage <= 2:
            found.excitation_factor = EV_PER_WAVENUMBER
        # A minus sign joins a line to the blend above it.
        yield Line(
            name, stage, abs(wavelength), level, log_gf, 0, _van_der_waals(damping), 0, share
        )
