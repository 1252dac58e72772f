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


def calibrate_xp(
    catalogues: Annotated[
        list[Path], typer.Argument(help="Of real stars with BP/RP spectra, and any known labels.")
    ],
    out: Annotated[Path, typer.Option(metavar="F.h5", help="For a recipe's calibration.")],
    standards: Annotated[
        Path | None,
        typer.Option(metavar="F", help="Stars of known flux.", show_default="as the models have"),
    ] = None,
    models: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="BP/RP models.", show_default="the shipped ones"),
    ] = None,
) -> None:
    """Measure how real BP/RP spectra depart from the models."""
    from threadpoolctl import threadpool_limits

    from starsweep.readers import read_catalogue
    from starsweep.xp.models import load_xp_models
    from starsweep_grids.xp.calibration import calibrate, require_count
    from starsweep_grids.xp.standards import flux_bias, read_standards

    require_folder(out.parent)
    xp_models, tables = load_xp_models(models), list(map(read_catalogue, catalogues))
    require_count(sum(map(len, tables)))
    stars = [
        rows.entry(index).star(with_spectra=False) for rows in tables for index in range(len(rows))
    ]
    bias = xp_models.calibration.flux_bias
    if standards:
        bias = flux_bias(read_standards(standards), xp_models.instrument)
    with threadpool_limits(1):
        found = calibrate(xp_models, stars, bias)
    found.calibration.save(out)
    typer.echo(f"Wrote {out}, from {len(found.stars.names)} of {len(stars)} stars")
