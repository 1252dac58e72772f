"""A quick likelihood for a spectrum whose lines are too faint to give its velocity.

Only the match of the lines with the data changes quickly with velocity, and one Fourier transform
tabulates it. The lines' own power is taken at a single velocity.
"""

import numpy as np

from starsweep.arrays import Array
from starsweep.forward.spectra import Modes, spectrum_labels, vbroad_of, width_of
from starsweep.likelihood.spectrum import SpectrumTerm
from starsweep.spectroscopy.near_peak import main_directions
from starsweep.spectroscopy.velocity_search import correlate
from starsweep.state import State
from starsweep.wavelengths import LIGHT_SPEED

_DIRECTIONS = 12
_WIDTHS = 16
_OVERSAMPLING = 2


class FaintLines:
    """`plausible` (n, k) are coefficients that might fit. Velocities are in km/s."""

    def __init__(
        self, term: SpectrumTerm, plausible: Array, *, vrad: float, highest_vbroad: float
    ) -> None:
        self._term, spectrograph, likelihood = term, term.spectrograph, term.likelihood
        basis, flat = spectrograph.basis, np.ones_like(likelihood.gain)

        def gram(modes: Modes, vbroad: float) -> Array:
            transfer = spectrograph.transfer(np.array([vrad]), np.array([vbroad]))
            lines = spectrograph.on_pixels(modes * transfer) * likelihood.gain[:, None]
            return np.asarray(lines.T @ likelihood.project(lines, flat)[0])

        whole = gram(spectrograph.rest_modes(np.eye(plausible.shape[1])), 0.0)
        self._centre = plausible[np.einsum("nk,nk->n", plausible @ whole, plausible).argmin()]
        directions, reduce = main_directions(whole, plausible - self._centre, _DIRECTIONS)
        self._reduce = np.pad(reduce, [(0, 0), (1, 0)]).astype(np.float32)
        modes = spectrograph.rest_modes(np.vstack([self._centre, directions]))
        modes[0, 0] -= basis.size  # The centre's lines, without its continuum of 1.

        residuals = likelihood.data - likelihood.gain
        projected, log_det = likelihood.project(residuals, flat)
        self._no_lines = likelihood.log_norm - 0.5 * (residuals @ projected + log_det)
        self._width_step = float(width_of(highest_vbroad + 1)) / (_WIDTHS - 1)
        vbroad = vbroad_of(self._width_step * np.arange(_WIDTHS))
        self._power = np.array([gram(modes, each) for each in vbroad], dtype=np.float32)
        broadened = basis.rotation(vbroad)[:, None] * modes
        size = _OVERSAMPLING * basis.size
        match = correlate(spectrograph, projected * likelihood.gain, broadened, size=size)
        self._match = np.ascontiguousarray(match.mT)
        self._shift_step = basis.step / _OVERSAMPLING

    def __call__(self, state: State) -> Array:
        coefficients = self._term.pixels.emulator.coefficients(spectrum_labels(state))
        amounts = (coefficients - self._centre) @ self._reduce
        amounts[:, 0] = 1
        shift = LIGHT_SPEED * np.log1p(state["vrad" + self._term.tag] / LIGHT_SPEED)
        cell, along = np.divmod(shift / self._shift_step, 1)
        row, across = np.divmod(width_of(state["vbroad"]) / self._width_step, 1)
        rows = row.astype(int)[:, None] + [0, 1]
        cells = (cell.astype(int)[:, None] + [0, 1]) % self._match.shape[1]
        match = np.einsum("nwvk,nk->nwv", self._match[rows[..., None], cells[:, None]], amounts)
        power = np.einsum(
            "nwk,nk->nw", (self._power[rows] @ amounts[:, None, :, None])[..., 0], amounts
        )
        gain = match[..., 0] + along[:, None] * (match[..., 1] - match[..., 0]) - 0.5 * power
        return np.asarray(self._no_lines + gain[:, 0] + across * (gain[:, 1] - gain[:, 0]))
