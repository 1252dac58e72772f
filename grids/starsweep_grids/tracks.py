"""The `[tracks]` table of a recipe, and the track table that it stands for."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)
from scipy.ndimage import minimum_filter

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.models.tracks import Tracks
from starsweep.progress import track
from starsweep.schema import Schema
from starsweep_grids.isochrones import EEPS, read_isochrones
from starsweep_grids.named_files import FileSet
from starsweep_grids.own_tracks import LONE_FEH_REACH, covering, gather, one_rotation
from starsweep_grids.rebuilding import rebuild_tracks
from starsweep_grids.sources import MIST, Source
from starsweep_grids.track_formats import is_track_name, read_tracks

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

_REBUILT = {"mass": (min(_MASS_STEPS), _HEAVIEST), "feh": (-4, 0.5)}
_EEP_RANGE = (float(EEPS[0]), float(EEPS[-1]))
_OWN_NOTES = (
    "Surface abundances are the files' own if they all have them, and else the initial ones.",
    "If the files have one [α/Fe], others act through the equivalent metallicity of Salaris et "
    f"al. (1993). If they have one [Fe/H], it is taken to hold within {LONE_FEH_REACH} dex.",
)

_Table = tuple[dict[str, Array], dict[str, Array], float]
Eep = Annotated[int, Field(ge=1, le=5000)]


class TrackFiles(FileSet):
    """A folder stands for all of MIST's tracks that lie under it."""

    def paths(self) -> list[Path]:
        found: set[Path] = set()
        for name in self.files:
            if (folder := self._folder / Path(name).expanduser()).is_dir():
                inside = [path for path in folder.rglob("*") if is_track_name(path.name)]
                if not inside:
                    raise StarsweepError(f"{folder}: it holds no .track.eep files")
                found.update(inside)
            else:
                found.update(FileSet(files=(name,)).located(self._folder).paths())
        return sorted(found)


def _as_files(given: Any) -> Any:
    return {"files": given} if isinstance(given, str | list | tuple) else given


class TrackRecipe(Schema):
    """Which tracks to keep. The ranges are of initial values, and widen to the next node."""

    version: Literal["2.5", "1.2"] = "2.5"
    mass: tuple[float, float] = (0.1, 15)
    feh: tuple[float, float] = (-4, 0.5)
    # The rest is for the user's own tracks, and is recorded only with them.
    files: Annotated[TrackFiles | None, BeforeValidator(_as_files)] = None
    rotation: float | None = None
    eep: tuple[Eep, Eep] | None = None

    @model_serializer(mode="wrap")
    def _recorded(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        table = {name: value for name, value in dump(self).items() if value is not None}
        if self.files:
            del table["version"]
            table |= table["files"]
        return table

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        ranges = {"mass": self.mass, "feh": self.feh, "eep": self.eep or _EEP_RANGE}
        for name, (low, high) in ranges.items():
            if low >= high:
                raise ValueError(f"{name} must run from the lower value to the higher")
        if self.files:
            if "version" in self.model_fields_set:
                raise ValueError("give either a version of the published tracks or your own files")
            return self
        if self.eep or self.rotation is not None:
            raise ValueError("eep and rotation choose among your own files, and none are given")
        for name, (least, most) in _REBUILT.items():
            if ranges[name][0] < least or ranges[name][1] > most:
                raise ValueError(f"{name} must lie within {least:g} to {most:g}")
        return self

    def located(self, folder: Path) -> Self:
        """With the files that it names taken as relative to `folder`."""
        return self.model_copy(update={"files": self.files and self.files.located(folder)})

    @property
    def sources(self) -> tuple[Source, ...]:
        return () if self.files else (MIST[self.version],)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a model card should say of these tracks."""
        if self.files:
            paths = self.files.paths()
            more = f" and {len(paths) - 1} more files" if len(paths) > 1 else ""
            return f"Tracks are read from {paths[0].name}{more}.", *_OWN_NOTES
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
    axes, columns, oldest = _read(recipe, recipe.files) if recipe.files else _rebuilt(recipe)
    _drop_unreachable(columns["age"], oldest)
    Tracks(axes, columns, oldest=oldest).save(path)


def _read(recipe: TrackRecipe, files: TrackFiles) -> _Table:
    paths, eep = files.paths(), recipe.eep or _EEP_RANGE
    found = [
        each
        for path in track(paths, "Reading tracks", len(paths))
        for each in read_tracks(path, eep[1])
    ]
    return gather(one_rotation(found, recipe.rotation), mass=recipe.mass, feh=recipe.feh, eep=eep)


def _rebuilt(recipe: TrackRecipe) -> _Table:
    isochrones = read_isochrones(recipe.version)
    masses = _mass_nodes()
    by_mass, by_feh = covering(masses, *recipe.mass), covering(isochrones.feh, *recipe.feh)
    # Every mass is rebuilt, since tracks are completed from their neighbours.
    sets = [
        rebuild_tracks(isochrones, index, masses)
        for index in track(by_feh, "Rebuilding tracks", len(by_feh))
    ]
    columns = {name: np.array([one[name][by_mass] for one in sets]) for name in sets[0]}
    axes = {"feh_initial": isochrones.feh[by_feh], "mass_initial": masses[by_mass], "eep": EEPS}
    return axes, columns, float(isochrones.age[-1])


def _mass_nodes() -> Array:
    stretches = [
        np.arange(start, end - _MASS_STEPS[start] / 2, _MASS_STEPS[start])
        for start, end in pairwise([*_MASS_STEPS, _HEAVIEST])
    ]
    return np.concatenate([*stretches, [_HEAVIEST]]).round(6)


def _drop_unreachable(age: Array, oldest: float) -> None:
    """Blank the points that are a corner of no cell with a star younger than `oldest`."""
    youngest_near = minimum_filter(np.nan_to_num(age, nan=np.inf), size=3, mode="nearest")
    age[youngest_near > oldest] = np.nan
