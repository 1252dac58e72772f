"""What a build has left to do, with its time and disk estimated from a short trial."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from starsweep.surveys.pools import usable_cores
from starsweep_grids import shards, spectra
from starsweep_grids.ready_made import ready_rows, survey
from starsweep_grids.recipe import Recipe
from starsweep_grids.spectrum_recipe import SpectrumRecipe
from starsweep_grids.stages import grid_stages

_TRIALS = 5  # spectra of each piece of a synthesis
_FLOAT = 4  # bytes
_FILE = 8000  # bytes that HDF5 and the disk's blocks add to a shard


class Cost(NamedTuple):
    """`seconds` is CPU time; None if it was not measured."""

    title: str
    work: str = "cached"
    seconds: float | None = 0.0
    size: float | None = 0.0  # bytes
    is_parallel: bool = False


def _synthesis_cost(title: str, window: SpectrumRecipe) -> Cost:
    plan = spectra.plan_synthesis(window)
    missing, seconds, most = plan.missing(), 0.0, 0
    size = float(window.total * len(window.wavelength()) * _FLOAT)
    for piece in plan.pieces:
        if not (chunks := [chunk for each, chunk in missing if each is piece]):
            continue
        labels = np.vstack(chunks)
        # Lines cost more the stronger they are, so the trials span the order of their strength.
        strength = labels[:, 2] - 10 * np.log10(labels[:, 0])
        ranks = (2 * np.arange(_TRIALS) + 1) * len(labels) // (2 * _TRIALS)
        trials = shards.stars(labels[strength.argsort()[ranks]], plan.names, plan.atmospheres)
        synthesise, start = piece.prepare(), time.process_time()
        synthesise(trials)
        seconds += (time.process_time() - start) / _TRIALS * len(labels)
        size += len(labels) * len(piece.wavelength) * _FLOAT + len(chunks) * _FILE
        most = max(most, len(labels))
    work = f"{most:,} of {window.total:,} spectra to synthesise"
    if missing and all(piece is not plan.pieces[0] for piece, _ in missing):
        work += ", at the window's edges only"
    return Cost(title, work, seconds if missing else None, size, is_parallel=True)


def spectrum_count(window: SpectrumRecipe) -> int:
    return len(survey(window, window.grid).labels) if window.grid else window.total


def _spectrum_cost(title: str, window: SpectrumRecipe) -> Cost:
    if not window.grid:
        return _synthesis_cost(title, window)
    start = time.process_time()
    count, surveying = spectrum_count(window), time.process_time() - start
    done = len(next(ready_rows(window, window.grid)).labels)
    seconds = surveying + (time.process_time() - start - 2 * surveying) * count / done
    size = count * len(window.wavelength()) * _FLOAT
    return Cost(title, f"{count:,} spectra to read", max(seconds, surveying), size)


def grid_costs(recipe: Recipe, only: Sequence[str] = ()) -> Iterator[Cost]:
    for key, stage in grid_stages(recipe, only).items():
        if stage.path.exists():
            yield Cost(stage.title)
        elif key in recipe.windows:
            yield _spectrum_cost(stage.title, recipe.windows[key])
        else:
            yield Cost(stage.title, "to make", None, None)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "short"
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _size(size: float | None) -> str:
    if size is None:
        return "small"
    return f"{size / 1e6:.1f} MB" if size < 1e9 else f"{size / 1e9:.1f} GB"


def cost_table(costs: Sequence[Cost], workers: int | None) -> str:
    """`workers` share the synthesis; by default, there is one for each core."""
    workers = workers or usable_cores()
    rows = [("Stage", "Left to do", "CPU time", "Disk")]
    rows += [(each.title, each.work, _duration(each.seconds), _size(each.size)) for each in costs]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    wall = sum((each.seconds or 0) / (workers if each.is_parallel else 1) for each in costs)
    disk = _size(sum(each.size or 0 for each in costs))
    return "\n".join(
        [*lines, f"In all about {_duration(wall)} with --workers {workers}, and {disk}"]
    )
