"""The frame of a spectrum's wavelengths, and the shift from the observatory to the barycentre."""

import warnings
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

import numpy as np

from starsweep.errors import StarsweepError
from starsweep.readers.options import SpectrumOptions
from starsweep.spectrum import Frame
from starsweep.values import sky_position
from starsweep.wavelengths import LIGHT_SPEED

_MJD_ZERO = 2_400_000.5
_FRAMES = {
    **{frame: frame for frame in get_args(Frame) if frame != "unknown"},
    "barycent": "barycentric",
    "heliocen": "heliocentric",
    "topocent": "topocentric",
    "source": "rest",
}
_SITE_KEYWORDS = (
    ("ESO TEL GEOLON", "ESO TEL GEOLAT", "ESO TEL GEOELEV"),
    ("OBSGEO-L", "OBSGEO-B", "OBSGEO-H"),
    ("SITELONG", "SITELAT", "SITEALT"),
)


def barycentric_correction(
    time: float | datetime, site: tuple[float, float, float], position: tuple[float, float]
) -> float:
    """The observer's velocity towards a star in km/s, which is added to a measured velocity.

    ERFA's own ephemeris needs no download. Relativistic terms (5 m/s) and UT1 − UTC are left out.
    """
    import erfa

    longitude, latitude = np.radians(site[:2])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", erfa.ErfaWarning)  # a future leap second changes nothing
        observer, _ = erfa.apco13(
            _MJD_ZERO, _mjd(time), 0, longitude, latitude, site[2], 0, 0, 0, 0, 0, 1
        )
    return float(LIGHT_SPEED * observer["v"] @ erfa.s2c(*np.radians(position)))


def _mjd(time: float | datetime) -> float:
    if isinstance(time, datetime):
        start = datetime(1858, 11, 17, tzinfo=UTC)
        time = (time.replace(tzinfo=time.tzinfo or UTC) - start) / timedelta(days=1)
    mjd = time - _MJD_ZERO if time > _MJD_ZERO else time
    if not 15_020 < mjd < 88_069:
        raise StarsweepError(f"the time {time} is not a date, MJD or JD from 1900 to 2100")
    return mjd


def _header_time(meta: Mapping[str, Any]) -> float | None:
    """Mid-exposure, as an MJD. A date with no time of day will not do."""
    try:
        if middle := meta.get("TMID") or meta.get("MJD-AVG"):
            return float(middle)
        start = str(meta.get("DATE-OBS") or meta.get("UT-DATE"))
        start += "" if "T" in start else f"T{meta.get('UT-START') or meta.get('UT')}"
        mjd = meta.get("MJD-OBS") or meta.get("MJD")
        mjd = float(mjd) if mjd and float(mjd) % 1 else _mjd(datetime.fromisoformat(start))
        return mjd + float(meta.get("EXPTIME") or 0) / 2 / 86_400
    except ValueError, TypeError:
        return None


def _header_site(meta: Mapping[str, Any]) -> Any:
    sites = (tuple(meta.get(keyword) for keyword in keywords) for keywords in _SITE_KEYWORDS)
    return next((site for site in sites if all(isinstance(x, int | float) for x in site)), None)


def _header_position(meta: Mapping[str, Any]) -> tuple[float, float] | None:
    """Only for the equinox J2000: B1950 would be wrong by up to 0.4 km/s."""
    if not str(meta.get("EQUINOX", 2000)).lstrip("J").startswith("2000"):
        return None
    try:
        return sky_position((meta.get("RA"), meta.get("DEC")))
    except StarsweepError:
        return None


def header_frame(meta: Mapping[str, Any]) -> str | None:
    word = str(meta.get("SPECSYS") or meta.get("FRAME")).lower()
    return _FRAMES.get(word) or ("heliocentric" if meta.get("HELIO") is True else None)


def to_barycentre(
    options: SpectrumOptions, frame: str | None, meta: Mapping[str, Any]
) -> tuple[str, float]:
    """The frame that the wavelengths will have, and the velocity (km/s) that takes them there."""
    # A site or a position alone may be a default for a whole survey, so it asks for nothing.
    asked = options.barycentric_correction is not None or options.time is not None
    frame = options.frame or frame or ("topocentric" if asked else "unknown")
    if frame != "topocentric":
        if asked and not options.frame:
            raise StarsweepError(
                f"its wavelengths are already in the {frame} frame; to correct them all the same, "
                "set frame to topocentric"
            )
        return frame, 0.0
    if options.barycentric_correction is not None:
        return "barycentric", options.barycentric_correction
    if not asked and isinstance(stated := meta.get("ESO QC VRAD BARYCOR"), float):
        return "barycentric", stated
    known: dict[str, Any] = {
        "time": options.time or _header_time(meta),
        "site": options.site or _header_site(meta),
        "position": options.position or _header_position(meta),
    }
    if not (missing := [name for name, value in known.items() if value is None]):
        return "barycentric", barycentric_correction(**known)
    if asked:
        raise StarsweepError(f"a barycentric correction also needs the {' and '.join(missing)}")
    return "topocentric", 0.0
