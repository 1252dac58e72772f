"""`starsweep grid`."""

from pathlib import Path
from typing import Annotated

import typer

from starsweep.errors import needs_extra

RecipePath = Annotated[Path, typer.Argument(metavar="RECIPE.toml", help="What to build.")]
Workers = Annotated[
    int | None,
    typer.Option(min=1, max=4096, help="Processes for the synthesis.", show_default="all cores"),
]
CopyTo = Annotated[
    Path | None, typer.Option(file_okay=False, help="A folder to copy the files into.")
]


def grid(recipe_path: RecipePath, out: CopyTo = None, workers: Workers = None) -> None:
    """Compute a recipe's tracks, photometry and spectra, into the cache."""
    with needs_extra("grids"):
        from starsweep_grids.recipe import Recipe
        from starsweep_grids.stages import grid_stages, run_stages

        run_stages(grid_stages(Recipe.read(recipe_path), workers=workers).values(), out)
