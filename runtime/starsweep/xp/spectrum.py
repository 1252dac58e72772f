"""A star's BP/RP spectrum, in either form that the Gaia archive gives."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from starsweep.arrays import Array
from starsweep.errors import StarsweepError
from starsweep.values import floats

Release = Literal["DR3", "DR4"]
SIDES = ("bp", "rp")
BASES: dict[Release, dict[str, int]] = {"DR3": {"bp": 55, "rp": 55}, "DR4": {"bp": 51, "rp": 55}}
FLUX_UNIT = "W / (m2 nm)"


def _check_release(release: str) -> None:
    if release not in BASES:
        raise StarsweepError(f"the release must be {' or '.join(BASES)}, not '{release}'")


def _usable_errors(errors: Any, count: int, what: str, unit: str | None = None) -> Array | None:
    """None if no error is above zero, which is how files say that they have none."""
    found = np.empty(0) if errors is None else floats(errors, what, unit)
    if not np.any(found > 0):
        return None
    if found.shape != (count,):
        raise StarsweepError(f"there are {found.size} {what} for {count} values")
    return found


@dataclass(frozen=True, init=False, eq=False)
class XpCoefficients:
    """Of BP or RP, in e⁻/s. `correlations` is the archive's triangle, without its diagonal."""

    values: Array
    errors: Array | None
    correlations: Array | None

    def __init__(self, values: Any, errors: Any = None, correlations: Any = None) -> None:
        values = floats(values, "the coefficients")
        if values.ndim != 1 or not np.isfinite(values).all():
            raise StarsweepError("the coefficients must be one list of finite numbers")
        errors = _usable_errors(errors, len(values), "coefficient errors")
        if errors is not None and not (np.isfinite(errors).all() and errors.min() >= 0):
            raise StarsweepError("some coefficient errors are negative or missing")
        if correlations is not None:
            correlations = floats(correlations, "the correlations")
            count = len(values) * (len(values) - 1) // 2
            if correlations.shape != (count,) or not np.abs(correlations).max() <= 1.001:
                raise StarsweepError(f"the correlations must be {count} numbers from -1 to 1")
        vars(self).update(values=values, errors=errors, correlations=correlations)


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinuousXp:
    """The coefficients of a release's bases. Either side may be missing.

    `corrected` says that DR4's coefficients need none of the correction that GaiaXPy adds to them.
    """

    bp: XpCoefficients | None = None
    rp: XpCoefficients | None = None
    release: Release = "DR3"
    corrected: bool = False

    def __post_init__(self) -> None:
        _check_release(self.release)
        if not self.sides:
            raise StarsweepError("it has neither BP nor RP coefficients")
        for side, given in self.sides.items():
            if len(given.values) != (count := BASES[self.release][side]):
                raise StarsweepError(
                    f"{side.upper()} has {len(given.values)} coefficients, "
                    f"but {self.release} has {count}"
                )

    @property
    def sides(self) -> dict[str, XpCoefficients]:
        return {side: given for side in SIDES if (given := getattr(self, side))}


@dataclass(frozen=True, init=False, eq=False)
class SampledXp:
    """Calibrated flux in W/m²/nm at rising wavelengths in nm, unless they carry their own units.

    A sample with no usable flux or error is NaN.
    """

    wavelength: Array
    flux: Array
    error: Array | None
    release: Release

    def __init__(
        self, wavelength: Any, flux: Any, error: Any = None, *, release: Release = "DR3"
    ) -> None:
        _check_release(release)
        wavelength = floats(wavelength, "the wavelength", "nm")
        flux = floats(flux, "the flux", FLUX_UNIT)
        if wavelength.ndim != 1 or flux.shape != wavelength.shape:
            raise StarsweepError(f"there are {flux.size} fluxes for {wavelength.size} wavelengths")
        error = _usable_errors(error, len(flux), "flux errors", FLUX_UNIT)
        is_sound = np.isfinite(flux) & (flux != 0)
        if error is not None:
            is_sound &= np.isfinite(error) & (error > 0)
        if not is_sound.any():
            raise StarsweepError("the spectrum has no usable flux")
        wavelength, order = np.unique(wavelength, return_index=True)
        if np.count_nonzero(known := np.isfinite(wavelength)) < 2:
            raise StarsweepError("the spectrum has fewer than two different wavelengths")
        vars(self).update(
            wavelength=wavelength[known],
            flux=np.where(is_sound, flux, np.nan)[order[known]],
            error=None if error is None else error[order[known]],
            release=release,
        )

    def times(self, factor: float) -> SampledXp:
        error = None if self.error is None else factor * self.error
        return SampledXp(self.wavelength, factor * self.flux, error, release=self.release)


XpSpectrum = ContinuousXp | SampledXp
