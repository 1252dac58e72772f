"""From any form of BP/RP spectrum to the one set of bands in which it meets the models.

A band is a pixel of the DR4 instrument: its line spread times its response. DR4's coefficients give
the bands directly. Calibrated flux, of any release, is passed through them again, which takes out
the ripples that calibrating put in.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from starsweep.arrays import Array, Indices, Mask
from starsweep.errors import StarsweepError
from starsweep.files import create_hdf5, open_hdf5
from starsweep.xp.noise import Noise
from starsweep.xp.spectrum import SIDES, ContinuousXp, SampledXp, XpCoefficients, XpSpectrum

FORMAT_VERSION = 1
_KIND = "BP/RP instrument"
_LEAST_SHARE = 0.9  # of a band's response that the data must cover
_FEWEST_BANDS, _WHOLE_SIDE = 20, 0.8
_WIDEST_STEP = 10.0  # nm; coarser samples would miss the narrowest bands


class Bands(NamedTuple):
    """Mean flux densities in W/m²/nm. One that is not `valid` has no flux and no covariance."""

    flux: Array  # (bands,)
    covariance: Array  # (bands, bands), of the noise
    valid: Mask


@cache
def _triangle_places(size: int) -> Indices:
    """Where each cell of a matrix is in its packed lower triangle; the diagonal is one past it."""
    rows, columns = np.tril_indices(size, -1)
    places = np.full((size, size), len(rows))
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return places


def _carried(matrix: Array, given: XpCoefficients) -> Array:
    """The covariance of `matrix` times the coefficients."""
    assert given.errors is not None
    scaled = matrix * given.errors
    if given.correlations is None:
        return np.asarray(scaled @ scaled.T)
    correlation = np.append(given.correlations, 1.0).take(_triangle_places(len(given.values)))
    return np.asarray(scaled @ correlation @ scaled.T)


@dataclass(frozen=True)
class Instrument:
    """`arrays` holds, by name:

    - `wavelength` (bands,), nm, where each band peaks;
    - `area` (bands,), the e⁻/s of a flux density of 1;
    - `samples` (m,), nm, and `kernels` (bands, m), each sample's share in a band;
    - `ripples` (m, k), with rows of unit length, whose products are the samples' correlations;
    - `RELEASE/SIDE/matrix` (bands, coefficients) and `RELEASE/SIDE/share` (bands,);
    - `DR4/SIDE/edges` and `DR4/SIDE/corrections`, which GaiaXPy adds by the first coefficient.
    """

    arrays: dict[str, Array]
    noise: Noise

    @classmethod
    def load(cls, path: Path, noise: Noise) -> Self:
        with open_hdf5(path, _KIND, FORMAT_VERSION) as file:
            names: list[str] = []
            file.visit(names.append)
            return cls({n: file[n][:] for n in names if hasattr(file[n], "shape")}, noise)

    def save(self, path: Path) -> None:
        with create_hdf5(path, _KIND, FORMAT_VERSION) as file:
            file.update(self.arrays)

    @property
    def wavelength(self) -> Array:
        return self.arrays["wavelength"]

    @property
    def area(self) -> Array:
        return self.arrays["area"]

    @cached_property
    def is_bp(self) -> Mask:
        return self.arrays["DR4/bp/share"] > 0

    def partial_flags(self, valid: Mask) -> list[str]:
        """For each side that lacks many of its bands."""
        sides = () if valid.all() else zip(SIDES, (self.is_bp, ~self.is_bp), strict=True)
        return [f"partial_xp:{side}" for side, own in sides if valid[own].mean() < _WHOLE_SIDE]

    def bands(self, spectrum: XpSpectrum) -> Bands:
        """Where a spectrum has no errors, those of a typical DR3 star stand in."""
        if isinstance(spectrum, ContinuousXp):
            flux, share, covariance = self._of_coefficients(spectrum)
        else:
            flux, share, covariance = self._of_samples(spectrum)
        valid = share > _LEAST_SHARE
        if np.count_nonzero(valid) < _FEWEST_BANDS:
            raise StarsweepError(
                f"the spectrum covers only {np.count_nonzero(valid)} of the {len(valid)} BP/RP "
                f"bands, which span {self.wavelength.min():.0f} to {self.wavelength.max():.0f} nm"
            )
        # What the data do not cover is taken to be as bright as the rest of its band.
        scale = valid / np.maximum(share, _LEAST_SHARE)
        flux = flux * scale
        if covariance is None:
            variance = self.noise.dr3_variance(flux * self.area, self.wavelength)
            covariance = np.diag(valid * variance / self.area**2)
        else:
            covariance *= np.outer(scale, scale)
        return Bands(flux, covariance, valid)

    def _of_coefficients(self, spectrum: ContinuousXp) -> tuple[Array, Array, Array | None]:
        count = len(self.area)
        flux, share, covariance = np.zeros(count), np.zeros(count), np.zeros((count, count))
        has_errors = all(given.errors is not None for given in spectrum.sides.values())
        for side, given in spectrum.sides.items():
            stem, values = f"{spectrum.release}/{side}/", given.values
            if stem + "edges" in self.arrays and not spectrum.corrected:
                row = np.searchsorted(self.arrays[stem + "edges"], values[0])
                values = values + self.arrays[stem + "corrections"][row]
            flux += self.arrays[stem + "matrix"] @ values
            share += self.arrays[stem + "share"]
            if has_errors:
                covariance += _carried(self.arrays[stem + "matrix"], given)
        return flux, share, covariance if has_errors else None

    def _of_samples(self, spectrum: SampledXp) -> tuple[Array, Array, Array | None]:
        samples, kernels, given = (
            self.arrays["samples"],
            self.arrays["kernels"],
            spectrum.wavelength,
        )
        # Rounding must not put the archive's own first or last sample outside its file.
        places = np.where(
            np.abs(samples - samples.clip(given[0], given[-1])) < 0.01, samples, np.nan
        )
        flux = np.interp(places, given, spectrum.flux)
        steps = np.diff(given, append=given[-1])[np.searchsorted(given, samples + 0.01) - 1]
        known = np.isfinite(flux) & (steps <= _WIDEST_STEP)
        covariance = None
        if spectrum.error is not None:
            error = np.where(known, np.interp(places, given, spectrum.error), 0)
            root = (kernels * error) @ self.arrays["ripples"]
            covariance = root @ root.T
        return kernels @ np.where(known, flux, 0), kernels @ known, covariance
