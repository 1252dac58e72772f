"""The `[tracks]` table of a recipe, and the track table that it stands for."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.ndimage import minimum_filter

from starsweep.arrays import Array
from starsweep.models.tracks import Tracks
from starsweep.progress import track
from starsweep.schema import Schema
from starsweep_grids.isochrones import EEPS, read_isochrones
from starsweep_grids.rebuilding import rebuild_tracks
from starsweep_grids.sources import MIST, Source

# Mass nodes as {start of a stretch: its step}, in solar masses. They crowd at the horizontal
# branch (0.7 to 0.9), the main-sequence hook (1.1 to 1.3) and the helium flash (near 2).
_MASS_STEPS = {
    0.1: 0.01,
    0.2: 0.025,
    0.7: 0.0125,
    0.9: 0.025,
    1.5: 0.05,
    1.7: 0.025,
    2.3: 0.05,
    2.5: 0.1,
    3: 0.25,
    7: 0.5,
    10: 1,
}
_HEAVIEST = 15
_GAPS = {
    "2.5": "stars under 0.5 solar masses above [Fe/H] +0.25, and over about 6 below [Fe/H] -2.5",
    "1.2": "helium-burning stars under about 1 solar mass below [Fe/H] -3",
}

Mass = Annotated[float, Field(ge=min(_MASS_STEPS), le=_HEAVIEST)]
Metallicity = Annotated[float, Field(ge=-4, le=0.5)]


class TrackRecipe(Schema):
    """Which tracks to keep. The ranges are of initial values, and widen to the next node."""

    version: Literal["2.5", "1.2"] = "2.5"
    mass: tuple[Mass, Mass] = (0.1, 15)
    feh: tuple[Metallicity, Metallicity] = (-4, 0.5)

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for name, (low, high) in (("mass", self.mass), ("feh", self.feh)):
            if low >= high:
                raise ValueError(f"{name} must run from the lower value to the higher")
        return self

    @property
    def sources(self) -> tuple[Source, ...]:
        return (MIST[self.version],)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a model card should say of these tracks."""
        return (
            f"Tracks are rebuilt from the MIST v{self.version} isochrones with v/vcrit = 0.4, "
            "from the zero-age main sequence to the first thermal pulse, up to 20 Gyr.",
            "[α/Fe] acts through the equivalent metallicity of Salaris et al. (1993), "
            "which must itself lie within the range of [Fe/H].",
            "Surface abundances equal the initial ones.",
            f"The source lacks {_GAPS[self.version]}.",
        )


def build_track_table(recipe: TrackRecipe, path: Path) -> None:
    """Write the table that `Tracks.load` reads."""
    isochrones = read_isochrones(recipe.version)
    masses = _mass_nodes()
    by_mass, by_feh = _covering(masses, *recipe.mass), _covering(isochrones.feh, *recipe.feh)
    # Every mass is rebuilt, since tracks are completed from their neighbours.
    sets = [
        rebuild_tracks(isochrones, index, masses)
        for index in track(by_feh, "Rebuilding tracks", len(by_feh))
    ]
    columns = {name: np.array([one[name][by_mass] for one in sets]) for name in sets[0]}
    oldest = float(isochrones.age[-1])
    _drop_unreachable(columns["age"], oldest)
    axes = {"feh_initial": isochrones.feh[by_feh], "mass_initial": masses[by_mass], "eep": EEPS}
    Tracks(axes, columns, oldest=oldest).save(path)


def _mass_nodes() -> Array:
    stretches = [
        np.arange(start, end - _MASS_STEPS[start] / 2, _MASS_STEPS[start])
        for start, end in pairwise([*_MASS_STEPS, _HEAVIEST])
    ]
    return np.concatenate([*stretches, [_HEAVIEST]]).round(6)


def _covering(nodes: Array, low: float, high: float) -> list[int]:
    """Indices of the fewest nodes that span a range."""
    return list(range(np.searchsorted(nodes, low, "right") - 1, np.searchsorted(nodes, high) + 1))


def _drop_unreachable(age: Array, oldest: float) -> None:
    """Blank the points that are a corner of no cell with a star younger than `oldest`."""
    youngest_near = minimum_filter(np.nan_to_num(age, nan=np.inf), size=3, mode="nearest")
    age[youngest_near > oldest] = np.nan
