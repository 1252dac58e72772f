"""The tables of Liu et al. (2012), on BP/RP spectra that come straight from the SED library.

python benchmarks/xp_paper.py [--count 2000] [--mixed 20000] [--keep DIR] [--models DIR]
"""

import argparse
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import print_table
from threadpoolctl import threadpool_limits

import starsweep as ss
from starsweep.progress import track
from starsweep.xp.models import load_xp_models
from starsweep_grids.xp.population import Mix, spectral_types
from starsweep_grids.xp.recipe import XpRecipe
from starsweep_grids.xp.simulation import true_parallax
from starsweep_grids.xp.stages import Workshop

METHODS = ("svm", "ilium", "aeneas-p", "aeneas-pq")
LABELS = {"teff": "Teff (K)", "av": "A0", "feh": "[Fe/H]", "logg": "log g"}
_AT_ONCE = 1000
# As SVM / ILIUM / Aeneas p / Aeneas pq, for each of `LABELS`.
PUBLISHED = {
    (15, "All"): "59 110 72 71; .04 .09 .07 .07; .20 .16 .15 .14; .17 .34 .28 .20",
    (15, "A"): "132 111 143 139; .03 .04 .04 .04; .68 .34 .48 .40; .13 .19 .19 .19",
    (15, "F"): "66 84 82 78; .03 .04 .04 .04; .23 .12 .11 .09; .18 .29 .24 .21",
    (15, "G"): "57 87 67 69; .03 .05 .05 .05; .14 .10 .09 .09; .19 .31 .23 .16",
    (15, "K"): "53 152 70 69; .04 .16 .09 .09; .14 .21 .14 .12; .16 .41 .31 .20",
    (15, "M"): "50 70 56 53; .07 .07 .09 .09; .28 .13 .23 .23; .15 .30 .36 .25",
    (19, "All"): "199 451 209 294; .16 .30 .16 .23; .37 .68 .34 .47; .19 1.37 .56 .32",
    (19, "A"): "590 648 628 933; .13 .19 .16 .30; .72 .99 .69 .83; .19 .87 .91 .88",
    (19, "F"): "249 503 261 416; .13 .26 .14 .21; .37 .62 .30 .42; .24 1.35 .54 .39",
    (19, "G"): "226 502 233 337; .14 .28 .14 .21; .30 .69 .34 .46; .22 2.08 .61 .40",
    (19, "K"): "185 523 197 251; .20 .37 .20 .26; .37 .81 .35 .47; .17 1.40 .59 .24",
    (19, "M"): "97 148 99 138; .13 .22 .14 .19; .38 .39 .31 .44; .13 .57 .43 .28",
}
# The range of true A0, the limits in Teff and log g, and the published completeness/contamination.
SAMPLES = {
    "F/G dwarfs": ((0, 1), (5250, 7500), (4.5, 9), "93/20 62/7 82/9 82/10"),
    "K giants": ((0, 1), (0, 5250), (-9, 4), "0/0 80/75 90/34 75/8"),
    "A stars": ((0, 1), (7500, 1e5), (-9, 9), "96/4 94/5 95/5 95/6"),
    "A stars, A0 3–5": ((3, 5), (7500, 1e5), (-9, 9), "84/27 78/33 81/18 80/17"),
    "A stars, A0 5–10": ((5, 10), (7500, 1e5), (-9, 9), "61/8 77/42 71/7 69/12"),
}

# The truth by name, and each method's 16th, 50th and 84th percentiles (3, n) as "METHOD NAME".
Results = dict[str, np.ndarray]


