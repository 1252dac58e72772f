"""Trial extinctions that give each trial star the colours of the real one.

Colours tie Av to Teff along a thin, curved ridge, which is slow to sample until it is taken out.
"""

import numpy as np
from scipy import ndimage
from scipy.special import expit, ndtr

from starsweep.arrays import Array
from starsweep.likelihood.photometry import PhotometryTerm
from starsweep.models.emulators import PhotometryEmulator
from starsweep.state import State

_NODES = (28, 7, 6)  # in ln Teff, [Fe/H] and log g
_STEP, _NEWTON_STEPS = 0.05, 2  # mag; count
_WIDTH = 0.55  # of the σ that the colours leave
_LEAST_SCALE = 0.01  # mag: the table is no better than this


class ImpliedDust:
    """A logistic distribution about the Av that fits best, cut to `limits`."""

    names = ("av",)

    def __init__(
        self,
        term: PhotometryTerm,
        emulator: PhotometryEmulator,
        limits: tuple[float, float],
        rv: float,
    ) -> None:
        self._limits, domain = limits, emulator.card.domain
        ends = np.array([np.log(domain.ranges["teff"]), *map(domain.ranges.get, ("feh", "logg"))])
        self._first, self._step = ends[:, :1], np.diff(ends) / (np.c_[list(_NODES)] - 1)
        log_teff, feh, logg = self._first + self._step * np.indices(_NODES).reshape(3, -1)
        usual = {"afe": np.clip(-0.3 * feh, 0, 0.3), "av": 0 * feh, "rv": rv + 0 * feh}
        labels = domain.clip({"teff": np.exp(log_teff), "feh": feh, "logg": logg, **usual})
        for _ in range(_NEWTON_STEPS):
            av = labels["av"]
            here, beyond = (
                term.colour_misses(-emulator.corrections(labels | {"av": av + step}))
                for step in (0, _STEP)
            )
            slope = (here - beyond) / _STEP
            precision = np.vecdot(slope, slope) + 1e-9
            best = av + np.vecdot(slope, here) / precision
            labels["av"] = np.clip(best, 0, domain.ranges["av"][1] - _STEP)
        self.scale = float(np.hypot(_WIDTH * np.median(precision) ** -0.5, _LEAST_SCALE))
        reach = 20 * self.scale
        self._table = np.clip(best, limits[0] - reach, limits[1] + reach).reshape(_NODES)

    def draw(self, normal: Array, state: State) -> Array:
        places = np.array([np.log(state["blend_teff"]), state["feh"], state["logg"]])
        places = np.fmax((places - self._first) / self._step, 0)
        centre = ndimage.map_coordinates(self._table, places, order=1, mode="nearest")
        (low, high), share = self._limits, ndtr(normal[0])
        first, last = expit((low - centre) / self.scale), expit((centre - high) / self.scale)
        span = 1 - first - last
        below, above = first + span * share, last + span * (1 - share)
        state["av"] = centre + self.scale * np.log(below / above)
        return np.asarray(np.log(below * above / (span * self.scale)))
