"""Everything that is known of one star."""

from collections.abc import Mapping, Sequence
from typing import Any

from starsweep.spectrum import Spectrum


class Star:
    """The observations of one star."""

    def __init__(
        self,
        *,
        name: str = "star",
        spectra: Sequence[Spectrum] = (),
        photometry: Mapping[str, tuple[float, float]] | None = None,
        parallax: tuple[float, float] | None = None,
        measurements: Mapping[str, tuple[float, float]] | None = None,
        coordinates: Any = None,
    ) -> None:
        self.name = name
        self.spectra = tuple(spectra)
        self.photometry = dict(photometry or {})
        self.measurements = dict(measurements or {}) | ({"parallax": parallax} if parallax else {})
        self.coordinates: tuple[float, float] | None = coordinates
