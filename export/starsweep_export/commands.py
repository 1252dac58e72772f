"""`starsweep export`, `build`, `package` and `calibrate-errors`."""

from pathlib import Path
from typing import Annotated

import typer

from starsweep.errors import StarsweepError, needs_extra
from starsweep_grids.commands import DryRun, RecipePath, References, Scheduler, Skip, Workers

Out = Annotated[Path, typer.Option(help="The folder of the model set.")]


def _export(
    recipe_path: Path,
    out: Path,
    *,
    run: bool,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    with needs_extra("train"):
        from starsweep_export.folder import require_destination
        from starsweep_grids.recipe import Recipe
        from starsweep_grids.stages import grid_stages, run_stages

        # A bad recipe, a bad folder or a missing library must show before hours of synthesis.
        recipe = Recipe.read(recipe_path)
        require_destination(out)
        from starsweep_export.model_set import export_model_set
        from starsweep_train.stages import finished, training_stages

        stages = grid_stages(recipe, workers=workers, scheduler=scheduler)
        if run:
            run_stages(stages.values())
        grids = finished(stages, "grid")
        stages = training_stages(recipe, grids)
        if run:
            run_stages(stages.values())
        manifest = export_model_set(recipe, grids, finished(stages, "train"), out)
    typer.echo(f"Wrote the model set to {out}. Absolute errors on the test sets:")
    cards = {f"spectra {name} Å, in flux": card for name, card in manifest.spectra.items()}
    for title, card in {**cards, "photometry, in mag": manifest.photometry}.items():
        typer.echo(f"  {title}: " + ", ".join(f"{key} {value:.2g}" for key, value in card.holdout))


def export(recipe_path: RecipePath, out: Out) -> None:
    """Write a model set from a recipe's trained emulators."""
    _export(recipe_path, out, run=False)


def _estimate(recipe_path: Path, workers: int | None) -> None:
    with needs_extra("train"):
        from starsweep_grids.costs import cost_table, grid_costs
        from starsweep_grids.recipe import Recipe

        recipe = Recipe.read(recipe_path)
        from starsweep_train.costs import training_costs

        typer.echo(cost_table([*grid_costs(recipe), *training_costs(recipe)], workers))


def build(
    recipe_path: RecipePath,
    out: Annotated[Path | None, typer.Option(help="The folder of the model set.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
) -> None:
    """Make a model set from a recipe: grid, train, export and check. A rerun resumes it."""
    if dry_run:
        _estimate(recipe_path, workers)
    elif out is None:
        raise StarsweepError("give --out DIR, the folder of the model set")
    else:
        _export(recipe_path, out, run=True, workers=workers, scheduler=scheduler)


def package(
    models: Annotated[Path, typer.Argument(help="The folder of a model set.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the wheel goes.")] = Path("dist"),
    name: Annotated[
        str | None, typer.Option(help="What --models finds it by.", show_default="the recipe's")
    ] = None,
    version: Annotated[str, typer.Option(help="The wheel's own version.")] = "1.0",
) -> None:
    """Wrap a model set as a wheel. Once that is installed, --models finds it by name."""
    from starsweep.models.model_set import ModelSet
    from starsweep_export.wheel import wheel_name, write_wheel

    model_set = ModelSet(models)
    name = wheel_name(model_set.manifest.name if name is None else name)
    path = write_wheel(model_set, name, version, out)
    size = path.stat().st_size / 1e6
    typer.echo(f"Wrote {path} ({size:.1f} MB). Install it with pip, then use --models {name}")


def calibrate_errors(
    folders: References,
    models: Annotated[Path, typer.Option(metavar="DIR", help="The model set, which is updated.")],
    equations: Annotated[
        Path | None,
        typer.Option(metavar="F.h5", help="From calibrate-lines, if these stars set the lines."),
    ] = None,
    skip: Skip = None,
) -> None:
    """Measure what a model set gets wrong on reference stars, and store that in it."""
    with needs_extra("grids"):
        from threadpoolctl import threadpool_limits

        from starsweep.models.manifest import Manifest
        from starsweep.models.model_set import ModelSet
        from starsweep_export.folder import install_calibration, require_destination
        from starsweep_grids.calibration.equations import System
        from starsweep_grids.calibration.errors import ErrorFit
        from starsweep_grids.calibration.references import read_references

        Manifest.load(models)  # It must be a folder: an installed set is pip's to change.
        model_set, lines = ModelSet(models), System.load(equations) if equations else None
        require_destination(models)
        references = read_references(folders, skip or ())
        with threadpool_limits(1):
            calibration = ErrorFit(model_set, references, lines).calibration()
    install_calibration(calibration, models)
    typer.echo(calibration.card.model_dump_json(indent=1))
