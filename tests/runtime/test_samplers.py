"""Analytic targets in ten dimensions, under a standard normal prior."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from starsweep.samplers.batch import batch_sample
from starsweep.samplers.mixture import Hint, Mixture
from starsweep.samplers.nested import nested_sample
from starsweep.samplers.reference import dynesty_sample
from starsweep.samplers.samples import NoSupportError, Samples

DIMENSIONS = 10
SEEDS = range(20)
LOG_Z = -7.5


class Target(NamedTuple):
    log_posterior: object
    mean: np.ndarray
    variance: np.ndarray

    def log_likelihood(self, points):
        return LOG_Z + self.log_posterior(points) - stats.norm.logpdf(points).sum(axis=1)


def correlated_gaussian():
    widths = np.geomspace(0.02, 0.2, DIMENSIONS)
    covariance = np.outer(widths, widths) * (0.9 + 0.1 * np.eye(DIMENSIONS))
    mean = np.linspace(-1, 1, DIMENSIONS)
    return Target(stats.multivariate_normal(mean, covariance).logpdf, mean, widths**2)


def curved_ridge():
    """x₁ follows a parabola in x₀, within a twelfth of its own spread."""
    widths = np.array([0.4, 0.02, *[0.15] * (DIMENSIONS - 2)])

    def log_posterior(points):
        straight = points.copy()
        straight[:, 1] -= points[:, 0] ** 2
        return stats.norm.logpdf(straight, scale=widths).sum(axis=1)

    second = np.eye(DIMENSIONS)[1]
    return Target(log_posterior, second * 0.4**2, widths**2 + second * 2 * 0.4**4)


def two_modes():
    shares, centres, widths = np.array([0.3, 0.7]), np.array([-0.5, 0.4]), np.array([0.08, 0.11])

    def log_posterior(points):
        each = stats.norm.logpdf(points[..., None], centres, widths).sum(axis=1) + np.log(shares)
        return np.logaddexp(*each.T)

    mean = shares @ centres
    variance = shares @ (widths**2 + centres**2) - mean**2
    return Target(log_posterior, np.full(DIMENSIONS, mean), np.full(DIMENSIONS, variance))


TARGETS = [correlated_gaussian, curved_ridge, two_modes]


def misses(samples, target):
    """Errors in ln Z, in the means (in σ) and in the variances (relative)."""
    mean = samples.weights @ samples.points
    variance = samples.weights @ (samples.points - target.mean) ** 2
    return np.r_[
        samples.log_z - LOG_Z,
        (mean - target.mean) / np.sqrt(target.variance),
        variance / target.variance - 1,
    ]


def assert_unbiased(errors):
    """No column's mean is off zero, at 1% over all columns."""
    assert stats.ttest_1samp(errors, 0).pvalue.min() > 0.01 / errors.shape[1]


@pytest.mark.statistical
@pytest.mark.parametrize("make_target", TARGETS)
def test_evidence_and_moments_are_unbiased_over_twenty_seeds(make_target):
    target = make_target()
    runs = [
        batch_sample(target.log_likelihood, DIMENSIONS, np.random.default_rng(seed))
        for seed in SEEDS
    ]
    errors = np.array([misses(run, target) for run in runs])
    assert_unbiased(errors)
    assert np.abs(errors[:, : DIMENSIONS + 1]).max() < 0.1
    assert np.abs(errors[:, DIMENSIONS + 1 :]).mean() < 0.05
    assert np.sqrt(np.mean(errors[:, 0] ** 2)) < 1.5 * np.mean([run.log_z_error for run in runs])
    assert min(run.ess for run in runs) >= 2000


@pytest.mark.statistical
@pytest.mark.parametrize("make_target", TARGETS)
def test_the_nested_stage_alone_is_unbiased_given_enough_steps(make_target):
    target = make_target()
    runs = [
        nested_sample(
            target.log_likelihood, DIMENSIONS, np.random.default_rng(seed), live=400, steps=30
        ).samples()
        for seed in SEEDS
    ]
    assert_unbiased(np.array([misses(run, target) for run in runs]))


def test_plateau_with_an_impossible_region():
    def steps(points):
        return np.select([points[:, 0] > 2, points[:, 0] > 0.5], [3.0, 0.0], -np.inf)

    expected = np.log(np.exp(3) * stats.norm.sf(2) + stats.norm.cdf(2) - stats.norm.cdf(0.5))
    assert batch_sample(steps, 2, np.random.default_rng(0)).log_z == pytest.approx(
        expected, abs=0.06
    )


def test_an_impossible_target_is_refused():
    with pytest.raises(NoSupportError):
        batch_sample(lambda points: np.full(len(points), -np.inf), 3, np.random.default_rng(0))


def test_dynesty_gives_an_analytic_evidence():
    def log_likelihood(points):
        return -0.5 * (np.square(points[:, 0] - 1) + np.square(points[:, 1])) / 0.25

    samples = dynesty_sample(log_likelihood, 2, np.random.default_rng(0), live=150, dlogz=0.5)
    assert samples.log_z == pytest.approx(np.log(0.2) - 0.4, abs=3 * samples.log_z_error)
    assert samples.weights @ samples.points[:, 0] == pytest.approx(0.8, abs=0.1)


def test_the_mixture_draws_from_the_density_that_it_states():
    rng = np.random.default_rng(1)
    points = rng.normal(size=(3000, 3))
    points[:, 2] = np.sin(2 * points[:, 0]) + 0.05 * points[:, 2]
    hint = Hint(2, lambda leading: np.sin(2 * leading[:, :1]))
    drawn, log_density = Mixture.fit(hint, points, np.ones(3000), 4, rng).draw(40_000, rng)
    straight = np.column_stack([drawn[:, :2], drawn[:, 2] - np.sin(2 * drawn[:, 0])])
    ratios = np.exp(stats.norm.logpdf(straight, scale=[1, 1, 0.05]).sum(axis=1) - log_density)
    assert ratios.mean() == pytest.approx(1, abs=0.01)
    assert ratios.std() < 0.5


def test_thinning_and_reweighting_keep_the_distribution():
    rng = np.random.default_rng(2)
    points = rng.normal(size=(50_000, 1))
    shifted = Samples.from_importance(points, points[:, 0]).thinned(5000, rng)
    assert len(np.unique(shifted.points)) == 5000
    assert shifted.weights @ shifted.points[:, 0] == pytest.approx(1, abs=0.05)
    back = shifted.reweighted(-0.5 * shifted.points[:, 0])
    assert back.weights @ back.points[:, 0] == pytest.approx(0.5, abs=0.05)
    assert back.log_z == pytest.approx(0.125, abs=3 * back.log_z_error)


def test_a_smaller_thinning_begins_a_larger_one():
    rng = np.random.default_rng(3)
    points = rng.normal(size=(2000, 1))
    first = Samples.from_importance(points, points[:, 0]).ranked(rng)
    np.testing.assert_array_equal(first(300).points, first(900).points[:300])
    np.testing.assert_allclose(first(5000).weights @ first(5000).points, 1, atol=0.15)
