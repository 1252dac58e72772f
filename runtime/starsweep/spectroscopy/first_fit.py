"""A least-squares fit of a free atmosphere to a star's spectra.

It sets each pixel's weight, and tells the sampler where to look. A point is an array of ln Teff,
log g, [Fe/H], [α/Fe], microturbulence, broadening (as `width_of`) and a velocity for each spectrum.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from starsweep.arrays import Array
from starsweep.forward.spectra import Component, Spectrograph, vbroad_of, width_of
from starsweep.spectroscopy.continuum import PixelLikelihood, flat_likelihood
from starsweep.spectroscopy.noise import pixel_sigma
from starsweep.spectroscopy.pixels import Pixels
from starsweep.spectroscopy.velocity_search import VelocitySearch

LABELS = ("teff", "logg", "feh", "afe", "vmic")
VMIC, WIDTH, VELOCITIES = 4, 5, 6  # places in a point
_STEPS = (2e-3, 0.01, 0.01, 0.01, 0.02, 0.01, 0.05)
_FIRST_MODEL_ERROR = 0.02
_OUTLINE_STIFFNESS = 100.0  # per dex of log g beyond the domain


def labels_at(points: Array) -> dict[str, Array]:
    return dict(zip(LABELS, points.T, strict=False)) | {"teff": np.exp(points[:, 0])}


@dataclass(frozen=True)
class FirstFit:
    """The best point with its Gaussian covariance, and the tools made for each spectrum."""

    point: Array
    covariance: Array
    spectrographs: list[Spectrograph]
    likelihoods: list[PixelLikelihood]

    def sigma(self, index: int) -> float:
        return float(np.sqrt(self.covariance[index, index]))


class _Problem:
    def __init__(
        self, spectra: list[Pixels], windows: list[tuple[float, float]], vbroad: float
    ) -> None:
        self.spectra = spectra
        self.spectrographs = [Spectrograph(p.emulator, p.wavelength, p.sigma) for p in spectra]
        ranges = np.array([[p.emulator.card.domain.ranges[n] for n in LABELS] for p in spectra])
        shared = np.column_stack([ranges[..., 0].max(axis=0), ranges[..., 1].min(axis=0)])
        shared[0] = np.log(shared[0])
        self.low, self.high = np.array([*shared, (0, width_of(vbroad + 1)), *windows]).T
        self.steps = np.append(_STEPS, [_STEPS[-1]] * (len(spectra) - 1))

    def model(self, index: int, points: Array) -> Array:
        coefficients = self.spectra[index].emulator.coefficients(labels_at(points))
        velocity, vbroad = points[:, VELOCITIES + index], vbroad_of(points[:, WIDTH])
        return self.spectrographs[index](Component(coefficients, velocity, vbroad))

    def restraints(self, points: Array) -> Array:
        """Residuals (k, n) that keep log g in the domain, and what the data leave free in range."""
        labels = labels_at(points)
        limits = self.spectra[0].emulator.card.domain.logg_limits(labels["teff"])
        outside = _OUTLINE_STIFFNESS * (labels["logg"] - np.clip(labels["logg"], *limits))
        return np.vstack([outside, ((points - self.low) / (self.high - self.low) - 0.5).T * 2])

    def residuals(self, point: Array, likelihoods: list[PixelLikelihood]) -> Array:
        parts = [each.residuals(self.model(i, point[None])) for i, each in enumerate(likelihoods)]
        return np.vstack([*parts, self.restraints(point[None])])[:, 0]

    def jacobian(self, point: Array, likelihoods: list[PixelLikelihood]) -> Array:
        nearby = point + np.eye(len(point) + 1, len(point)) * self.steps
        parts = []
        for index, likelihood in enumerate(likelihoods):
            # Another spectrum's velocity changes nothing here, so the last row stands for it.
            moved = [*range(VELOCITIES), VELOCITIES + index, len(point)]
            found = likelihood.residuals(self.model(index, nearby[moved]))
            parts.append(np.repeat(found[:, -1:], len(nearby), axis=1))
            parts[-1][:, moved] = found
        stacked = np.vstack([*parts, self.restraints(nearby)])
        return np.asarray((stacked[:, :-1] - stacked[:, -1:]) / self.steps)

    def improve(self, point: Array, likelihoods: list[PixelLikelihood]) -> Array:
        fit = least_squares(
            self.residuals,
            np.clip(point, self.low, self.high),
            self.jacobian,
            bounds=(self.low, self.high),
            x_scale=self.steps * 30,
            ftol=3e-5,
            max_nfev=25,
            args=(likelihoods,),
        )
        return np.asarray(fit.x)


def first_fit(
    spectra: list[Pixels],
    searches: list[VelocitySearch],
    *,
    highest_vbroad: float,
    degree: int | None,
) -> FirstFit:
    """Start from the velocity searches' best template."""
    windows = [(s.best - 3 * s.line_width, s.best + 3 * s.line_width) for s in searches]
    problem = _Problem(spectra, windows, highest_vbroad)
    start = max(searches, key=lambda search: search.score.max())
    point = np.r_[
        [start.labels[name] for name in LABELS], width_of(start.vbroad), np.mean(windows, 1)
    ]
    point[0] = np.log(point[0])
    likelihoods = [flat_likelihood(pixels, degree, _FIRST_MODEL_ERROR) for pixels in spectra]
    for _ in range(2):
        point = problem.improve(point, likelihoods)
        for index, pixels in enumerate(spectra):
            model = problem.model(index, point[None])[:, 0]
            continuum = likelihoods[index].best_continuum(model)
            sigma = pixel_sigma(pixels, model, continuum, point[VELOCITIES + index])
            likelihoods[index] = PixelLikelihood(pixels, sigma, continuum, degree)
    jacobian = problem.jacobian(point, likelihoods)
    # The outline is a wall on one side, not knowledge of log g.
    jacobian = np.delete(jacobian, -len(point) - 1, axis=0)
    covariance = np.linalg.inv(jacobian.T @ jacobian)
    return FirstFit(point, covariance, problem.spectrographs, likelihoods)
