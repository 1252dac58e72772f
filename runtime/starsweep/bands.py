"""Photometric bands: their names, magnitude systems and the least error that a fit believes."""

import re
from typing import Literal, NamedTuple

from starsweep.errors import StarsweepError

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


def usual_floor(band: str) -> float:
    """In magnitudes, before any calibration."""
    return BANDS[band].floor if band in BANDS else UNKNOWN_BAND_FLOOR


# Recognised by name, so that a model set that has them can use them.
_OTHER_BANDS = (
    *("TESS", "Kepler_Kp", "Kepler_D51", "Hipparcos_Hp", "PS_w", "PS_open"),
    *(f"DECam_{name}" for name in "ugrizY"),
    *(f"UKIDSS_{name}" for name in "ZYJHK"),
)
_SYSTEM_SPELLINGS = {
    "GaiaDR3": "gaia gaiaedr3",
    "GaiaDR2": "gaiamaw gaiadr2rev",
    "2MASS": "twomass tmass",
    "WISE": "allwise unwise catwise",
    "PS": "ps1 panstarrs panstarrs1",
    "SDSS": "sloan",
    "Bessell": "bessel johnson cousins",
    "Tycho": "tycho2",
}
# MIST's and the archives' own names, with {} for the filter.
_ARCHIVE_SPELLINGS = {
    "GaiaDR3": "gaia{}edr3 gaia{}dr3 phot{}mean",
    "GaiaDR2": "gaia{}dr2 gaia{}dr2rev gaia{}maw gaia{}mawb gaia{}mawf gaiamaw{}b gaiamaw{}f",
    "2MASS": "{}m {}m2mass",
    "WISE": "{} {}mpro",
    "PS": "{}meanpsf",
    "SDSS": "sdss{}0 psfmag{}",
    "Tycho": "{}t",
    "GALEX": "{}",
}
# Microturbulence, an angle, and Johnson's R and I, which are not Cousins' and Bessell's.
_LOOKALIKES = re.compile(r"[vV]_?t|psi|(?i:johnson[\W_]?[ri]|[ri][\W_]?johnson)([\W_]?mag)?")


def _key(name: str) -> str:
    """What is left of a band's name without letter case, punctuation or a closing 'mag'."""
    return re.sub(r"[\W_]|mag(nitude)?\W*$", "", name.lower().replace("±", "err"))


def _spellings(band: str) -> list[str]:
    system, _, name = band.partition("_")
    systems = [system, *_SYSTEM_SPELLINGS.get(system, "").split()]
    forms = [form for word in systems for form in (word + "{}", "{}" + word)]
    forms += _ARCHIVE_SPELLINGS.get(system, "").split() if band in BANDS else []
    names = ["Ks", "K"] if name == "Ks" else [name]
    return [_key(form.format(name)) for form in forms for name in names]


_BY_SPELLING = {key: band for band in (*BANDS, *_OTHER_BANDS) for key in _spellings(band)}


def known_band(name: str) -> str | None:
    """Starsweep's name for a band in any of its common spellings, or None."""
    return None if _LOOKALIKES.fullmatch(name) else _BY_SPELLING.get(_key(name))


def canonical_band(name: str) -> str:
    """Starsweep's name for a band. A name that it does not know is returned as it is."""
    return known_band(name) or name


def candidate_bands(name: str) -> list[str]:
    """The bands that a filter with no system, such as 'V', could be. Empty for any other name."""
    if known_band(name) or not (key := _key(name)):
        return []
    filters = {"k", "ks"} if key in {"k", "ks"} else {key}
    return [band for band in (*BANDS, *_OTHER_BANDS) if band.partition("_")[2].lower() in filters]


def unambiguous_band(name: str) -> str:
    """As `canonical_band`, but a filter with no system is refused."""
    if candidates := candidate_bands(name):
        raise StarsweepError(f"the band '{name}' names no system: use {' or '.join(candidates)}")
    return canonical_band(name)
