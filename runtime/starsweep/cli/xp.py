"""The `xp` command."""

from pathlib import Path
from typing import Annotated

import typer

from starsweep.cli import options


def xp(
    catalogue: Annotated[
        Path, typer.Argument(help="A table of stars, or a BP/RP file from the Gaia archive.")
    ],
    out: options.Results,
    method: Annotated[
        str, typer.Option(help="svm, ilium, aeneas-p, aeneas-pq, or best to run them all.")
    ] = "aeneas-pq",
    xp: options.SharedXp = None,
    free_rv: Annotated[
        bool, typer.Option("--free-rv", help="Fit the extinction law's R0 (rv) too.")
    ] = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For 128 stars.", show_default="600")
    ] = None,
    column: options.Columns = None,
    config: options.Config = None,
    preset: Annotated[str | None, typer.Option(help="default, or mock for simulations.")] = None,
    models: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="BP/RP models.", show_default="the shipped ones"),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Estimate Teff, Av, [Fe/H] and log g from Gaia BP/RP spectra. A rerun resumes it."""
    settings = options.read_settings(config, preset=preset)
    from starsweep.surveys.xp import survey_xp
    from starsweep.xp.priors import FREE_RV

    with options.resumable():
        results = survey_xp(
            catalogue,
            out,
            method=method,
            xp=xp,
            settings=settings,
            models=models,
            seed=seed,
            columns=options.column_map(column),
            workers=workers,
            scheduler=scheduler,
            time_limit=time_limit,
            priors={"rv": FREE_RV} if free_rv else None,
        )
    typer.echo(f"Wrote {out}, with {results.page.name}", err=True)
