"""The `[spectra]` table of a recipe, and the labels that it stands for."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from starsweep.arrays import Array
from starsweep.models.domain import Domain
from starsweep.schema import Schema
from starsweep.wavelengths import Medium, instrument_sigma, log_grid
from starsweep_grids.atmospheres import LABEL_RANGES, Atmosphere, c3k_atmosphere
from starsweep_grids.linelists import PUBLISHED, Published, require_covered
from starsweep_grids.named_files import LineListFile, NamedPath
from starsweep_grids.sampling import require_inside, require_ranges, sobol_labels

LABELS = ("teff", "logg", "feh", "afe", "vmic")
_LIMITS = {**LABEL_RANGES, "vmic": (0, 20)}
_PIXELS_PER_SIGMA = 1.2
_MOST_FLUXES = 10**9  # 4 GB, and training holds the grid in memory


class Region(Schema):
    """Further spectra in a part of the domain. By default, each region has a seed of its own."""

    domain: Domain
    count: Annotated[int, Field(ge=1, le=1_000_000)]
    seed: Annotated[int, Field(ge=0)] | None = None


class SpectrumRecipe(Schema):
    """What to synthesise. `window` is in Å in `medium`; `resolution` is λ / FWHM."""

    window: tuple[PositiveFloat, PositiveFloat]
    medium: Medium
    resolution: Annotated[float, Field(ge=500, le=100_000)]
    count: Annotated[int, Field(ge=10, le=1_000_000)]
    seed: Annotated[int, Field(ge=0)] = 0
    domain: Domain
    line_corrections: NamedPath | None = None
    # Recorded only when they are used, as a grid's hash covers its recipe.
    denser: tuple[Region, ...] = Field(
        default=(), max_length=20, exclude_if=lambda regions: not regions
    )
    published_lines: tuple[Published, ...] = Field(
        default=PUBLISHED, exclude_if=lambda kinds: set(kinds) == set(PUBLISHED)
    )
    line_lists: tuple[LineListFile, ...] = Field(
        default=(), max_length=100, exclude_if=lambda lists: not lists
    )

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.window[0] >= self.window[1]:
            raise ValueError("the window must run from the shorter wavelength to the longer")
        if not (self.published_lines or self.line_lists):
            raise ValueError("with no published_lines, line_lists must name a file")
        require_covered(*self.window, self.published_lines)
        if self.total * (pixels := len(self.wavelength())) > _MOST_FLUXES:
            raise ValueError(
                f"{self.total:,} spectra of {pixels:,} pixels are more than {_MOST_FLUXES:,} "
                "values; lower the count or the resolution, or narrow the window"
            )
        require_ranges(self.domain, _LIMITS)
        for region in self.denser:
            require_ranges(region.domain, self.domain.ranges)
            require_inside(region.domain, self.domain, "the main domain has")
        return self

    @property
    def total(self) -> int:
        return self.count + sum(region.count for region in self.denser)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the grid's label columns."""
        return LABELS

    def atmosphere(self, teff: float, logg: float, feh: float, afe: float) -> Atmosphere:
        """The one that synthesis uses. Raises `UnphysicalModelError` where there is none."""
        return c3k_atmosphere(teff, logg, feh, afe)

    def wavelength(self) -> Array:
        """The grid's pixels: Å in the recipe's medium, evenly spaced in ln λ."""
        return log_grid(*self.window, float(instrument_sigma(self.resolution)) / _PIXELS_PER_SIGMA)

    def label_sets(self) -> list[Array]:
        """Sobol points (count, 5) that fill the domain, then each region, ordered as `LABELS`.

        A larger count only appends points to its set, so a grid can grow.
        """
        sets = [sobol_labels(self.domain, LABELS, self.count, self.seed)]
        for number, region in enumerate(self.denser, start=1):
            seed = self.seed + number if region.seed is None else region.seed
            sets.append(sobol_labels(region.domain, LABELS, region.count, seed))
        return sets
