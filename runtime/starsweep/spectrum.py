"""An observed spectrum."""

from typing import Any

import numpy as np

from starsweep.arrays import Array
from starsweep.wavelengths import Medium


class Spectrum:
    """The usable pixels of a spectrum, in order of wavelength. Each array has shape (pixels,)."""

    def __init__(
        self,
        wavelength: Any,
        flux: Any,
        error: Any = None,
        *,
        resolution: Any,
        medium: Medium,
        frame: str = "unknown",
        name: str = "spectrum",
    ) -> None:
        self.wavelength: Array = np.asarray(wavelength, dtype=float)
        self.flux: Array = np.asarray(flux, dtype=float)
        self.error: Array | None = None if error is None else np.asarray(error, dtype=float)
        self.resolution: Array = np.broadcast_to(resolution, self.flux.shape).astype(float)
        self.medium = medium
        self.frame = frame
        self.name = name
