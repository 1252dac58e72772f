"""The names that people give to columns and extensions, and the units that they write."""

import re
from collections.abc import Iterable
from functools import lru_cache

from starsweep.bands import BANDS, known_band
from starsweep.errors import StarsweepError
from starsweep.quantities import QUANTITIES
from starsweep.readers.options import ErrorKind

# Each list holds names as `key` leaves them, the preferred first.
_WAVELENGTH_WORDS = (
    "wavelength wavelengths wave waves waveobs obswave lambdaobs lambda lam wl wav wvl spectralaxis"
)
AIR = [*(f"{word}air" for word in _WAVELENGTH_WORDS.split()), "airwavelength", "awav"]
VACUUM = [f"{word}{end}" for word in _WAVELENGTH_WORDS.split() for end in ("vac", "vacuum")]
VACUUM += ["vacuumwavelength"]
LOG10 = ["loglam", "loglambda", "logwave", "logwavelength", "log10wavelength"]
LN = ["lnlam", "lnlambda", "lnwave", "lnwavelength"]
WAVELENGTH = [*VACUUM, *AIR, *_WAVELENGTH_WORDS.split(), *LOG10, *LN]

_FLUX_WORDS = (
    "flux fluxreduced fluxobs obsflux normflux fluxnorm normalizedflux normalisedflux flam flambda"
)
_RARER_FLUX_WORDS = (
    "relativeflux relflux fluxdensity fnu flx fl f spec spectrum sci intensity counts"
)
FLUX = f"{_FLUX_WORDS} {_RARER_FLUX_WORDS}".split()
_ERROR_WORDS = "error err errors errs sigma sig uncertainty uncert unc stddev stdev std sd noise e"
ERROR_KINDS: dict[str, ErrorKind] = {
    **dict.fromkeys(_ERROR_WORDS.split(), "sigma"),
    **dict.fromkeys(["ivar", "invvar", "inversevariance"], "inverse_variance"),
    **dict.fromkeys(["variance", "var"], "variance"),
}
BAD_PIXELS = ["andmask", "pixmask", "bitmask", "badpix", "bad", "dq"]
MASK = [*BAD_PIXELS, "mask", "qual", "quality", "flag"]
RESOLUTION = ["resolution", "resolvingpower", "specres"]
ORDER = ["order", "echelleorder", "arm"]
GAIA_ID = ["sourceid", "gaiadr3sourceid", "gaiasourceid", "gaiadr3id", "gaiaid", "designation"]
TARGET = ["sourceid", "targetid"]

BAND = ["band", "filter", "passband", "bandpass", "bandname", "filtername", "name"]
SYSTEM = ["magsys", "zpsys", "magsystem", "system"]
MAGNITUDE = ["magnitude", "mag", "phot", "value", "abmag", "vegamag"]

CATALOGUE = {
    "name": "name starname sourceid id star starid object objectid objid target targetid "
    "designation mainid source identifier",
    "ra": "ra raicrs raj2000 radeg rightascension",
    "dec": "dec deicrs decicrs dej2000 decj2000 dedeg decdeg de declination",
    "spectrum": "spectrum spectra spectrumfile specfile spectrumpath",
    "xp": "xp xpfile xpspectrum xppath",
    "resolution": " ".join(RESOLUTION),
    "medium": "medium",
    "frame": "frame",
    "barycentric_correction": "barycentriccorrection",
    **{name: name.replace("_", "") for name in QUANTITIES},
    "parallax": "parallax plx gaiadr3parallax gaiaedr3parallax gaiadr2parallax gaiaparallax",
    "delta_nu": "deltanu dnu",
    "afe": "afe alphafe",
    "distance": "distance dist",
}

ANGSTROMS_PER = {
    **dict.fromkeys(["angstrom", "angstroms", "ångström", "ang", "aa", "a", "å"], 1.0),
    **dict.fromkeys(["nm", "nanometer", "nanometers", "nanometre", "nanometres"], 10.0),
    **dict.fromkeys(["um", "µm", "μm", "micron", "microns", "micrometer", "micrometre"], 1e4),
}
_UNIT_AT_END = re.compile(
    rf"(?i)(.+?)(?:\s*\((.+)\)|\s*\[(.+)\]|[_ /]+({'|'.join(ANGSTROMS_PER)}))"
)
_SYMBOLS = str.maketrans(
    {"λ": "lambda", "α": "alpha", "δ": "delta", "ν": "nu", "σ": "sigma", "±": "err"}
)
_NOT_A_UNIT = re.compile(r"(?i)/(H|Fe)]\s*$|(log|log10|ln|\be) ?\([^(]*$")


