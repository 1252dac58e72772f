"""`starsweep inspect` on a line list."""

from collections import Counter
from pathlib import Path

from starsweep.errors import StarsweepError, needs_extra
from starsweep.wavelengths import Medium
from starsweep_grids.line_formats.formats import detect_format
from starsweep_grids.line_formats.reading import read_line_list, tally, usable_lines

_SCALING = {True: "already in log gf", False: "to be added to log gf", None: "perhaps in log gf"}


def describe_line_list(path: Path, medium: Medium | None) -> list[tuple[str, str]]:
    """(label, text) pairs, or none if the text file is not a line list."""
    try:
        if not detect_format(path):
            return []
    except StarsweepError, OSError, EOFError:
        return []  # Other readers take longer rows, and name any damage.
    with needs_extra("grids"):
        listing = read_line_list(path)
    records, stated = listing.records, listing.stated
    usable, left = usable_lines(
        listing.lines(stated.medium or "air", stated.isotopes_scaled or False)
    )
    left += stated.skipped
    species = Counter(f"{name} {stage}" for name, stage in usable[["species", "stage"]].tolist())
    isotopic = int((records["isotope_share"] != 0).sum())
    shares = f"in {isotopic:,} of the lines; their shares are {_SCALING[stated.isotopes_scaled]}"
    wavelength, level = records["wavelength"], records["excitation"]
    return [
        ("kind", f"line list ({stated.layout})"),
        ("lines", f"{len(usable):,} usable, {left.total():,} left out"),
        ("wavelengths", f"{wavelength.min():.3f} to {wavelength.max():.3f} Å"),
        ("medium", stated.medium or medium or "not stated"),
        ("lower levels", f"{level.min():.3f} to {level.max():.3f} eV"),
        ("species", tally(species) or "none"),
        ("left out", tally(left) or "none"),
        ("isotopes", shares if isotopic else "none"),
        *(("a recipe needs", need) for need in listing.needs(medium, None) or ["nothing more"]),
    ]
