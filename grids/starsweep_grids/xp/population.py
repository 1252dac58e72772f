"""Stars from the tracks: the HR diagram's table, and populations to simulate."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import qmc

from starsweep.arrays import Array, Mask
from starsweep.errors import StarsweepError
from starsweep.forward.stars import SUN_BOLOMETRIC, SUN_LOGG, SUN_TEFF
from starsweep.models.domain import Domain
from starsweep.models.tracks import Tracks
from starsweep.priors.distributions import Distribution
from starsweep.priors.stellar import Kroupa
from starsweep.progress import track
from starsweep.xp.hr_diagram import HrDiagram, bolometric_magnitude
from starsweep.xp.labels import USUAL_RV, usual_alpha
from starsweep.xp.priors import MOCK_AV, MOCK_FEH, mock_log_weight

_OLDEST = 13.5  # Gyr
_RICHEST_DWARFS = 0.2  # [Fe/H] above which the tracks may lack the least massive stars
# σ of ln Teff, log g and log10 mass, by which stars scatter about the tracks.
_SCATTER = np.array([0.01, 0.03, 0.02])
_STEPS = np.array([0.01, 0.03, 0.15])  # of the table, in ln Teff, log g and [Fe/H]
_TABLE_DRAWS = 2**18
# The table's kernels: a share, and σ in cells. Real stars stray further than simulated ones.
_KERNELS = ((0.95, 0.85), (0.05, 4.0), (0.001, 12.0))
_ANYWHERE, _ANY_MASS = 1e-7, (0.1, 0.35)  # a share of stars; the mean and σ of their log10 mass

# The coolest Teff of each spectral type, and its share of the test sets of Liu et al. (2012).
TYPES = {"A": 7500, "F": 6000, "G": 5250, "K": 3750, "M": 0}
PAPER_SHARES = {"A": 68, "F": 336, "G": 361, "K": 932, "M": 303}


def spectral_types(teff: Array) -> dict[str, Mask]:
    edges = [np.inf, *TYPES.values()]
    return {name: (teff >= edges[i + 1]) & (teff < edges[i]) for i, name in enumerate(TYPES)}


def _evolved(tracks: Tracks, unit: Array, feh: Array) -> tuple[Array, Array]:
    """ln Teff, log g and log10 mass (3, n) at `unit` (n, 2), and the stars' numbers in a volume."""
    (lightest, heaviest), (first, last) = tracks.ranges["mass_initial"], tracks.ranges["eep"]
    mass = lightest * (heaviest / lightest) ** unit[:, 0]
    eep = first + (last - first) * unit[:, 1] ** 2  # most stars are early on their tracks
    low, high = tracks.ranges["feh_initial"]
    held = np.clip(feh, low, np.where(mass < 0.6, min(high, _RICHEST_DWARFS), high - 0.03))
    found = tracks.interpolate(mass, eep, held, usual_alpha(held))
    weight = np.exp(Kroupa().log_density(mass, {})) * mass * unit[:, 1] * found["age_per_eep"]
    log_mass, log_teff = np.log10(found["mass"]), found["log_teff"]
    logg = SUN_LOGG + log_mass - found["log_luminosity"] + 4 * (log_teff - np.log10(SUN_TEFF))
    alive = found["age"] < _OLDEST
    return np.array([np.log(10) * log_teff, logg, log_mass])[:, alive], np.where(alive, weight, 0)


