"""The `[spectra]` table of a recipe, and the labels that it stands for."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator
from scipy.stats import qmc

from starsweep.arrays import Array
from starsweep.models.domain import Domain
from starsweep.schema import Schema
from starsweep.wavelengths import Medium
from starsweep_grids.atmospheres import LABEL_RANGES

LABELS = ("teff", "logg", "feh", "afe", "vmic")
_LIMITS = {**LABEL_RANGES, "vmic": (0, 20)}
# Metal-rich spectra have more structure to learn, and most stars are metal-rich.
_FEH_CROWDING = 1.6


class SpectrumRecipe(Schema):
    """What to synthesise. `window` is in Å in `medium`; `resolution` is λ / FWHM."""

    window: tuple[PositiveFloat, PositiveFloat]
    medium: Medium
    resolution: Annotated[float, Field(ge=500, le=100_000)]
    count: Annotated[int, Field(ge=10, le=1_000_000)]
    seed: Annotated[int, Field(ge=0)] = 0
    domain: Domain

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.window[0] >= self.window[1]:
            raise ValueError("the window must run from the shorter wavelength to the longer")
        if set(self.domain.ranges) != set(LABELS):
            raise ValueError(f"domain.ranges needs exactly these labels: {', '.join(LABELS)}")
        for name, (low, high) in _LIMITS.items():
            if not low <= self.domain.ranges[name][0] < self.domain.ranges[name][1] <= high:
                raise ValueError(f"the range of {name} must lie within {low} to {high}")
        return self

    def labels(self) -> Array:
        """Sobol points that fill the domain, shape (count, 5), in the order of `LABELS`.

        A larger count only appends points, so a grid can grow.
        """
        sobol = qmc.Sobol(len(LABELS), rng=self.seed)
        unit = sobol.random_base2((self.count - 1).bit_length())[: self.count]
        unit[:, 2] = 1 - unit[:, 2] ** _FEH_CROWDING
        low, high = np.array([self.domain.ranges[name] for name in LABELS]).T
        labels = low + unit * (high - low)
        labels[:, 0] = low[0] * (high[0] / low[0]) ** unit[:, 0]
        lowest, highest = self.domain.logg_limits(labels[:, 0])
        labels[:, 1] = lowest + unit[:, 1] * (highest - lowest)
        return np.asarray(labels)
