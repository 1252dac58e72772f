"""`starsweep import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from starsweep.cli import options
from starsweep.errors import StarsweepError, needs_extra

if TYPE_CHECKING:
    from starsweep.models.manifest import EmulatorCard

Range = tuple[float, float] | None


def _option(metavar: str, text: str, default: str | bool = False) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=default)


def _require_part(part: str, is_given: bool, **settings: object) -> None:
    for name, value in settings.items():
        if value is not None and not is_given:
            raise StarsweepError(f"--{name} describes --{part}, which is not given")


def _coverage(card: EmulatorCard) -> str:
    return ", ".join(
        "{} {:g} to {:g}".format(name, *card.domain.ranges[name]) for name in card.labels
    )


def import_models(
    out: Annotated[Path, _option("DIR", "The folder of the new model set.")],
    spectra: Annotated[Path | None, _option("FILE", "A spectral network, HDF5 or .npz.")] = None,
    photometry: Annotated[
        list[Path] | None, _option("PATH", "nnMIST_*.h5 networks: a folder, or a file. Repeatable.")
    ] = None,
    tracks: Annotated[
        list[str] | None, _option("PATH", "MINESweeper's HDF5 tracks, or MIST's own. Repeatable.")
    ] = None,
    base: Annotated[
        str | None, _option("MODELS", "The set that gives the other parts.", "the shipped set")
    ] = None,
    name: Annotated[str, typer.Option(help="Recorded in each fit's result.")] = "imported",
    wavelengths: Annotated[Path | None, _option("FILE", "The network's pixels, in Å.")] = None,
    medium: options.Medium = None,
    resolution: Annotated[float | None, _option("R", "The network's λ / FWHM.")] = None,
    labels: Annotated[
        str | None, _option("LIST", "For each input, a label or a number: teff,logg,feh,afe,1.0")
    ] = None,
    band: Annotated[
        list[str] | None, _option("NAME=SYSTEM:Å", "A band that is not shipped. Repeatable.")
    ] = None,
    rotation: Annotated[float | None, _option("V", "The tracks' v/vcrit, if several.")] = None,
    mass: Annotated[Range, _option("LOW HIGH", "Initial masses to keep.", "0.1 15")] = None,
    feh: Annotated[Range, _option("LOW HIGH", "Initial [Fe/H] to keep.", "-4 0.5")] = None,
    eep: Annotated[Range, _option("LOW HIGH", "EEPs to keep.", "202 808")] = None,
) -> None:
    """Make a model set from the networks and tracks of MINESweeper, ThePayne or The Payne."""
    of_network = {"wavelengths": wavelengths, "medium": medium, "resolution": resolution}
    of_tracks = {"rotation": rotation, "mass": mass, "feh": feh, "eep": eep}
    _require_part("spectra", bool(spectra), labels=labels, **of_network)
    _require_part("photometry", bool(photometry), band=band or None)
    _require_part("tracks", bool(tracks), **of_tracks)
    with needs_extra("import"):
        from starsweep.models.model_set import ModelSet
        from starsweep_export.importers.model_set import import_model_set
        from starsweep_export.importers.spectral_files import Given
        from starsweep_grids.tracks import TrackRecipe

    table = {key: value for key, value in of_tracks.items() if value is not None}
    names = None if labels is None else labels.replace(",", " ").split()
    base_set = ModelSet() if base is None else ModelSet(base)
    manifest = import_model_set(
        out,
        name=name,
        base=base_set,
        spectra=spectra,
        given=Given.parse(of_network | {"labels": names}, "--spectra"),
        photometry=photometry or (),
        bands=band or (),
        tracks=TrackRecipe.parse(table | {"files": tracks}, "--tracks") if tracks else None,
    )
    typer.echo(f"Wrote the model set to {out}")
    for part, given in {"spectra": spectra, "photometry": photometry, "tracks": tracks}.items():
        typer.echo(f"  {part}: " + ("imported" if given else f"from '{base_set.manifest.name}'"))
    for window, card in manifest.spectra.items() if spectra else ():
        typer.echo(f"  {window} Å in {card.medium}, at λ / FWHM = {card.resolution:.0f}")
    if spectra:
        typer.echo(f"  The spectra cover {_coverage(next(iter(manifest.spectra.values())))}")
    if photometry:
        typer.echo(
            f"  The {len(manifest.photometry.bands)} bands cover {_coverage(manifest.photometry)}"
        )
