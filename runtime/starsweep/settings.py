"""The settings of a fit, from Python keywords or a TOML file."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    field_validator,
    model_validator,
)

from starsweep.bands import unambiguous_band
from starsweep.errors import suggestion
from starsweep.masks import MASK_NAMES
from starsweep.priors.distributions import Prior
from starsweep.priors.presets import Preset
from starsweep.priors.tables import as_prior, as_table
from starsweep.quantities import OPTIONAL, QUANTITIES, describe
from starsweep.readers.options import SpectrumOptions
from starsweep.schema import Schema, read_toml

AnyPrior = Annotated[Prior, PlainValidator(as_prior), PlainSerializer(as_table)]


class ModelError(Schema):
    """Gaussian widths that take the place of the model set's own; 0 takes the models as right.

    The first four set the labels that a spectrum sees apart from the star's own, which caps what
    a spectrum can claim. `colours` and `tracks` free the temperatures of the photometry and of the
    tracks. Temperatures are fractions.
    """

    teff: NonNegativeFloat | None = None
    logg: NonNegativeFloat | None = None
    feh: NonNegativeFloat | None = None
    afe: NonNegativeFloat | None = None
    colours: NonNegativeFloat | None = None
    tracks: NonNegativeFloat | None = None


class Settings(Schema):
    """Every key is described in docs/settings.md."""

    preset: Preset = "default"
    priors: dict[str, AnyPrior] = Field(default_factory=dict)
    tracks: bool = True
    binary: bool = False
    model_error: ModelError | bool | None = None
    floors: dict[str, PositiveFloat] = Field(default_factory=dict)
    outlier_sigma: Annotated[float, Field(ge=2)] | Literal["none"] = 5.0
    saturation: bool = True
    parallax_offset: float = 0.0
    parallax_floor: NonNegativeFloat = 0.0
    distance_floor: NonNegativeFloat | None = None
    continuum_degree: Annotated[int, Field(ge=0, le=100)] | Literal["none"] | None = None
    masks: tuple[str | tuple[float, float], ...] = ()
    line_cores: bool = False
    spectrum: SpectrumOptions = SpectrumOptions()
    sampler: Literal["batch", "dynesty"] = "batch"
    exact: bool = False
    ess: Annotated[int, Field(ge=100, le=100_000)] = 1000
    live_points: Annotated[int, Field(ge=50, le=100_000)] | None = None

    @field_validator("priors")
    @classmethod
    def _check_quantities(cls, priors: dict[str, Prior]) -> dict[str, Prior]:
        for name in priors:
            if describe(name) is None:
                raise ValueError(
                    f"unknown quantity '{name}'; {suggestion(name, QUANTITIES | OPTIONAL)}"
                )
        return priors

    @field_validator("floors")
    @classmethod
    def _check_bands(cls, floors: dict[str, float]) -> dict[str, float]:
        return {unambiguous_band(band): floor for band, floor in floors.items()}

    @field_validator("preset", "sampler", mode="before")
    @classmethod
    def _any_letter_case(cls, word: Any) -> Any:
        return word.strip().lower() if isinstance(word, str) else word

    @field_validator("masks", mode="before")
    @classmethod
    def _check_masks(cls, masks: Any) -> Any:
        masks = [masks] if isinstance(masks, str) else masks
        for mask in masks if np.iterable(masks) else [masks]:
            if isinstance(mask, str):
                if mask.lower() not in MASK_NAMES:
                    raise ValueError(f"unknown mask '{mask}'; {suggestion(mask, MASK_NAMES)}")
            elif np.shape(mask) != (2,) or not float(mask[0]) < float(mask[1]):
                raise ValueError('list names and rising ranges, as in ["telluric", [5180, 5186]]')
        return masks

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        if self.binary and not self.tracks:
            raise ValueError("a binary needs tracks, which give its two stars one age")
        return self

    @classmethod
    def combine(cls, base: Settings | str | Path | None, changes: Mapping[str, Any]) -> Self:
        """`base` (settings, or a TOML file) with the `changes` that are not None."""
        if isinstance(base, str | Path):
            base = cls.parse(read_toml(Path(base)), base)
        given = {key: getattr(base, key) for key in base.model_fields_set} if base else {}
        for key, value in changes.items():
            old = given.get(key)
            old = old.model_dump(exclude_unset=True) if isinstance(old, Schema) else old
            if isinstance(value, Mapping) and isinstance(old, dict):
                given[key] = old | dict(value)
            elif value is not None:
                given[key] = value
        return cls.parse(given, "settings")

    @property
    def uses_model_error(self) -> bool:
        return self.preset != "mock" if self.model_error is None else self.model_error is not False

    @property
    def degree(self) -> int | None:
        """Of the continuum's series; None if the spectrum is taken as exactly normalised."""
        if self.continuum_degree is None:
            return None if self.preset == "mock" else 7
        return None if self.continuum_degree == "none" else self.continuum_degree

    def used_parallax(self, value: float, error: float) -> tuple[float, float]:
        """With the offset and the floors."""
        value += self.parallax_offset
        floors = (self.parallax_floor, self.relative_distance_floor * value)
        return value, math.hypot(error, *floors)

    @property
    def relative_distance_floor(self) -> float:
        if self.distance_floor is None:
            return 0.01 if self.preset in ("h3", "cluster") else 0.0
        return self.distance_floor
