"""The `[photometry]` table of a recipe."""

import re
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import Field, ValidationInfo, field_validator, model_validator

from starsweep.bands import BANDS, System, canonical_band, unambiguous_band
from starsweep.errors import suggestion
from starsweep.models.domain import Domain
from starsweep.quantities import QUANTITIES
from starsweep.readers.names import CATALOGUE, key
from starsweep.schema import Schema
from starsweep_grids.dust_laws import RV_RANGE, DustLaw
from starsweep_grids.named_files import FilterFile, NamedFile
from starsweep_grids.sampling import require_inside, require_ranges
from starsweep_grids.sed_choices import PUBLISHED
from starsweep_grids.seds import Name

LABELS = ("teff", "logg", "feh", "afe", "av", "rv")
_DUST_LIMITS = {"av": (0.0, 20.0), "rv": RV_RANGE}
_OWN_LIMITS = {"teff": (500, 500_000), "logg": (-2, 10), "feh": (-10, 2), "afe": (-2, 2)}


def _whole_domain(library: Name) -> Domain:
    coverage = PUBLISHED[library].coverage
    ranges = {**coverage.ranges, "av": (0.0, 10.0), "rv": (2.3, 5.5)}
    return coverage.model_copy(update={"ranges": ranges})


def _own_band(name: str) -> str:
    """The name under which a fit will look for a user's filter."""
    if not re.fullmatch(r"(?a)(?=.*[A-Za-z])\w[\w.+-]{0,39}", name):
        raise ValueError(f"'{name}' must be up to 40 letters, digits or _.+-, as in JPLUS_J0660")
    band = unambiguous_band(name)
    if band in BANDS:
        raise ValueError(f"'{name}' means the shipped band {band}; give this filter another name")
    columns = {*map(key, QUANTITIES), *" ".join(CATALOGUE.values()).split()}
    if key(band) in columns or band.lower().endswith("_error"):
        raise ValueError(f"'{name}' means something else in a catalogue; choose another name")
    return band


class PhotometryRecipe(Schema):
    """Which bolometric corrections to compute. `count` is the number of rows to train on."""

    # Recorded only when there are any, as a grid's hash covers its recipe.
    filters: dict[str, FilterFile] = Field(
        default={}, max_length=500, exclude_if=lambda filters: not filters
    )
    bands: tuple[str, ...] = Field(default=tuple(BANDS), validate_default=True)
    count: Annotated[int, Field(ge=100, le=10_000_000)] = 2**17
    seed: Annotated[int, Field(ge=0)] = 0
    seds: Name | NamedFile = "phoenix"
    dust: DustLaw = "G23"
    domain: Domain = _whole_domain("phoenix")

    @model_validator(mode="before")
    @classmethod
    def _default_domain(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "seds" not in given:
            return given
        choice = given["seds"]
        if not isinstance(choice, str):
            if "domain" not in given:
                raise ValueError("your own SEDs need a domain, which lies within their labels")
            return given | {"seds": NamedFile.parse(choice, "seds")}
        if choice not in get_args(Name):
            advice = suggestion(choice, get_args(Name)).rstrip("?")
            raise ValueError(f"unknown seds '{choice}'; {advice}, or give {{ file = \"…\" }}")
        return {"domain": _whole_domain(given["seds"])} | given

    @field_validator("filters")
    @classmethod
    def _check_filters(cls, filters: dict[str, FilterFile]) -> dict[str, FilterFile]:
        named = {_own_band(name): curve for name, curve in filters.items()}
        if len(set(map(key, named))) < len(filters):
            raise ValueError("two filters have the same name, but for its spelling")
        return named

    @field_validator("bands")
    @classmethod
    def _check_bands(cls, bands: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        """The user's filters follow the bands that are listed."""
        known = [*BANDS, *(own := info.data.get("filters", {}))]
        for band in bands:
            if canonical_band(band) not in known:
                raise ValueError(f"unknown band '{band}'; {suggestion(band, known)}")
        if not (bands or own):
            raise ValueError("at least one band or filter is needed")
        return tuple(dict.fromkeys([*map(canonical_band, bands), *own]))

    def system(self, band: str) -> System:
        return self.filters[band].system if band in self.filters else BANDS[band].system

    @model_validator(mode="after")
    def _check_domain(self) -> Self:
        if isinstance(self.seds, NamedFile):
            require_ranges(self.domain, _OWN_LIMITS | _DUST_LIMITS)
        else:
            coverage = PUBLISHED[self.seds].coverage
            require_ranges(self.domain, coverage.ranges | _DUST_LIMITS)
            require_inside(self.domain, coverage, "the SEDs have")
        return self

    def located(self, folder: Path) -> Self:
        """With the files that it names taken as relative to `folder`."""
        filters = {name: each.located(folder) for name, each in self.filters.items()}
        seds = self.seds.located(folder) if isinstance(self.seds, NamedFile) else self.seds
        return self.model_copy(update={"filters": filters, "seds": seds})
