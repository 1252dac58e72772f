"""The default sampler: nested sampling finds the posterior, and importance sampling weighs it.

Nested sampling alone leaves an error of some 0.3 in ln Z and in the ln of each mode's weight. So
its samples train a mixture (Cappé et al. 2008, Statistics and Computing 18, 447), and the result
is made of fresh, independent draws from that mixture, weighted by the likelihood.
"""

import numpy as np

from starsweep.arrays import Array
from starsweep.samplers.mixture import Hint, Mixture
from starsweep.samplers.nested import nested_sample
from starsweep.samplers.samples import LogLikelihood, Samples
from starsweep.samplers.umbrella import tail_excess

_BATCH = 2048
_COMPONENTS = 20
_TRAINING_POINTS = 2500
_LIVE = 800
# A walk needs more steps where more of the coordinates are far from Gaussian.
_FEWEST_STEPS, _STEPS_PER_LEADING = 4, 0.6
_NESTED_WORTH = 0.05  # of an independent sample, for each of the nested stage's
# A flatter posterior, which reaches further along ridges, is always part of the training.
_BROAD_POWER, _BROAD_SHARE = 0.25, 0.2
# The most batches in each round, for each 2,000 effective samples that are asked for.
_BUDGETS: tuple[int, ...] = (0, 8, 16, 32, 48, 64, 96, 128)
_TRAINING_SHARE = 0.25


def _draw(
    log_likelihood: LogLikelihood, proposal: Mixture, rng: np.random.Generator
) -> tuple[Array, Array]:
    points, log_density = proposal.draw(_BATCH, rng)
    log_prior = -0.5 * (np.einsum("nd,nd->n", points, points) + points.shape[1] * np.log(2 * np.pi))
    return points, log_prior + log_likelihood(points) - log_density


def _weigh(
    log_likelihood: LogLikelihood,
    proposal: Mixture,
    ess: float,
    budget: float,
    rng: np.random.Generator,
) -> Samples:
    """Draw until there are `ess` effective samples, or until that looks beyond the budget."""
    points, log_ratios = [], np.empty(0)
    while True:
        new_points, new_ratios = _draw(log_likelihood, proposal, rng)
        points.append(new_points)
        log_ratios = np.append(log_ratios, new_ratios)
        reached = Samples.from_importance(log_ratios, log_ratios).ess
        hopeless = len(points) * ess / reached > budget and len(points) >= _TRAINING_SHARE * budget
        if hopeless or not reached < ess:
            return Samples.from_importance(np.vstack(points), log_ratios)


def _capped(weights: Array) -> Array:
    """So that no one point captures a component (Ionides 2008)."""
    return np.asarray(np.minimum(weights, weights.sum() * len(weights) ** -0.5))


def _lesson(
    run: Samples, worth: float, hint: Hint, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Points to train on, with weights that sum to their effective number."""
    weights = _capped(_capped(run.weights))
    weights = _capped(weights * tail_excess(run.points[:, : hint.leading], weights))
    lesson = Samples(run.points, weights / weights.sum(), 0.0, 0.0)
    kept = lesson.thinned(_TRAINING_POINTS, rng)
    return kept.points, kept.weights * (worth * lesson.ess)


def batch_sample(
    log_likelihood: LogLikelihood,
    dimensions: int,
    rng: np.random.Generator,
    *,
    hint: Hint | None = None,
    live: int | None = None,
    ess: float = 2000,
    guide: Samples | None = None,
) -> Samples:
    """Sample until there are `ess` effective samples; a hard target may end with fewer.

    A `guide`, made of independent samples of much the same posterior, saves the nested stage.
    """
    hint = hint or Hint(dimensions)
    if guide:
        lessons, budgets, broad = [_lesson(guide, 1.0, hint, rng)], _BUDGETS[1:], None
    else:
        steps = max(_FEWEST_STEPS, round(_STEPS_PER_LEADING * hint.leading))
        nested = nested_sample(log_likelihood, dimensions, rng, live=live or _LIVE, steps=steps)
        lessons, budgets = [_lesson(nested.samples(), _NESTED_WORTH, hint, rng)], _BUDGETS
        broad = _lesson(nested.samples(_BROAD_POWER), 1.0, hint, rng)
    best = None
    for budget in budgets:
        points, weights = map(np.concatenate, zip(*lessons, strict=True))
        if broad:
            scale = _BROAD_SHARE * weights.sum() / broad[1].sum()
            points, weights = np.vstack([points, broad[0]]), np.append(weights, scale * broad[1])
        seen = Samples(points, weights / weights.sum(), 0.0, 0.0).thinned(_TRAINING_POINTS, rng)
        mixture = Mixture.fit(hint, seen.points, seen.weights * weights.sum(), _COMPONENTS, rng)
        run = _weigh(log_likelihood, mixture, ess, budget * max(ess / 2000, 1), rng)
        # The first mixture has seen only correlated points, so it never has the last word.
        if budget and (best is None or run.ess > best.ess):
            best = run
            if run.ess >= ess:
                break
        lessons.append(_lesson(run, 1.0, hint, rng))
    assert best
    return best
