"""What every reader gives."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import constants

from starsweep.wavelengths import Medium

EV_PER_WAVENUMBER = 100 * constants.h * constants.c / constants.e  # of 1 cm⁻¹
_LARGEST_UNSOLD_FACTOR = 20


class Line(NamedTuple):
    species: str  # "Fe", "MgH", "C2"
    stage: int  # 1 for neutral
    wavelength: float  # Å
    excitation: float  # eV, of the lower level
    log_gf: float
    radiative: float  # log10 of the damping constant; 0 if unknown
    van_der_waals: float  # log10 of the constant, or ABO's packed σ.α; 0 for Unsöld's estimate
    stark: float  # log10 of the constant; 0 if unknown
    isotope_share: float  # log10; NaN for an isotope that is not found in nature


DTYPE = np.dtype(list(zip(Line._fields, ["U8", "i4", *["f8"] * 7], strict=True)))


@dataclass
class Conventions:
    """What a file says of itself. A reader has filled it in once its last line is taken."""

    layout: str = ""
    medium: Medium | None = None
    isotopes_scaled: bool | None = None  # whether log gf includes the isotope's share
    excitation_factor: float = 1.0  # to eV, where that is known only at the end
    skipped: Counter[str] = field(default_factory=Counter)


def without_unsold_factor(damping: float) -> float:
    """PySME would read an enhancement factor as a huge damping constant."""
    return 0.0 if 0 < damping < _LARGEST_UNSOLD_FACTOR else damping


def code_atoms(code: str) -> list[int]:
    """Atomic numbers from two digits each, of which the first may lack its zero: 10108 is H2O."""
    code = code.lstrip("0")
    code = code.zfill(len(code) + len(code) % 2)
    atoms = [int(code[start : start + 2]) for start in range(0, len(code), 2)]
    if not atoms or min(atoms) < 1:
        raise ValueError(f"'{code}' is not the code of a species")
    return atoms
