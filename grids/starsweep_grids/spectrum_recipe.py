"""The `[spectra]` table of a recipe, and the labels that it stands for."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, field_serializer, model_validator

from starsweep.arrays import Array
from starsweep.files import sha256
from starsweep.models.domain import Domain
from starsweep.schema import Schema
from starsweep.wavelengths import Medium, instrument_sigma, log_grid
from starsweep_grids.atmospheres import LABEL_RANGES
from starsweep_grids.linelists import require_covered
from starsweep_grids.sampling import require_ranges, sobol_labels

LABELS = ("teff", "logg", "feh", "afe", "vmic")
_LIMITS = {**LABEL_RANGES, "vmic": (0, 20)}
_PIXELS_PER_SIGMA = 1.2
_MOST_FLUXES = 10**9  # 4 GB, and training holds the grid in memory


class SpectrumRecipe(Schema):
    """What to synthesise. `window` is in Å in `medium`; `resolution` is λ / FWHM."""

    window: tuple[PositiveFloat, PositiveFloat]
    medium: Medium
    resolution: Annotated[float, Field(ge=500, le=100_000)]
    count: Annotated[int, Field(ge=10, le=1_000_000)]
    seed: Annotated[int, Field(ge=0)] = 0
    domain: Domain
    line_corrections: Path | None = None

    @field_serializer("line_corrections", when_used="json-unless-none")
    def _by_content(self, path: Path) -> str:
        """Stages and cards depend on what the file holds, and not on where it lies."""
        return f"{path.name} sha256:{sha256(path)}"

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.window[0] >= self.window[1]:
            raise ValueError("the window must run from the shorter wavelength to the longer")
        require_covered(*self.window)
        if self.count * (pixels := len(self.wavelength())) > _MOST_FLUXES:
            raise ValueError(
                f"{self.count:,} spectra of {pixels:,} pixels are more than {_MOST_FLUXES:,} "
                "values; lower the count or the resolution, or narrow the window"
            )
        require_ranges(self.domain, _LIMITS)
        return self

    def wavelength(self) -> Array:
        """The grid's pixels: Å in the recipe's medium, evenly spaced in ln λ."""
        return log_grid(*self.window, float(instrument_sigma(self.resolution)) / _PIXELS_PER_SIGMA)

    def labels(self) -> Array:
        """Sobol points that fill the domain, shape (count, 5), in the order of `LABELS`.

        A larger count only appends points, so a grid can grow.
        """
        return sobol_labels(self.domain, LABELS, self.count, self.seed)
