"""The training stages of a build."""

from collections.abc import Mapping
from pathlib import Path

from starsweep.errors import StarsweepError
from starsweep.files import sha256
from starsweep_grids.recipe import Recipe
from starsweep_grids.stages import Stage
from starsweep_train import photometry, spectra


def finished(stages: Mapping[str, Stage], command: str) -> dict[str, Path]:
    """The files of stages that `command` should have made already."""
    for stage in stages.values():
        if not stage.path.exists():
            raise StarsweepError(
                f"{stage.name} is not yet made for this recipe: run 'starsweep {command}' on it "
                "first, or 'starsweep build' for every stage"
            )
    return {name: stage.path for name, stage in stages.items()}


def training_stages(recipe: Recipe, grids: Mapping[str, Path]) -> dict[str, Stage]:
    """By the name of the recipe's table. Each is keyed by the content of its grid."""
    tables, training = recipe.training.model_dump(mode="json"), recipe.training
    window = recipe.spectra
    return {
        "photometry": Stage(
            "photometry.ckpt",
            [tables["photometry"], photometry.REVISION, sha256(grids["photometry"])],
            lambda path: photometry.train_photometry(
                grids["photometry"], training.photometry, path
            ),
        ),
        "spectra": Stage(
            "spectra.ckpt",
            spectra.stage_inputs(grids["spectra"], training.spectra, window.domain),
            lambda path: spectra.train_spectra(
                grids["spectra"], training.spectra, path, window.domain, window.atmosphere
            ),
        ),
    }
