"""A quick likelihood for a spectrum whose lines are too faint to give its velocity well.

Only the match of the lines with the data changes quickly with velocity, and one Fourier transform
tabulates it. The sampler sees the mean over velocities; each sample then draws its own.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import fft
from scipy.special import ndtr

from starsweep.arrays import Array, Indices
from starsweep.forward.spectra import Modes, spectrum_labels, vbroad_of, width_of
from starsweep.likelihood.spectrum import SpectrumTerm
from starsweep.priors.distributions import Distribution
from starsweep.samplers.samples import resample
from starsweep.spectroscopy.near_peak import main_directions
from starsweep.spectroscopy.velocity_search import tabulate
from starsweep.state import State

_DIRECTIONS = 20
_KEPT, _ANY_SHARE = 200, 1.0  # plausible spectra
_WIDTHS = 14
_STEP = 2.2  # km/s, the most between the velocities that are summed over
_CELLS = (320, 3000)
_BLOCK = 256  # stars


class FaintLines:
    """`plausible` (n, k) are coefficients that might fit, and `vrad` (km/s) is the best velocity.

    `score` is the χ² that the lines gain there. `spread` holds the velocities that are possible;
    None if `vrad` is fixed.
    """

    def __init__(
        self,
        term: SpectrumTerm,
        plausible: Array,
        *,
        vrad: float,
        score: float,
        spread: Distribution | None,
        highest_vbroad: float,
    ) -> None:
        self.names, self._spread = ("vrad" + term.tag,), spread
        self._term, spectrograph, likelihood = term, term.spectrograph, term.likelihood
        basis, flat = spectrograph.basis, np.ones_like(likelihood.gain)

        def gram(modes: Modes, vbroad: float) -> Array:
            transfer = spectrograph.transfer(np.array([vrad]), np.array([vbroad]))
            lines = spectrograph.on_pixels(modes * transfer) * likelihood.gain[:, None]
            return np.asarray(lines.T @ likelihood.project(lines, flat)[0])

        whole = gram(spectrograph.rest_modes(np.eye(plausible.shape[1])), 0.0)
        strength = np.einsum("nk,nk->n", plausible @ whole, plausible)
        # Much stronger lines would have been seen, unless rotation washed them out.
        odds = np.minimum(1, (2 * score + 30) / np.maximum(strength, 1))
        self._centre = plausible[strength.argmin()]
        # A share goes to all alike, or lines that lie in none of the directions would go unseen.
        chosen = resample(odds + _ANY_SHARE * odds.mean(), _KEPT, np.random.default_rng(0))
        plausible = plausible[np.unique(chosen)]
        directions, reduce = main_directions(whole, plausible - self._centre, _DIRECTIONS)
        self._reduce = np.pad(reduce, [(0, 0), (1, 0)]).astype(np.float32)
        modes = spectrograph.rest_modes(np.vstack([self._centre, directions]))
        modes[0, 0] -= basis.size  # The centre's lines, without its continuum of 1.

        residuals = likelihood.data - likelihood.gain
        projected, log_det = likelihood.project(residuals, flat)
        self._no_lines = likelihood.log_norm - 0.5 * (residuals @ projected + log_det)
        self._width_step = float(width_of(highest_vbroad + 1)) / (_WIDTHS - 1)
        vbroad = vbroad_of(self._width_step * np.arange(_WIDTHS))
        power = np.array([gram(modes, each) for each in vbroad], dtype=np.float32)
        # Each row of a table comes with the step to the next, for one product that interpolates.
        self._power = np.concatenate([power[:-1], np.diff(power, axis=0)], axis=1)
        velocities = np.append(self._velocities(vrad), vrad)
        broadened = basis.rotation(vbroad)[:, None] * modes
        match = tabulate(spectrograph, projected * likelihood.gain, broadened, velocities[:-1])
        # As lines move out of the observed range, their power falls: as a typical spectrum's does.
        typical = np.median(plausible - self._centre, axis=0) @ self._reduce + np.eye(len(modes))[0]
        squares = fft.rfft(fft.irfft(typical @ broadened[1], basis.size) ** 2)
        seen = tabulate(spectrograph, likelihood.gain**2, squares, velocities)
        loss = np.broadcast_to(-0.5 * seen[:-1] / seen[-1], (_WIDTHS - 1, 1, len(seen) - 1))
        self._match = np.concatenate([match[:-1], np.diff(match, axis=0), loss], axis=1, dtype="f4")

    def _velocities(self, vrad: float) -> Array:
        """The middles of cells that are equally likely."""
        if self._spread is None:
            return np.array([vrad])
        extent = 2 * np.ptp(self._spread.quantile(np.array([0.25, 0.75])))
        count = int(np.clip(extent / _STEP, *_CELLS))
        return self._spread.quantile((np.arange(count) + 0.5) / count)

    def _odds(self, state: State) -> Iterator[tuple[Indices, Array, Array]]:
        """Some stars' rows, their odds (rows, cells), and ln L where the odds are 1."""
        coefficients = self._term.pixels.emulator.coefficients(spectrum_labels(state))
        amounts = (coefficients - self._centre) @ self._reduce
        amounts[:, 0] = 1
        width, across = np.divmod(width_of(state["vbroad"]) / self._width_step, 1)
        terms = np.column_stack([amounts, amounts * across[:, None], across]).astype(np.float32)
        order = np.argsort(width)
        for start in range(0, len(order), _BLOCK):
            rows = order[start : start + _BLOCK]
            odds = np.empty((len(rows), self._match.shape[2]), dtype=np.float32)
            ends = np.searchsorted(width[rows], np.arange(_WIDTHS)).tolist()
            for power, match, (first, last) in zip(
                self._power, self._match, pairwise(ends), strict=True
            ):
                if last > first:
                    some = terms[rows[first:last]]
                    some[:, -1] = np.vecdot(some[:, :-1] @ power, some[:, : amounts.shape[1]])
                    np.matmul(some, match, out=odds[first:last])
            highest = odds.max(axis=1)
            odds -= highest[:, None]
            np.exp(np.maximum(odds, -25, out=odds), out=odds)
            yield rows, odds, self._no_lines + highest.astype(float)

    def __call__(self, state: State) -> Array:
        result = np.empty(len(state["teff"]))
        for rows, odds, level in self._odds(state):
            result[rows] = level + np.log(odds @ np.full_like(odds[0], 1 / odds.shape[1]))
        return result

    def draw(self, normal: Array, state: State) -> Array:
        """Each star's velocity, as a proposal."""
        assert self._spread
        share, density = ndtr(normal[0]), np.empty(normal.shape[1])
        for rows, odds, _ in self._odds(state):
            below, each = np.cumsum(odds, axis=1, dtype=float), np.arange(len(rows))
            wanted = share[rows] * below[:, -1]
            cell = np.minimum((below < wanted[:, None]).sum(axis=1), odds.shape[1] - 1)
            chosen, cells = odds[each, cell], odds.shape[1]
            density[rows] = chosen / below[:, -1] * cells
            share[rows] = (cell + 1 - (below[each, cell] - wanted) / chosen) / cells
        state[self.names[0]] = vrad = self._spread.quantile(share.clip(1e-12, 1 - 1e-12))
        return np.asarray(np.log(density) + self._spread.log_density(vrad, state))
