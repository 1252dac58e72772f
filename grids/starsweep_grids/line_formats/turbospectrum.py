"""Turbospectrum's lists: for each species two quoted rows, then a row per line."""

import math
import re
from collections.abc import Iterator

from starsweep_grids.line_formats.records import (
    Conventions,
    Line,
    code_atoms,
    without_unsold_factor,
)
from starsweep_grids.species import log_isotope_share, species_name

_HEADER = re.compile(r"\s*'\s*(\d+)\.?(\d*)\s*'[\s,]*(\d+)[\s,]+(\d+)")


def _values(row: str, name: str) -> tuple[float, float, float, float, float, float]:
    """`Line`'s fields from the wavelength to the Stark damping."""
    cells = row.partition("'")[0].replace(",", " ").lower().split()
    if name == "H" and cells[1].isdigit() and cells[2].isdigit():
        # Hydrogen has a layout of its own: two quantum numbers and two levels before log gf.
        return float(cells[0]), float(cells[3]), float(cells[5]), 0, 0, 0
    wavelength, level, log_gf, damping = map(float, cells[:4])
    rate = float(cells[5].replace("d", "e"))
    stark = float(cells[6]) if len(cells) > 6 and cells[6].startswith("-") else 0.0
    radiative = math.log10(rate) if rate > 0 else 0.0
    return wavelength, level, log_gf, radiative, without_unsold_factor(damping), stark


def is_turbospectrum(sample: list[str]) -> bool:
    return any(map(_HEADER.match, sample[:2]))


def read_turbospectrum(rows: Iterator[str], found: Conventions) -> Iterator[Line]:
    found.layout, found.isotopes_scaled = "Turbospectrum", False
    for place, row in enumerate(rows):
        if not (header := _HEADER.match(row)):
            if place:
                raise ValueError("a species should start here; is the count of lines above right?")
            continue
        code, isotopes, stage, count = header.groups()
        atoms = code_atoms(code)
        masses = [int(isotopes[3 * i : 3 * i + 3].ljust(3, "0")) for i in range(len(atoms))]
        name, share = species_name(atoms), log_isotope_share(atoms, masses)
        next(rows, "")
        for _ in range(int(count)):
            if (line := next(rows, "'")).lstrip().startswith("'"):
                raise ValueError(f"{name} {stage} has fewer lines than the {count} in its header")
            yield Line(name, int(stage), *_values(line, name), share)
