"""The `survey` command."""

from pathlib import Path
from typing import Annotated

import typer

from starsweep.cli import options


def survey(
    catalogue: Annotated[Path, typer.Argument(help="A table with a row for each star.")],
    out: Annotated[Path, typer.Option(metavar="RESULTS", help="A .csv, .ecsv or .fits file.")],
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Local processes.", show_default="one a core")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Use a Dask cluster; also a scheduler's .json file."),
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For each star.", show_default="600; dynesty, a day"),
    ] = None,
    keep_samples: Annotated[
        bool, typer.Option("--keep-samples", help="Save the posteriors too, in RESULTS.h5.")
    ] = False,
    column: options.Columns = None,
    resolution: options.Resolution = None,
    medium: options.Medium = None,
    config: options.Config = None,
    preset: options.Preset = None,
    models: options.Models = None,
    sampler: options.Sampler = None,
    seed: options.Seed = 0,
) -> None:
    """Fit every star of a catalogue. Run it again to go on after an interruption."""
    settings = options.read_settings(
        config, resolution=resolution, medium=medium, preset=preset, sampler=sampler
    )
    from starsweep.surveys import running

    try:
        results = running.survey(
            catalogue,
            out,
            settings=settings,
            models=models,
            seed=seed,
            columns=options.column_map(column),
            workers=workers,
            scheduler=scheduler,
            time_limit=time_limit,
            keep_samples=keep_samples,
        )
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command to go on.", err=True)
        raise
    others = [results.page.name, *[results.samples.name] * keep_samples]
    typer.echo(f"Wrote {out}, with {' and '.join(others)}", err=True)
