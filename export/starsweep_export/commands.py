"""`starsweep export`, `build`, `package` and `calibrate-errors`."""

from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from starsweep.errors import StarsweepError, needs_extra
from starsweep_grids.commands import (
    DryRun,
    Only,
    RecipePath,
    References,
    Scheduler,
    Skip,
    Workers,
)

Out = Annotated[Path, typer.Option(help="The folder of the model set.")]
BaseSet = Annotated[
    str | None,
    typer.Option(
        metavar="MODELS",
        help="With --only: the set that gives the other parts.",
        show_default="the one in --out, or else the shipped one",
    ),
]
KeepErrors = Annotated[
    bool, typer.Option("--keep-errors", help="New photometry or tracks keep the old calibration.")
]
Report = Annotated[
    bool, typer.Option("--report", help="Also write the validation report, into DIR/report.")
]


class _Wanted(NamedTuple):
    """The options that `export` and `build` share."""

    out: Path
    only: list[str]
    base: str | None
    keep_errors: bool
    report: bool


def _export(
    recipe_path: Path,
    wanted: _Wanted,
    *,
    run: bool,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    out, only = wanted.out, wanted.only
    if wanted.base and not only:
        raise StarsweepError("--base gives the parts that --only leaves out, so it needs --only")
    with needs_extra("train"):
        from starsweep_export.folder import require_destination
        from starsweep_export.parts import Base, find_base
        from starsweep_grids.recipe import Recipe
        from starsweep_grids.stages import grid_stages, run_stages

        # A bad recipe, a bad folder or a missing library must show before hours of synthesis.
        recipe = Recipe.read(recipe_path)
        stages = grid_stages(recipe, only, workers=workers, scheduler=scheduler)
        require_destination(out)
        older = find_base(wanted.base, out, is_needed=bool(only))
        keep_windows = bool(only) and "spectra" not in only
        base = Base(older, keep_windows, wanted.keep_errors) if older else None
        from starsweep_export.model_set import export_model_set, report_on
        from starsweep_train.stages import finished, training_stages

        if run:
            run_stages(stages.values())
        grids = finished(stages, "grid")
        stages = training_stages(recipe, grids)
        if run:
            run_stages(stages.values())
        manifest = export_model_set(recipe, grids, finished(stages, "train"), out, base)
    typer.echo(f"Wrote the model set to {out}. Absolute errors on the test sets:")
    cards = {f"spectra {name} Å, in flux": card for name, card in manifest.spectra.items()}
    for title, card in {**cards, "photometry, in mag": manifest.photometry}.items():
        typer.echo(f"  {title}: " + ", ".join(f"{key} {value:.2g}" for key, value in card.holdout))
    if wanted.report:
        typer.echo(f"Wrote {report_on(recipe, grids, out)}")


def export(
    recipe_path: RecipePath,
    out: Out,
    only: Only = None,
    base: BaseSet = None,
    keep_errors: KeepErrors = False,
    report: Report = False,
) -> None:
    """Write a model set from a recipe's trained emulators."""
    _export(recipe_path, _Wanted(out, only or [], base, keep_errors, report), run=False)


def _estimate(recipe_path: Path, only: list[str], workers: int | None) -> None:
    with needs_extra("train"):
        from starsweep_grids.costs import cost_table, grid_costs
        from starsweep_grids.recipe import Recipe

        recipe = Recipe.read(recipe_path)
        from starsweep_train.costs import training_costs

        typer.echo(cost_table([*grid_costs(recipe, only), *training_costs(recipe, only)], workers))


def build(
    recipe_path: RecipePath,
    out: Annotated[Path | None, typer.Option(help="The folder of the model set.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
    only: Only = None,
    base: BaseSet = None,
    keep_errors: KeepErrors = False,
    report: Report = False,
) -> None:
    """Make a model set from a recipe: grid, train, export and check. A rerun resumes it."""
    if dry_run:
        _estimate(recipe_path, only or [], workers)
    elif out is None:
        raise StarsweepError("give --out DIR, the folder of the model set")
    else:
        wanted = _Wanted(out, only or [], base, keep_errors, report)
        _export(recipe_path, wanted, run=True, workers=workers, scheduler=scheduler)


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