def simulate(workshop: Workshop, models: ss.XpModels, magnitude: np.ndarray, seed: int) -> Results:
    rng, count, rows = np.random.default_rng([2012, seed]), len(magnitude), {}
    truth = Mix().draw(workshop.model_set.tracks, models.manifest.domain, count, rng)
    for start in track(range(0, count, _AT_ONCE), "Thousands of stars", -(-count // _AT_ONCE)):
        part = {name: values[start : start + _AT_ONCE] for name, values in truth.items()}
        seen, own = workshop.observer.see(part), magnitude[start : start + _AT_ONCE]
        stars = list(workshop.simulator.stars(part, seen, own, rng))
        found = {"distance": 1000 / true_parallax(part, seen, own)}
        for method in METHODS:
            table = ss.fit_xp(stars, method=method, models=models, preset="mock", seed=start)
            for name in (*LABELS, "distance"):
                ends = (np.ma.filled(table[name + end], np.nan) for end in ("_p16", "", "_p84"))
                found[f"{method} {name}"] = np.array(list(ends))
        for key, values in found.items():
            rows.setdefault(key, []).append(values)
    return truth | {"G": magnitude} | {key: np.hstack(parts) for key, parts in rows.items()}


def _joined(values: object, name: str, decimals: int = 2) -> str:
    return " / ".join(f"{float(x):.{0 if name == 'teff' else decimals}f}" for x in values)


def residuals(results: Results, rows: np.ndarray, decimals: int = 2) -> list[str]:
    """Mean absolute ones. A star with no result would make them NaN."""
    return [
        _joined(
            (np.abs(results[f"{m} {n}"][1] - results[n])[rows].mean() for m in METHODS), n, decimals
        )
        for n in LABELS
    ]


def by_type(results: Results, magnitude: int) -> None:
    rows, is_clear = [], results["av"] < 1
    for kind, stars in ({"All": is_clear} | spectral_types(results["teff"])).items():
        published = zip(PUBLISHED[magnitude, kind].split(";"), LABELS, strict=True)
        own = residuals(results, stars & is_clear, 3 if kind == "All" else 2)
        rows.append([f"{kind} ({np.sum(stars & is_clear)})", *own])
        rows.append(["*published*", *(f"*{_joined(x.split(), n)}*" for x, n in published)])
    print_table([f"G = {magnitude}", *LABELS.values()], rows)


def binned(results: Results, key: str, edges: list[float], among: np.ndarray, title: str) -> None:
    rows = []
    for low, high in pairwise(edges):
        stars = among & (results[key] >= low) & (results[key] < high)
        rows.append([f"{low}–{high} ({stars.sum()})", *residuals(results, stars)])
    print_table([title, *LABELS.values()], rows)


def coverage(sets: dict[int, Results]) -> None:
    def share(results: Results, method: str, name: str) -> str:
        low, _, high = results[f"{method} {name}"]
        inside = (low <= results[name]) & (results[name] <= high)
        return "–" if np.isnan(low).all() else f"{100 * inside.mean():.0f}"

    names = {**LABELS, "distance": "Distance"}
    rows = [
        [g, *(" / ".join(share(r, m, n) for m in METHODS) for n in names)] for g, r in sets.items()
    ]
    print_table(["G", *names.values()], rows)


def selections(results: Results, titles: Iterable[str], faintest: float) -> None:
    rows = []
    for title in titles:
        dust, *limits, published = SAMPLES[title]

        def inside(*labels: np.ndarray, limits: list = limits) -> np.ndarray:
            return np.all([(a < x) & (x < b) for x, (a, b) in zip(labels, limits, strict=True)], 0)

        among = (results["av"] >= dust[0]) & (results["av"] < dust[1]) & (results["G"] < faintest)
        true, cells = inside(results["teff"], results["logg"])[among], []
        for method, theirs in zip(METHODS, published.split(), strict=True):
            chosen = inside(results[f"{method} teff"][1], results[f"{method} logg"][1])[among]
            wrong = np.sum(chosen & ~true) / max(chosen.sum(), 1)
            cells.append(f"{100 * chosen[true].mean():.0f}/{100 * wrong:.0f} *({theirs})*")
        rows.append([f"{title} ({true.sum()})", *cells])
    print_table([f"G < {faintest}", "SVM", "ILIUM", "Aeneas p", "Aeneas pq"], rows)


def difficulty(sets: dict[int, Results], models: ss.XpModels) -> None:
    rows = []
    for magnitude, truth in sets.items():
        is_clear = truth["av"] < 1
        giants = np.mean(((truth["teff"] < 5250) & (truth["logg"] < 4))[is_clear])
        guesses = (f"{np.abs(truth[n] - truth[n].mean()).mean():.2f}" for n in ("feh", "av"))
        ratio = 1000 / truth["distance"] / models.manifest.noise.parallax_error(truth["G"])
        kinds = " ".join(str(stars.sum()) for stars in spectral_types(truth["teff"]).values())
        rows.append(
            [magnitude, kinds, is_clear.sum(), f"{giants:.1%}", *guesses, f"{np.median(ratio):.1f}"]
        )
    print_table(["G", "A F G K M", "A0 < 1", "K giants", "[Fe/H]", "A0", "Parallax S/N"], rows)


def main(count: int, mixed: int, keep: Path | None, models: ss.XpModels) -> None:
    recipe = XpRecipe.model_validate(models.manifest.recipe | {"calibration": None})
    workshop, sets = Workshop(recipe, ss.ModelSet()), {}
    magnitudes = {g: np.full(count, float(g)) for g in (15, 19)}
    for key, each in (magnitudes | {0: np.random.default_rng(0).uniform(6, 20, mixed)}).items():
        path = keep and keep / f"xp-{key}-{len(each)}.npz"
        sets[key] = (
            dict(np.load(path)) if path and path.exists() else simulate(workshop, models, each, key)
        )
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(path, **sets[key])
        if key:
            by_type(sets[key], key)
    every = sets.pop(0)
    binned(every, "G", [6, 10, 13, 15, 16, 17, 18, 19, 20], every["av"] < 1, "G, for A0 < 1")
    binned(every, "av", [0, 1, 2, 3, 5, 7, 10], every["G"] < 16.5, "A0, for G < 16.5")
    binned(every, "av", [0, 1, 2, 3, 5, 7, 10], every["G"] >= 16.5, "A0, for G > 16.5")
    selections(every, SAMPLES, 20)
    selections(every, ["K giants"], 18)
    coverage(sets)
    difficulty(sets, models)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="stars at G = 15 and at 19")
    parser.add_argument("--mixed", type=int, default=20_000, help="stars at G = 6 to 20")
    parser.add_argument("--keep", type=Path, help="a folder for the results, which a rerun reuses")
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    with threadpool_limits(1):
        main(options.count, options.mixed, options.keep, load_xp_models(options.models))
