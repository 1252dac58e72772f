"""The real stars of the BP/RP benchmarks, from the folder of test data."""

from pathlib import Path

from astropy.table import Table

import starsweep as ss
from starsweep_grids.xp.standards import read_standards

STANDARDS, FIELD = "xp/calspec_xp_sampled.fits", "xp/xp_coeffs_2000_unlabelled.fits"
WITH_COVARIANCES = (
    "xp/ddf30_continuous.csv",
    "xp/archive_formats/XP_CONTINUOUS_RAW.fits",
    "xp/archive_formats/xp_continuous_combined_weiler2023_examples.vot",
)
LABELS = ("teff", "logg", "feh")
_PARALLAX_ERROR = 0.03  # mas; these tables give none


def stars_of(path: Path) -> list[ss.Star]:
    catalogue = ss.read_catalogue(path)
    return [catalogue.entry(index).star() for index in range(len(catalogue))]


def _star(name: str, xp: object, row: Table.Row) -> ss.Star:
    parallax = (float(row["parallax"]), _PARALLAX_ERROR) if row["parallax"] else None
    magnitude = {"GaiaDR3_G": row["phot_g_mean_mag"]}
    return ss.Star(name=name, xp=xp, photometry=magnitude, parallax=parallax)


def standards(data: Path) -> tuple[list[ss.Star], list[str]]:
    """With their spectral types."""
    table, spectra = Table.read(data / STANDARDS), read_standards(data / STANDARDS)
    names = (name.replace(" ", "") for name in table["name"])
    stars = list(map(_star, names, (each.observed for each in spectra), table, strict=True))
    return stars, [kind.strip() for kind in table["sptype"]]


def bright(data: Path) -> list[ss.Star]:
    """Thirty stars far from the Galaxy's plane, with full covariances."""
    spectra, table = data / "xp/ddf30_continuous.csv", Table.read(data / "xp/ddf30_sources.csv")
    return [_star(row["source_id"], ss.read_xp(spectra, row["source_id"]), row) for row in table]


def truth(data: Path) -> dict[str, dict[str, tuple[float, float]]]:
    rows = Table.read(data / "xp_labelled/truth.csv")
    return {row["name"]: {n: (row[n], row[f"{n}_error"]) for n in LABELS} for row in rows}


def is_ordinary(kind: str) -> bool:
    """Whether a spectral type is inside the models."""
    return kind.startswith(("A", "F", "G", "K", "M3", "sdF", "B9"))


def references(data: Path) -> list[ss.Star]:
    """The metal-poor stars give only [Fe/H], as their other labels are on an old scale."""
    known, stars = truth(data), []
    for star, kind in zip(*standards(data), strict=True):
        labels = known.get(star.name, {})
        labels = {"feh": labels["feh"]} if labels and labels["feh"][0] < -1 else labels
        if is_ordinary(kind):
            given = star.measurements | labels
            stars.append(
                ss.Star(name=star.name, xp=star.xp, photometry=star.photometry, measurements=given)
            )
    return [*stars, *bright(data), *stars_of(data / FIELD)]
