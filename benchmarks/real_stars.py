"""Score real stars, each under a calibration that did not use it.

DATA holds the folders named in SETS, each with a catalogue.csv and a truth.csv. `--equations` is
the file that `starsweep calibrate-lines` wrote beside the shipped line corrections.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import COLOURS, FIGURES, half_width, parallel, print_table
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

import starsweep as ss
from starsweep.wavelengths import instrument_sigma, log_grid
from starsweep_grids.calibration.equations import System
from starsweep_grids.calibration.errors import ErrorFit
from starsweep_grids.calibration.references import Reference, read_references

SETS = ("benchmark", "extreme", "m92", "interferometric", "kepler", "m67")
# Too cool for the line list, and too uncertain in the literature, to calibrate on.
NOT_REFERENCES = ("GJ880", "G64-12", "CD-38_245")
SCORED = {
    "benchmark": ("teff", "logg", "feh", "afe", "age"),
    "benchmark, no parallax": ("teff", "logg", "feh", "distance"),
    "benchmark, S/N 5": ("teff", "logg", "feh"),
    "benchmark, R 7,500": ("teff", "logg", "feh"),
    "m92": ("teff", "logg", "feh", "distance"),
    "interferometric": ("teff", "logg", "radius"),
    "kepler": ("distance",),
    "m67": ("feh", "age"),
}
FRACTIONS = ("radius", "age", "distance")


class Result(NamedTuple):
    reference: Reference
    posterior: ss.Posterior


def degraded(
    spectrum: ss.Spectrum, *, snr: float | None = None, resolution: float | None = None
) -> ss.Spectrum:
    """Resampled to 3 pixels a FWHM at R = 32,000 or `resolution`, with noise for `snr` a pixel."""
    native, resolution = float(spectrum.resolution[0]), resolution or 32_000
    fine = log_grid(*spectrum.wavelength[[0, -1]], 0.5)
    sigma = np.sqrt(max(instrument_sigma(resolution) ** 2 - instrument_sigma(native) ** 2, 0.01))
    flux = gaussian_filter1d(np.interp(fine, spectrum.wavelength, spectrum.flux), sigma / 0.5)
    beyond = np.searchsorted(spectrum.wavelength, fine).clip(1, len(spectrum.flux) - 1)
    in_gap = np.diff(spectrum.wavelength)[beyond - 1] > 1
    flux[gaussian_filter1d(in_gap * 1.0, sigma / 0.5) > 0.01] = np.nan
    every = round(float(instrument_sigma(resolution)) * 2.355 / 3 / 0.5)
    fine, flux = fine[::every], flux[::every]
    error = np.full_like(flux, np.nanpercentile(flux, 90) / (snr or 200))
    flux = flux + np.random.default_rng(0).normal(0, error)
    return ss.Spectrum(
        fine, flux, error, resolution=min(resolution, native), medium=spectrum.medium
    )


def variants(reference: Reference) -> Iterator[tuple[str, ss.Star]]:
    star, name = reference.star, reference.folder.name
    yield name, star
    if name == "benchmark":
        given = {
            key: getattr(star, key)
            for key in ("name", "spectra", "photometry", "measurements", "coordinates")
        }
        yield "benchmark, no parallax", ss.Star(**given | {"measurements": {}})
        for label, change in (("S/N 5", {"snr": 5}), ("R 7,500", {"resolution": 7500})):
            yield (
                f"benchmark, {label}",
                ss.Star(**given | {"spectra": [degraded(star.spectra[0], **change)]}),
            )


def residuals(results: list[Result], name: str) -> np.ndarray:
    """Truth, residual, stated σ and the truth's σ, shape (4, stars). Each star counts once."""
    by_star = defaultdict(list)
    for reference, posterior in results:
        if name in reference.truth and name in posterior.samples:
            truth, error = reference.truth[name]
            found = np.array(
                [
                    posterior.quantiles(name)[1] - truth,
                    half_width(posterior, name),
                    np.nan_to_num(error),
                ]
            )
            key = reference.star.name if reference.in_cluster else reference.group
            by_star[key].append([truth, *found / (truth if name in FRACTIONS else 1)])
    return np.array([np.mean(rows, axis=0) for rows in by_star.values()]).T


