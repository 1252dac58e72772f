"""BP/RP on real DR3 spectra: the calibration, and scores with each labelled star left out of it.

python benchmarks/xp_real.py DATA [--save F.h5] [--models DIR]
"""

import argparse
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import xp_stars
from common import print_table
from threadpoolctl import threadpool_limits

import starsweep as ss
from starsweep.xp.comparison import Forward, rough_magnitude
from starsweep.xp.models import load_xp_models
from starsweep.xp.noise import DR3_TRANSITS
from starsweep_grids.xp.calibration import calibrate
from starsweep_grids.xp.standards import flux_bias, read_standards

METHODS = ("svm", "ilium", "aeneas-p", "aeneas-pq")
_GROUPS = np.split(np.arange(68), [11, 20, 34, 45, 57])  # three of BP's bands, and three of RP's
_SAMPLES_A_TRANSIT = 60
_DECIMALS = {"teff": 0, "logg": 2, "feh": 2}


def _half_width(rows: object, name: str) -> np.ndarray:
    return (rows[f"{name}_p84"] - rows[f"{name}_p16"]) / 2


def _estimate(row: object, name: str) -> str:
    return f"{row[name]:.{_DECIMALS[name]}f} ± {_half_width(row, name):.{_DECIMALS[name]}f}"


def left_out(data: Path, models: ss.XpModels, save: Path | None) -> None:
    bias = flux_bias(read_standards(data / xp_stars.STANDARDS), models.instrument)
    found = calibrate(models, xp_stars.references(data), bias)
    print(f"Calibrated on {len(found.stars.names)} stars\n")
    if save:
        found.calibration.save(save)
    truth, rows = xp_stars.truth(data), []
    for star in xp_stars.stars_of(data / "xp_labelled/catalogue.csv"):
        blind = models.with_calibration(found.without(star.name))
        known = " / ".join(f"{truth[star.name][n][0]:.{d}f}" for n, d in _DECIMALS.items())
        pq, *others = (ss.fit_xp(star, method=m, models=blind)[0] for m in METHODS[:0:-1])
        briefly = [f"{row['teff']:.0f} / {row['feh']:.2f}" for row in others]
        rows.append([star.name, known, *(_estimate(pq, n) for n in _DECIMALS), *briefly])
    print_table(["Star", "Literature", "Teff", "log g", "[Fe/H]", "Aeneas p", "ILIUM"], rows)


def _emulator_seconds(models: ss.XpModels) -> float:
    labels = {
        name: np.full(100_000, np.mean(e)) for name, e in models.manifest.domain.ranges.items()
    }
    started = time.process_time()
    models.emulate(labels)
    return (time.process_time() - started) / 100


def noise(data: Path, models: ss.XpModels) -> None:
    """The simulations' σ over that of real stars scaled to 72 transits, in sums of bands."""
    instrument, forward = models.instrument, Forward(models, is_real=False)
    sums = np.array([np.isin(np.arange(len(instrument.area)), group) for group in _GROUPS], float)

    def ratios(spectrum: ss.ContinuousXp, transits: np.ndarray) -> list[float]:
        counts, covariance, _ = forward.observed(spectrum)
        real = np.diag(sums @ covariance @ sums.T) * transits / instrument.noise.transits
        simulated = sums @ instrument.noise.simulated_variance(counts, instrument.wavelength)
        return [rough_magnitude(counts.sum()), *np.sqrt(simulated / real)]

    full, inflation = [], []
    for file in xp_stars.WITH_COVARIANCES:
        rows = ss.read_catalogue(data / file)
        for index, star in enumerate(xp_stars.stars_of(data / file)):
            samples = rows.table.row(index, ["bp_n_measurements", "rp_n_measurements"])
            transits = np.repeat(np.array(samples, float) / _SAMPLES_A_TRANSIT, 3)
            bare = {n: ss.XpCoefficients(s.values, s.errors) for n, s in star.xp.sides.items()}
            full.append(ratios(star.xp, transits))
            inflation.append(np.divide(full[-1], ratios(ss.ContinuousXp(**bare), transits)))
    full, inflation = np.array(full), np.array(inflation)
    # The field stars lack correlations, so they get the usual effect of those on fainter stars.
    is_gated, usual = full[:, 0] < 8, np.array(DR3_TRANSITS)
    field = np.array([ratios(star.xp, usual) for star in xp_stars.stars_of(data / xp_stars.FIELD)])
    field *= np.median(inflation[~is_gated], axis=0)
    sets = {"G 6–8, with covariances": full[is_gated], "G 8–16, with covariances": full[~is_gated]}
    sets |= {f"Field, G = {g}": field[np.abs(field[:, 0] - g) < 0.5] for g in (12, 15, 17, 18)}
    spans = ("{:.0f}–{:.0f}".format(*instrument.wavelength[group[[0, -1]]]) for group in _GROUPS)
    print_table(
        ["Stars", *spans],
        ([f"{t} ({len(x)})", *(f"{r:.2f}" for r in np.median(x, 0)[1:])] for t, x in sets.items()),
    )


def without_labels(data: Path, models: ss.XpModels) -> None:
    """What needs no known labels: log g from parallaxes, flags, and stars outside the models."""
    stars, kinds = xp_stars.standards(data)
    is_ordinary = np.array(list(map(xp_stars.is_ordinary, kinds)))
    ordinary = [*np.array(stars)[is_ordinary], *xp_stars.bright(data)]
    ordinary = [star for star in ordinary if star.measurements]
    field, rows = xp_stars.stars_of(data / xp_stars.FIELD), []
    known, baseline = ss.fit_xp(ordinary, models=models), _emulator_seconds(models)
    for method in METHODS:
        near, strange, many = (
            ss.fit_xp(each, method=method, models=models)
            for each in (
                ordinary,
                np.array(stars)[~is_ordinary],
                field,
            )
        )
        miss = np.abs(near["logg"] - known["logg"])
        within = np.mean(miss < np.hypot(_half_width(near, "logg"), _half_width(known, "logg")))
        is_warned = (strange["status"] != "ok") | [
            "poor_fit" in flags or "grid_edge" in flags for flags in strange["flags"]
        ]
        cost = np.ma.mean(many["cpu_seconds"])
        flags = Counter(" ".join(many["flags"]).split())
        rows.append(
            [
                method,
                f"{np.ma.median(miss):.2f}, {within:.0%} of {len(near)}",
                f"{is_warned.sum()} of {len(strange)}",
                f"{np.sum(many['status'] == 'ok')} of {len(many)}",
                flags["poor_fit:xp"],
                f"{1e3 * cost:.2f} ms, {cost / baseline:.1f}",
            ]
        )
    headings = ["log g less pq's; within 1σ", "Outside, and flagged", "Field results", "Poor fits"]
    headings.append("CPU for a star; in units of 1,000 emulator rows")
    print_table(["Method", *headings], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--save", type=Path, help="write the calibration here")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--only", choices=["left-out", "without-labels", "noise"])
    options = parser.parse_args()
    parts = {
        "left-out": partial(left_out, save=options.save),
        "without-labels": without_labels,
        "noise": noise,
    }
    with threadpool_limits(1):
        for part in [options.only] if options.only else parts:
            parts[part](options.data, load_xp_models(options.models))
