"""The validation report: one page, with figures and a table of every test model."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from starsweep.arrays import Array
from starsweep.files import atomic_path
from starsweep.models.baseline import Sample
from starsweep.models.model_set import ModelSet
from starsweep_export import report_plots as plots
from starsweep_export import validation
from starsweep_export.folder import REPORT_PAGE, REPORT_TITLE, remove_report
from starsweep_export.validation import Validation

_WORST = 10
_STYLE = (
    "body{font-family:sans-serif;max-width:70em;margin:2em auto;padding:0 1em}img{max-width:100%}"
    "td,th{padding:.15em .8em;text-align:right;border-bottom:1px solid #ddd}"
    "table{border-collapse:collapse;margin:1em 0}"
)
_SPECTRUM_FIT = (
    f"Every label and a continuum of degree {validation.CONTINUUM_DEGREE} are fitted to each true "
    f"spectrum, with errors for a S/N of {validation.SIGNAL_TO_NOISE:g} in each pixel."
)
_PHOTOMETRY_FIT = (
    "Teff, Av and the distance are fitted to each model's true magnitudes, with the bands' floors "
    "as their errors and the other labels known."
)


def _table(headings: Iterable[str], rows: Iterable[Iterable[str | float]]) -> str:
    def line(tag: str, cells: Iterable[str | float]) -> str:
        texts = (cell if isinstance(cell, str) else f"{float(f'{cell:.4g}'):g}" for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    lines = [line("th", headings), *(line("td", row) for row in rows)]
    return "<table>" + "\n".join(lines) + "</table>"


def _image(figure: Figure, path: Path, title: str) -> str:
    with atomic_path(path) as temporary:
        figure.savefig(temporary, dpi=90)
    return f'<h3>{title}</h3><img src="{escape(path.name)}" alt="{title}">'


def _columns(result: Validation) -> dict[str, Array]:
    return {
        **result.labels,
        "mean_error": plots.mean_errors(result),
        "largest_error": np.abs(result.residuals).max(axis=1),
        **{f"{name}_bias": values for name, values in result.bias.items()},
    }


def _write_rows(result: Validation, path: Path) -> None:
    columns = _columns(result) | {f"{name}_error": each for name, each in result.noise.items()}
    with atomic_path(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([f"{x:.6g}" for x in row] for row in zip(*columns.values(), strict=True))


def _bias_table(result: Validation) -> str:
    headings = ("Label", "Median", "Median size", "95th percentile of size")
    rows = (
        [
            plots.with_unit(result, name),
            *(f"{x:.2g}" for x in (np.median(shifts), *np.percentile(abs(shifts), [50, 95]))),
            *(f"{x:.2f}" for x in np.percentile(abs(shifts) / result.noise[name], [50, 95])),
        ]
        for name, shifts in result.bias.items()
    )
    return _table((*headings, "Median, in standard errors", "95th percentile, likewise"), rows)


def _section(result: Validation, columns: Array | Sequence[str], title: str, stem: Path) -> str:
    def beside(ending: str) -> Path:
        return stem.with_name(stem.name + ending)

    spectra = isinstance(columns, np.ndarray)
    unit, column = ("flux", "pixel") if spectra else ("mag", "band")
    _write_rows(result, table := beside(".csv"))
    listed, holdout = _columns(result), result.card.holdout
    worst = (
        [values[row] for values in listed.values()] for row in plots.worst_rows(result, _WORST)
    )
    parts = [
        f"<h2>{escape(title)}</h2><p>Absolute errors in {unit} on the whole test set:</p>",
        _table(("Median", "Mean", "99th percentile"), [dict(holdout).values()]),
        f'<p>What follows is from <a href="{escape(table.name)}">{len(result.values)} test '
        "models</a>. Red lines join the medians of equally full bins.</p>",
        _image(plots.by_column(result, columns, unit), beside(f"-{column}s.png"), f"By {column}"),
        _image(plots.by_label(result, unit), beside("-labels.png"), "By label"),
        _image(plots.worst(result, columns, unit), beside("-worst.png"), "The worst cases"),
        _table(listed, worst),
        _image(plots.bias(result), beside("-bias.png"), "Bias in fitted labels"),
        f"<p>{_SPECTRUM_FIT if spectra else _PHOTOMETRY_FIT} The fits are linear about the truth, "
        "under priors as wide as the domain. The bias is fitted less true.</p>",
        _bias_table(result),
    ]
    return "\n".join(parts)


def write_report(
    models: ModelSet, spectra: Mapping[str, Sample], photometry: Sample | None
) -> Path:
    """Into the set's folder, from the test sets of its windows, by name, and of its photometry."""
    remove_report(models.folder)
    page = models.folder / REPORT_PAGE
    sections = [
        _section(
            validation.validate_spectra(models.spectra[name], test),
            models.spectra[name].wavelength,
            f"Spectra, {name} Å",
            page.with_name(f"spectra-{name}"),
        )
        for name, test in spectra.items()
    ]
    if photometry is not None:
        result = validation.validate_photometry(models.photometry, photometry)
        sections.append(
            _section(result, models.photometry.bands, "Photometry", page.with_name("photometry"))
        )
    title = f"{REPORT_TITLE} {escape(models.manifest.name)}"
    head = f'<!doctype html><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    with atomic_path(page) as temporary:
        temporary.write_text("\n".join([head, f"<h1>{title}</h1>", *sections, ""]), "utf-8")
    return page
