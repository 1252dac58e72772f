"""Offsets and floors of the bands, and the errors in the temperatures of tracks and colours.

Each reference is fitted once, with its known values as measurements. The moments of its posterior
give the slope and curvature of its evidence (Louis 1982, JRSS B 44, 226), so one Newton step
solves for any subset of the references.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from starsweep.arrays import Array
from starsweep.bands import usual_floor
from starsweep.fitting import pose
from starsweep.likelihood.saturation import is_wing_fit
from starsweep.models.calibration import TRAITS, BandError, ErrorCard, traits
from starsweep.models.model_set import ModelSet
from starsweep.settings import Settings
from starsweep.solving import solve
from starsweep.star import Star
from starsweep_grids.calibration.label_errors import trend
from starsweep_grids.calibration.references import Reference

_TEMPERATURES = {"tracks": "track_error", "colours": "colour_error"}
_CAUTIOUS = np.array([getattr(ErrorCard(), name).sigma["constant"] for name in _TEMPERATURES])
_SIGMA_LIMITS = (0.0125, 0.03)  # Evolution codes, and temperature scales, differ by 1 to 1.5%.
_SLOPES = len(_TEMPERATURES) * len(TRAITS)
_SLOPE_SIGMA = 0.015  # the prior on each trait's mean
_GREY_SIGMA = 0.03  # mag, the prior on an offset that all bands share
_WING_SIGMA = 0.15  # mag, the prior on the offset of 2MASS's wing fits
_LEAST_ERROR = 0.01  # in dex, or as a share of the value
_WILD = 3.0  # σ, beyond which a star adds no more to a variance
_FREEDOM = 6.0  # of the Student weights that tame binaries and wrong literature values


class Pulls(NamedTuple):
    """One star's residuals in σ, of the two temperatures and then of its `bands`.

    `sigma` is each one's σ; `mean` and `covariance` are over the posterior.
    """

    bands: tuple[str, ...]
    wing_fits: list[bool]  # of each band
    sigma: Array
    mean: Array
    covariance: Array
    traits: Array


def measure_pulls(reference: Reference, models: ModelSet) -> Pulls:
    """`models` must have the cautious errors of no calibration."""
    star, known = reference.star, dict(reference.truth)
    for name, (value, error) in known.items():
        scale = (
            1 if name in ("logg", "feh", "afe") else 0.1 * value if name == "teff" else abs(value)
        )
        known[name] = (value, float(np.fmax(error, _LEAST_ERROR * scale)))
    if "parallax" in star.measurements:
        known.pop("distance", None)
    told = Star(
        name=star.name,
        photometry=star.photometry,
        measurements=star.measurements | known,
        coordinates=star.coordinates,
    )
    settings = Settings(ess=500)
    (problem,) = pose(told, models, settings)
    solution = solve(problem, settings, np.random.default_rng(0))
    state, weights, term = solution.state, solution.samples.weights, problem.photometry
    # A star with no bands says nothing of the colours, so its pull there keeps the prior's spread.
    state.setdefault("colour_error", np.random.default_rng(0).standard_normal(len(weights)))
    pulls, sigma = np.column_stack([state[name] for name in _TEMPERATURES.values()]), _CAUTIOUS
    if term:
        pulls = np.hstack([pulls, term.residuals(state) / term.error])
        sigma = np.append(sigma, term.error)
    kind = traits(state["teff"], state["logg"], state["feh"]) @ weights
    covariance = np.atleast_2d(np.cov(pulls.T, aweights=weights, ddof=0))
    bands = term.bands if term else ()
    wing_fits = [is_wing_fit(band, *star.photometry.get(band, (0, 0))) for band in bands]
    return Pulls(bands, wing_fits, sigma, weights @ pulls, covariance, kind)


def _design(star: Pulls, bands: list[str]) -> Array:
    """How each pull falls with the temperatures' slopes, and the bands' and wing fits' offsets."""
    slopes = np.kron(np.eye(len(_TEMPERATURES)), star.traits)
    offsets = np.eye(len(bands))[[bands.index(band) for band in star.bands]]
    offsets = np.column_stack([offsets, star.wing_fits])
    return np.asarray(block_diag(slopes, offsets) / star.sigma[:, None])


def fit_star_errors(stars: Sequence[Pulls], weights: Sequence[float]) -> dict[str, Any]:
    """The parts of an `ErrorCard` that are not of spectra. A floor can rise, but never falls."""
    bands = sorted({band for star in stars for band in star.bands})
    designs = [_design(star, bands) for star in stars]
    firmness = [np.eye(len(star.mean)) - star.covariance for star in stars]
    firmness = [(v * np.clip(w, 0, 1)) @ v.T for w, v in map(np.linalg.eigh, firmness)]
    offsets = np.diag([(usual_floor(band) / 2) ** 2 for band in bands]) + _GREY_SIGMA**2
    prior = np.linalg.inv(block_diag(_SLOPE_SIGMA**2 * np.eye(_SLOPES), offsets, _WING_SIGMA**2))
    means = np.zeros(len(prior))
    for _ in range(4):
        curvature, slope = prior.copy(), -prior @ means
        excess: dict[str, Array] = {}
        for star, weight, design, firm in zip(stars, weights, designs, firmness, strict=True):
            pull = star.mean - firm @ design @ means
            tamed = weight * min(1, (_FREEDOM + np.trace(firm)) / (_FREEDOM + pull @ pull))
            curvature += tamed * design.T @ firm @ design
            slope += tamed * design.T @ pull
            # The bands of one catalogue share their excess variance.
            systems = [*_TEMPERATURES, *(band.partition("_")[0] for band in star.bands)]
            for system, z, f, sigma in zip(systems, pull, np.diag(firm), star.sigma, strict=True):
                square = min(z**2, _WILD**2 * f)
                moments = weight * np.array([(square - f) / sigma**2, (f / sigma**2) ** 2])
                excess[system] = excess.get(system, 0) + moments
        means += np.linalg.solve(curvature, slope)

    def widened(system: str, sigma: float) -> float:
        gain, information = excess[system]
        return float(np.sqrt(max(sigma**2 + gain / (information + 2 / sigma**4), 0)))

    errors = {}
    for band, offset in zip(bands, means[_SLOPES:-1], strict=True):
        floor = max(usual_floor(band), widened(band.partition("_")[0], usual_floor(band)))
        errors[band] = BandError(offset=round(offset, 4), floor=round(floor, 4))
    each = zip(_TEMPERATURES, means[:_SLOPES].reshape(-1, len(TRAITS)), _CAUTIOUS, strict=True)
    trends = {
        name: trend(slopes, np.clip([widened(name, sigma)], *_SIGMA_LIMITS))
        for name, slopes, sigma in each
    }
    return {**trends, "bands": errors, "wing_fits": round(means[-1], 4)}
