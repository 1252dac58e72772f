"""What the card of a spectrum emulator says of its physics and sources."""

from starsweep_grids import sources
from starsweep_grids.atmosphere_grids import PUBLISHED_GRIDS, AtmosphereGrid
from starsweep_grids.linelists import hydrogen_lines
from starsweep_grids.spectra import line_span
from starsweep_grids.spectrum_recipe import LABELS, SpectrumRecipe

_PHYSICS = (
    "Spectra are PySME's (Wehrhahn et al. 2023): LTE, plane-parallel and divided by the true "
    "continuum, with no rotation or macroturbulence.",
    "Solar abundances are those of Grevesse et al. (2007); α is O, Ne, Mg, Si, S, Ar, Ca and Ti.",
)
_PUBLISHED = (
    "The lines are as published, but for the recipe's line_corrections. There are few of TiO, so "
    "spectra under about 4000 K are poor."
)


def _sources(recipe: SpectrumRecipe) -> list[sources.Source]:
    atmospheres = {"c3k": sources.ATMOSPHERES, **PUBLISHED_GRIDS}
    used = [source for name, source in atmospheres.items() if name == recipe.atmospheres]
    lists = {"atoms": sources.ATOMIC_LINES, "molecules": sources.MOLECULAR_LINES}
    used += [source for kind, source in lists.items() if kind in recipe.published_lines]
    has_hydrogen = recipe.hydrogen and len(hydrogen_lines(*line_span(recipe))) > 0
    return used + [sources.HYDROGEN_LINES] * has_hydrogen


def sources_and_notes(recipe: SpectrumRecipe) -> tuple[list[sources.Source], list[str]]:
    if recipe.grid:
        paths = recipe.grid.paths()
        others = f" and {len(paths) - 1} more" * (len(paths) > 1)
        return [], [f"Spectra are from a ready-made grid: {paths[0].name}{others}."]
    kinds = sorted(set(recipe.published_lines))
    lists = [f"the published {kind}" for kind in kinds] + [x.file.name for x in recipe.line_lists]
    is_published = len(kinds) == len(lists) == 2
    notes = [
        *_PHYSICS,
        _PUBLISHED if is_published else f"The lines are those of {', then '.join(lists)}.",
    ]
    if isinstance(grid := recipe.atmosphere_source(), AtmosphereGrid):
        notes.append("The atmospheres are interpolated linearly in a grid.")
        if not grid.follows_alpha:
            notes.append("[α/Fe] changes the lines and the continuum, but not the atmosphere.")
    if elements := recipe.labels[len(LABELS) :]:
        notes.append(f"The atmospheres do not follow {', '.join(elements)}.")
    return _sources(recipe), notes
