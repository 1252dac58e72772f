"""The references and limits that `starsweep check` holds an emulator to."""

from pathlib import Path

import numpy as np

from starsweep.arrays import Array, Indices, Mask
from starsweep.models.baseline import Baseline, Sample
from starsweep.models.checking import COLUMN_ROUNDING, MARGIN, error_figures
from starsweep.models.emulators import open_graph
from starsweep.models.manifest import BaselineCard, Errors
from starsweep_export.folder import store

# Of four bytes each, so a set's references take at most about 1 MB.
MOST_FLUXES = 200_000
MOST_CORRECTIONS = 40_000
_MOST_ROW_ERRORS = 4096
_OVERALL_ROUNDING = 1e-6


def run_graph(graph: Path, output: str, labels: Array) -> Array:
    """Errors are measured on the exported graph, since that is what a fit runs."""
    return np.asarray(open_graph(graph).run([output], {"labels": labels})[0])


def rounded_errors(residuals: Array) -> Errors:
    figures = error_figures(np.abs(residuals))
    return Errors(**{name: float(f"{value:.3g}") for name, value in figures.items()})


def limits_of(residuals: Array) -> Errors:
    """Just over these residuals' figures, so that only rounding may differ."""
    figures = error_figures(np.abs(residuals))
    limits = {name: MARGIN * value + _OVERALL_ROUNDING for name, value in figures.items()}
    return Errors(**{name: float(f"{limit:.5g}") for name, limit in limits.items()})


def _spread(errors: Array, most: int) -> Indices:
    """Rows at even steps in the rank of their error, so that a few stand for them all."""
    count = min(max(most, 1), len(errors))
    ranks = (2 * np.arange(count) + 1) * len(errors) // (2 * count)
    return np.argsort(errors, kind="stable")[ranks]


def write_baseline(
    test: Sample, residuals: Array, wavelength: Array, pooled: Mask, most_values: int, path: Path
) -> BaselineCard:
    """From a whole test set and the emulator's residuals (n, columns) on it."""
    size = np.abs(residuals)
    row_errors = size[:, pooled].mean(axis=1)
    rows = _spread(row_errors, most_values // len(wavelength))
    Baseline(
        labels=test.labels[rows],
        values=test.values[rows],
        wavelength=wavelength,
        pooled=pooled,
        column_limits=MARGIN * size[rows].mean(axis=0) + COLUMN_ROUNDING,
        row_errors=row_errors[_spread(row_errors, _MOST_ROW_ERRORS)],
    ).save(path)
    return BaselineCard(file=store(path), limits=limits_of(size[rows][:, pooled]))
