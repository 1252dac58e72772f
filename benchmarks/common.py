"""What the benchmarks share. They run from a clone, on Linux or macOS."""

import multiprocessing
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import starsweep as ss
from starsweep.mocks.observing import Telescope
from starsweep.mocks.sample import Mock, track_star, truth_of
from starsweep.progress import track

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
COLOURS = ("#30343f", "#d1495b", "#00798c", "#edae49")
_job: tuple[Callable[[Any], Any], Sequence[Any]]


def _run(index: int) -> Any:
    function, items = _job
    return function(items[index])


def parallel(
    function: Callable[[Any], Any], items: Sequence[Any], title: str, workers: int
) -> list[Any]:
    """On forked processes, which inherit the loaded models and need nothing pickled."""
    global _job
    _job = function, items
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool(workers) as pool:
        return list(track(pool.imap(_run, range(len(items))), title, len(items)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def half_width(posterior: ss.Posterior, name: str) -> float:
    low, _, high = posterior.quantiles(name)
    return (high - low) / 2


def on_isochrone(eep: float, age: float, feh: float, afe: float = 0.0) -> dict[str, float]:
    """The parameters of the star that reaches `eep` at `age` (Gyr)."""
    mass = np.geomspace(0.3, 4, 4000)
    held = (np.full_like(mass, x) for x in (eep, feh, afe))
    ages = track_star().models.tracks.interpolate(mass, *held)["age"]
    best = float(mass[np.nanargmin(np.abs(ages - age))])
    return {"mass_initial": best, "eep": eep, "feh_initial": feh, "afe_initial": afe}


def simulate(values: dict[str, float], snr: float, seed: int | None, **telescope: Any) -> Mock:
    """With noise, unless `seed` is None."""
    usual = {"av": 0.1, "vrad": 30.0, "vbroad": 4.0, "vmic": 1.3}
    rng = None if seed is None else np.random.default_rng(seed)
    star, state = Telescope(**{"model": track_star(), **telescope}, snr=snr).observe(
        usual | values, rng
    )
    return Mock(star, truth_of(state))
