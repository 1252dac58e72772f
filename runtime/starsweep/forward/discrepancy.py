"""How a real star departs from the models, which a fit marginalises over.

Each departure is sampled as a standard normal number, whose name ends in `_error`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from starsweep.arrays import Array
from starsweep.bands import BANDS, UNKNOWN_BAND_FLOOR
from starsweep.models.calibration import ErrorCard, Trend, traits
from starsweep.models.emulators import SpectrumEmulator
from starsweep.models.model_set import ModelSet
from starsweep.priors.distributions import Fixed, Gaussian, Prior
from starsweep.quantities import LABEL_ERRORS
from starsweep.settings import ModelError, Settings

_PARAMETERS = {**LABEL_ERRORS, "colours": "colour_error", "tracks": "track_error"}
SPECTRUM, COLOURS, TRACKS = slice(4), 4, 5


@dataclass(frozen=True)
class Discrepancy:
    """`emulators` include the correction of their pixels, if there is one."""

    card: ErrorCard
    emulators: list[SpectrumEmulator]
    floors: Mapping[str, float]

    @cached_property
    def _coefficients(self) -> Array:
        """Shape (2, `_PARAMETERS`, traits)."""
        return np.stack([getattr(self.card, name).coefficients() for name in _PARAMETERS], axis=1)

    @cached_property
    def root(self) -> Array:
        """The lower Cholesky factor of the four labels' correlation."""
        return np.linalg.cholesky(np.array(self.card.correlation or np.eye(len(LABEL_ERRORS))))

    def priors(self) -> dict[str, Prior]:
        varies = zip(_PARAMETERS.values(), self._coefficients[1].any(axis=1), strict=True)
        return {name: Gaussian(0.0, 1.0) if free else Fixed(0.0) for name, free in varies}

    def moments(
        self, rows: slice | int, teff: Array, logg: Array, feh: Array
    ) -> tuple[Array, Array]:
        """The mean and σ for each star, of `SPECTRUM` (4, n), `COLOURS` or `TRACKS` (n,)."""
        (means, sigmas), found = self._coefficients[:, rows], traits(teff, logg, feh)
        return means @ found, np.sqrt(np.square(sigmas) @ np.square(found))

    def floor(self, band: str) -> float:
        """In magnitudes, to add to a band's error in quadrature."""
        known = self.card.bands.get(band) or BANDS.get(band)
        return self.floors.get(band, known.floor if known else UNKNOWN_BAND_FLOOR)

    def offset(self, band: str) -> float:
        """Magnitudes to add to the model's."""
        return self.card.bands[band].offset if band in self.card.bands else 0.0


def choose_discrepancy(
    models: ModelSet, settings: Settings, *, calibrated_window: bool = True
) -> Discrepancy:
    """The label errors that were measured in one window say nothing of another's."""
    if not settings.uses_model_error:
        none = ErrorCard.model_validate(dict.fromkeys(_PARAMETERS, Trend()) | {"coolest": 0})
        return Discrepancy(none, list(models.spectra.values()), settings.floors)
    card, wanted = models.calibration.card, settings.model_error
    card = card if calibrated_window else card.without(["spectra"])
    widths = wanted.model_dump(exclude_none=True) if isinstance(wanted, ModelError) else {}
    changes: dict[str, Trend | None] = {
        name: Trend(mean=getattr(card, name).mean, sigma={"constant": width}) if width else Trend()
        for name, width in widths.items()
    }
    if not all(widths.get(name, 1) for name in LABEL_ERRORS):
        changes["correlation"] = None
    return Discrepancy(card.model_copy(update=changes), models.calibrated_spectra, settings.floors)
