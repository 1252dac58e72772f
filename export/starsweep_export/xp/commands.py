"""`starsweep build-xp` and `calibrate-xp`."""

from pathlib import Path
from typing import Annotated

import typer

from starsweep.errors import needs_extra
from starsweep.files import require_folder


def build_xp(
    recipe_path: Annotated[Path, typer.Argument(metavar="RECIPE.toml", help="A BP/RP recipe.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of the BP/RP models.")],
    tracks_from: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A model set.", show_default="the shipped one"),
    ] = None,
) -> None:
    """Make BP/RP models from a recipe: the emulator, HR diagram and SVMs. A rerun resumes it."""
    with needs_extra("gaia"):
        from starsweep.models.model_set import load_models
        from starsweep_grids.xp.recipe import XpRecipe

        recipe = XpRecipe.read(recipe_path)
        # A missing library must show before the minutes of work that come ahead of it.
        import gaiaxpy  # noqa: F401
        import sklearn  # noqa: F401

        from starsweep_export.xp.build import build_xp_models
        from starsweep_grids.xp.stages import Workshop

        manifest = build_xp_models(Workshop(recipe, load_models(tracks_from)), out)
    errors = ", ".join(f"{name} {value:.2g}" for name, value in manifest.holdout)
    typer.echo(f"Wrote the BP/RP models to {out}. The emulator's errors in ln flux: {errors}")


def calibrate_xp() -> None:
    require_folder(Path())
