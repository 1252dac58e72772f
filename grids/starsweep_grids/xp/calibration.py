"""How real stars depart from the BP/RP models: the mean, and the scatter about it.

A star's residual is its labels' misses times their slopes, plus the bias, the floor and its noise.
Labels that are unknown are marginalised, so any star shows the part of the bias that no change of
labels can mimic. The rest comes from known labels, parallaxes, and what is usual near the Sun.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from starsweep.arrays import Array, Mask
from starsweep.errors import StarsweepError
from starsweep.progress import track
from starsweep.settings import Settings
from starsweep.star import Star
from starsweep.xp import calibration as stored
from starsweep.xp.calibration import ROUGHNESS, TRAITS, XpCalibration, star_terms, teff_weights
from starsweep.xp.comparison import Spectra
from starsweep.xp.estimator import Estimator, Row
from starsweep.xp.ilium import Ilium
from starsweep.xp.labels import ESTIMATED, USUAL_RV, as_coordinate, labels_at
from starsweep.xp.models import XpModels

MOST_STARS = 10_000
_FEWEST_STARS = 10
_ROUNDS, _FLOOR_STEPS = 4, 5
_UNKNOWN = np.array([0.3, 1.0, 1.0, 1.0])  # σ of ln Teff, log g, [Fe/H] and Av
_NEARBY, _LOCAL_FEH, _HALO_BELOW = 400.0, (-0.05, 0.22), -0.9  # pc; mean and σ; [Fe/H]
_LOCAL_DUST = 0.3e-3  # mag a pc, out of the plane as often as in it
_WARM, _DWARFS_ABOVE = 5300.0, 4.2
_ANY_SCALE = 1.0  # a variance that all the bands share
_CLEAR_PARALLAX = 10.0
# Stars with no parallax share their errors, so those of one Teff count for this many at most.
_MOST_ALIKE = 40.0
_TRAIT_SIZES, _ALIKE_NODES = np.array([1.0, 0.7, 0.7]), 2.0
_GUESS_WORTH, _TAILS, _WORST = 8.0, 30.0, 4.0  # stars; degrees of freedom; χ² for each


class Residuals(NamedTuple):
    """In ln flux with no bias, a row for each star, at the labels that are expected of it."""

    names: Any
    values: Array  # (n, bands)
    noise: Array  # (n, bands, bands), with all that the unknown scale and labels can add
    terms: Array  # (n, terms), of `star_terms`
    nodes: Array  # (n, nodes), of `teff_weights`
    has_parallax: Mask

    def without(self, name: str) -> Self:
        return type(self)(*(each[self.names != name] for each in self))


def _has_parallax(star: Star) -> bool:
    value, error = star.measurements.get("parallax", (0, 1))
    return value > _CLEAR_PARALLAX * error


def _expected(star: Star, point: Array, row: Row, dust: float) -> tuple[Array, Array]:
    """The mean and σ of the labels, by what is known of a star apart from its spectrum's detail.

    `dust` is the usual Av of the warm stars, which the cool dwarfs, being nearer, cannot exceed.
    """
    mean, sigma = point[: len(ESTIMATED)].copy(), _UNKNOWN.copy()
    sigma[1] = max(0.1, (row["logg_p84"] - row["logg_p16"]) / (2 if _has_parallax(star) else 1))
    is_near, local = row["distance"] < _NEARBY, _LOCAL_DUST * max(row["distance"] - 60, 10)
    if is_near or (row["teff"] < _WARM and row["logg"] > _DWARFS_ABOVE):
        mean[3] = min(local, dust) if is_near else dust
        sigma[3] = 0.01 + mean[3]
    if is_near and point[2] > _HALO_BELOW:
        mean[2], sigma[2] = _LOCAL_FEH
    for axis, name in enumerate(ESTIMATED):
        if name in star.measurements:
            value, error = star.measurements[name]
            mean[axis], sigma[axis] = as_coordinate(name, value), error / (1 if axis else value)
    return mean, sigma


def _with_distance(star: Star) -> Star:
    """A parallax that says nothing makes a fit give the distance."""
    given = {"parallax": (0.0, 1e4)} | star.measurements
    return Star(name=star.name, xp=star.xp, photometry=star.photometry, measurements=given)


def _residual(ilium: Ilium, star: Star, row: Row, dust: float) -> tuple[Any, ...] | None:
    """The star's row of `Residuals`, unless it is outside the models or lacks some bands."""
    assert star.xp
    models, spectra = ilium.forward.models, Spectra.stack([ilium.forward.observed(star.xp)])
    is_odd = "poor_fit:tension" in row["flags"] and _has_parallax(star)
    if is_odd or "grid_edge:teff" in row["flags"] or not spectra.valid.all():
        return None
    point = np.array([*(as_coordinate(name, row[name]) for name in ESTIMATED), USUAL_RV])
    counts, labels = ilium.slopes(point[None])[0].astype(float), labels_at(point[None])
    model, slopes = counts[0] / counts[0].sum(), counts[1:] / counts[0]
    mean, sigma = _expected(star, point, row, dust)
    terms, nodes = star_terms(labels)[0], teff_weights(labels["teff"])[0]
    values = spectra.counts[0] / model - 1 + terms @ models.calibration.star_bias
    values -= (mean - point[: len(mean)]) @ slopes
    spread = np.hypot(sigma, nodes @ stored.LABEL_ERRORS)[:, None] * slopes
    noise = spectra.noise[0] / np.outer(model, model) + spread.T @ spread + _ANY_SCALE
    noise += np.tensordot(nodes, models.emulator_errors, 1)
    return star.name, values, noise, terms, nodes, _has_parallax(star)


