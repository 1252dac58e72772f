"""Catalogue magnitudes of the brightest stars, which saturation makes too faint."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from numpy.polynomial import polynomial

Magnitudes = Mapping[str, tuple[float, float]]


class _Cure(NamedTuple):
    """A polynomial in the magnitude of band `of`, to add where that is under `faintest`."""

    of: str
    faintest: float
    coefficients: tuple[float, ...]


# Evans et al. (2018), A&A 616, A4, and Riello et al. (2021), A&A 649, A3. DR3's G is left as it
# is, since its correction stays under the band's floor.
_GAIA = {
    "GaiaDR2_G": _Cure("GaiaDR2_G", 6.5, (-0.047344, 0.16405, -0.046799, 0.0035015)),
    "GaiaDR2_BP": _Cure("GaiaDR2_G", 4.0, (-2.0384, 0.95282, -0.11018)),
    "GaiaDR2_RP": _Cure("GaiaDR2_RP", 3.5, (-13.946, 13.239, -4.23, 0.4532)),
    "GaiaDR3_BP": _Cure("GaiaDR3_G", 3.94, (-0.9921, -0.02598, 0.1833, -0.02862)),
    "GaiaDR3_RP": _Cure("GaiaDR3_RP", 3.45, (-14.94, 14.41, -4.657, 0.503)),
}
_BRIGHTEST = 2.0  # mag, where the polynomials end
_DOUBT = 0.5  # of a correction, added to the error
# 2MASS fitted the wings of a star that filled even its shortest exposure, and gave a wide error.
_WING_FIT_FAINTEST, _WING_FIT_ERROR = 6.0, 0.1


def is_wing_fit(band: str, magnitude: float, error: float) -> bool:
    return band.startswith("2MASS_") and magnitude < _WING_FIT_FAINTEST and error > _WING_FIT_ERROR


def desaturated(bands: Magnitudes, wing_offset: float) -> dict[str, tuple[float, float]]:
    """The magnitude and error of each band that needs a correction.

    `wing_offset` is the magnitudes by which 2MASS's wing fits are too faint.
    """
    found = {}
    for band, (magnitude, error) in bands.items():
        if wing_offset and is_wing_fit(band, magnitude, error):
            found[band] = (magnitude - wing_offset, error)
        elif (cure := _GAIA.get(band)) and cure.of in bands and bands[cure.of][0] < cure.faintest:
            shift = polynomial.polyval(max(bands[cure.of][0], _BRIGHTEST), cure.coefficients)
            found[band] = (magnitude + float(shift), math.hypot(error, _DOUBT * shift))
    return found
