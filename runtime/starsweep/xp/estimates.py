"""What each method gives for a batch of stars."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Self

import numpy as np

from starsweep.arrays import Array, Mask
from starsweep.flags import has_several_modes
from starsweep.xp.aeneas import SAMPLED
from starsweep.xp.comparison import Forward, Spectra
from starsweep.xp.ilium import POOR_FIT, Fit
from starsweep.xp.labels import COORDINATES, ESTIMATED
from starsweep.xp.newton import Space
from starsweep.xp.priors import DERIVED

_PERCENTILES = np.array([0.15866, 0.5, 0.84134])
_SIGMAS = np.array([-1.0, 0.0, 1.0])
_TENSION, _DISAGREEMENT = 6.0, 4.0  # σ
_FEWEST_SAMPLES = 40
# A posterior this wide may be two: in ln Teff, and in log g.
_WIDE = {"teff": 0.15, "logg": 0.8}
_AGAINST, _PILED = 0.6, 0.33  # as for a fit's own flags


@dataclass
class Estimates:
    """Each array has a row for each star. NaN is an empty cell."""

    quantiles: dict[str, Array]  # (n, 3): the 16th, 50th and 84th percentiles
    flags: dict[str, Mask] = field(default_factory=dict)
    extras: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of_gaussians(cls, names: list[str], quantiles: Array) -> Self:
        """`quantiles` (n, 3, names) are of coordinates, so of ln Teff."""
        each = dict(zip(names, quantiles.transpose(2, 0, 1), strict=True))
        return cls({name: np.exp(x) if name == "teff" else x for name, x in each.items()})

    def add_fit(self, fit: Fit, names: list[str], covariance: Array) -> None:
        self.flags["poor_fit:xp"] = fit.chi_square > POOR_FIT * fit.freedom
        self.extras |= {"chi_square": fit.chi_square, "degrees_of_freedom": fit.freedom}
        sigma = np.sqrt(np.einsum("nii->ni", covariance)) + 1e-30
        for (i, first), (j, second) in combinations(enumerate(names), 2):
            correlation = covariance[:, i, j] / sigma[:, i] / sigma[:, j]
            self.extras[f"correlation_{first}_{second}"] = correlation

    def flag_edge(self, name: str, kind: str, stars: Mask) -> None:
        self.flags[f"{kind}:{name}"] = self.flags.get(f"{kind}:{name}", False) | stars


def _limits(space: Space, medians: Mapping[str, Array]) -> Iterator[tuple[str, str, Array]]:
    """A free label, the kind of one of its limits, and that limit for each star."""
    teff = medians["teff"] if "teff" in medians else np.exp(space.low[:1])
    for axis in space.free:
        name = COORDINATES[axis]
        own = np.array([space.low[axis], space.high[axis]])
        own = np.exp(own) if name == "teff" else own
        grid = space.domain.logg_limits(teff) if name == "logg" else space.domain.ranges[name]
        for end, outer, whole in zip(own, grid, space.domain.ranges[name], strict=True):
            if not np.isclose(end, whole):
                yield name, "prior_edge", end
            elif (name, whole) != ("av", 0):  # real stars do gather there
                yield name, "grid_edge", np.asarray(outer)


def from_ilium(fit: Fit, space: Space) -> Estimates:
    free, points = space.free, fit.best.points
    covariance = np.linalg.inv(fit.best.curvature[:, 0])
    sigma = np.sqrt(np.einsum("nii->ni", covariance))
    low, high = (end[..., free] for end in space.limits(points))
    quantiles = np.clip(points[..., free] + _SIGMAS[:, None] * sigma[:, None], low, high)
    found = Estimates.of_gaussians(names := [COORDINATES[axis] for axis in free], quantiles)
    found.add_fit(fit, names, covariance)
    medians = {name: each[:, 1] for name, each in found.quantiles.items()}
    for name, kind, end in _limits(space, medians):
        found.flag_edge(name, kind, np.isclose(medians[name], end, rtol=1e-4, atol=1e-3))
    # A prior may hold log g where the models have no such star.
    found.flag_edge("logg", "grid_edge", ~space.contains(points)[:, 0])
    return found


def _several_modes(samples: Mapping[str, Array], quantiles: Mapping[str, Array]) -> Mask:
    found = np.zeros(len(samples["teff"]), bool)
    weights = np.full(samples["teff"].shape[1], 1 / samples["teff"].shape[1])
    for name in _WIDE.keys() & quantiles.keys():
        ends = np.log(quantiles[name]) if name == "teff" else quantiles[name]
        for star in np.flatnonzero(ends[:, 2] - ends[:, 0] > _WIDE[name]):
            found[star] |= has_several_modes(samples[name][star].astype(float), weights)
    return found


def from_aeneas(chains: Array, fit: Fit, space: Space, has_parallax: Mask) -> Estimates:
    """`chains` has the shape (n, rounds, chains, `SAMPLED`)."""
    count, rounds, width, _ = chains.shape
    flat = np.ascontiguousarray(chains.reshape(count, -1, len(SAMPLED)).transpose(2, 0, 1))
    samples = dict(zip(SAMPLED, flat, strict=True))
    ranked = np.sort(flat)[..., (_PERCENTILES * rounds * width).astype(int)].astype(float)
    every = dict(zip(SAMPLED, ranked, strict=True))
    names = [COORDINATES[axis] for axis in space.free]
    found = Estimates({name: every[name] for name in names})
    found.quantiles |= {n: np.where(has_parallax[:, None], every[n], np.nan) for n in DERIVED}
    centred = flat[space.free].transpose(1, 0, 2).astype(float)
    centred -= centred.mean(axis=2, keepdims=True)
    found.add_fit(fit, names, centred @ centred.transpose(0, 2, 1) / centred.shape[2])
    # A chain's mean scatters as its share of the independent samples would.
    between = centred.reshape(count, -1, rounds, width).mean(axis=2).var(axis=2)
    found.extras["ess"] = width * (centred.var(axis=2) / (between + 1e-30)).min(axis=1)
    distinct = np.count_nonzero(np.diff(np.sort(flat[space.free[0]])), axis=1)
    found.flags["few_samples"] = np.minimum(found.extras["ess"], distinct) < _FEWEST_SAMPLES
    # The parallax may also have dragged the star away from its spectrum.
    dragged = every["chi_square"][:, 0] > POOR_FIT * fit.freedom
    found.flags["poor_fit:tension"] = dragged | (np.abs(every["tension"][:, 1]) > _TENSION)
    found.flags["multimodal"] = _several_modes(samples, found.quantiles)
    for name, kind, end in _limits(space, {"teff": every["teff"][:, 1]}):
        near, middle, far = np.sort(np.abs(every[name].T - end), axis=0)
        found.flag_edge(name, kind, (middle <= _AGAINST * (far - near)) & (near <= _PILED * middle))
    return found


def from_svm(forward: Forward, spectra: Spectra) -> Estimates:
    """Each star goes to the regressions whose training stars had the nearest noise.

    One that lacks any band is left NaN.
    """
    cards = [c for c in forward.models.manifest.svms if c.is_for_real_stars == forward.is_real]
    noise = np.log(np.abs(spectra.noise.sum(axis=(1, 2))) + 1e-30) / 2
    nearest = np.abs(noise[:, None] - np.log([card.noise for card in cards])).argmin(axis=1)
    nearest[~spectra.valid.all(axis=1)] = -1
    quantiles = np.full((len(noise), 3, len(ESTIMATED)), np.nan)
    is_novel, is_outside = np.zeros(len(noise), bool), np.zeros((len(noise), len(ESTIMATED)), bool)
    for index in np.setdiff1d(nearest, [-1]):
        stars, card = nearest == index, cards[index]
        feed = {"counts": spectra.counts[stars].astype(np.float32)}
        middle, sigma, novelty = forward.models.svm(card).run(None, feed)
        ends = np.array([card.ranges[name] for name in ESTIMATED]).T
        ends[:, 0] = np.log(ends[:, 0])
        inside = middle.clip(*ends)
        quantiles[stars] = (inside[:, None] + _SIGMAS[:, None] * sigma[:, None]).clip(*ends)
        is_novel[stars], is_outside[stars] = novelty > 1, middle != inside
    found = Estimates.of_gaussians(list(ESTIMATED), quantiles)
    found.flags["poor_fit:xp"] = is_novel
    is_outside[:, 3] &= quantiles[:, 1, 3] > 0
    for name, stars in zip(ESTIMATED, is_outside.T, strict=True):
        found.flag_edge(name, "grid_edge", stars)
    return found


def combined(chosen: Estimates, others: dict[str, Estimates]) -> Estimates:
    """`chosen`, with the others' medians beside it and a flag wherever one is far from it."""
    for name in (name for name in ESTIMATED if name in chosen.quantiles):
        low, middle, high = chosen.quantiles[name].T
        apart = np.zeros(len(middle), bool)
        for method, other in others.items():
            lower, median, upper = other.quantiles[name].T
            chosen.extras[f"{name}_{method}"] = median
            # Each interval's half that faces the other.
            facing = np.where(
                median > middle, [high - middle, median - lower], [middle - low, upper - median]
            )
            apart |= np.abs(median - middle) > _DISAGREEMENT * np.hypot(*facing)
        chosen.flags[f"disagreement:{name}"] = apart
    return chosen
