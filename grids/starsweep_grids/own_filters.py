"""The user's own filter curves."""

from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.readers.formats import existing, naming, read_tables
from starsweep.readers.names import key
from starsweep.readers.table import Table
from starsweep_grids.named_files import FilterFile

_WAVELENGTH = ("wave", "lam", "wl")
_RESPONSE = ("trans", "resp", "through", "thru", "sens", "eff")
_NOISE = 0.01  # of the peak: measured curves dip a little below zero
# The Spanish Virtual Observatory's tables state this.
_DETECTOR_TYPES = {"0": "energy", "1": "photon"}


def _columns(table: Table) -> tuple[str, str]:
    names = list(table.columns)
    waves, responses = (
        [name for name in names if key(name).startswith(starts)]
        for starts in (_WAVELENGTH, _RESPONSE)
    )
    if len(waves) == len(responses) == 1:
        return waves[0], responses[0]
    if len(names) != 2:
        raise StarsweepError(
            f"a filter curve needs two columns, wavelength and response, and this has {len(names)}"
        )
    return (names[1], names[0]) if waves == names[1:] else (names[0], names[1])


def _angstroms(stated: str, given: str | None) -> float:
    """Å in the unit of wavelength."""
    from astropy import units

    spelt = {"a": "AA", "å": "AA", "ang": "AA", "angstroms": "AA", "microns": "um", "µm": "um"}
    found = [
        units.Unit(spelt.get(name.lower(), name), parse_strict="silent")
        for name in (stated, given)
        if name
    ]
    factors = {round(unit.to(units.AA), 6) for unit in found if unit.is_equivalent(units.AA)}
    if len(factors) > 1:
        raise StarsweepError(f"its wavelengths are in {stated}, not in {given}")
    if not factors:
        raise StarsweepError('it states no unit: give unit = "Angstrom", "nm" or "micron"')
    return float(factors.pop())


def read_curve(named: FilterFile) -> tuple[Array, Array]:
    """Rising wavelengths (Å) and the response per photon, which is 0 at both ends."""
    with naming(existing(named.file)):
        table = max(read_tables(named.file), key=len)
        if fault := table.fault():
            raise StarsweepError(fault)
        columns = _columns(table)
        wavelength, response = (table.numbers(name).ravel() for name in columns)
        wavelength = wavelength * _angstroms(table.unit(columns[0]), named.unit)
        if (bad := ~(np.isfinite(wavelength + response) & (wavelength > 0))).any():
            where = table.where(min(int(bad.argmax()), len(table) - 1))
            raise StarsweepError(f"{where} needs a positive wavelength and a finite response")
        if len(response) < 2 or response.max() <= 0 or response.min() < -_NOISE * response.max():
            raise StarsweepError("a filter curve needs two or more rows, and a positive response")
        if wavelength[0] > wavelength[-1]:
            wavelength, response = wavelength[::-1], response[::-1]
        if (np.diff(wavelength) < 0).any() or wavelength[0] == wavelength[-1]:
            raise StarsweepError("its wavelengths are out of order; is it more than one curve?")
    if (named.response or _DETECTOR_TYPES.get(str(table.meta.get("DETECTORTYPE")))) == "energy":
        response = response / wavelength
    wavelength = np.r_[wavelength[0], wavelength, wavelength[-1]]
    # Sheer edges lean a little, since sedpy sorts the points.
    wavelength *= 1 + 1e-12 * np.arange(len(wavelength))
    return wavelength, np.r_[0, np.maximum(response, 0) / response.max(), 0]


def load_own_curve(band: str, named: FilterFile, sed_wavelength: Array) -> Any:
    """A sedpy `Filter`, for SEDs on the given wavelengths (Å), which must cover and resolve it."""
    from sedpy.observate import Filter

    curve = Filter(band, data=read_curve(named))
    (first, last), (low, high) = curve.wavelength[[0, -1]], sed_wavelength[[0, -1]]
    if first < low or last > high:
        raise StarsweepError(
            f"{named.file}: the curve spans {first:.6g}–{last:.6g} Å, but the SEDs cover "
            f"{low:.0f}–{high:.0f} Å; is its unit right?"
        )
    narrowest = 2 * np.interp(curve.wave_effective, sed_wavelength, np.gradient(sed_wavelength))
    if curve.rectangular_width < narrowest:
        raise StarsweepError(
            f"{named.file}: the band is {curve.rectangular_width:.3g} Å wide, but the SEDs "
            f"resolve no less than {narrowest:.3g} Å there"
        )
    return curve
