"""A quick likelihood for a binary whose primary's velocity is known roughly.

The primary, with its lines diluted, is a `NearPeak`. The secondary's lines add their match with the
data, their overlap with the primary's and their own power, all from tables in velocity. Those
nearly cancel when a bright secondary hides under the primary, so such stars get the exact ln L.
"""

import numpy as np
from scipy import fft

from starsweep.arrays import Array
from starsweep.forward.spectra import Component, Modes, components, vbroad_of, width_of
from starsweep.likelihood.spectrum import SpectrumTerm
from starsweep.spectroscopy.near_peak import NearPeak, span_of
from starsweep.spectroscopy.velocity_search import tabulate
from starsweep.state import State

_DIRECTIONS = 10
_STEP = 0.5  # km/s
# The relative error of the terms from the tables: at the best velocity and broadening of the
# primary, and at the end of their ranges.
_ROUGHNESS = (0.01, 0.3)
_HARMLESS, _HOPELESS = 2.0, 30.0  # in ln L: an error, and a distance below one star's best fit


def _interpolate(table: Array, *places: Array) -> Array:
    """Linearly, at fractional indices (n,) along the leading axes."""
    rows = table.reshape(-1, np.prod(table.shape[len(places) :]))
    index, weights = np.zeros((len(places[0]), 1), int), np.ones((len(places[0]), 1), "f4")
    for place, size in zip(places, table.shape, strict=False):
        cell = np.clip(place, 0, size - 2).astype(int)[:, None]
        along = np.clip(place[:, None] - cell, 0, 1).astype("f4")
        index = np.hstack([index * size + cell, index * size + cell + 1])
        weights = np.hstack([weights * (1 - along), weights * along])
    found = np.einsum("nc,nck->nk", weights, rows.take(index, axis=0))
    return np.asarray(found.reshape(-1, *table.shape[len(places) :]))


def _power(term: SpectrumTerm, modes: Modes, model: Array, velocities: Array, centre: int) -> Array:
    """The Gram matrix of patterns (m, modes) at each velocity, in σ, less the continuum's part."""
    spectrograph, gain = term.spectrograph, term.likelihood.gain
    patterns = fft.irfft(modes, spectrograph.basis.size)
    table = tabulate(spectrograph, gain**2, fft.rfft(patterns[:, None] * patterns), velocities)
    # Products of splines are not quite splines, so the table is pinned where that matters most.
    shifted = gain[:, None] * spectrograph.on_pixels(
        modes * spectrograph.basis.doppler(velocities[[centre]])
    )
    table += (shifted.T @ shifted - table[..., centre])[..., None]
    for absorber in term.likelihood.absorbers(model)[0].T:
        absorbed = tabulate(spectrograph, gain * absorber, modes, velocities)
        table -= absorbed[:, None] * absorbed
    return table


class Companion:
    """`plausible` and `secondaries` (n, k) are coefficients that the two stars might have.

    `best`, `vrad` and `vbroad` are as for `NearPeak`, and the secondary is within `reach` km/s.
    """

    def __init__(
        self,
        term: SpectrumTerm,
        plausible: Array,
        secondaries: Array,
        *,
        best: tuple[float, float],
        vrad: tuple[float, float],
        vbroad: tuple[float, float],
        reach: float,
    ) -> None:
        spectrograph, likelihood, gain = term.spectrograph, term.likelihood, term.likelihood.gain
        self._term, self._ranges, self._best = term, (vrad, vbroad), best
        basis = term.pixels.emulator.basis
        self._flat = flat = np.linalg.solve(basis @ basis.T, basis.sum(axis=1))
        lines, dilution = plausible[0] - flat, np.linspace(0, 0.7, len(plausible))[:, None] ** 2
        diluted = np.vstack([plausible, plausible + dilution * (flat - plausible)])
        self._primary = NearPeak(term, diluted, best=best, vrad=vrad, vbroad=vbroad)
        others = np.vstack([lines, span_of(secondaries - flat, _DIRECTIONS - 1)])
        self._to_span = np.linalg.qr(others.T).Q.astype("f4")

        def seen(coefficients: Array, broadening: float) -> Array:
            return spectrograph(Component(coefficients, np.r_[best[0]], np.r_[broadening]))

        model, no_lines = seen(np.array([plausible[0], flat]), best[1]).T
        low, middle, high = width_of(np.array([vbroad[0], best[1], vbroad[1]]))
        self._widths = np.unique(np.r_[np.linspace(low, middle, 3), middle + 0.1, high])
        self._cells = round(reach / _STEP)
        velocities = best[0] + _STEP * np.arange(-self._cells, self._cells + 1)
        own, second = np.vstack([lines, self._primary.directions]), self._to_span.T
        matches, powers = [], []
        for broadening in vbroad_of(self._widths):
            vectors = np.c_[
                likelihood.data - gain * no_lines, gain[:, None] * seen(own, broadening)
            ]
            weights = (likelihood.project(vectors, model)[0] * gain[:, None]).T
            modes = spectrograph.rest_modes(second) * spectrograph.basis.rotation(np.r_[broadening])
            matches.append([tabulate(spectrograph, each, modes, velocities) for each in weights])
            powers.append(_power(term, modes, model, velocities, self._cells))
        match, power = (np.array(x, "f4").transpose(0, 3, 1, 2) for x in (matches, powers))
        self._overlap = match[:, :, 1:].copy()
        self._own = np.concatenate([match[:, :, :1], power], axis=2).copy()

    def __call__(self, state: State) -> Array:
        term = self._term
        first, second = components(term.star, state, term.pixels.emulator, "vrad" + term.tag)
        continuum = second.coefficients[:, :1] * self._flat
        alone, own = self._primary.at(first.coefficients + continuum, first.vrad, first.vbroad)
        amounts = (second.coefficients - continuum).astype("f4") @ self._to_span
        width = np.interp(width_of(first.vbroad), self._widths, np.arange(len(self._widths)))
        place, apart = (
            (second.vrad - x) / _STEP + self._cells for x in (self._best[0], first.vrad)
        )
        tables = _interpolate(self._own, width, place)
        match = tables[:, 0] - np.einsum(
            "ni,nij->nj", own, _interpolate(self._overlap, width, apart)
        )
        power = np.vecdot(np.einsum("ni,nij->nj", amounts, tables[:, 1:]), amounts)
        result = alone + np.vecdot(match, amounts) - 0.5 * power

        astray, outside = np.zeros_like(result), np.zeros(len(result), dtype=bool)
        for values, best, ends in zip(first[1:], self._best, self._ranges, strict=True):
            astray += np.abs(values - best) / (np.ptp(ends) / 2 + 1e-9)
            outside |= values != np.clip(values, *ends)
        size = power + np.sqrt(np.abs(power * (self._primary.peak - alone)))
        error = size * np.interp(astray, (0, 1), _ROUGHNESS)
        may_fit = result + 3 * error > self._primary.peak - _HOPELESS
        doubtful = outside | (may_fit & (error > _HARMLESS))
        if doubtful.any():
            result[doubtful] = term.log_likelihood(state.take(np.flatnonzero(doubtful)))
        return np.asarray(result)
