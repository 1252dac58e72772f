"""The `mock` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from starsweep.cli import options
from starsweep.errors import StarsweepError
from starsweep.files import atomic_path, require_folder

if TYPE_CHECKING:
    from starsweep.star import Star


def _save_star(star: Star, out: Path) -> dict[str, Any]:
    """Write its spectrum, and give its row of the catalogue."""
    from astropy.io import fits

    row: dict[str, Any] = {"name": star.name}
    for spectrum in star.spectra:
        row["spectrum"] = f"spectra/{star.name}.fits"
        row |= {"resolution": float(spectrum.resolution[0]), "medium": spectrum.medium}
        columns = [
            fits.Column("WAVE", "D", "Angstrom", array=spectrum.wavelength),
            fits.Column("FLUX", "E", array=spectrum.flux),
            fits.Column("ERR", "E", array=spectrum.error),
        ]
        with atomic_path(out / row["spectrum"]) as temporary:
            fits.BinTableHDU.from_columns(columns).writeto(temporary)
    for name, (value, error) in (star.measurements | star.photometry).items():
        row |= {name: value, f"{name}_error": error}
    return row


def mock(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    n: Annotated[int, typer.Option("--n", help="How many stars.")] = 100,
    snr: Annotated[float, typer.Option(help="S/N a pixel; 0 for no spectra.")] = 30,
    seed: options.Seed = 0,
    models: options.Models = None,
) -> None:
    """Simulate stars from the default prior: catalogue.csv, truth.csv and spectra."""
    from starsweep.mocks import sample
    from starsweep.progress import track
    from starsweep.results import write_results

    require_folder(out)
    # The folder may hold a real catalogue; a mock one is always beside its truth and spectra.
    for name in ("catalogue.csv", "truth.csv"):
        if (out / name).exists() and b"\nmock_000001," not in (out / name).read_bytes()[:4096]:
            raise StarsweepError(f"{out / name}: not a mock, so it is kept; choose another folder")
    catalogue, truth = [], []
    for each in track(sample.mock(n, snr=snr, seed=seed, models=models), "Simulating", n):
        catalogue.append(_save_star(each.star, out))
        truth.append({"name": each.star.name, **each.truth})
    write_results(truth, out / "truth.csv", {})
    write_results(catalogue, out / "catalogue.csv", {})
    typer.echo(f"Wrote {n} stars to {out}")
