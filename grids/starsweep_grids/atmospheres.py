"""Model atmospheres, from networks that were fitted to the C3K grid.

The networks are piecewise linear, and wander by about 10 K from one label to the next. Spectra
would inherit that, so a least-squares spline in the labels is laid through them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.interpolate import BSpline, NdBSpline

from starsweep.arrays import Array, Mask
from starsweep_grids import sources
from starsweep_grids.pickles import load_data_pickle

LABEL_RANGES = {"teff": (2500, 50_000), "logg": (-1, 5.5), "feh": (-4, 1.5), "afe": (-0.2, 0.6)}
_HANDOVER = (8000.0, 8500.0)  # K: both networks were fitted here
# Teff and log g of the outline beyond which the networks had no sound models to learn from.
LOWEST_LOGG = (
    (3500, 4500, 5000, 5500, 8000, 12_000, 15_000, 20_000, 30_000, 40_000, 50_000),
    (-1.0, -0.5, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5),
)
HIGHEST_LOGG = ((5500, 6000), (5.5, 5.0))
# For log Teff, log g, [Fe/H] and [α/Fe]: samples of the networks, and pieces and degree of spline.
_SAMPLES, _PIECES, _DEGREES = (73, 14, 12, 5), (24, 5, 4, 1), (3, 3, 3, 2)
_STIFFNESS = 1e-3  # only enough to settle the spline beyond the outline
_DENSEST_WEIGHT = 0.02  # The networks lurch above log g 5, which must not bend ordinary dwarfs.
_THINNEST = 1e-3  # dex in column mass, from one layer to the next
# Of the 80. Synthesis takes under half the time with these, and the flux moves by 0.0003 RMS.
_LAYERS = np.r_[0:42:3, 42:50:2, 50:64, 64:70:2]


class UnphysicalModelError(Exception):
    """An atmosphere or spectrum that must stay out of a grid. The message says why."""


@dataclass(frozen=True)
class Atmosphere:
    """A plane-parallel structure from the top down. Each array has shape (layers,), in cgs."""

    column_mass: Array
    temperature: Array
    gas_pressure: Array
    electron_density: Array

    def __post_init__(self) -> None:
        if not all(np.all(np.isfinite(column) & (column > 0)) for column in vars(self).values()):
            raise UnphysicalModelError("the atmosphere has values that are not positive")
        if np.any(np.diff(self.column_mass) <= 0):
            raise UnphysicalModelError("column mass does not rise with depth")


Atmospheres = Callable[[float, float, float, float], Atmosphere]  # of Teff, log g, [Fe/H], [α/Fe]


@cache
def _networks(kind: str) -> list[dict[str, Any]]:
    member = f"atmosnet/data/atmosnet_c3k_300neurons_{kind}.pkl"
    return list(load_data_pickle(sources.ATMOSPHERES.read(member))[:4])


def _evaluate(network: dict[str, Any], labels: Array) -> Array:
    """Base-10 logarithms (n, layers), though the source package takes them as natural ones."""
    layer = (labels - network["x_min"]) / (network["x_max"] - network["x_min"]) - 0.5
    for index in range(2):
        layer = layer @ network[f"w_array_{index}"].T + network[f"b_array_{index}"]
        layer = np.maximum(layer, 0.01 * layer)
    return np.asarray(layer @ network["w_array_2"].T + network["b_array_2"])


def network_columns(labels: Array) -> Array:
    """Base-10 logarithms (n, columns, layers) for labels (n, 4), with no smoothing."""
    hot = np.interp(labels[:, 0], _HANDOVER, (0, 1))[:, None, None]
    return np.asarray(
        sum(
            share * np.stack([_evaluate(each, labels) for each in _networks(kind)], axis=1)
            for kind, share in (("cool", 1 - hot), ("hot", hot))
            if share.any()
        )
    )


def _is_sound(teff: Array | float, logg: Array | float) -> Mask:
    return (np.interp(teff, *LOWEST_LOGG) <= logg) & (logg <= np.interp(teff, *HIGHEST_LOGG))


@cache
def _spline() -> NdBSpline:
    """Of log Teff and the other labels. Its values are those of `network_columns`."""
    ranges = np.array(list(LABEL_RANGES.values()))
    ranges[0] = np.log10(ranges[0])
    axes, knots, bases = [], [], []
    for (low, high), samples, pieces, k in zip(ranges, _SAMPLES, _PIECES, _DEGREES, strict=True):
        axes.append(np.linspace(low, high, samples))
        knots.append(low + (high - low) * np.arange(-k, pieces + k + 1) / pieces)
        bases.append(BSpline.design_matrix(axes[-1], knots[-1], k, extrapolate=True).toarray())
    lattice = np.stack(np.meshgrid(10 ** axes[0], *axes[1:], indexing="ij"), axis=-1)
    lattice = lattice.reshape(_SAMPLES[0] * _SAMPLES[1], -1, len(axes))
    sound = _is_sound(*lattice[:, 0, :2].T)
    # The abundances fill a box, so they are fitted first and apart from the ragged HR diagram.
    inverse = np.linalg.pinv(np.kron(*bases[2:]))
    values = np.array([np.tensordot(inverse, network_columns(x), 1) for x in lattice[sound]])
    design = np.kron(*bases[:2])[sound]
    weighted = design.T * np.where(lattice[sound, 0, 1] > 5, _DENSEST_WEIGHT, 1)
    rows, columns = (np.eye(basis.shape[1]) for basis in bases[:2])
    bends = np.vstack(
        [np.kron(np.diff(rows, 2, axis=0), columns), np.kron(rows, np.diff(columns, 2, axis=0))]
    )
    solver = np.linalg.solve(weighted @ design + _STIFFNESS * bends.T @ bends, weighted)
    shape = (*(basis.shape[1] for basis in bases), *values.shape[2:])
    return NdBSpline(tuple(knots), np.tensordot(solver, values, 1).reshape(shape), _DEGREES)


def c3k_atmosphere(teff: float, logg: float, feh: float, afe: float) -> Atmosphere:
    """The atmosphere at labels inside `LABEL_RANGES`."""
    if not _is_sound(teff, logg):
        raise UnphysicalModelError("C3K has no atmospheres of this temperature and gravity")
    logs = _spline()([np.log10(teff), logg, feh, afe])
    # Where hydrogen ionises the layers are so thin that they could fold back.
    steps = np.diff(logs[0])
    logs[0, 1:] = logs[0, 0] + np.cumsum(steps + np.hypot(steps, 2 * _THINNEST)) / 2
    return Atmosphere(*10 ** logs[:, _LAYERS])
