"""Stages of a build. Each leaves one file in the cache, named by all that goes into it."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from starsweep.files import atomic_path, sha256
from starsweep.surveys.pools import usable_cores
from starsweep_grids import photometry, sources, spectra, tracks
from starsweep_grids.recipe import Recipe


@dataclass(frozen=True)
class Stage:
    """`make` writes the file atomically, so one that exists is complete. `inputs` is JSON.

    `alias` tells a window's file from the others' outside the cache.
    """

    name: str
    inputs: object
    make: Callable[[Path], None]
    alias: str = ""

    @property
    def title(self) -> str:
        return self.alias or self.name

    @property
    def path(self) -> Path:
        key = hashlib.sha256(json.dumps(self.inputs, sort_keys=True).encode()).hexdigest()
        return sources.cache_folder() / "stages" / key[:16] / self.name

    def run(self) -> Path:
        finished = self.path.exists()
        print(f"{'Reusing' if finished else 'Making'} {self.path}", file=sys.stderr)
        if not finished:
            self.make(self.path)
        return self.path


def run_stages(stages: Iterable[Stage], copy_to: Path | None = None) -> None:
    for stage in stages:
        path = stage.run()
        if copy_to is not None:
            with atomic_path(copy_to / stage.title) as temporary:
                shutil.copyfile(path, temporary)


def _pins(*libraries: str) -> list[str]:
    """What a grid depends on besides its recipe. This package's code pins the sources too.

    Any change to the code remakes the grids, which is quick: the shards of spectra are kept
    apart, and a grid that comes out the same is not trained on again.
    """
    package = Path(__file__).parent
    code = sorted([*package.glob("*.py"), *package.glob("*_formats/*.py")])
    return [*map(sha256, code), *map(version, ("starsweep", *libraries))]


def grid_stages(
    recipe: Recipe,
    only: Iterable[str] = (),
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Stage]:
    """By the name of the table or window, the quick ones first so that they fail early."""
    tables = recipe.model_dump(mode="json", include={"tracks", "photometry"})
    build = partial(
        spectra.build_spectrum_grid, workers=workers or usable_cores(), scheduler=scheduler
    )
    stages = {
        "tracks": Stage(
            "tracks.h5",
            [tables["tracks"], _pins()],
            lambda path: tracks.build_track_table(recipe.tracks, path),
        ),
        "photometry": Stage(
            "photometry.h5",
            [tables["photometry"], _pins("astro-sedpy", "dust-extinction")],
            lambda path: photometry.build_photometry_grid(recipe.photometry, path),
        ),
    }
    for key, window in recipe.windows.items():
        inputs = [window.model_dump(mode="json"), _pins("pysme-astro")]
        stages[key] = Stage("spectra.h5", inputs, partial(build, window), f"{key}.h5")
    wanted = recipe.parts(only)
    return {key: stage for key, stage in stages.items() if key in wanted}
