"""The `fit` command."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from starsweep.cli import options
from starsweep.errors import StarsweepError
from starsweep.files import require_folder


def fit(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    spectrum: Annotated[
        list[Path] | None, typer.Option(metavar="F", help="A spectrum; repeat it for several.")
    ] = None,
    resolution: options.Resolution = None,
    medium: options.Medium = None,
    photometry: Annotated[
        Path | None, typer.Option(metavar="F", help="A row for each band: name, magnitude, error.")
    ] = None,
    xp: Annotated[
        Path | None,
        typer.Option(metavar="F", help="A Gaia BP/RP spectrum; of many, --name is its source_id."),
    ] = None,
    parallax: Annotated[
        tuple[float, float] | None, typer.Option(metavar="VALUE ERROR", help="In mas.")
    ] = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE,ERROR", help="Any quantity, as numax=35.2,0.4; repeatable."
        ),
    ] = None,
    position: Annotated[
        tuple[str, str] | None, typer.Option(metavar="RA DEC", help="ICRS, for the Galaxy prior.")
    ] = None,
    name: Annotated[str | None, typer.Option(show_default="the first file's")] = None,
    config: options.Config = None,
    preset: options.Preset = None,
    models: options.Models = None,
    sampler: options.Sampler = None,
    seed: options.Seed = 0,
    plots: options.Plots = True,
) -> None:
    """Fit one star's spectra, photometry, BP/RP spectrum and parallax."""
    files = [*(spectrum or ()), *filter(None, [photometry, xp])]
    if not (files or parallax or measure):
        raise StarsweepError("nothing to fit: give --spectrum, --photometry, --xp or --measure")
    require_folder(out)
    settings = options.read_settings(
        config, resolution=resolution, medium=medium, preset=preset, sampler=sampler
    )
    from starsweep.cli.report import report
    from starsweep.fitting import fit as fit_star
    from starsweep.progress import clock
    from starsweep.readers import read_photometry, read_spectra, read_xp
    from starsweep.star import Star

    reading: dict[str, Any] = {"position": position} | settings.spectrum.model_dump(
        exclude_none=True
    )
    star = Star(
        name=name or (files[0].stem if files else "star"),
        spectra=[each for file in spectrum or () for each in read_spectra(file, **reading)],
        photometry=read_photometry(photometry) if photometry else None,
        parallax=parallax,
        measurements=dict(map(_measurement, measure or ())),
        coordinates=position,
        xp=read_xp(xp, name) if xp else None,
    )
    # dynesty shows its own progress.
    with clock(f"Fitting {star.name}") if settings.sampler == "batch" else nullcontext():
        posterior = fit_star(star, settings=settings, models=models, seed=seed)
    report(posterior, out, plots=plots)


def _measurement(given: str) -> tuple[str, tuple[float, float]]:
    name, _, numbers = given.partition("=")
    try:
        value, error = map(float, numbers.split(","))
    except ValueError:
        raise StarsweepError(f"--measure takes NAME=VALUE,ERROR, not '{given}'") from None
    return name.strip().lower(), (value, error)
