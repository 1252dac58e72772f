"""Reddened SEDs as Gaia's prisms see them, without noise."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from starsweep.arrays import Array
from starsweep.progress import track
from starsweep.xp.labels import G_BAND
from starsweep.xp.spectrum import SIDES
from starsweep_grids import sed_table, seds
from starsweep_grids.dust_laws import Extinction
from starsweep_grids.photometry import Photometer
from starsweep_grids.sed_choices import sound_libraries
from starsweep_grids.xp.instrument import BAND_SAMPLES, Side, resampled
from starsweep_grids.xp.recipe import GridRecipe

_CHUNK = 2048
_WATTS_PER_M2 = 1e-3  # in an erg/s/cm²


class Seen(NamedTuple):
    """Stars of G = 0."""

    samples: dict[str, Array]  # for each side, (n, 121) in e⁻/s
    correction: Array  # (n,), the bolometric one in G, extinction included

    def counts(self) -> Array:
        """In the bands: (n, bands), e⁻/s."""
        return np.hstack([self.samples[side][:, BAND_SAMPLES[side]] for side in SIDES])


class Observer:
    """Interpolates the library of SEDs itself, with no emulator."""

    def __init__(self, sides: Mapping[str, Side], recipe: GridRecipe) -> None:
        library, hot = sound_libraries("phoenix", recipe.domain)
        self._table = sed_table.SedTable(library, hot, recipe.domain)
        self._photometer = Photometer([G_BAND], library.wavelength, dust=recipe.dust)
        self._extinction = Extinction(recipe.dust, library.wavelength)
        nanometres = library.wavelength / 10
        self._responses = {
            name: resampled(side.response, side.wavelength, nanometres) * _WATTS_PER_M2 / nanometres
            for name, side in sides.items()
        }

    def _chunk(self, labels: Mapping[str, Array]) -> Seen:
        log_flux = self._table.log_flux(np.column_stack([labels[name] for name in seds.LABELS]))
        av, rv = labels["av"], labels["rv"]
        flux = np.exp(np.log(10) * (log_flux - 0.4 * self._extinction.magnitudes(av, rv)))
        flux *= 10 ** (0.4 * self._photometer.filters.magnitudes(flux))
        samples = {side: flux @ response.T for side, response in self._responses.items()}
        return Seen(samples, self._photometer.corrections(log_flux, av, rv)[:, 0])

    def see(self, labels: Mapping[str, Array]) -> Seen:
        starts = range(0, len(labels["teff"]), _CHUNK)
        parts = [
            self._chunk({name: each[start : start + _CHUNK] for name, each in labels.items()})
            for start in (track(starts, "SEDs", len(starts)) if len(starts) > 20 else starts)
        ]
        samples = {side: np.concatenate([p.samples[side] for p in parts]) for side in SIDES}
        return Seen(samples, np.concatenate([part.correction for part in parts]))
