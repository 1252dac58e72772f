"""The noise of Gaia's mean spectra and parallaxes."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from starsweep.arrays import Array
from starsweep.schema import Schema

DR3_TRANSITS = 30  # typical


class Noise(Schema):
    """In one transit, a pixel of F e⁻/s has the variance background + shot F + (scatter F)².

    `pixels` lists (nm, background, shot, scatter), and `parallax` (G, error in mas). Simulations
    have `transits` transits, and errors that are `margin` times as large.
    """

    pixels: tuple[tuple[float, PositiveFloat, NonNegativeFloat, NonNegativeFloat], ...] = (
        (360, 20, 1.2, 0.11),
        (420, 20, 1.2, 0.03),
        (520, 20, 0.9, 0.015),
        (625, 20, 0.9, 0.015),
        (650, 12, 0.32, 0.01),
        (800, 12, 0.32, 0.008),
        (900, 12, 0.4, 0.013),
    )
    transits: PositiveFloat = 72
    margin: PositiveFloat = 1.2
    parallax: tuple[tuple[float, PositiveFloat], ...] = (
        (12, 0.015),
        (15, 0.025),
        (17, 0.06),
        (19, 0.19),
        (20, 0.37),
    )

    def _single(self, counts: Array, wavelength: Array) -> Array:
        nodes, *terms = np.transpose(self.pixels)
        background, shot, scatter = (np.interp(wavelength, nodes, term) for term in terms)
        counts = np.maximum(counts, 0)
        return np.asarray(background + shot * counts + np.square(scatter * counts))

    def dr3_variance(self, counts: Array, wavelength: Array) -> Array:
        """Of pixels (..., wavelengths) in a typical DR3 spectrum."""
        return self._single(counts, wavelength) / DR3_TRANSITS

    def simulated_variance(self, counts: Array, wavelength: Array) -> Array:
        return self._single(counts, wavelength) * self.margin**2 / self.transits

    def parallax_error(self, magnitude: Array) -> Array:
        """In mas, at these G."""
        nodes, errors = np.transpose(self.parallax)
        return np.asarray(np.exp(np.interp(magnitude, nodes, np.log(errors))))
