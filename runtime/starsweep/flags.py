"""Warnings about a fit, each a word with perhaps a quantity after a colon."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from starsweep.arrays import Array
from starsweep.likelihood.term import is_improbable
from starsweep.posterior import weighted_quantiles
from starsweep.priors.galaxy import YOUNGEST
from starsweep.problem import Problem
from starsweep.solving import Solution
from starsweep.state import State

_MEANINGS = {
    "poor_fit": "the models cannot explain these data, so the errors may not hold",
    "no_lines": "no lines were found, so the spectrum says little",
    "prior_edge": "the posterior lies against the end of the prior",
    "grid_edge": "the posterior lies against the end of the models, and the star may be beyond",
    "too_cool": "the line list fails on stars this cool, so the star is outside the models",
    "multimodal": "there are several solutions; look at the corner plot",
    "few_samples": "the sampler did not reach the sample size that was asked for",
    "rejected_band": "it disagrees with the other bands, so its error was widened",
    "partial_xp": "much of this side of the BP/RP spectrum is missing",
    "disagreement": "another of the BP/RP methods finds a far different value",
    "binary": "the evidence prefers two stars to one",
}
# No star lies beyond these limits.
_NATURAL = {("av", 0.0), ("vbroad", 0.0), ("distance", 0.0), ("mass_ratio", 1.0), ("age", YOUNGEST)}
# The median's distance from an edge, over the 16th to 84th percentile range: 0.74 for a flat
# posterior, 0.56 for half a Gaussian and 0.42 for an exponential.
_AGAINST = 0.6
_OWN = {"teff", "logg"}  # The stars of a binary share every other label.
_LEAST_MODE, _DEEPEST_SADDLE = 0.05, 0.4


def explain(flag: str) -> str:
    return _MEANINGS[flag.partition(":")[0]]


def _is_against(gap: Array, weights: Array) -> bool:
    """Whether a posterior peaks at an edge, given each sample's distance from it."""
    low, median, high = weighted_quantiles(np.abs(gap), weights)
    # A long tail away from the edge must not pass for a pile at it.
    return bool(median < _AGAINST * (high - low) and low < 0.33 * median)


def _limits(problem: Problem, state: State) -> Iterator[tuple[str, str, Array, Sequence[Any]]]:
    """A kind of flag, a quantity, its samples, and its two limits, which may differ by sample."""
    parameters = problem.parameters
    for name in parameters.reported:
        if name in parameters.priors:
            yield "prior_edge", name, state[name], parameters.priors[name].support
        if name in parameters.free:
            yield "grid_edge", name, state[name], parameters.model_limits[name]
    for term in problem.terms:
        for domain, labels, suffix in term.domains(state):
            for name, ends in domain.ranges.items():
                outline = domain.logg_limits(labels["teff"]) if name == "logg" else ends
                yield "grid_edge", name + suffix if name in _OWN else name, labels[name], outline


def _edges(problem: Problem, state: State, weights: Array) -> Iterator[str]:
    for kind, name, values, ends in _limits(problem, state):
        for end in ends if np.ptp(values) else ():
            natural = np.ndim(end) == 0 and (name, end) in _NATURAL
            if np.isfinite(end).all() and not natural and _is_against(values - end, weights):
                yield f"{kind}:{name.removesuffix('_initial')}"


def has_several_modes(values: Array, weights: Array) -> bool:
    """Whether a deep valley parts the samples, with a fair share of the weight on each side."""
    counts, _ = np.histogram(
        values, 60, tuple(weighted_quantiles(values, weights, (0.001, 0.999))), weights=weights
    )
    density, below = gaussian_filter1d(counts, 1.2), np.cumsum(counts)
    lower_peak = np.minimum(
        np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
    )
    parted = (below > _LEAST_MODE) & (below < 1 - _LEAST_MODE)
    return bool(np.any(parted & (density < _DEEPEST_SADDLE * lower_peak)))


def _strains_model_error(problem: Problem, state: State, weights: Array) -> bool:
    """Whether the data agree only by taking the models to be more wrong than they should be."""
    pulls = [weights @ state[name] for name in problem.parameters.free if name.endswith("_error")]
    return bool(pulls) and is_improbable(float(np.square(pulls).sum()), len(pulls))


def find_flags(problem: Problem, solution: Solution, best: State, ess: float) -> list[str]:
    """`best` is the sample of highest likelihood, and `ess` the sample size that was asked for."""
    state, weights = solution.state, solution.samples.weights
    flags = [f"poor_fit:{term.name}" for term in problem.terms if term.fits_poorly(best)]
    if _strains_model_error(problem, state, weights):
        flags.append("poor_fit:tension")
    if problem.analysis:
        searches = zip(problem.observations.spectra, problem.analysis.searches, strict=True)
        lacking = [f"no_lines:spectrum{tag}" for tag, each in searches if not each.found_lines]
        flags += lacking if problem.analysis.found_lines else ["no_lines"]
    if problem.analysis and weights @ state["teff"] < problem.model.discrepancy.card.coolest:
        flags.append("too_cool")
    flags += _edges(problem, state, weights)
    telling = {"eep", "logg"} & set(problem.parameters.reported)
    if any(has_several_modes(state[name], weights) for name in telling):
        flags.append("multimodal")
    if solution.samples.ess < 0.5 * ess:
        flags.append("few_samples")
    return list(dict.fromkeys(flags))
