"""Trial errors of a spectrum's labels that take each trial star to where the spectrum fits."""

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.discrepancy import SPECTRUM, Discrepancy
from starsweep.forward.spectra import width_of
from starsweep.proposals import heavy_tailed
from starsweep.quantities import LABEL_ERRORS
from starsweep.spectroscopy.first_fit import VELOCITIES, VMIC, FirstFit, labels_at
from starsweep.state import State

_CAUTION = {1: 1.5, 2: 10.0}  # on the covariance of the first fit, by the number of stars


class LabelErrorProposal:
    """The errors' Gaussian prior, times the first fit's Gaussian."""

    names = tuple(LABEL_ERRORS.values())

    def __init__(self, fit: FirstFit, discrepancy: Discrepancy, stars: int) -> None:
        self._best, labels = fit.point[:VELOCITIES, None], labels_at(fit.point[None])
        sigma = discrepancy.moments(SPECTRUM, labels["teff"], labels["logg"], labels["feh"])[1]
        self._whitener = np.linalg.inv(discrepancy.root)
        prior = (self._whitener / sigma.T).T @ (self._whitener / sigma.T)
        precision = np.linalg.inv(_CAUTION[stars] * fit.covariance[:VELOCITIES, :VELOCITIES])
        covariance = np.linalg.inv(precision[:VMIC, :VMIC] + prior)
        self._gain = covariance @ precision[:VMIC]
        self._root = np.linalg.cholesky(covariance)
        self._log_volume = np.log(np.diag(self._root) * np.diag(self._whitener)).sum()

    def draw(self, normal: Array, state: State) -> Array:
        own = [state[name] for name in ("logg", "feh", "afe", "vmic")]
        point = np.array([np.log(state["teff"]), *own, width_of(state["vbroad"])])
        mean, sigma = state["error_moments"].transpose(1, 2, 0)
        point[:VMIC] += mean
        offsets, log_density = heavy_tailed(normal)
        errors = self._gain @ (self._best - point) + self._root @ offsets
        state.update(zip(self.names, self._whitener @ (errors / sigma), strict=True))
        return np.asarray(log_density.sum(axis=0) + np.log(sigma.prod(axis=0)) - self._log_volume)
