"""The default sampler: nested sampling finds the posterior, and importance sampling weighs it.

Nested sampling alone leaves an error of some 0.3 in ln Z and in the ln of each mode's weight. So
its samples train a mixture (Cappé et al. 2008, Statistics and Computing 18, 447), and the result
is made of fresh, independent draws from that mixture, weighted by the likelihood.
"""

import numpy as np

from starsweep.arrays import Array
from starsweep.samplers.mixture import Mixture
from starsweep.samplers.nested import nested_sample
from starsweep.samplers.samples import LogLikelihood, Samples

_BATCH = 4096
_COMPONENTS = 12
_TRAINING_POINTS = 3000
_MOST_ROUNDS = 12


def _draw(
    log_likelihood: LogLikelihood, proposal: Mixture, rng: np.random.Generator
) -> tuple[Array, Array]:
    points = proposal.draw(_BATCH, rng)
    log_prior = -0.5 * (np.einsum("nd,nd->n", points, points) + points.shape[1] * np.log(2 * np.pi))
    return points, log_prior + log_likelihood(points) - proposal.log_density(points)


def _weigh(
    log_likelihood: LogLikelihood,
    proposal: Mixture,
    ess: float,
    most_batches: int,
    rng: np.random.Generator,
) -> Samples:
    """Draw until there are `ess` effective samples, or until that looks out of reach."""
    batches = []
    while True:
        batches.append(_draw(log_likelihood, proposal, rng))
        samples = Samples.from_importance(*map(np.concatenate, zip(*batches, strict=True)))
        if samples.ess >= ess or len(batches) * ess / samples.ess > most_batches:
            return samples


def _training_set(runs: list[Samples], rng: np.random.Generator) -> Samples:
    """All runs in one. Weights are capped, so that no one point captures a component."""
    capped = [np.minimum(run.weights, 10 / len(run.weights) ** 0.75) for run in runs]
    weights = np.concatenate([each / (each @ each) * each.sum() for each in capped])
    points = np.vstack([run.points for run in runs])
    return Samples(points, weights / weights.sum(), 0.0, 0.0).thinned(_TRAINING_POINTS, rng)


def batch_sample(
    log_likelihood: LogLikelihood,
    dimensions: int,
    rng: np.random.Generator,
    *,
    live: int = 800,
    steps: int = 10,
    ess: float = 2000,
) -> Samples:
    """Sample until there are `ess` effective samples; a hard target may end with fewer."""
    runs = [nested_sample(log_likelihood, dimensions, rng, live=live, steps=steps)]
    training = _training_set(runs, rng)
    mixture = Mixture.seed(training.points, training.weights, _COMPONENTS, rng)
    for round_number in range(_MOST_ROUNDS):
        mixture = mixture.fitted(training.points, training.weights, 10 if round_number else 20)
        # The first mixture has seen only correlated points, so it never has the last word.
        most_batches = int(np.ceil(ess / 2000) * 2 * round_number)
        runs.append(_weigh(log_likelihood, mixture.guarded(), ess, most_batches, rng))
        if round_number and runs[-1].ess >= ess:
            return runs[-1]
        training = _training_set(runs, rng)
    return max(runs[-3:], key=lambda run: run.ess)
