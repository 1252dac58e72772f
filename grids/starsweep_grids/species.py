"""Atoms, molecules and isotopes, and which of them the synthesis engine knows."""

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import periodictable
from numpy.typing import NDArray

from starsweep.arrays import Array, Mask
from starsweep.wavelengths import convert_medium

LineList = NDArray[Any]

# As the engine spells them. It crashes on a molecule that it has no constants for.
_MOLECULES = (
    "H2 CH NH OH HF NaH MgH AlH SiH HS HCl KH CaH TiH CrH MnH FeH CoH NiH CuH C2 CN CO CS N2 NO NS "
    "O2 MgO AlO SiO SO CaO ScO TiO VO CrO FeO YO ZrO LaO SiC SiN SiS TiS AlF AlCl NaCl KCl H2O H2S "
    "HCN CO2 C3 CaOH NH3 C2H2 CH4"
)
MOLECULES = tuple(_MOLECULES.split())
MOLECULAR_IONS = ("CH", "NH", "OH", "SiH", "CN", "CO", "N2")
_HEAVIEST = 92
_HIGHEST_STAGE = 3
# The engine has more stages of the lighter elements.
_HIGHEST_STAGE_OF = {"H": 1, "He": 2}
_HYDROGEN_LIMIT = (13.59843, 911.7526)  # eV, and Å in vacuum
_HIGHEST_LEVEL = 50


def atomic_numbers(formula: str) -> tuple[int, ...]:
    """Of each atom, in rising order: (1, 1, 8) for H2O."""
    parts = re.findall(r"([A-Z][a-z]?)(\d?)", formula)
    atoms = (
        [periodictable.elements.symbol(name).number] * int(count or 1) for name, count in parts
    )
    return tuple(sorted(number for same in atoms for number in same))


_BY_ATOMS = {atomic_numbers(name): name for name in MOLECULES}


def species_name(atoms: Iterable[int]) -> str:
    """The same name however a list orders the atoms."""
    atoms = tuple(sorted(atoms))
    return _BY_ATOMS.get(atoms) or "".join(periodictable.elements[n].symbol for n in atoms[::-1])


def is_atom(name: str) -> bool:
    return name.istitle() and name.isalpha() and len(name) <= 2


def log_isotope_share(atoms: Iterable[int], masses: Iterable[int]) -> float:
    """log10 of the natural share. Mass 0 is the whole element; NaN if there is none in nature."""
    total = 0.0
    for number, mass in zip(atoms, masses, strict=False):
        if mass:
            element = periodictable.elements[number]
            if mass not in element.isotopes:
                raise ValueError(f"{element} has no isotope {mass}")
            total += math.log10(element[mass].abundance / 100 or math.nan)
    return total


def hydrogen_levels(lines: LineList) -> tuple[Array, Array]:
    """The lower and upper quantum numbers, from Rydberg's formula; 0 where it gives none."""
    vacuum = convert_medium(np.maximum(lines["wavelength"], 2000), "air", "vacuum")
    with np.errstate(invalid="ignore", divide="ignore"):
        lower = np.round((1 - lines["excitation"] / _HYDROGEN_LIMIT[0]) ** -0.5)
        upper = (lower**-2 - _HYDROGEN_LIMIT[1] / vacuum) ** -0.5
        whole = np.round(upper)
        found = (np.abs(upper - whole) < 0.002 * whole**2 / lower**2) & (lower < whole)
    found &= whole <= _HIGHEST_LEVEL
    return np.where(found, lower, 0), np.where(found, whole, 0)


@cache
def _highest_stage(name: str) -> int:
    if not is_atom(name):
        return (name in MOLECULES) + (name in MOLECULAR_IONS)
    return _HIGHEST_STAGE_OF.get(name, _HIGHEST_STAGE) * (atomic_numbers(name)[0] <= _HEAVIEST)


def can_synthesise(lines: LineList) -> Mask:
    names, which = np.unique(lines["species"], return_inverse=True)
    highest = np.array([_highest_stage(str(name)) for name in names], dtype=int)
    known: Mask = lines["stage"] <= highest[which]
    hydrogen = lines["species"] == "H"
    known[hydrogen] &= hydrogen_levels(lines[hydrogen])[0] > 0
    return known
