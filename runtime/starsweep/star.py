"""Everything that is known of one star."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from starsweep.bands import unambiguous_band
from starsweep.errors import StarsweepError, suggestion
from starsweep.likelihood.term import Term
from starsweep.quantities import QUANTITIES
from starsweep.spectrum import Spectrum
from starsweep.values import scalar, sky_position
from starsweep.xp.spectrum import XpSpectrum

Measurement = tuple[float, float]  # value, σ

# Far wider than any models: outside these, a value is in another unit or is another quantity.
PLAUSIBLE = {"teff": (100, 1e6), "logg": (-3, 10), "feh": (-10, 5), "age": (0, 100), "rv": (1, 8)}
_POSITIVE = {"mass", "mass_initial", "radius", "luminosity", "distance", "numax", "delta_nu"}


@dataclass(frozen=True, init=False, eq=False)
class Star:
    """The observations of one star.

    `spectra` may also be specutils spectra or astropy tables that state their medium and
    resolution. `photometry` is {band: (magnitude, error)} or a table with a row for each band;
    an error that is not given becomes 0. `measurements` is {quantity: (value, error)}, in the units
    of `QUANTITIES` unless they carry their own, and gains `parallax` (mas), which is used as given.
    `coordinates` is ICRS (ra, dec) in degrees or a SkyCoord. `xp` is a Gaia BP/RP spectrum, or the
    file or table that holds it; among several stars', the one whose source_id is `name`.
    `terms` are observations of any other kind, each a `Term` with its own likelihood.
    """

    name: str
    spectra: tuple[Spectrum, ...]
    photometry: dict[str, Measurement]
    measurements: dict[str, Measurement]
    coordinates: tuple[float, float] | None
    xp: XpSpectrum | None
    terms: tuple[Term, ...]

    def __init__(
        self,
        *,
        name: str = "star",
        spectra: Sequence[Spectrum] = (),
        photometry: Mapping[str, tuple[float, float]] | None = None,
        parallax: tuple[float, float] | None = None,
        measurements: Mapping[str, tuple[float, float]] | None = None,
        coordinates: Any = None,
        xp: Any = None,
        terms: Sequence[Term] = (),
    ) -> None:
        vars(self).update(
            name=str(name),
            spectra=_spectra(spectra),
            photometry=_photometry(photometry),
            measurements=_measurements(measurements, parallax),
            coordinates=sky_position(coordinates),
            xp=_xp(xp, str(name)),
            terms=_terms(terms),
        )

    @property
    def measured(self) -> set[str]:
        """The quantities that its measurements and terms depend on."""
        return {*self.measurements, *(name for term in self.terms for name in term.quantities)}

    @property
    def g_magnitude(self) -> Measurement:
        """Gaia's G, of either release; NaN if it has none."""
        return self.photometry.get("GaiaDR3_G") or self.photometry.get("GaiaDR2_G", (math.nan, 0))


def _terms(given: Any) -> tuple[Term, ...]:
    terms = tuple(given) if np.iterable(given) else (given,)
    if not all(isinstance(x, Term) and hasattr(x, "name") and x.quantities for x in terms):
        raise StarsweepError("terms must be Term objects, each with a name and its quantities")
    return terms


def _xp(given: Any, name: str) -> XpSpectrum | None:
    if given is None or isinstance(given, XpSpectrum):
        return given
    from starsweep.readers.xp import read_xp

    if not (isinstance(given, str | Path) or hasattr(given, "colnames")):
        raise StarsweepError(
            f"xp must be a BP/RP spectrum, file or table, not {type(given).__name__}"
        )
    return read_xp(given, name)


def _spectra(given: Any) -> tuple[Spectrum, ...]:
    is_one = isinstance(given, str) or hasattr(given, "colnames") or not np.iterable(given)
    if given is not None and (is_one or hasattr(given, "spectral_axis")):
        given = [given]
    return tuple(_spectrum(spectrum) for spectrum in (() if given is None else given))


