"""A batch of spectra against their models, with every error taken into account."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from starsweep.arrays import Array, Indices, Mask
from starsweep.errors import StarsweepError
from starsweep.xp.calibration import flux_terms, star_terms, teff_weights
from starsweep.xp.instrument import Bands
from starsweep.xp.models import XpModels
from starsweep.xp.spectrum import SampledXp, XpSpectrum

# Bands overlap, so some patterns of them have almost no noise. None is trusted past this share.
_LEAST_NOISE = 0.02
_LEAST_SIGNAL = 5.0  # S/N of the total counts
_COUNTS_AT_G_0 = 1.95e10  # e⁻/s in all the bands, within 0.2 mag for any star
SAME_MAGNITUDE = 0.5  # a spectrum that is further from the star's G may be another's
_BRIGHTEST, _FAINTEST = -5.0, 25.0  # G


@dataclass(frozen=True)
class Forward:
    """The emulator, as simulations or as real stars follow it."""

    models: XpModels
    is_real: bool

    @cached_property
    def floors(self) -> Array:
        """Covariances in ln flux, shape (`TEFF_NODES`, bands, bands)."""
        return self.models.emulator_errors + (self.models.calibration.floor if self.is_real else 0)

    @cached_property
    def _star_bias(self) -> Array:
        return self.models.calibration.star_bias.astype(np.float32)

    def __call__(self, labels: Mapping[str, Array]) -> tuple[Array, Array]:
        """For labels of any shape: e⁻/s (..., bands) at G = 0, and the bolometric correction."""
        shape, flat = labels["teff"].shape, {name: x.ravel() for name, x in labels.items()}
        values = self.models.emulate(flat)
        log_counts = values[:, :-1]
        if self.is_real:
            log_counts = log_counts + star_terms(flat) @ self._star_bias
        return np.exp(log_counts).reshape(*shape, -1), values[:, -1].reshape(shape)

    def _in_watts(self, spectrum: XpSpectrum, magnitude: float) -> Bands:
        """A flux that is a power of ten away from its G is in some other unit."""
        instrument = self.models.instrument
        bands = instrument.bands(spectrum)
        if isinstance(spectrum, SampledXp) and (total := float(bands.flux @ instrument.area)) > 0:
            excess = 0.4 * (magnitude - rough_magnitude(total))
            if abs(excess) > 0.5 and abs(excess - round(excess)) < 0.4 * SAME_MAGNITUDE:
                return instrument.bands(spectrum.times(10.0 ** -round(excess)))
        return bands

    def observed(self, spectrum: XpSpectrum, magnitude: float = math.nan) -> Bands:
        """In e⁻/s, less the known bias of its release. `magnitude` is the star's G, if known."""
        instrument = self.models.instrument
        flux, covariance, valid = self._in_watts(spectrum, magnitude)
        gain, total = instrument.area, float(flux @ instrument.area)
        if total > 0 and not _BRIGHTEST < rough_magnitude(total) < _FAINTEST:
            raise StarsweepError(
                f"the BP/RP spectrum would have G = {rough_magnitude(total):.0f}, so its unit is "
                "wrong: fluxes are in W/m²/nm unless they state a unit"
            )
        if not total > _LEAST_SIGNAL * np.sqrt(abs(gain @ covariance @ gain)):
            raise StarsweepError("the BP/RP spectrum has no significant flux")
        if self.is_real and spectrum.release == "DR3":
            terms = flux_terms(*colour_and_magnitude((flux * gain)[None], instrument.is_bp))
            gain = gain * np.exp(-terms[0] @ self.models.calibration.flux_bias)
        return Bands(flux * gain, covariance * np.outer(gain, gain), valid)


def rough_magnitude(total: float) -> float:
    """The G of a star that gives these e⁻/s in all the bands."""
    return -2.5 * math.log10(total / _COUNTS_AT_G_0)


def colour_and_magnitude(counts: Array, is_bp: Mask) -> tuple[Array, Array]:
    """Roughly BP − RP less 0.6, and G, of e⁻/s (n, bands)."""
    blue, red = (np.maximum(counts @ side, 1e-9) for side in (is_bp, ~is_bp))
    return -2.5 * np.log10(blue / red), -2.5 * np.log10((blue + red) / _COUNTS_AT_G_0)


