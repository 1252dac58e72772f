"""A ready-made grid's spectra, brought to a recipe's window and resolution."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import ConvexHull, QhullError

from starsweep.arrays import Array, Mask
from starsweep.errors import StarsweepError, suggestion
from starsweep.models.domain import Domain
from starsweep.progress import track
from starsweep.wavelengths import (
    LIGHT_SPEED,
    convert_medium,
    instrument_sigma,
    log_grid,
    velocity_scale,
)
from starsweep_grids.ready_formats import Library, ReadyGrid, completed, open_library
from starsweep_grids.sampling import outline_teff
from starsweep_grids.shards import Rows
from starsweep_grids.spectrum_recipe import FLUX_LIMITS, SpectrumRecipe

_REACH = 4.0  # σ
_WIDEST_PIXEL = 0.7  # of the recipe's FWHM
_FINEST_STEP = 0.1  # km/s
_BLOCK_VALUES = 5_000_000
_ROUNDING = 1e-4  # of a label's range
_FEWEST = 10


def _columns(library: Library) -> dict[str, Array]:
    """The labels by name, with each [X/H] made [X/Fe]."""
    names = [name.lower().replace("fe_h", "feh") for name in library.names or ()]
    given = dict(zip(names, library.labels.T, strict=True))
    ratios = (
        {n[:-1] + "fe": x - given["feh"] for n, x in given.items() if n.endswith("_h")}
        if "feh" in given
        else {}
    )
    return {name: x for name, x in given.items() if not name.endswith("_h")} | ratios


def _chosen(columns: dict[str, Array], domain: Domain, grid: ReadyGrid) -> Mask:
    for name in (*domain.ranges, *grid.select):
        if name not in columns:
            raise StarsweepError(f"it has no label '{name}'; {suggestion(name, columns)}")
    tests = [
        np.isclose(columns[name], value, _ROUNDING, _ROUNDING)
        for name, value in grid.select.items()
    ]
    for name, (low, high) in domain.ranges.items():
        tests.append(np.abs(columns[name] - (low + high) / 2) <= (0.5 + _ROUNDING) * (high - low))
    return np.asarray(np.all(tests, axis=0))


class _Resampler:
    """From a library's pixels to a recipe's."""

    def __init__(self, library: Library, recipe: SpectrumRecipe) -> None:
        assert library.wavelength is not None and library.medium and library.resolution
        if library.resolution < recipe.resolution:
            raise StarsweepError(f"its resolution, {library.resolution:g}, is below the recipe's")
        sigmas = instrument_sigma(np.array([recipe.resolution, library.resolution]))
        self._sigma = float(np.sqrt(sigmas[0] ** 2 - sigmas[1] ** 2))
        self._pixels = convert_medium(recipe.wavelength(), recipe.medium, library.medium)
        reach = _REACH * self._sigma / LIGHT_SPEED
        first, last = self._pixels[[0, -1]] * (1 - reach, 1 + reach)
        given = library.wavelength
        if first < given[0] * (1 - 1e-9) or last > given[-1] * (1 + 1e-9):
            raise StarsweepError(
                f"it covers {given[0]:.1f}–{given[-1]:.1f} Å in {library.medium}, and the window "
                f"needs {first:.1f}–{last:.1f} Å"
            )
        self.columns = slice(max(given.searchsorted(first) - 1, 0), given.searchsorted(last) + 1)
        self._given = given[self.columns]
        steps = np.diff(velocity_scale(self._given))
        if steps.max() > _WIDEST_PIXEL * LIGHT_SPEED / recipe.resolution:
            raise StarsweepError(
                f"its pixels at {self._given[steps.argmax()]:.1f} Å are {steps.max():.3g} km/s "
                "apart, too far for the recipe's resolution; lower that, or avoid the gap"
            )
        # A kernel under a step wide would not have its nominal width.
        self._step = max(min(float(steps.min()), self._sigma or np.inf), _FINEST_STEP)
        self._even = log_grid(first, last, self._step)

    def __call__(self, flux: Array) -> Array:
        if not (self._sigma and len(flux)):
            return np.asarray(CubicSpline(self._given, flux, axis=1)(self._pixels))
        even = CubicSpline(self._given, flux, axis=1)(self._even)
        smooth = gaussian_filter1d(even, self._sigma / self._step, mode="nearest", truncate=_REACH)
        return np.asarray(CubicSpline(self._even, smooth, axis=1)(self._pixels))

    @property
    def block(self) -> int:
        """Rows to take at a time."""
        return max(_BLOCK_VALUES // max(len(self._even), len(self._given)), 1)


def require_filled(labels: Array, recipe: SpectrumRecipe) -> None:
    """The rows (n, labels) reach the domain's edges, as nearly as n random ones would."""
    if (count := len(labels)) < _FEWEST:
        raise StarsweepError(f"the grid has only {count} sound spectra inside domain.ranges")
    low, high = np.array([recipe.domain.ranges[name] for name in recipe.labels]).T
    unit = (labels - low) / (high - low)
    gaps = np.maximum(unit.min(axis=0), 1 - unit.max(axis=0))
    for column in np.flatnonzero(gaps > min(15 / count, 0.25) + _ROUNDING):
        raise StarsweepError(
            f"inside domain.ranges, the grid has {recipe.labels[column]} only from "
            f"{labels[:, column].min():.5g} to {labels[:, column].max():.5g}; narrow its range"
        )
    teff = outline_teff(recipe.domain)
    edge = np.column_stack([np.tile(teff, 2), np.hstack(recipe.domain.logg_limits(teff))])
    try:
        sides = ConvexHull(unit[:, :2]).equations
    except QhullError as error:
        raise StarsweepError("the grid's Teff and log g lie along one line") from error
    beyond = (((edge - low[:2]) / (high - low)[:2]) @ sides[:, :2].T + sides[:, 2]).max(axis=1)
    if beyond.max() > 2 / np.sqrt(count):
        raise StarsweepError(
            "the grid has no spectra near Teff {:.0f} K, log g {:.2f}; narrow domain.ranges, "
            "lowest_logg or highest_logg".format(*edge[beyond.argmax()])
        )