def _residuals(models: XpModels, stars: Sequence[Star]) -> Residuals:
    estimator = Estimator(models, Settings(), "aeneas-pq")
    rows = estimator.rows(list(map(_with_distance, stars)), range(len(stars)))
    fitted = [(star, row) for star, row in zip(stars, rows, strict=True) if isinstance(row, dict)]
    dust = float(np.median([row["av"] for _, row in fitted if row["teff"] > _WARM] or [1.0]))
    found = list(filter(None, (_residual(estimator.ilium, *each, dust) for each in fitted)))
    if len(found) < _FEWEST_STARS:
        raise StarsweepError(
            f"a calibration needs {_FEWEST_STARS} stars with whole BP/RP spectra that are inside "
            f"the models, and there are {len(found)}"
        )
    return Residuals(*map(np.array, zip(*found, strict=True)))


def _bias(stars: Residuals, inverse: Array, weights: Array, wavelength: Array) -> Array:
    """Its posterior mean, given each star's inverse covariance."""
    places = np.arange(len(ROUGHNESS))
    alike = np.exp(-np.abs(places - places[:, None]) / _ALIKE_NODES) * np.outer(
        ROUGHNESS, ROUGHNESS
    )
    precisions = map(
        np.linalg.inv, (np.kron(np.diag(_TRAIT_SIZES**2), alike), stored.smooth_errors(wavelength))
    )
    system, count = np.kron(*precisions), TRAITS * len(places)
    terms = stars.terms * weights[:, None]
    pairs = (terms[:, :, None] * stars.terms[:, None]).reshape(len(terms), -1)
    data = (pairs.T @ inverse.reshape(len(terms), -1)).reshape(count, count, *inverse.shape[1:])
    system += data.transpose(0, 2, 1, 3).reshape(system.shape)
    pulls = terms.T @ np.einsum("nij,nj->ni", inverse, stars.values)
    return np.linalg.solve(system, pulls.ravel()).reshape(count, -1)


def _trust(misses: Array, inverse: Array) -> Array:
    """Student's weights, and none for what is no ordinary star."""
    chi_square, bands = np.einsum("ni,nij,nj->n", misses, inverse, misses), misses.shape[1]
    is_ordinary = chi_square < _WORST * max(bands, np.median(chi_square))
    return np.asarray(is_ordinary * np.minimum((_TAILS + bands) / (_TAILS + chi_square), 1))


def solve(stars: Residuals, start: XpCalibration, wavelength: Array) -> XpCalibration:
    """Steps of expectation–maximisation for the floor, with the bias solved for at each."""
    floor, bias, guess = start.floor, start.star_bias, XpCalibration.guessed(wavelength).floor
    crowding = stars.nodes @ stars.nodes[~stars.has_parallax].sum(axis=0)
    shares = np.where(stars.has_parallax, 1, _MOST_ALIKE / np.maximum(crowding, _MOST_ALIKE))
    for _ in range(_FLOOR_STEPS):
        own = np.tensordot(stars.nodes, floor, 1)
        inverse = np.linalg.inv(stars.noise + own)
        trust = _trust(stars.values - stars.terms @ bias, inverse)
        bias = _bias(stars, inverse, shares * trust, wavelength)
        pulls = np.einsum("nij,nj->ni", inverse, stars.values - stars.terms @ bias)
        excess = trust[:, None, None] * pulls[:, :, None] * pulls[:, None] - inverse
        squares = (own + own @ excess @ own) / (stars.nodes @ ROUGHNESS**2)[:, None, None]
        weights = stars.nodes.T * (trust > 0)
        floor = np.tensordot(weights * ROUGHNESS[:, None] ** 2, squares, 1) + _GUESS_WORTH * guess
        floor /= weights.sum(axis=1)[:, None, None] + _GUESS_WORTH
    return replace(
        start,
        star_bias=bias,
        floor=(floor + floor.transpose(0, 2, 1)) / 2,
        label_errors=stored.LABEL_ERRORS,
    )


@dataclass(frozen=True)
class Calibrated:
    calibration: XpCalibration
    stars: Residuals
    start: XpCalibration  # of the last round
    wavelength: Array

    def without(self, name: str) -> XpCalibration:
        """The last round again, with a star left out."""
        return solve(self.stars.without(name), self.start, self.wavelength)


def require_count(count: int) -> None:
    if count > MOST_STARS:
        raise StarsweepError(f"a calibration takes {MOST_STARS:,} stars at most, not {count:,}")


def calibrate(models: XpModels, stars: Sequence[Star], flux_bias: Array) -> Calibrated:
    """A star's measurements of `ESTIMATED` are taken as its true labels."""
    require_count(len(stars))
    wavelength = models.instrument.wavelength
    now = replace(XpCalibration.guessed(wavelength), flux_bias=flux_bias)
    for _ in track(range(_ROUNDS), "Calibrating", _ROUNDS):
        residuals, start = _residuals(models.with_calibration(now), stars), now
        now = solve(residuals, start, wavelength)
    return Calibrated(now, residuals, start, wavelength)
