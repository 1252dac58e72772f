"""A `[spectra]` table of a recipe, and the labels that it stands for."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from starsweep.arrays import Array
from starsweep.models.domain import Domain
from starsweep.quantities import FURTHER_LABELS
from starsweep.schema import Schema
from starsweep.wavelengths import Medium, instrument_sigma, log_grid
from starsweep_grids.atmosphere_grids import PublishedGrid, own_grid, published_grid
from starsweep_grids.atmospheres import (
    HIGHEST_LOGG,
    LABEL_RANGES,
    LOWEST_LOGG,
    Atmospheres,
    c3k_atmosphere,
)
from starsweep_grids.linelists import PUBLISHED, Published, require_covered
from starsweep_grids.named_files import FileSet, LineListFile, NamedPath
from starsweep_grids.ready_formats import ReadyGrid
from starsweep_grids.sampling import require_inside, require_ranges, sobol_labels, trimmed
from starsweep_grids.species import highest_stage
from starsweep_grids.training_recipe import SpectrumTraining

LABELS = ("teff", "logg", "feh", "afe", "vmic")
FLUX_LIMITS = (-0.01, 1.1)  # A normalised spectrum that leaves these is not trained on.
_LIMITS = {**LABEL_RANGES, "vmic": (0, 20)}
_ANY_ATMOSPHERE = {"teff": (2000, 100_000), "logg": (-2, 9), "feh": (-8, 2), "afe": (-1.5, 1.5)}
_ABUNDANCE_LIMITS = (-3.0, 4.0)
_MOST_LABELS = 30
_PIXELS_PER_SIGMA = 1.2
_MOST_FLUXES = 10**11  # 400 GB
_OF_SYNTHESIS = (
    *("count", "seed", "denser", "atmospheres"),
    *("published_lines", "hydrogen", "line_lists", "line_corrections"),
)


class Region(Schema):
    """Further spectra in a part of the domain. By default, each region has a seed of its own."""

    domain: Domain
    count: Annotated[int, Field(ge=1, le=1_000_000)]
    seed: Annotated[int, Field(ge=0)] | None = None


class SpectrumRecipe(Schema):
    """One emulator's spectra. `window` is in Å in `medium`; `resolution` is λ / FWHM."""

    window: tuple[PositiveFloat, PositiveFloat]
    medium: Medium
    resolution: Annotated[float, Field(ge=500, le=100_000)]
    count: Annotated[int, Field(ge=10, le=1_000_000)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    domain: Domain
    line_corrections: NamedPath | None = None
    # Cards record these only when they are used.
    denser: tuple[Region, ...] = Field(
        default=(), max_length=20, exclude_if=lambda regions: not regions
    )
    published_lines: tuple[Published, ...] = Field(
        default=PUBLISHED, exclude_if=lambda kinds: set(kinds) == set(PUBLISHED)
    )
    hydrogen: bool = Field(default=True, exclude_if=bool)
    line_lists: tuple[LineListFile, ...] = Field(
        default=(), max_length=100, exclude_if=lambda lists: not lists
    )
    atmospheres: Literal["c3k", PublishedGrid] | FileSet = Field(
        default="c3k", exclude_if=lambda choice: choice == "c3k"
    )
    grid: ReadyGrid | None = Field(default=None, exclude_if=lambda grid: grid is None)
    training: SpectrumTraining | None = Field(default=None, exclude=True)

    @field_validator("atmospheres", mode="before")
    @classmethod
    def _check_atmospheres(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return FileSet.model_validate(given)
        if not isinstance(given, FileSet) and given not in ("c3k", "atlas9", "marcs"):
            raise ValueError('it must be "c3k", "atlas9", "marcs" or { files = "folder/*.mod" }')
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.window[0] >= self.window[1]:
            raise ValueError("the window must run from the shorter wavelength to the longer")
        if len(self.labels) > _MOST_LABELS:
            raise ValueError(f"domain.ranges has over {_MOST_LABELS} labels")
        if self.grid:
            self._check_ready_made()
        else:
            self._check_synthesis()
        return self

    def _check_ready_made(self) -> None:
        if keys := [key for key in _OF_SYNTHESIS if key in self.model_fields_set]:
            raise ValueError(f"{keys[0]} is for synthesis, and has no use with a ready-made grid")
        known = [name for name in self.labels if name in LABELS or name in FURTHER_LABELS]
        names = dict.fromkeys([*LABELS[:3], *known], (-1e6, 1e6))
        require_ranges(self.domain, names)

    def _check_synthesis(self) -> None:
        if self.count is None:
            raise ValueError("it needs a count of spectra to synthesise, or a ready-made grid")
        if not (self.published_lines or self.line_lists):
            raise ValueError("with no published_lines, line_lists must name a file")
        require_covered(*self.window, self.published_lines)
        if self.total * (pixels := len(self.wavelength())) > _MOST_FLUXES:
            raise ValueError(
                f"{self.total:,} spectra of {pixels:,} pixels are more than {_MOST_FLUXES:,} "
                "values; lower the count or the resolution, or narrow the window"
            )
        elements = [name for name in self.labels if name.endswith("_fe") and name in FURTHER_LABELS]
        for symbol in (name.removesuffix("_fe").title() for name in elements):
            if not highest_stage(symbol):
                raise ValueError(f"the synthesis has no lines of {symbol}")
        limits = _LIMITS if self.atmospheres == "c3k" else _LIMITS | _ANY_ATMOSPHERE
        require_ranges(self.domain, limits | dict.fromkeys(elements, _ABUNDANCE_LIMITS))
        for region in self.denser:
            require_ranges(self._whole(region.domain), self.domain.ranges)
            require_inside(self._whole(region.domain), self.domain, "the main domain has")

    def _whole(self, part: Domain) -> Domain:
        """A region has the main domain's range of any label, and outline, that it does not give."""
        given = {name: value for name, value in part if value}
        return self.domain.model_copy(update=given | {"ranges": self.domain.ranges | part.ranges})

    def located(self, folder: Path) -> Self:
        """With the files that it names taken as relative to `folder`."""
        tables = {key: getattr(self, key) for key in ("atmospheres", "grid", "training")}
        changes = {key: x.located(folder) for key, x in tables.items() if hasattr(x, "located")}
        if self.line_corrections:
            changes["line_corrections"] = folder / self.line_corrections.expanduser()
        if self.line_lists:
            changes["line_lists"] = tuple(each.located(folder) for each in self.line_lists)
        return self.model_copy(update=changes)

    @property
    def name(self) -> str:
        """Of its emulator in a model set."""
        return "{:g}-{:g}".format(*self.window)

    @property
    def total(self) -> int:
        """Of the spectra to synthesise."""
        return (self.count or 0) + sum(region.count for region in self.denser)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the grid's label columns: those of `LABELS`, then any others by name."""
        given = self.domain.ranges.keys()
        return (*(name for name in LABELS if name in given), *sorted(given - set(LABELS)))

    @property
    def covered_domain(self) -> Domain:
        """Less any corner that has no atmospheres, where an emulator would extrapolate."""
        is_c3k = self.atmospheres == "c3k" and not self.grid
        return trimmed(self.domain, LOWEST_LOGG, HIGHEST_LOGG) if is_c3k else self.domain

    def atmosphere_source(self) -> Atmospheres:
        """It raises `UnphysicalModelError` where it has none."""
        if isinstance(self.atmospheres, FileSet):
            return own_grid(self.atmospheres, self.atmospheres.digest())
        return c3k_atmosphere if self.atmospheres == "c3k" else published_grid(self.atmospheres)

    def wavelength(self) -> Array:
        """The grid's pixels: Å in the recipe's medium, evenly spaced in ln λ."""
        return log_grid(*self.window, float(instrument_sigma(self.resolution)) / _PIXELS_PER_SIGMA)

    def label_sets(self) -> list[Array]:
        """Sobol points (count, labels) that fill the domain, then each region.

        A larger count only appends points to its set, so a grid can grow.
        """
        sets = [sobol_labels(self.domain, self.labels, self.count or 0, self.seed)]
        for number, region in enumerate(self.denser, start=1):
            seed = self.seed + number if region.seed is None else region.seed
            sets.append(sobol_labels(self._whole(region.domain), self.labels, region.count, seed))
        return sets
