"""A reference star's spectra beside its synthesis, linearised in all that is unknown."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from starsweep.arrays import Array
from starsweep.forward.spectra import vbroad_of
from starsweep.models.emulators import SpectrumEmulator
from starsweep.spectroscopy.continuum import PixelLikelihood
from starsweep.spectroscopy.first_fit import LABELS, VMIC, WIDTH, FirstFit, first_fit, labels_at
from starsweep.spectroscopy.noise import typical_variance
from starsweep.spectroscopy.pixels import Pixels, usable_pixels
from starsweep.spectroscopy.velocity_search import search_velocity
from starsweep.wavelengths import LIGHT_SPEED
from starsweep_grids.calibration.equations import Equations
from starsweep_grids.calibration.pixel_errors import Residuals
from starsweep_grids.calibration.references import Reference, known_labels
from starsweep_grids.calibration.responses import Response

_DEGREE = 11
_EDGE = 60.0  # km/s
_LABEL_STEPS = np.array([2e-3, 0.02, 0.02, 0.02, 0.05])
_MOTION_STEPS = np.array([0.02, 0.1])  # broadening (as `width_of`) and velocity
_MOTION_REACH = np.array([0.1, 1.0])
# A spectrum's formal errors are several times too small, so known labels must weigh more too.
_TRUST = 3.0
_CORRELATION = 4.0  # pixels over which a model's error holds
_LEAST_MODEL_ERROR = 0.003
_SETTLINGS = 4
_FREEDOM = 4.0  # of the residuals' Student distribution


def free_fit(every: Sequence[Pixels], degree: int | None) -> tuple[list[Pixels], FirstFit]:
    """The labels that a star's spectra see by themselves, and the pixels that gave them."""
    searches = [search_velocity(pixels, -1000, 1000) for pixels in every]
    covered = [
        p.covered(s.best - _EDGE, s.best + _EDGE) for p, s in zip(every, searches, strict=True)
    ]
    return covered, first_fit(covered, searches, highest_vbroad=50, degree=degree)


class _Observation:
    def __init__(self, pixels: Pixels) -> None:
        (self.pixels,), fit = free_fit([pixels], _DEGREE)
        self.motion = fit.point[WIDTH:].copy()
        self._spectrograph, self._likelihood = fit.spectrographs[0], fit.likelihoods[0]

    def _seen(self, spectra: Array, motion: Array) -> Array:
        return self._spectrograph.observe(spectra, float(motion[1]), float(vbroad_of(motion[0])))

    def linearise(self, flux: Array, slopes: Array, count: int) -> Array:
        """The Gram matrix of the slopes, the two motions and the residuals, all in σ.

        The star has `count` spectra, which share the models' errors.
        """
        model = self._seen(flux[None], self.motion)[:, 0]
        continuum = self._likelihood.best_continuum(model)
        residuals, noise = self.pixels.flux / continuum - model, self.pixels.noise / continuum
        self._left = residuals, noise
        variance = np.maximum(typical_variance(residuals, noise, model), _LEAST_MODEL_ERROR**2)
        wrong = np.maximum(variance - noise**2, _LEAST_MODEL_ERROR**2)
        shared = noise**2 * self.pixels.correlation + wrong * _CORRELATION * count
        sigma = continuum * np.sqrt(shared * (_FREEDOM + residuals**2 / variance) / (_FREEDOM + 1))
        self._likelihood = likelihood = PixelLikelihood(self.pixels, sigma, continuum, _DEGREE)
        moved = [self._seen(flux[None], self.motion + step) for step in np.diag(_MOTION_STEPS)]
        motions = (np.hstack(moved) - model[:, None]) / _MOTION_STEPS
        columns = np.column_stack([self._seen(slopes, self.motion), motions, residuals])
        columns *= likelihood.gain[:, None]
        projected = likelihood.project(columns, model)[0]
        gram = (columns.T.astype("f4") @ projected.astype("f4")).astype(float)
        return np.asarray((gram + gram.T) / 2)

    def at_rest(self, wavelength: Array) -> tuple[Array, Array]:
        """The latest residuals and their inverse variance, on rest-frame pixels."""
        rest, (residuals, noise) = (
            self.pixels.wavelength / (1 + self.motion[1] / LIGHT_SPEED),
            self._left,
        )
        steps = np.diff(rest)
        beside_gap = np.convolve(np.abs(steps) > 3 * np.median(steps), np.ones(8))[3:-3] > 0
        weights = np.where(beside_gap, 0, 1 / (noise**2 + _LEAST_MODEL_ERROR**2))
        rising = np.argsort(rest)
        return (
            np.interp(wavelength, rest[rising], residuals[rising]),
            np.interp(wavelength, rest[rising], weights[rising], 0, 0),
        )


