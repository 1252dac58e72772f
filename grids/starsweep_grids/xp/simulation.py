"""Noisy BP/RP spectra and parallaxes, as the end of the mission would give them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from starsweep.arrays import Array
from starsweep.star import Star
from starsweep.xp.instrument import Instrument
from starsweep.xp.labels import G_BAND
from starsweep.xp.spectrum import ContinuousXp, XpCoefficients
from starsweep_grids.xp.instrument import BAND_SAMPLES, SAMPLES_A_PIXEL, Side
from starsweep_grids.xp.observer import Seen

_G_ERROR = 0.003


@dataclass(frozen=True)
class Simulator:
    sides: Mapping[str, Side]
    instrument: Instrument

    @cached_property
    def _projections(self) -> dict[str, Array]:
        return {name: side.projection for name, side in self.sides.items()}

    def _noisy(
        self, seen: Seen, magnitude: Array, side: str, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Coefficients (n, bases), and σ (n, samples) of the samples that they were fitted to."""
        counts = seen.samples[side] * 10 ** (-0.4 * magnitude[:, None])
        own = self.instrument.wavelength[self.instrument.is_bp == (side == "bp")]
        order = BAND_SAMPLES[side].argsort()
        wavelength = np.interp(np.arange(counts.shape[1]), BAND_SAMPLES[side][order], own[order])
        variance = SAMPLES_A_PIXEL * self.instrument.noise.simulated_variance(counts, wavelength)
        sigma = np.sqrt(variance)
        return (counts + sigma * rng.standard_normal(counts.shape)) @ self._projections[
            side
        ].T, sigma

    def counts(self, seen: Seen, magnitude: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Noisy e⁻/s in the bands (n, bands), and σ (n,) of their sums."""
        counts, variance = np.zeros((len(magnitude), len(self.instrument.area))), 0 * magnitude
        for side, projection in self._projections.items():
            matrix = self.instrument.arrays[f"DR4/{side}/matrix"] * self.instrument.area[:, None]
            coefficients, sigma = self._noisy(seen, magnitude, side, rng)
            counts += coefficients @ matrix.T
            variance = variance + np.square(sigma) @ np.square(matrix.sum(axis=0) @ projection)
        return counts, np.sqrt(variance)

    def _coefficients(self, side: str, values: Array, sigma: Array) -> XpCoefficients:
        root = self._projections[side] * sigma
        errors = np.linalg.norm(root, axis=1)
        root /= errors[:, None]
        return XpCoefficients(values, errors, (root @ root.T)[np.tri(len(root), k=-1, dtype=bool)])

    def stars(
        self, truth: Mapping[str, Array], seen: Seen, magnitude: Array, rng: np.random.Generator
    ) -> Iterator[Star]:
        """Stars of a `Mix` at these G, with DR4 coefficients and their covariances."""
        noisy = {side: self._noisy(seen, magnitude, side, rng) for side in self.sides}
        error = self.instrument.noise.parallax_error(magnitude)
        parallax = rng.normal(true_parallax(truth, seen, magnitude), error)
        for index, measured in enumerate(rng.normal(magnitude, _G_ERROR).tolist()):
            bp, rp = (self._coefficients(s, c[index], e[index]) for s, (c, e) in noisy.items())
            yield Star(
                name=f"mock {index + 1}",
                xp=ContinuousXp(bp=bp, rp=rp, release="DR4", corrected=True),
                photometry={G_BAND: (measured, _G_ERROR)},
                parallax=(float(parallax[index]), float(error[index])),
            )


def true_parallax(truth: Mapping[str, Array], seen: Seen, magnitude: Array) -> Array:
    """In mas."""
    return np.asarray(10 ** (2 - (magnitude + seen.correction - truth["bolometric"]) / 5))
