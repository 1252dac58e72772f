"""The `[photometry]` table of a recipe."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from starsweep.bands import BANDS, canonical_band
from starsweep.errors import suggestion
from starsweep.models.domain import Domain
from starsweep.schema import Schema
from starsweep_grids.sampling import outline_teff, require_ranges
from starsweep_grids.sed_table import COVERAGE

LABELS = ("teff", "logg", "feh", "afe", "av", "rv")
_LIMITS = {**COVERAGE.ranges, "av": (0.0, 20.0), "rv": (2.3, 5.6)}
_DEFAULT_DOMAIN = COVERAGE.model_copy(
    update={"ranges": {**COVERAGE.ranges, "av": (0.0, 10.0), "rv": (2.3, 5.5)}}
)


class PhotometryRecipe(Schema):
    """Which bolometric corrections to compute. `count` is the number of rows to train on."""

    bands: Annotated[tuple[str, ...], Field(min_length=1)] = tuple(BANDS)
    count: Annotated[int, Field(ge=100, le=10_000_000)] = 2**17
    seed: Annotated[int, Field(ge=0)] = 0
    domain: Domain = _DEFAULT_DOMAIN

    @field_validator("bands")
    @classmethod
    def _check_bands(cls, bands: tuple[str, ...]) -> tuple[str, ...]:
        for band in bands:
            if canonical_band(band) not in BANDS:
                raise ValueError(f"unknown band '{band}'; {suggestion(band, BANDS)}")
        return tuple(dict.fromkeys(map(canonical_band, bands)))

    @model_validator(mode="after")
    def _check_domain(self) -> Self:
        require_ranges(self.domain, _LIMITS)
        teff = outline_teff(self.domain)
        (low, high), (lowest, highest) = self.domain.logg_limits(teff), COVERAGE.logg_limits(teff)
        if np.any(outside := (low < lowest - 1e-9) | (high > highest + 1e-9)):
            first = outside.argmax()
            raise ValueError(
                f"at {teff[first]:.0f} K there are SEDs only for log g {lowest[first]:.2f} to "
                f"{highest[first]:.2f}; narrow domain.ranges, lowest_logg or highest_logg"
            )
        return self
