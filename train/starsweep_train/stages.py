"""The training stages of a build."""

from collections.abc import Mapping
from pathlib import Path

from starsweep.errors import StarsweepError
from starsweep.files import sha256
from starsweep_grids.recipe import Recipe
from starsweep_grids.stages import Stage
from starsweep_train.training import REVISION, train_photometry, train_spectra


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
    tables = recipe.training.model_dump(mode="json")
    return {
        "photometry": Stage(
            "photometry.ckpt",
            [tables["photometry"], REVISION, sha256(grids["photometry"])],
            lambda path: train_photometry(grids["photometry"], recipe.training.photometry, path),
        ),
        "spectra": Stage(
            "spectra.ckpt",
            [tables["spectra"], REVISION, sha256(grids["spectra"])],
            lambda path: train_spectra(grids["spectra"], recipe.training.spectra, path),
        ),
    }
