"""The quantities that a fit reports, and that priors and measurements may name."""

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
