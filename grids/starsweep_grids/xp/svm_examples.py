"""Noisy stars for the support-vector regressions to learn from."""

from dataclasses import dataclass

import numpy as np

from starsweep.arrays import Array
from starsweep.models.domain import Domain
from starsweep.models.tracks import Tracks
from starsweep.priors.distributions import Tabulated
from starsweep.xp.calibration import XpCalibration, star_terms, teff_weights
from starsweep.xp.labels import ESTIMATED, as_coordinate
from starsweep_grids.xp.observer import Observer
from starsweep_grids.xp.population import Mix
from starsweep_grids.xp.simulation import Simulator

# With as few giants as the test sets have, a regression does best by calling them all dwarfs.
_SIMULATED = Mix(giants=0.1)
_REAL = Mix(
    giants=0.25,
    hottest=15_000,
    feh=Tabulated([-3.5, -2.5, -1, -0.2, 0.2, 0.5], [0.04, 0.15, 0.25, 1, 0.9, 0.2]),
    av=Tabulated([0, 0.2, 1, 3, 10], [1.5, 0.5, 0.15, 0.05, 0.015]),
)


@dataclass(frozen=True)
class Teacher:
    observer: Observer
    simulator: Simulator
    tracks: Tracks
    domain: Domain

    def examples(
        self, count: int, magnitude: float, real: XpCalibration | None, rng: np.random.Generator
    ) -> tuple[Array, Array, Array, float]:
        """Noisy and clean counts that sum to 1, the labels, and the typical noise of that sum.

        With a calibration, the stars depart from the models as real ones do.
        """
        truth = (_REAL if real else _SIMULATED).draw(self.tracks, self.domain, count, rng)
        labels = np.column_stack([as_coordinate(name, truth[name]) for name in ESTIMATED])
        bias, departure = np.zeros((2, count, len(self.simulator.instrument.area)))
        seen = clean = self.observer.see(truth)
        if real:
            weights, bias = teff_weights(truth["teff"]), star_terms(truth) @ real.star_bias
            for share, covariance in zip(weights.T, real.floor, strict=True):
                draws = rng.multivariate_normal(bias[0] * 0, covariance, count, method="eigh")
                departure += np.sqrt(share)[:, None] * draws
            looks = rng.normal(labels, weights @ real.label_errors).T
            shifted = dict(zip(ESTIMATED, (np.exp(looks[0]), *looks[1:]), strict=True))
            # Dust that seems negative is as likely as dust that seems too thick.
            seen = self.observer.see(self.domain.clip(truth | shifted) | {"av": shifted["av"]})
        noisy, sigma = self.simulator.counts(seen, np.full(count, magnitude), rng)
        noise = float(np.median(sigma / noisy.sum(axis=1)))
        noisy, counts = noisy * np.exp(bias + departure), clean.counts() * np.exp(bias)
        return noisy / noisy.sum(1)[:, None], counts / counts.sum(1)[:, None], labels, noise
