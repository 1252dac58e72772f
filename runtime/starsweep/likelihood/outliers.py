"""Bands that no single star's SED can explain: saturated, or from another star."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from scipy.optimize import least_squares

from starsweep.arrays import Array
from starsweep.models.emulators import PhotometryEmulator

_FEWEST_BANDS = 5  # With fewer, an SED can pass through any one of them.
_FREE = ("teff", "av", "feh", "logg", "rv")
_STEP = 1e-3  # of each label's range


def _corrections(emulator: PhotometryEmulator, unit: Array, any_rv: bool) -> Array:
    """At points (n, 5) of a cube that fills the domain, crowded towards cool and dust-free."""
    domain = emulator.card.domain
    teff, av, feh, _, rv = (domain.ranges[name] for name in _FREE)
    labels = {
        "teff": teff[0] * (teff[1] / teff[0]) ** unit[:, 0],
        "av": av[0] + (av[1] - av[0]) * unit[:, 1] ** 3,
        "feh": feh[0] + (feh[1] - feh[0]) * unit[:, 2],
        "afe": np.clip(0.0, *domain.ranges["afe"]),
        "rv": rv[0] + (rv[1] - rv[0]) * unit[:, 4] if any_rv else np.clip(3.1, *rv),
    }
    lowest, highest = domain.logg_limits(labels["teff"])
    return emulator.corrections(labels | {"logg": lowest + (highest - lowest) * unit[:, 3]})


@lru_cache(maxsize=4)
def _templates(emulator: PhotometryEmulator, any_rv: bool) -> tuple[Array, Array]:
    unit = np.random.default_rng(0).random((2000, len(_FREE)))
    return unit, _corrections(emulator, unit, any_rv)


def _robust_residuals(
    emulator: PhotometryEmulator, bands: Mapping[str, tuple[float, float]], any_rv: bool
) -> Array:
    """From a fit of a free SED that ignores wild bands, in magnitudes."""
    columns = [emulator.bands.index(band) for band in bands]
    magnitude, error = np.array(list(bands.values())).T
    unit, corrections = _templates(emulator, any_rv)
    bolometric = magnitude + corrections[:, columns]
    level = np.median(bolometric, axis=1)
    start = np.log1p(np.square((bolometric - level[:, None]) / (2 * error))).sum(axis=1).argmin()

    def residuals(points: Array) -> Array:
        model = points[:, -1:] - _corrections(emulator, points[:, :-1], any_rv)[:, columns]
        return np.asarray((magnitude - model) / error)

    def jacobian(point: Array) -> Array:
        nearby = residuals(point + _STEP * np.eye(len(point) + 1, len(point)))
        return np.asarray((nearby[:-1] - nearby[-1]).T / _STEP)

    fit = least_squares(
        lambda point: residuals(point[None])[0],
        np.append(unit[start], level[start]),
        jacobian,
        bounds=([0] * len(_FREE) + [-np.inf], [1] * len(_FREE) + [np.inf]),
        loss="cauchy",
        f_scale=2.0,
        ftol=1e-2,
        max_nfev=20,
    )
    return np.asarray(fit.fun * error)


def widened_errors(
    emulator: PhotometryEmulator,
    bands: Mapping[str, tuple[float, float]],
    sigmas: float,
    *,
    any_rv: bool,
) -> dict[str, float]:
    """For each band more than `sigmas` from a first fit, an error that puts it 1σ away."""
    if len(bands) < _FEWEST_BANDS:
        return {}
    misses = dict(zip(bands, np.abs(_robust_residuals(emulator, bands, any_rv)), strict=True))
    return {band: float(miss) for band, miss in misses.items() if miss > sigmas * bands[band][1]}