@dataclass(frozen=True)
class Spectra:
    """Each star's `counts` (n, bands) sum to 1; `total` (n,) is the e⁻/s that they summed to."""

    counts: Array
    noise: Array  # (n, bands, bands)
    valid: Mask
    total: Array

    @classmethod
    def stack(cls, observed: Sequence[Bands]) -> Self:
        counts, noise, valid = map(np.array, zip(*observed, strict=True))
        total = counts.sum(axis=1)
        noise /= np.square(total)[:, None, None]
        np.einsum("nii->ni", noise)[:] *= 1 + _LEAST_NOISE
        return cls(counts / total[:, None], noise, valid, total)

    def take(self, rows: Indices | Mask) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))


def _inverse_root(covariance: Array) -> Array:
    """The inverse of the lower Cholesky factor."""
    root, failed = lapack.dpotrf(covariance, lower=True, clean=True)
    if failed:  # Rounded correlations need not be those of any real noise.
        values, vectors = np.linalg.eigh(covariance)
        mended = (vectors * np.maximum(np.abs(values), 1e-12 * values[-1])) @ vectors.T
        root = np.linalg.cholesky(mended)
    return np.asarray(lapack.dtrtri(root, lower=True)[0])


@dataclass(frozen=True)
class Comparison:
    """Counts @ `whitener` (n, bands, bands) have independent errors of 1; `data` are the stars'."""

    whitener: Array
    data: Array
    spectra: Spectra

    @classmethod
    def under(cls, spectra: Spectra, model_error: Array) -> Self:
        """`model_error` (n, bands, bands) is a covariance of the counts."""
        covariance = spectra.noise + model_error
        whitener = np.zeros(covariance.shape, np.float32)
        for star, valid in enumerate(spectra.valid):
            kept = (slice(None),) * 2 if valid.all() else np.ix_(valid, valid)
            whitener[star][kept] = _inverse_root(covariance[star][kept]).T
        data = (spectra.counts[:, None] @ whitener).astype(np.float32)
        return cls(whitener, data, spectra)

    @classmethod
    def blind(cls, forward: Forward, spectra: Spectra) -> Self:
        """Before anything is known of the stars."""
        scale = spectra.counts[:, :, None] * spectra.counts[:, None, :]
        return cls.under(spectra, scale * forward.floors[1:].mean(axis=0))

    def informed(self, forward: Forward, labels: Mapping[str, Array], counts: Array) -> Self:
        """With the errors that the models have near these stars.

        `counts` (n, 5, bands) are their models, then those models' slopes in ln Teff, log g,
        [Fe/H] and Av.
        """
        weights = teff_weights(labels["teff"]).astype(float)
        counts = counts * self.residuals(counts[:, :1])[1][..., None].astype(float)
        error = np.tensordot(weights, forward.floors, 1)
        error *= counts[:, 0, :, None] * counts[:, 0, None, :]
        if forward.is_real:
            shifts = counts[:, 1:] * (weights @ forward.models.calibration.label_errors)[..., None]
            error += shifts.transpose(0, 2, 1) @ shifts
        return self.under(self.spectra, error)

    def widened(self, factor: Array) -> Self:
        """With each star's errors `factor` times as large."""
        shrink = (1 / factor).astype(np.float32)[:, None, None]
        return replace(self, whitener=self.whitener * shrink, data=self.data * shrink)

    def residuals(self, counts: Array) -> tuple[Array, Array]:
        """Of models (n, m, bands), each at the scale (n, m) that fits best, which is given too."""
        model = counts @ self.whitener
        scale = (model @ self.data.transpose(0, 2, 1))[..., 0]
        scale /= np.einsum("nmb,nmb->nm", model, model)
        model *= -scale[..., None]
        model += self.data
        return model, scale

    def side_by_side(self, counts: Array) -> Array:
        """e⁻/s of shape (2, n, bands): the stars', and their models' (n, 1, bands) as fitted."""
        observed = np.where(self.spectra.valid, self.spectra.counts, np.nan)
        scaled = counts[:, 0] * self.residuals(counts)[1]
        return np.asarray(np.array([observed, scaled]) * self.spectra.total[:, None])

    def magnitude(self, scale: Array) -> Array:
        """The G at which models have these scales (n, m)."""
        return np.asarray(-2.5 * np.log10(np.maximum(scale, 1e-30) * self.spectra.total[:, None]))
