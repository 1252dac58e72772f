"""Photometric bands: their names, magnitude systems and the least error that a fit believes."""

from typing import Literal, NamedTuple

System = Literal["AB", "Vega"]


class Band(NamedTuple):
    system: System
    floor: float  # mag, added to the catalogue's error in quadrature


def _family(prefix: str, names: str, system: System, floor: float) -> dict[str, Band]:
    return {f"{prefix}_{name}": Band(system, floor) for name in names.split()}


# Ultraviolet floors are wide: model fluxes are poor there, and real stars have chromospheres.
BANDS = {
    **_family("GaiaDR2", "G BP RP", "Vega", 0.02),
    **_family("GaiaDR3", "G BP RP", "Vega", 0.02),
    **_family("2MASS", "J H Ks", "Vega", 0.05),
    **_family("WISE", "W1 W2 W3 W4", "Vega", 0.04),
    **_family("PS", "g r i z y", "AB", 0.02),
    **_family("SDSS", "u", "AB", 0.08),
    **_family("SDSS", "g r i z", "AB", 0.02),
    **_family("Bessell", "U", "Vega", 0.08),
    **_family("Bessell", "B V R I", "Vega", 0.04),
    **_family("Tycho", "B V", "Vega", 0.04),
    **_family("GALEX", "FUV", "AB", 1.0),
    **_family("GALEX", "NUV", "AB", 0.3),
}
UNKNOWN_BAND_FLOOR = 0.05


def canonical_band(name: str) -> str:
    """Starsweep's name for a band. A name that it does not know is returned as it is."""
    return {known.lower(): known for known in BANDS}.get(name.lower(), name)
