"""What a model set gets wrong on real stars, as measured on reference stars."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from starsweep.arrays import Array
from starsweep.files import create_hdf5, open_hdf5
from starsweep.schema import Schema

FORMAT_VERSION = 1
Trait = Literal["constant", "metal_poor", "cool", "hot", "giant"]
TRAITS: tuple[Trait, ...] = get_args(Trait)
Row = Annotated[tuple[float, ...], Field(min_length=4, max_length=4)]
# The fields of an `ErrorCard` that were measured with each part of a model set.
MEASURED = {
    "spectra": ("teff", "logg", "feh", "afe", "correlation", "coolest", "pixels"),
    "photometry": ("colours", "bands", "wing_fits"),
    "tracks": ("tracks",),
}


def traits(teff: Array, logg: Array, feh: Array) -> Array:
    """How unlike the Sun each star is, shape (TRAITS, n). Each runs from 0 to about 1."""
    found = np.array(
        [1 + 0 * teff, -0.25 - feh / 2, 5.2 - teff / 1e3, teff / 1e3 - 6, 1.68 - logg / 2.5]
    )
    np.clip(found, 0, 1.5, out=found)
    # Cool stars are hard for their crowded lines, which metal-poor ones lack.
    found[2] *= np.maximum(1 - found[1], 0)
    return found


class Trend(Schema):
    """A Gaussian error. Its mean is linear in the traits, and its variance in their squares."""

    mean: dict[Trait, float] = Field(default_factory=dict)
    sigma: dict[Trait, NonNegativeFloat] = Field(default_factory=dict)

    @classmethod
    def constant(cls, sigma: float) -> Self:
        return cls(sigma={"constant": sigma})

    def coefficients(self) -> Array:
        """Of the mean and of σ, shape (2, TRAITS)."""
        return np.array(
            [[each.get(name, 0.0) for name in TRAITS] for each in (self.mean, self.sigma)]
        )


class BandError(Schema):
    """Magnitudes: observed less modelled, and the least error to believe."""

    offset: float
    floor: PositiveFloat


class ErrorCard(Schema):
    """The defaults are a cautious guess, for models that have not been calibrated.

    The first four are how far the labels that a spectrum sees are from the star's own, with their
    `correlation`. `colours` is the temperature that the photometry sees less the star's own, and
    `tracks` is the star's less the tracks'. Temperatures are in ln K.
    """

    teff: Trend = Trend.constant(0.02)
    logg: Trend = Trend.constant(0.3)
    feh: Trend = Trend.constant(0.15)
    afe: Trend = Trend.constant(0.1)
    colours: Trend = Trend.constant(0.015)
    tracks: Trend = Trend.constant(0.015)
    correlation: tuple[Row, Row, Row, Row] | None = None
    bands: dict[str, BandError] = Field(default_factory=dict)
    pixels: NonNegativeFloat = 0  # RMS error left in the flux, over the RMS depth of the lines
    wing_fits: float = 0  # mag by which 2MASS is too faint where it saturated
    coolest: float = 4000  # K, below which the spectra are not to be trusted
    references: int = 0  # how many stars it was measured on

    @field_validator("correlation")
    @classmethod
    def _check_correlation(cls, matrix: tuple[Row, ...] | None) -> tuple[Row, ...] | None:
        if matrix and np.linalg.eigvalsh(np.array(matrix)).min() <= 0:
            raise ValueError("the correlation must be positive definite")
        return matrix

    def without(self, parts: Iterable[str]) -> Self:
        """With the cautious guess in place of what was measured of these parts."""
        names = [name for part in parts for name in MEASURED[part]]
        return self.model_copy(update={name: getattr(ErrorCard(), name) for name in names})


class PixelError(NamedTuple):
    """Real flux less the emulator's is coefficients @ `mixing` (k, j) @ `templates` (j, pixels).

    `variance` (pixels,) is the shape of what remains, with a mean of 1.
    """

    mixing: Array
    templates: Array
    variance: Array


@dataclass(frozen=True, eq=False)
class Calibration:
    """`pixels` is keyed by the emulators' names."""

    card: ErrorCard = field(default_factory=ErrorCard)
    pixels: Mapping[str, PixelError] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        with create_hdf5(path, "calibration", FORMAT_VERSION) as file:
            file.attrs["card"] = self.card.model_dump_json()
            for name, error in self.pixels.items():
                arrays = {key: array.astype("f4") for key, array in error._asdict().items()}
                file.create_group(name).update(arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_hdf5(path, "calibration", FORMAT_VERSION) as file:
            pixels = {
                name: PixelError(*(group[key][:] for key in PixelError._fields))
                for name, group in file.items()
            }
            return cls(ErrorCard.model_validate_json(file.attrs["card"]), pixels)
