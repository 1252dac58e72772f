"""A whole recipe: what to compute, and how to train on it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator

from starsweep.errors import StarsweepError, suggestion
from starsweep.files import require_file
from starsweep.readers.formats import naming
from starsweep.schema import Schema
from starsweep_grids.atmosphere_grids import AtmosphereGrid
from starsweep_grids.corrections import read_corrections
from starsweep_grids.linelists import own_lines
from starsweep_grids.named_files import NamedFile
from starsweep_grids.own_filters import read_curve
from starsweep_grids.photometry_recipe import PhotometryRecipe
from starsweep_grids.ready_made import survey
from starsweep_grids.spectrum_recipe import SpectrumRecipe
from starsweep_grids.tracks import TrackRecipe
from starsweep_grids.training_recipe import SpectrumTraining, TrainingRecipe


def _check_files(window: SpectrumRecipe, source: object) -> None:
    if window.line_corrections:
        read_corrections(window.line_corrections)
    for line_list in window.line_lists:
        own_lines(line_list)
    with naming(f"{source}: spectra {window.name}"):
        if window.grid:
            survey(window, window.grid)
        elif isinstance(atmospheres := window.atmosphere_source(), AtmosphereGrid):
            atmospheres.require_covered(window.domain)


class Recipe(Schema):
    """Everything that a model set is made from. Only `spectra` has no default."""

    name: Annotated[str, Field(min_length=1, max_length=200)] = "custom"
    spectra: Annotated[tuple[SpectrumRecipe, ...], Field(min_length=1, max_length=100)]
    photometry: PhotometryRecipe = PhotometryRecipe()
    tracks: TrackRecipe = TrackRecipe()
    training: TrainingRecipe = TrainingRecipe()

    @field_validator("spectra", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [SpectrumRecipe.model_validate(given)]

    @field_validator("spectra")
    @classmethod
    def _distinct(cls, windows: tuple[SpectrumRecipe, ...]) -> tuple[SpectrumRecipe, ...]:
        if len({window.name for window in windows}) < len(windows):
            raise ValueError("two tables have the same window, and a fit would use only the first")
        return windows

    @property
    def windows(self) -> dict[str, SpectrumRecipe]:
        """By the names of their stages: `spectra`, then such as `spectra-8440-8720`."""
        first, *others = self.spectra
        return {"spectra": first} | {f"spectra-{window.name}": window for window in others}

    def window(self, name: str | None = None) -> SpectrumRecipe:
        """By a name such as `5138-5362`, or else the first."""
        by_name = {window.name: window for window in self.spectra}
        if name is not None and name not in by_name:
            raise StarsweepError(f"the recipe has no window '{name}'; {suggestion(name, by_name)}")
        return self.spectra[0] if name is None else by_name[name]

    def parts(self, only: Iterable[str] = ()) -> set[str]:
        """The names of the stages that `only` stands for; with none, of every stage."""
        names = {"tracks": {"tracks"}, "photometry": {"photometry"}, "spectra": set(self.windows)}
        names |= {window.name: {key} for key, window in self.windows.items()}
        for name in (only := list(only)):
            if name not in names:
                raise StarsweepError(f"the recipe has no part '{name}'; it has {', '.join(names)}")
        return {key for name in only or names for key in names[name]}

    def training_of(self, window: SpectrumRecipe) -> SpectrumTraining:
        """`[training.spectra]`, with the keys that the window sets itself."""
        own = window.training or SpectrumTraining()
        changes = {key: getattr(own, key) for key in own.model_fields_set}
        return self.training.spectra.model_copy(update=changes)

    def located(self, folder: Path) -> Self:
        """With the files that it names taken as relative to `folder`."""
        spectra = tuple(window.located(folder) for window in self.spectra)
        photometry = self.photometry.located(folder)
        tables = {"photometry": photometry, "training": self.training.located(folder)}
        tracks = self.tracks.located(folder)
        return self.model_copy(update={"spectra": spectra, "tracks": tracks, **tables})

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a TOML file, and check the files that it names, which are relative to its folder."""
        recipe = super().read(path).located(Path(path).parent)
        for curve in recipe.photometry.filters.values():
            read_curve(curve)
        with naming(path):
            if isinstance(seds := recipe.photometry.seds, NamedFile):
                require_file(seds.file)
            if recipe.tracks.files:
                recipe.tracks.files.digest()
        for window in recipe.spectra:
            _check_files(window, path)
        return recipe
