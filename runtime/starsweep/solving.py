"""Running a sampler on a problem, and making its result exact."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.problem import Problem
from starsweep.samplers.batch import batch_sample
from starsweep.samplers.samples import WALL, NoSupportError, Samples
from starsweep.settings import Settings
from starsweep.state import State
from starsweep.target import Target

_PRIOR_DRAWS, _PRIOR_BATCHES, _ENOUGH_PRIOR_DRAWS = 8192, 6, 50
_KEPT = 6  # the most samples for each effective one that is asked for
_MARGIN = 1.06  # on the samples that a correction seems to need
# Shares of the effective samples that a correction must leave: for more of them to be corrected,
# for the reduced likelihood to count as good, and for them to guide the exact likelihood.
_WORTH_MORE, _GOOD, _WORTH_GUIDING = 0.9, 0.65, 0.03
_SURPLUS = (1.15, 1.4)  # of effective samples, for thinning alone and for a correction too
_FEWEST_GUIDES = 20


@dataclass(frozen=True)
class Solution:
    """The posterior's stars, their samples and exact ln L, and how they were found."""

    state: State
    samples: Samples
    log_likelihood: Array
    method: str


def _prior_mass(target: Target, rng: np.random.Generator) -> Samples:
    """Its evidence is the prior's integral over the models, which normalises the star's."""
    log_prior = np.empty(0)
    for batches in range(1, _PRIOR_BATCHES + 1):
        points = rng.standard_normal((_PRIOR_DRAWS, target.dimensions))
        log_prior = np.append(log_prior, target.log_prior(points))
        if log_prior.max() <= WALL:
            break
        samples = Samples.from_importance(log_prior, log_prior)
        if samples.ess >= _ENOUGH_PRIOR_DRAWS:
            return samples
        if samples.ess * _PRIOR_BATCHES < batches * _ENOUGH_PRIOR_DRAWS / 3:
            break
    try:
        return batch_sample(target.log_prior, target.dimensions, rng, hint=target.hint, ess=300)
    except NoSupportError:
        raise StarsweepError("the priors exclude every star that the models cover") from None


def _sample(target: Target, settings: Settings, rng: np.random.Generator) -> Samples:
    live: dict[str, Any] = {"live": settings.live_points} if settings.live_points else {}
    try:
        if settings.sampler == "dynesty":
            from starsweep.samplers.reference import dynesty_sample

            return dynesty_sample(target, target.dimensions, rng, **live)
        surplus = _SURPLUS[bool(target.shortcuts)]
        return batch_sample(
            target, target.dimensions, rng, hint=target.hint, ess=surplus * settings.ess, **live
        )
    except NoSupportError:
        raise StarsweepError("no star that the priors allow can give these data") from None


def _solution(
    target: Target, samples: Samples, settings: Settings, rng: np.random.Generator, method: str
) -> Solution:
    samples = samples.thinned(_KEPT * settings.ess, rng)
    state, _ = target.trial(samples.points)
    return Solution(state, samples, target.log_likelihood(state), method)


def _corrected(
    rough: Samples, quick: Target, exact: Target, ess: float, rng: np.random.Generator
) -> Solution:
    """Reweigh by the exact likelihood, which is slow, no more of the samples than `ess` needs."""
    first, counts = rough.ranked(rng), np.geomspace(ess, _KEPT * ess, 40).astype(int)
    worth = np.maximum.accumulate([first(count).ess for count in counts])
    log_likelihood, log_ratios, share = np.empty(0), np.empty(0), 1.0
    while True:
        place = np.searchsorted(worth[:-1], _MARGIN * ess / share)
        samples = first(counts[place])
        state, log_weight = exact.trial(samples.points)
        new = slice(len(log_ratios), None)
        log_likelihood = np.append(log_likelihood, exact.log_likelihood(state.take(new)))
        gain = log_weight[new] + log_likelihood[new] - quick(samples.points[new])
        log_ratios = np.append(log_ratios, gain)
        corrected = samples.reweighted(log_ratios)
        share = corrected.ess / worth[place]
        in_reach = worth[place] < worth[-1] and share * worth[-1] > _WORTH_MORE * ess
        if corrected.ess >= ess or not in_reach:
            return Solution(state, corrected, log_likelihood, "reduced likelihood, reweighted")


def _by_shortcuts(
    problem: Problem, settings: Settings, rng: np.random.Generator
) -> Solution | None:
    """Sample the quick likelihood and correct it by the exact one. None if that fails."""
    targets = problem.quick_targets()
    if targets is None:
        return None
    quick, exact = targets
    rough = _sample(quick, settings, rng)
    found = _corrected(rough, quick, exact, settings.ess, rng)
    corrected = found.samples
    if corrected.ess < max(_WORTH_GUIDING * min(rough.ess, settings.ess), _FEWEST_GUIDES):
        return None
    # Where the quick likelihood was as hard to sample, the exact one would do no better.
    if corrected.ess < settings.ess and (
        rough.ess > settings.ess or corrected.ess < _GOOD * rough.ess
    ):
        again = batch_sample(
            exact,
            exact.dimensions,
            rng,
            hint=exact.hint,
            ess=_SURPLUS[0] * settings.ess,
            guide=corrected,
        )
        found = _solution(
            exact, again, settings, rng, "exact likelihood, guided by the reduced one"
        )
    return None if problem.overflows_windows(found.state, found.samples.weights) else found


def _exactly(problem: Problem, settings: Settings, rng: np.random.Generator) -> Solution:
    target = problem.exact_target()
    return _solution(target, _sample(target, settings, rng), settings, rng, "exact likelihood")


def solve(problem: Problem, settings: Settings, rng: np.random.Generator) -> Solution:
    if not problem.parameters.free:
        raise StarsweepError("every parameter is fixed, so there is nothing to fit")
    prior = _prior_mass(problem.prior_target(), rng)
    is_quick = settings.sampler == "batch" and not settings.exact
    solution = _by_shortcuts(problem, settings, rng) if is_quick else None
    solution = solution or _exactly(problem, settings, rng)
    samples = replace(
        solution.samples,
        log_z=solution.samples.log_z - prior.log_z,
        log_z_error=float(np.hypot(solution.samples.log_z_error, prior.log_z_error)),
    )
    return replace(solution, samples=samples)
