"""A table of corrections to a line list, which a recipe applies."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from starsweep.arrays import Indices
from starsweep.errors import StarsweepError
from starsweep.files import atomic_path
from starsweep.readers.formats import existing, naming, read_tables
from starsweep_grids.linelists import LineList

SAME_LEVEL = 0.003  # eV
_ROUNDING = 6e-4  # Å
_LARGEST = 10.0  # dex
_ABO_FROM = 20  # Larger van der Waals values pack a cross-section and a velocity exponent.


class Correction(NamedTuple):
    """Dex to add, for a species' lines from `first` to `last` (air Å) that rise from one level."""

    species: str
    stage: int
    first: float
    last: float
    excitation: float  # eV; NaN for every level
    log_gf: float = 0.0
    damping: float = 0.0

    def rows(self, lines: LineList) -> Indices:
        ends = np.searchsorted(lines["wavelength"], [self.first - _ROUNDING, self.last + _ROUNDING])
        near = lines[slice(*ends)]
        same = (near["species"] == self.species) & (near["stage"] == self.stage)
        same &= ~(np.abs(near["excitation"] - self.excitation) > SAME_LEVEL)
        return np.asarray(ends[0] + np.flatnonzero(same))


def corrected(lines: LineList, corrections: Iterable[Correction]) -> LineList:
    """Damping that the list leaves to Unsöld's estimate stays as it is."""
    lines, damping = lines.copy(), np.zeros(len(lines))
    for correction in corrections:
        rows = correction.rows(lines)
        lines["log_gf"][rows] += correction.log_gf
        damping[rows] += correction.damping
    given = lines["van_der_waals"]
    section, exponent = np.divmod(given, 1)
    packed = np.maximum(np.round(section * 10**damping), _ABO_FROM) + exponent
    lines["van_der_waals"] = np.select(
        [given < 0, (given > _ABO_FROM) & (damping != 0)], [given + damping, packed], given
    )
    return lines


def write_corrections(corrections: Iterable[Correction], path: Path) -> None:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(Correction._fields)
        for species, stage, *numbers in corrections:
            cells = ("" if math.isnan(x) else f"{x:.3f}" for x in map(float, numbers))
            writer.writerow([species, stage, *cells])


def _correction(species: object, *cells: object) -> Correction:
    stage, first, last, level, log_gf, damping = (float(str(cell) or "nan") for cell in cells)
    if not (first <= last and abs(log_gf) <= _LARGEST and abs(damping) <= _LARGEST):
        raise ValueError(f"it needs first ≤ last, and corrections of at most {_LARGEST:g} dex")
    return Correction(str(species), int(stage), first, last, level, log_gf, damping)


def read_corrections(path: Path) -> list[Correction]:
    found = []
    with naming(existing(path)):
        table = max(read_tables(path, Correction._fields), key=len)
        columns = {name.lower(): name for name in table.columns}
        if missing := [name for name in Correction._fields if name not in columns]:
            raise StarsweepError(f"a table of line corrections needs {', '.join(missing)}")
        for index in range(len(table)):
            try:
                found.append(
                    _correction(*table.row(index, [columns[name] for name in Correction._fields]))
                )
            except (ValueError, OverflowError) as error:
                raise StarsweepError(f"{table.where(index)}: {error}") from error
    return found
