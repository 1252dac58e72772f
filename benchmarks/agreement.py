"""Default fits against long reference runs: python benchmarks/agreement.py {long,modes,brute}

long   12 varied stars, against the exact likelihood with five times the live points and ten
       times the samples
modes  the weights of two solutions, against dynesty with 3,000 live points and across seeds
brute  the same weights from 20 million independent draws, which no sampler has a part in
"""

import sys

import numpy as np
from common import half_width, on_isochrone, parallel, print_table, simulate
from stars import varied_stars

import starsweep as ss
from starsweep.fitting import pose

QUANTITIES = ("teff", "logg", "feh", "afe", "distance", "mass", "age")
SEEDS = range(20)
# In the default eight dimensions, dynesty's walks mix too poorly for it to be a reference.
FEW_DIMENSIONS = {"model_error": False, "priors": {"av": 0.1, "afe_initial": 0.1}}


def compare(star: ss.Star) -> list[float]:
    quick, slow = ss.fit(star), ss.fit(star, exact=True, live_points=4000, ess=10_000, seed=1)
    shifts = [
        (quick.quantiles(q)[1] - slow.quantiles(q)[1]) / half_width(slow, q) for q in QUANTITIES
    ]
    widths = [half_width(quick, q) / half_width(slow, q) - 1 for q in QUANTITIES]
    return [
        max(np.abs(shifts)),
        max(np.abs(widths)),
        quick.log_z - slow.log_z,
        quick.log_z_error,
        slow.log_z_error,
    ]


def long_runs() -> None:
    stars = varied_stars()
    found = np.array(parallel(compare, list(stars.values()), "Comparing", 2))
    forms = ("{:.2f}σ", "{:.0%}", "{:+.2f}", "{:.2f}", "{:.2f}")
    rows = (
        [name, *map(str.format, forms, row, strict=True)]
        for name, row in zip(stars, found, strict=True)
    )
    print_table(
        ("Star", "Worst median", "Worst width", "Δ ln Z", "Stated error", "Reference's"), rows
    )
    print(f"RMS Δ ln Z: {np.sqrt(np.mean(found[:, 2] ** 2)):.3f}")


def two_solutions() -> dict[str, tuple[ss.Star, float]]:
    """Stars with bands, a weak parallax and measured labels, and the EEP that parts their modes."""
    found = {}
    for name, values, parting in (
        ("turn-off: dwarf or subgiant", on_isochrone(478, 11, -1.5, 0.3) | {"distance": 5000}, 450),
        ("giant: branch or clump", on_isochrone(556, 4, -0.1) | {"distance": 3000}, 605),
    ):
        star, truth = simulate(values, 0, None, parallax_error=0.2)
        errors = {"teff": 60, "feh": 0.1, **({"logg": 0.15} if parting > 500 else {})}
        measured = star.measurements | {key: (truth[key], error) for key, error in errors.items()}
        found[name] = ss.Star(photometry=star.photometry, measurements=measured), parting
    return found


def weigh(case: tuple[ss.Star, float]) -> list[str]:
    star, parting = case
    slow = ss.fit(star, sampler="dynesty", live_points=3000, **FEW_DIMENSIONS)
    quick = [ss.fit(star, seed=seed, **FEW_DIMENSIONS) for seed in SEEDS]
    reference, *shares = (p.weights[p["eep"] > parting].sum() for p in (slow, *quick))
    log_z, errors = np.array([(p.log_z, p.log_z_error) for p in quick]).T
    return [
        f"{reference:.3f}",
        f"{min(shares):.3f}–{max(shares):.3f}",
        f"{slow.log_z:.2f} ± {slow.log_z_error:.2f}",
        f"{log_z.mean():.2f}",
        f"{log_z.std(ddof=1):.3f} ({errors.mean():.3f})",
        f"{np.mean(['multimodal' in p.flags for p in quick]):.0%}",
    ]


def modes() -> None:
    cases = two_solutions()
    found = parallel(weigh, list(cases.values()), "Weighing", 2)
    headings = (
        "Later mode: dynesty",
        "20 seeds",
        "ln Z: dynesty",
        "Mean",
        "Scatter (stated)",
        "Flagged",
    )
    print_table(("Star", *headings), ([name, *row] for name, row in zip(cases, found, strict=True)))


def brute_force() -> None:
    rng, rows = np.random.default_rng(0), []
    for name, (star, parting) in two_solutions().items():
        target = pose(star, ss.ModelSet(), ss.Settings(**FEW_DIMENSIONS))[0].exact_target()
        weights, later = [], []
        for _ in range(2000):
            points = rng.standard_normal((10_000, target.dimensions))
            log_weights = target(points)
            kept = log_weights > -20
            if kept.any():
                weights += np.exp(log_weights[kept]).tolist()
                later += (target.trial(points[kept])[0]["eep"] > parting).tolist()
        shares = np.divide(weights, sum(weights))
        share = shares @ later
        rows.append([name, f"{share:.3f} ± {np.linalg.norm(shares * (later - share)):.3f}"])
    print_table(("Star", "Later mode"), rows)


if __name__ == "__main__":
    {"long": long_runs, "modes": modes, "brute": brute_force}[sys.argv[1]]()