@dataclass(frozen=True)
class Survey:
    """The rows that a recipe takes from its files."""

    paths: list[Path]
    labels: Array


def survey(recipe: SpectrumRecipe, grid: ReadyGrid) -> Survey:
    """Check all but the flux of every file, which is quick."""
    paths, parts = [], []
    for path in grid.paths():
        with open_library(path) as stated:
            library = completed(stated, grid)
            columns = _columns(library)
            if (chosen := _chosen(columns, recipe.domain, grid)).any():
                _Resampler(library, recipe)
                paths.append(path)
                parts.append({name: column[chosen] for name, column in columns.items()})
    for name in sorted(set().union(*parts) - set(recipe.labels)):
        values = np.hstack([part.get(name, [np.nan]) for part in parts])
        if not np.ptp(values) <= 2 * _ROUNDING * (1 + abs(values[0])):
            raise StarsweepError(
                f"the grid's {name} varies, from {np.nanmin(values):g} to {np.nanmax(values):g}: "
                "give it a range in domain.ranges, or a value in the grid's select"
            )
    rows = [np.column_stack([part[name] for name in recipe.labels]) for part in parts]
    require_filled(labels := np.vstack(rows or [np.empty((0, len(recipe.labels)))]), recipe)
    return Survey(paths, labels)


def ready_rows(recipe: SpectrumRecipe, grid: ReadyGrid) -> Iterator[Rows]:
    """The spectra inside the recipe's ranges, a block at a time."""
    paths = survey(recipe, grid).paths
    for path in track(paths, "Reading the grid", len(paths)):
        with open_library(path) as stated:
            library = completed(stated, grid)
            columns, resample = _columns(library), _Resampler(library, recipe)
            chosen = _chosen(columns, recipe.domain, grid)
            labels = np.column_stack([columns[name] for name in recipe.labels])
            for start in range(0, len(labels), resample.block):
                if not chosen[block := slice(start, start + resample.block)].any():
                    continue
                flux = library.flux(block, resample.columns)[chosen[block]]
                sound = np.all((flux >= FLUX_LIMITS[0]) & (flux <= FLUX_LIMITS[1]), axis=1)
                fault = "normalised flux is not between {:g} and {:g}".format(*FLUX_LIMITS)
                faults = np.where(sound, "", fault).tolist()
                yield Rows(labels[block][chosen[block]], resample(flux[sound]), faults)
