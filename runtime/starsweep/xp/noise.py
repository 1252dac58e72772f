"""The noise of Gaia's mean spectra and parallaxes."""

from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, field_validator

from starsweep.arrays import Array
from starsweep.schema import Schema

DR3_TRANSITS = 36  # typical
_GATED_FROM = 2e4  # e⁻/s in a pixel, at about G = 10.5


class Noise(Schema):
    """In one transit, a pixel of F e⁻/s has the variance background + shot F + (scatter F)².

    `pixels` lists (nm, background, shot, scatter). The brightest stars have shorter exposures,
    which add `gating` to the scatter. `parallax` lists (G, error in mas).
    """

    pixels: tuple[tuple[float, PositiveFloat, NonNegativeFloat, NonNegativeFloat], ...] = (
        (360, 20, 1.5, 0.125),
        (420, 21, 1.3, 0.035),
        (490, 20, 0.75, 0.02),
        (625, 19, 0.6, 0.017),
        (650, 19, 0.5, 0.012),
        (720, 17, 0.44, 0.01),
        (790, 11, 0.31, 0.007),
        (900, 12, 0.42, 0.01),
    )
    gating: NonNegativeFloat = 0.015
    transits: PositiveFloat = 72
    parallax: tuple[tuple[float, PositiveFloat], ...] = (
        (12, 0.012),
        (15, 0.02),
        (17, 0.045),
        (19, 0.135),
        (20, 0.26),
    )

    @field_validator("pixels", "parallax")
    @classmethod
    def _in_order(cls, rows: tuple[Any, ...]) -> tuple[Any, ...]:
        """As interpolation needs them."""
        if not rows:
            raise ValueError("give at least one row")
        return tuple(sorted(rows))

    def _single(self, counts: Array, wavelength: Array) -> Array:
        nodes, *terms = np.transpose(self.pixels)
        background, shot, scatter = (np.interp(wavelength, nodes, term) for term in terms)
        counts = np.maximum(counts, 0)
        relative = np.hypot(scatter, self.gating * counts / (counts + _GATED_FROM))
        return np.asarray(background + shot * counts + np.square(relative * counts))

    def dr3_variance(self, counts: Array, wavelength: Array) -> Array:
        """Of pixels (..., wavelengths) in a typical DR3 spectrum."""
        return self._single(counts, wavelength) / DR3_TRANSITS

    def simulated_variance(self, counts: Array, wavelength: Array) -> Array:
        return self._single(counts, wavelength) / self.transits

    def parallax_error(self, magnitude: Array) -> Array:
        """In mas, at these G."""
        nodes, errors = np.transpose(self.parallax)
        return np.asarray(np.exp(np.interp(magnitude, nodes, np.log(errors))))
