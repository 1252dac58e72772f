"""`starsweep train`."""

from starsweep.errors import needs_extra
from starsweep_grids.commands import CopyTo, Only, RecipePath


def train(recipe_path: RecipePath, out: CopyTo = None, only: Only = None) -> None:
    """Train the emulators on a recipe's finished grids, into the cache."""
    with needs_extra("train"):
        from starsweep_grids.recipe import Recipe
        from starsweep_grids.stages import grid_stages, run_stages

        recipe = Recipe.read(recipe_path)
        from starsweep_train.stages import finished, training_stages

        grids = finished(grid_stages(recipe, only or ()), "grid")
        run_stages(training_stages(recipe, grids).values(), out)
