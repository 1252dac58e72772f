"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from starsweep.errors import StarsweepError

if TYPE_CHECKING:
    from starsweep.settings import Settings

Config = Annotated[Path | None, typer.Option(metavar="F.toml", help="A settings file.")]
Preset = Annotated[str | None, typer.Option(help="Priors: default, h3, cluster or mock.")]
Models = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="A model set's folder or installed name.",
        show_default="the shipped one",
    ),
]
Sampler = Annotated[str | None, typer.Option(help="batch, or dynesty as a slow reference.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Resolution = Annotated[float | None, typer.Option(help="R = wavelength / FWHM.")]
Medium = Annotated[str | None, typer.Option(help="Of the wavelengths: air or vacuum.")]
Plots = Annotated[bool, typer.Option(help="Whether to draw plots.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=MEANING", help="What a catalogue's column holds; repeatable."),
]
CatalogueFile = Annotated[Path, typer.Argument(help="A table with a row for each star.")]
Results = Annotated[Path, typer.Option(metavar="RESULTS", help="A .csv, .ecsv or .fits file.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Local processes.", show_default="one a core")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Use a Dask cluster; also a scheduler's .json file."),
]
SharedXp = Annotated[
    Path | None,
    typer.Option(metavar="F", help="BP/RP spectra, which the rows find by their source_id."),
]


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command to go on.", err=True)
        raise


def column_map(given: list[str] | None) -> dict[str, str]:
    """Column → meaning, from the `--column` options."""
    columns = {}
    for pair in given or ():
        column, equals, meaning = pair.rpartition("=")
        if not equals:
            raise StarsweepError(
                f"--column takes COLUMN=MEANING, as in Vmag=Bessell_V, not '{pair}'"
            )
        columns[column] = meaning
    return columns


def read_settings(
    config: Path | None,
    *,
    resolution: float | None = None,
    medium: str | None = None,
    preset: str | None = None,
    sampler: str | None = None,
) -> Settings:
    """The settings file, overridden by the options that were given."""
    from starsweep.settings import Settings

    spectrum = {"resolution": resolution, "medium": medium}
    spectrum = {name: value for name, value in spectrum.items() if value is not None}
    return Settings.combine(config, {"preset": preset, "sampler": sampler, "spectrum": spectrum})
