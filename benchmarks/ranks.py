"""Simulation-based calibration (Talts et al. 2018): are the truth's ranks uniform?"""

import argparse
from collections import Counter

import numpy as np
from common import COLOURS, FIGURES, parallel, print_table
from matplotlib.figure import Figure
from scipy import stats

import starsweep as ss
from starsweep.mocks.sample import Mock

QUANTITIES = ("teff", "logg", "feh", "afe", "distance", "mass", "age")
SEED = 2027


def rank(numbered: tuple[int, Mock]) -> tuple[list[float], float, float, str]:
    posterior, truth = ss.fit(numbered[1].star, seed=numbered[0]), numbered[1].truth
    ranks = [posterior.weights[posterior[name] < truth[name]].sum() for name in QUANTITIES]
    return ranks, posterior.cpu_seconds, posterior.ess, posterior.provenance["method"]


def plot(ranks: dict[str, np.ndarray]) -> None:
    figure = Figure((11, 4.6), layout="constrained")
    panels = figure.subplots(2, 4, sharey=True).ravel()
    for column, (axes, name) in enumerate(zip(panels, QUANTITIES, strict=False)):
        for colour, (label, each) in zip(COLOURS, ranks.items(), strict=False):
            even = (np.arange(len(each)) + 0.5) / len(each)
            gap = (even - np.sort(each[:, column])) * np.sqrt(len(each))
            axes.plot(np.sort(each[:, column]), gap, color=colour, lw=0.9, label=label)
        axes.axhspan(-1.63, 1.63, color="0.93", zorder=0, label="99% of uniform samples")
        axes.set(title=name, ylim=(-2.4, 2.4))
    panels[-1].axis("off")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="center")
    figure.supxlabel("rank of the truth")
    figure.supylabel("√n × (cumulative share − rank)")
    figure.savefig(FIGURES / "ranks.png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=1000)
    parser.add_argument("--snr", type=float, nargs="+", default=[0, 3, 30, 200])
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    ranks, coverage, costs = {}, [], []
    for snr in options.snr:
        label = f"S/N {snr:g}" if snr else "photometry"
        mocks = list(enumerate(ss.mock(options.n, snr=snr, seed=SEED + round(snr))))
        found, seconds, ess, methods = zip(
            *parallel(rank, mocks, label, options.workers), strict=True
        )
        ranks[label] = np.array(found)
        inside = [np.mean(np.abs(ranks[label] - 0.5) < share / 2, axis=0) for share in (0.68, 0.95)]
        coverage.append(
            [label, *(f"{100 * a:.1f}, {100 * b:.1f}" for a, b in zip(*inside, strict=True))]
        )
        evolved = np.mean([mock.truth["eep"] > 454 for _, mock in mocks])
        times = (f"{x:.2f}" for x in np.percentile(seconds, [50, 95, 100]))
        costs.append(
            [
                label,
                f"{evolved:.0%}",
                *times,
                f"{np.mean(np.array(ess) >= 1000):.1%}",
                f"{min(ess):.0f}",
            ]
        )
        print(label, dict(Counter(methods)))
    print_table(("Covered by 68%, 95%", *QUANTITIES), coverage)
    print_table(
        ("Mocks", "Evolved", "Median CPU-s", "95%", "Most", "ESS ≥ 1,000", "Least ESS"), costs
    )
    for count in sorted({min(200, options.n), options.n}):
        chances = [
            stats.kstest(column, "uniform").pvalue
            for each in ranks.values()
            for column in each[:count].T
        ]
        print(
            f"First {count} of each: the least of {len(chances)} Kolmogorov–Smirnov p-values is "
            f"{min(chances):.4f}, so Bonferroni's "
            f"p = {min(1, min(chances) * len(chances)):.3f} over all"
        )
    plot(ranks)


if __name__ == "__main__":
    main()