def build_hr_diagram(tracks: Tracks, domain: Domain) -> HrDiagram:
    """For a Kroupa mass function and a steady birth rate."""
    ranges = domain.ranges
    ends = np.array([np.log(ranges["teff"]), ranges["logg"], ranges["feh"]])
    sizes = np.ceil(np.ptp(ends, axis=1) / _STEPS).astype(int) + 1
    *axes, metallicities = (
        np.linspace(e[0], e[1], size) for e, size in zip(ends, sizes, strict=True)
    )
    edges = [np.append(axis, 2 * axis[-1] - axis[-2]) - (axis[1] - axis[0]) / 2 for axis in axes]
    unit, planes = qmc.Sobol(2, rng=0).random(_TABLE_DRAWS), []
    for feh in track(metallicities, "HR diagram", len(metallicities)):
        (log_teff, logg, log_mass), weight = _evolved(tracks, unit, np.full(len(unit), feh))
        weight = weight[weight > 0] / weight.sum()
        sums = np.array(
            [
                np.histogram2d(log_teff, logg, edges, weights=weight * log_mass**k)[0]
                for k in range(3)
            ]
        )
        sums = np.sum(
            [share * gaussian_filter(sums, (0, size, size)) for share, size in _KERNELS], 0
        )
        strays = np.array([1, _ANY_MASS[0], np.square(_ANY_MASS).sum()]) * _ANYWHERE / sums[0].size
        count, first, second = sums + strays[:, None, None]
        spread = np.sqrt(second / count - np.square(first / count) + _SCATTER[2] ** 2)
        planes.append(np.stack([np.log(count), first / count, spread], axis=-1))
    return HrDiagram(ends, np.stack(planes, axis=2).astype(np.float32))


@dataclass(frozen=True)
class Mix:
    """A population. By default, that of the paper's test sets.

    `giants` is the share of all the stars that are under 5250 K and log g 4; it comes out of the
    K stars'.
    """

    giants: float = 0.02
    hottest: float = 10_000
    feh: Distribution = MOCK_FEH
    av: Distribution = MOCK_AV

    def _kinds(self, teff: Array, logg: Array) -> Mapping[str, tuple[float, Mask]]:
        is_giant, total = (teff < TYPES["G"]) & (logg < 4), sum(PAPER_SHARES.values())
        kinds = {
            name: (PAPER_SHARES[name] / total - self.giants * (name == "K"), rows & ~is_giant)
            for name, rows in spectral_types(teff).items()
        }
        return kinds | {"giants": (self.giants, is_giant)}

    def draw(
        self, tracks: Tracks, domain: Domain, count: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        """The emulator's labels and `bolometric`, the absolute magnitude, in random order."""
        trials = max(100 * count, _TABLE_DRAWS)
        feh = self.feh.quantile(rng.random(trials))
        stars, weight = _evolved(tracks, rng.random((trials, 2)), feh)
        feh, weight = feh[weight > 0], weight[weight > 0]
        log_teff, logg, log_mass = stars + _SCATTER[:, None] * rng.standard_normal(stars.shape)
        teff, av = np.exp(log_teff), self.av.quantile(rng.random(len(feh)))
        values = {"teff": teff, "logg": logg, "feh": feh, "afe": usual_alpha(feh), "av": av}
        values |= {"rv": np.full(len(feh), USUAL_RV)}
        weight *= domain.contains(values) & (teff < self.hottest)
        values["bolometric"] = bolometric_magnitude(teff, logg, log_mass)
        weight *= np.exp(mock_log_weight(10 ** (0.4 * (SUN_BOLOMETRIC - values["bolometric"]))))
        every = self._kinds(teff, logg).values()
        if not (present := [(share, rows) for share, rows in every if weight[rows].any()]):
            raise StarsweepError("the tracks have no stars inside the BP/RP domain; widen it")
        # Kinds of star that the domain leaves out give their shares to the others.
        shares, kinds = zip(*present, strict=True)
        total = sum(shares) / sum(share for share, _ in every)
        counts = np.diff(np.round(count * np.cumsum([0, *shares]) / total)).astype(int)
        chosen = [
            rng.choice(len(weight), each, p=weight * rows / weight[rows].sum())
            for each, rows in zip(counts, kinds, strict=True)
        ]
        order = rng.permutation(np.concatenate(chosen))
        return {name: each[order] for name, each in values.items()}
