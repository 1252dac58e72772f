"""A whole recipe: what to compute, and how to train on it."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from starsweep.schema import Schema
from starsweep_grids.corrections import read_corrections
from starsweep_grids.linelists import own_lines
from starsweep_grids.own_filters import read_curve
from starsweep_grids.photometry_recipe import PhotometryRecipe
from starsweep_grids.spectrum_recipe import SpectrumRecipe
from starsweep_grids.tracks import TrackRecipe
from starsweep_grids.training_recipe import TrainingRecipe


class Recipe(Schema):
    """Everything that a model set is made from. Only `spectra` has no default."""

    name: Annotated[str, Field(min_length=1, max_length=200)] = "custom"
    spectra: SpectrumRecipe
    photometry: PhotometryRecipe = PhotometryRecipe()
    tracks: TrackRecipe = TrackRecipe()
    training: TrainingRecipe = TrainingRecipe()

    def located(self, folder: Path) -> Self:
        """With the files that it names taken as relative to `folder`."""
        table = self.spectra.line_corrections
        lists = tuple(each.located(folder) for each in self.spectra.line_lists)
        filters = {name: each.located(folder) for name, each in self.photometry.filters.items()}
        spectra = self.spectra.model_copy(
            update={"line_corrections": table and folder / table, "line_lists": lists}
        )
        photometry = self.photometry.model_copy(update={"filters": filters})
        return self.model_copy(update={"spectra": spectra, "photometry": photometry})

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a TOML file, and check the files that it names, which are relative to its folder."""
        recipe = super().read(path).located(Path(path).parent)
        if recipe.spectra.line_corrections:
            read_corrections(recipe.spectra.line_corrections)
        for curve in recipe.photometry.filters.values():
            read_curve(curve)
        for line_list in recipe.spectra.line_lists:
            own_lines(line_list)
        return recipe
