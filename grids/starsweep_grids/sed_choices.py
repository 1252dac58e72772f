"""The libraries of SEDs that a recipe can name, and what each covers."""

import sys
from typing import NamedTuple

import numpy as np

from starsweep.errors import StarsweepError
from starsweep.models.domain import Domain
from starsweep_grids import sed_table, seds
from starsweep_grids.named_files import NamedFile
from starsweep_grids.sampling import require_inside
from starsweep_grids.sed_file import read_sed_file

_MOST_LOST_LIGHT = 0.01
_FILLED = (
    "Gaps in the library's lattice are filled by differences from neighbouring models. Where it "
    "has no other [α/Fe], the effect of [α/Fe] is that of the nearest models that do, or none."
)
_TAIL = sed_table.NOTES[-1]


class Published(NamedTuple):
    coverage: Domain
    authors: str
    notes: tuple[str, ...]


def _ranges(
    teff: tuple[float, float], logg: tuple[float, float], feh: tuple[float, float]
) -> dict[str, tuple[float, float]]:
    return {"teff": teff, "logg": logg, "feh": feh, "afe": sed_table.COVERAGE.ranges["afe"]}


def _notes(name: str, alpha: str) -> tuple[str, ...]:
    return f"SEDs are {name}, normalised to σT⁴. {alpha}", _FILLED, _TAIL


_NO_ALPHA = "They have no [α/Fe] axis, so the corrections do not depend on it."
PUBLISHED: dict[seds.Name, Published] = {
    "phoenix": Published(
        sed_table.COVERAGE, "Kurucz and PHOENIX (Husser et al. 2013)", sed_table.NOTES
    ),
    "kurucz": Published(
        Domain(
            ranges=_ranges((3500, 15_000), (0, 5), (-4, 0.5)),
            lowest_logg=(
                (6000, 0.0),
                (6250, 0.5),
                (7500, 0.5),
                (9250, 2.0),
                (11_000, 2.0),
                (11_500, 2.5),
            ),
        ),
        "Kurucz",
        _notes("Kurucz's", _NO_ALPHA),
    ),
    "coelho": Published(
        Domain(
            ranges=_ranges((3400, 11_000), (0, 5), (-1.3, 0.2)) | {"afe": (0, 0.4)},
            lowest_logg=(
                (4250, 0.0),
                (4500, 0.5),
                (5500, 0.5),
                (5750, 1.0),
                (7500, 1.0),
                (7750, 1.5),
                (10_000, 1.5),
                (10_250, 2.0),
            ),
            highest_logg=((6750, 5.0), (7000, 4.5), (8500, 4.5), (8750, 5.0)),
        ),
        "Coelho (2014)",
        _notes("Coelho's", "[α/Fe] is followed from 0 to 0.4."),
    ),
}


def sed_notes(choice: seds.Name | NamedFile) -> tuple[str, ...]:
    """For a model card."""
    if isinstance(choice, NamedFile):
        return f"SEDs are those of {choice.file.name}, normalised to σT⁴.", _FILLED
    return PUBLISHED[choice].notes


def read_choice(choice: seds.Name | NamedFile) -> seds.Library:
    """Every model of the library, the faulty ones included."""
    if isinstance(choice, NamedFile):
        return read_sed_file(choice.file)
    return seds.read_library(choice)


def _screened(library: seds.Library, name: str) -> seds.Library:
    sound = seds.sound_models(library)
    print(f"Left out {np.sum(~sound)} of {len(sound)} SEDs of {name} as faulty", file=sys.stderr)
    if sound.mean() < 0.5:
        raise StarsweepError(
            f"{name}: most of its SEDs are faulty. Are the wavelengths in Å, and is the flux F_λ "
            "at the surface in erg/s/cm²/Å, which integrates to σT⁴?"
        )
    return library.select(sound)


def _require_covered(library: seds.Library, domain: Domain) -> None:
    ranges = {}
    for name, column in zip(seds.LABELS, library.labels.T, strict=True):
        (low, high), first, last = domain.ranges[name], column.min(), column.max()
        ranges[name] = (first, last)
        if (low < first or high > last) and not (name == "afe" and first == last):
            raise ValueError(f"its sound SEDs have only {name} {first:g} to {last:g}")
    teff, logg = library.labels.T[:2]
    lowest, highest = (
        tuple((each, end(logg[teff == each])) for each in np.unique(teff)) for end in (min, max)
    )
    outer = Domain(ranges={"logg": ranges["logg"]}, lowest_logg=lowest, highest_logg=highest)
    require_inside(domain, outer, "it has")
    for each in domain.ranges["teff"]:
        if (lost := seds.light_outside(each, library.wavelength)) > _MOST_LOST_LIGHT:
            raise ValueError(
                f"its wavelengths miss {lost:.1%} of a {each:g} K blackbody's light, and a "
                f"bolometric correction allows {_MOST_LOST_LIGHT:.0%}"
            )


def sound_libraries(
    choice: seds.Name | NamedFile, domain: Domain
) -> tuple[seds.Library, seds.Library | None]:
    """The sound models of a library, and any hotter ones that continue PHOENIX over `domain`."""
    name = str(choice.file if isinstance(choice, NamedFile) else choice)
    library = _screened(read_choice(choice), name)
    if isinstance(choice, NamedFile):
        try:
            _require_covered(library, domain)
        except ValueError as error:
            raise StarsweepError(f"{name} cannot fill photometry.domain: {error}") from error
    if choice != "phoenix" or domain.ranges["teff"][1] <= sed_table.PHOENIX_ENDS:
        return library, None
    hot = seds.read_library("kurucz")
    return library, _screened(hot.select(np.isin(hot.labels[:, 0], sed_table.HOT_TEFF)), "kurucz")