def split_unit(name: str) -> tuple[str, str]:
    """A column's name and the unit written in it, as in 'wave (nm)', 'wave [nm]' or 'wave_nm'."""
    parts = _UNIT_AT_END.fullmatch(name.strip())
    if not parts or _NOT_A_UNIT.search(name) or (parts[4] and _bare(parts[1]) not in WAVELENGTH):
        return name.strip(), ""
    return parts[1], parts[2] or parts[3] or parts[4]


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower().translate(_SYMBOLS))


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A column's name without its unit, letter case or punctuation."""
    return _bare(split_unit(name)[0])


def find(names: Iterable[str], keys: Iterable[str]) -> str | None:
    """The one of `names` that has the earliest of `keys`."""
    by_key: dict[str, list[str]] = {}
    for name in names:
        by_key.setdefault(key(name), []).append(name)
    found = next((by_key[wanted] for wanted in keys if wanted in by_key), [])
    found = [name for name in found if name[0] != "_"] or found  # VizieR adds _RAJ2000 to RAJ2000
    if len(found) > 1:
        raise StarsweepError(f"the columns '{found[0]}' and '{found[1]}' have the same meaning")
    return found[0] if found else None


def error_keys(name: str) -> dict[str, ErrorKind]:
    """The names that the error of the column `name` may have, and the kind of each."""
    own = key(name)
    forms = (own + "{}", "{}" + own, own.replace("flux", "{}"), own.replace("mag", "mag{}"))
    found = {form.format(word): kind for form in forms for word, kind in ERROR_KINDS.items()}
    found.pop(own, None)
    return found | ({f"d{own}": "sigma"} if own in {"flux", "mag"} else {})


_KNOWN = {
    *(*WAVELENGTH, *FLUX, *ERROR_KINDS, *error_keys("flux"), *MASK, *BAND, *MAGNITUDE),
    *" ".join(CATALOGUE.values()).split(),
    *("solutionid", "bpcoefficients", "rpcoefficients"),
}


def is_known(name: str) -> bool:
    """Whether this could be a column's name in any of the tables that Starsweep reads."""
    return key(name) in _KNOWN or known_band(name) is not None


def unit_factor(unit: str, target: str, what: str) -> float:
    """What turns a number in `unit`, as a file spells it, into one in `target`."""
    if unit in {"", target}:
        return 1.0
    from astropy import units

    # The Gaia archive writes Angle[deg], VizieR km.s**-1, and people degrees or Msun.
    spelt = re.sub("µ|μ|^mu(?=Hz)", "u", re.sub(r"^[\w ]+\[(.*)\]$", r"\1", unit.strip("'")))
    if target == "deg" and spelt.lower() in {"h", "hr", "hour", "hours"}:
        return 15.0
    for attempt in (spelt, spelt.lower().removesuffix("s")):
        parsed = units.Unit(attempt, parse_strict="silent")
        if parsed.is_equivalent(target):
            return float(parsed.to(target))
    raise StarsweepError(f"{what} is in '{unit}', which is not a form of {target}")


def magnitude_factor(unit: str) -> float:
    """Some catalogues give the errors of magnitudes in mmag."""
    return 1e-3 if unit.lower() == "mmag" else 1.0


def require_system(band: str, stated: str) -> None:
    """AB and Vega magnitudes differ by up to 6.6, so a unit or a cell that names one must agree."""
    found, own = re.search(r"(?i)\b(ab|vega)(mag)?\b", stated), BANDS.get(known_band(band) or "")
    if found and own and found[1].lower() != own.system.lower():
        raise StarsweepError(
            f"{band} is in {stated}, but is read in its survey's own system: give {own.system} "
            "magnitudes"
        )


def require_magnitudes(name: str, unit: str) -> None:
    if unit and not re.search(r"(?i)\bmag(nitudes?|s)?\b|^(ab|vega)(mag)?$", unit):
        raise StarsweepError(f"the column '{name}' is in '{unit}', but photometry is in magnitudes")
