"""The figures of a validation report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from starsweep.arrays import Array, Indices
from starsweep.plots import DATA, FAINT, MODEL
from starsweep_export.validation import Validation

_WIDTH = 11.0  # inches
_COLUMNS = 3
_BINS = 8
_WORST = 4


def _figure(height: float) -> Figure:
    return Figure((_WIDTH, height), layout="constrained")


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    rows = -(-count // _COLUMNS)
    figure = _figure(2.9 * rows)
    return figure, [figure.add_subplot(rows, min(count, _COLUMNS), n + 1) for n in range(count)]


def with_unit(result: Validation, label: str) -> str:
    unit = result.card.labels[label]
    return f"{label} ({unit})" if unit else label


def _cloud(axes: Axes, along: Array, values: Array) -> None:
    """A point for each model, and the medians of equally full bins."""
    axes.scatter(along, values, 5, FAINT, linewidths=0)
    bins = np.array_split(np.argsort(along), min(_BINS, max(1, len(along) // 5)))
    medians = np.array([[np.median(along[rows]), np.median(values[rows])] for rows in bins])
    axes.plot(*medians.T, "o-", color=MODEL, markersize=3)


def mean_errors(result: Validation) -> Array:
    return np.asarray(np.abs(result.residuals).mean(axis=1))


def worst_rows(result: Validation, count: int) -> Indices:
    return np.argsort(-mean_errors(result))[:count]


def _name_bands(axes: Axes, bands: Sequence[str]) -> None:
    axes.set_xticks(range(len(bands)), bands, rotation=90, parse_math=False, fontsize=8)


def by_column(result: Validation, columns: Array | Sequence[str], unit: str) -> Figure:
    """`columns` are wavelengths (Å), or the names of bands."""
    figure = _figure(4)
    axes = figure.subplots()
    along, style = (columns, "-") if isinstance(columns, np.ndarray) else (range(len(columns)), "o")
    median, p99 = np.percentile(np.abs(result.residuals), [50, 99], axis=0)
    axes.semilogy(along, p99, style, color=MODEL, linewidth=0.4, label="99th percentile")
    axes.semilogy(along, median, style, color=DATA, linewidth=0.4, label="median")
    axes.set(ylabel=f"absolute error ({unit})")
    if isinstance(columns, np.ndarray):
        axes.set(xlabel="wavelength (Å)", xmargin=0)
    else:
        _name_bands(axes, columns)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def by_label(result: Validation, unit: str) -> Figure:
    figure, panels = _panels(len(result.labels))
    for axes, (name, values) in zip(panels, result.labels.items(), strict=True):
        _cloud(axes, values, mean_errors(result))
        axes.set(xlabel=with_unit(result, name), yscale="log")
    figure.supylabel(f"mean absolute error ({unit})", fontsize="medium")
    return figure


def worst(result: Validation, columns: Array | Sequence[str], unit: str) -> Figure:
    rows = worst_rows(result, _WORST)
    figure = _figure(1.9 * len(rows) + 1)
    panels = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, row in zip(panels, rows, strict=True):
        if isinstance(columns, np.ndarray):
            axes.plot(columns, result.values[row], color=FAINT, linewidth=0.4, label="true flux")
            axes.plot(columns, result.residuals[row], color=MODEL, linewidth=0.4, label="error")
            axes.set(xmargin=0)
        else:
            axes.bar(range(len(columns)), result.residuals[row], color=MODEL, label="error")
        title = ", ".join(f"{name} {values[row]:.4g}" for name, values in result.labels.items())
        axes.set_title(title, fontsize="medium", loc="left", parse_math=False)
    if isinstance(columns, np.ndarray):
        panels[-1].set(xlabel="wavelength (Å)")
    else:
        _name_bands(panels[-1], columns)
    figure.supylabel(f"emulated less true ({unit})", fontsize="medium")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return figure


def bias(result: Validation) -> Figure:
    figure, panels = _panels(len(result.bias))
    for axes, (name, shifts) in zip(panels, result.bias.items(), strict=True):
        _cloud(axes, result.labels["teff"], shifts)
        axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(np.median(abs(shifts)) + 1e-9)))
        axes.set(xlabel=with_unit(result, "teff"), ylabel=f"bias in {with_unit(result, name)}")
    return figure