class Comparison:
    """One star. `emulator` gives the first velocities, and the slopes with the labels."""

    def __init__(self, group: Sequence[Reference], emulator: SpectrumEmulator) -> None:
        # A cluster's stars share their errors, so its first stands for all.
        same = [each.star.spectra for each in group if each.truth == group[0].truth]
        self._observations = [_Observation(p) for s in same for p in usable_pixels(s, [emulator])]
        self._emulator, (self._known, self._errors) = emulator, known_labels(group[0].truth)
        self.point = self._known.copy()

    @property
    def labels(self) -> Array:
        """As the synthesis takes them; rounded, so that a rerun finds them in the cache."""
        return np.append(np.exp(self.point[0]).round(), self.point[1:].round(2))

    def start(self, response: Response, values: Array) -> None:
        """Take a new synthesis, made at `labels` with the corrections `values`."""
        self.point = np.r_[np.log(self.labels[0]), self.labels[1:]]
        nearby = self.point + np.eye(VMIC + 2, VMIC + 1) * _LABEL_STEPS
        emulated = self._emulator.flux(labels_at(nearby))
        label_slopes = (emulated[:-1] - emulated[-1]) / _LABEL_STEPS[:, None]
        self._slopes = np.vstack([response.slopes, label_slopes], dtype="f4")
        self._flux, self._parameters = response.flux, response.parameters
        self._origin = np.r_[values[self._parameters], self.point]

    def equations(self, values: Array) -> Equations:
        """About the corrections `values`, with the star's own unknowns marginalised."""
        self._values, lines, common = (
            values[self._parameters],
            len(self._parameters),
            len(self._slopes),
        )
        flux = self._flux + (np.r_[self._values, self.point] - self._origin) @ self._slopes
        count = len(self._observations)
        gram = np.zeros((common + 2 * count + 1,) * 2)
        for index, each in enumerate(self._observations):
            rows = np.r_[:common, common + 2 * index + np.arange(2), -1]
            gram[np.ix_(rows, rows)] += each.linearise(flux, self._slopes, count)
        weights = (_TRUST / self._errors) ** 2
        own = gram[lines:-1, lines:-1] + np.diag(
            np.r_[weights, np.tile(_MOTION_REACH, count) ** -2]
        )
        gram[lines:common, -1] += weights * (self._known - self.point)
        kept = np.r_[:lines, -1]
        self._gain = linalg.solve(own, gram[lines:-1, kept], assume_a="pos")
        reduced = gram[:lines, kept] - gram[:lines, lines:-1] @ self._gain
        matrix = reduced[:, :-1]
        pull = reduced[:, -1] + matrix @ self._values
        return Equations(self._parameters, matrix, pull, self._slopes[:lines], self.point.copy())

    def move(self, values: Array) -> None:
        """To the labels and velocities that fit best with new corrections."""
        step = self._gain @ np.r_[self._values - values[self._parameters], 1]
        self.point += step[: VMIC + 1]
        inside = self._emulator.card.domain.clip(labels_at(self.point[None]))
        self.point[1:] = [inside[name][0] for name in ("logg", "feh", "afe", "vmic")]
        for each, change in zip(self._observations, step[VMIC + 1 :].reshape(-1, 2), strict=True):
            each.motion = np.maximum(each.motion + change, [0, -np.inf])

    def settle(self) -> None:
        """To the labels that suit the emulator, while held near the known ones."""
        nothing = np.empty(0)
        for _ in range(_SETTLINGS):
            flux = self._emulator.flux(dict(zip(LABELS, self.labels[:, None], strict=True)))[0]
            self.start(Response(flux, np.empty((0, len(flux))), nothing.astype(int)), nothing)
            self.equations(nothing)
            self.move(nothing)

    def residuals(self) -> Residuals:
        """From the emulator, at the settled labels."""
        self.settle()
        values, weights = np.stack(
            [each.at_rest(self._emulator.wavelength) for each in self._observations], axis=1
        )
        total = weights.sum(axis=0) + 1e-9
        return Residuals(1 - self._flux, np.sum(values * weights, axis=0) / total, 1 / total)
