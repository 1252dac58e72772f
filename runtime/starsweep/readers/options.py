"""How to read a spectrum."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from starsweep.schema import Schema
from starsweep.spectrum import LOWEST_RESOLUTION, Frame
from starsweep.values import sky_position
from starsweep.wavelengths import Medium

ErrorKind = Literal["sigma", "variance", "inverse_variance", "relative"]
Place = int | str | None  # a name or a number: columns and orders count from 1, extensions from 0


class SpectrumOptions(Schema):
    """What a spectrum's file leaves out. Whatever is set here overrides the file."""

    resolution: Annotated[float, Field(ge=LOWEST_RESOLUTION)] | None = None  # λ / FWHM
    medium: Medium | None = None

    # Columns of a table or extensions of a FITS file. `error` and `mask` may be "none".
    wavelength: Place = None
    flux: Place = None
    error: Place = None
    mask: Place = None
    wavelength_unit: str | None = None  # a length, or "log10" or "ln" of Å
    error_kind: ErrorKind | None = None
    mask_marks: Literal["bad", "good"] | None = None  # what a value other than 0 means

    order: Place = None  # one order, arm or table of several
    target: int | str | None = None  # the ID of one star of several
    specutils_format: str | None = None  # one of specutils' loaders, to use instead

    frame: Frame | None = None  # of the wavelengths in the file
    barycentric_correction: Annotated[float, Field(gt=-100, lt=100)] | None = None  # km/s, to add
    time: float | datetime | None = None  # mid-exposure, UTC: MJD, JD or ISO 8601
    site: tuple[float, Annotated[float, Field(ge=-90, le=90)], float] | None = None  # °E, °N, m
    position: tuple[float, float] | None = None  # ICRS ra and dec, degrees

    @field_validator("medium", "frame", "error_kind", "mask_marks", mode="before")
    @classmethod
    def _any_letter_case(cls, word: Any) -> Any:
        if not isinstance(word, str):
            return word
        return "vacuum" if (word := word.strip().lower()) == "vac" else word

    @field_validator("position", mode="before")
    @classmethod
    def _any_position(cls, given: Any) -> Any:
        return sky_position(given)

    @field_validator("time", "site", mode="before")
    @classmethod
    def _from_astropy(cls, given: Any) -> Any:
        if hasattr(given, "geodetic"):
            return given.lon.deg, given.lat.deg, given.height.to_value("m")
        return float(given.utc.mjd) if hasattr(given, "utc") else given

    def named_columns(self) -> list[str]:
        places = (self.wavelength, self.flux, self.error, self.mask)
        return [place for place in places if isinstance(place, str)]
