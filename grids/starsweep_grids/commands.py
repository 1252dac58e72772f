"""`starsweep grid` and `starsweep calibrate-lines`."""

from pathlib import Path
from typing import Annotated

import typer

from starsweep.cli.options import Models
from starsweep.errors import needs_extra
from starsweep.files import require_folder

RecipePath = Annotated[Path, typer.Argument(metavar="RECIPE.toml", help="What to build.")]
Workers = Annotated[
    int | None,
    typer.Option(min=1, max=4096, help="Processes for the synthesis.", show_default="all cores"),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Synthesise on a Dask cluster; also its .json file."),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Only estimate the time and disk of each stage.")
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PART", help="tracks, photometry, spectra, or a window as FIRST-LAST; repeatable."
    ),
]
CopyTo = Annotated[
    Path | None, typer.Option(file_okay=False, help="A folder to copy the files into.")
]
References = Annotated[
    list[Path],
    typer.Argument(metavar="FOLDER...", help="Each holds a catalogue.csv and a truth.csv."),
]
Skip = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="A star to leave out; repeatable.")
]


def grid(
    recipe_path: RecipePath,
    out: CopyTo = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
    only: Only = None,
) -> None:
    """Compute a recipe's tracks, photometry and spectra, into the cache."""
    with needs_extra("grids"):
        from starsweep_grids.costs import cost_table, grid_costs
        from starsweep_grids.recipe import Recipe
        from starsweep_grids.stages import grid_stages, run_stages

        recipe = Recipe.read(recipe_path)
        if dry_run:
            typer.echo(cost_table(list(grid_costs(recipe, only or ())), workers))
        else:
            stages = grid_stages(recipe, only or (), workers=workers, scheduler=scheduler)
            run_stages(stages.values(), out)


def calibrate_lines(
    recipe_path: RecipePath,
    folders: References,
    out: Annotated[Path, typer.Option(metavar="F.csv", help="The table of corrections.")],
    equations: Annotated[
        Path | None, typer.Option(metavar="F.h5", help="Save these too, for calibrate-errors.")
    ] = None,
    models: Models = None,
    skip: Skip = None,
    start: Annotated[
        Path | None, typer.Option(metavar="F.csv", help="Earlier corrections to go on from.")
    ] = None,
    window: Annotated[
        str | None,
        typer.Option(metavar="FIRST-LAST", help="Of the recipe.", show_default="its first"),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, max=20, help="Rounds of synthesis.")] = 4,
    workers: Workers = None,
) -> None:
    """Fit corrections to log gf and damping on reference spectra, for a recipe to apply."""
    with needs_extra("grids"):
        from starsweep.models.model_set import load_models
        from starsweep.schema import read_toml
        from starsweep.surveys.pools import usable_cores
        from starsweep_grids.calibration import lines
        from starsweep_grids.calibration.references import read_references
        from starsweep_grids.corrections import read_corrections, write_corrections
        from starsweep_grids.recipe import Recipe

        # Not Recipe.read, as the table that the recipe names may be the one to make.
        whole = Recipe.parse(read_toml(recipe_path), recipe_path)
        recipe = whole.located(recipe_path.parent).window(window)
        for path in filter(None, (out, equations)):
            require_folder(path.parent)
        references = read_references(folders, skip or ())
        corrections, system = lines.calibrate_lines(
            recipe,
            references,
            load_models(models),
            rounds=rounds,
            workers=workers or usable_cores(),
            first_guess=read_corrections(start) if start else (),
        )
    write_corrections(corrections, out)
    if equations:
        system.save(equations)
    typer.echo(f"Wrote {len(corrections)} corrections, from {len(system.groups)} stars, to {out}")
