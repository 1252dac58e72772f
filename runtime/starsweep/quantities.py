"""The quantities that a fit reports, and that priors and measurements may name."""

import re
from typing import NamedTuple


class Quantity(NamedTuple):
    unit: str  # as astropy spells it
    symbol: str  # for plots


QUANTITIES = {
    "teff": Quantity("K", r"$T_\mathrm{eff}$"),
    "logg": Quantity("", r"$\log g$"),
    "feh": Quantity("", "[Fe/H]"),
    "afe": Quantity("", "[α/Fe]"),
    "feh_initial": Quantity("", "initial [Fe/H]"),
    "afe_initial": Quantity("", "initial [α/Fe]"),
    "mass": Quantity("solMass", "mass"),
    "mass_initial": Quantity("solMass", "initial mass"),
    "radius": Quantity("solRad", "radius"),
    "luminosity": Quantity("solLum", "luminosity"),
    "age": Quantity("Gyr", "age"),
    "eep": Quantity("", "EEP"),
    "distance": Quantity("pc", "distance"),
    "parallax": Quantity("mas", "parallax"),
    "av": Quantity("mag", "$A_V$"),
    "rv": Quantity("", "$R_V$"),
    "vrad": Quantity("km / s", r"$v_\mathrm{rad}$"),
    "vbroad": Quantity("km / s", r"$v_\mathrm{broad}$"),
    "vmic": Quantity("km / s", r"$v_\mathrm{mic}$"),
    "numax": Quantity("uHz", r"$\nu_\mathrm{max}$"),
    "delta_nu": Quantity("uHz", r"$\Delta\nu$"),
    "angular_diameter": Quantity("mas", "angular diameter"),
}

# Only some fits have these.
OPTIONAL = {
    "resolution": Quantity("", "resolving power"),
    "mass_ratio": Quantity("", "mass ratio"),
    "vrad_difference": Quantity("km / s", r"$\Delta v_\mathrm{rad}$"),
}

_METALS = (
    "Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Co Ni Cu Zn Ga Ge As Se Br Kr Rb "
    "Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Sm Eu Gd Tb Dy Ho Er Tm Yb "
    "Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Th U"
)
# Labels that only some spectrum emulators have.
FURTHER_LABELS = {
    **{f"{symbol.lower()}_fe": Quantity("", f"[{symbol}/Fe]") for symbol in _METALS.split()},
    "c12_c13": Quantity("", r"$^{12}$C/$^{13}$C"),
    "vmacro": Quantity("km / s", r"$v_\mathrm{mac}$"),
}

# The parameters for how far each label that a spectrum sees is from the star's own.
LABEL_ERRORS = {name: f"spectrum_{name}_error" for name in ("teff", "logg", "feh", "afe")}


def untagged(name: str) -> str:
    """A name without the number of its spectrum: `vrad` for `vrad_2`."""
    return re.sub(r"^(vrad|vrad_difference|resolution)_\d+", r"\1", name)


def describe(name: str) -> Quantity | None:
    """Any quantity that a fit can have, such as `vrad_2` or `teff_secondary`."""
    base = untagged(name).removesuffix("_secondary")
    found = QUANTITIES.get(base) or OPTIONAL.get(base) or FURTHER_LABELS.get(base)
    ending = name.removeprefix(base).replace("_", " ")
    return found and found._replace(symbol=found.symbol + ending)


def unit_of(column: str) -> str:
    """Of a quantity, or of its `_p16` or `_p84`; empty if it has none."""
    found = describe(column.removesuffix("_p16").removesuffix("_p84"))
    return found.unit if found else ""
