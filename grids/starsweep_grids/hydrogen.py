"""A series of hydrogen lines, blended with the other lines from a few exact points.

Each hydrogen line costs the engine as much as all the others together, at every wavelength. But
its profile is smooth, so it is computed sparsely and on its own. How the two kinds of line
saturate each other is measured wherever they overlap, and follows Minnaert's rule in between.
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from starsweep.arrays import Array, Indices
from starsweep.wavelengths import LIGHT_SPEED

FluxAt = Callable[[Indices], Array]

_CORE = 15.0  # km/s
_NODE_SPACING = 0.45  # of the distance to the nearest core
_WIDEST_SPACING = 12.0  # Å
_BLOCK = 24  # wavelengths, of which one may be computed with all the lines
_LEAST_OVERLAP = 1e-4  # the product of the two depths, below which any rule will do
_DEEP_OVERLAP, _DEEP_STEP = 0.02, 4
_USUAL_SATURATION = 0.9  # 1 / depth


def _nodes(wavelength: Array, centres: Array) -> Indices:
    """Wavelengths that crowd towards the lines' cores, and stand on both sides of any gap."""
    away = np.abs(wavelength[:, None] - centres).min(axis=1)
    spacing = _NODE_SPACING * np.hypot(away, _CORE * wavelength / LIGHT_SPEED)
    steps = np.diff(wavelength) / np.minimum(spacing, _WIDEST_SPACING)[1:]
    passed = np.flatnonzero(np.diff(np.cumsum(steps).astype(int), prepend=0))
    return np.unique(np.r_[0, passed + 1, np.flatnonzero(steps > 1), len(wavelength) - 1])


def _anchors(overlap: Array) -> Indices:
    """The greatest overlap of each block, where that matters, and more of the deep blends."""
    blocks = np.pad(overlap, (0, -len(overlap) % _BLOCK)).reshape(-1, _BLOCK)
    peaks = blocks.argmax(axis=1) + _BLOCK * np.arange(len(blocks))
    deep = _DEEP_STEP * np.flatnonzero(overlap[::_DEEP_STEP] > _DEEP_OVERLAP)
    return np.union1d(peaks[blocks.max(axis=1) > _LEAST_OVERLAP], deep)


def _combined(first: Array, second: Array, saturation: Array) -> Array:
    """The depth of two blended lines, where depth / (1 − `saturation` × depth) adds up."""
    saturation = np.minimum(saturation, 0.9999 / np.maximum(np.maximum(first, second), 1e-9))
    overlap = saturation * first * second
    return np.asarray((first + second - 2 * overlap) / (1 - saturation * overlap))


def _saturation(first: Array, second: Array, both: Array) -> Array:
    """That for which `_combined` gives `both`."""
    excess = np.maximum((both - first) * (both - second) / (first * second), 0)
    return np.asarray((1 - np.sqrt(excess)) / both)


def blend_hydrogen(
    wavelength: Array, centres: Array, others: Array, *, alone: FluxAt, together: FluxAt
) -> Array:
    """The normalised flux of all lines, from that of the `others` on every wavelength (Å).

    `alone` synthesises the hydrogen lines at `centres`, and `together` every line.
    """
    nodes = _nodes(wavelength, centres)
    first, second = 1 - others, CubicSpline(wavelength[nodes], 1 - alone(nodes))(wavelength)
    saturation = np.full(len(wavelength), _USUAL_SATURATION)
    if len(anchors := _anchors(first * second)):
        measured = _saturation(first[anchors], second[anchors], 1 - together(anchors))
        saturation = np.interp(wavelength, wavelength[anchors], measured)
    return 1 - _combined(first, second, saturation)
