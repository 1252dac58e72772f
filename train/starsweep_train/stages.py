"""The training stages of a build."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from starsweep.errors import StarsweepError
from starsweep.files import sha256
from starsweep_grids.recipe import Recipe
from starsweep_grids.spectrum_recipe import SpectrumRecipe
from starsweep_grids.stages import Stage
from starsweep_grids.training_recipe import SpectrumTraining, Training
from starsweep_train import photometry, spectra


def finished(stages: Mapping[str, Stage], command: str) -> dict[str, Path]:
    """The files of stages that `command` should have made already."""
    for stage in stages.values():
        if not stage.path.exists():
            raise StarsweepError(
                f"{stage.title} is not yet made for this recipe: run 'starsweep {command}' on it "
                "first, or 'starsweep build' for every stage"
            )
    return {name: stage.path for name, stage in stages.items()}


def photometry_stage(training: Training, grid: Path) -> Stage:
    inputs = [training.model_dump(mode="json"), photometry.REVISION, sha256(grid)]
    return Stage("photometry.ckpt", inputs, partial(photometry.train_photometry, grid, training))


def spectrum_stage(window: SpectrumRecipe, training: SpectrumTraining, grid: Path) -> Stage:
    def make(path: Path) -> None:
        atmospheres = None if window.grid else window.atmosphere_source()
        spectra.train_spectra(grid, training, path, window.domain, atmospheres)

    return Stage("spectra.ckpt", spectra.stage_inputs(grid, training, window.domain), make)


def training_stages(recipe: Recipe, grids: Mapping[str, Path]) -> dict[str, Stage]:
    """By the name of the table or window. Each is keyed by the content of its grid."""
    stages = {}
    for key, grid in grids.items():
        if key == "photometry":
            stages[key] = photometry_stage(recipe.training.photometry, grid)
        elif window := recipe.windows.get(key):
            stage = spectrum_stage(window, recipe.training_of(window), grid)
            stages[key] = replace(stage, alias=f"{key}.ckpt")
    return stages
