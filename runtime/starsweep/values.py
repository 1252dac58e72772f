"""Plain numbers from what users pass: lists, masked arrays, quantities and sky positions.

astropy is imported only for a value that already carries one of its units.
"""

import math
import re
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError

SEXAGESIMAL = re.compile(r"\s*([-+−]?)(\d+)[:hd°\s]+(\d+)[:m'′\s]+(\d+\.?\d*)[s\"″]?\s*")


def floats(values: Any, what: str, unit: Any = None) -> Array:
    """A float64 copy with NaN for masked values, in `unit` if the values have a unit too."""
    own_unit = getattr(values, "unit", None)
    try:
        plain = np.array(getattr(values, "unmasked", values), dtype=float)
        plain[np.asarray(getattr(values, "mask", False), dtype=bool)] = np.nan
    except (TypeError, ValueError) as error:
        raise StarsweepError(f"{what} must be numbers ({error})") from error
    if unit is None or own_unit is None or str(own_unit) in {"", str(unit)}:
        return plain
    from astropy import units

    try:
        with np.errstate(divide="ignore"):
            spectral = units.spectral() if unit == "Angstrom" else []
            return np.asarray(own_unit.to(unit, plain, equivalencies=spectral))
    except (TypeError, ValueError) as error:
        raise StarsweepError(f"{what} is in {own_unit}, which is not a form of {unit}") from error


def scalar(value: Any, what: str, unit: str | None = None) -> float:
    """One number, as `floats` reads it. None is NaN."""
    if type(value) is float:
        return value
    number = floats(value, what, unit)
    if number.size != 1:
        raise StarsweepError(f"{what} must be one number")
    return float(number.item())


def degrees(value: Any, what: str, *, hours: bool = False) -> float:
    """An angle in degrees, or sexagesimal text, which is in hours if `hours` is set."""
    if isinstance(value, str) and (parts := SEXAGESIMAL.fullmatch(value)):
        size = int(parts[2]) + int(parts[3]) / 60 + float(parts[4]) / 3600
        scale = 15 if hours and not re.search("[d°]", value) else 1
        return size * scale * (1 if parts[1] in "+" else -1)
    return scalar(value, what, "deg")


def sky_position(given: Any) -> tuple[float, float] | None:
    """ICRS (ra, dec) in degrees from a pair or a SkyCoord. None if there is no position."""
    if given is None:
        return None
    if hasattr(given, "icrs"):
        given = (given.icrs.ra, given.icrs.dec)
    if isinstance(given, str) or not np.iterable(given) or len(pair := tuple(given)) != 2:
        raise StarsweepError("coordinates must be (ra, dec) in degrees, or a SkyCoord")
    ra, dec = degrees(pair[0], "ra", hours=True), degrees(pair[1], "dec")
    if math.isnan(ra) and math.isnan(dec):
        return None
    if not (-180 <= ra <= 360 and -90 <= dec <= 90):
        raise StarsweepError(f"ra {ra:g}, dec {dec:g} is not a position in degrees")
    return ra % 360, dec
