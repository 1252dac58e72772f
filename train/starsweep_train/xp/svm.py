"""Support-vector regressions from a noisy spectrum to its labels, for one level of noise."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from starsweep.arrays import Array
from starsweep_grids.xp.recipe import SvmRecipe

HELD_OUT = 0.25  # stars for the search's scores and for the errors, for each that is trained on
NEARBY, KERNEL_POWER = 0.4, 4  # the reach of the errors' average, in the labels' spreads
_SOFTENING = 12.0  # σ of a band, below which its counts are not taken as a logarithm
_NOVEL = 3.0  # times the squared distance that nearly every held-out star is within


class Examples(NamedTuple):
    """Counts (n, bands) that sum to 1, with and without noise; ln Teff, log g, [Fe/H] and Av."""

    noisy: Array
    clean: Array
    labels: Array


class Choice(NamedTuple):
    components: int
    penalty: float
    gamma: float
    epsilon: float


@dataclass(frozen=True)
class Features:
    """Principal components of asinh(counts / softening), the clearest of noise first."""

    softening: Array
    centre: Array
    axes: Array  # (bands, components)

    @classmethod
    def of(cls, examples: Examples, count: int) -> Features:
        softening = _SOFTENING * 1.48 * np.median(np.abs(examples.noisy - examples.clean), axis=0)
        noisy, clean = (np.arcsinh(each / softening) for each in examples[:2])
        noise = np.cov(noisy - clean, rowvar=False)
        noise += 0.02 * np.diag(np.diag(noise))
        ratio, axes = eigh(np.cov(clean, rowvar=False), noise)
        ratio, axes = ratio[::-1][:count].clip(0), axes[:, ::-1][:, :count]
        # Of about unit spread, times the share of it that is signal; the clearest count for more.
        return cls(softening, noisy.mean(axis=0), axes * ratio / (1 + ratio) ** 1.4)

    def __call__(self, counts: Array) -> Array:
        return np.asarray((np.arcsinh(counts / self.softening) - self.centre) @ self.axes)


@dataclass(frozen=True)
class Regressions:
    """Label k is Σ `dual`[k] exp(−|`scales`[k] (x − `vectors`)|²) + `intercept`[k].

    Its error is a mean of `misses`, weighted by how near their `anchors` are to the estimate.
    """

    features: Features
    choices: list[Choice]
    vectors: Array  # (support, components), shared by the labels
    scales: Array  # (4, components)
    dual: Array  # (4, support)
    intercept: Array
    spread: Array  # (4,), of the labels
    anchors: Array  # (held out, 4): scikit-learn's estimates of the held-out stars
    misses: Array  # (held out, 4), scaled so that 68% of stars are within their errors
    holdout: Array  # (4,), the mean absolute residuals
    usual_distance: float  # squared, past which a star is unlike any of `vectors`


def _fitted(kernel: Array, target: Array, choice: Choice) -> Any:
    from sklearn.svm import SVR

    machine = SVR(kernel="precomputed", C=choice.penalty, epsilon=choice.epsilon, tol=0.01)
    return machine.fit(kernel, target)


def _kernel(points: Array, others: Array, scales: Array) -> Array:
    first, second = points * scales, others * scales
    exponent = 2 * first @ second.T
    exponent -= np.square(first).sum(axis=1)[:, None]
    exponent -= np.square(second).sum(axis=1)
    return np.asarray(np.exp(exponent, out=exponent))


def _scales(points: Array, components: int, gamma: float) -> Array:
    is_used = np.arange(points.shape[1]) < components
    return np.asarray(is_used * np.sqrt(gamma / points[:, :components].var(axis=0).sum()))


def _search(points: Array, targets: Array, held: slice, recipe: SvmRecipe) -> list[Choice]:
    """For each label, what gives the least mean absolute residual when trained on a few stars."""
    few, scores = points[: min(recipe.search_count, recipe.count)], {}
    for components, gamma in product(recipe.components, recipe.gammas):
        scales = _scales(points, components, gamma)
        own, other = _kernel(few, few, scales), _kernel(points[held], few, scales)
        for penalty, epsilon in product(recipe.penalties, recipe.epsilons):
            choice = Choice(components, penalty, gamma, epsilon)
            found = [_fitted(own, each[: len(few)], choice).predict(other) for each in targets.T]
            scores[choice] = np.abs(np.transpose(found) - targets[held]).mean(axis=0)
    return [list(scores)[index] for index in np.argmin(list(scores.values()), axis=0)]


def _honest_misses(estimates: Array, misses: Array) -> Array:
    """Scaled so that a star's neighbours, without itself, give an error that holds 68% of them."""
    weights = (1 + cdist(estimates, estimates, "sqeuclidean") / NEARBY**2) ** -KERNEL_POWER
    np.fill_diagonal(weights, 0)
    expected = weights @ misses / weights.sum(axis=1, keepdims=True)
    return np.asarray(misses * np.quantile(misses / expected, 0.683, axis=0))


def train_regressions(examples: Examples, recipe: SvmRecipe) -> Regressions:
    """On the first `recipe.count` examples. The rest are held out."""
    known, held = slice(recipe.count), slice(recipe.count, None)
    features = Features.of(Examples(*(each[known] for each in examples)), max(recipe.components))
    points, centre, spread = (
        features(examples.noisy),
        *(f(examples.labels, 0) for f in (np.mean, np.std)),
    )
    points[known] = points[known].astype(np.float16)  # as they are stored
    targets = (examples.labels - centre) / spread
    choices = _search(points, targets, held, recipe)
    scales = np.array([_scales(points, choice.components, choice.gamma) for choice in choices])
    dual, intercept, estimates = np.zeros((len(choices), recipe.count)), [], []
    for label, choice in enumerate(choices):
        kernel = _kernel(points, points[known], scales[label])
        machine = _fitted(kernel[known], targets[known, label], choice)
        dual[label, machine.support_] = machine.dual_coef_[0] * spread[label]
        intercept.append(machine.intercept_[0] * spread[label] + centre[label])
        estimates.append(machine.predict(kernel[held]) * spread[label] + centre[label])
    anchors, is_support = np.transpose(estimates), dual.any(axis=0)
    vectors, misses = points[known][is_support], np.abs(anchors - examples.labels[held])
    nearest = cdist(points[held], vectors, "sqeuclidean").min(axis=1)
    return Regressions(
        features=features,
        choices=choices,
        vectors=vectors,
        scales=scales,
        dual=dual[:, is_support],
        intercept=np.array(intercept),
        spread=spread,
        anchors=anchors,
        misses=_honest_misses(anchors / spread, misses),
        holdout=misses.mean(axis=0),
        usual_distance=_NOVEL * float(np.quantile(nearest, 0.995)),
    )