def scores(results: dict[str, list[Result]]) -> Iterator[list[object]]:
    for label, names in SCORED.items():
        for name in names:
            _, miss, sigma, error = residuals(results[label], name)
            size, both = np.abs(miss), np.hypot(sigma, error)
            form = "{:.0f} K" if name == "teff" else "{:.1%}" if name in FRACTIONS else "{:.3f}"
            sizes = (np.median(miss), miss.std(), np.median(size), size.mean(), np.median(sigma))
            shares = (f"{np.mean(size <= k * both):.0%}" for k in (1, 2))
            yield [label, name, len(miss), *map(form.format, sizes), *shares]


def is_doubted(posterior: ss.Posterior) -> bool:
    return any(flag.startswith(("poor_fit", "grid_edge", "too_cool")) for flag in posterior.flags)


def set_row(label: str, results: list[Result]) -> list[object]:
    seconds = np.percentile([p.cpu_seconds for _, p in results], [50, 100])
    doubted = sum(is_doubted(p) for _, p in results)
    return [label, len(results), doubted, *(f"{x:.2f}" for x in seconds)]


def m67_rows(results: list[Result]) -> Iterator[list[object]]:
    logg, age, feh = np.array(
        [[p.quantiles(q)[1] for q in ("logg", "age", "feh")] for _, p in results]
    ).T
    kinds = {
        "dwarfs": (4.3, 6),
        "turn-off and subgiants": (3.5, 4.3),
        "giants": (0, 3.5),
        "all": (0, 6),
    }
    for label, (low, high) in kinds.items():
        chosen = (logg > low) & (logg <= high)
        yield [
            label,
            chosen.sum(),
            f"{np.median(age[chosen]):.2f}",
            f"{np.median(feh[chosen]):+.3f}",
        ]


def describe(result: Result) -> list[str]:
    reference, posterior = result
    cells = [
        f"{posterior.quantiles(name)[1]:{form}} ± {half_width(posterior, name):{form}} "
        f"({reference.truth[name][0]:{form}})"
        for name, form in (("teff", ".0f"), ("logg", ".2f"), ("feh", ".2f"))
    ]
    return [reference.star.name, *cells, " ".join(posterior.flags)]


def plot(results: dict[str, list[Result]]) -> None:
    figure = Figure((11, 6), layout="constrained")
    panels = [
        *(("benchmark", name) for name in ("teff", "logg", "feh")),
        *(("interferometric", name) for name in ("teff", "radius")),
        ("kepler", "distance"),
    ]
    for axes, (label, name) in zip(figure.subplots(2, 3).ravel(), panels, strict=True):
        truth, miss, sigma, error = residuals(results[label], name)
        axes.errorbar(truth, miss, np.hypot(sigma, error), fmt="o", ms=3, lw=0.5, color=COLOURS[0])
        axes.axhline(0, color=COLOURS[1], lw=0.8)
        change = "fitted / known − 1" if name in FRACTIONS else "fitted − known"
        axes.set(
            title=label,
            xlabel=f"known {name}",
            ylabel=change,
            xscale="log" if name == "radius" else "linear",
        )
    figure.savefig(FIGURES / "real-stars.png", dpi=90)


def report(results: dict[str, list[Result]]) -> None:
    sizes = ("Median residual", "Scatter", "Median absolute", "Mean absolute", "Median stated σ")
    print_table(("Set", "Quantity", "Stars", *sizes, "Within 1σ", "Within 2σ"), scores(results))
    print_table(("M67", "Stars", "Median age (Gyr)", "Median [Fe/H]"), m67_rows(results["m67"]))
    headings = ("Set", "Fits", "Flagged poor_fit, grid_edge or too_cool", "Median CPU-s", "Most")
    print_table(headings, (set_row(label, each) for label, each in results.items()))
    rows = map(describe, results["benchmark"] + results["extreme"])
    print_table(("Spectrum", "Teff (known)", "log g", "[Fe/H]", "Flags"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--equations", type=Path, required=True)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    models, every = ss.ModelSet(), read_references([options.data / name for name in SETS])
    references = [each for each in every if each.group not in NOT_REFERENCES]
    errors = ErrorFit(models, references, System.load(options.equations))

    def fit_group(group: str) -> list[tuple[str, Result]]:
        held_out = models.with_calibration(errors.calibration(without=group))
        members = [each for each in every if each.group == group]
        return [
            (label, Result(each, ss.fit(star, models=held_out)))
            for each in members
            for label, star in variants(each)
        ]

    results = defaultdict(list)
    groups = list(dict.fromkeys(each.group for each in reversed(every)))
    for found in parallel(fit_group, groups, "Fitting", options.workers):
        for label, result in found:
            results[label].append(result)
    report(results)
    plot(results)


if __name__ == "__main__":
    main()
