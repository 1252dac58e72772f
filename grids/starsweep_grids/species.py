"""Atoms, molecules and isotopes, and which of them the synthesis engine knows."""

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from starsweep.arrays import Array, Mask
from starsweep.wavelengths import convert_medium

LineList = NDArray[Any]

# As the engine spells them. It crashes on a molecule that it has no constants for, and on a list
# with many more species than the ones here, which overflow its table of chemical equilibrium.
_MOLECULES = "CH NH OH HF MgH AlH SiH CaH CrH FeH C2 CN CO AlO SiO TiO VO YO ZrO LaO H2O"
MOLECULES = tuple(_MOLECULES.split())
_NO_SOLAR_ABUNDANCE = ("Tc", "Pm", "Po", "At", "Rn", "Fr", "Ra", "Ac", "Pa")
_HEAVIEST = 92
_ELEMENTS_BY_HIGHEST_STAGE = {
    1: "H",
    2: "He",
    4: "Li Be B Ce Pr Nd Eu",
    5: "Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni",
    6: "C N O F Ne Na Mg Al Si P S",
}
_HYDROGEN_LIMIT = (13.59843, 911.7526)  # eV, and Å in vacuum
_HIGHEST_LEVEL = 50


@cache
def _elements() -> Any:
    """Imported late, since a base install loads the readers to tell a list from a spectrum."""
    from periodictable import elements

    return elements


def atomic_numbers(formula: str) -> tuple[int, ...]:
    """Of each atom, in rising order: (1, 1, 8) for H2O."""
    parts = re.findall(r"([A-Z][a-z]?)(\d?)", formula)
    atoms = ([_elements().symbol(name).number] * int(count or 1) for name, count in parts)
    return tuple(sorted(number for same in atoms for number in same))


@cache
def _molecule_names() -> dict[tuple[int, ...], str]:
    return {atomic_numbers(name): name for name in MOLECULES}


def species_name(atoms: Iterable[int]) -> str:
    """The same name however a list orders the atoms."""
    atoms = tuple(sorted(atoms))
    return _molecule_names().get(atoms) or "".join(_elements()[n].symbol for n in atoms[::-1])


def is_atom(name: str) -> bool:
    return name.istitle() and name.isalpha() and len(name) <= 2


def log_isotope_share(atoms: Iterable[int], masses: Iterable[int]) -> float:
    """log10 of the natural share. Mass 0 is the whole element; NaN if there is none in nature."""
    total = 0.0
    for number, mass in zip(atoms, masses, strict=False):
        if mass:
            element = _elements()[number]
            if mass not in element.isotopes:
                return math.nan
            # periodictable gives uranium's isotopes no shares.
            percent = 99.27 if (number, mass) == (92, 238) else element[mass].abundance
            total += math.log10(percent / 100 or math.nan)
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


def highest_stage(name: str) -> int:
    """That the engine can synthesise: 1 for the neutral species alone, 0 for none."""
    if not is_atom(name):
        return int(name in MOLECULES)
    if name in _NO_SOLAR_ABUNDANCE or atomic_numbers(name)[0] > _HEAVIEST:
        return 0
    return next((n for n, names in _ELEMENTS_BY_HIGHEST_STAGE.items() if name in names.split()), 3)


def can_synthesise(lines: LineList) -> Mask:
    names, which = np.unique(lines["species"], return_inverse=True)
    highest = np.array([highest_stage(str(name)) for name in names], dtype=int)
    known: Mask = lines["stage"] <= highest[which]
    hydrogen = lines["species"] == "H"
    known[hydrogen] &= hydrogen_levels(lines[hydrogen])[0] > 0
    return known
