"""The `survey` command."""

from typing import Annotated

import typer

from starsweep.cli import options


def survey(
    catalogue: options.CatalogueFile,
    out: options.Results,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For each star.", show_default="600; dynesty, a day"),
    ] = None,
    keep_samples: Annotated[
        bool, typer.Option("--keep-samples", help="Save the posteriors too, in RESULTS.h5.")
    ] = False,
    column: options.Columns = None,
    xp: options.SharedXp = None,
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

    with options.resumable():
        results = running.survey(
            catalogue,
            out,
            settings=settings,
            models=models,
            seed=seed,
            columns=options.column_map(column),
            xp=xp,
            workers=workers,
            scheduler=scheduler,
            time_limit=time_limit,
            keep_samples=keep_samples,
        )
    others = [results.page.name, *[results.samples.name] * keep_samples]
    typer.echo(f"Wrote {out}, with {' and '.join(others)}", err=True)