def _spectrum(given: Any) -> Spectrum:
    if isinstance(given, Spectrum):
        return given
    if hasattr(given, "spectral_axis"):
        return Spectrum.from_specutils(given)
    if hasattr(given, "colnames"):
        return Spectrum.from_table(given)
    hint = "; read a file with read_spectra" if isinstance(given, str | Path) else ""
    raise StarsweepError(f"spectra must be Spectrum objects, not {type(given).__name__}{hint}")


def _value_and_error(given: Any, what: str, unit: str | None) -> Measurement:
    """From a pair or a lone value. What is not given is NaN."""
    pair = tuple(given) if np.iterable(given) and not isinstance(given, str) else (given, None)
    if len(pair) != 2:
        raise StarsweepError(f"{what} must be (value, error)")
    has_unit = [bool(str(getattr(part, "unit", ""))) for part in pair]
    value, error = scalar(pair[0], what, unit), scalar(pair[1], f"the error of {what}", unit)
    if has_unit == [True, False] and error > 0 and value != scalar(pair[0], what):
        raise StarsweepError(f"{what} is in {pair[0].unit}, so its error needs a unit too")
    return value, error


def _is_placeholder(magnitude: float) -> bool:
    """NaN, 99.99, −999, −9.99 and the like. The Sun, at −27, is real."""
    return not -30 < magnitude < 40 or -10 <= magnitude <= -9


def clean_photometry(rows: Iterable[tuple[str, Any]]) -> dict[str, Measurement]:
    """{canonical band: (magnitude, error)} from (band, value) pairs, less the missing bands."""
    photometry: dict[str, Measurement] = {}
    for name, given in rows:
        if name.lower() in QUANTITIES:
            raise StarsweepError(f"'{name}' is not a band; give it as a measurement")
        magnitude, error = _value_and_error(given, name, "mag")
        if _is_placeholder(magnitude) or error == math.inf:
            continue
        if -1 < error < 0:
            raise StarsweepError(f"the error of {name} is negative ({error:g})")
        band, value = unambiguous_band(name), (magnitude, error if error > 0 else 0.0)
        if photometry.setdefault(band, value) != value:
            raise StarsweepError(f"{band} is given twice: as {photometry[band]} and as {value}")
    return photometry


def _photometry(given: Any) -> dict[str, Measurement]:
    if hasattr(given, "colnames"):
        from starsweep.readers.photometry import convert_table

        return convert_table(given)
    if not isinstance(given, Mapping | None):
        raise StarsweepError("photometry must be {band: (magnitude, error)} or an astropy table")
    return clean_photometry((str(band).strip(), value) for band, value in (given or {}).items())


def _measurement(name: str, given: Any) -> Measurement:
    if name not in QUANTITIES:
        raise StarsweepError(f"unknown quantity '{name}'; {suggestion(str(name), QUANTITIES)}")
    # Logarithmic quantities come as dex, or with no unit.
    unit = QUANTITIES[name].unit or ("" if name == "rv" else None)
    value, error = _value_and_error(given, name, unit)
    if not math.isfinite(value):
        raise StarsweepError(f"{name} must be a finite number, not {value}")
    if value <= 0 and name in _POSITIVE:
        raise StarsweepError(f"{name} must be above 0, not {value:g}")
    if not 0 < error < math.inf:
        raise StarsweepError(f"{name} = {value:g} needs an error above 0")
    low, high = PLAUSIBLE.get(name, (-math.inf, math.inf))
    if not low <= value <= high:
        hint = "; it is the extinction law's R_V: did you mean 'vrad'?" if name == "rv" else ""
        span = f"{low:g} to {high:g} {unit or ''}".strip()
        raise StarsweepError(f"{name} = {value:g} is outside {span}{hint}")
    return value, error


def _measurements(given: Any, parallax: Any) -> dict[str, Measurement]:
    if not isinstance(given, Mapping | None):
        raise StarsweepError("measurements must be {quantity: (value, error)}")
    measurements = {name: _measurement(name, value) for name, value in (given or {}).items()}
    if parallax is not None:
        value = _measurement("parallax", parallax)
        if measurements.setdefault("parallax", value) != value:
            raise StarsweepError("the parallax is given twice, with different values")
    return measurements
