"""Zero points, and synthetic magnitudes through the bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import constants
from scipy.interpolate import make_interp_spline

from starsweep.arrays import Array
from starsweep.bands import BANDS, System
from starsweep.errors import StarsweepError
from starsweep_grids.dust_laws import reach
from starsweep_grids.named_files import FilterFile
from starsweep_grids.own_filters import load_own_curve
from starsweep_grids.passbands import load_curve

AB_ZERO_POINT = 3631.0  # Jy
# Gaia's published AB less VEGAMAG zero points, for the revised DR2 and the DR3 passbands. They
# differ by up to 0.03 mag from those of sedpy's Vega, which is magnitude 0 in the other systems.
_AB_LESS_VEGA = {
    "GaiaDR2_G": 0.1001,
    "GaiaDR2_BP": 0.0373,
    "GaiaDR2_RP": 0.3535,
    "GaiaDR3_G": 0.1137,
    "GaiaDR3_BP": 0.0154,
    "GaiaDR3_RP": 0.3561,
}
_JANSKY = 1e-23  # erg / s / cm² / Hz
_LIGHT_SPEED = constants.c / constants.angstrom  # Å / s
_SAMPLES = 2000  # across a band, since a curve may be finer or coarser than the SED


def _zero_point(band: str, curve: Any, system: System) -> float:
    """Jy at magnitude 0."""
    if system == "AB":
        return AB_ZERO_POINT
    return float(AB_ZERO_POINT * 10 ** (-0.4 * _AB_LESS_VEGA.get(band, -curve.ab_to_vega)))


def _mean_flux_weights(curve: Any, wavelength: Array) -> Array:
    """Weights (pixels,) that turn λF_λ into a photon counter's mean F_ν, in Jy."""
    fine = np.geomspace(curve.wavelength[0], curve.wavelength[-1], _SAMPLES)
    response = np.interp(fine, curve.wavelength, curve.transmission)
    interpolation = make_interp_spline(wavelength, np.eye(len(wavelength)), k=1)(fine)
    return np.asarray(response * fine @ interpolation / (response.sum() * _LIGHT_SPEED * _JANSKY))


@dataclass(frozen=True)
class Filters:
    """Bands, prepared for SEDs on one set of wavelengths."""

    wavelength: Array  # (bands,), effective, Å
    zero_point: Array  # (bands,), Jy
    weights: Array  # (pixels, bands)

    @classmethod
    def load(
        cls, bands: Sequence[str], wavelength: Array, own: Mapping[str, FilterFile] | None = None
    ) -> Self:
        """`own` holds the user's curves, for any `bands` that are not shipped."""
        own = own or {}
        curves = {
            band: load_own_curve(band, own[band], wavelength) if band in own else load_curve(band)
            for band in bands
        }
        first, last = np.clip(wavelength[[0, -1]], *reach())
        if beyond := [
            b for b, c in curves.items() if c.wavelength[0] < first or c.wavelength[-1] > last
        ]:
            raise StarsweepError(
                f"the SEDs and the dust cover only {first:.0f}–{last:.0f} Å: leave "
                f"{', '.join(beyond)} out of the recipe's photometry"
            )
        systems = {band: (own.get(band) or BANDS[band]).system for band in bands}
        return cls(
            wavelength=np.array([curve.wave_effective for curve in curves.values()]),
            zero_point=np.array([_zero_point(b, curve, systems[b]) for b, curve in curves.items()]),
            weights=np.array([_mean_flux_weights(c, wavelength) for c in curves.values()]).T,
        )

    def magnitudes(self, flux: Array) -> Array:
        """Each in its band's own system, shape (n, bands), of λF_λ (n, pixels) in erg/s/cm²."""
        return np.asarray(-2.5 * np.log10(flux @ self.weights / self.zero_point))
