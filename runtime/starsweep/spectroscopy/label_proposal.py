"""Trial errors of a spectrum's labels that take each trial star to where the spectrum fits."""

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.discrepancy import SPECTRUM, Discrepancy
from starsweep.forward.spectra import width_of
from starsweep.proposals import heavy_tailed
from starsweep.quantities import LABEL_ERRORS
from starsweep.spectroscopy.first_fit import VELOCITIES, VMIC, FirstFit, labels_at
from starsweep.state import State

_CAUTION = (1.5, 10.0)  # on the covariance of the first fit: for one star, and for a bright pair
_BRIGHT = 0.05  # the secondary's share of the light at which the caution is half way


class LabelErrorProposal:
    """The errors' Gaussian prior, times the first fit's Gaussian."""

    names = tuple(LABEL_ERRORS.values())

    def __init__(self, fit: FirstFit, discrepancy: Discrepancy, stars: int) -> None:
        self._best, labels = fit.point[:VELOCITIES, None], labels_at(fit.point[None])
        sigma = discrepancy.moments(SPECTRUM, labels["teff"], labels["logg"], labels["feh"])[1]
        self._whitener = np.linalg.inv(discrepancy.root)
        prior = (self._whitener / sigma.T).T @ (self._whitener / sigma.T)
        caution = np.array(_CAUTION[:stars])[:, None, None]
        precision = np.linalg.inv(fit.covariance[:VELOCITIES, :VELOCITIES]) / caution
        covariance = np.linalg.inv(precision[:, :VMIC, :VMIC] + prior)
        self._gains = covariance @ precision[:, :VMIC]
        self._roots = np.linalg.cholesky(covariance)
        self._widths = (self._roots.diagonal(0, 1, 2) * np.diag(self._whitener))[..., None]

    def draw(self, normal: Array, state: State) -> Array:
        own = [state[name] for name in ("logg", "feh", "afe", "vmic")]
        point = np.array([np.log(state["teff"]), *own, width_of(state["vbroad"])])
        mean, sigma = state["error_moments"].transpose(1, 2, 0)
        point[:VMIC] += mean
        offsets, log_density = heavy_tailed(normal)
        each = self._gains @ (self._best - point) + self._roots @ offsets
        errors, widths = each[0], self._widths[0]
        if len(each) > 1:
            along = 1 / (1 + _BRIGHT / state["secondary_share"])
            errors, widths = (x[0] + along * (x[1] - x[0]) for x in (each, self._widths))
        state.update(zip(self.names, self._whitener @ (errors / sigma), strict=True))
        return np.asarray(log_density.sum(axis=0) + np.log((sigma / widths).prod(axis=0)))
