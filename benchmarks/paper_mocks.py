"""The 27 mock stars of Cargile et al. (2020): a 9 Gyr isochrone at 10 kpc, with no added noise."""

from itertools import product

import numpy as np
from common import COLOURS, FIGURES, half_width, on_isochrone, parallel, print_table, simulate
from matplotlib.figure import Figure

import starsweep as ss
from starsweep.mocks.sample import track_star

# Name, EEP (None for the isochrone's hottest point), and the paper's best distance precision.
STARS = (("main sequence", 335, "5%"), ("turn-off", None, "20%"), ("red giant", 540, "10%"))
METALLICITIES, SNRS = (-2, -1, 0), (2, 5, 10)
SHOWN = {"teff": "Teff (K)", "logg": "log g", "feh": "[Fe/H]", "distance": "distance (fraction)"}


def turn_off(feh: float) -> int:
    def teff(eep: int) -> float:
        return simulate(on_isochrone(eep, 9.0, feh) | {"distance": 10}, 0, None).truth["teff"]

    return max(range(360, 456, 5), key=teff)


def fit(case: tuple[tuple[str, int | None, str], float, float]) -> dict[str, np.ndarray]:
    """The 16th, 50th and 84th percentiles less the truth, and then the half-width."""
    (_, eep, _), feh, snr = case
    values = on_isochrone(eep or turn_off(feh), 9.0, feh) | {"distance": 10_000, "vmic": 1.0}
    telescope = {"model": track_star(preset="mock"), "parallax_error": 0.1, "window": (5150, 5350)}
    star, truth = simulate(values, snr, None, **telescope)
    posterior = ss.fit(star, preset="mock", priors={"vmic": 1.0})  # as the paper has none
    return {
        name: np.append(
            np.subtract(posterior.quantiles(name), truth[name]), half_width(posterior, name)
        )
        / (truth[name] if name == "distance" else 1)
        for name in SHOWN
    }


def plot(found: dict[tuple, dict[str, np.ndarray]]) -> None:
    figure = Figure((10, 7.5), layout="constrained")
    panels = figure.subplots(len(SHOWN), len(STARS), sharex=True, sharey="row")
    for (row, name), (column, star) in product(enumerate(SHOWN), enumerate(STARS)):
        axes = panels[row, column]
        for colour, shift, snr in zip(COLOURS, (-0.15, 0, 0.15), SNRS, strict=False):
            low, median, high, _ = np.array(
                [found[star, feh, snr][name] for feh in METALLICITIES]
            ).T
            places, bars = np.add(METALLICITIES, shift), (median - low, high - median)
            axes.errorbar(places, median, bars, fmt="o", ms=4, color=colour, label=f"S/N {snr}")
        axes.axhline(0, color="0.6", lw=0.7)
        axes.set(
            title=star[0] * (row == 0), ylabel=SHOWN[name] * (column == 0), xticks=METALLICITIES
        )
    panels[0, 0].legend(frameon=False, ncols=3, fontsize=8)
    figure.supxlabel("true [Fe/H]")
    figure.supylabel("fitted − true, with 68% intervals")
    figure.savefig(FIGURES / "paper-mocks.png", dpi=90)


def main() -> None:
    cases = list(product(STARS, METALLICITIES, SNRS))
    found = dict(zip(cases, parallel(fit, cases, "Fitting", 2), strict=True))
    rows = [
        [
            star[0],
            feh,
            *("{1:+.1%} ± {3:.1%}".format(*found[star, feh, snr]["distance"]) for snr in SNRS),
            star[2],
        ]
        for star, feh in product(STARS, METALLICITIES)
    ]
    print_table(("Star", "[Fe/H]", *(f"S/N {snr}" for snr in SNRS), "Paper"), rows)
    plot(found)


if __name__ == "__main__":
    main()
